//! Products of matrices, and the moves that pack their factors.
//!
//! Either every lane is active or none is, so a mask only keeps these out of an empty block.

use super::Emitter;
use crate::mir::{self, Arg};
use genlift_asm::message::{Message, Rectangle};
use genlift_asm::{Base, Dpas, Inst, Operand, Type, Workaround};

/// So many lanes of any part lie in one half of a thread, and start where Xe2 can pack them.
const MOVED_LANES: u8 = 16;

impl Emitter<'_> {
    /// `dpas` may have more rows than one instruction gives.
    pub(super) fn product(&mut self, dpas: Dpas, dst: Operand, [c, b, a]: [Operand; 3]) {
        let (target, size) = (self.code.target, self.payload.register_bytes());
        let previous = self.last_factor.replace(b.base);
        if previous.is_none()
            && self.may_be_empty
            && target.facts().needs(Workaround::WaitAfterIndirect)
        {
            // Wa_16012061344: after a branch, the engine may reuse a B that it has not read.
            self.push(Inst::mov(self.narrow_lanes(), b, b));
        }
        let may_be_stale = previous.is_none_or(|base: Base| base == b.base);
        let is_cut = may_be_stale && target.facts().needs(Workaround::FreshMatrix);
        let most =
            if is_cut && dpas.rows >= Dpas::MAX_ROWS { Dpas::MAX_ROWS / 2 } else { Dpas::MAX_ROWS };
        for first in (0..dpas.rows).step_by(most.into()) {
            let part = Dpas::new(most.min(dpas.rows - first), dpas.a, dpas.b);
            let [dst, c] = [dst, c].map(|sums| sums.offset(u16::from(first) * size));
            let a = a.offset(u16::from(first) * dpas.row_bytes());
            self.push(Inst::dpas(target, part, dst, [c, b, a]));
        }
    }

    pub(super) fn rectangle(&mut self, rectangle: Rectangle, [dst, header, data]: [Operand; 3]) {
        let [dst, header, data] = [dst, header, data].map(|operand| self.register(operand));
        let (target, message) = (self.code.target, Message::Rectangle(rectangle));
        self.push(Inst::send(target, 1, message, dst, header.unwrap_or_default(), data));
    }

    /// Packed elements of `ty`, from number `first` on among the bytes of all the lanes of `arg`.
    fn stream(&self, arg: Arg, ty: Type, first: u16) -> Operand {
        let lane = (first * u16::from(ty.bytes()) / 4) as u8;
        let dwords = arg.lanes().map(|reg| self.file.view(lane).operand(reg, Type::UD));
        Operand::new(dwords.map_or(Base::Null, |it| it.base), ty)
    }

    pub(super) fn slice(&mut self, inst: &mir::Inst, lanes: u8, part: u8) {
        let source = inst.src[0];
        self.in_parts(lanes.min(MOVED_LANES), |this| {
            let first = u16::from(part) * u16::from(lanes) + u16::from(this.part.first % lanes);
            this.set(false, this.operand(inst.dst), this.stream(source, source.ty, first));
        });
    }

    pub(super) fn join(&mut self, inst: &mir::Inst, part: u8) {
        let [source, _, rest] = inst.src;
        if rest != Arg::NULL && self.operand(rest) != self.operand(inst.dst) {
            self.in_parts(self.issued_lanes(), |this| {
                this.set(false, this.operand(inst.dst), this.operand(rest));
            });
        }
        self.in_parts(MOVED_LANES, |this| {
            let first = u16::from(part) * u16::from(this.file.lanes) + u16::from(this.part.first);
            this.set(false, this.stream(inst.dst, source.ty, first), this.operand(source));
        });
    }
}
