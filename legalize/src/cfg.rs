//! Small questions about control flow.

use cranelift_codegen::ir::{
    Block, BlockCall, Function, Inst, InstructionData, Opcode, Value, ValueDef,
};
use cranelift_codegen::traversals::Dfs;
use cranelift_entity::EntitySet;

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
    for index in 0..edges(func, inst).len() {
        let edge = change(func, edges(func, inst)[index]);
        let dfg = &mut func.dfg;
        dfg.insts[inst].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            [index] = edge;
    }
}

/// A new edge to `block`.
pub(crate) fn new_edge(func: &mut Function, block: Block, args: &[Value]) -> BlockCall {
    func.dfg.block_call(block, &crate::editor::block_args(args))
}

/// The block that defines `value`.
pub(crate) fn block_of(func: &Function, value: Value) -> Option<Block> {
    match func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => func.layout.inst_block(inst),
        ValueDef::Param(block, _) => Some(block),
        ValueDef::Union(..) => None,
    }
}

/// Makes the terminator `branch` a jump along `edge`.
pub(crate) fn jump_instead(func: &mut Function, branch: Inst, edge: BlockCall) {
    func.dfg.insts[branch] = InstructionData::Jump { opcode: Opcode::Jump, destination: edge };
}

/// `false` is certain: every edge goes forward in the layout.
pub(crate) fn may_loop(func: &Function) -> bool {
    let mut seen = EntitySet::new();
    func.layout.blocks().any(|block| {
        seen.insert(block);
        exits(func, block).iter().any(|&edge| seen.contains(target(func, edge)))
    })
}
