//! The hardware's numbers for texel formats.

use crate::image::Source;
use crate::{ChannelOrder, ChannelType, Format};

pub const RAW: u32 = 0x1FF;

/// A format, and where a texel's channels come from if it is stored as another.
pub fn decode(number: u32) -> Option<(Format, [Source; 4])> {
    use ChannelOrder::*;
    use ChannelType::*;
    const RED: Source = Source::Channel(0);
    const LUMINANCE: [Source; 4] = [RED, RED, RED, Source::One];
    const INTENSITY: [Source; 4] = [RED; 4];
    const FLOAT_FIRST: [ChannelType; 3] = [Float32, Sint32, Uint32];
    const WORDS: [ChannelType; 5] = [Unorm16, Snorm16, Sint16, Uint16, Float16];
    const BYTES: [ChannelType; 4] = [Unorm8, Snorm8, Sint8, Uint8];
    // The first number of a run of formats, and their types.
    const RUNS: &[(u32, ChannelOrder, &[ChannelType], [Source; 4])] = &[
        (0x000, Rgba, &FLOAT_FIRST, Source::OWN),
        (0x080, Rgba, &WORDS, Source::OWN),
        (0x085, Rg, &FLOAT_FIRST, Source::OWN),
        (0x0C0, Bgra, &[Unorm8], Source::OWN),
        (0x0C1, Sbgra, &[Unorm8], Source::OWN),
        (0x0C7, Rgba, &[Unorm8], Source::OWN),
        (0x0C8, Srgba, &[Unorm8], Source::OWN),
        (0x0C9, Rgba, &[Snorm8, Sint8, Uint8], Source::OWN),
        (0x0CC, Rg, &WORDS, Source::OWN),
        (0x0D6, R, &[Sint32, Uint32, Float32], Source::OWN),
        (0x0E3, R, &[Float32], INTENSITY),
        (0x0E4, R, &[Float32], LUMINANCE),
        (0x0E5, A, &[Float32], Source::OWN),
        (0x106, Rg, &BYTES, Source::OWN),
        (0x10A, R, &WORDS, Source::OWN),
        (0x111, R, &[Unorm16], INTENSITY),
        (0x112, R, &[Unorm16], LUMINANCE),
        (0x113, A, &[Unorm16], Source::OWN),
        (0x115, R, &[Float16], INTENSITY),
        (0x116, R, &[Float16], LUMINANCE),
        (0x117, A, &[Float16], Source::OWN),
        (0x140, R, &BYTES, Source::OWN),
        (0x144, A, &[Unorm8], Source::OWN),
        (0x145, R, &[Unorm8], INTENSITY),
        (0x146, R, &[Unorm8], LUMINANCE),
    ];
    RUNS.iter().find_map(|&(first, order, types, sources)| {
        let ty = *types.get(number.checked_sub(first)? as usize)?;
        Some((Format { order, ty }, sources))
    })
}
