//! Handing a ray to the traversal unit, or its stack to a callable shader.

use super::Region;
use super::layout::{ADDRESS_BITS, globals, ray};
use crate::editor::{Editor, Values};
use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::I32;
use genlift_dialect::{Intrinsic, RayOp, StackPointer};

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
        if e.known(index) == Some(0) {
            return [self.low, self.high];
        }
        let low = e.add(self.low, e.mul(index, self.stride));
        [low, e.add(self.high, e.unsigned(I32, e.below(low, self.low)))]
    }
}

/// An address under 16 more bits.
fn pack(e: &Editor<'_>, [low, high]: [Value; 2], above: Value) -> [Value; 2] {
    [low, e.or(e.and(high, 0xffff), field(e, above, 0xffff, 16))]
}

/// SPIR-V uses only the low bits of a call's operands, which are mostly constants.
fn field(e: &Editor<'_>, value: Value, mask: i64, shift: i64) -> Value {
    match e.known(value) {
        Some(bits) => e.constant(I32, (bits as i64 & mask) << shift),
        None if shift == 0 => e.and(value, mask),
        None => e.shl(e.and(value, mask), shift),
    }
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
            let tables = Region::globals(e).load(e, globals::HIT_AND_MISS_TABLES, &[I32; 4]);
            let [hits, misses] = [&tables[..2], &tables[2..]].map(|packed| Table::new(e, packed));
            let multiplier = field(e, multiplier, 0xf, ray::MULTIPLIER_SHIFT);
            let pointers = [
                pack(e, e.halves(root), flags),
                hits.packed_record(e, field(e, offset, 0xf, 0)),
                pack(e, misses.record(e, field(e, miss, 0xffff, 0)), multiplier),
                [flags, field(e, mask, 0xff, 16)],
            ];
            let dwords: Values = [x, y, z, dx, dy, dz, t_min, t_max]
                .iter()
                .map(|&float| e.bits(float))
                .chain(pointers.into_iter().flatten())
                .collect();
            let stack = Region::stack(e, StackPointer::Async);
            Region { start: stack.address(e, ray::WORLD), ..stack }.store(e, 0, &dwords);
            e.call(Intrinsic::Ray(RayOp::Trace), &[], &[]);
        }
        [index, ..] => {
            let packed = Region::globals(e).load(e, globals::CALLABLE_TABLE, &[I32; 2]);
            let [low, high] = Table::new(e, &packed).record(e, index);
            let unused = 64 - ADDRESS_BITS;
            spawn(e, e.concat(low, e.sshr(e.shl(high, unused), unused)));
        }
        [] => {}
    }
}
