//! Integer arithmetic on constants, for specialisation and for addresses and branches that
//! inlining makes constant. Bits are held zero-extended.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Type};
use spirv::Op;

/// The opcode of a two-operand integer or Boolean instruction.
pub(crate) fn integer_opcode(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::IAdd => Opcode::Iadd,
        Op::ISub => Opcode::Isub,
        Op::IMul => Opcode::Imul,
        Op::UDiv => Opcode::Udiv,
        Op::SDiv => Opcode::Sdiv,
        Op::UMod => Opcode::Urem,
        Op::SRem => Opcode::Srem,
        Op::BitwiseAnd | Op::LogicalAnd => Opcode::Band,
        Op::BitwiseOr | Op::LogicalOr => Opcode::Bor,
        Op::BitwiseXor => Opcode::Bxor,
        Op::ShiftLeftLogical => Opcode::Ishl,
        Op::ShiftRightLogical => Opcode::Ushr,
        Op::ShiftRightArithmetic => Opcode::Sshr,
        _ => return None,
    })
}

/// The condition of an integer or Boolean comparison.
pub(crate) fn integer_condition(op: Op) -> Option<IntCC> {
    Some(match op {
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => IntCC::Equal,
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => IntCC::NotEqual,
        Op::ULessThan => IntCC::UnsignedLessThan,
        Op::ULessThanEqual => IntCC::UnsignedLessThanOrEqual,
        Op::UGreaterThan => IntCC::UnsignedGreaterThan,
        Op::UGreaterThanEqual => IntCC::UnsignedGreaterThanOrEqual,
        Op::SLessThan => IntCC::SignedLessThan,
        Op::SLessThanEqual => IntCC::SignedLessThanOrEqual,
        Op::SGreaterThan => IntCC::SignedGreaterThan,
        Op::SGreaterThanEqual => IntCC::SignedGreaterThanOrEqual,
        _ => return None,
    })
}

pub(crate) fn truncate(ty: Type, bits: u64) -> u64 {
    bits & u64::MAX >> (64 - ty.bits())
}

pub(crate) fn signed(ty: Type, bits: u64) -> i64 {
    let spare = 64 - ty.bits();
    (bits << spare) as i64 >> spare
}

/// `None` for a division by zero, and for an opcode that is not folded.
pub(crate) fn binary(opcode: Opcode, ty: Type, a: u64, b: u64) -> Option<u64> {
    let shift = b & u64::from(ty.bits() - 1);
    let bits = match opcode {
        Opcode::Iadd => a.wrapping_add(b),
        Opcode::Isub => a.wrapping_sub(b),
        Opcode::Imul => a.wrapping_mul(b),
        Opcode::Udiv => a.checked_div(b)?,
        Opcode::Urem => a.checked_rem(b)?,
        Opcode::Sdiv => signed(ty, a).checked_div(signed(ty, b))? as u64,
        Opcode::Srem => signed(ty, a).checked_rem(signed(ty, b))? as u64,
        Opcode::Band => a & b,
        Opcode::Bor => a | b,
        Opcode::Bxor => a ^ b,
        Opcode::Ishl => a << shift,
        Opcode::Ushr => a >> shift,
        Opcode::Sshr => (signed(ty, a) >> shift) as u64,
        Opcode::Umin => a.min(b),
        _ => return None,
    };
    Some(truncate(ty, bits))
}

pub(crate) fn compare(condition: IntCC, ty: Type, a: u64, b: u64) -> bool {
    let (signed_a, signed_b) = (signed(ty, a), signed(ty, b));
    match condition {
        IntCC::Equal => a == b,
        IntCC::NotEqual => a != b,
        IntCC::UnsignedLessThan => a < b,
        IntCC::UnsignedLessThanOrEqual => a <= b,
        IntCC::UnsignedGreaterThan => a > b,
        IntCC::UnsignedGreaterThanOrEqual => a >= b,
        IntCC::SignedLessThan => signed_a < signed_b,
        IntCC::SignedLessThanOrEqual => signed_a <= signed_b,
        IntCC::SignedGreaterThan => signed_a > signed_b,
        IntCC::SignedGreaterThanOrEqual => signed_a >= signed_b,
    }
}

/// The bits of the nearest float of type `ty`.
pub(crate) fn float_bits(ty: Type, value: f64) -> u64 {
    match ty.bits() {
        16 => half::f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub(crate) fn float_value(ty: Type, bits: u64) -> f64 {
    match ty.bits() {
        16 => half::f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
