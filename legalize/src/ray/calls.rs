//! Handing a ray to the traversal unit, or its stack to a callable shader.

use super::Region;
use super::layout::{ADDRESS_BITS, globals, ray};
use crate::editor::{Editor, Values};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::{I32, I64};
use genlift_dialect::{Intrinsic, RayOp, StackPointer};

/// The address of a record in one of the binding tables, and the table's stride.
fn record(e: &Editor<'_>, table: u32, index: Value) -> (Value, Value) {
    let packed = Region::globals(e).qword(e, table);
    let start = e.sshr(e.shl(packed, 64 - ADDRESS_BITS), 64 - ADDRESS_BITS);
    let stride = e.unsigned(I32, e.ushr(packed, ADDRESS_BITS));
    (e.add(start, e.unsigned(I64, e.mul(index, stride))), stride)
}

/// An address under 16 more bits, as two dwords.
fn pack(e: &Editor<'_>, address: Value, above: Value) -> [Value; 2] {
    let [low, high] = e.halves(address);
    [low, e.or(e.and(high, 0xffff), e.shl(above, 16))]
}

pub(super) fn spawn(e: &Editor<'_>, record: Value) {
    e.call(Intrinsic::Ray(RayOp::Spawn), &[record], &[]);
}

/// `args` are the call's, without its payload.
pub(super) fn hand_on(e: &Editor<'_>, args: &[Value]) {
    match *args {
        [structure, flags, mask, offset, multiplier, miss, x, y, z, t_min, dx, dy, dz, t_max] => {
            // A structure starts with its root's offset. A null one has no root, and every ray misses.
            let readable = e.select(structure, structure, Region::globals(e).start);
            let root =
                e.select(structure, e.add(structure, Region::constant(readable).qword(e, 0)), 0);
            // SPIR-V uses only the low bits of these.
            let (hit_records, stride) = record(e, globals::HIT_TABLE, e.and(offset, 0xf));
            let (miss_record, _) = record(e, globals::MISS_TABLE, e.and(miss, 0xffff));
            let pointers = [
                pack(e, root, flags),
                pack(e, hit_records, stride),
                pack(e, miss_record, e.shl(e.and(multiplier, 0xf), ray::MULTIPLIER_SHIFT)),
                pack(e, e.unsigned(I64, flags), e.and(mask, 0xff)),
            ];
            let dwords: Values = [x, y, z, dx, dy, dz, t_min, t_max]
                .iter()
                .map(|&float| e.bits(float))
                .chain(pointers.into_iter().flatten())
                .collect();
            Region::stack(e, StackPointer::Async).store(e, ray::WORLD, &dwords);
            e.call(Intrinsic::Ray(RayOp::Trace), &[], &[]);
        }
        [index, ..] => spawn(e, record(e, globals::CALLABLE_TABLE, index).0),
        [] => {}
    }
}
