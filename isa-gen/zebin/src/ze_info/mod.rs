//! The `.ze_info` section.

mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;

/// The version that is written: the newest that the 22.43 driver reads without a warning. For
/// Panther Lake, Level Zero refuses a binary that is as old as 1.60.
pub(crate) fn version(product: crate::Product) -> &'static str {
    if product == crate::Product::PTL { "1.62" } else { "1.15" }
}
