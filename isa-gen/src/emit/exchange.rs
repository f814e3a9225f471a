//! The sequences that move data between lanes.

use super::{Emitter, NARROW_LANES, SPARE_FLAG};
use crate::mir::Scan;
use crate::registers::MAX_ISSUED_LANES;
use cranelift_codegen::ir::types;
use genlift_asm::{Alu, Base, Cond, GRF_BYTES, Inst, Operand, Type};
use genlift_dialect::GroupOp;

impl Emitter<'_> {
    pub(super) fn ballot(&mut self, dst: Operand, tested: Operand) {
        self.test_lanes(Cond::Ne, tested, Operand::uw(0));
        self.set(true, dst, self.whole_flag(SPARE_FLAG));
    }

    pub(super) fn shuffle(&mut self, scalar: bool, dst: Operand, values: Operand, lane: Operand) {
        let Base::Grf(start) = values.base else { return };
        let (start, address) =
            (Operand::uw(start - 4 * u16::from(self.part.first)), Operand::address(Type::UW));
        let staged = self.staging(Type::UD);
        let lanes = if scalar { 1 } else { self.lanes() };
        let source = if scalar {
            Operand::indirect(0, 0, Type::UD)
        } else {
            Operand::per_lane_indirect(0, 0, Type::UD)
        };
        // The hardware checks the addresses of inactive lanes too.
        self.push(Inst::mov(lanes, address, start).unmasked());
        for inst in [
            Inst::binary(
                Alu::And,
                lanes,
                staged,
                lane,
                Operand::ud(u32::from(self.file.lanes) - 1),
            ),
            Inst::binary(Alu::Shl, lanes, staged, staged, Operand::ud(2)),
            Inst::binary(Alu::Add, lanes, address, staged.retype(Type::UW).stride(2), start),
            Inst::mov(lanes, dst, source),
        ] {
            if scalar { self.if_any_lane(inst) } else { self.push(inst) }
        }
        self.name_scratch_surface();
    }

    /// Inactive lanes get the identity, and every lane then takes in the one 1, 2, 4 and so on before it.
    /// A register of identities lies before the lanes, so that the first ones have such a neighbour.
    pub(super) fn scan(
        &mut self,
        op: GroupOp,
        scan: Scan,
        scalar: bool,
        dst: Operand,
        source: Operand,
    ) {
        let (lanes, width) = (self.file.lanes, self.file.lanes.min(MAX_ISSUED_LANES));
        let firsts = |step: u8| (0..lanes).step_by(step.into());
        let identity = Operand::ud(op.identity(types::I32) as u32);
        let padding = self.staging(Type::UD);
        let values = padding.offset(GRF_BYTES);
        let shifted = values.from_lane(lanes);
        let shift = |this: &mut Self, by: u8| {
            for first in firsts(NARROW_LANES) {
                let from = padding.from_lane((NARROW_LANES + first).saturating_sub(by));
                this.push(Inst::mov(NARROW_LANES, shifted.from_lane(first), from).unmasked());
            }
        };
        self.push(Inst::mov(NARROW_LANES, padding, identity).unmasked());
        self.in_parts(width, |this| {
            let own = values.from_lane(this.part.first);
            this.push(Inst::mov(width, own, identity).unmasked());
            this.set(false, own, source.from_lane(this.part.first));
        });
        let (alu, ty, cond) = combining(op);
        for step in 0..lanes.ilog2() {
            shift(self, 1 << step);
            for first in firsts(width) {
                let [own, other] =
                    [values, shifted].map(|vector| vector.from_lane(first).retype(ty));
                let combine = Inst::binary(alu, width, own, other, own).unmasked();
                self.push(cond.map_or(combine, |cond| combine.with_cond(cond, SPARE_FLAG)));
            }
        }
        let result = match scan {
            Scan::Total => values.from_lane(lanes - 1).scalar(),
            Scan::Inclusive => values,
            Scan::Exclusive => {
                shift(self, 1);
                shifted
            }
        };
        self.in_parts(if scalar { lanes } else { width }, |this| {
            this.set(scalar, dst.from_lane(this.part.first), result.from_lane(this.part.first))
        });
    }
}

fn combining(op: GroupOp) -> (Alu, Type, Option<Cond>) {
    match op {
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
    }
}
