//! Where each built-in of a stage is in memory.

use super::Region;
use super::layout::{LINE_SHIFT, globals, hit, hot_zone, instance, ray, triangle};
use crate::editor::{Editor, Values};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::F32;
use genlift_dialect::{RayValue, StackPointer, Stage};
use smallvec::smallvec;

pub(super) fn read_built_in(
    e: &Editor<'_>,
    value: RayValue,
    stage: Stage,
    incoming_payload: Option<Value>,
) -> Option<Values> {
    use RayValue::*;
    let stack = Region::stack(e, StackPointer::Async);
    let on_stack = |offset| stack.load(e, offset, value.types());
    // The pointer counts lines, and is signed as addresses are.
    let leaf = |offset| {
        let unused = 64 - hit::LEAF_BITS;
        Region::line(e.sshr(e.shl(stack.qword(e, offset), unused), unused - LINE_SHIFT))
    };
    let matrix = |[columns, last]: [u32; 2]| {
        let leaf = leaf(hit::INSTANCE_LEAF);
        leaf.load(e, columns, &[F32; 9]).into_iter().chain(leaf.load(e, last, &[F32; 3])).collect()
    };
    let flags = || stack.dword(e, hit::FLAGS);
    Some(match value {
        LaunchId => {
            Region::stack(e, StackPointer::HotZone).load(e, hot_zone::LAUNCH_ID, value.types())
        }
        LaunchSize => Region::globals(e).load(e, globals::LAUNCH_SIZE, value.types()),
        IncomingPayload => smallvec![incoming_payload?],
        WorldOrigin => on_stack(ray::WORLD),
        WorldDirection => on_stack(ray::WORLD + ray::DIRECTION),
        ObjectOrigin => on_stack(ray::OBJECT),
        ObjectDirection => on_stack(ray::OBJECT + ray::DIRECTION),
        TMin => on_stack(ray::WORLD + ray::T_MIN),
        TMax if stage == Stage::Miss => on_stack(ray::WORLD + ray::T_MAX),
        TMax => on_stack(hit::T),
        Flags => on_stack(ray::WORLD + ray::KEPT_FLAGS),
        CullMask => smallvec![e.ushr(stack.dword(e, ray::WORLD + ray::MASK_DWORD), 16)],
        Barycentrics => on_stack(hit::BARYCENTRICS),
        HitKind => {
            smallvec![e.xor(e.and(e.ushr(flags(), hit::FRONT_FACE_SHIFT), 1), hit::BACK_FACE_KIND)]
        }
        PrimitiveIndex => smallvec![e.add(
            leaf(hit::TRIANGLE_LEAF).dword(e, triangle::FIRST_PRIMITIVE),
            e.and(flags(), 0xffff)
        )],
        GeometryIndex => {
            smallvec![e.and(
                leaf(hit::TRIANGLE_LEAF).dword(e, triangle::GEOMETRY),
                triangle::GEOMETRY_MASK
            )]
        }
        InstanceIndex => smallvec![leaf(hit::INSTANCE_LEAF).dword(e, instance::INDEX)],
        InstanceCustomIndex => smallvec![leaf(hit::INSTANCE_LEAF).dword(e, instance::CUSTOM_INDEX)],
        ObjectToWorld => matrix(instance::OBJECT_TO_WORLD),
        WorldToObject => matrix(instance::WORLD_TO_OBJECT),
        _ => return None,
    })
}
