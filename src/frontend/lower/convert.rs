//! Numeric conversions, with every rounding mode and saturation.

use cranelift_codegen::ir::types::{F16, F32, I16, I32};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use spirv::{Decoration, FPRoundingMode, Op};

use super::emit::Emitter;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::Result;
use crate::frontend::reader::{enumerant, take};

impl Lowerer<'_, '_> {
    pub(super) fn conversion(&mut self, operation: Operation) -> Result<Val> {
        let (e, op, ty) = (self.e, operation.op, self.ty(operation.ty).element()?);
        let annotated = self.module.annotated(operation.id);
        let mode = annotated.number(Decoration::FPRoundingMode);
        let mode = mode.map(|mode| enumerant(mode, FPRoundingMode::from_u32)).transpose()?;
        let saturated = annotated.has(Decoration::SaturatedConversion);
        let source = self.get(take::<1>(operation.args)?[0])?.0;
        let is_intels = matches!(op, Op::ConvertFToBF16INTEL | Op::ConvertBF16ToFINTEL);
        let [widens, narrows] =
            [source, operation.ty].map(|it| self.module.is_bfloat(it) && !is_intels);
        let to_float = |ty, a, mode| match op {
            Op::FConvert => e.round_float(ty, a, mode),
            _ => e.round_integer(ty, a, op == Op::ConvertSToF, mode),
        };
        let convert = |a| match op {
            Op::FConvert | Op::ConvertUToF | Op::ConvertSToF if narrows => {
                e.to_bfloat(a, |mode| to_float(F32, a, Some(mode)), mode)
            }
            Op::UConvert if saturated => e.saturate(ty, a, false, false),
            Op::SConvert if saturated => e.saturate(ty, a, true, true),
            Op::UConvert | Op::SConvert => e.resize_as(ty, a, op == Op::SConvert),
            Op::SatConvertSToU => e.saturate(ty, a, true, false),
            Op::SatConvertUToS => e.saturate(ty, a, false, true),
            Op::ConvertFToU | Op::ConvertFToS => {
                let whole = match mode {
                    None | Some(FPRoundingMode::RTZ) => a,
                    Some(FPRoundingMode::RTE) => e.nearest(a),
                    Some(FPRoundingMode::RTP) => e.ceil(a),
                    Some(FPRoundingMode::RTN) => e.floor(a),
                };
                e.float_to_int(ty, whole, op == Op::ConvertFToS)
            }
            Op::RoundFToTF32INTEL => e.round_to_tf32(a),
            Op::ConvertFToBF16INTEL => e.round_to_bfloat(a),
            Op::ConvertBF16ToFINTEL => e.widen_bfloat(a),
            Op::QuantizeToF16 => {
                let rounded = e.resize_float(F32, e.resize_float(F16, a));
                let is_subnormal =
                    e.flt(e.fabs(rounded), e.float(a, half::f16::MIN_POSITIVE.into()));
                e.select(is_subnormal, e.copysign(e.float(a, 0.0), a), rounded)
            }
            _ => to_float(ty, a, mode),
        };
        let converted =
            self.map(operation, |[a]| convert(if widens { e.widen_bfloat(a) } else { a }))?;
        self.reorder_elements(converted, source, operation.ty)
    }
}

impl Emitter<'_> {
    /// The upper half of an `f32`, rounded to nearest even.
    pub fn round_to_bfloat(&self, a: Value) -> Value {
        let bits = self.bitcast(I32, a);
        let is_odd = self.and(self.ushr(bits, self.i32(16)), self.i32(1));
        let rounded = self.iadd(self.iadd(bits, self.i32(0x7fff)), is_odd);
        let quiet = self.or(bits, self.i32(1 << 22));
        self.shift_bytes(I16, self.select(self.is_nan(a), quiet, rounded), -2)
    }

    /// `single` rounds `a` to an `f32` in some direction.
    fn to_bfloat(
        &self,
        a: Value,
        single: impl Fn(FPRoundingMode) -> Value,
        mode: Option<FPRoundingMode>,
    ) -> Value {
        use FPRoundingMode::*;
        let mut wide = single(RTZ);
        if self.ty(a).bits() > 16 && self.ty(a) != F32 {
            // Rounding to odd first keeps the second rounding exact.
            let is_inexact = self.flt(single(RTN), single(RTP));
            wide = self.bitcast(F32, self.or(self.as_int(wide), self.resize(I32, is_inexact)));
        }
        let nearest = self.round_to_bfloat(wide);
        let Some(mode) = mode.filter(|&mode| mode != RTE) else { return nearest };
        let back = self.widen_bfloat(nearest);
        self.redirect(nearest, self.flt(wide, back), self.flt(back, wide), mode)
    }

    /// To the nearest even number with ten bits of fraction.
    fn round_to_tf32(&self, a: Value) -> Value {
        let bits = self.bitcast(I32, a);
        let is_odd = self.and(self.ushr(bits, self.i32(13)), self.i32(1));
        let rounded = self.iadd(self.iadd(bits, self.i32(0xfff)), is_odd);
        let quiet = self.or(bits, self.i32(1 << 22));
        self.bitcast(F32, self.and(self.select(self.is_nan(a), quiet, rounded), self.i32(!0 << 13)))
    }

    pub fn widen_bfloat(&self, a: Value) -> Value {
        self.bitcast(F32, self.shift_bytes(I32, self.bitcast(I16, a), 2))
    }

    pub fn saturate(&self, ty: Type, mut a: Value, from_signed: bool, to_signed: bool) -> Value {
        let magnitude = |ty: Type, signed| ty.bits() - u32::from(signed);
        let (from, to) = (magnitude(self.ty(a), from_signed), magnitude(ty, to_signed));
        if from_signed && (!to_signed || to < from) {
            a = self.smax(a, self.int(a, if to_signed { -1 << to } else { 0 }));
        }
        if to < from {
            a = self.min(a, self.int(a, (u64::MAX >> (64 - to)) as i64), from_signed);
        }
        self.resize_as(ty, a, from_signed)
    }

    /// Converts between float types. The default is to round to nearest.
    pub fn round_float(&self, ty: Type, a: Value, mode: Option<FPRoundingMode>) -> Value {
        let nearest = self.resize_float(ty, a);
        let Some(mode) =
            mode.filter(|&mode| mode != FPRoundingMode::RTE && ty.bits() < self.ty(a).bits())
        else {
            return nearest;
        };
        let back = self.resize_float(self.ty(a), nearest);
        self.redirect(nearest, self.flt(a, back), self.flt(back, a), mode)
    }

    fn round_integer(
        &self,
        ty: Type,
        a: Value,
        signed: bool,
        mode: Option<FPRoundingMode>,
    ) -> Value {
        let nearest = self.int_to_float(ty, a, signed);
        let Some(mode) = mode.filter(|&mode| mode != FPRoundingMode::RTE) else { return nearest };
        let back = self.float_to_int(self.ty(a), nearest, signed);
        let less = |x, y| if signed { self.slt(x, y) } else { self.ult(x, y) };
        // Converting back saturates, which hides a result just beyond the integer type.
        let wide = if ty == F16 { self.resize_float(F32, nearest) } else { nearest };
        let limit = f64::from(self.ty(a).bits() - u32::from(signed)).exp2();
        let too_high = self.or(less(a, back), self.fle(self.float(wide, limit), wide));
        let too_low = self.or(less(back, a), self.flt(wide, self.float(wide, -limit)));
        self.redirect(nearest, too_high, too_low, mode)
    }

    /// Moves a result that was rounded to nearest by one step, if `mode` rounds the other way.
    fn redirect(
        &self,
        nearest: Value,
        too_high: Value,
        too_low: Value,
        mode: FPRoundingMode,
    ) -> Value {
        let (bits, negative) = (self.as_int(nearest), self.is_negative(nearest));
        let (inwards, outwards) = (self.int(bits, -1), self.int(bits, 1));
        let (wrong, step) = match mode {
            FPRoundingMode::RTP => (too_low, self.select(negative, inwards, outwards)),
            FPRoundingMode::RTN => (too_high, self.select(negative, outwards, inwards)),
            _ => (self.select(negative, too_low, too_high), inwards),
        };
        self.bitcast(self.ty(nearest), self.select(wrong, self.iadd(bits, step), bits))
    }
}
