//! A program as CLIF text. What CLIF has no syntax for goes in `;!` comments, so that Cranelift's
//! own tools read the file too.

#[cfg(feature = "reader")]
mod read;
mod write;

/// Starts a directive.
const MARKER: &str = ";!";
/// Goes up when a file would no longer mean the same to an older reader.
const FORMAT_VERSION: u32 = 1;
