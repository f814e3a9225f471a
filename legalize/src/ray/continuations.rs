//! Splits each stage at its calls. A bindless thread cannot wait: it ends, and another goes on.

use super::candidates::lower_decisions;
use super::layout::frame;
use super::liveness::{LiveIn, is_recomputable, live_in};
use super::part::build_part;
use crate::cfg::{exits, target};
use crate::editor::{Editor, calls_in_reverse};
use crate::optimize::remove_dead_code;
use crate::{Error, MAX_INSTRUCTIONS};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, Inst, InstBuilder, StackSlot, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::operands::used_stack_slots;
use genlift_dialect::{Body, Capabilities, Interface, Intrinsic, Kernel, Stage, Target};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// The call stack handler: the hardware runs it for a ray whose record is null.
const HANDLER_NAME: &str = "return";
const MAX_FRAME_BYTES: u32 = 1 << 20;

/// What all the stages of a pipeline go by.
#[derive(Clone, Copy)]
pub(super) struct Pipeline {
    pub is_wide: bool,
    /// With no intersection stage, only triangles are hit.
    pub has_boxes: bool,
    pub has_any_hit: bool,
}

/// A place where a stage waits for another.
pub(super) struct Call {
    pub inst: Inst,
    /// The block after it, which nothing else reaches.
    pub resume: Block,
    /// What it stores in the frame, after the stack slots.
    pub saved: Vec<Value>,
    /// How far the callee's frame is from the caller's.
    pub frame_bytes: u32,
    /// The number of its continuation among the pipeline's kernels.
    pub continuation: usize,
}

/// A stage whose calls each end a block.
pub(super) struct Plan {
    pub pipeline: Pipeline,
    pub whole: Kernel,
    pub calls: Vec<Call>,
    pub live_in: LiveIn,
    /// Scratch memory ends with its thread, so a stage with a call has its slots in the frame.
    pub slot_offsets: SecondaryMap<StackSlot, u32>,
    pub saved_offset: u32,
}

/// [`split_ray_stages_for`] a DG2.
pub fn split_ray_stages(kernels: Vec<Kernel>) -> Result<Vec<Kernel>, (String, Error)> {
    split_ray_stages_for(kernels, Target::Dg2.capabilities())
}

/// Replaces each ray-tracing stage among `kernels` by a bindless thread for its start and one for
/// what follows each of its calls, and adds the call stack handler. Other kernels stay as they are.
///
/// The stages must have been through [`Pass::Accesses`](crate::Pass::Accesses),
/// [`Pass::GenericPointers`](crate::Pass::GenericPointers) and
/// [`Pass::RayQueries`](crate::Pass::RayQueries). An error comes with its stage's name.
pub fn split_ray_stages_for(
    mut kernels: Vec<Kernel>,
    capabilities: Capabilities,
) -> Result<Vec<Kernel>, (String, Error)> {
    let is_stage =
        |kernel: &Kernel| !matches!(kernel.interface.stage, Stage::Compute | Stage::Bindless);
    let Some(stage) = kernels.iter().find(|kernel| is_stage(kernel)) else { return Ok(kernels) };
    kernels.push(handler(&stage.interface));
    let has = |stage| kernels.iter().any(|kernel| kernel.interface.stage == stage);
    let (has_boxes, has_any_hit) = (has(Stage::Intersection), has(Stage::AnyHit));
    let pipeline = Pipeline { is_wide: capabilities.wide_rays, has_boxes, has_any_hit };
    let mut threads = Vec::new();
    for kernel in kernels {
        if !is_stage(&kernel) {
            threads.push(kernel);
            continue;
        }
        let name = kernel.name.clone();
        let blame = |error| (name.clone(), error);
        let plan = Plan::new(kernel, pipeline, threads.len()).map_err(blame)?;
        threads.push(build_part(&plan, name.clone(), None).map_err(blame)?);
        for (number, call) in plan.calls.iter().enumerate() {
            threads.push(
                build_part(&plan, format!("{name}_resume{number}"), Some(call)).map_err(blame)?,
            );
        }
    }
    Ok(threads)
}

/// A callable shader that does nothing.
fn handler(like: &Interface) -> Kernel {
    let (mut interface, mut body) = (Interface::default(), Body::default());
    interface.params.clone_from(&like.params);
    interface.stage = Stage::Callable;
    interface.source_hash = Some(FxBuildHasher.hash_one(HANDLER_NAME));
    let entry = body.func.dfg.make_block();
    body.func.layout.append_block(entry);
    FuncCursor::new(&mut body.func).at_bottom(entry).ins().return_(&[]);
    Kernel::new(HANDLER_NAME, interface, body)
}

impl Plan {
    /// The blocks that a thread runs from `first` on, up to its calls.
    pub fn blocks_reached(&self, first: Block) -> EntitySet<Block> {
        let func = &self.whole.body.func;
        let mut resumes = EntitySet::new();
        resumes.extend(self.calls.iter().map(|call| call.resume));
        let (mut reached, mut pending) = (EntitySet::new(), vec![first]);
        while let Some(block) = pending.pop() {
            if reached.insert(block) {
                let next = exits(func, block).iter().map(|&edge| target(func, edge));
                pending.extend(next.filter(|&next| !resumes.contains(next)));
            }
        }
        reached
    }

    /// `number` is the place of the stage's first thread among the pipeline's kernels.
    fn new(mut whole: Kernel, pipeline: Pipeline, number: usize) -> Result<Self, Error> {
        lower_decisions(&mut whole, pipeline)?;
        let body = &mut whole.body;
        remove_dead_code(body);
        let calls =
            calls_in_reverse(body, |call| matches!(call, Intrinsic::Ray(op) if op.is_call()));
        if calls.len() * body.func.dfg.num_insts() > MAX_INSTRUCTIONS {
            return Err(Error::Limit(format!(
                "the stage's instructions times its calls exceed the limit of {MAX_INSTRUCTIONS}"
            )));
        }
        let mut cuts: Vec<_> = calls
            .into_iter()
            .filter_map(|(inst, _)| Some((inst, cut_after(body, inst)?)))
            .collect();
        cuts.reverse();

        let within_limit = |bytes: u64| {
            let fits = u32::try_from(bytes).ok().filter(|&bytes| bytes <= MAX_FRAME_BYTES);
            fits.ok_or_else(|| {
                Error::Limit(format!(
                    "the stage's frame exceeds the limit of {MAX_FRAME_BYTES} bytes"
                ))
            })
        };
        let mut end =
            if whole.interface.stage == Stage::RayGeneration { 0 } else { frame::HEADER_BYTES };
        let mut slot_offsets = SecondaryMap::new();
        let func = &body.func;
        let used = used_stack_slots(func, func.layout.blocks());
        let is_in_frame = |slot| !cuts.is_empty() && used.contains(slot);
        for (slot, data) in func.sized_stack_slots.iter().filter(|slot| is_in_frame(slot.0)) {
            slot_offsets[slot] = end;
            end = within_limit(
                u64::from(end) + u64::from(data.size).next_multiple_of(frame::ALIGN.into()),
            )?;
        }
        let live_in = if cuts.is_empty() { LiveIn::new() } else { live_in(&body.func) };
        let call = |((inst, resume), continuation): ((Inst, Block), usize)| {
            let saved: Vec<Value> = live_in[resume]
                .iter()
                .copied()
                .filter(|&value| !is_recomputable(&whole, value))
                .collect();
            let bytes: u64 = saved
                .iter()
                .map(|&value| u64::from(whole.body.func.dfg.value_type(value).bytes().max(4)))
                .sum();
            let frame_bytes =
                within_limit(u64::from(end) + bytes.next_multiple_of(frame::ALIGN.into()))?;
            Ok(Call { inst, resume, saved, frame_bytes, continuation })
        };
        let calls: Vec<Call> =
            cuts.into_iter().zip(number + 1..).map(call).collect::<Result<_, Error>>()?;
        whole.interface.frame_bytes = calls.iter().map(|call| call.frame_bytes).fold(end, u32::max);
        Ok(Self { pipeline, whole, calls, live_in, slot_offsets, saved_offset: end })
    }
}

/// Moves what follows `call` to a block of its own.
fn cut_after(body: &mut Body, call: Inst) -> Option<Block> {
    let func = &mut body.func;
    let (before, next) = (func.layout.inst_block(call)?, func.layout.next_inst(call)?);
    let after = func.dfg.make_block();
    func.layout.split_block(after, next);
    let e = Editor::new(body);
    e.switch_to(before);
    e.jump(after, &[]);
    Some(after)
}
