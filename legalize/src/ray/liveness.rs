//! The values that a continuation needs, and which of them it can compute again.

use crate::editor::instructions;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, Opcode, Value, ValueDef};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Input, Intrinsic, Kernel, RayInput, RayOp, RayValue, Space};

/// Computing a value again beats a store and a load while it takes no more operations than this.
const MAX_RECOMPUTED: u32 = 6;

/// For each block, the values that are live on entry to it, in order.
pub(super) type LiveIn = SecondaryMap<Block, Vec<Value>>;

pub(super) fn live_in(func: &Function) -> LiveIn {
    let uses = instructions(func).flat_map(|inst| {
        let block = func.layout.inst_block(inst);
        func.dfg.inst_values(inst).filter_map(move |value| Some((value, block?)))
    });
    let mut uses: Vec<_> = uses.collect();
    uses.sort_unstable();
    let (cfg, mut live) = (ControlFlowGraph::with_function(func), LiveIn::new());
    let mut pending = Vec::new();
    for (value, block) in uses {
        let home = crate::cfg::block_of(func, value);
        pending.push(block);
        while let Some(block) = pending.pop() {
            if Some(block) != home && live[block].last() != Some(&value) {
                live[block].push(value);
                pending.extend(cfg.pred_iter(block).map(|from| from.block));
            }
        }
    }
    live
}

/// Whether `value` follows cheaply from what every bindless thread of the ray can read.
pub(super) fn is_recomputable(kernel: &Kernel, value: Value) -> bool {
    use Opcode::*;
    let (body, dfg) = (&kernel.body, &kernel.body.func.dfg);
    let (mut pending, mut operations) = (vec![value], 0);
    while let Some(value) = pending.pop() {
        let inst = match dfg.value_def(value) {
            ValueDef::Result(inst, _) => inst,
            // A continuation has a shader record of its own.
            ValueDef::Param(block, index)
                if Some(block) == body.func.layout.entry_block()
                    && kernel.interface.inputs[index] != Input::Ray(RayInput::LocalPointer) =>
            {
                continue;
            }
            _ => return false,
        };
        let is_cheap = match (body.intrinsic(inst), dfg.insts[inst].opcode()) {
            (Some(Intrinsic::Ray(RayOp::Value(value))), _) => {
                matches!(
                    value,
                    RayValue::LaunchId | RayValue::LaunchSize | RayValue::IncomingPayload
                )
            }
            (Some(Intrinsic::Load(access)), _) => {
                matches!(access.space, Space::Uniform(_) | Space::Constant)
            }
            (_, Iconst | F16const | F32const | F64const | StackAddr) => continue,
            (_, Iadd | Isub | Imul | Ishl | Ushr | Sshr | Band | Bor | Bxor | Icmp | Select)
            | (_, Uextend | Sextend | Ireduce | Bitcast | FcvtFromUint | FcvtFromSint | Fneg) => {
                true
            }
            _ => false,
        };
        operations += 1;
        if !is_cheap || operations > MAX_RECOMPUTED {
            return false;
        }
        pending.extend_from_slice(dfg.inst_args(inst));
    }
    true
}
