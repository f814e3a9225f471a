//! Ray tracing: the bindless dispatcher and the traversal unit.

mod dispatcher;
mod layout;
pub mod query;
mod shapes;
mod stack;
mod traversal;

pub use dispatcher::{Batch, Declaration, Dispatcher, Shader};
pub use layout::{LINE, record};
pub use stack::Globals;

use crate::Buffer;

/// Where `sr0.0` has the dual subslice.
pub const SUBSLICE_SHIFT: u32 = 9;

/// A launch of a ray-tracing pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rays {
    /// How many times ray generation runs.
    pub size: [u32; 3],
    /// The dispatch's globals. The arguments are written from [`Self::ARGUMENTS_OFFSET`] on.
    pub globals: Buffer,
    /// The address of the ray-generation shader's record.
    pub generation: u64,
}

impl Rays {
    /// Where the cross-thread data lies in the globals.
    pub const ARGUMENTS_OFFSET: usize = 128;
    /// Memory must hold stacks for this many dual subslices, though not all of them exist.
    pub const SUBSLICE_IDS: u32 = 32;

    /// A launch.
    pub fn new(size: [u32; 3], globals: Buffer, generation: u64) -> Self {
        Self { size, globals, generation }
    }
}
