//! The last step for a bindless thread: its markers and requests become arithmetic on its payload.

use super::Region;
use super::alignment::lower_unproved_alignment;
use super::layout::{LINE_SHIFT, globals, hot_zone};
use crate::Error;
use crate::editor::{Editor, calls_in_reverse, replace_inst};
use crate::optimize::Flow;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Inst, Value};
use genlift_dialect::{Body, Input, Intrinsic, Kernel, RayInput, RayOp, StackPointer, Stage};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

pub(crate) fn finalize_bindless_thread(kernel: &mut Kernel) -> Result<(), Error> {
    if kernel.interface.stage != Stage::Bindless {
        return Ok(());
    }
    if kernel.interface.source_hash.is_none() {
        kernel.interface.source_hash = Some(FxBuildHasher.hash_one(kernel.to_string()));
    }
    for marker in [RayOp::Signpost, RayOp::PayloadPointer] {
        for inst in requests(&kernel.body, marker) {
            let pointer = kernel.body.func.dfg.inst_args(inst)[0];
            replace_inst(&mut kernel.body.func, inst, &[pointer]);
        }
    }
    // Each expansion asks for inputs, so those are merged afterwards.
    let flow = Flow::new(&mut kernel.body.func);
    for &pointer in StackPointer::ALL {
        expand_once(&mut kernel.body, &flow, pointer);
    }
    for &input in RayInput::ALL {
        for inst in requests(&kernel.body, RayOp::Input(input)) {
            let value =
                kernel.interface.input(&mut kernel.body.func, Input::Ray(input), input.ty());
            replace_inst(&mut kernel.body.func, inst, value.as_slice());
        }
    }
    kernel.body.func.dfg.resolve_all_aliases();
    lower_unproved_alignment(kernel)
}

/// Last first.
fn requests(body: &Body, op: RayOp) -> Vec<Inst> {
    calls_in_reverse(body, |call| call == Intrinsic::Ray(op))
        .into_iter()
        .map(|(inst, _)| inst)
        .collect()
}

/// Computes `pointer` at the nearest common dominator of its requests that is in no loop.
fn expand_once(body: &mut Body, flow: &Flow, pointer: StackPointer) -> Option<()> {
    let (requests, layout) = (requests(body, RayOp::Pointer(pointer)), &body.func.layout);
    let mut blocks = requests.iter().filter_map(|&inst| layout.inst_block(inst));
    let first = blocks.next()?;
    let common = blocks.try_fold(first, |common, block| flow.common_dominator(common, block))?;
    let block =
        flow.around(common).last().map_or(Some(common), |outermost| flow.preheader(outermost))?;
    let earliest =
        requests.iter().rev().copied().find(|&inst| layout.inst_block(inst) == Some(block));
    let place = earliest.or(layout.last_inst(block))?;

    let e = &Editor::new(body);
    e.goto(place);
    let address = stack_address(e, pointer);
    requests.into_iter().for_each(|inst| e.replace(inst, &[address]));
    Some(())
}

/// The hot zones lie below the base, the hardware's stacks above it, and the frames above those.
fn stack_address(e: &Editor<'_>, pointer: StackPointer) -> Value {
    let input = |input| e.call_for(I32, Intrinsic::Ray(RayOp::Input(input)), &[]);
    let fields = Region::globals(e);
    // The mask changes nothing, but proves the alignment.
    let base = e.and(fields.qword(e, globals::MEMORY_BASE), -1 << LINE_SHIFT);
    let stacks = e.and(fields.dword(e, globals::STACKS_A_SUBSLICE), 0xffff);
    let number = e.add(e.mul(input(RayInput::Subslice), stacks), input(RayInput::StackId));
    let all = || e.mul(stacks, globals::SUBSLICE_IDS);
    let lines = |count, size| e.mul(count, fields.dword(e, size));
    let above = |lines| e.add(base, e.shl(e.unsigned(I64, lines), LINE_SHIFT));
    match pointer {
        StackPointer::Async => above(lines(number, globals::HARDWARE_STACK_LINES)),
        StackPointer::HotZone => {
            e.sub(base, e.unsigned(I64, e.mul(e.sub(all(), number), hot_zone::BYTES)))
        }
        _ => above(e.add(
            lines(all(), globals::HARDWARE_STACK_LINES),
            lines(number, globals::SOFTWARE_STACK_LINES),
        )),
    }
}
