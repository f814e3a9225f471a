//! Machine instructions on virtual registers, for a SIMD width that is not chosen yet.
//!
//! Selection leaves them in SSA form. Once block parameters are coalesced, a register can have
//! several definitions.

mod op;
mod operand;
mod print;
mod validate;

pub(crate) use op::{Half, ImageBlock, ImageMessage, Memory, Op, Order, Sampling, Scan};
pub(crate) use operand::{Arg, Bank, Layout, Place, Reg, RegData, Tuple, TupleData};

use cranelift_codegen::ir::{self, Value};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use genlift_asm::{Alu, Cond, Type};
use genlift_dialect::GroupOp;
use smallvec::SmallVec;

/// A stage of the back end, after which its machine instructions can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Instructions are selected, in SSA form.
    Select,
    /// The operands of messages are neighbours.
    Tuples,
    /// Block parameters have become shared registers and copies.
    Copies,
    /// The width is chosen, and the instructions are spilled, ordered and given flags.
    Schedule,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: &[Self] = &[Self::Select, Self::Tuples, Self::Copies, Self::Schedule];

    /// Its name on the command line and in file tests.
    pub fn name(self) -> &'static str {
        match self {
            Self::Select => "select",
            Self::Tuples => "tuples",
            Self::Copies => "copies",
            Self::Schedule => "schedule",
        }
    }
}

/// A virtual flag: the comparisons that set it. They run before any user that finds it in no
/// real flag, so each user counts as reading their sources, and a flag is never spilled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Condition(u32);
entity_impl!(Condition, "?");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flag {
    None,
    Virtual(Condition),
    Real(genlift_asm::Flag),
}

/// Which lanes of its flag an instruction or a branch acts on.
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
    pub cond: Option<Cond>,
    /// What the predicate tests and a comparison sets.
    pub flag: Flag,
    pub saturate: bool,
    /// A message's address may be no multiple of its element's size.
    pub unaligned: bool,
    pub order: Order,
    /// The CLIF instruction that it is selected for.
    pub source: PackedOption<ir::Inst>,
}

impl Inst {
    #[inline(always)]
    pub fn new(op: Op, dst: Arg, sources: &[Arg]) -> Self {
        Self {
            op,
            dst,
            src: padded(sources),
            scalar: matches!(dst.place, Place::Uniform(_)),
            predicate: None,
            cond: None,
            flag: Flag::None,
            saturate: false,
            unaligned: false,
            order: Order::Free,
            source: None.into(),
        }
    }

    pub fn mov(dst: Arg, src: Arg) -> Self {
        Self::new(Op::Alu(Alu::Mov), dst, &[src])
    }

    pub fn ordered(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Whether each lane's result depends on that lane alone, so that any part can be issued apart.
    pub fn is_lanewise(&self) -> bool {
        matches!(self.op, Op::Alu(_) | Op::Bfn(_) | Op::Math(_) | Op::MulHigh | Op::Update(_))
    }

    /// The per-lane registers that it overwrites, if it is a call.
    pub fn clobbered(&self) -> Option<u16> {
        if let Op::Call { registers, .. } = self.op { Some(registers) } else { None }
    }

    /// Whether the floating-point mode matters to it.
    pub fn computes_floats(&self) -> bool {
        use GroupOp::*;
        matches!(self.op, Op::Scan(FAdd | FMul | FMin | FMax, _))
            || self.dst.ty.is_float()
            || self.src[0].ty.is_float()
    }

    /// Whether the machine instruction has three sources.
    pub fn is_ternary(&self) -> bool {
        self.src[2] != Arg::NULL && !self.op.updates()
    }

    /// Whether it moves a whole dword unchanged.
    pub fn is_copy(&self) -> bool {
        let plain = |arg: Arg| arg == Arg::new(arg.place);
        matches!(self.op, Op::Alu(Alu::Mov))
            && plain(self.dst)
            && plain(self.src[0])
            && !self.saturate
    }
}

#[inline(always)]
pub(crate) fn padded(sources: &[Arg]) -> [Arg; 3] {
    debug_assert!(sources.len() <= 3);
    std::array::from_fn(|index| sources.get(index).copied().unwrap_or(Arg::NULL))
}

#[derive(Clone, Default)]
pub(crate) enum Exit {
    #[default]
    Return,
    Jump(usize, SmallVec<[Place; 4]>),
    /// To the first block in the lanes that pass, else to the second.
    Branch(Flag, Predicate, [usize; 2]),
}

impl Exit {
    pub fn targets(&self) -> &[usize] {
        match self {
            Self::Return => &[],
            Self::Jump(to, _) => std::slice::from_ref(to),
            Self::Branch(_, _, targets) => targets,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub params: SmallVec<[Reg; 4]>,
    pub insts: Vec<Inst>,
    pub exit: Exit,
}

/// What operands refer to.
#[derive(Clone, Default)]
pub(crate) struct Tables {
    pub regs: PrimaryMap<Reg, RegData>,
    pub tuples: PrimaryMap<Tuple, TupleData>,
    pub conditions: PrimaryMap<Condition, SmallVec<[Inst; 1]>>,
}

impl Tables {
    pub fn new_reg(&mut self, bank: Bank, origin: Option<Value>) -> Reg {
        self.regs.push(RegData { bank, origin, home: None, tolerates: Layout::Plain })
    }

    /// A new register of the same kind as `reg`, in no tuple.
    pub fn twin(&mut self, reg: Reg) -> Reg {
        self.new_reg(self.regs[reg].bank, self.regs[reg].origin)
    }

    pub fn place(&self, reg: Reg) -> Place {
        if self.is_uniform(reg) { Place::Uniform(reg) } else { Place::Lanes(reg) }
    }

    pub fn is_uniform(&self, reg: Reg) -> bool {
        self.regs[reg].bank == Bank::Uniform
    }

    pub fn is_packed(&self, place: Place) -> bool {
        place.reg().is_some_and(|reg| self.regs[reg].bank == Bank::Words)
    }

    pub fn layout(&self, reg: Reg) -> Layout {
        self.regs[reg].home.map_or(Layout::Plain, |(tuple, _)| self.tuples[tuple].layout)
    }

    /// Makes `tuple` the home of its members.
    pub fn claim(&mut self, tuple: Tuple) {
        for (index, reg) in (0..).zip(self.tuples[tuple].regs()) {
            self.regs[reg].home = Some((tuple, index));
        }
    }

    pub fn copy(&self, to: Reg, from: Place) -> Inst {
        let to = self.place(to);
        match self.is_packed(to) || self.is_packed(from) {
            true => Inst::mov(Arg::new(to).word(0), Arg::new(from).word(0)),
            false => Inst::mov(Arg::new(to), Arg::new(from)),
        }
    }

    #[inline(always)]
    fn each_reg(&self, place: &Place, visit: &mut impl FnMut(Reg)) {
        if let Some(reg) = place.reg() {
            visit(reg);
        } else if let Place::Tuple(tuple) = place {
            self.tuples[*tuple].regs().for_each(visit);
        }
    }

    #[inline]
    fn each_tested(&self, flag: Flag, visit: &mut impl FnMut(Reg)) {
        if let Flag::Virtual(condition) = flag {
            for test in &self.conditions[condition] {
                test.src.iter().filter_map(|arg| arg.reg()).for_each(&mut *visit);
            }
        }
    }

    #[inline(always)]
    pub fn each_read(&self, inst: &Inst, mut visit: impl FnMut(Reg)) {
        for arg in &inst.src {
            self.each_reg(&arg.place, &mut visit);
        }
        self.each_tested(inst.flag, &mut visit);
    }

    #[inline(always)]
    pub fn each_written(&self, inst: &Inst, mut visit: impl FnMut(Reg)) {
        self.each_reg(&inst.dst.place, &mut visit);
    }

    pub fn each_read_at_exit(&self, exit: &Exit, mut visit: impl FnMut(Reg)) {
        match exit {
            Exit::Return => {}
            Exit::Jump(_, args) => args.iter().filter_map(|arg| arg.reg()).for_each(visit),
            Exit::Branch(flag, ..) => self.each_tested(*flag, &mut visit),
        }
    }
}

/// What a function and all that it calls use. Its callers keep out of that.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub lane_registers: u16,
    pub pool_dwords: u16,
    pub staging_registers: u16,
    pub spill_slots: u32,
    pub private_bytes: u32,
}

impl Demand {
    pub fn max(self, other: Self) -> Self {
        Self {
            lane_registers: self.lane_registers.max(other.lane_registers),
            pool_dwords: self.pool_dwords.max(other.pool_dwords),
            staging_registers: self.staging_registers.max(other.staging_registers),
            spill_slots: self.spill_slots.max(other.spill_slots),
            private_bytes: self.private_bytes.max(other.private_bytes),
        }
    }
}

/// A function's blocks, in layout order.
#[derive(Clone, Default)]
pub(crate) struct Program {
    pub blocks: Vec<Block>,
    pub tables: Tables,
    /// The bytes of stack slots that one lane has.
    pub private_bytes: u32,
    /// The dwords of spills that one lane has.
    pub spill_slots: u32,
    /// Some lanes may take a branch that decides whether a product of matrices runs.
    pub has_divergent_products: bool,
    pub is_subroutine: bool,
    /// The most that any of its callees uses.
    pub callees: Demand,
}

impl Program {
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// In instructions.
    pub fn largest_block(&self) -> usize {
        self.blocks.iter().map(|block| block.insts.len()).max().unwrap_or(0)
    }

    pub fn has_products(&self) -> bool {
        self.insts().any(|inst| matches!(inst.op, Op::Product(_)))
    }

    /// How many times each register is read.
    pub fn count_reads(&self) -> SecondaryMap<Reg, u32> {
        let mut reads = SecondaryMap::new();
        reads.resize(self.tables.regs.len());
        for block in &self.blocks {
            block.insts.iter().for_each(|inst| self.tables.each_read(inst, |reg| reads[reg] += 1));
            self.tables.each_read_at_exit(&block.exit, |reg| reads[reg] += 1);
        }
        reads
    }

    /// Drops the instructions whose results were folded into all their users.
    pub fn remove_unread(&mut self) {
        let mut reads = self.count_reads();
        let mut unread = Vec::new();
        for block in self.blocks.iter_mut().rev() {
            for (index, inst) in block.insts.iter().enumerate().rev() {
                if inst.dst.reg().is_some_and(|reg| reads[reg] == 0)
                    && !matches!(inst.order, Order::Writes(_) | Order::Fence)
                {
                    self.tables.each_read(inst, |reg| reads[reg] -= 1);
                    unread.push(index);
                }
            }
            if !unread.is_empty() {
                let mut indices = 0..;
                block.insts.retain(|_| {
                    let index = indices.next();
                    unread.pop_if(|next| Some(*next) == index).is_none()
                });
            }
        }
    }
}

/// The type that moves a register of `bank` unchanged.
pub(crate) fn raw_type(bank: Bank) -> Type {
    if bank == Bank::Words { Type::UW } else { Type::UD }
}
