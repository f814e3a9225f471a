//! How a thread starts and ends.

use super::Emitter;
use crate::functions::Functions;
use crate::hardware::SCRATCH_DESCRIPTOR;
use crate::mir::{self, Op, Place};
use crate::payload::THREAD_NUMBER_BYTE;
use genlift_asm::message::{
    Cache, DataSize, FenceScope, Flush, Legacy, LegacyOp, Lsc, LscOp, Message, Surface,
};
use genlift_asm::{Alu, Base, Cond, Flag, Inst, Operand, Sfid, Type, Workaround};

/// In `r0.0`: the address of the payload that is not pushed into registers.
const INDIRECT_DATA_MASK: u32 = !63;
/// In `r0.5`: the offset of the scratch surface's state, and how far a descriptor has it shifted.
const SCRATCH_STATE_MASK: u32 = !0x3ff;
const SCRATCH_STATE_SHIFT: u32 = 4;
/// In `cr0.0`: keep subnormals of every float type.
const KEEP_SUBNORMALS: u32 = 0x4c0;
/// And from Xe2 on, those of the matrix engine.
const KEEP_MATRIX_SUBNORMALS: u32 = 1 << 30;
/// The dword of a legacy block read's header that holds the offset.
const OFFSET_DWORD: u16 = 2;
/// The most bytes of the payload that one message loads.
const LOADED_BYTES: u16 = 128;

pub(super) fn header(dword: u16) -> Operand {
    Operand::new(Base::Grf(0), Type::UD).at(dword).scalar()
}

/// A write that bypasses L1 and has no response.
fn is_unconfirmed(inst: &mir::Inst) -> bool {
    let bypasses_l1 = |message: Lsc| {
        message.unit == Sfid::Ugm
            && (matches!(message.op, LscOp::Atomic(_)) || message.cache == Cache::L3Only)
    };
    matches!(inst.op, Op::Send(message) if bypasses_l1(message)) && inst.dst.place == Place::Null
}

impl Emitter<'_> {
    fn last_register(&self) -> u8 {
        (self.payload.mode.registers - 1) as u8
    }

    /// Where the request for a part of the payload has its address.
    fn payload_offset(&self) -> Operand {
        let dword = if self.code.target.facts().legacy_port { OFFSET_DWORD } else { 0 };
        self.grf(self.last_register(), Type::UD).at(dword)
    }

    pub(super) fn start_thread(&mut self, functions: &Functions) {
        let facts = self.code.target.facts();
        if self.payload.is_bindless {
            self.fetch_arguments(self.payload);
        } else if !facts.pushed_payload {
            self.load_payload();
        }
        // Wa_14015360517 wants an unmasked instruction first, which this is too.
        if self.code.insts.len() == self.code.second_entry.unwrap_or(0)
            || functions.insts().any(mir::Inst::computes_floats)
        {
            let more = facts.more_matrix_types && functions.has(|op| matches!(op, Op::Product(_)));
            let mode = KEEP_SUBNORMALS | if more { KEEP_MATRIX_SUBNORMALS } else { 0 };
            self.scalar(Alu::Or, Operand::control(), Operand::control(), Operand::ud(mode));
        }
        if self.code.scratch_bytes > 0 || functions.has(|op| op == Op::LaneIndex) {
            let offsets = self.lane_offsets();
            self.push(Inst::mov(8, offsets, Operand::imm(0x7654_3210, Type::V)).unmasked());
            self.push(Inst::binary(Alu::Add, 8, offsets.at(8), offsets, Operand::uw(8)).unmasked());
            self.push(Inst::binary(Alu::Shl, 16, offsets, offsets, Operand::uw(2)).unmasked());
            if self.file.lanes > 16 {
                self.push(
                    Inst::binary(Alu::Add, 16, offsets.at(16), offsets, Operand::uw(4 * 16))
                        .unmasked(),
                );
            }
        }
        if facts.scratch_surface {
            self.name_scratch_surface();
        } else if self.code.scratch_bytes > 0 {
            self.find_scratch_base();
        }
    }

    /// The hardware pushes only `r0` and one register of arguments. The thread loads the rest.
    fn load_payload(&mut self) {
        let payload = self.payload;
        let loaded = payload.data_registers().saturating_sub(1);
        let offset = self.payload_offset();
        if payload.local_id_axes > 0 {
            // Each thread's ids follow the arguments in memory.
            let number = self.staging(Type::UD);
            let per_thread =
                u16::from(payload.local_id_registers()) * self.payload.register_bytes();
            self.point_at_payload();
            self.set(true, number, self.grf(0, Type::UB).at(THREAD_NUMBER_BYTE).scalar());
            if payload.indirect_bytes() > 0 {
                self.scalar(Alu::Add, offset, offset, Operand::uw(payload.indirect_bytes()));
            }
            self.push(
                Inst::ternary(Alu::Mad, 1, offset, [offset, number, Operand::uw(per_thread)])
                    .unmasked(),
            );
            if payload.data_registers() > 0 {
                let inline = self.grf(payload.data_start(), Type::UD);
                self.push(Inst::mov(8, inline, self.grf(1, Type::UD)).unmasked());
            }
            self.read_payload(1, payload.local_id_axes * payload.word_registers());
            self.code.second_entry = Some(self.code.insts.len());
        }
        if loaded > 0 {
            self.point_at_payload();
            self.read_payload(payload.data_start() + 1, loaded);
        }
    }

    fn point_at_payload(&mut self) {
        let request = self.grf(self.last_register(), Type::UD);
        if self.code.target.facts().legacy_port {
            self.fill_register(request, Operand::ud(0));
        }
        self.scalar(Alu::And, self.payload_offset(), header(0), Operand::ud(INDIRECT_DATA_MASK));
    }

    fn read_payload(&mut self, mut first: u8, mut count: u8) {
        let (offset, target, size) =
            (self.payload_offset(), self.code.target, self.payload.register_bytes());
        while count > 0 {
            let registers = (1 << count.ilog2()).min((LOADED_BYTES / size) as u8);
            let (lanes, read) = if target.facts().legacy_port {
                let op = LegacyOp::UnalignedBlockRead(2 * registers);
                (8, Message::Legacy(Legacy::new(op, Legacy::STATELESS)))
            } else {
                let op = LscOp::LoadBlock(registers * self.narrow_lanes());
                let mut read =
                    Lsc::buffer(op, DataSize::D32, Surface::Binding(Legacy::STATELESS_COHERENT));
                read.is_constant = true;
                (1, Message::Lsc(read.cached(Cache::Cached)))
            };
            self.push(
                Inst::send(target, lanes, read, Some(first), self.last_register(), None).unmasked(),
            );
            (first, count) = (first + registers, count - registers);
            if count > 0 {
                self.scalar(
                    Alu::Add,
                    offset,
                    offset,
                    Operand::uw(u16::from(registers) * self.payload.register_bytes()),
                );
            }
        }
    }

    pub(super) fn name_scratch_surface(&mut self) {
        if self.code.scratch_bytes > 0 && self.code.target.facts().scratch_surface {
            let state = self.staging(Type::UD);
            let descriptor = Operand::address(Type::UD).at(SCRATCH_DESCRIPTOR.into());
            self.scalar(Alu::And, state, header(5), Operand::ud(SCRATCH_STATE_MASK));
            self.scalar(Alu::Shr, descriptor, state, Operand::ud(SCRATCH_STATE_SHIFT));
        }
    }

    /// Wa_1807084924 and Wa_14010017096.
    fn tidy_up(&mut self, functions: &Functions) {
        let writes = |is_local: bool| {
            functions.has(|op| match op {
                Op::Send(message) => {
                    matches!(message.op, LscOp::Store(_) | LscOp::Atomic(_))
                        && (message.unit == Sfid::Slm) == is_local
                }
                op => matches!(op, Op::Typed(..) | Op::ImageBlock(..)) && !is_local,
            })
        };
        for is_local in [false, true] {
            if writes(is_local) || !is_local && self.code.spill_bytes > 0 {
                self.legacy_fence(LegacyOp::Fence, is_local);
            }
        }
        if functions.has(|op| op == Op::MulHigh) {
            self.push(Inst::mov(16, Operand::acc(Type::F), Operand::f(0.0)).unmasked());
        }
    }

    pub(super) fn end_thread(&mut self, functions: &Functions) {
        self.may_be_empty = false;
        let facts = self.code.target.facts();
        if facts.tidy_end {
            self.tidy_up(functions);
        } else if facts.needs(Workaround::FenceBeforeEnd)
            && functions.specials.iter().any(is_unconfirmed)
        {
            self.wait_for_fence(Sfid::Ugm, FenceScope::Tile, Flush::NoneKeepingScope);
        }
        self.fill_register(self.grf(self.last_register(), Type::UD), self.grf(0, Type::UD));
        if facts.needs(Workaround::ReadBeforeEnd) && self.payload.mode.is_large() {
            for any in [self.grf(1, Type::W), self.grf(1, Type::F).at(4)] {
                let csel = Inst::ternary(Alu::Csel, 4, any, [any; 3]);
                self.push(csel.with_cond(Cond::Eq, Flag::F00).unmasked());
            }
        }
        let lanes = if facts.xe2_encoding { 1 } else { 8 };
        self.push(
            Inst::send(
                self.code.target,
                lanes,
                Message::EndOfThread,
                None,
                self.last_register(),
                None,
            )
            .unmasked(),
        );
        if facts.needs(Workaround::NopAfterEnd) {
            self.push(Inst::nop());
        }
    }
}
