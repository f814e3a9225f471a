//! What a dispatch takes and gives.

use std::ops::Range;

use crate::{Buffer, Image, Sampler, Stats};

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Arg {
    /// A value, laid out as the parameter's type is.
    Bytes(Vec<u8>),
    /// Global or constant memory.
    Buffer(Buffer),
    /// A null pointer.
    Null,
    /// This many bytes of shared local memory.
    Local(u32),
    /// An image.
    Image(Image),
    /// A sampler.
    Sampler(Sampler),
    /// A motion-estimation accelerator.
    Accelerator(Accelerator),
    /// These bytes of a buffer.
    Part(Buffer, Range<usize>),
}

/// The settings of a motion-estimation accelerator, which reach a kernel as implicit arguments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Accelerator {
    /// `vme_mb_block_type`.
    pub mb_block_type: u32,
    /// `vme_subpixel_mode`.
    pub subpixel_mode: u32,
    /// `vme_sad_adjust_mode`.
    pub sad_adjust_mode: u32,
    /// `vme_search_path_type`.
    pub search_path_type: u32,
}

/// The work-items of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grid {
    /// Work-items in all; a multiple of `local`, unless the kernel takes partial groups.
    pub global: [u32; 3],
    /// Work-items in a group.
    pub local: [u32; 3],
    /// The global id of the first.
    pub offset: [u32; 3],
    /// What `get_work_dim` returns.
    pub dimensions: u32,
}

impl Grid {
    /// A grid with no offset, and as many dimensions as `global` needs.
    pub fn new(global: [u32; 3], local: [u32; 3]) -> Self {
        let dimensions = global.iter().rposition(|&size| size != 1).unwrap_or(0) as u32 + 1;
        Self { global, local, offset: [0; 3], dimensions }
    }

    /// Starting from another global id.
    pub fn with_offset(self, offset: [u32; 3]) -> Self {
        Self { offset, ..self }
    }

    /// With a stated number of dimensions.
    pub fn with_dimensions(self, dimensions: u32) -> Self {
        Self { dimensions, ..self }
    }

    pub(crate) fn groups(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.local[axis].max(1)))
    }

    /// The whole groups, and then the partial ones. The driver launches each kind by itself.
    pub(crate) fn regions(self) -> impl Iterator<Item = Region> {
        let region = move |edges: u32| {
            let along = |axis: usize| {
                let (all, each) = (self.global[axis], self.local[axis].max(1));
                match edges >> axis & 1 {
                    0 => (0..all / each, self.local[axis]),
                    _ => (all / each..all.div_ceil(each), all % each),
                }
            };
            Region {
                groups: [0, 1, 2].map(|it| along(it).0),
                size: [0, 1, 2].map(|it| along(it).1),
            }
        };
        let partial =
            (1..8).map(region).filter(|region| !region.groups.iter().any(Range::is_empty));
        [region(0)].into_iter().chain(partial)
    }
}

/// A block of groups that have one size.
#[derive(Clone)]
pub(crate) struct Region {
    pub groups: [Range<u32>; 3],
    pub size: [u32; 3],
}

/// What a dispatch produced, besides its writes to memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The work done.
    pub stats: Stats,
    /// The output of `printf`.
    pub printed: String,
    /// The cross-thread data that the kernel was given.
    pub cross_thread: Vec<u8>,
}
