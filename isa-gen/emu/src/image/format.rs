//! Texel formats. A texel in registers is four dwords: floats, or for integer formats integers.

use half::f16;

use crate::lanes::{each, map};

const ALPHA: usize = 3;

/// Which channels a texel has. The discriminants are OpenCL's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChannelOrder {
    /// Red.
    R = 0x10B0,
    /// Alpha.
    A = 0x10B1,
    /// Red, green.
    Rg = 0x10B2,
    /// Red, green, blue, alpha.
    Rgba = 0x10B5,
    /// Blue, green, red, alpha.
    Bgra = 0x10B6,
    /// One channel, read as red.
    Depth = 0x10BD,
    /// As `Rgba`, with colours in the sRGB curve.
    Srgba = 0x10C1,
    /// As `Bgra`, with colours in the sRGB curve.
    Sbgra = 0x10C2,
}

/// How a channel is stored. The discriminants are OpenCL's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are the meanings")]
pub enum ChannelType {
    Snorm8 = 0x10D0,
    Snorm16 = 0x10D1,
    Unorm8 = 0x10D2,
    Unorm16 = 0x10D3,
    Sint8 = 0x10D7,
    Sint16 = 0x10D8,
    Sint32 = 0x10D9,
    Uint8 = 0x10DA,
    Uint16 = 0x10DB,
    Uint32 = 0x10DC,
    Float16 = 0x10DD,
    Float32 = 0x10DE,
}

impl ChannelType {
    /// The size of one channel.
    pub fn bytes(self) -> usize {
        use ChannelType::*;
        match self {
            Snorm8 | Unorm8 | Sint8 | Uint8 => 1,
            Snorm16 | Unorm16 | Sint16 | Uint16 | Float16 => 2,
            Sint32 | Uint32 | Float32 => 4,
        }
    }

    pub(crate) fn is_integer(self) -> bool {
        use ChannelType::*;
        matches!(self, Sint8 | Sint16 | Sint32 | Uint8 | Uint16 | Uint32)
    }

    pub(crate) fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    fn unsigned_max(self) -> u32 {
        u32::MAX >> (32 - 8 * self.bytes())
    }

    /// The channels of a texel, in memory order, from its dwords.
    #[inline(always)]
    fn decode(self, raw: [u32; 4]) -> [u32; 4] {
        use ChannelType::*;
        let bytes = || map(&raw[0].to_le_bytes(), u32::from);
        let words = || each(|channel| raw[channel / 2] >> (channel % 2 * 16) & 0xFFFF);
        let normal = |value: i32, max: i32| (value as f32 / max as f32).max(-1.0).to_bits();
        match self {
            Sint32 | Uint32 | Float32 => raw,
            Unorm8 => map(&bytes(), |it| (it as i32 as f32 / 255.0).to_bits()),
            Unorm16 => map(&words(), |it| (it as i32 as f32 / 65535.0).to_bits()),
            Snorm8 => map(&bytes(), |it| normal((it as i8).into(), i8::MAX.into())),
            Snorm16 => map(&words(), |it| normal((it as i16).into(), i16::MAX.into())),
            Sint8 => map(&bytes(), |it| it as i8 as u32),
            Sint16 => map(&words(), |it| it as i16 as u32),
            Uint8 => bytes(),
            Uint16 => words(),
            Float16 => map(&words(), |it| f16::from_bits(it as u16).to_f32().to_bits()),
        }
    }

    fn encode(self, bits: u32) -> u32 {
        use ChannelType::*;
        let (float, max) = (f32::from_bits(bits), self.unsigned_max());
        let scaled = |least: f32, by: u32| {
            (float.clamp(least, 1.0) * by as f32).round_ties_even() as i32 as u32
        };
        match self {
            Snorm8 | Snorm16 => scaled(-1.0, max / 2),
            Unorm8 | Unorm16 => scaled(0.0, max),
            Sint8 | Sint16 | Sint32 => {
                (bits as i32).clamp(!(max / 2) as i32, (max / 2) as i32) as u32
            }
            Uint8 | Uint16 | Uint32 => bits.min(max),
            Float16 => f16::from_f32(float).to_bits().into(),
            Float32 => bits,
        }
    }
}

/// The format of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Format {
    /// Its channels.
    pub order: ChannelOrder,
    /// How each is stored.
    pub ty: ChannelType,
}

impl Format {
    /// The size of one texel.
    pub fn texel_bytes(self) -> usize {
        self.channels().len() * self.ty.bytes()
    }

    /// The channels in memory order, where 0 is red.
    fn channels(self) -> &'static [usize] {
        match self.order {
            ChannelOrder::R | ChannelOrder::Depth => &[0],
            ChannelOrder::A => &[ALPHA],
            ChannelOrder::Rg => &[0, 1],
            ChannelOrder::Rgba | ChannelOrder::Srgba => &[0, 1, 2, ALPHA],
            ChannelOrder::Bgra | ChannelOrder::Sbgra => &[2, 1, 0, ALPHA],
        }
    }

    pub(crate) fn stores(self, channel: usize) -> bool {
        self.channels().contains(&channel)
    }

    fn is_curved(self, channel: usize) -> bool {
        matches!(self.order, ChannelOrder::Srgba | ChannelOrder::Sbgra) && channel != ALPHA
    }

    /// Zeros, but opaque if the format has no alpha.
    pub(crate) fn blank(self) -> [u32; 4] {
        [0, 0, 0, if self.stores(ALPHA) { 0 } else { self.ty.one() }]
    }

    #[inline(always)]
    pub(crate) fn unpack(self, raw: [u32; 4]) -> [u32; 4] {
        let stored = self.ty.decode(raw);
        if self.order == ChannelOrder::Rgba { stored } else { self.arrange(stored) }
    }

    fn arrange(self, stored: [u32; 4]) -> [u32; 4] {
        let mut texel = self.blank();
        for (&channel, bits) in self.channels().iter().zip(stored) {
            texel[channel] = if self.is_curved(channel) { srgb_to_linear(bits) } else { bits };
        }
        texel
    }

    /// The channels in `mask`: where each is among those that are stored, and its bits.
    pub(crate) fn pack(self, texel: [u32; 4], mask: u8) -> impl Iterator<Item = (usize, u32)> {
        let channels = self.channels().iter().copied().enumerate();
        channels.filter(move |(_, channel)| mask >> channel & 1 == 1).map(
            move |(index, channel)| {
                let bits = texel[channel];
                (
                    index,
                    self.ty.encode(if self.is_curved(channel) {
                        linear_to_srgb(bits)
                    } else {
                        bits
                    }),
                )
            },
        )
    }
}

fn srgb_to_linear(bits: u32) -> u32 {
    let value = f32::from_bits(bits);
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }.to_bits()
}

fn linear_to_srgb(bits: u32) -> u32 {
    let value = f32::from_bits(bits);
    if value <= 0.003_130_8 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
        .to_bits()
}
