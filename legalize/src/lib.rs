//! genlift's CLIF-to-CLIF passes, and its driver for Cranelift's optimiser.
//!
//! Each [`Pass`] takes a kernel in the dialect to another that means the same.

mod alias;
mod builtins;
mod cfg;
mod contract;
mod editor;
mod error;
mod expand;
mod extension;
mod float_rules;
mod gradients;
mod inline;
mod matrices;
mod memory;
mod operation;
mod optimize;
mod outline;
mod pass;
mod ray;
mod reassociate;
mod routines;
mod sampling;
mod split;
mod subgroup;

pub use alias::{AddressSpaces, AliasChain, AliasHook, Location, RayTracingStacks, SourcePromises};
pub use error::Error;
pub use float_rules::FloatRules;
pub use pass::{Pass, PassContext};
pub use ray::{split_ray_stages, split_ray_stages_for};
pub use routines::Routines;

/// How deeply loops may nest. Hoisting costs the square of the depth for each instruction.
pub const MAX_LOOP_NESTING: usize = 128;
/// The most CLIF instructions that a kernel may have once its library routines are inlined.
pub const MAX_INSTRUCTIONS: usize = 2_000_000;
