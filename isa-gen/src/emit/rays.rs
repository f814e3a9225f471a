//! Tracing rays and handing them on, and a bindless thread's arguments.

use super::Emitter;
use crate::payload::{ARGUMENTS_IN_GLOBALS, POINTERS_REGISTER, STACK_IDS_REGISTER, ThreadPayload};
use genlift_asm::message::{Cache, DataSize, FenceScope, Flush, Lsc, LscOp, Message};
use genlift_asm::{Alu, Arf, Inst, Operand, Sfid, Type, Workaround};

/// In `sr0.0`: the slice, and the dual subslice within it.
const SUBSLICE_SHIFT: u32 = 9;
const SUBSLICE_MASK: u32 = 0x1f;
/// From Xe2 on, that is in `msg0.0`.
const CORE_MASK: u32 = 0xff;
/// A subslice has 2,048 synchronous stacks. A thread's first is made of these bits of `sr0.0`, each
/// moved up so far.
const SYNC_STACKS_SHIFT: u32 = 11;
const DG2_THREAD_FIELDS: [(u32, u32); 3] = [(0x7, 4), (0xb0, 3), (0x100, 1)];
const XE2_THREAD_FIELD: (u32, u32) = (0x77, 4);
const XE3_THREAD_FIELD: (u32, u32) = (0x7f, 4);
const SYNCHRONOUS_DWORD: u16 = 4;
/// In place of the globals' address, it makes a spawn a release.
const RELEASE: u32 = 1;

fn first_dword(register: Arf) -> Operand {
    Operand::arf(register, 0, Type::UD).scalar()
}

impl Emitter<'_> {
    fn global_pointer(&self) -> Operand {
        self.grf(POINTERS_REGISTER, Type::UD)
    }

    /// The globals do not straddle a 4 GiB boundary, so nothing carries.
    pub(super) fn fetch_arguments(&mut self, payload: &ThreadPayload) {
        let block = LscOp::LoadBlock(payload.narrow_lanes());
        let load = Lsc::global(block, DataSize::D32).cached(Cache::Cached);
        for &index in &payload.registers_read {
            let first = payload.data_start() + index;
            let (to, offset) = (
                self.grf(first, Type::UD),
                ARGUMENTS_IN_GLOBALS + u16::from(index) * self.payload.register_bytes(),
            );
            let needs_room = self.code.target.facts().needs(Workaround::ResponseApart);
            let address = if needs_room { self.staging(Type::UD) } else { to };
            self.scalar(Alu::Add, address, self.global_pointer().scalar(), Operand::uw(offset));
            self.push(Inst::mov(1, address.at(1), self.global_pointer().at(1).scalar()).unmasked());
            self.send(load, true, to, address, Operand::NONE);
        }
    }

    pub(super) fn subslice(&mut self, dst: Operand) {
        if self.code.target.facts().xe2_encoding {
            return self.scalar(Alu::And, dst, first_dword(Arf::Message), Operand::ud(CORE_MASK));
        }
        self.scalar(Alu::Shr, dst, first_dword(Arf::State), Operand::ud(SUBSLICE_SHIFT));
        self.scalar(Alu::And, dst, dst.scalar(), Operand::ud(SUBSLICE_MASK));
    }

    pub(super) fn first_sync_stack(&mut self, dst: Operand) {
        let facts = self.code.target.facts();
        let fields: &[_] = match (facts.xe2_encoding, facts.wide_rays) {
            (false, _) => &DG2_THREAD_FIELDS,
            (true, false) => &[XE2_THREAD_FIELD],
            (true, true) => &[XE3_THREAD_FIELD],
        };
        let (state, part) = (self.staging(Type::UD), self.staging(Type::UD).at(1));
        self.push(Inst::mov(1, state, first_dword(Arf::State)).unmasked());
        self.subslice(dst);
        self.scalar(Alu::Shl, dst, dst.scalar(), Operand::ud(SYNC_STACKS_SHIFT));
        for &(mask, shift) in fields {
            self.scalar(Alu::And, part, state.scalar(), Operand::ud(mask));
            self.scalar(Alu::Shl, part, part.scalar(), Operand::ud(shift));
            self.scalar(Alu::Or, dst, dst.scalar(), part.scalar());
        }
    }

    /// The response holds nothing that is needed, but reading it waits for the traversal.
    pub(super) fn trace_query(&mut self, requests: Operand, globals: [Operand; 2]) {
        let (header, staging) = (self.begin_header(), self.file.staging);
        let dwords = [(0, globals[0]), (1, globals[1]), (SYNCHRONOUS_DWORD, Operand::ud(1))];
        for (dword, value) in dwords {
            self.push(Inst::mov(1, header.at(dword), value).unmasked());
        }
        let (target, lanes, data) = (self.code.target, self.lanes(), self.register(requests));
        self.push(Inst::send(target, lanes, Message::TraceRay, Some(staging + 1), staging, data));
        self.push(
            Inst::mov(8, Operand::null(Type::UD), self.grf(staging + 1, Type::UD)).unmasked(),
        );
    }

    /// The traversal unit and the next shader must see this one's stores.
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
