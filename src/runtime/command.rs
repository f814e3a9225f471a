//! One step of a device's work, checked and ready. It keeps alive what it names, but not the device.

use std::sync::Arc;

use super::argument::Bound;
use super::grid::Extent;
use super::memory::Span;
use super::program::Compiled;
use super::{Error, Grid};

#[derive(Clone)]
pub(super) enum Command {
    Dispatch(Dispatch),
    Copy {
        from: Span,
        to: Span,
    },
    /// The pattern's size is a power of two, and divides the span's offset and size.
    Fill {
        to: Span,
        pattern: Vec<u8>,
    },
    Write {
        to: Span,
        bytes: Vec<u8>,
    },
}

#[derive(Clone)]
pub(super) struct Dispatch {
    pub kernel: Arc<Compiled>,
    /// One for each parameter.
    pub args: Vec<Bound>,
    pub size: Size,
}

#[derive(Clone)]
pub(super) enum Size {
    /// `None` if there are no groups.
    Known(Option<Extent>),
    /// Three counts of groups, and the most work-items that the device allows in one.
    Indirect(Span, u32),
}

impl Command {
    #[cfg(feature = "opencl")]
    pub fn is_indirect(&self) -> bool {
        matches!(self, Self::Dispatch(Dispatch { size: Size::Indirect(..), .. }))
    }

    /// The work-items of a dispatch that has any. This waits for the counts of an indirect one.
    pub fn grid(&self) -> Result<Option<Extent>, Error> {
        let Self::Dispatch(Dispatch { size, kernel, .. }) = self else { return Ok(None) };
        match size {
            Size::Known(grid) => Ok(*grid),
            Size::Indirect(counts, largest) => {
                let mut groups = [0u32; 3];
                counts.read(bytemuck::cast_slice_mut(&mut groups))?;
                Grid::groups(groups).resolve(&kernel.info, *largest)
            }
        }
    }
}
