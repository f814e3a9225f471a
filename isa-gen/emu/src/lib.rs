//! A strict emulator for Intel GPU compute binaries.
//!
//! Its core runs a [`Walker`] over virtual [`Memory`]. Whatever the hardware would get wrong in
//! silence, such as a missing scoreboard wait, stops the run with a [`Fault`]. A [`Device`] puts
//! a loader before that, which lays out a zebin's dispatch as Intel's driver does.
//!
//! ```no_run
//! use genlift_emu::{Arg, Device, Grid, Options};
//! use genlift_zebin::Zebin;
//!
//! let mut device = Device::new(Options::new());
//! let program = device.load(&Zebin::parse(&std::fs::read("fill.zebin")?)?)?;
//! let out = device.alloc(4 * 64)?;
//! let grid = Grid::new([64, 1, 1], [16, 1, 1]);
//! let report = device.dispatch(&program, "fill", grid, &[Arg::Buffer(out)])?;
//! println!("{:?} in {} instructions", device.bytes(out)?, report.stats.instructions);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alu;
mod branch;
mod code;
mod dpas;
mod error;
mod group;
mod heap;
mod image;
mod lanes;
mod launch;
mod loader;
mod memory;
mod options;
mod ray;
mod reach;
mod registers;
mod run;
mod scoreboard;
mod send;
mod state;
mod stats;
mod step;
mod thread;
mod walker;

pub use code::Code;
pub use error::{Error, Fault, Rule};
pub use genlift_zebin::{AddressMode, FilterMode};
pub use heap::Buffer;
pub use image::{ChannelOrder, ChannelType, Compare, Format, Image, ImageDesc, Sampler, Shape};
pub use loader::device::{Device, Program, target_of};
pub use loader::dispatch::{Accelerator, Arg, Grid, Report};
pub use loader::printf::decode_printf;
pub use memory::Memory;
pub use options::Options;
pub use ray::Rays;
pub use state::Heaps;
pub use stats::Stats;
pub use walker::{ThreadStart, Walker};
