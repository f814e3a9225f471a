//! From an `--arg image:` to an image.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use genlift_emu::{ChannelType, ImageDesc, Shape};
use genlift_zebin::ImageType;

use super::array::{self, Layout};
use super::bind::Bound;
use super::spec::Texel;
use crate::runtime::{Argument, ParamKind};

const FACES: u32 = 6;
const CHANNELS: usize = 4;

/// A parameter's kind and the name of its type.
type Param<'a> = (ParamKind, &'a str);

pub fn picture(path: &Path, mipmapped: bool, param: Param) -> Result<Bound> {
    let (mut texels, Some(Layout { scalar, shape })) = array::load(path)? else {
        bail!("{} is not a picture", path.display())
    };
    let format = Texel::named(&format!("rgba{}", scalar.size * 8))
        .context("the picture's depth has no format")?;
    let size = [shape[1], shape[0]];
    let levels = if mipmapped { size[0].max(size[1]).max(1).ilog2() + 1 } else { 1 };
    let mut start = 0;
    for level in 1..levels {
        let next = halved(
            &texels[start..],
            size.map(|extent| (extent >> (level - 1)).max(1)),
            scalar.size,
        );
        start = texels.len();
        texels.extend(next);
    }
    image(format, &size.map(|extent| extent as u32), levels, Some(texels), param)
}

/// The next mip level of a picture whose channels have so many bytes: each texel is the mean of four.
fn halved(texels: &[u8], [width, height]: [usize; 2], bytes: usize) -> Vec<u8> {
    let channel = |x: usize, y: usize, index: usize| {
        let at = ((y.min(height - 1) * width + x.min(width - 1)) * CHANNELS + index) * bytes;
        texels[at..at + bytes].iter().rev().fold(0, |high, &low| high << 8 | u32::from(low))
    };
    let mut next = Vec::new();
    for y in 0..(height / 2).max(1) {
        for x in 0..(width / 2).max(1) {
            for index in 0..CHANNELS {
                let sum: u32 = (0..4)
                    .map(|corner| channel(2 * x + corner % 2, 2 * y + corner / 2, index))
                    .sum();
                next.extend(&((sum + 2) / 4).to_le_bytes()[..bytes]);
            }
        }
    }
    next
}

pub fn from_file(
    texel: Texel,
    size: &[u32],
    levels: u32,
    path: Option<&Path>,
    param: Param,
) -> Result<Bound> {
    let loaded = path.map(array::load).transpose()?;
    if let Some((_, Some(Layout { scalar, .. }))) = loaded {
        ensure!(
            scalar == texel.scalar,
            "the file holds {scalar}, but the format's channels are {}",
            texel.scalar
        );
    }
    image(texel, size, levels, loaded.map(|(bytes, _)| bytes), param)
}

fn image(
    texel: Texel,
    size: &[u32],
    levels: u32,
    texels: Option<Vec<u8>>,
    (kind, type_name): Param,
) -> Result<Bound> {
    use ChannelType::*;
    let is_integer = matches!(texel.format.ty, Sint8 | Sint16 | Sint32 | Uint8 | Uint16 | Uint32);
    let wrong = if is_integer { "<float>" } else { "<int>" };
    ensure!(!type_name.ends_with(wrong), "its format does not suit the channels of {type_name}");

    let ty = if let ParamKind::Image(ty) = kind { ty } else { ImageType::D2 };
    let (shape, extents, layers) = match (Shape::of(ty), size) {
        (Some(shape @ (Shape::Buffer | Shape::D1)), &[width] | &[width, 1]) => {
            (shape, [width, 1, 1], 1)
        }
        (Some(shape @ Shape::D1Array), &[width, layers]) => (shape, [width, 1, 1], layers),
        (Some(shape @ Shape::D2), &[width, height]) => (shape, [width, height, 1], 1),
        (Some(shape @ Shape::D2Array), &[width, height, layers]) => {
            (shape, [width, height, 1], layers)
        }
        (Some(shape @ Shape::D3), &[width, height, depth]) => (shape, [width, height, depth], 1),
        (Some(shape @ (Shape::Cube | Shape::CubeArray)), &[width, height, faces])
            if faces.is_multiple_of(FACES) =>
        {
            (shape, [width, height, 1], faces / FACES)
        }
        (Some(Shape::Cube | Shape::CubeArray), _) => {
            bail!("its size must be WxWxN, with six faces for each cube")
        }
        _ => bail!("its {} dimensions do not fit {kind}", size.len()),
    };
    let desc = ImageDesc::new(shape, texel.format, extents).with_layers(layers).with_levels(levels);
    // A chain of levels has no shape but its length.
    let shape = match levels {
        1 => size.iter().rev().map(|&axis| axis as usize).chain([texel.channels]).collect(),
        _ => vec![usize::try_from(desc.byte_size()?)? / texel.scalar.size],
    };
    let layout = Layout { scalar: texel.scalar, shape };
    let needed = layout.byte_size()?;
    desc.byte_size()?;
    let texels = texels.unwrap_or_else(|| vec![0; needed]);
    ensure!(
        texels.len() == needed,
        "its texels take {needed} bytes, but the file has {}",
        texels.len()
    );
    Ok((Argument::Image(desc, texels), Some(layout)))
}
