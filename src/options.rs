use genlift_dialect::Target;
use genlift_legalize::{AliasChain, AliasHook};

/// How to compile. The defaults are those for a shipped shader.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) target: Target,
    pub(crate) simd: Option<u32>,
    pub(crate) optimize: bool,
    pub(crate) distinct_resources: bool,
    pub(crate) alias_hooks: AliasChain,
    pub(crate) verify: bool,
    pub(crate) serialize: bool,
    pub(crate) register_limit: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::default(),
            simd: None,
            optimize: true,
            distinct_resources: true,
            alias_hooks: AliasChain::new(),
            verify: false,
            serialize: false,
            register_limit: None,
        }
    }
}

impl Options {
    /// The defaults: optimised code for DG2.
    pub fn new() -> Self {
        Self::default()
    }

    /// The GPU to compile for.
    #[must_use]
    pub fn target(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Fixes the lanes in a thread at 8 or 16. By default it is 16 unless that would spill much.
    #[must_use]
    pub fn simd(self, lanes: u32) -> Self {
        Self { simd: Some(lanes), ..self }
    }

    /// Whether to run the passes that only make the code better.
    #[must_use]
    pub fn optimize(self, optimize: bool) -> Self {
        Self { optimize, ..self }
    }

    /// Whether no memory is bound to two buffers, unless they are decorated `Aliased`. WGSL and
    /// Vulkan promise that; pass `false` if the caller does not keep the promise.
    #[must_use]
    pub fn distinct_resources(self, distinct_resources: bool) -> Self {
        Self { distinct_resources, ..self }
    }

    /// Adds what the caller knows about memory to what follows from address spaces.
    #[must_use]
    pub fn alias_hook(self, hook: impl AliasHook + 'static) -> Self {
        Self { alias_hooks: self.alias_hooks.with(hook), ..self }
    }

    /// For debugging: verifies the IR after every pass, the register allocation, and every
    /// instruction.
    #[must_use]
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// For debugging: waits for each instruction to complete before the next starts.
    #[must_use]
    pub fn serialize(self, serialize: bool) -> Self {
        Self { serialize, ..self }
    }

    /// For debugging: keeps only so many per-lane values in registers, and spills the rest.
    #[must_use]
    pub fn register_limit(self, registers: u32) -> Self {
        Self { register_limit: Some(registers), ..self }
    }
}
