//! The last step for a thread that traces rays: its markers and requests become arithmetic on its
//! payload.

use super::Region;
use super::alignment::lower_unproved_alignment;
use super::layout::{LINE_SHIFT, globals, hot_zone, stack};
use super::queries::stack_levels;
use crate::Error;
use crate::editor::{Build, Editor, calls_in_reverse, replace_inst, resolve_aliases};
use crate::optimize::Flow;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Inst, Value};
use genlift_dialect::{
    Body, Builtin, Input, Intrinsic, Kernel, RayInput, RayOp, StackPointer, Stage,
};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// It rounds a stack's size down, and shows that the size fits a word.
const WHOLE_LINES: i64 = 0xffc0;

pub(crate) fn finalize_rays(kernel: &mut Kernel) -> Result<(), Error> {
    let is_bindless = kernel.interface.stage == Stage::Bindless;
    let has_rays = kernel.body.intrinsics.iter().any(|call| matches!(call, Intrinsic::Ray(_)));
    if !(is_bindless || has_rays && kernel.interface.stage == Stage::Compute) {
        return Ok(());
    }
    if is_bindless && kernel.interface.source_hash.is_none() {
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
    expand_sync_pointer(kernel, &flow);
    expand_pointers(&mut kernel.body, &flow);
    for &input in RayInput::ALL {
        for inst in requests(&kernel.body, RayOp::Input(input)) {
            let value =
                kernel.interface.input(&mut kernel.body.func, Input::Ray(input), input.ty());
            replace_inst(&mut kernel.body.func, inst, value.as_slice());
        }
    }
    resolve_aliases(&mut kernel.body.func);
    if is_bindless { lower_unproved_alignment(kernel) } else { Ok(()) }
}

/// Last first.
fn requests(body: &Body, op: RayOp) -> Vec<Inst> {
    calls_in_reverse(body, |call| call == Intrinsic::Ray(op))
        .into_iter()
        .map(|(inst, _)| inst)
        .collect()
}

/// The synchronous stacks lie below the base of their own globals, in the order of the lanes.
fn expand_sync_pointer(kernel: &mut Kernel, flow: &Flow) -> Option<()> {
    let (request, body) = (Intrinsic::Ray(RayOp::Pointer(StackPointer::Sync)), &mut kernel.body);
    let all = calls_in_reverse(body, |call| call == request);
    let place = place_for(body, flow, &all)?;
    let lane =
        kernel.interface.input(&mut body.func, Input::Builtin(Builtin::SubgroupLane), I32)?;
    let e = &Editor::new(body);
    e.goto(place);
    let level_bytes = i64::from(stack::RAY_BYTES + stack::WALK_BYTES);
    let rounded = i64::from(stack::RAYS) + (1 << LINE_SHIFT) - 1;
    let bytes = e.and(e.iadd(e.imul(stack_levels(e), level_bytes), rounded), WHOLE_LINES);
    let first = e.call_for(I32, Intrinsic::Ray(RayOp::Input(RayInput::FirstSyncStack)), &[]);
    let below = e.imul(e.iadd(e.iadd(first, 1), lane), bytes);
    let base = Region::query_globals(e).qword(e, globals::MEMORY_BASE);
    let address = e.isub(base, e.resize(I64, below));
    all.into_iter().for_each(|(inst, _)| e.replace(inst, &[address]));
    Some(())
}

/// Computes each pointer once, and once what they all have in common.
fn expand_pointers(body: &mut Body, flow: &Flow) -> Option<()> {
    let all = calls_in_reverse(body, |call| matches!(call, Intrinsic::Ray(RayOp::Pointer(_))));
    let place = place_for(body, flow, &all)?;
    let e = &Editor::new(body);
    e.goto(place);
    let stacks = Stacks::new(e);
    for &pointer in StackPointer::ALL {
        let mut own = all.clone();
        own.retain(|&(_, call)| call == Intrinsic::Ray(RayOp::Pointer(pointer)));
        let Some(place) = place_for(body, flow, &own) else { continue };
        let e = &Editor::new(body);
        e.goto(place);
        let address = stacks.address(e, pointer);
        own.into_iter().for_each(|(inst, _)| e.replace(inst, &[address]));
    }
    Some(())
}

/// The instruction to go before, in the nearest common dominator of `requests` that is in no loop.
fn place_for(body: &Body, flow: &Flow, requests: &[(Inst, Intrinsic)]) -> Option<Inst> {
    let (requests, layout) = (requests.iter().map(|request| request.0), &body.func.layout);
    let mut blocks = requests.clone().filter_map(|inst| layout.inst_block(inst));
    let first = blocks.next()?;
    let common = blocks.try_fold(first, |common, block| flow.dominance.common(common, block))?;
    let block = flow
        .loops
        .around(common)
        .last()
        .map_or(Some(common), |outermost| flow.preheader(outermost))?;
    requests.rev().find(|&inst| layout.inst_block(inst) == Some(block)).or(layout.last_inst(block))
}

/// The hot zones lie below the base, the hardware's stacks above it, and the frames above those.
struct Stacks {
    globals: Region,
    base: Value,
    hardware_lines: Value,
    count: Value,
    /// Which of them is the lane's.
    own: Value,
}

impl Stacks {
    fn new(e: &Editor<'_>) -> Self {
        let input = |input| e.call_for(I32, Intrinsic::Ray(RayOp::Input(input)), &[]);
        let globals = Region::globals(e);
        // The mask changes nothing, but proves the alignment.
        let base = e.and(globals.qword(e, globals::MEMORY_BASE), -1 << LINE_SHIFT);
        let sizes = globals.load(e, globals::STACK_SIZES, &[I32; 2]);
        let in_subslice = e.and(sizes[1], 0xffff);
        let own = e.iadd(e.imul(input(RayInput::Subslice), in_subslice), input(RayInput::StackId));
        let count = e.imul(in_subslice, globals::SUBSLICE_IDS);
        Self { globals, base, hardware_lines: sizes[0], count, own }
    }

    fn address(&self, e: &Editor<'_>, pointer: StackPointer) -> Value {
        let Self { base, hardware_lines, count, own, .. } = *self;
        let above = |lines| e.iadd(base, e.shl(e.resize(I64, lines), LINE_SHIFT));
        match pointer {
            StackPointer::Async => above(e.imul(own, hardware_lines)),
            StackPointer::HotZone => {
                e.isub(base, e.resize(I64, e.imul(e.isub(count, own), hot_zone::BYTES)))
            }
            _ => {
                let frame_lines = self.globals.dword(e, globals::SOFTWARE_STACK_LINES);
                above(e.iadd(e.imul(count, hardware_lines), e.imul(own, frame_lines)))
            }
        }
    }
}
