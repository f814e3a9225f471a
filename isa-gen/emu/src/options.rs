//! How the emulated machine behaves.

/// How the emulated machine behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub(crate) fused_eus: bool,
    pub(crate) budget: u64,
    pub(crate) math_seed: Option<u64>,
    pub(crate) check_stored_values: bool,
    pub(crate) interior_pointers: bool,
    pub(crate) strict: bool,
    pub(crate) in_order: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fused_eus: false,
            budget: 200_000_000,
            math_seed: None,
            check_stored_values: false,
            interior_pointers: false,
            strict: false,
            in_order: false,
        }
    }
}

impl Options {
    /// Unfused threads and an exact maths unit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs with no live lane each block that `goto` and `join` would skip, and one more
    /// iteration of each loop, as a thread does whose fused partner needs them. The scoreboard
    /// is stricter too: it makes no allowance for jumps, or for lanes that have diverged.
    pub fn fused_eus(self, fused_eus: bool) -> Self {
        Self { fused_eus, ..self }
    }

    /// Stops a work-group after this many instructions; by default 200 million.
    pub fn budget(self, budget: u64) -> Self {
        Self { budget, ..self }
    }

    /// Makes the maths unit err within its bounds, as a fixed function of `seed` and the operand.
    pub fn perturb_math(self, seed: u64) -> Self {
        Self { math_seed: Some(seed), ..self }
    }

    /// Makes it a fault to store an undefined value in a buffer or image. It is off by default,
    /// since IGC does so in the padding of three-element vectors.
    pub fn check_stored_values(self, check_stored_values: bool) -> Self {
        Self { check_stored_values, ..self }
    }

    /// Passes each buffer as the driver passes a pointer into the middle of an allocation: where
    /// the kernel takes a `buffer_offset`, the surface starts that far before the buffer.
    pub fn interior_pointers(self, interior_pointers: bool) -> Self {
        Self { interior_pointers, ..self }
    }

    /// Also checks the rules whose breach only a real GPU would show, and hands out local ids in
    /// the orders that Intel's driver does. It is off by default, since binaries from genlift 0.1.0
    /// can break them.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Runs work-groups one after another on the calling thread, and not on all cores. Only groups
    /// that race with each other can tell.
    pub fn in_order(self, in_order: bool) -> Self {
        Self { in_order, ..self }
    }
}
