//! Messages on images.

use super::thread::header;
use super::{Emitter, NARROW_LANES};
use crate::mir::{ImageBlock, ImageMessage, Sampling};
use crate::select::SAMPLERS_IN_DESCRIPTOR;
use genlift_asm::message::{Legacy, LegacyOp, Message, Sample};
use genlift_asm::{Alu, Inst, Op, Operand, Type};

/// The dwords of a sampler message's header that hold its options and the table of samplers.
const OPTIONS_DWORD: u16 = 2;
const SAMPLER_TABLE_DWORD: u16 = 3;
const SAMPLER_TABLE_MASK: u32 = !0x1F;
const SAMPLER_STATE_BYTES: u16 = 16;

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
            self.push(Inst::mov(8, staged, self.grf(0, Type::UD)).unmasked());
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
        let each = self.lanes() / NARROW_LANES;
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

    /// Eight lanes' dwords make a row of one message, as in IGC.
    pub(super) fn image_block(
        &mut self,
        block: ImageBlock,
        binding: u8,
        dst: Operand,
        [x, y, data]: [Operand; 3],
    ) {
        let start = 4 * self.part.first;
        let (op, rows, lane_bytes) = match block {
            ImageBlock::Read { rows } => (LegacyOp::MediaBlockRead(rows), rows, 4),
            ImageBlock::Write { lane_bytes } => (LegacyOp::MediaBlockWrite(1), 1, lane_bytes),
        };
        let width = (lane_bytes * self.file.lanes).saturating_sub(start).min(4 * NARROW_LANES);
        if width == 0 {
            return;
        }
        let size = Operand::ud(u32::from(rows - 1) << 16 | u32::from(width - 1));
        let staged = self.staging(Type::UD);
        self.push(Inst::mov(8, staged, self.grf(0, Type::UD)).unmasked());
        for (dword, value) in (0..).zip([x, y, size]) {
            self.push(Inst::mov(1, staged.at(dword), value.scalar()).unmasked());
        }
        if start != 0 {
            self.scalar(Alu::Add, staged, staged.scalar(), Operand::uw(start.into()));
        }
        let (message, header) = (Message::Legacy(Legacy::new(op, binding)), self.file.staging);
        let (target, dst, data) = (self.code.target, self.register(dst), self.register(data));
        self.if_any_lane(Inst::send(target, NARROW_LANES, message, dst, header, data));
    }

    /// Intel's and Mesa's compilers both use the legacy data port for these, on DG2 too.
    pub(super) fn typed(&mut self, op: LegacyOp, message: ImageMessage, operands: [Operand; 3]) {
        let [dst, x, y] = operands.map(|it| self.register(it));
        let typed = Message::Legacy(Legacy::typed(op, message.binding, 1, self.part.first));
        let mut send =
            Inst::send(self.code.target, NARROW_LANES, typed, dst, x.unwrap_or_default(), y);
        // The port reads the two payloads as one, so the other coordinates can lead the second.
        if let Op::Send(send) = &mut send.op {
            send.src1_len = send.src1_len.map(|values| values + message.parameters - 1);
        }
        self.push(send);
    }
}
