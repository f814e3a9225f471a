//! Per-lane values through regalloc2, on the control flow that one lane sees.

use super::Lifetimes;
use crate::Error;
use crate::mir::{Exit, Op, Program, Reg};
use cranelift_entity::{EntityRef, SecondaryMap};
use regalloc2::{
    Block, Edit, Function, Inst, InstOrEdit, InstRange, MachineEnv, Operand, OperandConstraint,
    OperandKind, OperandPos, PReg, PRegSet, RegClass, RegallocOptions, VReg, checker::Checker,
};
use smallvec::SmallVec;
use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A regalloc2 class has 64 registers, of which it reserves one. More slots take a second class.
const BANK_SIZE: u32 = 63;
const BANKS: [RegClass; 2] = [RegClass::Int, RegClass::Float];

/// Where a per-lane value is.
#[derive(Clone, Copy)]
pub(crate) enum Home {
    Slot(u8),
    Spilled(u32),
}

pub(crate) enum Step {
    /// The block's next instruction, with the slots of its sources and then of its destination.
    Inst([u8; 4]),
    Move {
        from: Home,
        to: Home,
    },
}

pub(crate) struct Allocation {
    /// What to emit for each block, before its exit.
    pub blocks: Vec<Vec<Step>>,
    pub spill_slots: u32,
}

/// A larger kernel's tables are not kept: a thread would hold their memory for good.
const MAX_KEPT_REGS: usize = 2048;

thread_local! {
    /// regalloc2's tables, which cost a small kernel much to allocate.
    static CONTEXT: Cell<Option<Box<regalloc2::Ctx>>> = const { Cell::new(None) };
}

pub(super) fn allocate(
    program: &Program,
    lifetimes: &Lifetimes,
    slots: u32,
    check: bool,
) -> Result<Allocation, Error> {
    let split = slots > BANK_SIZE && lifetimes.pressure(program, false) >= BANK_SIZE;
    let bank_size = if split { slots / 2 } else { slots.min(BANK_SIZE) };
    let banks = if split { balance_banks(program, lifetimes) } else { SecondaryMap::new() };
    let registers = |class| (0..bank_size as usize).map(|index| PReg::new(index, class)).collect();
    let none = PRegSet::empty();
    let env = MachineEnv {
        preferred_regs_by_class: [
            registers(BANKS[0]),
            if split { registers(BANKS[1]) } else { none },
            none,
        ],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let view = View::new(program, &banks);
    let options = RegallocOptions { validate_ssa: check, ..RegallocOptions::default() };
    let mut context = CONTEXT.take().unwrap_or_default();
    let output = regalloc2::run_with_ctx(&view, &env, &options, &mut context)
        .map_err(|error| Error::Internal(format!("register allocation: {error}")))?;
    if check {
        let mut checker = Checker::new(&view, &env);
        checker.prepare(output);
        checker
            .run()
            .map_err(|errors| Error::Internal(format!("register allocation: {errors:?}")))?;
    }

    let slot = |reg: PReg| {
        (reg.hw_enc() + usize::from(reg.class() == BANKS[1]) * bank_size as usize) as u8
    };
    let home = |at: regalloc2::Allocation| {
        at.as_reg().map_or(Home::Spilled(at.index() as u32), |reg| Home::Slot(slot(reg)))
    };
    let steps = |(index, block): (usize, &crate::mir::Block)| {
        let mut insts = block.insts.iter();
        let step = |item| match item {
            InstOrEdit::Edit(&Edit::Move { from, to }) => {
                Some(Step::Move { from: home(from), to: home(to) })
            }
            InstOrEdit::Inst(at) => {
                let inst = insts.next()?;
                let mut given =
                    output.inst_allocs(at).iter().filter_map(|given| given.as_reg()).map(slot);
                let args = [inst.src[0], inst.src[1], inst.src[2], inst.dst];
                Some(Step::Inst(
                    args.map(|arg| arg.lanes().and_then(|_| given.next()).unwrap_or(0)),
                ))
            }
        };
        output.block_insts_and_edits(&view, Block::new(index)).filter_map(step).collect()
    };
    let blocks = program.blocks.iter().enumerate().map(steps).collect();
    let spill_slots = output.num_spillslots as u32;
    CONTEXT.set((program.regs.len() <= MAX_KEPT_REGS).then_some(context));
    Ok(Allocation { blocks, spill_slots })
}

/// Puts each value in the bank that has fewer live values at its start. A block parameter and its
/// arguments must share one.
fn balance_banks(program: &Program, lifetimes: &Lifetimes) -> SecondaryMap<Reg, bool> {
    fn root(links: &mut SecondaryMap<Reg, Option<Reg>>, mut reg: Reg) -> Reg {
        while let Some(next) = links[reg] {
            links[reg] = links[next].or(Some(next));
            reg = next;
        }
        reg
    }
    let mut links = SecondaryMap::new();
    for block in &program.blocks {
        let Exit::Jump(to, args) = &block.exit else { continue };
        for (&arg, &param) in args.iter().zip(&program.blocks[*to].params) {
            let (arg, param) = (root(&mut links, arg), root(&mut links, param));
            if arg != param {
                links[arg] = Some(param);
            }
        }
    }
    let mut chosen = SecondaryMap::<Reg, Option<bool>>::new();
    let mut banks = SecondaryMap::new();
    let mut live = [BinaryHeap::new(), BinaryHeap::new()];
    for interval in lifetimes.of_kind(program, false) {
        for ends in &mut live {
            while ends.peek().is_some_and(|&Reverse(end)| end <= interval.start) {
                ends.pop();
            }
        }
        let second =
            *chosen[root(&mut links, interval.reg)].get_or_insert(live[1].len() < live[0].len());
        live[usize::from(second)].push(Reverse(interval.end));
        banks[interval.reg] = second;
    }
    banks
}

#[derive(Clone)]
struct BlockView {
    insts: InstRange,
    preds: SmallVec<[Block; 2]>,
    succs: SmallVec<[Block; 2]>,
    params: Vec<VReg>,
    args: Vec<VReg>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Plain,
    Branch,
    Return,
}

/// A program as regalloc2 sees it. Each block's exit is one more instruction.
struct View {
    blocks: Vec<BlockView>,
    /// Each instruction's role and first operand.
    insts: Vec<(Role, u32)>,
    operands: Vec<Operand>,
    vregs: usize,
}

impl View {
    fn new(program: &Program, banks: &SecondaryMap<Reg, bool>) -> Self {
        let vreg = |reg: &Reg| VReg::new(reg.index(), BANKS[usize::from(banks[*reg])]);
        let mut view = Self {
            blocks: Vec::new(),
            insts: Vec::new(),
            operands: Vec::new(),
            vregs: program.regs.len(),
        };
        for block in &program.blocks {
            let first = Inst::new(view.insts.len());
            for inst in &block.insts {
                view.insts.push((Role::Plain, view.operands.len() as u32));
                let sources = inst.src.iter().filter_map(|arg| arg.lanes());
                view.operands.extend(sources.map(|reg| Operand::reg_use(vreg(&reg))));
                // A shuffle reads other lanes, some of which it may already have written.
                let position =
                    if inst.op == Op::Shuffle { OperandPos::Early } else { OperandPos::Late };
                let def = |reg| {
                    Operand::new(vreg(&reg), OperandConstraint::Reg, OperandKind::Def, position)
                };
                view.operands.extend(inst.dst.lanes().map(def));
            }
            let role = if matches!(block.exit, Exit::Return) { Role::Return } else { Role::Branch };
            view.insts.push((role, view.operands.len() as u32));
            view.blocks.push(BlockView {
                insts: InstRange::new(first, Inst::new(view.insts.len())),
                preds: SmallVec::new(),
                succs: block.exit.targets().iter().map(|&to| Block::new(to)).collect(),
                params: block.params.iter().map(vreg).collect(),
                args: block.exit.args().iter().map(vreg).collect(),
            });
        }
        for (from, block) in program.blocks.iter().enumerate() {
            block
                .exit
                .targets()
                .iter()
                .for_each(|&to| view.blocks[to].preds.push(Block::new(from)));
        }
        view
    }
}

impl Function for View {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].insts
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].succs
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].preds
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        self.insts[inst.index()].0 == Role::Return
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.insts[inst.index()].0 == Role::Branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        let end =
            self.insts.get(inst.index() + 1).map_or(self.operands.len(), |next| next.1 as usize);
        &self.operands[self.insts[inst.index()].1 as usize..end]
    }

    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
