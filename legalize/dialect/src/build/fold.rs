//! Arithmetic on constants. Bits are held zero-extended, and no type is wider than 64.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstructionData, Opcode, Type};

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

/// Whether [`apply`] knows it.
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
    let bits = match data.opcode() {
        Opcode::Ineg => x.wrapping_neg(),
        Opcode::Sextend => signed(from, x) as u64,
        Opcode::Uextend | Opcode::Ireduce => x,
        Opcode::Icmp => compare(data.cond_code()?, from, x, y).into(),
        opcode => binary(opcode, from, x, y)?,
    };
    Some(truncate(to, bits))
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
