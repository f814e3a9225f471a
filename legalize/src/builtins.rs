//! Computes the work-item built-ins that the hardware does not supply.

use crate::editor::{Editor, resolve_aliases};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{AbiParam, Opcode, Value};
use genlift_dialect::{Axis, Builtin, Capabilities, Input, Kernel};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

pub(crate) fn lower_builtins(kernel: &mut Kernel, capabilities: Capabilities) {
    // Where the driver picks the order of the walk, it is ours only if we make the ids ourselves.
    let numbers_lanes = capabilities.thread_numbers
        && kernel.interface.inputs.contains(&Input::Builtin(Builtin::SubgroupId));
    // Inputs that are added on the way are visited too.
    let mut index = 0;
    while let Some(&input) = kernel.interface.inputs.get(index) {
        match (input, entry_param(kernel, index)) {
            (Input::Builtin(builtin), Some(param))
                if let Some(value) = compute(kernel, builtin, numbers_lanes) =>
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
    resolve_aliases(&mut kernel.body.func);
}

fn entry_param(kernel: &Kernel, index: usize) -> Option<Value> {
    let func = &kernel.body.func;
    func.dfg.block_params(func.layout.entry_block()?).get(index).copied()
}

/// Runs `build` at the top of the kernel, on the values of `parts`.
fn from_parts<const N: usize>(
    kernel: &mut Kernel,
    parts: [Builtin; N],
    build: impl FnOnce(&Editor<'_>, [Value; N]) -> Value,
) -> Option<Value> {
    let func = &mut kernel.body.func;
    let first = func.layout.first_inst(func.layout.entry_block()?)?;
    let values: Option<Vec<_>> =
        parts.iter().map(|&part| kernel.interface.input(func, Input::Builtin(part), I32)).collect();
    let e = Editor::new(&mut kernel.body);
    e.goto(first);
    Some(build(&e, values?.try_into().ok()?))
}

/// Builds `builtin`, unless it has to be an input.
fn compute(kernel: &mut Kernel, builtin: Builtin, numbers_lanes: bool) -> Option<Value> {
    use Builtin::*;
    let (fixed_size, subgroup_size) = (kernel.interface.local_size, kernel.interface.subgroup_size);
    let local_size = |axis| fixed_size.map(|size| size[axis as usize]);
    let ([x, y, z], [width, height, _]) = (AXES.map(LocalId), AXES.map(LocalSize));
    let known = match builtin {
        GlobalId(axis) => {
            let parts = [GroupId, LocalSize, GlobalOffset, LocalId].map(|part| part(axis));
            // The local id comes last, so that the rest is computed once for a thread.
            return from_parts(kernel, parts, |e, [group, size, offset, local]| {
                e.add(e.add(e.mul(group, size), offset), local)
            });
        }
        LocalSize(axis) => local_size(axis)?,
        LocalId(axis) if local_size(axis) == Some(1) => 0,
        LocalId(axis) if numbers_lanes => {
            return from_parts(
                kernel,
                [SubgroupId, SubgroupSize, SubgroupLane, width, height],
                |e, [thread, lanes, lane, width, height]| {
                    let index = e.add(e.mul(thread, lanes), lane);
                    let row = || e.binary(Opcode::Udiv, index, width);
                    match axis {
                        Axis::X => e.binary(Opcode::Urem, index, width),
                        Axis::Y => e.binary(Opcode::Urem, row(), height),
                        Axis::Z => e.binary(Opcode::Udiv, row(), height),
                    }
                },
            );
        }
        SubgroupId if !numbers_lanes => {
            return from_parts(
                kernel,
                [x, y, z, width, height, SubgroupSize],
                |e, [x, y, z, width, height, lanes]| {
                    e.ushr(
                        e.add(e.mul(e.add(e.mul(z, height), y), width), x),
                        e.unary(Opcode::Ctz, lanes),
                    )
                },
            );
        }
        SubgroupSize => subgroup_size?,
        _ => return None,
    };
    from_parts(kernel, [], |e, []| e.constant(I32, known.into()))
}
