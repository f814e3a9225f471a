//! Arithmetic on constants. Bits are held zero-extended, and no type is wider than 64.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::F32;
use cranelift_codegen::ir::{InstructionData, Opcode, Type};

/// The bits that `data` gives, if it is a constant.
#[inline]
pub fn bits_of(data: InstructionData) -> Option<u64> {
    match data {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits() as u64),
        InstructionData::UnaryIeee16 { imm, .. } => Some(imm.bits().into()),
        InstructionData::UnaryIeee32 { imm, .. } => Some(imm.bits().into()),
        InstructionData::UnaryIeee64 { imm, .. } => Some(imm.bits()),
        _ => None,
    }
}

#[inline]
pub fn truncate(ty: Type, bits: u64) -> u64 {
    bits & u64::MAX >> (64 - ty.bits())
}

pub fn signed(ty: Type, bits: u64) -> i64 {
    let spare = 64 - ty.bits();
    (bits << spare) as i64 >> spare
}

/// `None` for a division by zero, and for an opcode that is not folded.
pub fn binary(opcode: Opcode, ty: Type, x: u64, y: u64) -> Option<u64> {
    use Opcode::*;
    let (amount, signed_x, signed_y) = (y as u32 % ty.bits(), signed(ty, x), signed(ty, y));
    let bits = match opcode {
        Iadd => x.wrapping_add(y),
        Isub => x.wrapping_sub(y),
        Imul => x.wrapping_mul(y),
        Umulhi => ((u128::from(x) * u128::from(y)) >> ty.bits()) as u64,
        Smulhi => ((i128::from(signed_x) * i128::from(signed_y)) >> ty.bits()) as u64,
        Udiv => x.checked_div(y)?,
        Urem => x.checked_rem(y)?,
        Sdiv => signed_x.checked_div(signed_y)? as u64,
        Srem => signed_x.checked_rem(signed_y)? as u64,
        Band => x & y,
        Bor => x | y,
        Bxor => x ^ y,
        Ishl => x << amount,
        Ushr => x >> amount,
        Sshr => (signed_x >> amount) as u64,
        Umin => x.min(y),
        Umax => x.max(y),
        Smin => signed_x.min(signed_y) as u64,
        Smax => signed_x.max(signed_y) as u64,
        _ => return None,
    };
    Some(truncate(ty, bits))
}

pub fn compare(condition: IntCC, ty: Type, x: u64, y: u64) -> bool {
    let unsigned = condition.unsigned();
    let order = if unsigned == condition { x.cmp(&y) } else { signed(ty, x).cmp(&signed(ty, y)) };
    match unsigned {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// Whether it is the integer arithmetic that counters and indices go through.
#[inline]
pub fn is_evaluable(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Ineg | Iadd | Isub | Imul | Udiv | Urem | Sdiv | Srem)
        || matches!(opcode, Band | Bor | Bxor | Ishl | Ushr | Sshr | Umin | Umax | Smin | Smax)
        || matches!(opcode, Uextend | Sextend | Ireduce | Icmp | Umulhi | Smulhi)
}

/// What an instruction makes of `x` and `y`, given its operands' and its result's types.
pub fn apply(data: InstructionData, [from, to]: [Type; 2], x: u64, y: u64) -> Option<u64> {
    if from.bits().max(to.bits()) > 64 {
        return None;
    }
    match data {
        InstructionData::Unary { opcode, .. } => unary(opcode, [from, to], x),
        InstructionData::IntCompare { cond, .. } => Some(compare(cond, from, x, y).into()),
        _ => binary(data.opcode(), from, x, y),
    }
}

/// What an opcode of one operand makes of `x`, given its operand's and its result's types.
pub fn unary(opcode: Opcode, [from, to]: [Type; 2], x: u64) -> Option<u64> {
    use Opcode::*;
    let (sign, single) = (1 << (from.bits() - 1), f32::from_bits(x as u32));
    let bits = match opcode {
        Ineg => x.wrapping_neg(),
        Sextend => signed(from, x) as u64,
        Uextend | Ireduce => x,
        Bnot => !x,
        Iabs => signed(from, x).unsigned_abs(),
        Popcnt => x.count_ones().into(),
        Clz => (x.leading_zeros() + from.bits() - u64::BITS).into(),
        Ctz => x.trailing_zeros().min(from.bits()).into(),
        Fneg => x ^ sign,
        Fabs => x & !sign,
        FcvtFromSint if to == F32 => number(signed(from, x) as f32)?,
        FcvtFromUint if to == F32 => number(x as f32)?,
        _ if from != F32 => return None,
        Floor => number(single.floor())?,
        Ceil => number(single.ceil())?,
        Trunc => number(single.trunc())?,
        Nearest => number(single.round_ties_even())?,
        Sqrt => number(single.sqrt())?,
        FcvtToSintSat if to.bits() == 32 => single as i32 as u64,
        FcvtToUintSat if to.bits() == 32 => (single as u32).into(),
        _ => return None,
    };
    Some(truncate(to, bits))
}

/// Which NaN an operation gives is the hardware's to say.
fn number(result: f32) -> Option<u64> {
    (!result.is_nan()).then(|| result.to_bits().into())
}

/// For `f32`.
pub fn float_binary(opcode: Opcode, x: u64, y: u64) -> Option<u64> {
    let [x, y] = [x, y].map(|bits| f32::from_bits(bits as u32));
    number(match opcode {
        Opcode::Fadd => x + y,
        Opcode::Fsub => x - y,
        Opcode::Fmul => x * y,
        Opcode::Fdiv => x / y,
        _ => return None,
    })
}

/// `fma` for `f32`.
pub fn fused(x: u64, y: u64, z: u64) -> Option<u64> {
    let [x, y, z] = [x, y, z].map(|bits| f32::from_bits(bits as u32));
    number(x.mul_add(y, z))
}

/// `None` for a condition that the hardware lacks.
pub fn float_compare(condition: FloatCC, x: f64, y: f64) -> Option<bool> {
    Some(match condition {
        FloatCC::Equal => x == y,
        FloatCC::NotEqual => x != y,
        FloatCC::LessThan => x < y,
        FloatCC::LessThanOrEqual => x <= y,
        FloatCC::GreaterThan => x > y,
        FloatCC::GreaterThanOrEqual => x >= y,
        _ => return None,
    })
}

/// The bits of the nearest float of type `ty`.
pub fn float_bits(ty: Type, value: f64) -> u64 {
    match ty.bits() {
        16 => half::f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub fn float_value(ty: Type, bits: u64) -> f64 {
    match ty.bits() {
        16 => half::f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
