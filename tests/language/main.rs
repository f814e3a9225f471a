//! The source languages, end to end: compiled, run on the emulator and compared with the host.
//!
//! `GENLIFT_FULL=1` turns the samples into the full sweeps.

#![allow(clippy::unwrap_used, clippy::panic, reason = "the helpers of tests fail as tests do")]

mod accuracy;
mod aggregates;
mod assembler;
mod errors;
mod exact;
mod glsl;
mod liberties;
mod limits;
mod memory;
mod opencl;
mod registers;
mod subgroups;
mod subroutines;
mod support;
mod switches;
mod variables;
