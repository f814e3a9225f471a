//! A virtual Intel GPU.
//!
//! Preloaded into a program, this library answers the kernel's GPU interface inside the process. It
//! walks the command buffers that Intel's or Mesa's driver submits, and runs their kernels on
//! `genlift-emu`. `genlift exec --virtual` sets it up. It has no Rust interface.
#![cfg(target_os = "linux")]

mod clock;
mod drm;
mod floats;
mod gpu;
mod i915;
mod interpose;
mod model;
mod names;
mod node;
mod object;
mod settings;
mod space;
mod streamer;
mod user;
mod xe;
