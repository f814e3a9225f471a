//! Handing a ray to the traversal unit, or its stack to a callable shader.

use super::Region;
use super::layout::{ADDRESS_BITS, globals, ray};
use super::stack::{Ray, field, pack};
use crate::editor::{Build, Editor};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::{I32, I64};
use genlift_dialect::{Intrinsic, RayOp, Space, StackPointer};

/// A binding table as the globals hold it: an address, under its stride in the top 16 bits.
struct Table {
    low: Value,
    high: Value,
    stride: Value,
}

impl Table {
    fn new(e: &Editor<'_>, packed: &[Value]) -> Self {
        Self { low: packed[0], high: packed[1], stride: e.ushr(packed[1], ADDRESS_BITS - 32) }
    }

    /// A record's address under the table's stride.
    fn packed_record(&self, e: &Editor<'_>, index: Value) -> [Value; 2] {
        let record = self.record(e, index);
        if record == [self.low, self.high] { record } else { pack(e, record, self.stride) }
    }

    /// The halves of a record's address. The stride is still in the bits above it.
    fn record(&self, e: &Editor<'_>, index: Value) -> [Value; 2] {
        if e.bits_of(index) == Some(0) {
            return [self.low, self.high];
        }
        let low = e.iadd(self.low, e.imul(index, self.stride));
        [low, e.iadd(self.high, e.resize(I32, e.ult(low, self.low)))]
    }
}

pub(super) fn spawn(e: &Editor<'_>, record: Value) {
    e.call(Intrinsic::Ray(RayOp::Spawn), &[record], &[]);
}

/// `args` are the call's, without its payload.
pub(super) fn hand_on(e: &Editor<'_>, args: &[Value], is_wide: bool) {
    match *args {
        [structure, flags, mask, offset, multiplier, miss, ref line @ ..] => {
            // A structure starts with its root's offset. A null one has no root, and every ray misses.
            let readable = e.select(structure, structure, Region::globals(e).start);
            let root_offset = Region::new(Space::Constant, readable).qword(e, 0);
            let root = e.select(structure, e.iadd(structure, root_offset), 0);
            let (offset, miss) = (field(e, offset, 0xf, 0), field(e, miss, 0xffff, 0));
            let records = if is_wide {
                [[offset, e.or(miss, field(e, multiplier, 0xf, 16))]; 2]
            } else {
                let tables = Region::globals(e).load(e, globals::HIT_AND_MISS_TABLES, &[I32; 4]);
                let [hits, misses] = [&tables[..2], &tables[2..]].map(|it| Table::new(e, it));
                let multiplier = field(e, multiplier, 0xf, ray::MULTIPLIER_SHIFT);
                [hits.packed_record(e, offset), pack(e, misses.record(e, miss), multiplier)]
            };
            let ray = Ray::world(Region::stack(e, StackPointer::Async), is_wide);
            ray.write(e, [root, flags, mask], line, records);
            e.call(Intrinsic::Ray(RayOp::Trace), &[], &[]);
        }
        [record] if e.ty(record) == I64 => spawn(e, record),
        [index, ..] => {
            let packed = Region::globals(e).load(e, globals::CALLABLE_TABLE, &[I32; 2]);
            let [low, high] = Table::new(e, &packed).record(e, index);
            let unused = 64 - ADDRESS_BITS;
            spawn(e, e.concat(low, e.sshr(e.shl(high, unused), unused)));
        }
        [] => {}
    }
}
