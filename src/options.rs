use genlift_dialect::{Capabilities, Kernel, Target};
use genlift_isa_gen::Stage as MirStage;
use genlift_legalize::{AliasChain, AliasHook, FloatRules, Pass};
use std::fmt::Display;
use std::sync::Arc;

use crate::BuildOptions;

type Observe = dyn Fn(Pass, &Kernel) + Send + Sync;
type ObserveMir = dyn Fn(MirStage, &dyn Display) + Send + Sync;

pub(crate) struct Observer<F: ?Sized>(pub Arc<F>);

impl<F: ?Sized> Clone for Observer<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: ?Sized> std::fmt::Debug for Observer<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Observer")
    }
}

/// How to compile. The defaults are those for a shipped shader.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) target: Target,
    pub(crate) capabilities: Option<Capabilities>,
    pub(crate) simd: Option<u32>,
    pub(crate) registers: Option<u32>,
    /// What build options say, which ask no target for more than it has.
    most_registers: Option<bool>,
    pub(crate) optimize: bool,
    pub(crate) distinct_resources: bool,
    pub(crate) alias_hooks: AliasChain,
    pub(crate) large_buffers: bool,
    pub(crate) float_rules: FloatRules,
    pub(crate) partial_groups: Option<bool>,
    pub(crate) threads: usize,
    pub(crate) observer: Option<Observer<Observe>>,
    pub(crate) mir_observer: Option<Observer<ObserveMir>>,
    pub(crate) verify: bool,
    pub(crate) serialize: bool,
    pub(crate) register_limit: Option<u32>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            target: Target::default(),
            capabilities: None,
            simd: None,
            registers: None,
            most_registers: None,
            optimize: true,
            distinct_resources: true,
            alias_hooks: AliasChain::new(),
            large_buffers: false,
            float_rules: FloatRules::default(),
            partial_groups: None,
            threads: 1,
            observer: None,
            mir_observer: None,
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

    /// Fixes the lanes in a thread at 8, 16 or 32. By default register pressure decides.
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
    /// Vulkan promise that; pass `false` if the caller does not keep the promise. The runtime
    /// finds out for itself.
    #[must_use]
    pub fn distinct_resources(self, distinct_resources: bool) -> Self {
        Self { distinct_resources, ..self }
    }

    /// Adds what the caller knows about memory to what follows from address spaces.
    #[must_use]
    pub fn alias_hook(self, hook: impl AliasHook + 'static) -> Self {
        Self { alias_hooks: self.alias_hooks.with(hook), ..self }
    }

    /// Whether a pointer argument may be in an allocation of 4 GiB or more. Without that, accesses
    /// take 32-bit offsets, which is faster.
    #[must_use]
    pub fn large_buffers(self, large_buffers: bool) -> Self {
        Self { large_buffers, ..self }
    }

    /// Follows the options that a program would give to Intel's drivers.
    #[must_use]
    pub fn build(self, build: &BuildOptions) -> Self {
        Self {
            float_rules: build.float_rules,
            most_registers: build.most_registers,
            partial_groups: build.partial_groups(),
            optimize: self.optimize && !build.unoptimized,
            large_buffers: self.large_buffers || build.large_buffers,
            ..self
        }
    }

    /// Compiles a module's kernels on up to so many threads. The output does not depend on it.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// For debugging: shows each kernel to `observer` after each pass.
    #[must_use]
    pub fn observer(self, observer: impl Fn(Pass, &Kernel) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Observer(Arc::new(observer))), ..self }
    }

    /// For debugging: shows each kernel's machine instructions after each stage of the back end.
    #[doc(hidden)]
    #[must_use]
    pub fn mir_observer(
        self,
        observer: impl Fn(MirStage, &dyn Display) + Send + Sync + 'static,
    ) -> Self {
        Self { mir_observer: Some(Observer(Arc::new(observer))), ..self }
    }

    /// For tests: what the passes take the target to have.
    #[doc(hidden)]
    #[must_use]
    pub fn capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities: Some(capabilities), ..self }
    }

    /// For debugging: verifies the IR after every pass, the register allocation, and every
    /// instruction.
    #[must_use]
    pub fn verify(self, verify: bool) -> Self {
        Self { verify, ..self }
    }

    /// Fixes the registers in a thread: 128; 256, except on Xe-LP; on Xe3 also 32, 64, 96, 160 or 192.
    /// With more than 128 an EU runs fewer threads, so by default a kernel gets them only if it would
    /// spill heavily. A group then has fewer too: see
    /// [`KernelInfo::max_group_size`](crate::KernelInfo::max_group_size).
    #[must_use]
    pub fn registers(self, registers: u32) -> Self {
        Self { registers: Some(registers), ..self }
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn without_unasked_registers(self) -> Self {
        Self { most_registers: self.most_registers.or(Some(false)), ..self }
    }

    /// All that decides the code, as text, unless a hook has a say.
    #[cfg(feature = "runtime")]
    pub(crate) fn identity(&self) -> Option<String> {
        let deciding = Self { threads: 1, observer: None, mir_observer: None, ..self.clone() };
        self.alias_hooks.is_empty().then(|| format!("{deciding:?}"))
    }

    pub(crate) fn built_registers(&self) -> Option<u32> {
        let counts = self.target.instruction_set().facts().register_counts;
        let built = if self.most_registers? { counts.iter().max() } else { counts.first() };
        built.map(|&count| count.into())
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
