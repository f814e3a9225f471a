//! The one image that tests sample, and a sampler that takes the nearest texel and level.
//!
//! Each channel of each texel says where it is, so a wrong level or layer is plain to see.

use crate::Failure;
use genlift_dialect::{ImageShape, Intrinsic, Layout, SampleKind, Slot};

/// The width and the height of the first level.
pub const TEXTURE_SIZE: u32 = 8;
/// The layers of the array.
pub const TEXTURE_LAYERS: u32 = 2;
/// The levels of the mip chain.
pub const TEXTURE_LEVELS: u32 = 4;

/// Its decimal digits are the level, the layer, y, x and the channel.
pub(crate) fn texel(level: u32, layer: u32, [x, y]: [u32; 2]) -> [f32; 4] {
    [0, 1, 2, 3].map(|channel| {
        [level, layer, y, x, channel].into_iter().fold(0, |number, digit| 10 * number + digit)
            as f32
    })
}

/// A sample or a message on the texture.
pub(super) fn sample(intrinsic: Intrinsic, args: &[u64]) -> Result<Vec<u64>, Failure> {
    let (texture, slots, fetches): (_, &[Slot], _) = match intrinsic {
        Intrinsic::Message(message)
            if !matches!(message.layout, Layout::Gather4 | Layout::Gather4C) =>
        {
            (message.texture, message.layout.slots(), message.layout.fetches())
        }
        Intrinsic::Sample(sample)
            if !sample.compares
                && sample.kind != SampleKind::Gather
                && sample.operands(ImageShape::D2Array, args).is_some() =>
        {
            use Slot::*;
            let slots: &[Slot] = match sample.kind {
                SampleKind::Lod | SampleKind::Fetch => {
                    &[Coordinate(0), Coordinate(1), Coordinate(2), Lod]
                }
                _ => &[
                    Coordinate(0),
                    Coordinate(1),
                    Coordinate(2),
                    Dx(0),
                    Dx(1),
                    Dy(0),
                    Dy(1),
                    MinLod,
                ],
            };
            (sample.texture, slots, sample.kind == SampleKind::Fetch)
        }
        _ => return Err(format!("the interpreter has no `{intrinsic}`").into()),
    };
    let operand = |wanted: Slot| {
        let bits = slots
            .iter()
            .zip(args)
            .find(|(slot, _)| **slot == wanted)
            .map_or(0, |(_, &bits)| bits as u32);
        if fetches { bits as i32 as f32 } else { f32::from_bits(bits) }
    };
    let length =
        |along: fn(usize) -> Slot| TEXTURE_SIZE as f32 * operand(along(0)).hypot(operand(along(1)));
    let level = match slots.contains(&Slot::Dx(0)) {
        true => length(Slot::Dx).max(length(Slot::Dy)).log2().max(operand(Slot::MinLod)),
        false => operand(Slot::Lod),
    };
    let within = |value: f32, count: u32| value.clamp(0.0, count as f32 - 1.0) as u32;
    let (level, layer) =
        (within(level.round(), TEXTURE_LEVELS), operand(Slot::Coordinate(2)).round_ties_even());
    let size = TEXTURE_SIZE >> level;
    let scale = if fetches { 1.0 } else { size as f32 };
    let position = [0, 1].map(|axis| {
        (operand(Slot::Coordinate(axis)) * scale).floor() + f32::from(texture.offsets[axis])
    });
    let nearest = position.map(|at| within(at, size));
    let is_outside = fetches && nearest.map(|at| at as f32) != position;
    let channels =
        if is_outside { [0.0; 4] } else { texel(level, within(layer, TEXTURE_LAYERS), nearest) };
    Ok(channels.map(|channel| channel.to_bits().into()).into())
}
