//! genlift's fuzz targets. Each is a [`Check`] of some bytes, which libFuzzer chooses under
//! `cargo fuzz`, and a seeded generator everywhere else.

pub mod differential;
mod driver;
pub mod encoding;
mod instructions;
mod kernels;
pub mod passes;
pub mod sampling;
pub mod shader;
pub mod spirv;
pub mod zebin;

pub use driver::{Check, Tally, Verdict, run_seeded, seeded_main, under_libfuzzer};
pub use genlift_filetests::Failure;
