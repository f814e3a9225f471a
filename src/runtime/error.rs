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
    /// The entry point uses a parameter that no argument is for.
    #[error("parameter {index}, `{name}`, has no argument")]
    #[non_exhaustive]
    MissingArgument {
        /// Its position, from 0.
        index: usize,
        /// Its name.
        name: String,
    },
    /// An argument's name or binding is no parameter's, or other arguments have taken those.
    #[error("there is no parameter left for {key}")]
    #[non_exhaustive]
    UnknownParameter {
        /// The name or the binding.
        key: String,
    },
    /// Memory is written through one of two arguments that share it, and the code cannot allow that.
    #[error("arguments {first} and {second} share memory that is written, {reason}")]
    #[non_exhaustive]
    Overlap {
        /// The position of one parameter, or 0 for a copy's source.
        first: usize,
        /// That of the other.
        second: usize,
        /// Why it matters.
        reason: &'static str,
    },
    /// A range is not within its buffer.
    #[error("elements {start}..{end} are not within a buffer of {len}")]
    #[non_exhaustive]
    OutOfRange {
        /// Its first element.
        start: usize,
        /// The one after its last.
        end: usize,
        /// The elements of the buffer.
        len: usize,
    },
    /// A view does not start or end where its type, or an argument, must.
    #[error("the view's {what} is {bytes} bytes, which is no multiple of {multiple}")]
    #[non_exhaustive]
    Misaligned {
        /// "offset" or "size".
        what: &'static str,
        /// That, in bytes.
        bytes: usize,
        /// What must divide it.
        multiple: usize,
    },
    /// A command was given a kernel or a buffer of another device. An argument of a dispatch
    /// gets [`Self::Argument`] for that.
    #[error("the kernel or the buffer belongs to another device")]
    WrongDevice,
    /// The folder of a cache cannot be made.
    #[error("cannot open the cache: {0}")]
    Cache(String),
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
