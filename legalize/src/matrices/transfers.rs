//! Loads and stores of a cooperative matrix, as an access for each lane and unit.

use super::lanes::{Subgroup, integer};
use super::layout::{Layout, Point};
use crate::editor::{Build, Values};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Inst, Type, Value};
use genlift_dialect::{Intrinsic, MatrixOrder, MatrixTransfer};

/// A transfer's arguments.
pub(super) struct Place {
    pub transfer: MatrixTransfer,
    pub address: Value,
    pub stride: Value,
    /// The first line and element, and how many there are of each.
    pub bounds: Option<[[Value; 2]; 2]>,
    /// Which buffer of an array.
    pub buffer: Option<Value>,
    pub stored: Values,
}

impl Place {
    pub fn new(transfer: MatrixTransfer, mut args: Values) -> Self {
        let buffer = if transfer.access.space.is_indexed() { args.pop() } else { None };
        let bounds = transfer.is_checked.then(|| [[args[2], args[3]], [args[4], args[5]]]);
        let stored = args[transfer.leading_arguments()..].into();
        Self { transfer, address: args[0], stride: args[1], bounds, buffer, stored }
    }

    /// An element's line in memory, and its number in that.
    pub fn in_memory(&self, layout: Layout, [row, column]: Point) -> Point {
        let packed = layout.unit[0];
        match self.transfer.order {
            MatrixOrder::Columns => [column, row],
            MatrixOrder::Packed => [row / packed, column * packed + row % packed],
            _ => [row, column],
        }
    }

    /// Whether the elements of a unit are neighbours in memory.
    pub fn has_whole_units(&self, layout: Layout) -> bool {
        self.in_memory(layout, layout.unit.map(|count| count - 1))
            == [0, layout.unit_elements() - 1]
    }

    /// How many elements one access moves.
    fn run(&self, layout: Layout) -> u32 {
        let is_whole = self.has_whole_units(layout) && self.bounds.is_none();
        if is_whole { layout.unit_elements() } else { 1 }
    }
}

impl Subgroup<'_, '_> {
    /// The address of each access, and for a checked one whether it is within the bounds.
    fn addresses(&mut self, place: &Place, layout: Layout) -> Vec<(Value, Option<Value>)> {
        let (e, ty, bytes) = (self.e, self.e.ty(place.address), i64::from(layout.element_bytes));
        let own = [0, 1]
            .map(|axis| self.per_lane(|it| place.in_memory(layout, layout.of_lane(it))[axis]));
        let stride = e.resize(ty, place.stride);
        let distance = |point: [Value; 2]| {
            let [line, element] = point.map(|count| e.resize_as(ty, count, true));
            e.iadd(e.imul(line, stride), e.imul(element, bytes))
        };
        let start =
            place.bounds.map_or(place.address, |[at, _]| e.iadd(place.address, distance(at)));
        let first = e.iadd(start, distance(own));
        let access = |index| {
            let point = place.in_memory(layout, layout.of_element(index)).map(i64::from);
            let line = if point[0] == 0 { first } else { e.iadd(first, e.imul(stride, point[0])) };
            let is_inside = place.bounds.map(|[at, size]| {
                let [down, across] = [0, 1].map(|axis| {
                    let count = e.offset(e.iadd(at[axis], own[axis]), point[axis]);
                    e.icmp(IntCC::UnsignedLessThan, count, e.smax(size[axis], 0))
                });
                e.and(down, across)
            });
            (e.offset(line, point[1] * bytes), is_inside)
        };
        (0..layout.length()).step_by(place.run(layout) as usize).map(access).collect()
    }

    /// Runs `access` in the lanes where `condition` holds. The others get zeros.
    fn only_if(
        &self,
        next: Inst,
        condition: Value,
        types: &[Type],
        access: impl FnOnce() -> Values,
    ) -> Values {
        let (after, results) = self.e.open_block_before(next, types);
        self.e.leave_if(condition, after, access);
        self.e.jump(after, &types.iter().map(|&ty| self.e.number(ty, 0)).collect::<Values>());
        self.e.goto(next);
        results
    }

    pub fn load(&mut self, inst: Inst, place: &Place, layout: Layout, element: Type) -> Values {
        if let Some(units) = self.load_rectangles(place, layout) {
            return self.unpack(layout, &units, element);
        }
        let is_packed = place.run(layout) > 1;
        let ty = if is_packed { integer(layout.unit_bytes()) } else { element };
        let load = Intrinsic::Load(place.transfer.access.at_offset(ty.bytes()));
        let mut loaded = Values::new();
        for (address, is_inside) in self.addresses(place, layout) {
            let args: Values = [address].into_iter().chain(place.buffer).collect();
            let access = || self.e.call(load, &args, &[ty]);
            loaded
                .extend(is_inside.map_or_else(access, |it| self.only_if(inst, it, &[ty], access)));
        }
        if is_packed { self.unpack(layout, &loaded, element) } else { loaded }
    }

    pub fn store(&mut self, inst: Inst, place: &Place, layout: Layout) {
        if self.store_rectangles(place, layout).is_some() {
            return;
        }
        let is_packed = place.run(layout) > 1;
        let values =
            if is_packed { self.pack(layout, &place.stored) } else { place.stored.clone() };
        let store = Intrinsic::Store(place.transfer.access.at_offset(self.e.ty(values[0]).bytes()));
        for ((address, is_inside), value) in self.addresses(place, layout).into_iter().zip(values) {
            let args: Values = [address, value].into_iter().chain(place.buffer).collect();
            let access = || self.e.call(store, &args, &[]);
            is_inside.map_or_else(access, |it| self.only_if(inst, it, &[], access));
        }
    }
}
