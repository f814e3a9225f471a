//! genlift in the place of IGC.
//!
//! Intel's drivers and `ocloc` load their compiler as `libigc.so`. Under that name, this library
//! compiles their SPIR-V with genlift, and leaves all else to the real one. `genlift exec` sets it
//! up. It has no Rust interface.
#![cfg(target_os = "linux")]

mod archive;
mod cif;
mod constants;
mod hooks;
mod job;
mod options;
mod output;
mod real;
mod report;
