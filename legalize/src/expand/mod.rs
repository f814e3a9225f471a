//! Rewrites the opcodes that the hardware lacks in terms of those that it has, or of library
//! routines. What is left of `i64` and `f64` is what `split` can take apart.

mod doubles;
mod float;
mod integer;
mod switch;

use crate::Error;
use crate::editor::{Build, Editor, Values, rewrite};
use cranelift_codegen::ir::types::F64;
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Type, Value};
use genlift_dialect::{Body, Helper, Intrinsic};
use smallvec::smallvec;
use std::convert::Infallible;

pub(crate) use doubles::Doubles;
pub(crate) use switch::expand_switches;

pub(crate) fn expand_operations(body: &mut Body, doubles: Doubles) -> Result<(), Error> {
    rewrite(body, |e, inst| match doubles::in_hardware(e, inst, doubles) {
        Some(value) => Ok(Some(smallvec![value])),
        None => expand(e, inst),
    })
}

/// Cranelift recognises a comparison by halves, and rebuilds it at twice the width.
pub(crate) fn expand_i128_comparisons(body: &mut Body) {
    let Ok(()) = rewrite::<Infallible>(body, |e, inst| {
        let InstructionData::IntCompare { cond, args, .. } = e.data(inst) else { return Ok(None) };
        let [x, y] = args.map(|arg| integer::parts_of_i128(e, arg));
        Ok(x.zip(y).map(|(x, y)| smallvec![crate::split::compare(e, cond, x, y)]))
    });
}

fn expand(e: &Editor<'_>, inst: Inst) -> Result<Option<Values>, Error> {
    use Opcode::*;
    let data = e.data(inst);
    let opcode = data.opcode();
    let result = || e.inspect(|dfg| dfg.value_type(dfg.first_result(inst)));
    let value = match (data, opcode) {
        (_, Iconst | F16const | F32const | F64const | StackAddr | Bitcast | Select) => None,
        (_, Jump | Brif | BrTable | Return) => None,
        (_, Iadd | Isub | Imul | Uextend | Sextend | Ireduce) => None,
        (InstructionData::Binary { args: [x, _], .. }, Fadd | Fsub | Fmul) if e.ty(x) != F64 => {
            None
        }
        (_, Nop) => return Ok(Some(smallvec![])),
        (_, Call) => match e.intrinsic(inst) {
            Some(Intrinsic::Math(op)) => float::math(e, op, &e.args(inst)),
            Some(Intrinsic::Unroll(_)) => return Ok(Some(smallvec![])),
            _ => None,
        },
        (InstructionData::Ternary { args: [cond, yes, no], .. }, SelectSpectreGuard) => {
            Some(e.select(cond, yes, no))
        }
        (_, Band | Bor | Bxor | Bnot | Bitselect) => {
            result().is_float().then(|| float::on_bits(e, opcode, &e.args(inst)))
        }
        (InstructionData::IntCompare { cond, args: [x, y], .. }, _) => {
            integer::compare(e, cond, x, y)
        }
        (InstructionData::FloatCompare { cond, args: [x, y], .. }, _) => {
            float::compare(e, cond, x, y)
        }
        (
            InstructionData::Unary { arg, .. },
            Ineg | Iabs | Bitrev | Clz | Cls | Ctz | Bswap | Popcnt | Bmask,
        ) => integer::unary(e, opcode, result(), arg),
        (InstructionData::Unary { arg, .. }, Isplit) => {
            return Ok((e.ty(arg).bits() < 64).then(|| e.halves(arg).as_slice().into()));
        }
        (
            InstructionData::Binary { args: [x, y], .. },
            Ishl | Ushr | Sshr | Rotl | Rotr | Smin | Smax | Umin | Umax | Umulhi | Smulhi | Udiv
            | Urem | Sdiv | Srem | Iconcat,
        ) => integer::binary(e, opcode, x, y),
        (
            InstructionData::Binary { args: [x, y], .. },
            UaddOverflow | SaddOverflow | UsubOverflow | SsubOverflow | UmulOverflow | SmulOverflow,
        ) => return Ok(Some(integer::with_overflow(e, opcode, x, y).as_slice().into())),
        (
            _,
            Fadd | Fsub | Fmul | Fdiv | Sqrt | Fma | Fneg | Fabs | Fcopysign | Fmin | Fmax | Ceil
            | Floor | Trunc | Nearest,
        ) => float::arithmetic(e, opcode, &e.args(inst)),
        (InstructionData::Unary { arg, .. }, Fpromote | Fdemote) => float::resize(e, result(), arg),
        (InstructionData::Unary { arg, .. }, FcvtFromUint | FcvtFromSint) => {
            float::from_integer(e, opcode == FcvtFromSint, result(), arg)
        }
        (InstructionData::Unary { arg, .. }, FcvtToUintSat | FcvtToSintSat) => {
            float::to_integer(e, opcode == FcvtToSintSat, result(), arg)
        }
        (InstructionData::Unary { arg, .. }, FcvtToUint) => {
            Some(e.convert(FcvtToUintSat, result(), arg))
        }
        (InstructionData::Unary { arg, .. }, FcvtToSint) => {
            Some(e.convert(FcvtToSintSat, result(), arg))
        }
        _ => return Err(e.unsupported(inst)),
    };
    Ok(value.map(|value| smallvec![value]))
}

fn call_helper(e: &Editor<'_>, helper: Helper, result: Type, args: &[Value]) -> Value {
    e.call_for(result, Intrinsic::Routine(helper.into()), args)
}
