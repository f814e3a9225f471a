//! Where a function's branches lead, for the passes and the back end. It is no part of the public interface.

use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, InstructionData};

/// Where `inst` may branch to.
#[inline]
pub fn edges(func: &Function, inst: Inst) -> &[BlockCall] {
    match &func.dfg.insts[inst] {
        InstructionData::Jump { destination, .. } => std::slice::from_ref(destination),
        InstructionData::Brif { blocks, .. } => blocks,
        InstructionData::BranchTable { table, .. } => func.dfg.jump_tables[*table].all_branches(),
        _ => &[],
    }
}

/// The edges that leave `block`.
#[inline]
pub fn exits(func: &Function, block: Block) -> &[BlockCall] {
    func.layout.last_inst(block).map_or(&[], |inst| edges(func, inst))
}

#[inline]
pub fn target(func: &Function, edge: BlockCall) -> Block {
    edge.block(&func.dfg.value_lists)
}

#[inline]
pub fn successors(func: &Function, block: Block) -> impl DoubleEndedIterator<Item = Block> + '_ {
    exits(func, block).iter().map(|&edge| target(func, edge))
}
