//! `OpenCL.std`: maths, integer, geometric and relational functions.

use genlift_dialect::build::Build;
use std::f64::consts::{E, PI};

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::{F16, F32, F64, I32};
use genlift_dialect::MathOp;
use spirv::OpenclStd100Op::{self, *};

use super::emit::{Emitter, Values};
use super::memory::NATURAL;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};

impl Lowerer<'_, '_> {
    pub(super) fn opencl(&mut self, op: OpenclStd100Op, operation: Operation) -> Result<Val> {
        let e = self.e;
        let name = || format!("{op:?}");
        match op {
            acos | acosh | acospi | asin | asinh | asinpi | atan | atanh | atanpi | cbrt | cos
            | cosh | cospi | erf | erfc | exp | exp2 | exp10 | expm1 | lgamma | log | log2
            | log10 | log1p | logb | ilogb | sin | sinh | sinpi | tan | tanh | tanpi | tgamma => {
                self.map_routine::<1>(&name(), operation)
            }
            atan2 | atan2pi | fmod | hypot | ldexp | pow | pown | powr | remainder | rootn => {
                self.map_routine::<2>(&name(), operation)
            }
            frexp | lgamma_r | remquo | sincos | fract | modf => {
                self.with_second_result(op, operation)
            }
            fabs => self.map(operation, |[a]| e.fabs(a)),
            ceil => self.map(operation, |[a]| e.ceil(a)),
            floor => self.map(operation, |[a]| e.floor(a)),
            trunc => self.map(operation, |[a]| e.trunc(a)),
            rint => self.map(operation, |[a]| e.nearest(a)),
            round => self.map(operation, |[a]| {
                let (part, whole) = e.modf(a);
                e.fadd(whole, e.copysign(e.step(e.float(a, 0.5), e.fabs(part)), a))
            }),
            copysign => self.map(operation, |[a, b]| e.copysign(a, b)),
            fdim => {
                self.map(operation, |[a, b]| e.select(e.fle(a, b), e.float(a, 0.0), e.fsub(a, b)))
            }
            fma | mad => self.map(operation, |[a, b, c]| e.fma(a, b, c)),
            fmax | fmax_common => self.map(operation, |[a, b]| e.fmax(a, b)),
            fmin | fmin_common => self.map(operation, |[a, b]| e.fmin(a, b)),
            maxmag | minmag => self.map(operation, |[a, b]| {
                let (if_smaller, if_larger, tie) =
                    if op == maxmag { (b, a, e.fmax(a, b)) } else { (a, b, e.fmin(a, b)) };
                e.select(
                    e.flt(e.fabs(a), e.fabs(b)),
                    if_smaller,
                    e.select(e.flt(e.fabs(b), e.fabs(a)), if_larger, tie),
                )
            }),
            nan => {
                let ty = self.ty(operation.ty).element()?;
                self.map(operation, |[code]| {
                    e.bitcast(ty, e.or(code, e.as_int(e.float(e.bitcast(ty, code), f64::NAN))))
                })
            }
            nextafter => self.map(operation, |[a, b]| e.next_after(a, b)),
            sqrt if self.ty(operation.ty).scalar == Some(F32) => {
                self.map(operation, |[a]| e.library("sqrt", &[a]))
            }
            sqrt | half_sqrt | native_sqrt => self.map(operation, |[a]| e.sqrt(a)),
            rsqrt | half_rsqrt | native_rsqrt => self.map(operation, |[a]| e.rsqrt(a)),
            native_cos => self.map(operation, |[a]| e.native(MathOp::Cos, a)),
            native_sin => self.map(operation, |[a]| e.native(MathOp::Sin, a)),
            native_tan => self.map(operation, |[a]| e.native_tan(a)),
            // The `half_` forms must reach 10 bits of the result, which the maths unit's sine and
            // logarithm miss near their zeros.
            half_cos | half_sin | half_tan | half_log | half_log2 | half_log10 => {
                self.map_routine::<1>(name().trim_start_matches("half_"), operation)
            }
            half_powr => self.map_routine::<2>("powr", operation),
            half_divide => self.map(operation, |[a, b]| e.div(a, b, false)),
            native_divide => self.map(operation, |[a, b]| e.fast_div(a, b)),
            half_recip | native_recip => self.map(operation, |[a]| e.fast_div(e.float(a, 1.0), a)),
            half_exp | native_exp => self.map(operation, |[a]| e.native_exp(E, a)),
            half_exp2 | native_exp2 => self.map(operation, |[a]| e.native_exp(2.0, a)),
            half_exp10 | native_exp10 => self.map(operation, |[a]| e.native_exp(10.0, a)),
            native_log => self.map(operation, |[a]| e.native_log(E, a)),
            native_log2 => self.map(operation, |[a]| e.native_log(2.0, a)),
            native_log10 => self.map(operation, |[a]| e.native_log(10.0, a)),
            native_powr => self.map(operation, |[a, b]| e.native_pow(a, b)),
            fclamp => self.map(operation, |[a, low, high]| e.clamp(a, low, high)),
            degrees => self.map(operation, |[a]| e.scale(a, 180.0 / PI)),
            radians => self.map(operation, |[a]| e.scale(a, PI / 180.0)),
            mix => self.map(operation, |[a, b, weight]| e.mix(a, b, weight)),
            step => self.map(operation, |[edge, a]| e.step(edge, a)),
            smoothstep => self.map(operation, |[low, high, a]| e.smooth_step(low, high, a)),
            sign => self.map(operation, |[a]| e.sign(a)),
            cross => self.cross(operation),
            distance | length | normalize | fast_distance | fast_length | fast_normalize => {
                self.geometric(op, operation)
            }
            bitselect => self.map(operation, |[a, b, mask]| {
                e.bitcast(e.ty(a), e.bit_select(e.as_int(mask), e.as_int(b), e.as_int(a)))
            }),
            select if self.ty(operation.ty).leaves == 1 => {
                self.map(operation, |[a, b, c]| e.select(e.not(c), a, b))
            }
            select => self.map(operation, |[a, b, c]| e.select(e.is_negative(c), b, a)),
            shuffle | shuffle2 => {
                let (&mask, sources) = operation.args.split_last().ok_or_else(Problem::mistyped)?;
                well_typed(sources.len() <= 2)?;
                let sources = sources
                    .iter()
                    .map(|&id| self.operand(id))
                    .collect::<Result<Vec<_>>>()?
                    .concat();
                well_typed((1..=32).contains(&sources.len()) && self.operand(mask)?.len() <= 16)?;
                let last = sources.len() as u32 - 1;
                self.map(Operation { args: &[mask], ..operation }, |[index]| {
                    e.pick(&sources, e.and(e.resize(I32, index), e.i32(last)))
                })
            }
            printf => self.printf(operation),
            prefetch => Ok(Val::default()),
            vloadn | vload_half | vload_halfn | vloada_halfn => self.vector_load(op, operation),
            vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r
            | vstorea_halfn | vstorea_halfn_r => {
                self.vector_store(op, operation.args).map(|()| Val::default())
            }
            _ => self.opencl_integer(op, operation),
        }
    }

    /// The functions that store a second result through their last operand.
    fn with_second_result(&mut self, op: OpenclStd100Op, operation: Operation) -> Result<Val> {
        let (e, ty) = (self.e, self.ty(operation.ty).element()?);
        let results = match op {
            modf => <[_; 2]>::from(self.map_to_pair(operation, |[a]| e.modf(a))?).into(),
            fract => {
                <[_; 2]>::from(self.map_to_pair(operation, |[a]| (e.fract(a), e.floor(a)))?).into()
            }
            remquo => self.call_routine::<2>("remquo", operation, &[ty, I32])?,
            sincos => self.call_routine::<1>("sincos", operation, &[ty, ty])?,
            _ => self.call_routine::<1>(&format!("{op:?}"), operation, &[ty, I32])?,
        };
        let pointer = self.pointer(*operation.args.last().ok_or_else(Problem::mistyped)?)?;
        let second = self.add(&results[1]);
        self.store(pointer, second, NATURAL)?;
        Ok(self.add(&results[0]))
    }

    fn geometric(&mut self, op: OpenclStd100Op, operation: Operation) -> Result<Val> {
        let e = self.e;
        let vector = match op {
            distance | fast_distance => {
                self.operands(operation.args).map(|[a, b]| e.difference(&a, &b))?
            }
            _ => self.operands(operation.args).map(|[a]| a)?,
        };
        let (ty, count) = (e.ty(vector[0]), vector.len());
        well_typed(count <= 4)?;
        let wide = if ty == F16 { F32 } else { ty };
        let mut padded: Values =
            vector.iter().map(|&component| e.resize_float(wide, component)).collect();
        padded.resize(4, e.constant(wide, 0));
        let mut result = match op {
            fast_length | fast_distance => Values::from_slice(&[e.fast_length(&padded[..count])]),
            fast_normalize => {
                let squared = e.dot(&padded[..count], &padded[..count]);
                let is_zero = e.feq(squared, e.float(squared, 0.0));
                e.times(&padded, e.select(is_zero, e.float(squared, 1.0), e.rsqrt(squared)))
            }
            normalize => e.routine("normalize", &padded, &[wide; 4]),
            _ => e.routine("length", &padded, &[wide]),
        };
        result.truncate(count);
        result.iter_mut().for_each(|component| *component = e.resize_float(ty, *component));
        Ok(self.add(&result))
    }

    fn opencl_integer(&mut self, op: OpenclStd100Op, operation: Operation) -> Result<Val> {
        let e = self.e;
        let signed = matches!(
            op,
            s_abs_diff
                | s_add_sat
                | s_sub_sat
                | s_hadd
                | s_rhadd
                | s_clamp
                | s_min
                | s_max
                | s_mul_hi
                | s_mad_hi
        );
        let halve = |a| if signed { e.sshr(a, e.i32(1)) } else { e.ushr(a, e.i32(1)) };
        match op {
            s_abs => self.map(operation, |[a]| e.iabs(a)),
            u_abs => self.map(operation, |[a]| a),
            s_abs_diff | u_abs_diff => {
                self.map(operation, |[a, b]| e.isub(e.max(a, b, signed), e.min(a, b, signed)))
            }
            s_add_sat | u_add_sat => self.map(operation, |[a, b]| e.add_saturating(a, b, signed)),
            s_sub_sat | u_sub_sat => self.map(operation, |[a, b]| e.sub_saturating(a, b, signed)),
            s_hadd | u_hadd => {
                self.map(operation, |[a, b]| e.iadd(e.and(a, b), halve(e.xor(a, b))))
            }
            s_rhadd | u_rhadd => {
                self.map(operation, |[a, b]| e.isub(e.or(a, b), halve(e.xor(a, b))))
            }
            s_clamp | u_clamp => {
                self.map(operation, |[a, low, high]| e.min(e.max(a, low, signed), high, signed))
            }
            s_min | u_min => self.map(operation, |[a, b]| e.min(a, b, signed)),
            s_max | u_max => self.map(operation, |[a, b]| e.max(a, b, signed)),
            s_mul_hi | u_mul_hi => self.map(operation, |[a, b]| e.mul_high(a, b, signed)),
            s_mad_hi | u_mad_hi => {
                self.map(operation, |[a, b, c]| e.iadd(e.mul_high(a, b, signed), c))
            }
            u_mad_sat => self.map(operation, |[a, b, c]| {
                e.select(
                    e.not(e.umulhi(a, b)),
                    e.add_saturating(e.imul(a, b), c, false),
                    e.int(a, -1),
                )
            }),
            s_mad_sat => self.map(operation, |[a, b, c]| {
                let extension = |x| e.sshr(x, e.i32(e.ty(x).bits() - 1));
                let low = e.iadd(e.imul(a, b), c);
                let high =
                    e.iadd(e.iadd(e.smulhi(a, b), extension(c)), e.resize(e.ty(a), e.ult(low, c)));
                e.select(e.eq(high, extension(low)), low, e.signed_extreme(high))
            }),
            s_mul24 | u_mul24 => self.map(operation, |[a, b]| e.imul(a, b)),
            s_mad24 | u_mad24 => self.map(operation, |[a, b, c]| e.iadd(e.imul(a, b), c)),
            clz => self.map(operation, |[a]| e.clz(a)),
            ctz => self.map(operation, |[a]| e.ctz(a)),
            popcount => self.map(operation, |[a]| e.popcnt(a)),
            rotate => self.map(operation, |[a, b]| e.rotl(a, b)),
            s_upsample | u_upsample => {
                let ty = self.ty(operation.ty).element()?;
                self.map(operation, |[high, low]| {
                    e.or(e.shl(e.resize(ty, high), e.i32(ty.bits() / 2)), e.resize(ty, low))
                })
            }
            _ => Err(Problem::unsupported(format_args!("OpenCL.std {op:?}"))),
        }
    }
}

impl Emitter<'_> {
    /// `a - floor(a)`, kept below 1.
    fn fract(&self, a: Value) -> Value {
        let digits = match self.ty(a) {
            F16 => half::f16::MANTISSA_DIGITS,
            F64 => f64::MANTISSA_DIGITS,
            _ => f32::MANTISSA_DIGITS,
        };
        let (whole, below_one) = (self.floor(a), self.float(a, 1.0 - (-f64::from(digits)).exp2()));
        let part = self.fsub(a, whole);
        let part = self.select(self.flt(below_one, part), below_one, part);
        let zero = self.float(a, 0.0);
        let keeps_sign =
            self.or(self.feq(a, zero), self.feq(self.fabs(a), self.float(a, f64::INFINITY)));
        self.select(keeps_sign, self.copysign(zero, a), part)
    }

    fn next_after(&self, a: Value, b: Value) -> Value {
        let (ty, bits) = (self.ty(a), self.as_int(a));
        let outwards = self.ne(self.flt(a, b), self.is_negative(a));
        let stepped = self.bitcast(
            ty,
            self.iadd(bits, self.select(outwards, self.int(bits, 1), self.int(bits, -1))),
        );
        let moved = self.select(
            self.feq(a, self.float(a, 0.0)),
            self.copysign(self.constant(ty, 1), b),
            stepped,
        );
        self.select(
            self.is_nan(a),
            a,
            self.select(self.or(self.feq(a, b), self.is_nan(b)), b, moved),
        )
    }
}
