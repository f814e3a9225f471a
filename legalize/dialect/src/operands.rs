//! Instructions' operands, for the walks that visit every one. It is no part of the public interface.

use cranelift_codegen::ir::{
    Block, DataFlowGraph, Function, Inst, InstructionData, StackSlot, Value,
};
use cranelift_entity::EntitySet;

/// Visits `inst_args`. The common formats take neither a call nor a loop, whose end is hard to predict.
#[inline(always)]
pub fn each_arg(dfg: &DataFlowGraph, inst: Inst, mut visit: impl FnMut(Value)) {
    use InstructionData::*;
    let args = match &dfg.insts[inst] {
        Binary { args, .. } | IntCompare { args, .. } | FloatCompare { args, .. } => {
            visit(args[0]);
            return visit(args[1]);
        }
        Unary { arg, .. } | Brif { arg, .. } => return visit(*arg),
        UnaryImm { .. } | UnaryIeee32 { .. } | Jump { .. } => return,
        Ternary { args, .. } => args,
        Call { args, .. } => args.as_slice(&dfg.value_lists),
        _ => dfg.inst_args(inst),
    };
    args.iter().for_each(|&arg| visit(arg));
}

/// The stack slots whose address `blocks` take. Only those need memory.
pub fn used_stack_slots(
    func: &Function,
    blocks: impl Iterator<Item = Block>,
) -> EntitySet<StackSlot> {
    let mut used = EntitySet::new();
    if !func.sized_stack_slots.is_empty() {
        let insts = blocks.flat_map(|block| func.layout.block_insts(block));
        used.extend(insts.filter_map(|inst| func.dfg.insts[inst].stack_slot()));
    }
    used
}
