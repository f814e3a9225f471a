//! What atomic operations compute.

use genlift_asm::message::AtomicOp;
use half::f16;

use crate::alu::{Rounding, narrow_to_half};

/// The value that replaces `old`, an element of `bytes` bytes.
pub fn apply(op: AtomicOp, bytes: u8, old: u64, operands: [u64; 2]) -> u64 {
    let unused = 64 - 8 * u32::from(bytes);
    let [a, b] = operands.map(|operand| operand << unused >> unused);
    let signed = |bits: u64| (bits << unused) as i64;
    let float = |bits: u64| match bytes {
        2 => f16::from_bits(bits as u16).to_f32(),
        _ => f32::from_bits(bits as u32),
    };
    let float_bits = |value: f32| match bytes {
        2 => narrow_to_half(value.into(), Rounding::NearestEven).into(),
        _ => u64::from(value.to_bits()),
    };
    let replace_if = |condition: bool, new: u64| if condition { new } else { old };
    match op {
        AtomicOp::Inc => old.wrapping_add(1),
        AtomicOp::Dec => old.wrapping_sub(1),
        AtomicOp::Exchange => a,
        AtomicOp::Add => old.wrapping_add(a),
        AtomicOp::Sub => old.wrapping_sub(a),
        AtomicOp::SMin => replace_if(signed(a) < signed(old), a),
        AtomicOp::SMax => replace_if(signed(a) > signed(old), a),
        AtomicOp::UMin => old.min(a),
        AtomicOp::UMax => old.max(a),
        AtomicOp::CompareExchange => replace_if(old == a, b),
        AtomicOp::FAdd => float_bits(float(old) + float(a)),
        AtomicOp::FSub => float_bits(float(old) - float(a)),
        AtomicOp::FMin => float_bits(float(old).min(float(a))),
        AtomicOp::FMax => float_bits(float(old).max(float(a))),
        AtomicOp::FCompareExchange => replace_if(float(old) == float(a), b),
        AtomicOp::And => old & a,
        AtomicOp::Or => old | a,
        AtomicOp::Xor => old ^ a,
        _ => old,
    }
}
