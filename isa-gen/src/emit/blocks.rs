//! Loads and stores of whole registers. They take no mask, so every lane must be active, or none.

use super::{Emitter, SPARE_FLAG};
use genlift_asm::message::{AddrSize, Legacy, LegacyOp, Lsc, LscOp, Message, Surface};
use genlift_asm::{Alu, Base, Cond, Inst, Operand, Type};

/// The most bytes in a message to the load/store cache, and in a legacy one.
const MAX_BYTES: u16 = 256;
const MAX_LEGACY_BYTES: u16 = 128;
/// The dword of a legacy header that holds an offset in a surface.
const OFFSET_DWORD: u16 = 2;

impl Emitter<'_> {
    /// `message` counts values, each of which is a dword for each lane.
    pub(super) fn block(&mut self, message: Lsc, dst: Operand, [low, data, high]: [Operand; 3]) {
        let (LscOp::LoadBlock(count) | LscOp::StoreBlock(count)) = message.op else { return };
        let (target, each) = (self.code.target, 4 * u16::from(self.lanes()));
        let most = match target.facts().lsc {
            // The two halves of a value are neighbours in memory, but not in registers.
            _ if self.lanes() < self.file.lanes => each,
            true => MAX_BYTES,
            false => MAX_LEGACY_BYTES,
        };
        let mut done = 0;
        while let left @ 1.. = u16::from(count) * each - done {
            let bytes = most.min(1 << left.ilog2());
            let offset =
                done / each * 4 * u16::from(self.file.lanes) + 4 * u16::from(self.part.first);
            self.stage_address(message.addr, [low, high], offset);
            let [dst, data] = [dst, data].map(|values| match values.is_null() {
                true => None,
                false => self.register(values.offset(done)),
            });
            let (lanes, message) = self.block_message(message, bytes);
            self.if_any_lane(Inst::send(target, lanes, message, dst, self.file.staging, data));
            done += bytes;
        }
    }

    fn block_message(&self, mut message: Lsc, bytes: u16) -> (u8, Message) {
        let (dwords, read) = ((bytes / 4) as u8, LegacyOp::UnalignedBlockRead((bytes / 16) as u8));
        message.op = match message.op {
            LscOp::StoreBlock(_) => LscOp::StoreBlock(dwords),
            _ => LscOp::LoadBlock(dwords),
        };
        let legacy = match message.surface {
            _ if self.code.target.facts().lsc => return (1, Message::Lsc(message)),
            Surface::Binding(index) => Legacy::new(read, index),
            _ => {
                let mut far = Legacy::global(read);
                far.binding = Legacy::STATELESS_COHERENT;
                far
            }
        };
        (self.narrow_lanes(), Message::Legacy(legacy))
    }

    fn stage_address(&mut self, size: AddrSize, [low, high]: [Operand; 2], offset: u16) {
        let (staged, is_far) = (self.staging(Type::UD), size == AddrSize::A64);
        let first =
            staged.at(if is_far || self.code.target.facts().lsc { 0 } else { OFFSET_DWORD });
        match low.base {
            Base::Imm(bits) => self.set(true, first, Operand::ud(bits.wrapping_add(offset.into()))),
            _ => self.scalar(Alu::Add, first, low, Operand::uw(offset)),
        }
        if is_far && offset == 0 {
            self.set(true, staged.at(1), high);
        } else if is_far {
            let carry =
                Inst::binary(Alu::Cmp, 1, staged.at(1), first.scalar(), Operand::uw(offset));
            self.push(carry.with_cond(Cond::Lt, SPARE_FLAG).unmasked());
            self.has_active_flag = false;
            let [upper, high] = [staged.at(1), high].map(|half| half.retype(Type::D));
            self.scalar(Alu::Add, upper, Operand { negate: true, ..upper.scalar() }, high);
        }
    }
}
