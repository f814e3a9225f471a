//! What comes from outside the project: corpora, and the tools that judge or feed the compiler.

pub mod corpus;
pub mod dpnp;
pub mod gemm;
pub mod inputs;
pub mod llama;
pub mod numbers;
mod parameters;
pub mod raw_picture;
pub mod rays;
pub mod stack;
pub mod sycl;
pub mod tools;
pub mod workloads;

/// A failure to report as it stands.
pub type Result<T = (), E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
