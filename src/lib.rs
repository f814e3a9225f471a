//! A JIT shader compiler for Intel GPUs: SPIR-V or WGSL in, a zebin out.
//!
//! Read a shader into a [`Module`], then compile it.

mod error;
mod frontend;
mod library;
mod limits;
mod module;
mod options;
mod pipeline;
mod specialization;

#[cfg(all(doctest, feature = "wgsl"))]
#[doc = include_str!("../README.md")]
struct Readme;

pub use error::Error;
pub use genlift_dialect as dialect;
pub use genlift_dialect::Target;
pub use genlift_legalize::{AliasHook, Location, Pass};
pub use module::Module;
pub use options::Options;
pub use pipeline::Compiler;
pub use specialization::{Constant, Specialization};
