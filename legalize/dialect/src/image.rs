//! Images, samplers, and the operations on them.
//!
//! A [`Sample`] says what a shader wants, with its operands by name. Legalisation turns it into a
//! [`SamplerMessage`], whose operands are in the slots of one hardware [`Layout`].

use crate::{AtomicOp, ParamIndex, Resource, named_enum};

named_enum! {
    /// The shape of an image.
    #[non_exhaustive]
    ImageShape {
        /// A row of texels that is fetched, not sampled.
        Buffer = "buffer",
        /// A row.
        D1 = "1d",
        /// Layers of rows.
        D1Array = "1d_array",
        /// A picture.
        D2 = "2d",
        /// Layers of pictures.
        D2Array = "2d_array",
        /// A volume.
        D3 = "3d",
        /// Six square faces.
        Cube = "cube",
        /// Layers of cubes.
        CubeArray = "cube_array",
    }
}

impl ImageShape {
    /// The axes of one layer or face.
    pub fn dimensions(self) -> usize {
        match self {
            Self::Buffer | Self::D1 | Self::D1Array => 1,
            Self::D3 => 3,
            _ => 2,
        }
    }

    /// Whether it has layers.
    pub fn is_array(self) -> bool {
        matches!(self, Self::D1Array | Self::D2Array | Self::CubeArray)
    }

    /// Whether it is sampled by a direction.
    pub fn is_cube(self) -> bool {
        matches!(self, Self::Cube | Self::CubeArray)
    }

    /// The components of a sampled position, or of a gradient.
    pub fn axes(self) -> usize {
        self.dimensions() + usize::from(self.is_cube())
    }

    /// The coordinates of a sample: the position, then the layer.
    pub fn sample_coordinates(self) -> usize {
        self.axes() + usize::from(self.is_array())
    }

    /// The integers that name a texel. A cube's last is six times the layer, plus the face.
    pub fn texel_coordinates(self) -> usize {
        self.sample_coordinates().min(3)
    }
}

named_enum! {
    /// What a kernel does with an image.
    ImageAccess {
        /// It samples or fetches it, and nothing writes it meanwhile.
        Read = "read",
        /// It writes texels.
        Write = "write",
        /// It reads, writes and updates texels.
        ReadWrite = "read_write",
    }
}

/// An image parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its shape.
    pub shape: ImageShape,
    /// What the kernel does with it.
    pub access: ImageAccess,
    /// Where a shader binds it.
    pub resource: Resource,
}

impl Image {
    /// An image at binding 0.
    pub fn new(shape: ImageShape, access: ImageAccess) -> Self {
        Self { shape, access, resource: Resource::default() }
    }
}

named_enum! {
    /// A fact that the driver passes beside an image or a sampler.
    #[non_exhaustive]
    ImageQuery {
        /// Of the first level.
        Width = "image_width",
        /// Of the first level.
        Height = "image_height",
        /// Of the first level.
        Depth = "image_depth",
        /// Of an array.
        Layers = "image_array_size",
        /// Mip levels, where 0 also means one.
        Levels = "image_num_mip_levels",
        /// OpenCL's `cl_channel_order`.
        ChannelOrder = "image_channel_order",
        /// OpenCL's `cl_channel_type`.
        ChannelType = "image_channel_data_type",
        /// Of a sampler: not zero if it takes the nearest texel and has a border.
        SnapsToBorder = "sampler_snap_wa",
    }
}

impl ImageQuery {
    /// The extents, in the order of the axes.
    pub const EXTENTS: [Self; 3] = [Self::Width, Self::Height, Self::Depth];
}

named_enum! {
    /// What a sampler finds outside an image.
    Addressing {
        /// Anything: the kernel stays inside.
        None = "none",
        /// The nearest texel of the edge.
        Edge = "edge",
        /// Transparent black.
        Border = "border",
        /// The image again.
        Repeat = "repeat",
        /// The image reflected.
        Mirror = "mirror",
    }
}

/// A sampler that the source spells out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LiteralSampler {
    /// What lies outside the image.
    pub addressing: Addressing,
    /// It blends neighbouring texels.
    pub linear: bool,
    /// Coordinates run from 0 to 1.
    pub normalized: bool,
}

/// Which sampler an operation uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sampler {
    /// A parameter.
    Param(ParamIndex),
    /// One that the source spells out.
    Literal(LiteralSampler),
}

/// What a sampling operation fixes at compile time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Texture {
    /// The image.
    pub image: ParamIndex,
    /// The sampler, unless it fetches.
    pub sampler: Option<Sampler>,
    /// Texels to add on each axis, within [`Self::OFFSETS`].
    pub offsets: [i8; 3],
    /// The channel that a gather reads.
    pub channel: u8,
}

impl Texture {
    /// The offsets that a message can hold.
    pub const OFFSETS: std::ops::RangeInclusive<i8> = -8..=7;

    /// With no offsets, and the first channel.
    pub fn new(image: ParamIndex, sampler: Option<Sampler>) -> Self {
        Self { image, sampler, offsets: [0; 3], channel: 0 }
    }
}

named_enum! {
    /// How a sample picks its level.
    #[non_exhaustive]
    SampleKind {
        /// From a level of detail.
        Lod = "lod",
        /// From the position's derivatives along x, then along y.
        Gradient = "grad",
        /// Likewise, but no lower than a last operand.
        ClampedGradient = "grad_clamped",
        /// One channel of the four texels that a linear filter would blend, at the first level.
        Gather = "gather",
        /// One texel, by `i32` coordinates and level. Outside the image it is zeros.
        Fetch = "fetch",
        /// As `ClampedGradient`, with a last operand whose bits are texels to add: four for each axis,
        /// signed, from the lowest.
        OffsetGradient = "grad_offset",
    }
}

/// `(coordinates, reference, level operands) -> four channels`, all `f32` or all `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sample {
    /// How it picks its level.
    pub kind: SampleKind,
    /// It takes a reference, and compares texels with it. The result is in the first channel, or
    /// for a gather in all four.
    pub compares: bool,
    /// The image and the sampler.
    pub texture: Texture,
}

/// The arguments of a [`Sample`], by name.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SampleOperands<'a, T> {
    /// The position, then the layer.
    pub coordinates: &'a [T],
    /// What texels are compared with.
    pub reference: Option<T>,
    /// The derivatives along x and along y; empty without a gradient.
    pub gradients: [&'a [T]; 2],
    /// The level, or with gradients the least one.
    pub level: Option<T>,
    /// Those of [`SampleKind::OffsetGradient`].
    pub offsets: Option<T>,
}

impl Sample {
    /// A sample from its parts.
    pub fn new(kind: SampleKind, compares: bool, texture: Texture) -> Self {
        Self { kind, compares, texture }
    }

    /// Names the arguments, if there are as many as an image of this shape needs.
    pub fn operands<T: Copy>(
        self,
        shape: ImageShape,
        mut args: &[T],
    ) -> Option<SampleOperands<'_, T>> {
        use SampleKind::*;
        let axes = if matches!(self.kind, Gradient | ClampedGradient | OffsetGradient) {
            shape.axes()
        } else {
            0
        };
        let has_level = matches!(self.kind, Lod | ClampedGradient | Fetch | OffsetGradient);
        let mut take = |count: usize| args.split_off(..count);
        let operands = SampleOperands {
            coordinates: take(shape.sample_coordinates())?,
            reference: take(self.compares.into())?.first().copied(),
            gradients: [take(axes)?, take(axes)?],
            level: take(has_level.into())?.first().copied(),
            offsets: take((self.kind == OffsetGradient).into())?.first().copied(),
        };
        args.is_empty().then_some(operands)
    }
}

/// What one parameter of a sampler message holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Slot {
    /// The coordinate u, v, r or ai, from 0.
    Coordinate(usize),
    /// The derivative of a coordinate along x.
    Dx(usize),
    /// The derivative of a coordinate along y.
    Dy(usize),
    /// What texels are compared with.
    Reference,
    /// The level of detail.
    Lod,
    /// The least level of detail.
    MinLod,
    /// The top 20 bits of `MinLod`, over the layer as a 12-bit integer.
    MinLodAndLayer,
    /// Four bits of texel offset for each axis, over the layer as a 12-bit integer.
    OffsetsAndLayer,
}

named_enum! {
    /// A sampler message with one order of parameters.
    #[non_exhaustive]
    Layout {
        /// At a level.
        SampleL = "sample_l",
        /// Comparing, at a level.
        SampleLC = "sample_l_c",
        /// A fetch at a level.
        Ld = "ld",
        /// A fetch at the first level.
        LdLz = "ld_lz",
        /// A gather.
        Gather4 = "gather4",
        /// A comparing gather.
        Gather4C = "gather4_c",
        /// With gradients on three axes.
        SampleD = "sample_d",
        /// With gradients on two.
        SampleDShort = "sample_d_short",
        /// Comparing, with gradients. Without a third axis it ends at r.
        SampleDC = "sample_d_c",
        /// Comparing, with gradients and a least level. Xe2 and later.
        SampleDCMlod = "sample_d_c_mlod",
        /// The same on two axes.
        SampleDCMlodShort = "sample_d_c_mlod_short",
        /// With gradients and offsets that are not constant. Xe2 and later.
        SamplePoD = "sample_po_d",
        /// The same on two axes.
        SamplePoDShort = "sample_po_d_short",
    }
}

impl Layout {
    /// Its parameters. A message may leave zeros off the end.
    #[rustfmt::skip]
    pub fn slots(self) -> &'static [Slot] {
        use Slot::*;
        const U: Slot = Coordinate(0);
        const V: Slot = Coordinate(1);
        const R: Slot = Coordinate(2);
        const AI: Slot = Coordinate(3);
        match self {
            Self::SampleL => &[Lod, U, V, R, AI],
            Self::SampleLC => &[Reference, Lod, U, V, R, AI],
            Self::Ld => &[U, V, Lod, R],
            Self::LdLz => &[U, V, R],
            Self::Gather4 => &[U, V, R, AI],
            Self::Gather4C => &[Reference, U, V, R, AI],
            Self::SampleD => &[U, Dx(0), Dy(0), V, Dx(1), Dy(1), R, Dx(2), Dy(2), AI, MinLod],
            Self::SampleDShort => &[U, Dx(0), Dy(0), V, Dx(1), Dy(1), R, MinLod],
            Self::SampleDC => &[Reference, U, Dx(0), Dy(0), V, Dx(1), Dy(1), R, Dx(2), Dy(2), AI],
            Self::SampleDCMlod => &[Reference, U, Dx(0), Dy(0), V, Dx(1), Dy(1), R, Dx(2), Dy(2), AI, MinLod],
            Self::SampleDCMlodShort => &[Reference, U, Dx(0), Dy(0), V, Dx(1), Dy(1), MinLodAndLayer],
            Self::SamplePoD => &[U, Dx(0), Dy(0), V, Dx(1), Dy(1), OffsetsAndLayer, Dx(2), Dy(2), MinLod],
            Self::SamplePoDShort => &[U, Dx(0), Dy(0), V, Dx(1), Dy(1), OffsetsAndLayer, MinLod],
        }
    }

    /// Whether it takes integers, and no sampler.
    pub fn fetches(self) -> bool {
        matches!(self, Self::Ld | Self::LdLz)
    }
}

/// `(the first slots of the layout) -> four channels`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SamplerMessage {
    /// The message and the order of its parameters.
    pub layout: Layout,
    /// The image and the sampler.
    pub texture: Texture,
}

impl SamplerMessage {
    /// A message from its parts.
    pub fn new(layout: Layout, texture: Texture) -> Self {
        Self { layout, texture }
    }
}

/// An access to one texel of an image that the kernel may write. Its `i32` coordinates come first;
/// four of them end with a level. Outside the image, reads give zeros and writes do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TexelOp {
    /// `(coordinates) -> four channels`.
    Read,
    /// `(coordinates, four channels)`.
    Write,
    /// `(coordinates, operands) -> old value`, on an `i32`.
    Atomic(AtomicOp),
    /// `(byte, row) -> an i32 for each of up to 8 rows`, on a 2D image that may be read-only. The
    /// whole subgroup gives the same place, and its lanes get consecutive dwords, unconverted.
    /// Outside the image they get the edge.
    BlockRead,
    /// `(byte, row, i32)`: the reverse, for one row. Of the lanes' dwords in order, it writes as
    /// many as make 1, 2 or 4 bytes for each lane.
    BlockWrite(u8),
}

impl TexelOp {
    /// How many values follow the coordinates.
    pub fn operands(self) -> usize {
        match self {
            Self::Read | Self::BlockRead => 0,
            Self::BlockWrite(_) => 1,
            Self::Write => 4,
            Self::Atomic(op) => op.operands(),
        }
    }
}
