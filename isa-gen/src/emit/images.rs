//! Messages on images, as one send or as one for each eight lanes.

use super::messages::register;
use super::thread::header;
use super::{Emitter, NARROW_LANES};
use crate::mir::{ImageMessage, Sampling};
use crate::select::SAMPLERS_IN_DESCRIPTOR;
use genlift_asm::message::{Legacy, LegacyOp, Message, Sample};
use genlift_asm::{Alu, GRF_BYTES, Inst, Operand, Type};

/// The dwords of a sampler message's header that hold its options and the table of samplers.
const OPTIONS_DWORD: u16 = 2;
const SAMPLER_TABLE_DWORD: u16 = 3;
const SAMPLER_TABLE_MASK: u32 = !0x1F;
const SAMPLER_STATE_BYTES: u16 = 16;

/// Where the eight lanes from `first` on have one register of a window that is laid out in eights.
pub(super) fn in_eights(window: Operand, register: u8, pitch: u8, first: u8) -> Operand {
    window.offset(u16::from(register + first / NARROW_LANES * pitch) * GRF_BYTES)
}

impl Emitter<'_> {
    /// The first lane and the width of each send, with its response and its two payloads.
    fn parts(
        &self,
        message: ImageMessage,
        [dst, x, y]: [Operand; 3],
    ) -> impl Iterator<Item = (u8, u8, [Option<u8>; 3])> + use<> {
        let width = if message.pitches.is_some() { NARROW_LANES } else { self.lanes() };
        let [first_pitch, pitch] = message.pitches.unwrap_or_default();
        (0..self.lanes()).step_by(width.into()).map(move |first| {
            let places = [(dst, pitch), (x, first_pitch), (y, pitch)];
            (
                first,
                width,
                places.map(|(window, pitch)| register(in_eights(window, 0, pitch, first))),
            )
        })
    }

    pub(super) fn sample(
        &mut self,
        sampling: Sampling,
        message: ImageMessage,
        operands: [Operand; 3],
    ) {
        let within = sampling.sampler % SAMPLERS_IN_DESCRIPTOR;
        if let Some(options) = sampling.header {
            let (staged, table) =
                (self.staging(Type::UD), self.staging(Type::UD).at(SAMPLER_TABLE_DWORD));
            self.push(Inst::mov(8, staged, Operand::grf(0, Type::UD)).unmasked());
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
        for (first, width, [dst, x, y]) in self.parts(message, operands) {
            let mut sample = Sample::new(sampling.op, message.binding, within, message.parameters);
            sample.channels = message.channels;
            let each = width / NARROW_LANES;
            let (sample, x, y) = match (sampling.header, y) {
                (Some(_), _) => (
                    sample.with_header(message.channels).split(each * message.parameters),
                    Some(self.file.staging),
                    x,
                ),
                (None, Some(_)) => (sample.split(each), x, y),
                (None, None) => (sample, x, y),
            };
            let send = Inst::send(
                self.code.target,
                width,
                Message::Sample(sample),
                dst,
                x.unwrap_or_default(),
                y,
            );
            self.push(send.at_lane(first));
        }
    }

    /// Intel's and Mesa's compilers both use the legacy data port for these, on DG2 too.
    pub(super) fn typed(&mut self, op: LegacyOp, message: ImageMessage, operands: [Operand; 3]) {
        for (first, width, [dst, x, y]) in self.parts(message, operands) {
            let typed =
                Message::Legacy(Legacy::typed(op, message.binding, message.parameters, first));
            let (x, target) = (x.unwrap_or_default(), self.code.target);
            // Values that share the coordinates' window follow them.
            let has_values = typed.lengths(width).src1 > 0;
            let y = y.or(has_values.then_some(x + message.parameters));
            self.push(Inst::send(target, width, typed, dst, x, y).at_lane(first));
        }
    }
}
