//! Float operations that both extended instruction sets use, and calls into the built-in library.

use cranelift_codegen::ir::types::{F16, F32, F64, I32};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{MathOp, RoutineName};
use smallvec::SmallVec;
use spirv::FPFastMathMode;

use super::emit::{Emitter, Values};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::Result;
use genlift_dialect::build::fold;

/// A routine on more bytes of vector than this runs in a loop, instead of being copied.
const MAX_UNROLLED_BYTES: usize = 16;

impl Emitter<'_> {
    /// Calls a library routine whose float results have the type of the first argument. The
    /// library has no `f16` routines: those go through `f32`.
    fn library_call(&self, name: &str, args: &[Value], results: &[Type]) -> Values {
        let widen = |ty| if ty == F16 { F32 } else { ty };
        let float = args.first().map_or(F32, |&first| self.ty(first));
        self.check(args.iter().all(|&arg| self.ty(arg) == float || self.ty(arg) == I32));
        let widened =
            |&arg: &Value| if self.ty(arg) == F16 { self.resize_float(F32, arg) } else { arg };
        let args: Values = args.iter().map(widened).collect();
        let wide_results: SmallVec<[Type; 2]> = results.iter().map(|&ty| widen(ty)).collect();
        let narrowed = |(value, &ty)| if ty == F16 { self.resize_float(F16, value) } else { value };
        self.routine(name, &args, &wide_results).into_iter().zip(results).map(narrowed).collect()
    }

    pub fn library(&self, name: &str, args: &[Value]) -> Value {
        self.library_call(name, args, &[self.ty(args[0])])[0]
    }

    /// OpenCL's division, whose accuracy in `f32` depends on the build's options.
    pub fn div(&self, a: Value, b: Value, by_reciprocal: bool) -> Value {
        let name = if by_reciprocal { "relaxed_divide" } else { "divide" };
        if self.ty(b) == F32 { self.library(name, &[a, b]) } else { self.fast_div(a, b) }
    }

    /// Division to 2.5 ULP while the divisor's reciprocal is normal, as Vulkan wants it.
    pub fn fast_div(&self, a: Value, b: Value) -> Value {
        match (self.ty(b), self.bits_of(b)) {
            (F64, _) => self.exact_div(a, b),
            (F16, _) => self.resize_float(
                F16,
                self.fast_div(self.resize_float(F32, a), self.resize_float(F32, b)),
            ),
            (ty, Some(bits)) => self.fmul(a, self.float(b, fold::float_value(ty, bits).recip())),
            _ => self.fmul(a, self.math(MathOp::Rcp, &[b])),
        }
    }

    pub fn sqrt(&self, a: Value) -> Value {
        if self.ty(a) == F64 { self.exact_sqrt(a) } else { self.native(MathOp::Sqrt, a) }
    }

    pub fn rsqrt(&self, a: Value) -> Value {
        if self.ty(a) == F64 { self.library("rsqrt", &[a]) } else { self.native(MathOp::Rsqrt, a) }
    }

    /// The maths unit's approximation, or for `f64`, which it lacks, the library's result.
    pub fn native(&self, op: MathOp, a: Value) -> Value {
        self.in_f32(a, |a| {
            if self.ty(a) == F64 { self.library(op.name(), &[a]) } else { self.math(op, &[a]) }
        })
    }

    /// Applies `rule`, through `f32` if `a` is an `f16`.
    pub fn in_f32(&self, a: Value, rule: impl FnOnce(Value) -> Value) -> Value {
        if self.ty(a) == F16 {
            self.resize_float(F16, rule(self.resize_float(F32, a)))
        } else {
            rule(a)
        }
    }

    /// `base` to the power `a`, on the maths unit.
    pub fn native_exp(&self, base: f64, a: Value) -> Value {
        self.in_f32(a, |a| self.native(MathOp::Exp2, self.scale(a, base.log2())))
    }

    pub fn native_log(&self, base: f64, a: Value) -> Value {
        self.in_f32(a, |a| self.scale(self.native(MathOp::Log2, a), base.log2().recip()))
    }

    pub fn native_pow(&self, a: Value, b: Value) -> Value {
        self.in_f32(a, |a| {
            self.native(
                MathOp::Exp2,
                self.fmul(self.resize_float(self.ty(a), b), self.native(MathOp::Log2, a)),
            )
        })
    }

    pub fn native_tan(&self, a: Value) -> Value {
        self.in_f32(a, |a| self.fast_div(self.native(MathOp::Sin, a), self.native(MathOp::Cos, a)))
    }

    pub fn scale(&self, a: Value, factor: f64) -> Value {
        if factor == 1.0 { a } else { self.in_f32(a, |a| self.fmul(a, self.float(a, factor))) }
    }

    pub fn clamp(&self, a: Value, low: Value, high: Value) -> Value {
        self.fmin(self.fmax(a, low), high)
    }

    pub fn mix(&self, a: Value, b: Value, weight: Value) -> Value {
        self.fma(self.fsub(b, a), weight, a)
    }

    pub fn step(&self, edge: Value, a: Value) -> Value {
        self.select(self.flt(a, edge), self.float(a, 0.0), self.float(a, 1.0))
    }

    pub fn smooth_step(&self, low: Value, high: Value, a: Value) -> Value {
        let t = self.fast_div(self.fsub(a, low), self.fsub(high, low));
        let t = self.clamp(t, self.float(t, 0.0), self.float(t, 1.0));
        self.fmul(self.fmul(t, t), self.fma(t, self.float(t, -2.0), self.float(t, 3.0)))
    }

    /// 1 or -1, or the zero itself; 0 for a NaN.
    pub fn sign(&self, a: Value) -> Value {
        let zero = self.float(a, 0.0);
        let unit = self.select(self.flt(zero, self.fabs(a)), self.float(a, 1.0), zero);
        self.select(self.is_nan(a), zero, self.copysign(unit, a))
    }

    /// The fractional and the whole part, both with the sign of `a`.
    pub fn modf(&self, a: Value) -> (Value, Value) {
        let whole = self.trunc(a);
        (
            self.copysign(
                self.select(self.feq(a, whole), self.float(a, 0.0), self.fsub(a, whole)),
                a,
            ),
            whole,
        )
    }
}

impl Lowerer<'_, '_> {
    /// Applies a routine to each component of the first `N` operands. Returns a vector for each result.
    pub(super) fn call_routine<const N: usize>(
        &mut self,
        name: &str,
        operation: Operation,
        results: &[Type],
    ) -> Result<Vec<Values>> {
        let (e, operands) = (self.e, self.operands::<N>(operation.args)?);
        let (count, ty) = (operands[0].len(), e.ty(operands[0][0]));
        if count * ty.bytes().max(4) as usize <= MAX_UNROLLED_BYTES {
            let call = |index| {
                e.library_call(name, &operands.each_ref().map(|operand| operand[index]), results)
            };
            let components: Vec<_> = (0..count).map(call).collect();
            return Ok((0..results.len())
                .map(|result| components.iter().map(|all| all[result]).collect())
                .collect());
        }
        // The vectors are shift registers: each turn takes from the operands' fronts and adds to
        // the results' backs.
        let mut state: Values = operands.iter().flatten().copied().collect();
        results
            .iter()
            .for_each(|&ty| state.extend(std::iter::repeat_n(self.e.constant(ty, 0), count)));
        state.push(e.i32(count as u32));
        let turn = |state: &[Value]| -> Result<Values> {
            let fronts: [Value; N] = std::array::from_fn(|operand| state[operand * count]);
            let backs = fronts.into_iter().chain(e.library_call(name, &fronts, results));
            let shifted = state
                .chunks_exact(count)
                .zip(backs)
                .flat_map(|(vector, back)| vector[1..].iter().copied().chain([back]));
            Ok(shifted.chain([e.isub(state[state.len() - 1], e.i32(1))]).collect())
        };
        let state = e.repeat(&state, |state| e.ne(state[state.len() - 1], e.i32(0)), turn)?;
        Ok(state.chunks_exact(count).skip(N).map(Values::from_slice).collect())
    }

    pub(super) fn map_routine<const N: usize>(
        &mut self,
        name: &str,
        operation: Operation,
    ) -> Result<Val> {
        let ty = self.ty(operation.ty).element()?;
        let is_fast = ty == F32 && self.allows(operation.id, FPFastMathMode::FAST);
        let relaxed =
            is_fast.then(|| RoutineName::new(&format!("{name}_f32"))?.relaxed()).flatten();
        let name = relaxed.as_ref().map_or(name, |it| it.as_str().trim_end_matches("_f32"));
        let results = self.call_routine::<N>(name, operation, &[ty])?;
        Ok(self.add(&results[0]))
    }
}
