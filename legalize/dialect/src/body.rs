//! A function together with the meaning of its calls.

use crate::{Error, Intrinsic};
use cranelift_codegen::ir::{
    AbiParam, DataFlowGraph, ExtFuncData, ExternalName, FuncRef, Function, Inst, InstructionData,
    Opcode, Signature, Type, Value,
};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::fmt::Write;

/// The code of a kernel or of a library routine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Body {
    /// The instructions.
    pub func: Function,
    /// What `func`'s calls mean.
    pub intrinsics: Intrinsics,
}

impl Default for Body {
    fn default() -> Self {
        Self { func: Function::new(), intrinsics: Intrinsics::default() }
    }
}

impl Body {
    /// Reads the intrinsics of `func` from the names that it calls.
    pub fn from_function(func: Function) -> Result<Self, Error> {
        let mut intrinsics = Intrinsics::default();
        for (func_ref, data) in &func.dfg.ext_funcs {
            let name = data.name.display(Some(&func.params)).to_string();
            let intrinsic = name.strip_prefix('%').and_then(|name| name.parse().ok());
            intrinsics.meanings[func_ref] = Some(intrinsic.ok_or(Error::UnknownFunction(name))?);
        }
        Ok(Self { func, intrinsics })
    }

    /// The intrinsic that `inst` calls, if it is a call.
    #[inline]
    pub fn intrinsic(&self, inst: Inst) -> Option<Intrinsic> {
        self.intrinsics.called_by(&self.func, inst)
    }
}

/// The intrinsics that one function has declared, so that no pass reads a name.
#[derive(Clone, Debug, Default)]
pub struct Intrinsics {
    meanings: SecondaryMap<FuncRef, Option<Intrinsic>>,
    /// A reference for each signature.
    declared: FxHashMap<Intrinsic, SmallVec<[FuncRef; 2]>>,
}

/// Growing the table to this size step by step would cost more than all the look-ups.
const USUAL_INTRINSICS: usize = 14;

impl Intrinsics {
    /// The reference by which `func` calls `intrinsic` with these types.
    pub fn declare(
        &mut self,
        func: &mut Function,
        intrinsic: Intrinsic,
        params: &[Type],
        results: &[Type],
    ) -> FuncRef {
        self.declared.reserve(USUAL_INTRINSICS.saturating_sub(self.declared.len()));
        let declared = self.declared.entry(intrinsic).or_default();
        let is = |abi: &[AbiParam], types: &[Type]| {
            abi.len() == types.len() && abi.iter().zip(types).all(|(it, &ty)| it.value_type == ty)
        };
        let fits = |func_ref: &&FuncRef| {
            let signature = &func.dfg.signatures[func.dfg.ext_funcs[**func_ref].signature];
            is(&signature.params, params) && is(&signature.returns, results)
        };
        if let Some(&func_ref) = declared.iter().find(fits) {
            return func_ref;
        }
        let mut name = String::with_capacity(64);
        // Writing to a string cannot fail.
        let _ = write!(name, "{intrinsic}");
        let abi = |types: &[Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
        let signature = func.import_signature(Signature {
            params: abi(params),
            returns: abi(results),
            call_conv: CallConv::Fast,
        });
        let func_ref = func.import_function(ExtFuncData {
            name: ExternalName::testcase(name.as_str()),
            signature,
            colocated: false,
            patchable: false,
        });
        self.meanings[func_ref] = Some(intrinsic);
        declared.push(func_ref);
        func_ref
    }

    /// The intrinsic that `inst` of `func` calls, if it is a call.
    #[inline]
    pub fn called_by(&self, func: &Function, inst: Inst) -> Option<Intrinsic> {
        match func.dfg.insts[inst] {
            InstructionData::Call { opcode: Opcode::Call, func_ref, .. } => self.meanings[func_ref],
            _ => None,
        }
    }

    /// Whether `test` accepts an intrinsic that `func` has declared, with its signature. It saves a
    /// pass the search for calls that cannot be there.
    #[doc(hidden)]
    pub fn any_declared(
        &self,
        func: &Function,
        test: impl Fn(Intrinsic, &Signature) -> bool,
    ) -> bool {
        func.dfg.ext_funcs.iter().any(|(func_ref, data)| {
            self.meanings[func_ref].is_some_and(|it| test(it, &func.dfg.signatures[data.signature]))
        })
    }

    /// Everything that was declared, whether or not a call to it remains.
    pub fn iter(&self) -> impl Iterator<Item = Intrinsic> + '_ {
        self.meanings.values().copied().flatten()
    }
}

/// The bits of `value`, zero-extended, if it is a constant.
#[inline]
pub fn constant_bits(dfg: &DataFlowGraph, value: Value) -> Option<u64> {
    crate::build::fold::bits_of(dfg.insts[dfg.value_def(value).inst()?])
}
