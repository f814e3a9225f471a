//! Ray-tracing stages to bindless threads, and ray queries to messages.

mod alignment;
mod built_ins;
mod calls;
mod candidates;
mod continuations;
mod finalize;
mod layout;
mod liveness;
mod part;
mod queries;
mod region;
mod residence;
mod stack;

pub use continuations::{split_ray_stages, split_ray_stages_for};
pub(crate) use finalize::finalize_rays;
pub(crate) use queries::lower_queries;
use region::Region;
