//! The instruction, and its constructors.

use crate::message::Message;
use crate::{
    Alu, BranchKind, Cond, Dpas, Flag, MathFn, Operand, PredMode, Region, Sfid, Swsb, SyncFn,
    Target, Type,
};

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// Arithmetic or logic.
    Alu(Alu),
    /// Any function of three bits: bit `a + 2b + 4c` of the table is the result.
    Bfn(u8),
    /// A function of the maths unit.
    Math(MathFn),
    /// A message to a shared function.
    Send(SendOp),
    /// Control flow.
    Branch(Branch),
    /// A wait.
    Sync(SyncFn),
    /// Nothing.
    Nop,
    /// All zeros, as in padding. Executing it is a fault.
    Illegal,
    /// A product of matrices.
    Dpas(Dpas),
}

/// A branch. Its targets are indices of instructions in the program.
///
/// A forward `goto` parks the lanes that take it at `uip`, and the thread goes to `jip` if none
/// is left. A backward one has the loop head as `uip`, and the next `join` as `jip`. A `join`
/// goes to `jip` if no lane is live after it. `jmpi`, `call` and `calla` take their target from
/// the first source instead, unless that is null; `ret` always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    /// The opcode.
    pub kind: BranchKind,
    /// The jump target.
    pub jip: u32,
    /// The update target, where [`BranchKind::has_uip`]; else 0.
    pub uip: u32,
    /// The `.b` bit, which marks a `goto` as backward.
    pub control: bool,
}

/// A message descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Descriptor {
    /// In the instruction.
    Imm(u32),
    /// In this dword of `a0`. The main descriptor can only be in `a0.0`.
    Address(u8),
}

/// The fields of a `send`. [`Message`] is the typed view of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SendOp {
    /// The receiver.
    pub sfid: Sfid,
    /// The descriptor, with the lengths of the first payload and of the response.
    pub desc: Descriptor,
    /// The extended descriptor. Bits 10:0 of an immediate one are zero.
    pub ex_desc: Descriptor,
    /// Registers in the second payload. `None` where an extended descriptor in `a0` holds the
    /// length; with one in `a0`, `Some` is iga's `ExBSO`.
    pub src1_len: Option<u8>,
    /// Ends the thread.
    pub eot: bool,
    /// Fused threads send one after the other: iga's `Serialize`.
    pub serialize: bool,
    /// From Xe2 on, the bits that the instruction holds of an extended descriptor that is in `a0`.
    pub ex_desc_bits: u32,
}

impl SendOp {
    /// A send from raw descriptors, with no second payload.
    pub const fn new(sfid: Sfid, desc: Descriptor, ex_desc: Descriptor) -> Self {
        Self {
            sfid,
            desc,
            ex_desc,
            src1_len: Some(0),
            eot: false,
            serialize: false,
            ex_desc_bits: 0,
        }
    }
}

/// A predicate on the instruction's flag register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Predicate {
    /// How bits are combined.
    pub mode: PredMode,
    /// Inverts the combined bit.
    pub invert: bool,
}

/// Whether an instruction takes 8 bytes or 16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compaction {
    /// 8 where it can.
    Auto,
    /// Always 16, so that an immediate can be patched at [`Inst::IMMEDIATE_OFFSET`].
    Never,
}

/// One instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// The number of lanes: 1, 2, 4, 8, 16 or 32.
    pub exec_size: u8,
    /// The first bit of the execution mask and of the flag that it uses: iga's `M8`.
    pub first_lane: u8,
    /// Ignores the execution mask: iga's `(W)`.
    pub no_mask: bool,
    /// The flag that the predicate reads and the condition modifier writes.
    pub flag: Flag,
    /// From Xe2 on: the flag is in `f2` or `f3`, and not in `f0` or `f1`.
    pub upper_flag: bool,
    /// The predicate.
    pub predicate: Option<Predicate>,
    /// The condition modifier.
    pub cond: Option<Cond>,
    /// Clamps the result to its type's range, or a float to [0, 1].
    pub saturate: bool,
    /// Writes the accumulator too: iga's `AccWrEn`.
    pub acc_write: bool,
    /// Keeps the next instruction back to back with this one: iga's `Atomic`.
    pub atomic: bool,
    /// The waits.
    pub swsb: Swsb,
    /// The size.
    pub compaction: Compaction,
    /// The destination.
    pub dst: Operand,
    /// The sources; those past [`Self::sources`] are [`Operand::NONE`].
    pub src: [Operand; 3],
    /// The upper half of a 64-bit immediate.
    pub immediate_high: u32,
}

const NONE: Operand = Operand::NONE;

impl Inst {
    /// The byte offset of the 32-bit immediate in an uncompacted instruction.
    pub const IMMEDIATE_OFFSET: u32 = 12;

    /// A masked, unpredicated instruction with no waits. A scalar destination gets stride 1, and
    /// the sources of a single lane become scalars, as the hardware demands.
    #[inline]
    pub fn new(op: Op, exec_size: u8, dst: Operand, mut src: [Operand; 3]) -> Self {
        let stride = dst.region.linear_stride(exec_size).unwrap_or(dst.region.vstride).max(1);
        if exec_size == 1 && !matches!(op, Op::Send(_)) {
            for source in src.iter_mut().filter(|source| !source.is_null()) {
                source.region = Region::SCALAR;
            }
        }
        Self {
            op,
            exec_size,
            first_lane: 0,
            no_mask: false,
            flag: Flag::F00,
            upper_flag: false,
            predicate: None,
            cond: None,
            saturate: false,
            acc_write: false,
            atomic: false,
            swsb: Swsb::NONE,
            compaction: Compaction::Auto,
            dst: dst.stride(stride),
            src,
            immediate_high: 0,
        }
    }

    /// `mov`.
    pub fn mov(exec_size: u8, dst: Operand, src: Operand) -> Self {
        Self::unary(Alu::Mov, exec_size, dst, src)
    }

    /// An operation with one source.
    pub fn unary(op: Alu, exec_size: u8, dst: Operand, a: Operand) -> Self {
        Self::new(Op::Alu(op), exec_size, dst, [a, NONE, NONE])
    }

    /// An operation with two sources, of which only `b` can be an immediate.
    pub fn binary(op: Alu, exec_size: u8, dst: Operand, a: Operand, b: Operand) -> Self {
        Self::new(Op::Alu(op), exec_size, dst, [a, b, NONE])
    }

    /// An operation with three sources, of which the first or last can be a 16-bit immediate.
    pub fn ternary(op: Alu, exec_size: u8, dst: Operand, src: [Operand; 3]) -> Self {
        Self::new(Op::Alu(op), exec_size, dst, src)
    }

    /// `bfn`. With sources `0xAA`, `0xCC` and `0xF0`, the wanted function gives `table`.
    pub fn bfn(table: u8, exec_size: u8, dst: Operand, src: [Operand; 3]) -> Self {
        Self::new(Op::Bfn(table), exec_size, dst, src)
    }

    /// `cmp` into a flag alone.
    pub fn cmp(cond: Cond, flag: Flag, exec_size: u8, a: Operand, b: Operand) -> Self {
        let dst = Operand::null(a.ty).stride(a.region.linear_stride(exec_size).unwrap_or(1));
        Self::binary(Alu::Cmp, exec_size, dst, a, b).with_cond(cond, flag)
    }

    /// A one-source function of the maths unit.
    pub fn math(function: MathFn, exec_size: u8, dst: Operand, a: Operand) -> Self {
        Self::new(Op::Math(function), exec_size, dst, [a, NONE, NONE])
    }

    /// An unmasked `sync`.
    pub fn sync(function: SyncFn) -> Self {
        Self::new(Op::Sync(function), 1, NONE, [NONE; 3]).unmasked()
    }

    /// An unmasked `sync.nop` that carries a wait.
    pub fn wait(swsb: Swsb) -> Self {
        Self::sync(SyncFn::Nop).with_swsb(swsb)
    }

    /// `nop`.
    pub fn nop() -> Self {
        Self::new(Op::Nop, 1, NONE, [NONE; 3])
    }

    /// Any branch to instruction indices.
    pub fn branch(kind: BranchKind, exec_size: u8, jip: u32, uip: u32) -> Self {
        let branch = Branch { kind, jip, uip, control: false };
        Self::new(Op::Branch(branch), exec_size, NONE, [NONE; 3])
    }

    /// A forward `goto`: lanes that pass the predicate wait at `uip`.
    pub fn goto(exec_size: u8, jip: u32, uip: u32) -> Self {
        Self::branch(BranchKind::Goto, exec_size, jip, uip)
    }

    /// A backward `goto.b`: lanes that pass the predicate go to `head`, and the rest wait at the
    /// next instruction, which must be a `join`. `jip` is that `join`.
    pub fn goto_back(exec_size: u8, jip: u32, head: u32) -> Self {
        let branch = Branch { kind: BranchKind::Goto, jip, uip: head, control: true };
        Self::new(Op::Branch(branch), exec_size, NONE, [NONE; 3])
    }

    /// `join`; `jip` is the next place where lanes may be waiting.
    pub fn join(exec_size: u8, jip: u32) -> Self {
        Self::branch(BranchKind::Join, exec_size, jip, 0)
    }

    /// An unmasked `jmpi`.
    pub fn jmpi(target: u32) -> Self {
        Self::branch(BranchKind::Jmpi, 1, target, 0).unmasked()
    }

    /// A `send`, from register numbers. The payload lengths follow from the message, and with no
    /// `dst` it asks for no response.
    pub fn send(
        target: Target,
        exec_size: u8,
        message: Message,
        dst: Option<u8>,
        src0: u8,
        src1: Option<u8>,
    ) -> Self {
        let send = message.encode(target, exec_size, dst.is_some());
        Self::send_from(target, send, exec_size, dst, src0, src1)
    }

    /// A `send` from descriptors, and numbers of registers of 32 bytes.
    #[deprecated(note = "use `Inst::send_from`")]
    pub fn raw_send(
        send: SendOp,
        exec_size: u8,
        dst: Option<u8>,
        src0: u8,
        src1: Option<u8>,
    ) -> Self {
        Self::send_from(Target::Dg2, send, exec_size, dst, src0, src1)
    }

    /// A `send` from descriptors and register numbers.
    pub fn send_from(
        target: Target,
        send: SendOp,
        exec_size: u8,
        dst: Option<u8>,
        src0: u8,
        src1: Option<u8>,
    ) -> Self {
        let payload = |grf: Option<u8>| grf.map_or(NONE, |grf| target.grf(grf, Type::UD));
        let src = [payload(Some(src0)), payload(src1), NONE];
        Self::new(Op::Send(send), exec_size, payload(dst), src)
    }

    /// Ignoring the execution mask.
    pub const fn unmasked(self) -> Self {
        Self { no_mask: true, ..self }
    }

    /// Using the mask and flag bits from `first_lane` on.
    pub const fn at_lane(self, first_lane: u8) -> Self {
        Self { first_lane, ..self }
    }

    /// Predicated on each lane's bit of a flag, or on its inverse.
    pub const fn predicated(self, flag: Flag, invert: bool) -> Self {
        self.predicated_by(flag, PredMode::Lane, invert)
    }

    /// Predicated on a combination of a flag's bits, or on its inverse.
    pub const fn predicated_by(self, flag: Flag, mode: PredMode, invert: bool) -> Self {
        Self { flag, predicate: Some(Predicate { mode, invert }), ..self }
    }

    /// With a condition modifier. `sel` and `csel` leave the flag as it is.
    pub const fn with_cond(self, cond: Cond, flag: Flag) -> Self {
        Self { flag, cond: Some(cond), ..self }
    }

    /// With a saturated result.
    pub const fn saturated(self) -> Self {
        Self { saturate: true, ..self }
    }

    /// With `AccWrEn`.
    pub const fn writing_acc(self) -> Self {
        Self { acc_write: true, ..self }
    }

    /// With these waits.
    pub const fn with_swsb(self, swsb: Swsb) -> Self {
        Self { swsb, ..self }
    }

    /// Never compacted.
    pub const fn uncompacted(self) -> Self {
        Self { compaction: Compaction::Never, ..self }
    }

    /// The sources that the operation takes.
    pub fn sources(&self) -> &[Operand] {
        let count = match self.op {
            Op::Alu(op) => op.sources(),
            Op::Bfn(_) | Op::Dpas(_) => 3,
            Op::Math(function) => function.sources(),
            Op::Send(_) => 2,
            Op::Branch(_) | Op::Sync(_) => usize::from(!self.src[0].is_null()),
            Op::Nop | Op::Illegal => 0,
        };
        &self.src[..count]
    }

    /// Which 16 bits of the flag registers it names.
    pub const fn flag_index(&self) -> u8 {
        self.flag.index() + Flag::ALL.len() as u8 * self.upper_flag as u8
    }

    /// Whether it is a step of a division or a square root. The byte at which an operand of that
    /// starts is the code of its extension register.
    pub const fn is_macro(&self) -> bool {
        matches!(self.op, Op::Alu(Alu::Madm) | Op::Math(MathFn::DivideFirst | MathFn::SqrtFirst))
    }

    /// Whether it is a message whose payload is the registers that `s0` lists.
    pub fn gathers_payload(&self) -> bool {
        matches!(self.op, Op::Send(_)) && self.src[0].is_arf(crate::Arf::StackPointer)
    }

    /// Whether it ends the thread.
    pub const fn is_eot(&self) -> bool {
        matches!(self.op, Op::Send(SendOp { eot: true, .. }))
    }
}
