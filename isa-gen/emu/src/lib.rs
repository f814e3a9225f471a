//! A strict emulator for Intel GPU compute binaries.
//!
//! It loads a zebin as Intel's driver does and executes its bytes. Whatever the hardware would
//! get wrong in silence, such as a missing scoreboard wait, stops the run with a [`Fault`].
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
mod audit;
mod branch;
mod device;
mod dispatch;
mod error;
mod group;
mod image;
mod launch;
mod memory;
mod printf;
mod ray;
mod reach;
mod registers;
mod scoreboard;
mod send;
mod step;
mod surface;
mod thread;
mod walk;

pub use device::{Device, Options, Program, target_of};
pub use dispatch::{Accelerator, Arg, Grid, Report, Stats};
pub use error::{Error, Fault, Rule};
pub use genlift_zebin::{AddressMode, FilterMode};
pub use image::{ChannelOrder, ChannelType, Compare, Format, Image, ImageDesc, Sampler, Shape};
pub use memory::Buffer;
pub use printf::decode_printf;
pub use ray::Rays;
