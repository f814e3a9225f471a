//! Where each built-in of a stage is in memory.

use super::Region;
use super::continuations::Pipeline;
use super::layout::{globals, hot_zone, stack};
use super::stack::{Hit, Ray};
use crate::editor::{Build, Editor, Values};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I32;
use genlift_dialect::{RayValue, StackPointer, Stage};
use smallvec::smallvec;

impl Pipeline {
    /// The hit that `stage` is about.
    pub fn hit(self, stack: Region, stage: Stage) -> Hit {
        let is_box = match stage {
            Stage::Intersection => Some(true),
            _ => (!self.has_boxes).then_some(false),
        };
        let region = stack.at(hit_offset(stage));
        Hit { region, is_wide: self.is_wide, is_box, stand_in: None, known_flags: None }
    }
}

fn hit_offset(stage: Stage) -> u32 {
    if stage == Stage::ClosestHit { stack::COMMITTED } else { stack::CANDIDATE }
}

pub(super) fn read_built_in(
    e: &Editor<'_>,
    value: RayValue,
    (pipeline, stage): (Pipeline, Stage),
    incoming_payload: Option<Value>,
) -> Option<Values> {
    use RayValue::*;
    let stack = Region::stack(e, StackPointer::Async);
    let (world, hit) = (Ray::world(stack, pipeline.is_wide), pipeline.hit(stack, stage));
    match value {
        LaunchId => Some(Region::stack(e, StackPointer::HotZone).load(
            e,
            hot_zone::LAUNCH_ID,
            value.types(),
        )),
        LaunchSize => Some(Region::globals(e).load(e, globals::LAUNCH_SIZE, value.types())),
        IncomingPayload => Some(smallvec![incoming_payload?]),
        _ if value.is_of_ray() || stage == Stage::Miss => world.read(e, value),
        ObjectOrigin | ObjectDirection if stage == Stage::ClosestHit => {
            hit.object_ray(e, world, value)
        }
        ObjectOrigin | ObjectDirection => {
            Ray::new(e, stack, e.number(I32, 1), pipeline.is_wide).read(e, value)
        }
        HitAttributes => {
            let weights = hit.read(e, Barycentrics)?.into_iter().map(|weight| e.as_int(weight));
            let padded = weights.chain(std::iter::repeat(e.number(I32, 0)));
            let reported = || stack.load(e, stack::ATTRIBUTES + hit_offset(stage), value.types());
            Some(hit.by_kind(e, reported, || padded.take(value.types().len()).collect()))
        }
        _ => hit.read(e, value),
    }
}
