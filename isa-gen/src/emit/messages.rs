//! Messages, and the sequences around them.

use super::thread::header;
use super::{Emitter, SPARE_FLAG};
use crate::hardware::SCRATCH_DESCRIPTOR;
use crate::mir::{Arg, Place};
use genlift_asm::message::{
    DataSize, FenceScope, Flush, LegacyOp, Lsc, LscOp, Message, Sample, SampleOp, Surface,
};
use genlift_asm::{Alu, Cond, Inst, Operand, PredMode, Sfid, SyncFn, Type, Workaround};
use genlift_dialect::{Fence, Scope};

/// The byte of `r0` that holds the number of threads in the group, and the two bytes of a barrier
/// message that want it: as producers and as consumers.
const GROUP_THREADS_BYTE: u16 = 11;
const BARRIER_COUNTS_BYTE: u16 = 10;
/// In `r0.2`, on a target whose barriers have ids instead.
const BARRIER_ID_MASK: u32 = 0x7f00_0000;

impl Emitter<'_> {
    /// Emits an unmasked instruction that must not happen in a block with no lane, which a fused
    /// EU can run (Wa_1407528679).
    pub(super) fn if_any_lane(&mut self, inst: Inst) {
        if !self.may_be_empty || !self.code.target.facts().fused_eus {
            return self.push(inst.unmasked());
        }
        if !self.has_active_flag {
            let same = Arg::new(Place::Header(0)).typed(Type::UW);
            self.test_lanes(Cond::Eq, same, same);
            self.has_active_flag = true;
        }
        let any = match self.file.lanes {
            8 => PredMode::Any8,
            16 => PredMode::Any16,
            _ => PredMode::Any32,
        };
        if matches!(inst.op, genlift_asm::Op::Send(_)) && !inst.dst.is_null() {
            self.code.forget_read_operands();
        }
        self.push(inst.unmasked().predicated_by(SPARE_FLAG, any, false));
    }

    pub(super) fn send(
        &mut self,
        message: Lsc,
        scalar: bool,
        dst: Operand,
        addresses: Operand,
        data: Operand,
    ) {
        let (target, lanes) = (self.code.target, if scalar { 1 } else { self.lanes() });
        let send = match target.facts().lsc {
            true => Inst::send(
                target,
                lanes,
                Message::Lsc(message),
                self.register(dst),
                self.register(addresses).unwrap_or_default(),
                self.register(data),
            ),
            false => self.legacy_send(message, lanes, dst, addresses, data),
        };
        if scalar { self.if_any_lane(send) } else { self.push(send) }
    }

    pub(super) fn spill(&mut self, from: Operand, slot: u32) {
        self.access_spill_slot(LscOp::Store(1), slot, Operand::NONE, from);
    }

    pub(super) fn fill(&mut self, to: Operand, slot: u32) {
        self.access_spill_slot(LscOp::Load(1), slot, to, Operand::NONE);
    }

    /// A block message would be cheaper, but would also move the dwords of lanes that are elsewhere.
    fn access_spill_slot(&mut self, op: LscOp, slot: u32, dst: Operand, data: Operand) {
        let (addresses, start) =
            (self.staging(Type::UD), Operand::ud(4 * u32::from(self.file.lanes) * slot));
        self.push(Inst::binary(Alu::Add, self.lanes(), addresses, self.lane_offsets(), start));
        self.add_scratch_base(addresses);
        let message = Lsc::buffer(op, DataSize::D32, Surface::State(SCRATCH_DESCRIPTOR));
        self.send(message, false, dst, addresses, data);
    }

    /// The sampler reports a buffer surface's size in bytes as its width.
    pub(super) fn buffer_size(&mut self, binding: u8, dst: Operand) {
        const CHANNELS: u8 = 4;
        let (response, payload) = (self.file.staging, self.file.staging + CHANNELS);
        let (target, lanes) = (self.code.target, self.narrow_lanes());
        let query = Message::Sample(Sample::new(SampleOp::ResInfo, binding, 0, 1));
        self.fill_register(self.grf(payload, Type::UD), Operand::ud(0));
        self.if_any_lane(Inst::send(target, lanes, query, Some(response), payload, None));
        self.push(Inst::mov(1, dst, self.staging(Type::UD)).unmasked());
    }

    pub(super) fn fence(&mut self, fence: Fence) {
        let facts = self.code.target.facts();
        // A group shares one L1, but not the caches behind typed messages.
        let flushes = !matches!(fence, Fence::Local | Fence::Global(Scope::Workgroup));
        // What an acquire has read must arrive before the flush. Wa_14014063774 wants the same
        // before a fence on local memory.
        if flushes || fence == Fence::Local && facts.lsc {
            self.push(Inst::sync(SyncFn::AllWrite));
        }
        let device = if facts.xe2_encoding { FenceScope::Gpu } else { FenceScope::Tile };
        match fence {
            _ if !facts.lsc && flushes => self.legacy_fence(LegacyOp::FlushingFence, false),
            _ if !facts.lsc => self.legacy_fence(LegacyOp::Fence, fence == Fence::Local),
            Fence::Local => self.wait_for_fence(Sfid::Slm, FenceScope::Group, Flush::None),
            Fence::Image(_) => {
                for _ in 0..=u8::from(facts.needs(Workaround::ImageFenceTwice)) {
                    self.wait_for_fence(Sfid::Tgm, device, Flush::Evict);
                }
            }
            _ if flushes => self.wait_for_fence(Sfid::Ugm, device, Flush::Evict),
            _ if facts.needs(Workaround::FenceKeepsScope) => {
                self.wait_for_fence(Sfid::Ugm, FenceScope::Group, Flush::NoneKeepingScope)
            }
            _ => self.wait_for_fence(Sfid::Ugm, FenceScope::Group, Flush::None),
        }
        if matches!(fence, Fence::Image(_)) && !facts.reads_every_format {
            self.await_fence(8, Message::FlushSampler);
        }
    }

    pub(super) fn wait_for_fence(&mut self, unit: Sfid, scope: FenceScope, flush: Flush) {
        self.await_fence(1, Message::Fence { unit, scope, flush });
    }

    /// The response holds nothing, but reading it makes the scoreboard wait for the fence.
    pub(super) fn await_fence(&mut self, lanes: u8, fence: Message) {
        self.if_any_lane(Inst::send(
            self.code.target,
            lanes,
            fence,
            Some(self.file.staging),
            0,
            None,
        ));
        self.push(Inst::mov(8, Operand::null(Type::UD), self.staging(Type::UD)).unmasked());
    }

    pub(super) fn barrier(&mut self) {
        let (request, facts) = (self.staging(Type::UD), self.code.target.facts());
        if facts.barrier_counts_threads {
            let threads = self.grf(0, Type::UB).at(GROUP_THREADS_BYTE).scalar();
            self.fill_register(request, Operand::ud(0));
            if facts.barrier_bits != 0 {
                self.set(
                    true,
                    request.at(BARRIER_COUNTS_BYTE / 4),
                    Operand::ud(facts.barrier_bits),
                );
            }
            self.push(
                Inst::mov(2, request.retype(Type::UB).at(BARRIER_COUNTS_BYTE), threads).unmasked(),
            );
        } else {
            self.push(
                Inst::binary(Alu::And, 8, request, header(2), Operand::ud(BARRIER_ID_MASK))
                    .unmasked(),
            );
        }
        self.if_any_lane(Inst::send(
            self.code.target,
            1,
            Message::Barrier,
            None,
            self.file.staging,
            None,
        ));
        // `sync` takes no predicate: Intel's assembler drops one.
        let mut wait = Inst::sync(SyncFn::Barrier).unmasked();
        if facts.xe2_encoding {
            // The barrier's number.
            wait.src[0] = Operand::ud(0);
        }
        self.push(wait);
    }
}
