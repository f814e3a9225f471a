//! The atomics that no message does.

use crate::Error;
use crate::editor::{Build, Editor, calls_in_reverse, resolve_aliases};
use crate::subgroup::combine;
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{Inst, Value};
use genlift_dialect::{Access, AtomicOp, Capabilities, Fence, GroupOp, Intrinsic, Kernel, Space};

const UNLOCKED: i64 = 0;
const LOCKED: i64 = 1;

pub(crate) fn lower_atomics(kernel: &mut Kernel, capabilities: Capabilities) -> Result<(), Error> {
    let calls =
        calls_in_reverse(&kernel.body, |intrinsic| matches!(intrinsic, Intrinsic::Atomic(..)));
    let e = Editor::new(&mut kernel.body);
    let mut lock = None;
    for &(inst, intrinsic) in &calls {
        let Intrinsic::Atomic(op, space) = intrinsic else { continue };
        let ty = e.result_types(inst)[0];
        let has_fadd = space != Space::Local && capabilities.global_atomic_fadd;
        match space {
            Space::Private => {
                e.goto(inst);
                e.replace(inst, &[read_and_update(&e, op, space, &e.args(inst))]);
            }
            _ if ty.bits() < 32 => within_dword(&e, inst, op, space),
            Space::Local if ty.bits() == 64 && !capabilities.local_atomics_64 => {
                let lock =
                    *lock.get_or_insert_with(|| new_lock(&e, &mut kernel.interface.local_bytes));
                under_lock(&e, inst, op, lock);
            }
            _ if ty.bits() == 64
                && space.binding().is_some()
                && !capabilities.buffer_atomics_64 =>
            {
                return Err(Error::Unsupported(format!(
                    "on this target, a 64-bit atomic `{op}` on {space} memory"
                )));
            }
            _ if op.is_float() && (ty != F32 || op == AtomicOp::FAdd && !has_fadd) => {
                compare_and_swap_loop(&e, inst, op, space);
            }
            _ => {}
        }
    }
    if !calls.is_empty() {
        resolve_aliases(&mut kernel.body.func);
    }
    Ok(())
}

/// What an atomic leaves in memory.
fn updated(e: &Editor<'_>, op: AtomicOp, old: Value, operands: &[Value]) -> Value {
    let op = match op {
        AtomicOp::Exchange => return operands[0],
        AtomicOp::CompareExchange => return e.select(e.eq(old, operands[0]), operands[1], old),
        AtomicOp::Sub => return e.isub(old, operands[0]),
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

/// An atomic's effect and result, where no other work-item can come between.
fn read_and_update(e: &Editor<'_>, op: AtomicOp, space: Space, args: &[Value]) -> Value {
    let ty = e.ty(args[1]);
    let access = Access::new(space, ty.bytes());
    let old = e.call_for(ty, Intrinsic::Load(access), &args[..1]);
    e.call(Intrinsic::Store(access), &[args[0], updated(e, op, old, &args[1..])], &[]);
    old
}

/// Adds a word to the kernel's local memory, which the whole group unlocks before it starts.
fn new_lock(e: &Editor<'_>, local_bytes: &mut u32) -> Value {
    let offset = local_bytes.saturating_add(3) & !3;
    *local_bytes = offset.saturating_add(4);
    let first = e.with(|cursor| cursor.func.layout.first_inst(cursor.func.layout.entry_block()?));
    first.inspect(|&first| e.goto(first));
    let lock = e.number(I32, offset.into());
    e.call(Intrinsic::Store(Access::new(Space::Local, 4)), &[lock, e.number(I32, UNLOCKED)], &[]);
    e.call(Intrinsic::Fence(Fence::Local), &[], &[]);
    e.call(Intrinsic::Barrier, &[], &[]);
    lock
}

/// The lane that wins the lock does its work inside the loop. After the loop it would be waiting
/// for the other lanes, which are waiting for the lock.
fn under_lock(e: &Editor<'_>, inst: Inst, op: AtomicOp, lock: Value) {
    let (args, ty) = (e.args(inst), e.result_types(inst)[0]);
    let after = e.open_block_at(inst);
    let [(attempt, _), (holding, _)] = [(); 2].map(|()| e.new_block(after, &[]));
    let (latch, result) = e.new_block(after, &[ty]);
    let exchange = |state| {
        e.call_for(
            I32,
            Intrinsic::Atomic(AtomicOp::Exchange, Space::Local),
            &[lock, e.number(I32, state)],
        )
    };
    e.jump(attempt, &[]);

    e.switch_to(attempt);
    let won = e.eq(exchange(LOCKED), UNLOCKED);
    e.branch(won, (holding, &[]), (latch, &[args[1]]));

    e.switch_to(holding);
    let old = read_and_update(e, op, Space::Local, &args);
    e.call(Intrinsic::Fence(Fence::Local), &[], &[]);
    exchange(UNLOCKED);
    e.jump(latch, &[old]);

    e.switch_to(latch);
    e.branch(won, (after, &result), (attempt, &[]));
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
    let new = e.as_int(updated(e, op, old, &args[1..]));
    let swap = Intrinsic::Atomic(AtomicOp::CompareExchange, space);
    let found = e.call_for(bits, swap, &[address, params[0], new]);
    e.branch(e.eq(found, params[0]), (after, &[old]), (retry, &[found]));
}

/// Updates a word by swapping the dword that holds it.
fn within_dword(e: &Editor<'_>, inst: Inst, op: AtomicOp, space: Space) {
    let (args, ty) = (e.args(inst), e.result_types(inst)[0]);
    let after = e.open_block_at(inst);
    let (retry, params) = e.new_block(after, &[I32]);
    let (address, shift) = (e.and(args[0], -4), e.shl(e.and(e.resize(I32, args[0]), 2), 3));
    let guess = e.call_for(I32, Intrinsic::Load(Access::new(space, 4)), &[address]);
    e.jump(retry, &[guess]);

    e.switch_to(retry);
    let old_bits = e.resize(ty.as_int(), e.ushr(params[0], shift));
    let old = e.bitcast(ty, old_bits);
    let change = e.xor(old_bits, e.as_int(updated(e, op, old, &args[1..])));
    let new = e.xor(params[0], e.shl(e.resize(I32, change), shift));
    let swap = Intrinsic::Atomic(AtomicOp::CompareExchange, space);
    let found = e.call_for(I32, swap, &[address, params[0], new]);
    e.branch(e.eq(found, params[0]), (after, &[old]), (retry, &[found]));
}
