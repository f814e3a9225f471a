//! From virtual registers to the register file.
//!
//! Per-lane values go through regalloc2. Uniform values are live along the thread's path, through
//! both sides of a branch, so each gets a fixed dword by its interval in the layout.

mod file;
mod lanes;
mod lifetimes;
mod uniform;
mod windows;

pub(crate) use file::{MAX_ISSUED_LANES, RegisterFile};
pub(crate) use lanes::{Allocation, Home, Step};
pub(crate) use lifetimes::Lifetimes;
pub(crate) use uniform::UniformPool;
pub(crate) use windows::use_windows_in_place;

use crate::flow::Flow;
use crate::mir::Program;
use crate::{Error, Isa};

pub(crate) fn allocate(
    isa: &Isa,
    program: &Program,
    flow: &Flow,
    file: &mut RegisterFile,
) -> Result<Allocation, Error> {
    let lifetimes = Lifetimes::new(program, flow);
    file.place_uniforms(UniformPool::new(program, &lifetimes), isa.register_limit)?;
    lanes::allocate(program, &lifetimes, file.lane_slots(), isa.check)
}
