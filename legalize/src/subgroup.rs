//! Reduces subgroup operations to what the back end has: exchanges of one dword, and scans and
//! reductions by one instruction.

use crate::editor::{Build, Editor, calls_in_reverse, resolve_aliases};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{Inst, Opcode, Value};
use genlift_dialect::{Builtin, GroupOp, Input, Intrinsic, Kernel, MathOp, SubgroupOp};

pub(crate) fn lower_subgroup_operations(kernel: &mut Kernel) {
    let calls = calls_in_reverse(&kernel.body, |call| matches!(call, Intrinsic::Subgroup(_)));
    for &(inst, intrinsic) in &calls {
        let Intrinsic::Subgroup(shape) = intrinsic else { continue };
        let Some(op) = shape.group_op() else { continue };
        let func = &mut kernel.body.func;
        let ty = func.dfg.value_type(func.dfg.first_result(inst));
        let clustered = matches!(shape, SubgroupOp::ClusteredReduce(..));
        if matches!(ty, I32 | F32) && op != GroupOp::Mul && !clustered {
            continue;
        }
        let e = Editor::new(&mut kernel.body);
        e.goto(inst);
        if !clustered && let Some(result) = by_dwords(&e, shape, op, e.args(inst)[0]) {
            e.replace(inst, &[result]);
            continue;
        }
        let func = &mut kernel.body.func;
        if let Some(lane) = kernel.interface.input(func, Input::Builtin(Builtin::SubgroupLane), I32)
        {
            visit_each_lane(&Editor::new(&mut kernel.body), inst, shape, op, lane);
        }
    }
    if !calls.is_empty() {
        resolve_aliases(&mut kernel.body.func);
    }
}

/// A scan or a reduction of other integers, from those of dwords.
fn by_dwords(e: &Editor<'_>, shape: SubgroupOp, op: GroupOp, value: Value) -> Option<Value> {
    use GroupOp::*;
    let (ty, is_total) = (e.ty(value), matches!(shape, SubgroupOp::Reduce(_)));
    let across = |shape, dword| e.call_for(I32, Intrinsic::Subgroup(shape), &[dword]);
    Some(match (ty, op) {
        (I8 | I16, Add | And | Or | Xor | UMin | UMax) => {
            e.resize(ty, across(shape, e.resize(I32, value)))
        }
        // A signed identity would not survive the cut.
        (I8 | I16, SMin | SMax) if !matches!(shape, SubgroupOp::ExclusiveScan(_)) => {
            e.resize(ty, across(shape, e.resize_as(I32, value, true)))
        }
        (I64, And | Or | Xor) => {
            let [low, high] = e.halves(value).map(|half| across(shape, half));
            e.concat(low, high)
        }
        // A lane carries where the low sum that includes it is less than its own part.
        (I64, Add) => {
            let [low, high] = e.halves(value);
            let running = across(SubgroupOp::InclusiveScan(Add), low);
            let high = across(shape, e.iadd(high, e.resize(I32, e.ult(running, low))));
            match shape {
                SubgroupOp::InclusiveScan(_) => e.concat(running, high),
                SubgroupOp::ExclusiveScan(_) => e.concat(e.isub(running, low), high),
                _ => e.concat(across(shape, low), high),
            }
        }
        (I64, SMin | SMax | UMin | UMax) if is_total => {
            let ([low, high], unsigned) =
                (e.halves(value), if matches!(op, SMin | UMin) { UMin } else { UMax });
            let best = across(shape, high);
            let low = e.select(e.eq(high, best), low, unsigned.identity(I32) as i64);
            e.concat(across(SubgroupOp::Reduce(unsigned), low), best)
        }
        _ => return None,
    })
}

/// A loop over the active lanes, in which each lane takes in the values that count for it.
fn visit_each_lane(e: &Editor<'_>, inst: Inst, shape: SubgroupOp, op: GroupOp, lane: Value) {
    let value = e.args(inst)[0];
    let ty = e.ty(value);
    let after = e.open_block_at(inst);
    let (body, params) = e.new_block(after, &[I32, ty]);
    let active = e.call_for(I32, Intrinsic::Subgroup(SubgroupOp::Ballot), &[e.number(I8, 1)]);
    e.jump(body, &[active, e.number(ty, op.identity(ty) as i64)]);

    e.switch_to(body);
    let (remaining, total) = (params[0], params[1]);
    let other = e.unary(Opcode::Ctz, remaining);
    let theirs = e.call_for(ty, Intrinsic::Subgroup(SubgroupOp::Shuffle), &[value, other]);
    let counts = match shape {
        SubgroupOp::ClusteredReduce(_, lanes) => e.ult(e.xor(other, lane), i64::from(lanes)),
        SubgroupOp::InclusiveScan(_) => e.icmp(IntCC::UnsignedLessThanOrEqual, other, lane),
        SubgroupOp::ExclusiveScan(_) => e.ult(other, lane),
        _ => e.number(I8, 1),
    };
    let total = e.select(counts, combine(e, op, total, theirs), total);
    let remaining = e.and(remaining, e.isub(remaining, 1));
    e.branch(remaining, (body, &[remaining, total]), (after, &[total]));
}

pub(crate) fn combine(e: &Editor<'_>, op: GroupOp, x: Value, y: Value) -> Value {
    let opcode = match op {
        GroupOp::FMin => return e.call_for(e.ty(x), Intrinsic::Math(MathOp::Min), &[x, y]),
        GroupOp::FMax => return e.call_for(e.ty(x), Intrinsic::Math(MathOp::Max), &[x, y]),
        GroupOp::Add => Opcode::Iadd,
        GroupOp::Mul => Opcode::Imul,
        GroupOp::And => Opcode::Band,
        GroupOp::Or => Opcode::Bor,
        GroupOp::Xor => Opcode::Bxor,
        GroupOp::SMin => Opcode::Smin,
        GroupOp::SMax => Opcode::Smax,
        GroupOp::UMin => Opcode::Umin,
        GroupOp::UMax => Opcode::Umax,
        GroupOp::FAdd => Opcode::Fadd,
        GroupOp::FMul => Opcode::Fmul,
    };
    e.binary(opcode, x, y)
}
