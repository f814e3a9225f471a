//! Arithmetic, and the flags.

use super::{CONDITION, Emitter, SPARE_FLAG};
use crate::mir;
use crate::registers::MAX_ISSUED_LANES;
use genlift_asm::{Alu, Base, Cond, Flag, Inst, Op, Operand, Type};

/// One word of each dword of `operand`.
fn word(operand: Operand, which: u16) -> Operand {
    match operand.base {
        Base::Imm(bits) => Operand::uw((bits >> (16 * which)) as u16),
        _ => operand.retype(Type::UW).stride(2 * operand.region.vstride).at(which),
    }
}

impl Emitter<'_> {
    /// Emits for one unmasked lane, or for the current part.
    fn push_for(&mut self, scalar: bool, inst: impl FnOnce(u8) -> Inst) {
        self.push(if scalar { inst(1).unmasked() } else { inst(self.lanes()) });
    }

    pub(super) fn set(&mut self, scalar: bool, dst: Operand, source: Operand) {
        self.push_for(scalar, |lanes| Inst::mov(lanes, dst, source));
    }

    pub(super) fn alu(&mut self, inst: &mir::Inst, op: Op, dst: Operand, src: [Operand; 3]) {
        if inst.is_copy() && dst.base == src[0].base {
            return;
        }
        // A comparison that is wanted in a register must still name a flag.
        self.has_active_flag &= op != Op::Alu(Alu::Cmp) || dst.is_null();
        self.push_for(inst.scalar, |lanes| {
            let mut machine = Inst::new(op, lanes, dst, src);
            machine.saturate = inst.saturate;
            if let Some(cond) = inst.cond {
                machine =
                    machine.with_cond(cond, if dst.is_null() { CONDITION } else { SPARE_FLAG });
            }
            inst.predicate
                .map_or(machine, |predicate| machine.predicated(CONDITION, predicate.invert))
        });
    }

    pub(super) fn flag_type(&self) -> Type {
        if self.file.lanes > MAX_ISSUED_LANES { Type::UD } else { Type::UW }
    }

    /// The bits of all the thread's lanes.
    pub(super) fn whole_flag(&self, flag: Flag) -> Operand {
        Operand::flag(flag).retype(self.flag_type())
    }

    /// Sets the spare flag in the active lanes where `x` compares to `y` as `cond`, and clears the rest.
    pub(super) fn test_lanes(&mut self, cond: Cond, x: Operand, y: Operand) {
        self.has_active_flag = false;
        self.set(true, self.whole_flag(SPARE_FLAG), Operand::imm(0, self.flag_type()));
        self.in_parts(MAX_ISSUED_LANES, |this| {
            let null = Operand::null(if x.ty == Type::UW { Type::UW } else { Type::UD });
            this.push(
                Inst::binary(Alu::Cmp, this.lanes(), null, x.from_lane(this.part.first), y)
                    .with_cond(cond, SPARE_FLAG),
            );
        });
    }

    /// `mach` finishes the product that `mul` starts in the accumulator from the low word of `y`.
    pub(super) fn multiply_high(&mut self, scalar: bool, dst: Operand, x: Operand, y: Operand) {
        // The accumulator is used at the destination's offset, so that must be 0.
        let high = if scalar { self.staging(dst.ty) } else { dst };
        self.push_for(scalar, |lanes| {
            Inst::binary(Alu::Mul, lanes, Operand::acc(x.ty), x, word(y, 0))
        });
        self.push_for(scalar, |lanes| Inst::binary(Alu::Mach, lanes, high, x, y).writing_acc());
        if scalar {
            self.set(true, dst, high);
        }
    }

    /// The product with the upper word of `y` adds only to the upper word of the result.
    pub(super) fn multiply_low(
        &mut self,
        scalar: bool,
        dst: Operand,
        [x, y, addend]: [Operand; 3],
    ) {
        let upper = self.staging(Type::D);
        self.push_for(scalar, |lanes| Inst::binary(Alu::Mul, lanes, upper, x, word(y, 1)));
        self.push_for(scalar, |lanes| match addend.is_null() {
            true => Inst::binary(Alu::Mul, lanes, dst, x, word(y, 0)),
            false => Inst::ternary(Alu::Mad, lanes, dst, [addend, x, word(y, 0)]),
        });
        self.push_for(scalar, |lanes| {
            Inst::binary(Alu::Add, lanes, word(dst, 1), word(dst, 1), word(upper, 0))
        });
    }

    pub(super) fn lane_offsets(&self) -> Operand {
        Operand::grf(self.file.lane_offsets, Type::UW).from_lane(self.part.first)
    }

    pub(super) fn lane_index(&mut self, dst: Operand) {
        self.push(Inst::binary(Alu::Shr, self.lanes(), dst, self.lane_offsets(), Operand::uw(2)));
    }

    pub(super) fn private_base(&mut self, dst: Operand) {
        let dwords = Operand::uw((self.private_bytes / 4) as u16);
        self.push(Inst::binary(Alu::Mul, self.lanes(), dst, self.lane_offsets(), dwords));
        if self.code.spill_bytes > 0 {
            self.push(Inst::binary(
                Alu::Add,
                self.lanes(),
                dst,
                dst,
                Operand::ud(self.code.spill_bytes),
            ));
        }
        self.add_scratch_base(dst);
    }
}
