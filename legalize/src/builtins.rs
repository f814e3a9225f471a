//! Computes the work-item built-ins that the hardware does not supply.

use crate::editor::{Build, Editor, resolve_aliases};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{AbiParam, Opcode, Value};
use genlift_dialect::{Axis, Builtin, Capabilities, Input, Intrinsic, Kernel, SubgroupOp};

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

pub(crate) fn lower_builtins(kernel: &mut Kernel, capabilities: Capabilities) {
    // Where the subgroup's id is wanted, tiled local ids are made from it instead, so that
    // subgroups are runs of the group.
    let may_be_tiled = kernel.interface.may_be_tiled();
    if may_be_tiled && kernel.interface.inputs.contains(&Input::Builtin(Builtin::SubgroupId)) {
        replace_inputs(kernel, |kernel, builtin| match builtin {
            Builtin::LocalId(axis) => id_from_subgroup(kernel, axis),
            _ => compute(kernel, builtin),
        });
    }
    replace_inputs(kernel, |kernel, builtin| match builtin {
        Builtin::SubgroupId if !capabilities.thread_numbers => {
            subgroup_from_ids(kernel, may_be_tiled)
        }
        _ => compute(kernel, builtin),
    });
}

/// `compute` gives another input, or the result of a new instruction that nothing else uses.
fn replace_inputs(kernel: &mut Kernel, compute: impl Fn(&mut Kernel, Builtin) -> Option<Value>) {
    // Inputs that are added on the way are visited too.
    let (mut index, mut changed) = (0, false);
    while let Some(&input) = kernel.interface.inputs.get(index) {
        match (input, entry_param(kernel, index)) {
            (Input::Builtin(builtin), Some(param))
                if let Some(value) = compute(kernel, builtin) =>
            {
                kernel.interface.inputs.remove(index);
                let func = &mut kernel.body.func;
                let _: AbiParam = func.signature.params.remove(index);
                func.dfg.remove_block_param(param);
                match func.dfg.value_def(value).inst() {
                    // Taking its place spares a walk for aliases.
                    Some(inst) => {
                        let ty = func.dfg.ctrl_typevar(inst);
                        func.dfg.make_inst_results_reusing(inst, ty, [Some(param)].into_iter());
                    }
                    None => {
                        func.dfg.change_to_alias(param, value);
                        changed = true;
                    }
                }
            }
            _ => index += 1,
        }
    }
    if changed {
        resolve_aliases(&mut kernel.body.func);
    }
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
fn compute(kernel: &mut Kernel, builtin: Builtin) -> Option<Value> {
    use Builtin::*;
    let (fixed_size, subgroup_size) = (kernel.interface.local_size, kernel.interface.subgroup_size);
    let local_size = |axis| fixed_size.map(|size| size[axis as usize]);
    let is_partial = kernel.interface.partial_groups;
    let whole_size = if is_partial { EnqueuedLocalSize } else { LocalSize };
    let known = match builtin {
        GlobalId(axis) => {
            let parts = [GroupId, whole_size, GlobalOffset, LocalId].map(|part| part(axis));
            // The local id comes last, so that the rest is computed once for a thread.
            return from_parts(kernel, parts, |e, [group, size, offset, local]| {
                e.iadd(e.iadd(e.imul(group, size), offset), local)
            });
        }
        LocalSize(axis) => local_size(axis).filter(|&size| !is_partial || size == 1)?,
        EnqueuedLocalSize(axis) if is_partial => local_size(axis)?,
        EnqueuedLocalSize(axis) => return from_parts(kernel, [LocalSize(axis)], |_, [size]| size),
        LocalId(axis) if local_size(axis) == Some(1) => 0,
        SubgroupSize => subgroup_size?,
        _ => return None,
    };
    from_parts(kernel, [], |e, []| e.number(I32, known.into()))
}

fn id_from_subgroup(kernel: &mut Kernel, axis: Axis) -> Option<Value> {
    use Builtin::*;
    let parts = [SubgroupId, SubgroupSize, SubgroupLane, LocalSize(Axis::X), LocalSize(Axis::Y)];
    from_parts(kernel, parts, |e, [thread, lanes, lane, width, height]| {
        let index = e.iadd(e.imul(thread, lanes), lane);
        let row = || e.binary(Opcode::Udiv, index, width);
        match axis {
            Axis::X => e.binary(Opcode::Urem, index, width),
            Axis::Y => e.binary(Opcode::Urem, row(), height),
            Axis::Z => e.binary(Opcode::Udiv, row(), height),
        }
    })
}

fn subgroup_from_ids(kernel: &mut Kernel, may_be_tiled: bool) -> Option<Value> {
    use Builtin::*;
    let ([x, y, z], [width, height, _]) = (AXES.map(LocalId), AXES.map(LocalSize));
    let linear = |e: &Editor<'_>, [x, y, z, width, height]: [Value; 5]| {
        e.iadd(e.imul(e.iadd(e.imul(z, height), y), width), x)
    };
    let thread_at = |e: &Editor<'_>, position, lanes| e.ushr(position, e.unary(Opcode::Ctz, lanes));
    if !may_be_tiled {
        let parts = [x, y, z, width, height, SubgroupSize];
        return from_parts(kernel, parts, |e, [ids @ .., lanes]| {
            thread_at(e, linear(e, ids), lanes)
        });
    }
    let parts = [x, y, z, width, height, SubgroupSize, SubgroupLane];
    from_parts(kernel, parts, |e, [x, y, z, width, height, lanes, lane]| {
        let first =
            |value| e.call_for(I32, Intrinsic::Subgroup(SubgroupOp::BroadcastFirst), &[value]);
        let index = linear(e, [x, y, z, width, height]);
        let start = first(index);
        let strays = [e.ne(index, e.iadd(start, lane))];
        let is_tiled = e.ne(e.call_for(I32, Intrinsic::Subgroup(SubgroupOp::Ballot), &strays), 0);
        // Tiles lie in bands of four rows, or in SIMD32 of eight where so many are left.
        let band = e.binary(Opcode::Umax, e.ushr(lanes, 2), 4);
        let rows = e.binary(Opcode::Umin, band, e.binary(Opcode::Isub, height, y));
        let tiled_start = first(e.iadd(e.imul(y, width), e.imul(x, rows)));
        thread_at(e, e.select(is_tiled, tiled_start, start), lanes)
    })
}
