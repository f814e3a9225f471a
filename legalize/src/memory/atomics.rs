//! The atomics that no message does.

use crate::Error;
use crate::editor::{Editor, calls_in_reverse};
use crate::subgroup::combine;
use cranelift_codegen::ir::types::F32;
use cranelift_codegen::ir::{Inst, Value};
use genlift_dialect::{Access, AtomicOp, Body, Capabilities, GroupOp, Intrinsic, Space};

pub(crate) fn lower_atomics(body: &mut Body, capabilities: Capabilities) -> Result<(), Error> {
    let calls = calls_in_reverse(body, |intrinsic| matches!(intrinsic, Intrinsic::Atomic(..)));
    let e = Editor::new(body);
    for &(inst, intrinsic) in &calls {
        let Intrinsic::Atomic(op, space) = intrinsic else { continue };
        let ty = e.result_types(inst)[0];
        if space == Space::Private {
            without_contention(&e, inst, op);
            continue;
        }
        let (has_64, has_fadd) = match space {
            Space::Local => (capabilities.local_atomics_64, false),
            _ => (capabilities.global_atomics_64, capabilities.global_atomic_fadd),
        };
        if ty.bits() == 64 && !has_64 {
            return Err(Error::Unsupported(format!(
                "on this target, a 64-bit atomic `{op}` on {space} memory"
            )));
        }
        if op.is_float() && (ty != F32 || (op == AtomicOp::FAdd && !has_fadd)) {
            compare_and_swap_loop(&e, inst, op, space);
        }
    }
    if !calls.is_empty() {
        body.func.dfg.resolve_all_aliases();
    }
    Ok(())
}

/// What an atomic leaves in memory.
fn updated(e: &Editor<'_>, op: AtomicOp, old: Value, operands: &[Value]) -> Value {
    let op = match op {
        AtomicOp::Exchange => return operands[0],
        AtomicOp::CompareExchange => return e.select(e.eq(old, operands[0]), operands[1], old),
        AtomicOp::Sub => return e.sub(old, operands[0]),
        AtomicOp::Add => GroupOp::Add,
        AtomicOp::And => GroupOp::And,
        AtomicOp::Or => GroupOp::Or,
        AtomicOp::Xor => GroupOp::Xor,
        AtomicOp::SMin => GroupOp::SMin,
        AtomicOp::SMax => GroupOp::SMax,
        AtomicOp::UMin => GroupOp::UMin,
        AtomicOp::UMax => GroupOp::UMax,
        AtomicOp::FAdd => GroupOp::FAdd,
        AtomicOp::FMin => GroupOp::FMin,
        AtomicOp::FMax => GroupOp::FMax,
    };
    combine(e, op, old, operands[0])
}

/// No other work-item can reach private memory.
fn without_contention(e: &Editor<'_>, inst: Inst, op: AtomicOp) {
    let (args, ty) = (e.args(inst), e.result_types(inst)[0]);
    let access = Access::new(Space::Private, ty.bytes());
    e.goto(inst);
    let old = e.call_for(ty, Intrinsic::Load(access), &args[..1]);
    e.call(Intrinsic::Store(access), &[args[0], updated(e, op, old, &args[1..])], &[]);
    e.replace(inst, &[old]);
}

fn compare_and_swap_loop(e: &Editor<'_>, inst: Inst, op: AtomicOp, space: Space) {
    let (args, ty) = (e.args(inst), e.result_types(inst)[0]);
    let (address, bits) = (args[0], ty.as_int());
    let after = e.open_block_at(inst);
    let (retry, params) = e.new_block(after, &[bits]);
    // Only a first guess, so it does not matter if it is stale or torn.
    let guess = e.call_for(bits, Intrinsic::Load(Access::new(space, ty.bytes())), &[address]);
    e.jump(retry, &[guess]);

    e.switch_to(retry);
    let old = e.bitcast(ty, params[0]);
    let new = e.bits(updated(e, op, old, &args[1..]));
    let swap = Intrinsic::Atomic(AtomicOp::CompareExchange, space);
    let found = e.call_for(bits, swap, &[address, params[0], new]);
    e.branch(e.eq(found, params[0]), (after, &[old]), (retry, &[found]));
}
