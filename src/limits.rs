//! The largest input that genlift takes. `docs/limits.md` explains each figure.

pub(crate) const MODULE_BYTES: usize = 256 << 20;
/// SPIR-V's own universal limit.
pub(crate) const ID_BOUND: u32 = 4_194_304;
pub(crate) const DECORATIONS: usize = 4 << 20;
pub(crate) const CONSTANT_PARTS: usize = 16 << 20;
pub(crate) const TYPE_NESTING: u32 = 255;
pub(crate) const TYPE_BYTES: u64 = 1 << 31;
/// Scalars in one value, as opposed to in memory.
pub(crate) const VALUE_SCALARS: u32 = 1 << 16;
pub(crate) const DATA_BYTES: u64 = 128 << 20;
/// SPIR-V instructions in an entry point once every call is inlined, dead or not.
pub(crate) const INLINED_INSTRUCTIONS: u64 = 16 << 20;
/// Scalar operations and copies in a lowered entry point.
pub(crate) const LOWERED_OPERATIONS: usize = 2 << 20;
/// Cranelift counts them in 16 bits, and a wide value becomes two.
pub(crate) const BLOCK_PARAMETERS: usize = u16::MAX as usize / 2;
pub(crate) const PRIVATE_BYTES: u64 = 1 << 20;
pub(crate) const LOCAL_BYTES: u64 = 1 << 20;
pub(crate) const PARAMETERS: usize = 1024;
pub(crate) const ARGUMENT_BYTES: u32 = 2048;
#[cfg(feature = "wgsl")]
pub(crate) const WGSL_BYTES: usize = 16 << 20;
/// Operators in one WGSL expression, and `else` branches in one chain: naga recurses on both.
#[cfg(feature = "wgsl")]
pub(crate) const WGSL_CHAIN: usize = 2048;
