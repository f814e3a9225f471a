//! Machine instructions on virtual registers, for a SIMD width that is not chosen yet.
//!
//! Every value is one dword for each lane, or one dword in all if it is uniform. A narrower value
//! is in the low bits. A lane never writes another lane's dword, which is what lets regalloc2,
//! knowing nothing of masks, allocate along a single lane's paths.

use cranelift_codegen::ir::{self, Value};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use genlift_asm::message::{LegacyOp, Lsc, SampleOp};
use genlift_asm::{Alu, Cond, MathFn, Type};
use genlift_dialect::{Fence, GroupOp, Section};
use smallvec::SmallVec;

/// A virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Reg(u32);
entity_impl!(Reg);

#[derive(Clone, Copy)]
pub(crate) struct RegData {
    pub uniform: bool,
    /// The CLIF value that it helps to compute.
    pub origin: Option<Value>,
}

/// Registers outside the allocator's, for the operands of a message that must be adjacent. Each
/// kind is a ring of a few windows, which messages take in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ring {
    /// 64-bit addresses.
    Address,
    /// Vector results and payloads.
    Data,
    /// The address, and then the dwords, that one lane loads for the thread.
    Block,
}

impl Ring {
    pub const ALL: [Self; 3] = [Self::Address, Self::Data, Self::Block];
}

/// One component of a message's turn in a ring. It is used only within one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub ring: Ring,
    pub component: u8,
    pub layout: Layout,
    pub turn: u32,
}

/// Where the lanes of a component are, among the registers of one SIMD16 message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One component after another.
    Dwords,
    /// Each two components are the halves of 64-bit elements.
    Qwords,
    /// So many components of eight lanes, and then those of the next eight.
    Eights(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Null,
    Imm(u32),
    Lanes(Reg),
    Uniform(Reg),
    Window(Window),
    /// A byte offset in the register file, of a scalar that the hardware supplies.
    Header(u16),
    /// A byte offset in the cross-thread data.
    CrossThread(u16),
    /// One of the payload's vectors of a word for each lane, counted from 1.
    Words(u8),
}

/// A source or a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Arg {
    pub place: Place,
    pub ty: Type,
    pub negate: bool,
    pub abs: bool,
}

impl Arg {
    pub const NULL: Self = Self::new(Place::Null);

    pub const fn new(place: Place) -> Self {
        Self { place, ty: Type::UD, negate: false, abs: false }
    }

    pub const fn imm(bits: u32) -> Self {
        Self::new(Place::Imm(bits))
    }

    pub const fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The arithmetic negation.
    pub fn negated(self) -> Self {
        match (self.place, self.ty) {
            (Place::Imm(bits), Type::F) => Self::imm(bits ^ 1 << 31).typed(self.ty),
            (Place::Imm(bits), Type::HF) => Self::imm(bits ^ 1 << 15).typed(self.ty),
            (Place::Imm(bits), _) => Self::imm(bits.wrapping_neg()).typed(self.ty),
            _ => Self { negate: !self.negate, ..self },
        }
    }

    pub fn bits(self) -> Option<u32> {
        if let Place::Imm(bits) = self.place { Some(bits) } else { None }
    }

    pub fn reg(self) -> Option<Reg> {
        if let Place::Lanes(reg) | Place::Uniform(reg) = self.place { Some(reg) } else { None }
    }

    pub fn lanes(self) -> Option<Reg> {
        if let Place::Lanes(reg) = self.place { Some(reg) } else { None }
    }

    pub fn window(self) -> Option<Window> {
        if let Place::Window(window) = self.place { Some(window) } else { None }
    }
}

/// Which 32 bits of a 64-bit value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    Low,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Alu(Alu),
    Bfn(u8),
    Math(MathFn),
    /// The upper half of a product.
    MulHigh,
    /// The lower half of a product of dwords, plus the third source if there is one.
    MulLow,
    /// Sets the condition flag of every lane from a uniform mask.
    SetFlag,
    /// The sources are the addresses and the data.
    Send(Lsc),
    /// A load for the thread from a constant place in a buffer, which is harmless if no lane wants it.
    FixedLoad(Lsc),
    /// The sources are the one or two payloads.
    Sample(Sampling, ImageMessage),
    /// The sources are the first coordinate, and the other coordinates and the values.
    Typed(LegacyOp, ImageMessage),
    /// The size of the buffer at this binding table index.
    BufferSize(u8),
    Fence(Fence),
    Barrier,
    /// The active lanes in which the source is not zero.
    Ballot,
    /// The first source in the lane that the second names.
    Shuffle,
    Scan(GroupOp, Scan),
    DataAddress(Section, Half),
    /// The source is each lane's request.
    TraceRay,
    /// The source is the records' addresses. With none, it releases the stack ids.
    Spawn,
    /// The number of the dual subslice that runs the thread.
    Subslice,
    LaneIndex,
    LaneCount,
    /// Where each lane's stack slots start in scratch memory.
    PrivateBase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageMessage {
    pub binding: u8,
    /// The parameters of a sample, or the coordinates of a typed access.
    pub parameters: u8,
    pub channels: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Sampling {
    pub op: SampleOp,
    pub sampler: u8,
    /// The header's options, if it needs one.
    pub header: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scan {
    Inclusive,
    Exclusive,
    Total,
}

/// Which lanes of the condition flag an instruction or a branch acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Predicate {
    pub invert: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub op: Op,
    pub dst: Arg,
    pub src: [Arg; 3],
    /// One unmasked lane does it for the thread.
    pub scalar: bool,
    pub predicate: Option<Predicate>,
    /// A `cmp` with no destination sets the condition flag.
    pub cond: Option<Cond>,
    pub saturate: bool,
    /// The CLIF instruction that it is selected for.
    pub source: PackedOption<ir::Inst>,
}

impl Inst {
    pub fn new(op: Op, dst: Arg, sources: &[Arg]) -> Self {
        let mut src = [Arg::NULL; 3];
        src[..sources.len()].copy_from_slice(sources);
        let scalar = match dst.place {
            Place::Window(window) => window.ring == Ring::Block,
            place => matches!(place, Place::Uniform(_)),
        };
        Self {
            op,
            dst,
            src,
            scalar,
            predicate: None,
            cond: None,
            saturate: false,
            source: None.into(),
        }
    }

    pub fn mov(dst: Arg, src: Arg) -> Self {
        Self::new(Op::Alu(Alu::Mov), dst, &[src])
    }

    /// Whether each lane's result depends on that lane alone, so that any part can be issued apart.
    pub fn is_lanewise(&self) -> bool {
        matches!(self.op, Op::Alu(_) | Op::Bfn(_) | Op::Math(_) | Op::MulHigh | Op::MulLow)
    }

    /// Whether the floating-point mode matters to it.
    pub fn computes_floats(&self) -> bool {
        use GroupOp::*;
        matches!(self.op, Op::Scan(FAdd | FMul | FMin | FMax, _))
            || self.dst.ty.is_float()
            || self.src[0].ty.is_float()
    }

    /// Whether it is, or holds, an instruction with three sources.
    pub fn is_ternary(&self) -> bool {
        self.src[2] != Arg::NULL
    }

    /// Whether it moves a whole dword unchanged.
    pub fn is_copy(&self) -> bool {
        let plain = |arg: Arg| arg == Arg::new(arg.place);
        self.op == Op::Alu(Alu::Mov) && plain(self.dst) && plain(self.src[0]) && !self.saturate
    }
}

#[derive(Clone, Default)]
pub(crate) enum Exit {
    #[default]
    Return,
    /// With the per-lane arguments. Uniform parameters are set by moves.
    Jump(usize, SmallVec<[Reg; 4]>),
    /// To the first block in the lanes that pass, else to the second.
    Branch(Predicate, [usize; 2]),
}

impl Exit {
    pub fn targets(&self) -> &[usize] {
        match self {
            Self::Return => &[],
            Self::Jump(to, _) => std::slice::from_ref(to),
            Self::Branch(_, targets) => targets,
        }
    }

    pub fn args(&self) -> &[Reg] {
        if let Self::Jump(_, args) = self { args } else { &[] }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    /// The per-lane parameters.
    pub params: SmallVec<[Reg; 4]>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
}

/// A kernel's blocks, in layout order.
#[derive(Default)]
pub(crate) struct Program {
    pub blocks: Vec<Block>,
    pub regs: PrimaryMap<Reg, RegData>,
    /// For each ring, the turns taken and the most components in one.
    pub rings: [RingUse; Ring::ALL.len()],
    /// The bytes of stack slots that one lane has.
    pub private_bytes: u32,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RingUse {
    pub turns: u32,
    pub components: u8,
}

impl Program {
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// How many times each register is read.
    pub fn count_reads(&self) -> cranelift_entity::SecondaryMap<Reg, u32> {
        let mut reads = cranelift_entity::SecondaryMap::new();
        reads.resize(self.regs.len());
        let sources = self.insts().flat_map(|inst| &inst.src).filter_map(|arg| arg.reg());
        let args = self.blocks.iter().flat_map(|block| block.exit.args()).copied();
        sources.chain(args).for_each(|reg| reads[reg] += 1);
        reads
    }

    /// Drops the instructions whose results were folded into all their users.
    pub fn remove_unread(&mut self) {
        let mut reads = self.count_reads();
        for block in self.blocks.iter_mut().rev() {
            block.insts.reverse();
            block.insts.retain_mut(|inst| {
                if inst.dst.reg().is_none_or(|reg| reads[reg] > 0) || matches!(inst.op, Op::Send(_))
                {
                    return true;
                }
                inst.src.iter().filter_map(|arg| arg.reg()).for_each(|reg| reads[reg] -= 1);
                false
            });
            block.insts.reverse();
        }
    }
}
