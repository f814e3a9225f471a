//! What the runtime needs from a kind of device. Sizes and arguments are checked before they get
//! here.

use std::any::Any;

use genlift_zebin::Zebin;

use super::command::Command;
use super::{Completion, Error, ImageDesc};

pub(super) trait Backend: Any + Send + Sync {
    /// A buffer of zeros.
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error>;
    /// An image whose texels are yet to be written.
    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error>;
    /// Loads a program, which is given both parsed and as its file.
    fn load(&self, zebin: &Zebin, bytes: &[u8]) -> Result<Box<dyn Any + Send + Sync>, Error>;
    /// Whether `start` would wait for any work on the device.
    fn blocks_on(&self, commands: &[Command]) -> bool;
    /// Has `commands` run in order, after all that has been started. They stay alive until then.
    /// It may tell `progress` how many work-items of a dispatch are done.
    fn start(
        &self,
        commands: &[Command],
        is_timed: bool,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Box<dyn Running>, Error>;
}

/// A buffer, or an image, which is copied whole. A copy waits for all that has been started.
pub(super) trait Memory: Any + Send + Sync {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error>;
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error>;
    fn address(&self) -> u64;
}

/// Commands that have been started.
pub(super) trait Running: Send + Sync {
    fn is_done(&self) -> bool;
    fn wait(&self) -> Result<Completion, Error>;
}

/// The back end's own type for memory or a program that it made.
pub(super) fn own<T: Any>(made: &dyn Any) -> Result<&T, Error> {
    made.downcast_ref().ok_or(Error::WrongDevice)
}
