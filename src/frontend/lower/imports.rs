//! Calls that are not inlined: imported functions, and the library's hardware operations.

use cranelift_codegen::ir::types::{F32, I16, I32, I64};
use genlift_dialect::build::Build;
use genlift_dialect::{Extension, Intrinsic, MathOp};
use spirv::Op;

use super::emit::Values;
use super::memory::{NATURAL, vector};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::module::FunctionRef;
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{split, take};

const ASSERT: &str = "__devicelib_assert_fail";
const ASSERT_OPERANDS: usize = 10;

/// The instruction for a mangled function of `cl_khr_integer_dot_product`, and whether that has
/// its factors the other way round. Older translators leave these as calls.
fn integer_dot(mangled: &str) -> Option<(Op, bool)> {
    let name = mangled.strip_prefix("_Z")?.trim_start_matches(|it: char| it.is_ascii_digit());
    let saturating = name.strip_prefix("dot_acc_sat");
    let rest = saturating.or_else(|| name.strip_prefix("dot"))?;
    let forms = [
        (["_4x8packed_uu", "Dv4_hS_"], [Op::UDot, Op::UDotAccSat], false),
        (["_4x8packed_ss", "Dv4_cS_"], [Op::SDot, Op::SDotAccSat], false),
        (["_4x8packed_su", "Dv4_cDv4_h"], [Op::SUDot, Op::SUDotAccSat], false),
        (["_4x8packed_us", "Dv4_hDv4_c"], [Op::SUDot, Op::SUDotAccSat], true),
    ];
    let (_, ops, is_swapped) =
        forms.iter().find(|form| form.0.iter().any(|it| rest.starts_with(it)))?;
    Some((ops[usize::from(saturating.is_some())], *is_swapped))
}

/// The instruction for a mangled function that the command line's header declares in its place.
fn group_arithmetic(mangled: &str, is_float: bool) -> Option<Op> {
    let name = mangled.strip_prefix("_Z")?.trim_start_matches(|it: char| it.is_ascii_digit());
    let forms = [
        ("mul", if is_float { Op::GroupFMulKHR } else { Op::GroupIMulKHR }),
        ("and", Op::GroupBitwiseAndKHR),
        ("or", Op::GroupBitwiseOrKHR),
        ("xor", Op::GroupBitwiseXorKHR),
    ];
    let rest = name.strip_prefix("genlift_group_")?;
    forms.into_iter().find(|form| rest.starts_with(form.0)).map(|form| form.1)
}

impl Lowerer<'_, '_> {
    /// The result of the call, or `None` if `callee` is to be inlined.
    pub(super) fn call_built_in(
        &mut self,
        callee: FunctionRef,
        call: Operation,
    ) -> Result<Option<Val>> {
        let annotated = self.module.annotated(self.module.functions[callee].id);
        // SYCL links in a fallback, which is for drivers that have no buffer for assertions.
        if call.args.len() == ASSERT_OPERANDS && annotated.name().is_some_and(|name| name == ASSERT)
        {
            return self.fail_assertion(call.args).map(|()| Some(Val::default()));
        }
        if self.module.cfg(callee)?.blocks.is_empty() {
            let name = annotated.linkage().map(|(name, _)| name).or_else(|| annotated.name());
            return self.import(&name.unwrap_or_default(), call).map(Some);
        }
        let name = if self.is_library { annotated.name() } else { None };
        name.as_deref()
            .and_then(|name| name.strip_prefix("hw_"))
            .map(|name| self.hardware(name, call))
            .transpose()
    }

    fn import(&mut self, name: &str, call: Operation) -> Result<Val> {
        self.refuse_odd_integers(call.ty)?;
        if let Some(extension) = Extension::from_import(name) {
            return self.extension(extension, call);
        }
        if let Some((op, is_swapped)) = integer_dot(name) {
            let ([a, b], rest) = split(call.args)?;
            let args = [&if is_swapped { [b, a] } else { [a, b] }, rest].concat();
            return self.integer_dot(Operation { op, args: &args, ..call });
        }
        if let Some(result) = self.matrix_built_in(name, call) {
            return result;
        }
        if let Some(result) = self.query_built_in(name, call) {
            return result;
        }
        let is_float = self.ty(call.ty).scalar.is_some_and(|ty| ty.is_float());
        if let Some(op) = group_arithmetic(name, is_float) {
            // The kind of reduction is an argument here, and a literal in the instruction.
            let [scope, kind, value] = take(call.args)?;
            let args = [scope, self.literal(kind)?, value];
            return self.group_operation(Operation { op, args: &args, ..call });
        }
        if let Some(conversion) = name.strip_prefix("__devicelib_Convert")
            && let Some((direction @ ("FToBF16" | "BF16ToF"), count)) =
                conversion.split_once("INTEL")
        {
            return self.convert_bfloats(direction == "FToBF16", count, call);
        }
        // LLVM's translator lets these through, where it should expand them.
        let (e, signed) = (self.e, name.starts_with("llvm.s"));
        match name.split('.').collect::<Vec<_>>()[..] {
            ["llvm", "uadd" | "sadd", "sat", _] => {
                self.map(call, |[a, b]| e.add_saturating(a, b, signed))
            }
            ["llvm", "usub" | "ssub", "sat", _] => {
                self.map(call, |[a, b]| e.sub_saturating(a, b, signed))
            }
            _ => fail!("function `{name}` is imported, and nothing defines it"),
        }
    }

    /// SYCL's library reads its operand through a pointer, and writes a vector through another.
    fn convert_bfloats(&mut self, narrows: bool, suffix: &str, call: Operation) -> Result<Val> {
        let (e, (from, to)) = (self.e, if narrows { (F32, I16) } else { (I16, F32) });
        let count = match suffix.strip_prefix("Vec").map(str::parse) {
            None => 1,
            Some(Ok(count @ 1..=16)) => count,
            Some(_) => return Err(Problem::mistyped()),
        };
        let source = self.pointer(take::<1>(call.args)?[0])?;
        let convert =
            |value| if narrows { e.round_to_bfloat(value) } else { e.widen_bfloat(value) };
        let values = self.load_leaves(source, &vector(from, count), NATURAL)?;
        let values: Values = values.into_iter().map(convert).collect();
        let Some(&target) = call.args.get(1) else { return Ok(self.add(&values)) };
        let target = self.pointer(target)?;
        self.store_leaves(target, &vector(to, count), &values, NATURAL).map(|()| Val::default())
    }

    fn extension(&mut self, extension: Extension, call: Operation) -> Result<Val> {
        let (e, results) = (self.e, self.leaf_types(call.ty)?);
        let args: Values = call.args.first().map_or(Ok(Values::new()), |&arg| self.operand(arg))?;
        let all_integers =
            args.iter().all(|&arg| e.ty(arg).is_int()) && results.iter().all(|ty| ty.is_int());
        well_typed(all_integers && call.args.len() <= 1 && args.len().max(results.len()) <= 1024)?;
        well_typed(match extension {
            Extension::Wrap => !args.is_empty() && results[..] == [I64],
            Extension::Unwrap => args.len() == 1 && !results.is_empty(),
            _ => args.is_empty() && results[..] == [I32],
        })?;
        Ok(self.add(&e.call(Intrinsic::Extension(extension), &args, &results)))
    }

    /// The library declares `hw_OPERATION_TYPES` where WGSL lacks an operation, or would guard it.
    fn hardware(&mut self, name: &str, call: Operation) -> Result<Val> {
        let (e, ty) = (self.e, self.ty(call.ty).element()?);
        match name.split('_').next().unwrap_or_default() {
            "clz" => self.map(call, |[a]| e.resize(ty, e.clz(a))),
            "mulhi" => self.map(call, |[a, b]| e.umulhi(a, b)),
            "bits" => self.map(call, |[a]| e.bitcast(ty, a)),
            "copysign" => self.map(call, |[a, b]| e.copysign(a, b)),
            "isnan" => self.map(call, |[a]| e.is_nan(a)),
            "rcp" => self.map(call, |[a]| e.math(MathOp::Rcp, &[a])),
            "tosigned" => self.map(call, |[a]| e.float_to_int(ty, a, true)),
            "tounsigned" => self.map(call, |[a]| e.float_to_int(ty, a, false)),
            _ => fail!("unknown hardware operation `{name}`"),
        }
    }
}
