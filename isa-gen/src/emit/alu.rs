//! Arithmetic, and the flags.

use super::{Emitter, Part, SPARE_FLAG};
use crate::mir::{self, Arg};
use genlift_asm::{Alu, Base, Cond, Flag, Inst, Op, Operand, PredMode, Predicate, Type};
use std::hint::select_unpredictable;

/// The low word of each dword of `operand`.
fn low_word(operand: Operand) -> Operand {
    match operand.base {
        Base::Imm(bits) => Operand::uw(bits as u16),
        _ => operand.retype(Type::UW).stride(2 * operand.region.vstride),
    }
}

/// Every flag is real by now. An instruction that uses none still has the field.
pub(super) fn real(flag: mir::Flag) -> Flag {
    if let mir::Flag::Real(real) = flag { real } else { Flag::default() }
}

impl Emitter<'_> {
    /// Emits for one unmasked lane, or for the current part.
    fn push_for(&mut self, scalar: bool, inst: impl FnOnce(u8) -> Inst) {
        self.push(if scalar { inst(1).unmasked() } else { inst(self.lanes()) });
    }

    pub(super) fn set(&mut self, scalar: bool, dst: Operand, source: Operand) {
        self.push_for(scalar, |lanes| Inst::mov(lanes, dst, source));
    }

    pub(super) fn alu(&mut self, inst: &mir::Inst, op: Op, sources: &[Arg; 3]) {
        let (dst, src) = self.operands(inst.dst, sources);
        // The bases nearly always differ, so they are asked first.
        if dst.base == src[0].base && inst.is_copy() && dst == src[0] {
            return;
        }
        let flag = real(inst.flag);
        self.has_active_flag &= flag != SPARE_FLAG;
        let Part { first, lanes } =
            select_unpredictable(inst.scalar, Part { first: 0, lanes: 1 }, self.part);
        // It is finished in place, since a copy would stall on fields that have just been written.
        let machine = self.code.insts.push_mut(Inst::new(op, lanes, dst, src));
        (machine.first_lane, machine.no_mask) = (first, inst.scalar);
        (machine.saturate, machine.cond) = (inst.saturate, inst.cond);
        machine.predicate =
            inst.predicate.map(|it| Predicate { mode: PredMode::Lane, invert: it.invert });
        machine.flag = flag;
        self.refresh_factor();
    }

    pub(super) fn update(&mut self, inst: &mir::Inst, op: Alu, rest: Operand) {
        let whole = self.operand(Arg::new(inst.dst.place));
        if whole != rest {
            self.set(inst.scalar, whole, rest);
        }
        self.alu(inst, Op::Alu(op), &[inst.src[0], inst.src[1], Arg::NULL]);
    }

    /// A 32-bit operand must have the stride of the others, so it goes through staging.
    pub(super) fn wide(&mut self, inst: &mir::Inst, op: Alu, dst: Operand, mut src: [Operand; 3]) {
        let spread = self.staging(Type::UD).stride(2);
        let staged = if inst.scalar { spread.scalar() } else { spread };
        for (source, arg) in src.iter_mut().zip(inst.src) {
            if arg.lanes().is_some() || op == Alu::Mov && source.is_imm() {
                self.set(inst.scalar, spread, source.retype(Type::UD));
                *source = staged.retype(source.ty);
            }
        }
        let result = match op {
            _ if dst.ty.bytes() == 8 => dst,
            Alu::Cmp => self.staging(Type::DF),
            _ => spread.retype(dst.ty),
        };
        self.has_active_flag &= inst.cond.is_none();
        self.push_for(inst.scalar, |lanes| {
            let machine = Inst::new(Op::Alu(op), lanes, result, src);
            inst.cond.map_or(machine, |cond| machine.with_cond(cond, SPARE_FLAG))
        });
        if dst.ty.bytes() < 8 {
            self.set(inst.scalar, dst.retype(Type::UD), staged);
        }
    }

    pub(super) fn set_flag(&mut self, flag: mir::Flag, mask: Operand) {
        self.has_active_flag &= real(flag) != SPARE_FLAG;
        self.set(true, self.whole_flag(real(flag)), mask.retype(self.flag_type()));
    }

    pub(super) fn flag_type(&self) -> Type {
        if self.file.lanes > u16::BITS as u8 { Type::UD } else { Type::UW }
    }

    /// The bits of all the thread's lanes.
    pub(super) fn whole_flag(&self, flag: Flag) -> Operand {
        Operand::flag(flag).retype(self.flag_type())
    }

    /// Sets the spare flag in the active lanes where `x` compares to `y` as `cond`, and clears the rest.
    pub(super) fn test_lanes(&mut self, cond: Cond, x: Arg, y: Arg) {
        self.has_active_flag = false;
        self.set(true, self.whole_flag(SPARE_FLAG), Operand::imm(0, self.flag_type()));
        self.in_parts(self.issued_lanes(), |this| {
            let null = Operand::null(if x.ty == Type::UW { Type::UW } else { Type::UD });
            this.push(
                Inst::binary(Alu::Cmp, this.lanes(), null, this.operand(x), this.operand(y))
                    .with_cond(cond, SPARE_FLAG),
            );
        });
    }

    /// `mach` finishes the product that `mul` starts in the accumulator from the low word of `y`.
    pub(super) fn multiply_high(&mut self, scalar: bool, dst: Operand, x: Operand, y: Operand) {
        // The accumulator is used at the destination's offset, so that must be 0.
        let high = if scalar { self.staging(dst.ty) } else { dst };
        self.push_for(scalar, |lanes| {
            Inst::binary(Alu::Mul, lanes, Operand::acc(x.ty), x, low_word(y))
        });
        self.push_for(scalar, |lanes| Inst::binary(Alu::Mach, lanes, high, x, y).writing_acc());
        if scalar {
            self.set(true, dst, high);
        }
    }

    pub(super) fn lane_offsets(&self) -> Operand {
        self.grf(self.file.lane_offsets, Type::UW).from_lane(self.part.first)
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
