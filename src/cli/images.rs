//! From an `--arg image:` to an image, and back to a file.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use genlift::ParameterKind;
use genlift::runtime::{ChannelOrder, Device, Image, ImageDesc, Shape};

use super::array::{self, FileType, Layout};
use super::spec::Texel;

const FACES: u32 = 6;
const CHANNELS: usize = 4;

pub struct BoundImage {
    pub image: Image,
    texel: Texel,
    /// As `--arg` has it: the axes, then the layers or faces.
    size: Vec<u32>,
}

impl BoundImage {
    /// A picture is one layer, or for a cube a column of faces.
    pub fn from_picture(
        device: &Device,
        path: &Path,
        mipmapped: bool,
        kind: ParameterKind,
    ) -> Result<Self> {
        let (mut texels, Some(Layout { scalar, shape })) = array::load(path)? else {
            bail!("{} is not a picture", path.display())
        };
        let texel = Texel::named(&format!("rgba{}", scalar.size * 8))
            .context("the picture's depth has no format")?;
        let [height, width] = [shape[0] as u32, shape[1] as u32];
        let size = match shape_of(kind)? {
            Shape::Cube | Shape::CubeArray => {
                ensure!(
                    height.is_multiple_of(FACES * width),
                    "a cube's picture is a column of six square faces, but this is {width}x{height}"
                );
                vec![width, width, height / width]
            }
            Shape::D2Array => vec![width, height, 1],
            _ => vec![width, height],
        };
        let mut desc = describe(texel, &size, kind)?;
        if mipmapped {
            desc = desc.with_levels(desc.size[0].max(desc.size[1]).ilog2() + 1);
        }
        let mut start = 0;
        for level in 0..desc.levels - 1 {
            let [width, height, _] = desc.level_size(level).map(|extent| extent as usize);
            let slices = texels[start..].chunks(width * height * CHANNELS * scalar.size);
            let next: Vec<_> =
                slices.flat_map(|slice| halved(slice, [width, height], scalar.size)).collect();
            start = texels.len();
            texels.extend(next);
        }
        Ok(Self { image: device.image(desc, &texels)?, texel, size })
    }

    pub fn from_file(
        device: &Device,
        texel: Texel,
        size: &[u32],
        levels: u32,
        path: Option<&Path>,
        kind: ParameterKind,
    ) -> Result<Self> {
        let desc = describe(texel, size, kind)?.with_levels(levels);
        let needed = flat(texel, desc)?.byte_size()?;
        let bound = Self { image: device.zeroed_image(desc)?, texel, size: size.into() };
        let Some(path) = path else { return Ok(bound) };
        let (file, (mut texels, layout)) = (FileType::of(path), array::load(path)?);
        if let Some(Layout { scalar, shape }) = layout {
            ensure!(
                scalar == texel.scalar,
                "the file holds {scalar}, but the format's channels are {}",
                texel.scalar
            );
            let own = bound.layout(file).shape;
            let axes = |shape: &[usize]| {
                shape.iter().copied().filter(|&axis| axis != 1).collect::<Vec<_>>()
            };
            ensure!(
                shape.len() == 1 || axes(&shape) == axes(&own),
                "the file's shape is {shape:?}, but the image's is {own:?}"
            );
        }
        ensure!(
            texels.len() == needed,
            "its texels take {needed} bytes, but the file has {}",
            texels.len()
        );
        bound.swap_red_and_blue(file, &mut texels);
        bound.image.write(&texels)?;
        Ok(bound)
    }

    /// A picture has the first level, with the layers in a column. Other files have all levels.
    pub fn layout(&self, file: FileType) -> Layout {
        let Texel { scalar, channels, .. } = self.texel;
        let axes = self.size.iter().map(|&axis| axis as usize);
        let shape = match flat(self.texel, self.image.desc()) {
            _ if file == FileType::Png => {
                vec![axes.skip(1).product(), self.size[0] as usize, channels]
            }
            // A chain of levels has no shape but its length.
            Ok(chain) if self.image.desc().levels > 1 => chain.shape,
            _ => axes.rev().chain([channels]).collect(),
        };
        Layout { scalar, shape }
    }

    /// Its texels as [`Self::layout`] has them.
    pub fn read(&self, file: FileType) -> Result<Vec<u8>> {
        let mut texels = self.image.read()?;
        texels.truncate(self.layout(file).byte_size()?);
        self.swap_red_and_blue(file, &mut texels);
        Ok(texels)
    }

    /// A picture is RGBA, whatever the order in memory.
    fn swap_red_and_blue(&self, file: FileType, texels: &mut [u8]) {
        let is_bgra = matches!(self.texel.format.order, ChannelOrder::Bgra | ChannelOrder::Sbgra);
        if is_bgra && file == FileType::Png {
            texels.chunks_exact_mut(CHANNELS).for_each(|texel| texel.swap(0, 2));
        }
    }
}

fn flat(texel: Texel, desc: ImageDesc) -> Result<Layout> {
    let count = usize::try_from(desc.byte_size()?)? / texel.scalar.size;
    Ok(Layout { scalar: texel.scalar, shape: vec![count] })
}

fn shape_of(kind: ParameterKind) -> Result<Shape> {
    match kind {
        ParameterKind::Image(ty) => {
            Shape::of(ty).with_context(|| format!("{kind} is not supported"))
        }
        ParameterKind::Unused => Ok(Shape::D2),
        _ => bail!("it must be {kind}"),
    }
}

fn describe(texel: Texel, size: &[u32], kind: ParameterKind) -> Result<ImageDesc> {
    let shape = shape_of(kind)?;
    let (extents, layers) = match (shape, size) {
        (Shape::Buffer | Shape::D1, &[width] | &[width, 1]) => ([width, 1, 1], 1),
        (Shape::D1Array, &[width, layers]) => ([width, 1, 1], layers),
        (Shape::D2, &[width, height]) => ([width, height, 1], 1),
        (Shape::D2Array, &[width, height, layers]) => ([width, height, 1], layers),
        (Shape::D3, &[width, height, depth]) => ([width, height, depth], 1),
        (Shape::Cube | Shape::CubeArray, &[width, height, faces])
            if faces.is_multiple_of(FACES) =>
        {
            ([width, height, 1], faces / FACES)
        }
        (Shape::Cube | Shape::CubeArray, _) => {
            bail!("its size must be WxWxN, with six faces for each cube")
        }
        _ => bail!("its {} dimensions do not fit {kind}", size.len()),
    };
    Ok(ImageDesc::new(shape, texel.format, extents).with_layers(layers))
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
