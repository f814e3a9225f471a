//! What only a bindless thread does: it fetches its arguments, and hands its rays on.

use super::Emitter;
use crate::payload::{ARGUMENTS_IN_GLOBALS, POINTERS_REGISTER, STACK_IDS_REGISTER, ThreadPayload};
use genlift_asm::message::{Cache, DataSize, FenceScope, Flush, Lsc, LscOp, Message};
use genlift_asm::{Alu, Arf, Inst, Operand, Sfid, Type};

/// In `sr0.0`: the slice, and the dual subslice within it.
const SUBSLICE_SHIFT: u32 = 9;
const SUBSLICE_MASK: u32 = 0x1f;
/// In place of the globals' address, it makes a spawn a release.
const RELEASE: u32 = 1;

impl Emitter<'_> {
    fn global_pointer(&self) -> Operand {
        self.grf(POINTERS_REGISTER, Type::UD)
    }

    /// The globals do not straddle a 4 GiB boundary, so nothing carries.
    pub(super) fn fetch_arguments(&mut self, payload: &ThreadPayload) {
        let load = Lsc::global(LscOp::LoadBlock(8), DataSize::D32).cached(Cache::Cached);
        for &index in &payload.registers_read {
            let first = payload.data_start() + index;
            let (to, offset) = (
                self.grf(first, Type::UD),
                ARGUMENTS_IN_GLOBALS + u16::from(index) * self.payload.register_bytes(),
            );
            self.scalar(Alu::Add, to, self.global_pointer().scalar(), Operand::uw(offset));
            self.push(Inst::mov(1, to.at(1), self.global_pointer().at(1).scalar()).unmasked());
            self.send(load, true, to, to, Operand::NONE);
        }
    }

    pub(super) fn subslice(&mut self, dst: Operand) {
        self.scalar(
            Alu::Shr,
            dst,
            Operand::arf(Arf::State, 0, Type::UD).scalar(),
            Operand::ud(SUBSLICE_SHIFT),
        );
        self.scalar(Alu::And, dst, dst.scalar(), Operand::ud(SUBSLICE_MASK));
    }

    /// The next shader must see this one's stores.
    fn begin_header(&mut self) -> Operand {
        self.wait_for_fence(Sfid::Ugm, FenceScope::Local, Flush::None);
        let header = self.staging(Type::UD);
        self.push(Inst::mov(8, header, Operand::ud(0)).unmasked());
        header
    }

    fn hand_on(&mut self, message: Message, payload: Option<u8>) {
        self.push(Inst::send(
            self.code.target,
            self.lanes(),
            message,
            None,
            self.file.staging,
            payload,
        ));
    }

    pub(super) fn trace_ray(&mut self, requests: Operand) {
        let header = self.begin_header();
        self.push(Inst::mov(2, header, self.global_pointer()).unmasked());
        self.hand_on(Message::TraceRay, self.register(requests));
    }

    /// A release needs a second payload too, though nothing reads it: the thread's own will do.
    pub(super) fn spawn(&mut self, records: Operand) {
        let header = self.begin_header();
        self.push(match self.register(records) {
            Some(_) => Inst::mov(2, header, self.global_pointer()).unmasked(),
            None => Inst::mov(1, header, Operand::ud(RELEASE)).unmasked(),
        });
        self.push(
            Inst::mov(
                8,
                header.offset(self.payload.register_bytes()),
                self.grf(STACK_IDS_REGISTER, Type::UD),
            )
            .unmasked(),
        );
        self.hand_on(Message::BindlessSpawn, self.register(records).or(Some(0)));
    }
}
