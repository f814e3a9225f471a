//! The passes by name.

use crate::expand::Doubles;
use crate::matrices::{Extent, lower_matrices};
use crate::{
    AliasHook, Error, FloatRules, Routines, builtins, contract, expand, extension, float_rules,
    gradients, inline, memory, optimize, outline, ray, reassociate, sampling, split, subgroup,
};
use genlift_dialect::{Capabilities, Data, Kernel, named_enum};

named_enum! {
    /// One transformation of a kernel.
    #[non_exhaustive]
    Pass {
        /// Removes unreachable blocks and parameters that always get the same value, and refuses
        /// loops that nest too deeply.
        Prune = "prune",
        /// Turns CLIF's own loads, stores and atomics into intrinsics.
        Accesses = "accesses",
        /// Resolves Intel's motion-estimation built-ins.
        ExtensionFunctions = "extension-functions",
        /// Computes global ids, and the sizes that the kernel fixes.
        Builtins = "builtins",
        /// Resolves or dispatches generic pointers.
        GenericPointers = "generic-pointers",
        /// Expands the markers and requests of a thread that traces rays.
        RayFinalize = "ray-finalize",
        /// Joins blocks, and turns short branches into selects.
        Branches = "branches",
        /// Sends edges past the branches that their arguments decide, and then does `branches`.
        Threading = "threading",
        /// Unrolls loops whose trip count is known.
        Unroll = "unroll",
        /// Keeps stack slots in registers where every access is at a known place.
        Promote = "promote",
        /// Takes constants out of addresses, and narrows those that come from one argument.
        Addresses = "addresses",
        /// Joins accesses to neighbouring bytes.
        Coalesce = "coalesce",
        /// Moves pure work down to the branch that needs it.
        Sinking = "sinking",
        /// Cranelift's e-graph, with alias regions.
        Egraph = "egraph",
        /// Merges, forwards, hoists and removes loads, stores and pure operations.
        Memory = "memory",
        /// Simplifies, merges and hoists pure operations.
        Numbering = "numbering",
        /// Removes unused instructions, block parameters and inputs.
        DeadCode = "dead-code",
        /// Fuses multiplies and adds.
        Contract = "contract",
        /// Dispatches accesses to arrays of buffers.
        DescriptorArrays = "descriptor-arrays",
        /// Picks the message for each sample.
        Sampling = "sampling",
        /// Shortens gradient messages for the targets that need it.
        GradientInputs = "gradient-inputs",
        /// Lowers the atomics that no message does.
        Atomics = "atomics",
        /// Lowers the reductions and scans that the back end lacks.
        Subgroups = "subgroups",
        /// Loads and stores 64-bit values as 32-bit words.
        WideAccesses = "wide-accesses",
        /// Cuts accesses to the size and alignment of a message.
        Messages = "messages",
        /// Expands the opcodes that the hardware lacks.
        Expand = "expand",
        /// Inlines library routines, or makes subroutines of those that are called too often for that.
        Inline = "inline",
        /// Splits 64-bit values into halves. It needs `dead-code`, `wide-accesses`, `expand` and
        /// `inline` to have run.
        Split = "split",
        /// Gives a loop that stays several copies of its body.
        PartialUnroll = "partial-unroll",
        /// Picks the accuracy of division, square roots and the library's functions.
        FloatRules = "float-rules",
        /// Regroups float sums and products.
        Reassociate = "reassociate",
        /// Tests a loop at its end.
        Rotate = "rotate",
        /// Steps the product of a loop's counter and a stride by additions.
        Induction = "induction",
        /// Lowers the block accesses that no message does.
        Blocks = "blocks",
        /// Fixes the subgroup size of a kernel that has matrices, and says which lane holds what.
        MatrixLayouts = "matrix-layouts",
        /// Does the same, and lowers cooperative matrices.
        Matrices = "matrices",
        /// Makes uniform buffers storage buffers, since other bindings may write their memory.
        ChangingUniforms = "changing-uniforms",
        /// Lowers ray queries to accesses of the synchronous stack, and messages.
        RayQueries = "ray-queries",
    }
}

/// Everything that a pass reads besides the kernel.
#[derive(Clone, Copy)]
pub struct PassContext<'a> {
    capabilities: Capabilities,
    routines: &'a Routines,
    aliasing: &'a dyn AliasHook,
    large_buffers: bool,
    data: Option<&'a Data>,
    float_rules: FloatRules,
    simd: Option<u32>,
    has_subroutines: bool,
}

impl<'a> PassContext<'a> {
    /// A context from its parts.
    pub fn new(
        capabilities: Capabilities,
        routines: &'a Routines,
        aliasing: &'a dyn AliasHook,
    ) -> Self {
        Self {
            capabilities,
            routines,
            aliasing,
            large_buffers: false,
            data: None,
            float_rules: FloatRules::default(),
            simd: None,
            has_subroutines: false,
        }
    }

    /// The program's data, for passes to read constants from.
    #[must_use]
    pub fn data(self, data: &'a Data) -> Self {
        Self { data: Some(data), ..self }
    }

    /// What the build asks of float arithmetic.
    #[must_use]
    pub fn float_rules(self, float_rules: FloatRules) -> Self {
        Self { float_rules, ..self }
    }

    /// The lanes in a thread, if the caller fixes them.
    #[must_use]
    pub fn simd(self, simd: Option<u32>) -> Self {
        Self { simd, ..self }
    }

    /// Whether a pointer argument may be in an allocation of 4 GiB or more.
    #[must_use]
    pub fn large_buffers(self, large_buffers: bool) -> Self {
        Self { large_buffers, ..self }
    }
}

impl Pass {
    /// Transforms a kernel that passes [`Kernel::verify`] and has been through [`Pass::Prune`].
    pub fn run(self, kernel: &mut Kernel, mut context: PassContext<'_>) -> Result<(), Error> {
        if self == Self::Inline {
            let doubles = Doubles::of(context.capabilities);
            outline::share_routines(kernel, |name| context.routines.get(name, doubles, 0))?;
        }
        context.has_subroutines = !kernel.subroutines.is_empty();
        kernel.subroutines.iter_mut().try_for_each(|it| self.run_on_function(it, context))?;
        self.run_on_function(kernel, context)
    }

    fn run_on_function(self, kernel: &mut Kernel, context: PassContext<'_>) -> Result<(), Error> {
        let (body, doubles) = (&mut kernel.body, Doubles::of(context.capabilities));
        match self {
            Self::Prune => optimize::prune_and_check_nesting(body)?,
            Self::Accesses => memory::canonicalize_accesses(body)?,
            Self::ChangingUniforms => memory::let_uniforms_change(kernel)?,
            Self::ExtensionFunctions => extension::resolve_extensions(kernel)?,
            Self::Builtins => builtins::lower_builtins(kernel, context.capabilities),
            Self::GenericPointers => {
                memory::resolve_generic_pointers(kernel, context.has_subroutines)?
            }
            Self::RayFinalize => ray::finalize_rays(kernel)?,
            Self::RayQueries => ray::lower_queries(body, context.capabilities)?,
            Self::Branches => optimize::simplify_branches(body),
            Self::Threading => optimize::thread_jumps(body),
            Self::Unroll => optimize::unroll_loops(kernel, context.data),
            Self::PartialUnroll => optimize::unroll_partly(body),
            Self::Rotate => optimize::rotate_loops(body),
            Self::Induction => optimize::step_products(body),
            Self::Blocks => memory::lower_block_accesses(kernel, context.capabilities),
            Self::MatrixLayouts => {
                lower_matrices(kernel, context.capabilities, context.simd, Extent::Questions)?
            }
            Self::Matrices => {
                lower_matrices(kernel, context.capabilities, context.simd, Extent::Everything)?
            }
            Self::Promote => optimize::promote_stack_slots(body),
            Self::Addresses => memory::simplify_addresses(kernel, context.large_buffers),
            Self::Coalesce => optimize::coalesce_accesses(kernel, context.aliasing),
            Self::Sinking => optimize::sink(body),
            Self::Egraph => optimize::run_egraph_with_regions(kernel, context.aliasing),
            Self::Memory => optimize::optimize_memory(kernel, context.aliasing),
            Self::Numbering => optimize::number_values(body, &kernel.interface),
            Self::DeadCode => optimize::remove_dead_code_and_inputs(kernel),
            Self::Contract => contract::contract(kernel)?,
            Self::FloatRules => float_rules::apply_float_rules(
                kernel,
                context.float_rules,
                context.routines,
                doubles,
            )?,
            Self::Reassociate => reassociate::reassociate(kernel)?,
            Self::DescriptorArrays => memory::dispatch_descriptor_arrays(kernel),
            Self::Sampling => sampling::choose_messages(kernel, context.capabilities)?,
            Self::GradientInputs => {
                gradients::shorten_gradient_messages(kernel, context.capabilities)
            }
            Self::Atomics => memory::lower_atomics(kernel, context.capabilities)?,
            Self::Subgroups => subgroup::lower_subgroup_operations(kernel),
            Self::WideAccesses => memory::split_wide_accesses(body)?,
            Self::Messages => memory::fit_messages(body, &kernel.interface)?,
            Self::Expand => {
                expand::expand_switches(body);
                expand::expand_operations(body, doubles)?;
            }
            Self::Inline => {
                inline::inline_routines(body, |name| context.routines.get(name, doubles, 0))?
            }
            Self::Split => split::split_wide_values(kernel, context.capabilities)?,
        }
        debug_assert!(!optimize::uses_alias(&kernel.body.func), "`{self}` left an alias");
        Ok(())
    }
}
