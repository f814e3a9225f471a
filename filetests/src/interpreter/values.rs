//! Scalars as bits.

use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::Type;
use half::f16;

/// The bits of a scalar of up to 64, zero-extended.
pub fn bits_of(value: &DataValue) -> u64 {
    let mut bytes = [0; 16];
    value.write_to_slice_le(&mut bytes);
    u128::from_le_bytes(bytes) as u64
}

pub(super) fn from_bits(ty: Type, bits: u64) -> DataValue {
    DataValue::read_from_slice_le(&u128::from(bits).to_le_bytes(), ty)
}

pub(super) fn signed(ty: Type, bits: u64) -> i64 {
    (bits as i64) << (64 - ty.bits()) >> (64 - ty.bits())
}

pub(super) fn to_float(ty: Type, bits: u64) -> f64 {
    match ty.bits() {
        16 => f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the nearest `ty`.
pub(super) fn from_float(ty: Type, value: f64) -> u64 {
    let single = value as f32;
    match ty.bits() {
        16 => {
            // Rounding to odd first keeps the second rounding exact.
            let overshot = f64::from(single).abs() > value.abs();
            let inexact = f64::from(single) != value && !value.is_nan();
            let odd = (single.to_bits() - u32::from(overshot)) | u32::from(inexact);
            f16::from_f32(f32::from_bits(odd)).to_bits().into()
        }
        32 => single.to_bits().into(),
        _ => value.to_bits(),
    }
}
