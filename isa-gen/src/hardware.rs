//! Facts of the machine that several stages must agree on.

use genlift_asm::message::{AddrSize, Lsc, LscOp};
use genlift_asm::{Sfid, Target};

/// A descriptor names this many samplers, and a header the rest.
pub(crate) const SAMPLERS_IN_DESCRIPTOR: u8 = 16;
/// The dword of `a0` that names the scratch surface, for as long as the thread runs.
pub(crate) const SCRATCH_DESCRIPTOR: u8 = 2;
/// The scoreboard's tokens. Every target has as many.
pub(crate) const TOKENS: usize = 16;

// In cycles.
pub(crate) const IN_ORDER_LATENCY: i32 = 10;
const MATH_LATENCY: i32 = 20;
pub(crate) const MATRIX_LATENCY: i32 = 24;
const LOCAL_LATENCY: i32 = 30;
const MEMORY_LATENCY: i32 = 200;
const SAMPLER_LATENCY: i32 = 300;

/// From a message's issue to its result. `None` is the maths unit.
pub(crate) fn latency_of_unit(unit: Option<Sfid>) -> i32 {
    match unit {
        None => MATH_LATENCY,
        Some(Sfid::Slm | Sfid::Gateway) => LOCAL_LATENCY,
        Some(Sfid::Sampler) => SAMPLER_LATENCY,
        Some(_) => MEMORY_LATENCY,
    }
}

/// Whether `message` becomes a legacy one that serves only eight lanes.
pub(crate) fn is_narrow_atomic(target: Target, message: Lsc) -> bool {
    !target.facts().lsc && message.addr == AddrSize::A64 && matches!(message.op, LscOp::Atomic(_))
}
