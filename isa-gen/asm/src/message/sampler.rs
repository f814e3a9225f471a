//! Messages to the sampler.

use super::{BINDING, Bits, HEADER, Lengths, RESPONSE_LEN, SRC0_LEN, registers};
use crate::Facts;

const SAMPLER: Bits = Bits(11, 8);
const TYPE: Bits = Bits(16, 12);
/// From Xe2 on, the bit above those.
const TYPE_HIGH: Bits = Bits(31, 31);
const TYPE_BITS: u32 = 5;
const SIMD_MODE: Bits = Bits(18, 17);
const HALF_PRECISION: Bits = Bits(30, 29);

const OFFSETS: [Bits; 3] = [Bits(11, 8), Bits(7, 4), Bits(3, 0)];
const OMITTED: Bits = Bits(15, 12);
const GATHER_CHANNEL: Bits = Bits(17, 16);

coded_enum! {
    /// A sampler operation, with its parameters in order. Those left off the end read as 0.
    SampleOp {
        /// lod, u, v, r, ai.
        SampleL = 2, "sample_l";
        /// u, dudx, dudy, v, dvdx, dvdy, r, then mlod on DG2 or drdx, drdy, ai, mlod on Tiger Lake.
        SampleD = 4, "sample_d";
        /// ref, lod, u, v, r, ai.
        SampleLC = 6, "sample_l_c";
        /// Integers: u, v, lod, r.
        Ld = 7, "ld";
        /// u, v, r, ai.
        Gather4 = 8, "gather4";
        /// lod.
        ResInfo = 10, "resinfo";
        /// ref, u, v, r, ai.
        Gather4C = 16, "gather4_c";
        /// u, v, each lane's two offsets, r. DG2 lacks it.
        Gather4Po = 17, "gather4_po";
        /// ref, then as `gather4_po`.
        Gather4PoC = 18, "gather4_po_c";
        /// ref, then as `sample_d` without mlod.
        SampleDC = 20, "sample_d_c";
        /// u, v, r, ai.
        SampleLz = 24, "sample_lz";
        /// ref, u, v, r, ai.
        SampleCLz = 25, "sample_c_lz";
        /// Integers: u, v, r.
        LdLz = 26, "ld_lz";
        /// From Xe2 on: u, dudx, dudy, v, dvdx, dvdy, each lane's offsets over r, mlod.
        SamplePoD = 36, "sample_po_d";
        /// From Xe2 on, as type 17: ref, u, dudx, dudy, v, dvdx, dvdy, mlod over r.
        SampleDCMlod = 81, "sample_d_c_mlod";
    }
}

impl SampleOp {
    /// Whether it takes gradients, and so serves only one register of lanes.
    pub const fn has_gradients(self) -> bool {
        matches!(self, Self::SampleD | Self::SampleDC | Self::SamplePoD | Self::SampleDCMlod)
    }

    /// Whether it returns one channel of four texels.
    pub const fn is_gather(self) -> bool {
        matches!(self, Self::Gather4 | Self::Gather4C | Self::Gather4Po | Self::Gather4PoC)
    }
}

/// A sampler message for one or two registers of lanes, with 32-bit parameters and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sample {
    /// What it does.
    pub op: SampleOp,
    /// The image's entry of the binding table.
    pub binding: u8,
    /// The sampler, from 0 to 15; header dword 3 reaches further ones.
    pub sampler: u8,
    /// How many parameters are sent.
    pub parameters: u8,
    /// How many channels come back. Without a header that omits some, they are the first ones.
    pub channels: u8,
    /// The first register is a header: a copy of `r0` with [`SamplerHeader`] as dword 2.
    pub header: bool,
    /// How many registers, from the end of the message, are in the second payload.
    pub src1_registers: u8,
}

impl Sample {
    /// A message in one payload, with no header and four channels.
    pub const fn new(op: SampleOp, binding: u8, sampler: u8, parameters: u8) -> Self {
        Self { op, binding, sampler, parameters, channels: 4, header: false, src1_registers: 0 }
    }

    /// With a header, which leaves this many channels.
    pub const fn with_header(self, channels: u8) -> Self {
        Self { header: true, channels, ..self }
    }

    /// With the last registers in the second payload.
    pub const fn split(self, src1_registers: u8) -> Self {
        Self { src1_registers, ..self }
    }

    pub(super) fn lengths(self, exec_size: u8, register_bytes: u16) -> Lengths {
        let each = registers(exec_size, 4, register_bytes);
        let total = each.saturating_mul(self.parameters).saturating_add(self.header.into());
        Lengths {
            src0: total.saturating_sub(self.src1_registers),
            src1: self.src1_registers,
            response: each.saturating_mul(self.channels),
        }
    }

    pub(super) fn function(self, exec_size: u8, register_bytes: u16) -> u32 {
        BINDING.put(self.binding)
            | SAMPLER.put(self.sampler)
            | TYPE.put(self.op.code())
            | TYPE_HIGH.put(self.op.code() >> TYPE_BITS)
            | SIMD_MODE.put(registers(exec_size, 4, register_bytes))
            | HEADER.put(self.header)
    }

    pub(super) fn decode(facts: &Facts, desc: u32, src1_registers: u8) -> Option<Self> {
        let each = SIMD_MODE.get(desc) as u8;
        if !matches!(each, 1 | 2) || HALF_PRECISION.get(desc) != 0 {
            return None;
        }
        let header = HEADER.get(desc) == 1;
        let total = (SRC0_LEN.get(desc) as u8).checked_add(src1_registers)?;
        let op = match SampleOp::from_code(TYPE.get(desc) | TYPE_HIGH.get(desc) << TYPE_BITS)? {
            SampleOp::Gather4Po if facts.more_gradient_messages => SampleOp::SampleDCMlod,
            SampleOp::Gather4PoC if facts.more_gradient_messages => return None,
            SampleOp::SamplePoD if !facts.more_gradient_messages => return None,
            op => op,
        };
        Some(Self {
            op,
            binding: BINDING.get(desc) as u8,
            sampler: SAMPLER.get(desc) as u8,
            parameters: total.checked_sub(header.into())? / each,
            channels: RESPONSE_LEN.get(desc) as u8 / each,
            header,
            src1_registers,
        })
    }
}

/// Dword 2 of a sampler message's header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SamplerHeader {
    /// Texel offsets for u, v and r, each from -8 to 7.
    pub offsets: [i8; 3],
    /// The channels left out of the response, of which bit 0 is red.
    pub omitted: u8,
    /// The channel that a gather reads.
    pub gather_channel: u8,
}

impl SamplerHeader {
    /// The dword.
    pub fn bits(self) -> u32 {
        let offsets = OFFSETS.iter().zip(self.offsets).map(|(bits, by)| bits.put(by as u8));
        offsets.sum::<u32>() | OMITTED.put(self.omitted) | GATHER_CHANNEL.put(self.gather_channel)
    }

    /// From the dword.
    pub fn from_bits(dword: u32) -> Self {
        Self {
            offsets: OFFSETS.map(|bits| ((bits.get(dword) << 4) as i8) >> 4),
            omitted: OMITTED.get(dword) as u8,
            gather_channel: GATHER_CHANNEL.get(dword) as u8,
        }
    }
}
