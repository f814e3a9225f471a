//! What tuned kernels are made of: arrays that nests of short loops index, and walks through memory.

use super::Generator;
use super::memory::{CELL, Pointer};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F16, F32, I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind, Type, Value};
use genlift_dialect::{Access, Intrinsic, Space, UnrollHint};

const ELEMENTS: [Type; 7] = [I32, F32, I8, I16, F16, I32, I64];

impl Generator<'_> {
    /// May ask for the loop whose header is being built to be unrolled.
    pub(super) fn hint(&mut self) {
        use UnrollHint::{By, Whole};
        if self.one_in(2) {
            let hint = self.pick(&[Whole, Whole, By(1), By(2), By(3), By(4), By(8)]);
            self.call(Intrinsic::Unroll(hint), &[], &[]);
        }
    }

    /// Runs `body` with each index below `count`, in one of the ways that such a loop is written.
    pub(super) fn for_each(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        use IntCC::*;
        let (zero, last) = (self.with_bits(I32, 0), self.b.ins().iadd_imm_s(count, -1));
        let (first, cond, bound, step) = self.pick(&[
            (zero, UnsignedLessThan, count, 1),
            (zero, SignedLessThan, count, 1),
            (zero, SignedLessThanOrEqual, last, 1),
            (zero, NotEqual, count, 1),
            (last, SignedGreaterThanOrEqual, zero, -1),
        ]);
        let [test, trip, exit] = [(); 3].map(|()| self.b.create_block());
        let counter = self.b.declare_var(I32);
        self.b.def_var(counter, first);
        self.b.ins().jump(test, &[]);
        self.b.switch_to_block(test);
        self.hint();
        let index = self.b.use_var(counter);
        let more = self.b.ins().icmp(cond, index, bound);
        self.b.ins().brif(more, trip, &[], exit, &[]);
        self.b.switch_to_block(trip);
        body(self, index);
        let next = self.b.ins().iadd_imm_s(index, step);
        self.b.def_var(counter, next);
        self.b.ins().jump(test, &[]);
        self.b.switch_to_block(exit);
    }

    fn repeat(&mut self, count: u32, body: impl FnOnce(&mut Self, Value)) {
        let count = self.with_bits(I32, count.into());
        self.for_each(count, body);
    }

    /// A number up to `mask` that the compiler does not know.
    fn unknown(&mut self, mask: i64) -> Value {
        let any = if self.one_in(2) { self.expression(I32) } else { self.argument(I32) };
        self.b.ins().band_imm_u(any, mask)
    }

    /// An array of accumulators that is filled, updated a few times, and read as another type.
    pub(super) fn tile(&mut self) {
        let (ty, rows, columns) = (self.pick(&ELEMENTS), 1 + self.below(6), 1 + self.below(7));
        let size = rows * columns * ty.bytes();
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, size, 3);
        let slot = self.b.create_sized_stack_slot(slot);
        let element = |this: &mut Self, ty: Type, index| {
            let start = this.b.ins().stack_addr(I32, slot, 0);
            let offset = this.b.ins().imul_imm_u(index, i64::from(ty.bytes()));
            (Access::new(Space::Private, ty.bytes()), this.b.ins().iadd(start, offset))
        };
        let seed = self.expression(I32);
        self.repeat(rows * columns, |this, mut index| {
            // The same places, column by column.
            if this.one_in(2) {
                let height = this.with_bits(I32, rows.into());
                let (column, row) = match this.one_in(2) {
                    true => (this.b.ins().sdiv(index, height), this.b.ins().srem(index, height)),
                    false => (this.b.ins().udiv(index, height), this.b.ins().urem(index, height)),
                };
                let start = this.b.ins().imul_imm_u(row, i64::from(columns));
                index = this.b.ins().iadd(start, column);
            }
            let ((access, address), number) =
                (element(this, ty, index), this.b.ins().iadd(seed, index));
            let value = this.convert(number, ty);
            let value = this.defined(value);
            this.call(Intrinsic::Store(access), &[address, value], &[]);
        });
        let rounds = self.unknown(3);
        self.for_each(rounds, |this, _| {
            this.repeat(rows, |this, row| {
                let term = this.load_input(ty);
                this.repeat(columns, |this, column| {
                    let start = this.b.ins().imul_imm_u(row, i64::from(columns));
                    let index = this.b.ins().iadd(start, column);
                    let (access, address) = element(this, ty, index);
                    let old = this.call(Intrinsic::Load(access), &[address], &[ty])[0];
                    let ins = this.b.ins();
                    let new = if ty.is_float() { ins.fadd(old, term) } else { ins.iadd(old, term) };
                    let new = this.defined(new);
                    this.call(Intrinsic::Store(access), &[address, new], &[]);
                });
            });
        });
        let read_as = if self.one_in(2) { self.pick(&ELEMENTS) } else { ty };
        self.repeat(size / read_as.bytes(), |this, index| {
            let (access, address) = element(this, read_as, index);
            let value = this.call(Intrinsic::Load(access), &[address], &[read_as])[0];
            this.mix_in(value);
        });
    }

    /// Reads or writes `cell[(index + skip) * stride + first]`, for up to 11 indices.
    pub(super) fn strided_walk(&mut self) {
        let (cell, ty) = (self.some_cell(false), self.pick(&[I8, I16, I32]));
        let widest = if ty == I8 { 2 } else { 1 };
        let most = (CELL / ty.bytes() / widest - 2).min(11);
        let count = match self.unknown(15) {
            count if self.one_in(2) => {
                let most = self.with_bits(I32, most.into());
                self.b.ins().umin(count, most)
            }
            _ => self.with_bits(I32, most.into()),
        };
        let stride = match self.unknown(1) {
            _ if self.one_in(3) => self.with_bits(I32, 1),
            bit => self.b.ins().imul_imm_u(bit, i64::from(widest)),
        };
        let (first, skip, stores) = (self.unknown(1), self.below(2), self.one_in(3));
        self.for_each(count, |this, index| {
            let row = this.b.ins().iadd_imm_u(index, i64::from(skip));
            let start = this.b.ins().imul(row, stride);
            let element = this.b.ins().iadd(start, first);
            let element = match this.ty(cell.address) {
                I64 => this.convert(element, I64),
                _ => element,
            };
            let offset = this.b.ins().imul_imm_u(element, i64::from(ty.bytes()));
            let place = Pointer { address: this.b.ins().iadd(cell.address, offset), ..cell };
            let access = Access::new(cell.space, ty.bytes());
            if stores {
                let value = this.convert(index, ty);
                this.access(Intrinsic::Store(access), &place, &[value], &[]);
            } else {
                let value = this.access(Intrinsic::Load(access), &place, &[], &[ty])[0];
                this.mix_in(value);
            }
        });
    }
}
