//! What comes from outside the project: corpora, and the tools that judge or feed the compiler.

pub mod corpus;
pub mod inputs;
mod parameters;
pub mod rays;
pub mod tools;

/// A failure to report as it stands.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
