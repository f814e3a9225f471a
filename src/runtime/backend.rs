//! What the runtime needs from a kind of device. Sizes and arguments are checked before they get
//! here.

use std::any::Any;

use genlift_emu::Grid;
use genlift_zebin::Zebin;

use super::{Arg, Error, ImageDesc, Report};

pub(super) trait Backend: Any + Send + Sync {
    /// A buffer of zeros.
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error>;
    /// An image whose texels are yet to be written.
    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error>;
    /// Loads a program, which is given both parsed and as its file.
    fn load(&self, zebin: &Zebin, bytes: &[u8]) -> Result<Box<dyn Executable>, Error>;
}

/// A buffer or an image, which is copied whole.
pub(super) trait Memory: Any + Send + Sync {
    fn read(&self, bytes: &mut [u8]) -> Result<(), Error>;
    fn write(&self, bytes: &[u8]) -> Result<(), Error>;
}

pub(super) trait Executable: Send + Sync {
    /// Runs a kernel to its end. It may tell `progress` how many work-items are done.
    fn dispatch(
        &self,
        kernel: &str,
        grid: Grid,
        args: &[Arg<'_>],
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error>;
}

/// The back end's own type for memory that it made.
pub(super) fn own<T: Memory>(memory: &dyn Memory) -> Result<&T, Error> {
    let foreign = || Error::Memory("the memory belongs to another device".into());
    (memory as &dyn Any).downcast_ref().ok_or_else(foreign)
}
