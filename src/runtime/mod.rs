//! Compiles kernels just in time and runs them, on an Intel GPU or on the emulator.
//!
//! A [`Device`] makes [`Buffer`]s, [`Image`]s and [`Program`]s. A program hands out [`Kernel`]s,
//! and compiles each when it is first asked for. All of them can be shared between threads, and
//! keep their device alive. A kernel is dispatched by itself, or as one of the [`Commands`] that go
//! to the device's queue.
//!
//! ```
//! # #[cfg(feature = "wgsl")] {
//! use genlift::runtime::{Arg, Device, Grid};
//! use genlift::{Module, Options};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> out: array<u32>;
//!     var<immediate> step: u32;
//!     @compute @workgroup_size(4)
//!     fn count(@builtin(global_invocation_id) id: vec3u) { out[id.x] = id.x * step; }";
//! let device = Device::builder().emulator();
//! let program = device.program(&Module::from_wgsl(source, "count.wgsl")?, Options::new());
//! let out = device.zeroed_buffer::<u32>(4)?;
//! program.kernel("count")?.dispatch(&Grid::new([4]), &[out.arg(), Arg::value(10u32)])?;
//! assert_eq!(out.read()?, [0, 10, 20, 30]);
//! # }
//! # Ok::<(), genlift::runtime::Error>(())
//! ```

mod argument;
mod backend;
mod background;
mod cache;
mod command;
mod commands;
mod device;
mod emulator;
mod error;
mod grid;
mod kernel;
mod memory;
#[cfg(feature = "opencl")]
mod opencl;
mod overlap;
mod program;
mod queue;
#[cfg(feature = "rays")]
pub mod rays;
mod signature;

pub use argument::Arg;
pub use bytemuck::Pod;
pub use cache::Cache;
pub use commands::Commands;
pub use device::{Device, DeviceBuilder};
pub use error::Error;
// These were released as the emulator's types, and `ImageDesc::byte_size` with its error, so they stay there.
pub use genlift_emu::{
    Accelerator, AddressMode, ChannelOrder, ChannelType, Compare, Fault, FilterMode, Format,
    ImageDesc, Sampler, Shape, Stats,
};
pub use grid::Grid;
pub use kernel::{Kernel, Report};
pub use memory::{Buffer, Image};
#[cfg(feature = "opencl")]
pub use opencl::Gpu;
pub use program::Program;
pub use queue::{Completion, Event};
#[doc(hidden)]
pub use signature::Key;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What the runtime guards stays whole if a caller's hook panics under the lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
