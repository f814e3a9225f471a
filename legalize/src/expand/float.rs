//! Float expansions. What is left of `f64` is done in software, and `f16` through `f32` except where the hardware
//! has the operation. Each function answers `None` for a form that is already legal.

use super::call_helper;
use super::integer::bit_select;
use crate::editor::{Build, Editor, Values};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::types::{F16, F32, F64, I16, I32, I64};
use cranelift_codegen::ir::{Opcode, Type, Value};
use genlift_dialect::{Helper, Intrinsic, MathOp};

fn sign_bit(ty: Type) -> i64 {
    1 << (ty.bits() - 1)
}

fn promote(e: &Editor<'_>, x: Value) -> Value {
    e.convert(Opcode::Fpromote, F32, x)
}

fn demote(e: &Editor<'_>, x: Value) -> Value {
    e.convert(Opcode::Fdemote, F16, x)
}

/// A bitwise opcode applied to floats.
pub(super) fn on_bits(e: &Editor<'_>, opcode: Opcode, args: &[Value]) -> Value {
    let bits: Values = args.iter().map(|&arg| e.as_int(arg)).collect();
    let result = match *bits.as_slice() {
        [mask, ones, zeros] => bit_select(e, mask, ones, zeros),
        [x, y] => e.binary(opcode, x, y),
        _ => e.unary(opcode, bits[0]),
    };
    e.bitcast(e.ty(args[0]), result)
}

pub(super) fn arithmetic(e: &Editor<'_>, opcode: Opcode, args: &[Value]) -> Option<Value> {
    use Opcode::*;
    let (x, y) = (args[0], args[args.len() - 1]);
    let ty = e.ty(x);
    let soft = |helper| {
        let bits: Values = args.iter().map(|&arg| e.as_int(arg)).collect();
        e.bitcast(F64, call_helper(e, helper, I64, &bits))
    };
    Some(match (opcode, ty) {
        (Fcopysign, _) => on_bits(e, Bitselect, &[e.number(ty, sign_bit(ty)), y, x]),
        (Fmin | Fmax, _) => {
            // The hardware's minimum drops a NaN, and is not asked to order the two zeros.
            let (op, of_equals) =
                if opcode == Fmin { (MathOp::Min, Bor) } else { (MathOp::Max, Band) };
            let extreme = e.call_for(ty, Intrinsic::Math(op), args);
            let ordered =
                e.select(e.fcmp(FloatCC::Equal, x, y), on_bits(e, of_equals, args), extreme);
            e.select(e.fcmp(FloatCC::Ordered, x, y), ordered, quiet_nan(ty))
        }
        (Fneg, F64) => e.bitcast(ty, e.xor(e.as_int(x), sign_bit(ty))),
        (Fabs, F64) => e.bitcast(ty, e.and(e.as_int(x), !sign_bit(ty))),
        (Fsub, F64) => e.binary(Fadd, x, e.unary(Fneg, y)),
        (Fadd, F64) => soft(Helper::AddF64),
        (Fmul, F64) => soft(Helper::MulF64),
        (Fdiv, F64) => soft(Helper::DivF64),
        (Fma, F64) => soft(Helper::FmaF64),
        (Sqrt, F64) => soft(Helper::SqrtF64),
        (Floor, F64) => soft(Helper::FloorF64),
        (Ceil, F64) => soft(Helper::CeilF64),
        (Trunc, F64) => soft(Helper::TruncF64),
        (Nearest, F64) => soft(Helper::NearestF64),
        (Fdiv, F32) => call_helper(e, Helper::DivF32, F32, args),
        (Sqrt, F32) => call_helper(e, Helper::SqrtF32, F32, args),
        // f32 has more than twice the precision, so rounding twice changes nothing.
        (Fdiv, F16) => demote(e, e.binary(opcode, promote(e, x), promote(e, y))),
        (Sqrt | Floor | Ceil | Trunc | Nearest, F16) => demote(e, e.unary(opcode, promote(e, x))),
        _ => return None,
    })
}

fn quiet_nan(ty: Type) -> i64 {
    match ty {
        F16 => 0x7e00,
        F32 => 0x7fc0_0000,
        _ => 0x7ff8 << 48,
    }
}

pub(super) fn math(e: &Editor<'_>, op: MathOp, args: &[Value]) -> Option<Value> {
    match (e.ty(args[0]), args) {
        (F16, &[x]) => Some(demote(e, e.call_for(F32, Intrinsic::Math(op), &[promote(e, x)]))),
        (F64, &[x, y]) => {
            let cond = if op == MathOp::Min { FloatCC::LessThan } else { FloatCC::GreaterThan };
            Some(e.select(e.or(e.fcmp(cond, x, y), is_nan(e, y)), x, y))
        }
        _ => None,
    }
}

fn is_nan(e: &Editor<'_>, x: Value) -> Value {
    const INFINITY_F64: i64 = 0x7ff0 << 48;
    match e.ty(x) {
        F64 => e.icmp(IntCC::UnsignedGreaterThan, e.and(e.as_int(x), i64::MAX), INFINITY_F64),
        _ => e.fcmp(FloatCC::NotEqual, x, x),
    }
}

pub(super) fn compare(e: &Editor<'_>, cond: FloatCC, x: Value, y: Value) -> Option<Value> {
    use FloatCC::*;
    let on_integers = |cond| {
        // Sign and magnitude become two's complement, in which the two zeros are equal.
        let rank = |x| {
            let magnitude = e.and(e.as_int(x), i64::MAX);
            e.select(e.is_negative(e.as_int(x)), e.ineg(magnitude), magnitude)
        };
        e.and(e.icmp(cond, rank(x), rank(y)), e.fcmp(Ordered, x, y))
    };
    Some(match (cond, e.ty(x)) {
        (_, F16) => e.fcmp(cond, promote(e, x), promote(e, y)),
        (Unordered, _) if x == y => is_nan(e, x),
        (Unordered, _) => e.or(is_nan(e, x), is_nan(e, y)),
        (Equal, F64) => on_integers(IntCC::Equal),
        (OrderedNotEqual, F64) => on_integers(IntCC::NotEqual),
        (LessThan, F64) => on_integers(IntCC::SignedLessThan),
        (LessThanOrEqual, F64) => on_integers(IntCC::SignedLessThanOrEqual),
        (GreaterThan, F64) => on_integers(IntCC::SignedGreaterThan),
        (GreaterThanOrEqual, F64) => on_integers(IntCC::SignedGreaterThanOrEqual),
        (OrderedNotEqual, _) => e.or(e.fcmp(LessThan, x, y), e.fcmp(GreaterThan, x, y)),
        (Equal | NotEqual | LessThan | LessThanOrEqual | GreaterThan | GreaterThanOrEqual, F32) => {
            return None;
        }
        _ => e.xor(e.fcmp(cond.complement(), x, y), 1),
    })
}

/// `fpromote` and `fdemote`.
pub(super) fn resize(e: &Editor<'_>, to: Type, x: Value) -> Option<Value> {
    Some(match (e.ty(x), to) {
        (F16, F64) => e.convert(Opcode::Fpromote, F64, promote(e, x)),
        (F32, F64) => e.bitcast(F64, call_helper(e, Helper::F32ToF64, I64, &[x])),
        (F64, F32) => call_helper(e, Helper::F64ToF32, F32, &[e.as_int(x)]),
        (F64, F16) => {
            e.bitcast(F16, e.resize(I16, call_helper(e, Helper::F64ToF16, I32, &[e.as_int(x)])))
        }
        _ => return None,
    })
}

pub(super) fn from_integer(e: &Editor<'_>, signed: bool, to: Type, x: Value) -> Option<Value> {
    let opcode = if signed { Opcode::FcvtFromSint } else { Opcode::FcvtFromUint };
    Some(match (e.ty(x), to) {
        (I32, F32) => return None,
        // Every integer that f32 must round is beyond the range of f16.
        (_, F16) => demote(e, e.convert(opcode, F32, x)),
        (I64, _) if signed => {
            let magnitude = e.convert(Opcode::FcvtFromUint, to, e.unary(Opcode::Iabs, x));
            e.select(e.is_negative(x), e.unary(Opcode::Fneg, magnitude), magnitude)
        }
        (I64, F32) => call_helper(e, Helper::U64ToF32, F32, &[x]),
        (I64, _) => e.bitcast(F64, call_helper(e, Helper::U64ToF64, I64, &[x])),
        (_, F32) => e.convert(opcode, to, e.resize_as(I32, x, signed)),
        _ => e.convert(opcode, to, e.resize_as(I64, x, signed)),
    })
}

/// The saturating conversions.
pub(super) fn to_integer(e: &Editor<'_>, signed: bool, to: Type, x: Value) -> Option<Value> {
    let opcode = if signed { Opcode::FcvtToSintSat } else { Opcode::FcvtToUintSat };
    Some(match (e.ty(x), to) {
        (F32, I32) => return None,
        (F16, _) => e.convert(opcode, to, promote(e, x)),
        (_, I64) if signed => {
            let magnitude = e.convert(Opcode::FcvtToUintSat, I64, e.unary(Opcode::Fabs, x));
            let negated = e.ineg(e.umin(magnitude, i64::MIN));
            e.select(e.is_negative(e.as_int(x)), negated, e.umin(magnitude, i64::MAX))
        }
        (F32, I64) => call_helper(e, Helper::F32ToU64, I64, &[x]),
        (_, I64) => call_helper(e, Helper::F64ToU64, I64, &[e.as_int(x)]),
        (from, _) => {
            let wide = e.convert(opcode, from.as_int(), x);
            let limit = sign_bit(to);
            let clamped = if signed {
                e.smax(e.smin(wide, limit - 1), -limit)
            } else {
                e.umin(wide, 2 * limit - 1)
            };
            e.resize(to, clamped)
        }
    })
}
