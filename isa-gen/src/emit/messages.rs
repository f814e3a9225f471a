//! Messages, and the sequences around them.

use super::thread::header;
use super::{ACTIVE, Emitter};
use crate::select::SCRATCH_DESCRIPTOR;
use genlift_asm::message::{
    DataSize, FenceScope, Flush, Lsc, LscOp, Message, Sample, SampleOp, Surface,
};
use genlift_asm::{Alu, Base, Cond, Flag, GRF_BYTES, Inst, Operand, PredMode, Sfid, SyncFn, Type};
use genlift_dialect::{Fence, Scope};

/// The byte of `r0` that holds the number of threads in the group, and the two bytes of a barrier
/// message that want it: as producers and as consumers.
const GROUP_THREADS_BYTE: u16 = 11;
const BARRIER_COUNTS_BYTE: u16 = 10;

pub(super) fn register(operand: Operand) -> Option<u8> {
    if let Base::Grf(byte) = operand.base { Some((byte / GRF_BYTES) as u8) } else { None }
}

impl Emitter<'_> {
    /// Sets `flag` in the active lanes where `x` compares to `y` as `cond`, and clears the rest.
    pub(super) fn set_flag(&mut self, flag: Flag, cond: Cond, x: Operand, y: Operand) {
        self.push(Inst::mov(1, Operand::flag(flag), Operand::uw(0)).unmasked());
        self.push(
            Inst::binary(Alu::Cmp, self.lanes(), Operand::null(Type::UD), x, y)
                .with_cond(cond, flag),
        );
    }

    /// Emits an unmasked instruction that must not happen in a block with no lane, which a fused
    /// EU can run (Wa_1407528679).
    pub(super) fn if_any_lane(&mut self, inst: Inst) {
        if !self.may_be_empty {
            return self.push(inst.unmasked());
        }
        if !std::mem::replace(&mut self.has_active_flag, true) {
            self.set_flag(ACTIVE, Cond::Eq, header(0), header(0));
        }
        let any = if self.lanes() == 8 { PredMode::Any8 } else { PredMode::Any16 };
        self.push(inst.unmasked().predicated_by(ACTIVE, any, false));
    }

    pub(super) fn send(
        &mut self,
        message: Lsc,
        scalar: bool,
        dst: Operand,
        addresses: Operand,
        data: Operand,
    ) {
        let lanes = if scalar { 1 } else { self.lanes() };
        let addresses = register(addresses).unwrap_or_default();
        let send = Inst::send(
            self.code.target,
            lanes,
            Message::Lsc(message),
            register(dst),
            addresses,
            register(data),
        );
        if scalar { self.if_any_lane(send) } else { self.push(send) }
    }

    pub(super) fn spill(&mut self, from: u8, slot: u32) {
        self.access_spill_slot(LscOp::Store(1), slot, Operand::NONE, Operand::grf(from, Type::UD));
    }

    pub(super) fn fill(&mut self, to: u8, slot: u32) {
        self.access_spill_slot(LscOp::Load(1), slot, Operand::grf(to, Type::UD), Operand::NONE);
    }

    /// A block message would be cheaper, but would also move the dwords of lanes that are elsewhere.
    fn access_spill_slot(&mut self, op: LscOp, slot: u32, dst: Operand, data: Operand) {
        let (addresses, start) =
            (self.staging(Type::UD), Operand::ud(4 * u32::from(self.lanes()) * slot));
        self.push(Inst::binary(Alu::Add, self.lanes(), addresses, self.lane_offsets(), start));
        let message = Lsc::buffer(op, DataSize::D32, Surface::State(SCRATCH_DESCRIPTOR));
        self.send(message, false, dst, addresses, data);
    }

    /// The sampler reports a buffer surface's size in bytes as its width.
    pub(super) fn buffer_size(&mut self, binding: u8, dst: Operand) {
        let (at, staged) = (self.file.staging, self.staging(Type::UD));
        let query = Message::Sample(Sample::new(SampleOp::ResInfo, binding, 0, 1));
        self.push(Inst::mov(8, staged, Operand::ud(0)).unmasked());
        self.if_any_lane(Inst::send(self.code.target, 8, query, Some(at), at, None));
        self.push(Inst::mov(1, dst, staged).unmasked());
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        match fence {
            Fence::Local => {
                // Wa_14014063774.
                self.push(Inst::sync(SyncFn::AllWrite));
                self.wait_for_fence(Sfid::Slm, FenceScope::Group, Flush::None);
            }
            Fence::Image(Scope::Workgroup) => {
                self.wait_for_fence(Sfid::Tgm, FenceScope::Group, Flush::NoneKeepingScope)
            }
            Fence::Image(_) => self.wait_for_fence(Sfid::Tgm, FenceScope::Tile, Flush::Evict),
            // A group shares one L1.
            Fence::Global(Scope::Workgroup) => {
                self.wait_for_fence(Sfid::Ugm, FenceScope::Group, Flush::NoneKeepingScope)
            }
            _ => self.wait_for_fence(Sfid::Ugm, FenceScope::Tile, Flush::Evict),
        }
    }

    /// The response holds nothing, but reading it makes the scoreboard wait for the fence.
    pub(super) fn wait_for_fence(&mut self, unit: Sfid, scope: FenceScope, flush: Flush) {
        let fence = Message::Fence { unit, scope, flush };
        self.if_any_lane(Inst::send(self.code.target, 1, fence, Some(self.file.staging), 0, None));
        self.push(Inst::mov(8, Operand::null(Type::UD), self.staging(Type::UD)).unmasked());
    }

    pub(super) fn barrier(&mut self) {
        let threads = Operand::grf(0, Type::UB).at(GROUP_THREADS_BYTE).scalar();
        self.push(Inst::mov(8, self.staging(Type::UD), Operand::ud(0)).unmasked());
        self.push(Inst::mov(2, self.staging(Type::UB).at(BARRIER_COUNTS_BYTE), threads).unmasked());
        self.if_any_lane(Inst::send(
            self.code.target,
            1,
            Message::Barrier,
            None,
            self.file.staging,
            None,
        ));
        // `sync` takes no predicate: Intel's assembler drops one.
        self.push(Inst::sync(SyncFn::Barrier).unmasked());
    }
}
