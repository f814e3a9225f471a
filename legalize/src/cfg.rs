//! Small questions about control flow.

use cranelift_codegen::ir::{Block, BlockCall, Function, Inst};
use cranelift_codegen::traversals::Dfs;
use smallvec::SmallVec;

use crate::editor::Values;

/// The reachable blocks, each after its dominators.
pub(crate) fn reverse_postorder(func: &Function) -> Vec<Block> {
    let mut order: Vec<_> = Dfs::new().post_order_iter(func).collect();
    order.reverse();
    order
}

/// Where `inst` may branch to.
pub(crate) fn edges(func: &Function, inst: Inst) -> &[BlockCall] {
    func.dfg.insts[inst].branch_destination(&func.dfg.jump_tables, &func.dfg.exception_tables)
}

/// The edges that leave `block`.
pub(crate) fn exits(func: &Function, block: Block) -> &[BlockCall] {
    func.layout.last_inst(block).map_or(&[], |inst| edges(func, inst))
}

pub(crate) fn target(func: &Function, edge: BlockCall) -> Block {
    edge.block(&func.dfg.value_lists)
}

pub(crate) fn edge_args(func: &Function, edge: BlockCall) -> Values {
    edge.args(&func.dfg.value_lists).filter_map(|arg| arg.as_value()).collect()
}

/// Replaces each edge of `inst` by what `change` makes of it.
pub(crate) fn map_edges(
    func: &mut Function,
    inst: Inst,
    mut change: impl FnMut(&mut Function, BlockCall) -> BlockCall,
) {
    for (index, edge) in SmallVec::<[BlockCall; 2]>::from(edges(func, inst)).into_iter().enumerate()
    {
        let edge = change(func, edge);
        let dfg = &mut func.dfg;
        dfg.insts[inst].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            [index] = edge;
    }
}

/// A new edge to `block`.
pub(crate) fn new_edge(
    func: &mut Function,
    block: Block,
    args: &[cranelift_codegen::ir::Value],
) -> BlockCall {
    func.dfg.block_call(block, &crate::editor::block_args(args))
}
