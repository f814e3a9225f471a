//! An access to an array of buffers becomes a branch to the element that each lane names: a
//! message goes to one surface.

use crate::editor::{Build, Editor, calls_in_reverse, resolve_aliases};
use genlift_dialect::{Binding, Intrinsic, Kernel, ParamIndex, Space};

fn is_indexed(intrinsic: Intrinsic) -> bool {
    matches!(intrinsic.binding(), Some(Binding::Indexed { .. }))
}

fn to_element(intrinsic: Intrinsic, param: ParamIndex) -> Intrinsic {
    let binding = Binding::Direct(param);
    match intrinsic.space() {
        Some(Space::Uniform(_)) => intrinsic.with_space(Space::Uniform(binding)),
        Some(_) => intrinsic.with_space(Space::Storage(binding)),
        None => Intrinsic::BufferSize(binding),
    }
}

pub(crate) fn dispatch_descriptor_arrays(kernel: &mut Kernel) {
    let Kernel { body, interface, .. } = kernel;
    let kind = |param| interface.param(param).map(|param| std::mem::discriminant(&param.kind));
    let calls = calls_in_reverse(body, is_indexed);
    let e = Editor::new(body);
    for &(inst, intrinsic) in &calls {
        let (mut args, types) = (e.args(inst), e.result_types(inst));
        let (Some(element), Some(binding)) = (args.pop(), intrinsic.binding()) else { continue };
        let Some(last) = binding.params().last() else { continue };
        let is_element = |&param: &ParamIndex| param != last && kind(param) == kind(last);
        let access = |param| e.call(to_element(intrinsic, param), &args, &types);
        if let Some(element) = e.bits_of(element) {
            e.goto(inst);
            let picked = binding.params().nth(element as usize).filter(is_element);
            e.replace(inst, &access(picked.unwrap_or(last)));
            continue;
        }
        let after = e.open_block_at(inst);
        for (number, param) in (0..).zip(binding.params()).filter(|(_, param)| is_element(param)) {
            e.leave_if(e.eq(element, number), after, || access(param));
        }
        e.jump(after, &access(last));
    }
    if !calls.is_empty() {
        resolve_aliases(&mut body.func);
    }
}
