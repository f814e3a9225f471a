use crate::{Body, Input, Interface};
use cranelift_codegen::ir::{AbiParam, Function, Type, Value};

/// One entry point: what a single work-item does.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The name by which the driver finds it.
    pub name: String,
    /// Its parameters and launch requirements.
    pub interface: Interface,
    /// Its code. The function returns nothing, and has a parameter for each of the interface's
    /// inputs.
    pub body: Body,
    /// The functions that it and they [call](crate::CallOp). Each has the kernel's parameters, and
    /// inputs of its own.
    pub subroutines: Vec<Self>,
}

impl Kernel {
    /// A kernel from its parts. [`Kernel::verify`] checks that they agree.
    pub fn new(name: impl Into<String>, interface: Interface, body: Body) -> Self {
        Self { name: name.into(), interface, body, subroutines: Vec::new() }
    }
}

impl Interface {
    /// The entry parameter of `func` that holds `input` as a `ty`, which is added on first use.
    ///
    /// `None` until the entry block is in the function's layout.
    pub fn input(&mut self, func: &mut Function, input: Input, ty: Type) -> Option<Value> {
        let entry = func.layout.entry_block()?;
        let mut known = self.inputs.iter().zip(func.dfg.block_params(entry));
        let found =
            known.find(|&(&held, &value)| held == input && func.dfg.value_type(value) == ty);
        if let Some((_, &value)) = found {
            return Some(value);
        }
        self.inputs.push(input);
        func.signature.params.push(AbiParam::new(ty));
        Some(func.dfg.append_block_param(entry, ty))
    }
}
