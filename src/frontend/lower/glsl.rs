//! `GLSL.std.450`, and AMD's three-operand minimum and maximum.

use genlift_dialect::build::Build;
use std::f64::consts::{E, PI};

use cranelift_codegen::ir::types::{F16, F32, F64, I8, I16, I32};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::MathOp;
use spirv::GlslStd450Op::{self, *};

use super::emit::Values;
use super::memory::NATURAL;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result};
use crate::frontend::reader::take;

impl Lowerer<'_, '_> {
    pub(super) fn glsl(&mut self, op: GlslStd450Op, operation: Operation) -> Result<Val> {
        let e = self.e;
        match op {
            Round | RoundEven => self.map(operation, |[a]| e.nearest(a)),
            Trunc => self.map(operation, |[a]| e.trunc(a)),
            Floor => self.map(operation, |[a]| e.floor(a)),
            Ceil => self.map(operation, |[a]| e.ceil(a)),
            Fract => self.map(operation, |[a]| e.fsub(a, e.floor(a))),
            FAbs => self.map(operation, |[a]| e.fabs(a)),
            SAbs => self.map(operation, |[a]| e.iabs(a)),
            FSign => self.map(operation, |[a]| e.sign(a)),
            SSign => self.map(operation, |[a]| e.smin(e.smax(a, e.int(a, -1)), e.int(a, 1))),
            Radians => self.map(operation, |[a]| e.scale(a, PI / 180.0)),
            Degrees => self.map(operation, |[a]| e.scale(a, 180.0 / PI)),
            Sin => self.map(operation, |[a]| e.native(MathOp::Sin, a)),
            Cos => self.map(operation, |[a]| e.native(MathOp::Cos, a)),
            Tan => self.map(operation, |[a]| e.native_tan(a)),
            Asin => self.map_routine::<1>("asin", operation),
            Acos => self.map_routine::<1>("acos", operation),
            Atan => self.map_routine::<1>("atan", operation),
            Atan2 => self.map_routine::<2>("atan2", operation),
            Sinh => self.map_routine::<1>("sinh", operation),
            Cosh => self.map_routine::<1>("cosh", operation),
            Tanh => self.map_routine::<1>("tanh", operation),
            Asinh => self.map_routine::<1>("asinh", operation),
            Acosh => self.map_routine::<1>("acosh", operation),
            Atanh => self.map_routine::<1>("atanh", operation),
            Pow => self.map(operation, |[a, b]| e.native_pow(a, b)),
            Exp => self.map(operation, |[a]| e.native_exp(E, a)),
            Exp2 => self.map(operation, |[a]| e.native_exp(2.0, a)),
            Log => self.map(operation, |[a]| e.native_log(E, a)),
            Log2 => self.map(operation, |[a]| e.native_log(2.0, a)),
            Sqrt => self.map(operation, |[a]| e.sqrt(a)),
            InverseSqrt => self.map(operation, |[a]| e.rsqrt(a)),
            FMin | NMin => self.map(operation, |[a, b]| e.fmin(a, b)),
            FMax | NMax => self.map(operation, |[a, b]| e.fmax(a, b)),
            UMin | SMin => self.map(operation, |[a, b]| e.min(a, b, op == SMin)),
            UMax | SMax => self.map(operation, |[a, b]| e.max(a, b, op == SMax)),
            FClamp | NClamp => self.map(operation, |[a, low, high]| e.clamp(a, low, high)),
            UClamp | SClamp => self.map(operation, |[a, low, high]| {
                e.min(e.max(a, low, op == SClamp), high, op == SClamp)
            }),
            // This form gives each end exactly.
            FMix => self.map(operation, |[a, b, t]| e.fma(b, t, e.fma(e.fneg(a), t, a))),
            Step => self.map(operation, |[edge, a]| e.step(edge, a)),
            SmoothStep => self.map(operation, |[low, high, a]| e.smooth_step(low, high, a)),
            Fma => self.map(operation, |[a, b, c]| e.fma(a, b, c)),
            Ldexp => self.map(operation, |[a, exponent]| {
                e.library("ldexp", &[a, e.saturate(I32, exponent, true, true)])
            }),
            Modf | ModfStruct | Frexp | FrexpStruct => self.split_float(op, operation),
            FindILsb => self.map(operation, |[a]| e.select(e.not(a), e.int(a, -1), e.ctz(a))),
            FindUMsb | FindSMsb => self.map(operation, |[a]| {
                let top = e.int(a, i64::from(e.ty(a).bits()) - 1);
                e.isub(top, e.clz(if op == FindSMsb { e.xor(a, e.sshr(a, top)) } else { a }))
            }),
            Cross => self.cross(operation),
            _ => {
                let leaves = self.glsl_on_vectors(op, operation)?;
                Ok(self.add(&leaves))
            }
        }
    }

    pub(super) fn trinary(
        &mut self,
        op: spirv::SpvAmdShaderTrinaryMinmaxOp,
        operation: Operation,
    ) -> Result<Val> {
        use spirv::SpvAmdShaderTrinaryMinmaxOp::*;
        let (e, signed) = (self.e, matches!(op, SMin3AMD | SMax3AMD | SMid3AMD));
        let is_float = matches!(op, FMin3AMD | FMax3AMD | FMid3AMD);
        let min = |a, b| if is_float { e.fmin(a, b) } else { e.min(a, b, signed) };
        let max = |a, b| if is_float { e.fmax(a, b) } else { e.max(a, b, signed) };
        self.map(operation, |[a, b, c]| match op {
            FMin3AMD | UMin3AMD | SMin3AMD => min(min(a, b), c),
            FMax3AMD | UMax3AMD | SMax3AMD => max(max(a, b), c),
            FMid3AMD | UMid3AMD | SMid3AMD => max(min(a, b), min(max(a, b), c)),
        })
    }

    fn split_float(&mut self, op: GlslStd450Op, operation: Operation) -> Result<Val> {
        let e = self.e;
        let (first, second) = if matches!(op, Modf | ModfStruct) {
            self.map_to_pair(operation, |[a]| e.modf(a))?
        } else {
            let [vector] = self.operands(operation.args)?;
            let results = self.call_routine::<1>("frexp", operation, &[e.ty(vector[0]), I32])?;
            let whole = match operation.args.get(1) {
                Some(&pointer) => self.pointer(pointer)?.pointee,
                None => self.module.part(operation.ty, 1)?.0,
            };
            let ty = self.ty(whole).element()?;
            (results[0].clone(), results[1].iter().map(|&it| e.resize_as(ty, it, true)).collect())
        };
        if matches!(op, ModfStruct | FrexpStruct) {
            return Ok(self.add_pair((first, second)));
        }
        let (pointer, second) = (self.pointer(take::<2>(operation.args)?[1])?, self.add(&second));
        self.store(pointer, second, NATURAL)?;
        Ok(self.add(&first))
    }

    fn glsl_on_vectors(&mut self, op: GlslStd450Op, operation: Operation) -> Result<Values> {
        let (e, args) = (self.e, operation.args);
        let [a] = self.operands(args)?;
        let one = |value| Values::from_slice(&[value]);
        let zero = || e.float(a[0], 0.0);
        Ok(match op {
            Determinant => self
                .square_matrix(operation)
                .map(|(matrix, side)| one(e.determinant(&matrix, side)))?,
            MatrixInverse => {
                self.square_matrix(operation).map(|(matrix, side)| e.inverse(&matrix, side))?
            }
            Length => one(e.fast_length(&a)),
            Distance => {
                self.operands(args).map(|[a, b]| one(e.fast_length(&e.difference(&a, &b))))?
            }
            Normalize => e.times(&a, e.rsqrt(e.dot(&a, &a))),
            FaceForward => {
                let [normal, incident, reference] = self.operands(args)?;
                let faces = e.flt(e.dot(&reference, &incident), zero());
                normal
                    .iter()
                    .map(|&component| e.select(faces, component, e.fneg(component)))
                    .collect()
            }
            Reflect => {
                let [incident, normal] = self.operands(args)?;
                e.difference(&incident, &e.times(&normal, e.scale(e.dot(&normal, &incident), 2.0)))
            }
            Refract => {
                let [incident, normal, eta] = self.operands(args)?;
                let (eta, cosine) = (e.resize_float(e.ty(a[0]), eta[0]), e.dot(&normal, &incident));
                let one_minus = |x| e.fsub(e.float(x, 1.0), x);
                let k = one_minus(e.fmul(e.fmul(eta, eta), one_minus(e.fmul(cosine, cosine))));
                let bent = e.difference(
                    &e.times(&incident, eta),
                    &e.times(&normal, e.fma(eta, cosine, e.sqrt(k))),
                );
                bent.iter()
                    .map(|&component| e.select(e.flt(k, zero()), zero(), component))
                    .collect()
            }
            PackSnorm4x8 | PackUnorm4x8 => self.pack(&a, I8, op == PackSnorm4x8)?,
            PackSnorm2x16 | PackUnorm2x16 => self.pack(&a, I16, op == PackSnorm2x16)?,
            UnpackSnorm4x8 | UnpackUnorm4x8 => self.unpack(&a, I8, op == UnpackSnorm4x8)?,
            UnpackSnorm2x16 | UnpackUnorm2x16 => self.unpack(&a, I16, op == UnpackSnorm2x16)?,
            PackHalf2x16 => self
                .reinterpret(&a.iter().map(|&x| e.resize_float(F16, x)).collect::<Values>(), I32)?,
            UnpackHalf2x16 => {
                self.reinterpret(&a, F16)?.iter().map(|&x| e.resize_float(F32, x)).collect()
            }
            PackDouble2x32 => self.reinterpret(&a, F64)?,
            UnpackDouble2x32 => self.reinterpret(&a, I32)?,
            _ => return Err(Problem::unsupported(format_args!("GLSL.std.450 {op:?}"))),
        })
    }

    fn pack(&self, vector: &[Value], field: Type, signed: bool) -> Result<Values> {
        let e = self.e;
        let quantize = |&x: &Value| {
            let clamped = e.clamp(x, e.float(x, if signed { -1.0 } else { 0.0 }), e.float(x, 1.0));
            e.resize(
                field,
                e.float_to_int(I32, e.nearest(e.scale(clamped, full_scale(field, signed))), true),
            )
        };
        self.reinterpret(&vector.iter().map(quantize).collect::<Values>(), I32)
    }

    fn unpack(&self, packed: &[Value], field: Type, signed: bool) -> Result<Values> {
        let e = self.e;
        let expand = |&bits: &Value| {
            // One correction makes the quotient exact, so that full scale is 1.
            let x = e.int_to_float(F32, e.resize_as(I32, bits, signed), true);
            let (full, inverse) = (
                e.float(x, -full_scale(field, signed)),
                e.float(x, full_scale(field, signed).recip()),
            );
            let estimate = e.fmul(x, inverse);
            let quotient = e.fma(e.fma(estimate, full, x), inverse, estimate);
            if signed { e.fmax(quotient, e.float(x, -1.0)) } else { quotient }
        };
        Ok(self.reinterpret(packed, field)?.iter().map(expand).collect())
    }
}

/// The integer that stands for 1.
fn full_scale(field: Type, signed: bool) -> f64 {
    f64::from((1 << (field.bits() - u32::from(signed))) - 1)
}
