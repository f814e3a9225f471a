//! Applies the [rules](super::rules) to a function, and folds the branches that they decide.

use super::rules::{Folded, simplify, tested};
use crate::cfg::{Incoming, edges, jump_instead, reverse_postorder};
use crate::editor::{replace_inst, resolve_arguments, resolve_edges};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, Function, Inst, InstBuilder, InstructionData};
use genlift_dialect::build::Constants;
use genlift_dialect::constant_bits;

/// Folds every instruction and branch. Answers whether a branch went, which can leave blocks
/// unreachable.
pub(super) fn fold_function(func: &mut Function) -> bool {
    let (mut constants, mut lost_edge) = (Constants::default(), false);
    let order = reverse_postorder(func);
    let incoming = Incoming::new(func, order.iter().copied());
    for block in order {
        fold_params(func, block, &incoming);
        let mut next = func.layout.first_inst(block);
        while let Some(inst) = next {
            next = func.layout.next_inst(inst);
            resolve_arguments(&mut func.dfg, inst);
            match (func.dfg.insts[inst], func.dfg.inst_results(inst)) {
                (InstructionData::UnaryImm { .. } | InstructionData::UnaryIeee32 { .. }, _) => {}
                (data, &[result]) => {
                    match simplify(func, &mut constants, data, func.dfg.value_type(result)) {
                        Folded::Value(value) => replace_inst(func, inst, &[value]),
                        Folded::Instruction(data) => func.dfg.insts[inst] = data,
                        Folded::Same => {}
                    }
                }
                _ => lost_edge |= fold_branch(func, inst),
            }
        }
    }
    resolve_edges(func);
    lost_edge
}

/// Answers whether `inst` was a branch, and has become a jump.
pub(super) fn fold_branch(func: &mut Function, inst: Inst) -> bool {
    let InstructionData::Brif { arg, .. } = func.dfg.insts[inst] else { return false };
    let Some(bits) = constant_bits(&func.dfg, arg) else {
        func.dfg.inst_args_mut(inst)[0] = tested(&func.dfg, arg).unwrap_or(arg);
        return false;
    };
    jump_instead(func, inst, edges(func, inst)[usize::from(bits == 0)]);
    true
}

/// Replaces each parameter that gets the same constant on every edge, as a counter does that both
/// arms of a branch step. The e-graph does not look through parameters.
fn fold_params(func: &mut Function, block: Block, incoming: &Incoming) {
    for index in 0..func.dfg.num_block_params(block) {
        let (dfg, param) = (&func.dfg, func.dfg.block_params(block)[index]);
        let mut args = incoming.of(block, index).iter().map(|&arg| constant_bits(dfg, arg));
        let ty = dfg.value_type(param);
        if ty.is_int()
            && let Some(bits) = args.next().flatten()
            && args.all(|other| other == Some(bits))
        {
            func.dfg.replace_block_param(param, ty);
            let mut cursor = FuncCursor::new(func).at_first_insertion_point(block);
            cursor.ins().with_result(param).iconst(ty, bits as i64);
        }
    }
}
