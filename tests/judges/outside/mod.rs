//! What comes from outside the project: corpora, and the tools that judge or feed the compiler.

pub mod corpus;
pub mod dpnp;
pub mod inputs;
pub mod llama;
mod parameters;
pub mod rays;
pub mod sycl;
pub mod tools;

/// A failure to report as it stands.
pub type Result<T = (), E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
