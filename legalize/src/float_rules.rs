//! Picks how accurate `f32` division, square roots and the library's functions are.

use crate::editor::{Build, Editor, rewrite};
use crate::inline::inline_some_routines;
use crate::{Error, Routines};
use cranelift_codegen::ir::types::F32;
use cranelift_codegen::ir::{Opcode, Value};
use genlift_dialect::{Intrinsic, Kernel, MathOp, RoutineName};
use smallvec::smallvec;

/// What a build asks of float arithmetic, beyond what the kernel itself allows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FloatRules {
    /// A multiply and an add may be fused.
    pub contract: bool,
    /// OpenCL's unsafe optimisations: the maths unit's functions, division by a reciprocal,
    /// regrouping and fusing.
    pub relaxed: bool,
    /// Division and square roots are correctly rounded, even if `relaxed`.
    pub exact_division: bool,
}

pub(crate) fn apply_float_rules(
    kernel: &mut Kernel,
    rules: FloatRules,
    routines: &Routines,
    doubles: crate::expand::Doubles,
) -> Result<(), Error> {
    kernel.interface.contract |= rules.contract || rules.relaxed;
    kernel.interface.reassociate |= rules.relaxed;
    if !kernel.body.intrinsics.iter().any(|call| matches!(call, Intrinsic::Routine(_))) {
        return Ok(());
    }
    rewrite(&mut kernel.body, |e, inst| {
        let Some(Intrinsic::Routine(name)) = e.intrinsic(inst) else { return Ok::<_, Error>(None) };
        let (args, results) = (e.args(inst), e.result_types(inst));
        let is_single = results[..] == [F32] && args.iter().all(|&arg| e.ty(arg) == F32);
        let value = match (name.as_str(), &args[..]) {
            ("divide_f32" | "relaxed_divide_f32", &[a, b]) if is_single && rules.exact_division => {
                e.binary(Opcode::Fdiv, a, b)
            }
            ("divide_f32" | "relaxed_divide_f32", &[a, b])
                if is_single && let Some(inverse) = reciprocal(e, b) =>
            {
                e.binary(Opcode::Fmul, a, inverse)
            }
            ("sqrt_f32", &[a]) if is_single && rules.exact_division => e.unary(Opcode::Sqrt, a),
            ("sqrt_f32", &[a]) if is_single => e.call_for(F32, Intrinsic::Math(MathOp::Sqrt), &[a]),
            _ => {
                let relaxed = rules.relaxed.then(|| name.relaxed()).flatten();
                return Ok(relaxed.map(|name| e.call(Intrinsic::Routine(name), &args, &results)));
            }
        };
        Ok(Some(smallvec![value]))
    })?;
    // These have no error terms to protect, so they are optimised with the kernel.
    inline_some_routines(&mut kernel.body, RoutineName::is_relaxed, |name| {
        routines.get(name, doubles, 0)
    })
}

/// The reciprocal of a constant, if a product with it is within OpenCL's 2.5 ULP.
fn reciprocal(e: &Editor<'_>, divisor: Value) -> Option<Value> {
    let divisor = f32::from_bits(e.bits_of(divisor)? as u32);
    (divisor.is_normal() && divisor.recip().is_normal())
        .then(|| e.number(F32, divisor.recip().to_bits().into()))
}
