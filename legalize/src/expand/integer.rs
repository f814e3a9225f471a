//! Integer expansions. Each function answers `None` for a form that is already legal.

use crate::editor::{Build, Editor};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64, I128};
use cranelift_codegen::ir::{InstructionData, Opcode, Type, Value};
use genlift_dialect::{Helper, Intrinsic};

fn is_narrow(ty: Type) -> bool {
    matches!(ty, I8 | I16)
}

pub(super) fn compare(e: &Editor<'_>, cond: IntCC, x: Value, y: Value) -> Option<Value> {
    let signed = cond.unsigned() != cond;
    is_narrow(e.ty(x)).then(|| e.icmp(cond, widen(e, x, signed), widen(e, y, signed)))
}

fn widen(e: &Editor<'_>, x: Value, signed: bool) -> Value {
    e.resize_as(I32, x, signed)
}

pub(super) fn parts_of_i128(e: &Editor<'_>, x: Value) -> Option<[Value; 2]> {
    match e.definition(x).filter(|_| e.ty(x) == I128)? {
        InstructionData::Binary { opcode: Opcode::Iconcat, args } => Some(args),
        InstructionData::Unary { opcode: Opcode::Uextend, arg } => {
            Some([e.resize(I64, arg), e.number(I64, 0)])
        }
        InstructionData::Unary { opcode: Opcode::Sextend, arg } => {
            let low = e.resize_as(I64, arg, true);
            Some([low, e.sshr(low, 63)])
        }
        _ => None,
    }
}

pub(super) fn unary(e: &Editor<'_>, opcode: Opcode, ty: Type, x: Value) -> Option<Value> {
    let bits = i64::from(ty.bits());
    let wide = |signed| e.unary(opcode, widen(e, x, signed));
    let value = match (opcode, ty) {
        (Opcode::Bmask, _) => e.select(x, e.number(ty, -1), 0),
        (Opcode::Cls, _) => e.isub(e.unary(Opcode::Clz, e.xor(x, e.sshr(x, bits - 1))), 1),
        (Opcode::Ineg, I64) => e.isub(e.number(ty, 0), x),
        (Opcode::Iabs, I64) => e.select(e.is_negative(x), e.ineg(x), x),
        (Opcode::Iabs, I8 | I16) => wide(true),
        (Opcode::Popcnt, I8 | I16) => wide(false),
        (Opcode::Clz, I8 | I16) => e.isub(wide(false), 32 - bits),
        (Opcode::Ctz, I8 | I16) => e.unary(opcode, e.or(widen(e, x, false), 1 << bits)),
        (Opcode::Bitrev, I8 | I16) => e.ushr(wide(false), 32 - bits),
        (Opcode::Bswap, I16) => e.binary(Opcode::Rotl, x, 8),
        (Opcode::Bswap, I64) => {
            let [low, high] = e.halves(x).map(|half| e.unary(opcode, half));
            e.concat(high, low)
        }
        (Opcode::Bswap, I32) => {
            let (odd, even) = (e.binary(Opcode::Rotl, x, 8), e.binary(Opcode::Rotr, x, 8));
            bit_select(e, e.number(I32, 0x00ff_00ff), odd, even)
        }
        _ => return None,
    };
    Some(e.resize(ty, value))
}

pub(super) fn bit_select(e: &Editor<'_>, mask: Value, ones: Value, zeros: Value) -> Value {
    use cranelift_codegen::ir::InstBuilder;
    e.with(|cursor| cursor.ins().bitselect(mask, ones, zeros))
}

pub(super) fn binary(e: &Editor<'_>, opcode: Opcode, x: Value, y: Value) -> Option<Value> {
    use Opcode::*;
    let ty = e.ty(x);
    let bits = i64::from(ty.bits());
    let signed = matches!(opcode, Sshr | Smin | Smax | Smulhi | Sdiv | Srem);
    let value = match opcode {
        Iconcat if is_narrow(ty) => {
            let joined = e.or(widen(e, x, false), e.shl(widen(e, y, false), bits));
            return Some(e.resize(ty.double_width()?, joined));
        }
        Iconcat => return None,
        Ishl | Ushr | Sshr if is_narrow(ty) => {
            e.binary(opcode, widen(e, x, signed), shift_amount(e, y, bits, false))
        }
        Rotl | Rotr if ty != I32 => {
            let left = shift_amount(e, y, bits, opcode == Rotr);
            let right = shift_amount(e, y, bits, opcode == Rotl);
            let x = if is_narrow(ty) { widen(e, x, false) } else { x };
            e.or(e.shl(x, left), e.ushr(x, right))
        }
        Umulhi | Smulhi if is_narrow(ty) => {
            e.ushr(e.imul(widen(e, x, signed), widen(e, y, signed)), bits)
        }
        _ if is_narrow(ty) => e.binary(opcode, widen(e, x, signed), widen(e, y, signed)),
        Smin if ty == I64 => e.select(e.icmp(IntCC::SignedLessThan, x, y), x, y),
        Smax if ty == I64 => e.select(e.icmp(IntCC::SignedLessThan, x, y), y, x),
        Umin if ty == I64 => e.select(e.ult(x, y), x, y),
        Umax if ty == I64 => e.select(e.ult(x, y), y, x),
        Umulhi if ty == I64 => high_product(e, x, y),
        Smulhi if ty == I64 => {
            // Reading a negative factor as unsigned adds 2^64 times the other to the product.
            let excess = e.iadd(e.and(e.sshr(x, 63), y), e.and(e.sshr(y, 63), x));
            e.isub(high_product(e, x, y), excess)
        }
        Udiv => divide(e, x, y)[0],
        Urem => divide(e, x, y)[1],
        Sdiv | Srem => {
            let [quotient, remainder] = divide(e, e.unary(Iabs, x), e.unary(Iabs, y));
            let (magnitude, sign) =
                if opcode == Sdiv { (quotient, e.xor(x, y)) } else { (remainder, x) };
            e.select(e.is_negative(sign), e.ineg(magnitude), magnitude)
        }
        _ => return None,
    };
    Some(e.resize(ty, value))
}

/// `amount`, or its negation, modulo `bits`.
fn shift_amount(e: &Editor<'_>, amount: Value, bits: i64, negate: bool) -> Value {
    match e.bits_of(amount).map(|amount| amount as i64) {
        Some(n) => e.number(I32, if negate { n.wrapping_neg() } else { n } & (bits - 1)),
        None if negate => e.and(e.ineg(e.resize(I32, amount)), bits - 1),
        None => e.and(e.resize(I32, amount), bits - 1),
    }
}

fn divide(e: &Editor<'_>, x: Value, y: Value) -> [Value; 2] {
    let ty = e.ty(x);
    let helper = if ty == I64 { Helper::DivRemU64 } else { Helper::DivRemU32 };
    let results = e.call(Intrinsic::Routine(helper.into()), &[x, y], &[ty, ty]);
    [results[0], results[1]]
}

/// The upper 64 bits of an unsigned 128-bit product, by long multiplication.
fn high_product(e: &Editor<'_>, x: Value, y: Value) -> Value {
    let ([x0, x1], [y0, y1]) = (e.halves(x), e.halves(y));
    let product = |a, b| e.concat(e.imul(a, b), e.binary(Opcode::Umulhi, a, b));
    let carried = e.resize(I64, e.binary(Opcode::Umulhi, x0, y0));
    let first = e.iadd(product(x1, y0), carried);
    let second = e.iadd(product(x0, y1), e.and(first, 0xffff_ffff));
    e.iadd(e.iadd(product(x1, y1), e.ushr(first, 32)), e.ushr(second, 32))
}

/// The wrapped result, and whether it overflowed.
pub(super) fn with_overflow(e: &Editor<'_>, opcode: Opcode, x: Value, y: Value) -> [Value; 2] {
    use Opcode::*;
    let result = match opcode {
        UaddOverflow | SaddOverflow => e.iadd(x, y),
        UsubOverflow | SsubOverflow => e.isub(x, y),
        _ => e.imul(x, y),
    };
    let overflowed = match opcode {
        UaddOverflow => e.ult(result, x),
        UsubOverflow => e.ult(x, y),
        SaddOverflow => e.is_negative(e.and(e.xor(result, x), e.xor(result, y))),
        SsubOverflow => e.is_negative(e.and(e.xor(result, x), e.xor(x, y))),
        UmulOverflow => e.ne(e.binary(Umulhi, x, y), 0),
        _ => e.ne(e.binary(Smulhi, x, y), e.sshr(result, i64::from(e.ty(x).bits()) - 1)),
    };
    [result, overflowed]
}
