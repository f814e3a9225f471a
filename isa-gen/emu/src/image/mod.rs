//! Images and samplers.

mod format;
mod sample;
mod settings;
mod view;

pub use format::{ChannelOrder, ChannelType, Format};
pub(crate) use sample::{Level, Lookup};
pub(crate) use settings::{SamplerState, Wrap};
pub(crate) use view::{Arrangement, Source, Texture, Tiling, View};

use genlift_zebin::ImageType;

use crate::{AddressMode, Buffer, Error, FilterMode};

const MAX_EXTENT: u32 = 16384;
const MAX_BUFFER_TEXELS: u32 = 1 << 27;
const MAX_LAYERS: u32 = 2048;
const FACES: u32 = 6;

/// The shape of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shape {
    /// A row of texels that is not sampled.
    Buffer,
    /// A row.
    D1,
    /// Layers of rows.
    D1Array,
    /// A picture.
    D2,
    /// Layers of pictures.
    D2Array,
    /// A volume.
    D3,
    /// Six square faces: +x, -x, +y, -y, +z, -z.
    Cube,
    /// Layers of cubes.
    CubeArray,
}

impl Shape {
    /// The shape that a kernel's parameter asks for, unless it is multisampled.
    pub fn of(ty: ImageType) -> Option<Self> {
        Some(match ty {
            ImageType::Buffer => Self::Buffer,
            ImageType::D1 => Self::D1,
            ImageType::D1Array => Self::D1Array,
            ImageType::D2 | ImageType::D2Depth => Self::D2,
            ImageType::D2Array | ImageType::D2ArrayDepth => Self::D2Array,
            ImageType::D3 => Self::D3,
            ImageType::Cube => Self::Cube,
            ImageType::CubeArray => Self::CubeArray,
            _ => return None,
        })
    }

    pub(crate) fn fits(self, ty: ImageType) -> bool {
        Self::of(ty) == Some(self)
    }

    /// The axes of one layer or face.
    pub(crate) fn dimensions(self) -> usize {
        match self {
            Self::Buffer | Self::D1 | Self::D1Array => 1,
            Self::D3 => 3,
            _ => 2,
        }
    }

    /// The integers that name a texel: the axes, then the layer or face.
    pub(crate) fn coordinates(self) -> u8 {
        self.dimensions() as u8 + u8::from(self.is_array() || self.is_cube())
    }

    pub(crate) fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array | Self::CubeArray)
    }

    fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }
}

/// What an image is. Its texels are packed by level, then layer, face, depth, row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageDesc {
    /// The shape.
    pub shape: Shape,
    /// The format of a texel.
    pub format: Format,
    /// The width, height and depth of the first level; 1 on axes that the shape lacks.
    pub size: [u32; 3],
    /// Layers of an array. A layer of a cube array is a whole cube.
    pub layers: u32,
    /// Mip levels, each half the size of the last.
    pub levels: u32,
}

impl ImageDesc {
    /// An image of one layer and one level.
    pub fn new(shape: Shape, format: Format, size: [u32; 3]) -> Self {
        Self { shape, format, size, layers: 1, levels: 1 }
    }

    /// With this many layers.
    pub fn with_layers(self, layers: u32) -> Self {
        Self { layers, ..self }
    }

    /// With this many mip levels.
    pub fn with_levels(self, levels: u32) -> Self {
        Self { levels, ..self }
    }

    /// The size of all its texels, or why there can be no such image.
    pub fn byte_size(&self) -> Result<u64, Error> {
        let Self { shape, size, layers, levels, .. } = *self;
        let refuse = |why: String| Err(Error::Memory(format!("cannot create the image: {why}")));
        let limit = if shape == Shape::Buffer { MAX_BUFFER_TEXELS } else { MAX_EXTENT };
        let (axes, rest) = size.split_at(shape.dimensions());
        if axes.iter().any(|extent| !(1..=limit).contains(extent))
            || rest.iter().any(|&extent| extent != 1)
        {
            return refuse(format!("{size:?} is not {} extents from 1 to {limit}", axes.len()));
        }
        if shape.is_cube() && size[0] != size[1] {
            return refuse("a cube's faces must be square".into());
        }
        let most_layers = if shape.is_array() { MAX_LAYERS } else { 1 };
        let longest = if shape == Shape::Buffer { 1 } else { size.into_iter().fold(1, u32::max) };
        let most_levels = longest.ilog2() + 1;
        if !(1..=most_layers).contains(&layers) || !(1..=most_levels).contains(&levels) {
            return refuse(format!(
                "it can have up to {most_layers} layers and {most_levels} levels"
            ));
        }
        Ok(self.level_offset(levels))
    }

    /// The width, height and depth of a mip level.
    pub fn level_size(&self, level: u32) -> [u32; 3] {
        self.size.map(|extent| extent.unbounded_shr(level).max(1))
    }

    /// The size of a level, with the slices as the axis after the last.
    fn extents(&self, level: u32) -> [u32; 3] {
        let mut extents = self.level_size(level);
        if let Some(extent) = extents.get_mut(self.shape.dimensions()) {
            *extent = self.slices();
        }
        extents
    }

    /// Layers times faces.
    fn slices(&self) -> u32 {
        self.layers * if self.shape.is_cube() { FACES } else { 1 }
    }

    fn level_offset(&self, level: u32) -> u64 {
        let texels =
            (0..level).map(|level| self.level_size(level).map(u64::from).iter().product::<u64>());
        texels.sum::<u64>() * u64::from(self.slices()) * self.format.texel_bytes() as u64
    }

    /// The answer to `resinfo`: the extents, then the layers or cubes, and last the levels.
    pub(crate) fn query(&self, level: u32) -> [u32; 4] {
        let (mut answer, axes) = ([0, 0, 0, self.levels], self.shape.dimensions());
        answer[..axes].copy_from_slice(&self.level_size(level)[..axes]);
        if self.shape.is_array() {
            answer[axes] = self.layers;
        }
        answer
    }
}

/// An image in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    desc: ImageDesc,
    buffer: Buffer,
}

impl Image {
    pub(crate) fn new(desc: ImageDesc, buffer: Buffer) -> Self {
        Self { desc, buffer }
    }

    /// What it is.
    pub fn desc(self) -> ImageDesc {
        self.desc
    }

    /// Its texels.
    pub fn buffer(self) -> Buffer {
        self.buffer
    }
}

/// When a comparison of the reference with a texel gives 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are the meanings")]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

/// How an image is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sampler {
    /// The filter within a level.
    pub filter: FilterMode,
    /// The filter between levels.
    pub mip_filter: FilterMode,
    /// What lies outside the image. The border is transparent black.
    pub address: AddressMode,
    /// Coordinates run from 0 to 1.
    pub normalized: bool,
    /// The test that comparing messages apply.
    pub compare: Option<Compare>,
}

impl Sampler {
    /// A sampler that takes the nearest level and does not compare.
    pub fn new(filter: FilterMode, address: AddressMode, normalized: bool) -> Self {
        Self { filter, mip_filter: FilterMode::Nearest, address, normalized, compare: None }
    }

    /// With another filter between levels.
    pub fn with_mip_filter(self, mip_filter: FilterMode) -> Self {
        Self { mip_filter, ..self }
    }

    /// With a comparison.
    pub fn comparing(self, compare: Compare) -> Self {
        Self { compare: Some(compare), ..self }
    }
}
