//! Computes the work-item built-ins that the hardware does not supply.

use crate::editor::Editor;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{AbiParam, Value};
use genlift_dialect::{Builtin, Input, Kernel};

pub(crate) fn lower_builtins(kernel: &mut Kernel) {
    // Inputs that are added on the way are visited too.
    let mut index = 0;
    while let Some(&input) = kernel.interface.inputs.get(index) {
        match (input, entry_param(kernel, index)) {
            (Input::Builtin(builtin), Some(param))
                if let Some(value) = compute(kernel, builtin) =>
            {
                kernel.interface.inputs.remove(index);
                let func = &mut kernel.body.func;
                let _: AbiParam = func.signature.params.remove(index);
                func.dfg.remove_block_param(param);
                func.dfg.change_to_alias(param, value);
            }
            _ => index += 1,
        }
    }
    kernel.body.func.dfg.resolve_all_aliases();
}

fn entry_param(kernel: &Kernel, index: usize) -> Option<Value> {
    let func = &kernel.body.func;
    func.dfg.block_params(func.layout.entry_block()?).get(index).copied()
}

/// Builds `builtin` at the top of the kernel, unless it has to be an input.
fn compute(kernel: &mut Kernel, builtin: Builtin) -> Option<Value> {
    let func = &mut kernel.body.func;
    let first = func.layout.first_inst(func.layout.entry_block()?)?;
    let interface = &mut kernel.interface;
    let local_size = |axis| interface.local_size.map(|size| size[axis as usize]);
    let known = match builtin {
        Builtin::GlobalId(axis) => {
            let parts =
                [Builtin::GroupId, Builtin::LocalSize, Builtin::GlobalOffset, Builtin::LocalId];
            let [group, size, offset, local] =
                parts.map(|part| interface.input(func, Input::Builtin(part(axis)), I32));
            let e = Editor::new(&mut kernel.body);
            e.goto(first);
            // The local id comes last, so that the rest is computed once for a thread.
            return Some(e.add(e.add(e.mul(group?, size?), offset?), local?));
        }
        Builtin::LocalSize(axis) => local_size(axis)?,
        Builtin::LocalId(axis) if local_size(axis) == Some(1) => 0,
        Builtin::SubgroupSize => interface.subgroup_size?,
        _ => return None,
    };
    let e = Editor::new(&mut kernel.body);
    e.goto(first);
    Some(e.constant(I32, known.into()))
}
