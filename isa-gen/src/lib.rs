//! genlift's back end: legal Cranelift IR to Intel GEN machine code.
//!
//! Cranelift's `TargetIsa` cannot be implemented from outside, so [`Isa`] stands in for it: look up
//! a target, then compile kernels that legalisation has finished with.

mod bits;
mod container;
mod emit;
mod error;
mod flow;
mod functions;
mod hardware;
mod lifetimes;
mod mir;
mod payload;
mod registers;
mod schedule;
mod scoreboard;
mod select;
mod tuples;
mod uniformity;

pub use error::Error;
pub use mir::Stage;

use functions::Placer;
use genlift_dialect::{Data, Kernel, Target};
use genlift_zebin::Zebin;
use std::fmt::Display;

/// A code generator for one target.
#[derive(Clone, Copy, Debug)]
pub struct Isa {
    target: Target,
    simd: Option<u32>,
    registers: Option<u32>,
    register_limit: Option<u32>,
    serialize: bool,
    check: bool,
    annotate: bool,
}

/// One kernel's machine code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The code, and what the driver needs to know of it.
    pub kernel: genlift_zebin::Kernel,
    /// If asked for: the byte offset at which the code for each CLIF instruction starts.
    pub annotations: Vec<(u32, String)>,
}

impl Isa {
    /// The code generator for `target`, with its default settings.
    pub fn lookup(target: Target) -> Self {
        Self {
            target,
            simd: None,
            registers: None,
            register_limit: None,
            serialize: false,
            check: false,
            annotate: false,
        }
    }

    /// Fixes the lanes in a thread at 8 (before Xe2), 16 or 32. By default register pressure decides.
    #[must_use]
    pub fn simd(self, lanes: Option<u32>) -> Self {
        Self { simd: lanes, ..self }
    }

    /// Fixes the registers in a thread: 128, or another count that the target has. By
    /// default a kernel gets more only if it would spill heavily, and no fixed group size forbids it.
    #[must_use]
    pub fn registers(self, registers: Option<u32>) -> Self {
        Self { registers, ..self }
    }

    /// Leaves the allocator only so many per-lane registers, to exercise spilling.
    #[must_use]
    pub fn register_limit(self, registers: Option<u32>) -> Self {
        Self { register_limit: registers, ..self }
    }

    /// Waits for every instruction before starting the next, to rule out the scoreboard in a hunt
    /// for a fault.
    #[must_use]
    pub fn serialize(self, serialize: bool) -> Self {
        Self { serialize, ..self }
    }

    /// Validates the machine instructions after each stage and once encoded, and runs regalloc2's
    /// checker on the allocation.
    #[must_use]
    pub fn check(self, check: bool) -> Self {
        Self { check, ..self }
    }

    /// Notes which CLIF instruction each piece of code comes from.
    #[must_use]
    pub fn annotate(self, annotate: bool) -> Self {
        Self { annotate, ..self }
    }

    /// Compiles a legal kernel.
    pub fn compile(&self, kernel: Kernel) -> Result<Compiled, Error> {
        self.compile_showing(kernel, &|_, _| {})
    }

    /// Compiles a legal kernel, and gives `show` its machine instructions after each stage. Their
    /// text is for people, and may change.
    pub fn compile_showing(
        &self,
        kernel: Kernel,
        show: &dyn Fn(Stage, &dyn Display),
    ) -> Result<Compiled, Error> {
        self.compile_batch(vec![kernel], show).remove(0)
    }

    /// Takes several kernels through each stage together, which is quicker if they are small.
    #[doc(hidden)]
    pub fn compile_batch(
        &self,
        kernels: Vec<Kernel>,
        show: &dyn Fn(Stage, &dyn Display),
    ) -> Vec<Result<Compiled, Error>> {
        let begin = |mut kernel| Ok((Placer::begin(self, &mut kernel, show)?, kernel));
        let placed =
            advance(kernels.into_iter().map(begin).collect(), |((placer, draft), mut kernel)| {
                let placed = placer.finish(&mut kernel, draft)?;
                if !self.annotate {
                    // The code then takes its memory, and not fresh pages.
                    kernel.body = Default::default();
                }
                Ok((placed, kernel))
            });
        advance(placed, |((functions, payload), kernel)| {
            let mut code = emit::emit(&functions, &payload, self.annotate)?;
            scoreboard::add_waits(&mut code, self.serialize);
            container::kernel(self, kernel, payload, &functions, &code)
        })
    }

    /// Puts compiled kernels and their data in one program.
    pub fn link(&self, kernels: Vec<genlift_zebin::Kernel>, data: Data) -> Result<Zebin, Error> {
        container::program(self.target, kernels, data)
    }
}

/// Takes those of a batch that have not failed through one more stage.
fn advance<T, U>(
    batch: Vec<Result<T, Error>>,
    stage: impl Fn(T) -> Result<U, Error>,
) -> Vec<Result<U, Error>> {
    batch.into_iter().map(|state| stage(state?)).collect()
}
