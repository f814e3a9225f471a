//! Memory accesses on a target with no load/store cache, through the legacy data port.

use super::Emitter;
use super::thread::header;
use genlift_asm::message::{AddrSize, DataSize, Legacy, LegacyOp, Lsc, LscOp, Message, Surface};
use genlift_asm::{Alu, Inst, Operand, Sfid, Type};

/// In `r0.5`: the stateless address of the thread's scratch memory.
const SCRATCH_BASE_MASK: u32 = !0x3ff;

/// The offsets of `count` dwords for four lanes. A spare lane repeats the last, since it must not
/// read past them. A destination of dwords takes every second element of a vector.
fn dword_offsets(count: u8) -> Operand {
    let offsets = [0, 1, 2, 3].map(|lane: u8| 4 * lane.min(count - 1));
    Operand::imm(u32::from_le_bytes(offsets), Type::UV)
}

/// The message that does what `message` describes.
fn translate(message: Lsc) -> Legacy {
    let (channels, bytes) = (|count: u8| (1 << count) - 1, message.data.memory_bytes());
    let is_far = message.addr == AddrSize::A64;
    let op = match (message.op, message.data) {
        (LscOp::Atomic(op), DataSize::D64) => LegacyOp::QwordAtomic(op),
        (LscOp::Atomic(op), _) => LegacyOp::Atomic(op),
        (LscOp::Load(count), DataSize::D32) => LegacyOp::Read(channels(count)),
        (LscOp::Store(count), DataSize::D32) => LegacyOp::Write(channels(count)),
        (LscOp::Store(_), _) => LegacyOp::ByteWrite(bytes),
        (LscOp::LoadBlock(_), _) if is_far => LegacyOp::DwordRead(1),
        _ => LegacyOp::ByteRead(bytes),
    };
    match message.surface {
        // As Intel's compiler does, for memory that is shared with the host.
        _ if is_far => {
            let mut far = Legacy::global(op);
            far.binding = Legacy::STATELESS_COHERENT;
            far
        }
        _ if message.unit == Sfid::Slm => Legacy::new(op, Legacy::LOCAL),
        Surface::Binding(index) => Legacy::new(op, index),
        _ => Legacy::new(op, Legacy::STATELESS),
    }
}

impl Emitter<'_> {
    pub(super) fn legacy_send(
        &mut self,
        message: Lsc,
        mut lanes: u8,
        dst: Operand,
        mut addresses: Operand,
        mut data: Operand,
    ) -> Inst {
        match message.op {
            // There is no block of single dwords, so a lane fetches each.
            LscOp::LoadBlock(count) => {
                lanes = count.next_power_of_two();
                if lanes > 1 {
                    let (first, offsets) = (addresses.scalar(), dword_offsets(count));
                    addresses = dst.stride(1);
                    self.push(Inst::binary(Alu::Add, lanes, addresses, first, offsets).unmasked());
                }
            }
            // Eight lanes' two operands lie a SIMD16 component apart, and must be adjacent.
            LscOp::Atomic(op)
                if op.operands() == 2 && lanes < self.file.lanes.min(self.issued_lanes()) =>
            {
                let each = u16::from(
                    Message::Lsc(message)
                        .lengths_on(self.code.target, self.narrow_lanes())
                        .response,
                );
                let (from, to) = (data.stride(1), self.staging(Type::UD));
                for index in 0..2 * each {
                    let source =
                        from.offset((index + index / each * each) * self.payload.register_bytes());
                    self.push(
                        Inst::mov(
                            self.narrow_lanes(),
                            to.offset(index * self.payload.register_bytes()),
                            source,
                        )
                        .unmasked(),
                    );
                }
                data = to;
            }
            _ => {}
        }
        let addresses = self.register(addresses).unwrap_or_default();
        Inst::send(
            self.code.target,
            lanes,
            Message::Legacy(translate(message)),
            self.register(dst),
            addresses,
            self.register(data),
        )
    }

    /// Only the messages for bytes take any address.
    pub(super) fn send_bytes(
        &mut self,
        message: Lsc,
        dst: Operand,
        addresses: Operand,
        data: Operand,
    ) {
        let (mut legacy, bytes) = (translate(message), message.data.memory_bytes());
        legacy.op = match message.op {
            LscOp::Store(_) => LegacyOp::ByteWrite(bytes),
            _ => LegacyOp::ByteRead(bytes),
        };
        let (message, addresses) =
            (Message::Legacy(legacy), self.register(addresses).unwrap_or_default());
        let target = self.code.target;
        self.push(Inst::send(
            target,
            self.lanes(),
            message,
            self.register(dst),
            addresses,
            self.register(data),
        ));
    }

    /// Without a scratch surface, an offset in scratch memory needs the thread's base.
    pub(super) fn add_scratch_base(&mut self, offsets: Operand) {
        if !self.code.target.facts().scratch_surface {
            self.push(Inst::binary(Alu::Add, self.lanes(), offsets, offsets, self.scratch_base()));
        }
    }

    fn scratch_base(&self) -> Operand {
        self.grf(self.file.lane_offsets + self.payload.word_registers(), Type::UD).scalar()
    }

    pub(super) fn find_scratch_base(&mut self) {
        self.scalar(Alu::And, self.scratch_base(), header(5), Operand::ud(SCRATCH_BASE_MASK));
    }

    /// A fence on local memory, or on everything else.
    pub(super) fn legacy_fence(&mut self, op: LegacyOp, is_local: bool) {
        let fence = Legacy::new(op, if is_local { Legacy::LOCAL } else { 0 });
        self.await_fence(self.narrow_lanes(), Message::Legacy(fence));
    }
}
