//! Runs kernels in the dialect two ways, on Cranelift's interpreter and compiled on the emulator,
//! and runs the `.clif` file tests that compare them.

mod harness;
mod interpreter;
mod launch;
mod runner;

pub use harness::{Harness, Operands};
pub use interpreter::{TEXTURE_LAYERS, TEXTURE_LEVELS, TEXTURE_SIZE, bits_of, interpret};
pub use launch::{Argument, Launch, emulate};
pub use runner::run_file;

/// Any failure, as text for whoever reads the test's output.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
