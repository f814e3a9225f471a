use super::Fault;
use crate::Target;

/// Why a device could not be opened, or could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A module or a zebin could not be read or compiled.
    #[error(transparent)]
    Compile(#[from] crate::Error),
    /// There is no GPU to open, for this reason.
    #[error("{0}")]
    NoGpu(String),
    /// The Intel GPU is not one that genlift compiles for.
    #[error("{name} (device id {id:#06x}) is not a GPU that genlift compiles for")]
    #[non_exhaustive]
    UnsupportedGpu {
        /// What the driver calls it.
        name: String,
        /// Its PCI device id.
        id: u32,
    },
    /// The code is for another GPU.
    #[error("the code is for {code}, but the device is {device}")]
    #[non_exhaustive]
    WrongTarget {
        /// What it is compiled for.
        code: Target,
        /// What the device is.
        device: Target,
    },
    /// There are too many or too few arguments.
    #[error("the kernel takes {expected} arguments, but got {given}")]
    #[non_exhaustive]
    ArgumentCount {
        /// How many it takes.
        expected: usize,
        /// How many it got.
        given: usize,
    },
    /// An argument does not fit its parameter.
    #[error("argument {index}: {reason}")]
    #[non_exhaustive]
    Argument {
        /// Its position, from 0.
        index: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// The grid is not a whole number of groups.
    #[error("a grid of {global:?} is not a whole number of groups of {local:?}; try {next:?}")]
    #[non_exhaustive]
    PartialGroup {
        /// The work-items that were asked for.
        global: Vec<u32>,
        /// Those of a group.
        local: Vec<u32>,
        /// The next size that is whole.
        next: Vec<u32>,
    },
    /// The kernel cannot be launched on this grid, or with this much memory.
    #[error("cannot dispatch: {0}")]
    Dispatch(String),
    /// A buffer or an image cannot be made, or the data does not fit it.
    #[error("{0}")]
    Memory(String),
    /// A mesh, an instance or a shader record is not one that the hardware can take.
    #[error("{0}")]
    Scene(String),
    /// This device lacks what was asked of it.
    #[error("{0}")]
    Unsupported(String),
    /// The kernel broke a rule as it ran on the emulator.
    #[error(transparent)]
    Fault(Box<Fault>),
    /// Intel's driver reported a failure.
    #[error("the driver could not {action}: {message}")]
    #[non_exhaustive]
    Driver {
        /// What it was asked to do.
        action: &'static str,
        /// OpenCL's error code.
        code: i32,
        /// The code's name, and any log.
        message: String,
    },
}
