//! Calls that are not inlined: imported functions, and the library's hardware operations.

use cranelift_codegen::ir::types::{I32, I64};
use genlift_dialect::{Extension, Intrinsic, MathOp};
use spirv::Decoration;

use super::emit::Values;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::module::FunctionRef;
use crate::frontend::problem::{Result, fail, well_typed};
use crate::frontend::reader::string;

impl Lowerer<'_, '_> {
    /// The result of the call, or `None` if `callee` is to be inlined.
    pub(super) fn call_built_in(
        &mut self,
        callee: FunctionRef,
        call: Operation,
    ) -> Result<Option<Val>> {
        let annotated = self.module.annotated(self.module.functions[callee].id);
        if self.module.cfg(callee)?.blocks.is_empty() {
            let name = annotated
                .get(Decoration::LinkageAttributes)
                .map(string)
                .or_else(|| annotated.name());
            return self.import(&name.unwrap_or_default(), call).map(Some);
        }
        let name = if self.is_library { annotated.name() } else { None };
        name.as_deref()
            .and_then(|name| name.strip_prefix("hw_"))
            .map(|name| self.hardware(name, call))
            .transpose()
    }

    fn import(&mut self, name: &str, call: Operation) -> Result<Val> {
        let Some(extension) = Extension::from_import(name) else {
            fail!("function `{name}` is imported, and nothing defines it");
        };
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
