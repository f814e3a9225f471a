//! Has regalloc2's checker prove that each read finds the value that it names.
//!
//! The checker knows nothing of sizes, so a register is as many values as it takes cells. A cell
//! is a dword of the uniform pool, or the even or the odd dwords of a general register.

use super::RegisterFile;
use crate::mir::{Exit, Program, Reg, Tables};
use cranelift_entity::EntityRef;
use genlift_asm::{Base, Type};
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Function, Inst, InstRange, MachineEnv, Operand, Output, PRegSet, RegClass,
    SpillSlot, VReg,
};
use smallvec::{SmallVec, smallvec};

/// The most cells of one register.
const CELLS: usize = 4;

/// The second half of a SIMD32 file repeats the first, so it is left out.
fn cells(tables: &Tables, file: &RegisterFile, reg: Reg) -> SmallVec<[usize; CELLS]> {
    let dword = |lane| match file.view(lane).operand(reg, Type::UW).base {
        Base::Grf(byte) => usize::from(byte / 4),
        _ => 0,
    };
    if tables.is_uniform(reg) {
        return smallvec![dword(0)];
    }
    let in_register = usize::from(file.scale.dwords());
    let cell = |dword: usize| dword / in_register * in_register + dword % 2;
    let mut cells: SmallVec<[usize; CELLS]> = (0..file.scale.lanes).map(dword).map(cell).collect();
    cells.sort_unstable();
    cells.dedup();
    cells
}

pub(crate) fn check(program: &Program, file: &RegisterFile) -> Result<(), String> {
    let tables = &program.tables;
    if tables.regs.len() * CELLS > VReg::MAX {
        return Err("the kernel is too large to check".into());
    }
    let mut view =
        View { program, blocks: Vec::new(), operands: Vec::new(), output: Output::default() };
    for block in &program.blocks {
        let first = Inst::new(view.output.inst_alloc_offsets.len());
        for inst in &block.insts {
            view.begin_inst();
            tables.each_read(inst, |reg| view.push(reg, file, Operand::any_use));
            tables.each_written(inst, |reg| view.push(reg, file, Operand::any_def));
        }
        view.begin_inst();
        let insts = InstRange::new(first, Inst::new(view.output.inst_alloc_offsets.len()));
        view.blocks.push((insts, block.exit.targets().iter().map(|&to| Block::new(to)).collect()));
    }
    let none = [PRegSet::empty(); 3];
    let machine = MachineEnv {
        preferred_regs_by_class: none,
        non_preferred_regs_by_class: none,
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let mut checker = Checker::new(&view, &machine);
    checker.prepare(&view.output);
    checker.run().map_err(|errors| format!("{errors:?}"))
}

/// A program and its places as the checker sees them. Each block's exit is one more instruction.
struct View<'a> {
    program: &'a Program,
    blocks: Vec<(InstRange, SmallVec<[Block; 2]>)>,
    operands: Vec<Operand>,
    output: Output,
}

impl View<'_> {
    fn begin_inst(&mut self) {
        self.output.inst_alloc_offsets.push(self.operands.len() as u32);
    }

    fn push(&mut self, reg: Reg, file: &RegisterFile, operand: fn(VReg) -> Operand) {
        for (index, cell) in cells(&self.program.tables, file, reg).into_iter().enumerate() {
            self.operands.push(operand(VReg::new(reg.index() * CELLS + index, RegClass::Int)));
            self.output.allocs.push(Allocation::stack(SpillSlot::new(cell)));
        }
    }

    fn exit_at(&self, inst: Inst) -> Option<&Exit> {
        let block = self.blocks.binary_search_by_key(&inst, |(insts, _)| insts.last()).ok()?;
        Some(&self.program.blocks[block].exit)
    }
}

impl Function for View<'_> {
    fn num_insts(&self) -> usize {
        self.output.inst_alloc_offsets.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].0
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].1
    }

    /// The checker only goes forwards.
    fn block_preds(&self, _: Block) -> &[Block] {
        &[]
    }

    fn block_params(&self, _: Block) -> &[VReg] {
        &[]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.exit_at(inst), Some(Exit::Return))
    }

    fn is_branch(&self, inst: Inst) -> bool {
        self.exit_at(inst).is_some() && !self.is_ret(inst)
    }

    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] {
        &[]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        let start = self.output.inst_alloc_offsets[inst.index()] as usize;
        &self.operands[start..][..self.output.inst_allocs(inst).len()]
    }

    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }

    fn num_vregs(&self) -> usize {
        self.program.tables.regs.len() * CELLS
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
