//! The zebin loader: a client of the core that does what Intel's driver would.

pub mod device;
pub mod dispatch;
pub mod launch;
pub mod pipeline;
pub mod printf;
mod walk;
