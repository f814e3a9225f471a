//! Messages on images.

use super::Emitter;
use super::thread::header;
use crate::hardware::SAMPLERS_IN_DESCRIPTOR;
use crate::mir::{ImageBlock, ImageMessage, Sampling};
use genlift_asm::message::{Legacy, LegacyOp, Lsc, LscOp, Message, Sample, Surface};
use genlift_asm::{Alu, Inst, Op, Operand, Type};

/// The dwords of a sampler message's header that hold its options and the table of samplers.
const OPTIONS_DWORD: u16 = 2;
const SAMPLER_TABLE_DWORD: u16 = 3;
const SAMPLER_TABLE_MASK: u32 = !0x1F;
const SAMPLER_STATE_BYTES: u16 = 16;
/// From Xe2 on, where a block's place and size start in its payload.
const BLOCK_PLACE_DWORD: u16 = 5;
const MAX_BLOCK_BYTES: u16 = 256;

impl Emitter<'_> {
    pub(super) fn sample(
        &mut self,
        sampling: Sampling,
        message: ImageMessage,
        operands: [Operand; 3],
    ) {
        let within = sampling.sampler % SAMPLERS_IN_DESCRIPTOR;
        if let Some(options) = sampling.header.filter(|_| self.part.first == 0) {
            let (staged, table) =
                (self.staging(Type::UD), self.staging(Type::UD).at(SAMPLER_TABLE_DWORD));
            self.fill_register(staged, self.grf(0, Type::UD));
            self.push(Inst::mov(1, staged.at(OPTIONS_DWORD), Operand::ud(options)).unmasked());
            self.scalar(
                Alu::And,
                table,
                header(SAMPLER_TABLE_DWORD),
                Operand::ud(SAMPLER_TABLE_MASK),
            );
            if sampling.sampler != within {
                let skipped = u16::from(sampling.sampler - within) * SAMPLER_STATE_BYTES;
                self.scalar(Alu::Add, table, table, Operand::uw(skipped));
            }
        }
        let [dst, x, y] = operands.map(|it| self.register(it));
        let mut sample = Sample::new(sampling.op, message.binding, within, message.parameters);
        sample.channels = message.channels;
        let each = self.lanes() / self.narrow_lanes();
        let (sample, x, y) = match sampling.header {
            Some(_) => (
                sample.with_header(message.channels).split(each * message.parameters),
                Some(self.file.staging),
                x,
            ),
            None => (sample.split(each * (message.parameters - 1)), x, y),
        };
        self.push(Inst::send(
            self.code.target,
            self.lanes(),
            Message::Sample(sample),
            dst,
            x.unwrap_or_default(),
            y,
        ));
    }

    /// A register's dwords make a row of one message, as in IGC.
    pub(super) fn image_block(
        &mut self,
        block: ImageBlock,
        binding: u8,
        dst: Operand,
        [x, y, data]: [Operand; 3],
    ) {
        let most = (MAX_BLOCK_BYTES / self.payload.register_bytes()) as u8;
        if let ImageBlock::Read { rows } = block
            && rows > most
        {
            self.image_block(ImageBlock::Read { rows: most }, binding, dst, [x, y, data]);
            let (lower, rest) =
                (self.grf(self.file.staging + 1, Type::UD), ImageBlock::Read { rows: rows - most });
            self.set(true, lower, y.scalar());
            self.scalar(Alu::Add, lower, lower.scalar(), Operand::uw(most.into()));
            return self.image_block(rest, binding, dst.offset(MAX_BLOCK_BYTES), [x, lower, data]);
        }
        let start = 4 * self.part.first;
        let (rows, lane_bytes) = match block {
            ImageBlock::Read { rows } => (rows, 4),
            ImageBlock::Write { lane_bytes } => (1, lane_bytes),
        };
        let width =
            (lane_bytes * self.file.lanes).saturating_sub(start).min(4 * self.narrow_lanes());
        if width == 0 {
            return;
        }
        let (target, writes) = (self.code.target, matches!(block, ImageBlock::Write { .. }));
        let (message, lanes, place, size_bits) = if target.facts().legacy_port {
            let op = if writes { LegacyOp::MediaBlockWrite } else { LegacyOp::MediaBlockRead };
            (Message::Legacy(Legacy::new(op(rows), binding)), self.lanes(), 0, 16)
        } else {
            let surface = Surface::Binding(binding);
            (Message::ImageBlock { surface, writes, registers: rows }, 1, BLOCK_PLACE_DWORD, 8)
        };
        let size = Operand::ud(u32::from(rows - 1) << size_bits | u32::from(width - 1));
        let (staged, header) = (self.staging(Type::UD), self.file.staging);
        self.fill_register(staged, if place == 0 { self.grf(0, Type::UD) } else { Operand::ud(0) });
        for (dword, value) in (place..).zip([x, y, size]) {
            self.push(Inst::mov(1, staged.at(dword), value.scalar()).unmasked());
        }
        if start != 0 {
            self.scalar(
                Alu::Add,
                staged.at(place),
                staged.at(place).scalar(),
                Operand::uw(start.into()),
            );
        }
        let (dst, data) = (self.register(dst), self.register(data));
        self.if_any_lane(Inst::send(target, lanes, message, dst, header, data));
    }

    /// Intel's and Mesa's compilers both use the legacy data port for these, wherever there is one.
    pub(super) fn typed(&mut self, op: LegacyOp, message: ImageMessage, operands: [Operand; 3]) {
        let [dst, x, y] = operands.map(|it| self.register(it));
        if !self.code.target.facts().legacy_port {
            let op = match op {
                LegacyOp::TypedRead(channels) => LscOp::LoadChannels(channels),
                LegacyOp::TypedAtomic(op) => LscOp::Atomic(op),
                _ => LscOp::StoreChannels(0xF),
            };
            let typed =
                Message::Lsc(Lsc::typed(op, Surface::Binding(message.binding), message.parameters));
            return self.push(Inst::send(
                self.code.target,
                self.lanes(),
                typed,
                dst,
                x.unwrap_or_default(),
                y,
            ));
        }
        let typed = Message::Legacy(Legacy::typed(op, message.binding, 1, self.part.first));
        let mut send =
            Inst::send(self.code.target, self.narrow_lanes(), typed, dst, x.unwrap_or_default(), y);
        // The port reads the two payloads as one, so the other coordinates can lead the second.
        if let Op::Send(send) = &mut send.op {
            send.src1_len = send.src1_len.map(|values| values + message.parameters - 1);
        }
        self.push(send);
    }
}
