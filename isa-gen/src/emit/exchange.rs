//! The sequences that move data between lanes.

use super::{Emitter, SPARE_FLAG};
use crate::mir::{self, Arg, Scan};
use cranelift_codegen::ir::types;
use genlift_asm::{Alu, Base, Cond, Inst, Operand, Type};
use genlift_dialect::GroupOp;

/// `a0` has an address for so many lanes.
const ADDRESSES: u8 = 16;

impl Emitter<'_> {
    pub(super) fn ballot(&mut self, dst: Operand, tested: Arg) {
        self.test_lanes(Cond::Ne, tested, Arg::imm(0).typed(Type::UW));
        self.set(true, dst, self.whole_flag(SPARE_FLAG));
    }

    pub(super) fn shuffle(&mut self, inst: &mir::Inst) {
        let mut values = self.operand(inst.src[0]);
        if self.file.lanes > self.issued_lanes() {
            // The two halves lie apart, and one address must reach both.
            values = self.staging(Type::UD).from_lane(self.issued_lanes());
            self.in_parts(self.issued_lanes(), |this| {
                let half = this.operand(inst.src[0]);
                this.push(
                    Inst::mov(this.lanes(), values.from_lane(this.part.first), half).unmasked(),
                );
            });
        }
        let Base::Grf(start) = values.base else { return };
        self.in_parts(if inst.scalar { self.file.lanes } else { ADDRESSES }, |this| {
            this.gather(
                inst.scalar,
                this.operand(inst.dst),
                start,
                this.operand(inst.src[1].word(0)),
            );
        });
        self.name_scratch_surface();
    }

    /// Gives each lane the dword that `lane` counts from the byte `start`.
    fn gather(&mut self, scalar: bool, dst: Operand, start: u16, lane: Operand) {
        let (start, address) = (Operand::uw(start), Operand::address(Type::UW));
        let (staged, last) = (self.staging(Type::UW), Operand::uw(u16::from(self.file.lanes) - 1));
        let (lanes, source) = match scalar {
            true => (1, Operand::indirect(0, 0, Type::UD)),
            false => (self.lanes(), Operand::per_lane_indirect(0, 0, Type::UD)),
        };
        // The hardware checks the addresses of inactive lanes too, so all are made valid.
        for inst in [
            Inst::binary(Alu::And, lanes, staged, lane, last),
            Inst::binary(Alu::Shl, lanes, staged, staged, Operand::uw(2)),
            Inst::binary(Alu::Add, lanes, address, staged, start),
        ] {
            self.push(inst.unmasked());
        }
        let read = Inst::mov(lanes, dst, source);
        if scalar { self.if_any_lane(read) } else { self.push(read) }
    }

    /// Copies the source to `values`, with the identity in the inactive lanes.
    fn stage_operands(&mut self, op: GroupOp, values: Operand, source: Arg) {
        self.in_parts(self.issued_lanes(), |this| {
            let own = values.from_lane(this.part.first);
            this.push(Inst::mov(this.lanes(), own, identity(op)).unmasked());
            this.set(false, own, this.operand(source));
        });
    }

    fn combine(&mut self, op: GroupOp, lanes: u8, operands: [Operand; 3]) {
        let Combining { alu, ty, cond } = combining(op);
        let [dst, x, y] = operands.map(|operand| operand.retype(ty));
        let combine = Inst::binary(alu, lanes, dst, x, y).unmasked();
        self.push(cond.map_or(combine, |cond| combine.with_cond(cond, SPARE_FLAG)));
    }

    /// Folds the upper half of the lanes onto the lower, until four are left to combine as scalars.
    pub(super) fn reduce(&mut self, op: GroupOp, inst: &mir::Inst) {
        const LAST: u8 = 4;
        let values = self.staging(Type::UD);
        self.stage_operands(op, values, inst.src[0]);
        let must_align =
            combining(op).ty.is_float() && self.code.target.facts().aligned_float_regions;
        for half in (LAST.ilog2()..self.file.lanes.ilog2()).rev().map(|step| 1 << step) {
            let mut upper = values.from_lane(half);
            if must_align && 4 * u16::from(half) < self.payload.register_bytes() {
                let aligned = values.offset(self.payload.register_bytes());
                self.push(Inst::mov(half, aligned, upper).unmasked());
                upper = aligned;
            }
            self.combine(op, half, [values, values, upper]);
        }
        let [a, b, c, d] = [0, 1, 2, 3].map(|lane| values.at(lane).scalar());
        let total = if inst.scalar { self.operand(inst.dst) } else { a };
        for operands in [[a, a, c], [b, b, d], [total, a, b]] {
            self.combine(op, 1, operands);
        }
        if !inst.scalar {
            self.in_parts(self.issued_lanes(), |this| {
                this.set(false, this.operand(inst.dst), total)
            });
        }
    }

    /// Every lane takes in the one 1, 2, 4 and so on before it. A register of identities lies
    /// before the lanes, so that the first ones have such a neighbour.
    pub(super) fn scan(&mut self, op: GroupOp, scan: Scan, inst: &mir::Inst) {
        let (lanes, width) = (self.file.lanes, self.file.lanes.min(self.issued_lanes()));
        let firsts = |step: u8| (0..lanes).step_by(step.into());
        let padding = self.staging(Type::UD);
        let values = padding.offset(self.payload.register_bytes());
        let shifted = values.from_lane(lanes);
        let shift = |this: &mut Self, by: u8| {
            for first in firsts(this.narrow_lanes()) {
                let from = padding.from_lane((this.narrow_lanes() + first).saturating_sub(by));
                this.fill_register(shifted.from_lane(first), from);
            }
        };
        self.fill_register(padding, identity(op));
        self.stage_operands(op, values, inst.src[0]);
        for step in 0..lanes.ilog2() {
            shift(self, 1 << step);
            for first in firsts(width) {
                let [own, other] = [values, shifted].map(|vector| vector.from_lane(first));
                self.combine(op, width, [own, other, own]);
            }
        }
        let result = if scan == Scan::Exclusive {
            shift(self, 1);
            shifted
        } else {
            values
        };
        self.in_parts(width, |this| {
            this.set(false, this.operand(inst.dst), result.from_lane(this.part.first))
        });
    }
}

fn identity(op: GroupOp) -> Operand {
    Operand::ud(op.identity(types::I32) as u32)
}

/// The instruction that combines two lanes' values.
struct Combining {
    alu: Alu,
    ty: Type,
    cond: Option<Cond>,
}

fn combining(op: GroupOp) -> Combining {
    let (alu, ty, cond) = match op {
        GroupOp::Add => (Alu::Add, Type::UD, None),
        GroupOp::Mul => (Alu::Mul, Type::UD, None),
        GroupOp::And => (Alu::And, Type::UD, None),
        GroupOp::Or => (Alu::Or, Type::UD, None),
        GroupOp::Xor => (Alu::Xor, Type::UD, None),
        GroupOp::SMin => (Alu::Sel, Type::D, Some(Cond::Lt)),
        GroupOp::SMax => (Alu::Sel, Type::D, Some(Cond::Ge)),
        GroupOp::UMin => (Alu::Sel, Type::UD, Some(Cond::Lt)),
        GroupOp::UMax => (Alu::Sel, Type::UD, Some(Cond::Ge)),
        GroupOp::FAdd => (Alu::Add, Type::F, None),
        GroupOp::FMul => (Alu::Mul, Type::F, None),
        GroupOp::FMin => (Alu::Sel, Type::F, Some(Cond::Lt)),
        GroupOp::FMax => (Alu::Sel, Type::F, Some(Cond::Ge)),
    };
    Combining { alu, ty, cond }
}
