//! Cranelift's optimiser, and the passes for what it cannot see: it treats every call as a fence.

mod branches;
mod coalesce;
mod cranelift;
mod dead_code;
mod evaluate;
mod flow;
mod fold;
mod induction;
mod memory_state;
mod numbering;
mod promote;
mod prune;
mod rates;
mod rotate;
mod rules;
mod shape;
mod sinking;
mod ssa;
mod tables;
mod threading;
mod unroll;

pub(crate) use branches::simplify_branches;
pub(crate) use coalesce::coalesce_accesses;
pub(crate) use cranelift::{run_egraph, run_egraph_with_regions};
pub(crate) use dead_code::{remove_dead_code, remove_dead_code_and_inputs};
pub(crate) use evaluate::{evaluate, trailing_zeros};
pub(crate) use flow::Flow;
pub(crate) use induction::step_products;
pub(crate) use numbering::{number_values, optimize_memory};
pub(crate) use promote::promote_stack_slots;
pub(crate) use prune::{prune, prune_and_check_nesting, uses_alias};
pub(crate) use rates::{Rate, Rates};
pub(crate) use rotate::rotate_loops;
pub(crate) use rules::plus_constant;
pub(crate) use sinking::sink;
pub(crate) use threading::thread_jumps;
pub(crate) use unroll::{unroll_loops, unroll_partly};

use cranelift_codegen::ir::{Inst, InstructionData, Opcode};
use genlift_dialect::{Body, Effect, Intrinsic};

/// What must be respected about any instruction. Nothing traps in the dialect, so a division is pure.
#[inline(always)]
fn effect(body: &Body, inst: Inst) -> Effect {
    use InstructionData::*;
    match body.func.dfg.insts[inst] {
        Binary { .. } | Ternary { .. } | IntCompare { .. } | FloatCompare { .. } => Effect::Pure,
        UnaryImm { .. } | UnaryIeee32 { .. } => Effect::Pure,
        Jump { .. } | Brif { .. } => Effect::Ordered,
        Call { .. } => body.intrinsic(inst).map_or(Effect::Ordered, Intrinsic::effect),
        ref data => effect_of_opcode(data.opcode()),
    }
}

fn effect_of_opcode(opcode: Opcode) -> Effect {
    use Opcode::*;
    match opcode {
        FcvtToUint | FcvtToSint => Effect::Pure,
        opcode
            if opcode.is_terminator()
                | opcode.is_call()
                | opcode.can_load()
                | opcode.can_store()
                | opcode.can_trap()
                | opcode.other_side_effects() =>
        {
            Effect::Ordered
        }
        _ => Effect::Pure,
    }
}
