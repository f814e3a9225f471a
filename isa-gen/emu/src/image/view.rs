//! Where an image's texels are in memory.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::lanes::each;
use crate::memory::{Mapping, Memory};
use crate::{Image, ImageDesc, Rule};

const TILE_BYTES: u64 = 4096;

/// What a channel of a result holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Zero,
    One,
    Channel(u8),
}

impl Source {
    pub const OWN: [Self; 4] =
        [Self::Channel(0), Self::Channel(1), Self::Channel(2), Self::Channel(3)];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tiling {
    Linear,
    X,
    Y,
    Four,
}

impl Tiling {
    /// The offset of byte `x` in row `y`.
    #[inline]
    fn offset(self, x: u64, y: u64, pitch: u64) -> u64 {
        let (width, within) = match self {
            Self::Linear => return y * pitch + x,
            Self::X => (512, x & 511 | (y & 7) << 9),
            Self::Y => (128, x & 15 | (y & 31) << 4 | (x & 112) << 5),
            Self::Four => {
                let (across, down) = (x & 15 | (x & 48) << 2 | (x & 64) << 3, y & 31);
                (128, across | (down & 3) << 4 | (down & 4) << 6 | (down & 24) << 7)
            }
        };
        let height = TILE_BYTES / width;
        y / height * height * pitch + x / width * TILE_BYTES + within
    }
}

/// The hardware's layout: one large picture. A slice's second level is below its first, and the
/// rest are in a column to the right of that. In one dimension all are in a row.
#[derive(Clone, Copy)]
pub struct Arrangement {
    pub tiling: Tiling,
    /// Bytes from row to row.
    pub pitch: u32,
    /// Rows from slice to slice; in one dimension, texels.
    pub slice_pitch: u32,
    /// The size of level 0, which the view may leave out.
    pub size: [u32; 2],
    /// Levels start at multiples of this.
    pub alignment: [u32; 2],
    pub origin: [u32; 2],
    pub first_level: u32,
    pub first_slice: u32,
}

impl Arrangement {
    #[inline]
    fn offset(&self, desc: &ImageDesc, position: [u32; 3], level: u32) -> u64 {
        let room = |axis: usize, levels: std::ops::Range<u32>| -> u64 {
            let extent = |level| self.size[axis].unbounded_shr(level).max(1);
            levels.map(|it| u64::from(extent(it).next_multiple_of(self.alignment[axis]))).sum()
        };
        let (level, texel) = (self.first_level + level, desc.format.texel_bytes() as u64);
        let slice = |at: u32| u64::from(self.first_slice + at) * u64::from(self.slice_pitch);
        let [x, y, z] = position;
        if desc.shape.dimensions() == 1 {
            return (room(0, 0..level) + slice(y) + u64::from(x)) * texel;
        }
        let (left, top) = match level {
            0 => (0, 0),
            1 => (0, room(1, 0..1)),
            _ => (room(0, 1..2), room(1, 0..1) + room(1, 2..level)),
        };
        let [x, y] = [left + u64::from(self.origin[0] + x), top + u64::from(self.origin[1] + y)];
        self.tiling.offset(x * texel, y + slice(z), self.pitch.into())
    }
}

/// An image as a surface shows it.
#[derive(Clone, Copy)]
pub struct View {
    pub desc: ImageDesc,
    pub address: u64,
    pub sources: [Source; 4],
    /// With none, it is packed as [`ImageDesc`] says.
    pub arrangement: Option<Arrangement>,
}

impl From<Image> for View {
    fn from(image: Image) -> Self {
        let (desc, address) = (image.desc(), image.buffer().address());
        Self { desc, address, sources: Source::OWN, arrangement: None }
    }
}

/// An image with its texels, for one message.
pub struct Texture<'a> {
    pub view: View,
    pub desc: ImageDesc,
    memory: &'a Memory<'a>,
    mapping: Mapping<'a>,
    texel_bytes: usize,
    is_swizzled: bool,
    /// The extents of the first level, with the slices as one.
    extents: [u32; 3],
    /// A mask for each coordinate that the shape has.
    axes: [u32; 3],
    /// An address of a texel that is not in memory.
    stray: Cell<Option<u64>>,
}

impl<'a> Texture<'a> {
    pub fn new(view: View, memory: &'a Memory<'a>) -> Result<Self, Rule> {
        let mapping = memory.find(view.address);
        let mapping = *mapping.ok_or_else(|| memory.unmapped("access", view.address, 1))?;
        let desc = view.desc;
        Ok(Self {
            view,
            desc,
            memory,
            mapping,
            texel_bytes: desc.format.texel_bytes(),
            is_swizzled: view.sources != Source::OWN,
            extents: desc.extents(0),
            axes: each(|axis| if axis < desc.shape.coordinates().into() { u32::MAX } else { 0 }),
            stray: Cell::new(None),
        })
    }

    /// Whether every texel so far has been in memory.
    pub fn check(&self) -> Result<(), Rule> {
        let bytes = self.texel_bytes as u8;
        self.stray.get().map_or(Ok(()), |at| Err(self.memory.unmapped("access", at, bytes)))
    }

    /// The address of a texel, if it is inside the image.
    #[inline(always)]
    pub fn locate(&self, position: [i32; 3], level: i32) -> Option<u64> {
        let (desc, level) = (&self.desc, level as u32);
        let (extents, before) = match level {
            0 => (self.extents, 0),
            _ if level < desc.levels => (desc.extents(level), desc.level_offset(level)),
            _ => return None,
        };
        let [x, y, z]: [u32; 3] = each(|axis| position[axis] as u32 & self.axes[axis]);
        if x >= extents[0] || y >= extents[1] || z >= extents[2] {
            return None;
        }
        let offset = match &self.view.arrangement {
            Some(arrangement) => arrangement.offset(desc, [x, y, z], level),
            None => {
                let row = u64::from(z) * u64::from(extents[1]) + u64::from(y);
                before + (row * u64::from(extents[0]) + u64::from(x)) * self.texel_bytes as u64
            }
        };
        Some(self.view.address.wrapping_add(offset))
    }

    #[inline]
    pub fn read_bits(&self, address: u64, size: u8) -> u64 {
        self.mapping.read(address, size).unwrap_or_else(|| {
            self.stray.set(Some(address));
            0
        })
    }

    pub fn write_bits(&self, address: u64, size: u8, bits: u64) {
        if self.mapping.write(address, size, bits).is_none() {
            self.stray.set(Some(address));
        }
    }

    /// The texel at an address from [`Self::locate`].
    #[inline(always)]
    pub fn read(&self, address: u64) -> [u32; 4] {
        let offset = address.wrapping_sub(self.mapping.address);
        let words = self.mapping.words.get(offset as usize / 4..).and_then(<[_]>::first_chunk::<4>);
        let raw = match words {
            Some(words) if offset.is_multiple_of(4) => each(|index| words[index].load(Relaxed)),
            _ => self.read_with_care(address),
        };
        self.select(self.desc.format.unpack(raw))
    }

    /// For a texel within a dword, or at the end of memory.
    fn read_with_care(&self, address: u64) -> [u32; 4] {
        let (mut raw, size) = ([0; 4], self.texel_bytes);
        for (dword, at) in raw.iter_mut().zip((0..size).step_by(4)) {
            *dword = self.read_bits(address + at as u64, size.min(4) as u8) as u32;
        }
        raw
    }

    /// Writes the channels in `mask`.
    pub fn write(&self, address: u64, texel: [u32; 4], mask: u8) {
        let (format, size) = (self.desc.format, self.desc.format.ty.bytes());
        for (index, bits) in format.pack(texel, mask) {
            self.write_bits(address + (index * size) as u64, size as u8, bits.into());
        }
    }

    /// One texel, or zeros outside the image.
    #[inline]
    pub fn fetch(&self, position: [i32; 3], level: i32) -> [u32; 4] {
        self.locate(position, level).map_or([0; 4], |at| self.read(at))
    }

    /// A texel of `colour` in the channels that the format has.
    pub fn border(&self, colour: [u32; 4]) -> [u32; 4] {
        let (format, absent) = (self.desc.format, self.desc.format.blank());
        self.select([0, 1, 2, 3].map(|it| if format.stores(it) { colour[it] } else { absent[it] }))
    }

    #[inline(always)]
    fn select(&self, texel: [u32; 4]) -> [u32; 4] {
        if self.is_swizzled { self.swizzle(texel) } else { texel }
    }

    fn swizzle(&self, texel: [u32; 4]) -> [u32; 4] {
        self.view.sources.map(|source| match source {
            Source::Zero => 0,
            Source::One => self.desc.format.ty.one(),
            Source::Channel(channel) => texel[usize::from(channel)],
        })
    }
}
