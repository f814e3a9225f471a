//! A JIT shader compiler for Intel GPUs: SPIR-V or WGSL in, a zebin out.
//!
//! Read a shader into a [`Module`]. Then either give it to a device of the `runtime` module, which
//! compiles and runs it, or have a [`Compiler`] make a zebin for a runtime of your own, and look at
//! that with [`KernelInfo`].
//!
//! | Feature | Adds |
//! |---|---|
//! | none | The compiler, from SPIR-V or from CLIF that is built in memory |
//! | `wgsl`, `clif` | WGSL input through naga, and CLIF text input |
//! | `runtime` | The `runtime` module, with the emulator for its device |
//! | `opencl` | Intel GPUs as devices. The driver is loaded at run time |
//! | `rays` | Running ray-tracing pipelines on the emulator |
//! | `cli`, the default | All of them, and the `genlift` command |

mod build_options;
mod error;
mod frontend;
mod library;
mod limits;
mod module;
mod options;
mod pipeline;
mod reflection;
#[cfg(feature = "runtime")]
pub mod runtime;
mod specialization;
mod usage;

#[cfg(all(doctest, feature = "wgsl", feature = "runtime"))]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(all(doctest, feature = "runtime"))]
#[doc = include_str!("../docs/images.md")]
struct Images;

#[cfg(all(doctest, feature = "wgsl", feature = "runtime"))]
#[doc = include_str!("../docs/runtime.md")]
struct Runtime;

pub use build_options::BuildOptions;
pub use error::Error;
pub use genlift_dialect as dialect;
pub use genlift_dialect::{Factor, MatrixShape, Target};
#[doc(hidden)]
pub use genlift_isa_gen::Stage as MirStage;
pub use genlift_legalize::{AliasHook, Location, Pass};
pub use genlift_zebin::ImageType;
pub use module::Module;
pub use options::Options;
pub use pipeline::Compiler;
pub use reflection::{KernelInfo, Parameter, ParameterKind};
pub use specialization::{Constant, Specialization};
