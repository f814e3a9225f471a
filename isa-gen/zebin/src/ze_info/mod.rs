//! The `.ze_info` section.

mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

/// The version that is written: the newest that the 22.43 driver reads without a warning.
pub(crate) const VERSION: &str = "1.15";
