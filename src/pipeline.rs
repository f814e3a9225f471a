//! From the dialect to a zebin.

use crate::library::BuiltIn;
use crate::{Error, Module, Options, Specialization, usage};
use genlift_dialect::{Capabilities, Data, Kernel, Program};
use genlift_isa_gen::Isa;
use genlift_legalize::{
    AddressSpaces, AliasChain, Pass, PassContext, RayTracingStacks, Routines, SourcePromises,
    split_ray_stages_for,
};
use rustc_hash::FxHashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

#[derive(Clone, Copy)]
enum Step {
    Required(Pass),
    Optimizing(Pass),
    /// Only if resources may share memory.
    Unpromised(Pass),
}

use Step::{Optimizing, Required, Unpromised};

/// One form for everything that can be said in several. Ray-tracing stages are split after this.
const CANONICALIZE: &[Step] = &[
    Required(Pass::Prune),
    Required(Pass::Accesses),
    Unpromised(Pass::ChangingUniforms),
    Required(Pass::ExtensionFunctions),
    Optimizing(Pass::DeadCode),
    Required(Pass::FloatRules),
    Required(Pass::MatrixLayouts),
    Required(Pass::Blocks),
    Required(Pass::Builtins),
    Required(Pass::GenericPointers),
    Required(Pass::RayQueries),
];

const LEGALIZE: &[Step] = &[
    Required(Pass::RayFinalize),
    // Optimise while 64-bit values, divisions and vector accesses are whole.
    Optimizing(Pass::Threading),
    Optimizing(Pass::Egraph),
    Optimizing(Pass::Unroll),
    Optimizing(Pass::Promote),
    Required(Pass::Matrices),
    Optimizing(Pass::PartialUnroll),
    Optimizing(Pass::Rotate),
    Optimizing(Pass::Addresses),
    Optimizing(Pass::Memory),
    Required(Pass::DeadCode),
    Optimizing(Pass::Reassociate),
    Optimizing(Pass::Contract),
    Optimizing(Pass::Induction),
    // Down to what the hardware has.
    Required(Pass::DescriptorArrays),
    Required(Pass::Sampling),
    Required(Pass::GradientInputs),
    Required(Pass::Atomics),
    Required(Pass::Subgroups),
    Required(Pass::WideAccesses),
    Required(Pass::Messages),
    Optimizing(Pass::Coalesce),
    Required(Pass::Expand),
    Required(Pass::Inline),
    Required(Pass::Split),
    // Clean up after the expansions.
    Optimizing(Pass::Branches),
    Optimizing(Pass::Numbering),
    Required(Pass::DeadCode),
    Optimizing(Pass::Sinking),
];

/// The CLIF instructions of a batch of kernels.
const BATCH_INSTRUCTIONS: usize = 5000;
const BATCHES_FOR_A_THREAD: usize = 4;

type Annotations = Vec<(u32, String)>;

static ROUTINES: LazyLock<Routines> = LazyLock::new(|| Routines::new(BuiltIn));

/// Compiles modules with one set of options. It can be shared between threads.
#[derive(Clone, Debug)]
pub struct Compiler {
    options: Options,
    aliasing: AliasChain,
}

impl Default for Compiler {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl Compiler {
    /// A compiler with these options.
    pub fn new(options: Options) -> Self {
        let aliasing = AliasChain::new()
            .with(AddressSpaces::new(options.distinct_resources))
            .with(RayTracingStacks::new())
            .with(SourcePromises::default())
            .with(options.alias_hooks.clone());
        Self { options, aliasing }
    }

    /// Compiles every entry point of `module` to the bytes of a zebin.
    pub fn compile(&self, module: &Module) -> Result<Vec<u8>, Error> {
        let promise = self.options.distinct_resources;
        Ok(self.generate(module.lower_assuming(None, &Specialization::new(), promise)?, false)?.0)
    }

    /// Verifies and compiles kernels from [`Module::lower`], or built by hand.
    pub fn compile_program(&self, program: Program) -> Result<Vec<u8>, Error> {
        program.verify()?;
        Ok(self.generate(program, false)?.0)
    }

    /// As `compile_program`, for what [`Module::lower`] gave, unchanged: that needs no check.
    #[doc(hidden)]
    pub fn compile_lowered(&self, program: Program) -> Result<Vec<u8>, Error> {
        debug_assert_eq!(program.verify().err().map(|error| error.to_string()), None);
        Ok(self.generate(program, false)?.0)
    }

    /// As `compile_program`, and for each kernel the CLIF instruction at each offset in its code.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn annotate(&self, program: Program) -> Result<(Vec<u8>, Vec<Annotations>), Error> {
        program.verify()?;
        self.generate(program, true)
    }

    /// Verifies `program`, and gives what the back end would get of it.
    pub fn legalize(&self, mut program: Program) -> Result<Program, Error> {
        program.verify()?;
        for kernel in &mut program.kernels {
            let usages = usage::of(kernel, self.options.distinct_resources);
            kernel.interface.counts_on_distinct |=
                self.options.optimize && usages.iter().any(|it| it.is_distinct);
        }
        program.kernels = self.each_kernel(program.kernels, &program.data, Ok)?;
        Ok(program)
    }

    /// Runs one pass on a kernel that passes [`Kernel::verify`] and has no unreachable block.
    pub fn run_pass(&self, pass: Pass, kernel: &mut Kernel) -> Result<(), Error> {
        // Within the pipeline `Pass::Prune` has done this.
        kernel.body.func.dfg.resolve_all_aliases();
        kernel.subroutines.iter_mut().for_each(|it| it.body.func.dfg.resolve_all_aliases());
        self.run_with(pass, kernel, &Data::default())
    }

    fn capabilities(&self) -> Capabilities {
        self.options.capabilities.unwrap_or(self.options.target.capabilities())
    }

    fn run_with(&self, pass: Pass, kernel: &mut Kernel, data: &Data) -> Result<(), Error> {
        let context = PassContext::new(self.capabilities(), &ROUTINES, &self.aliasing)
            .large_buffers(self.options.large_buffers)
            .float_rules(self.options.float_rules)
            .simd(self.options.simd)
            .data(data);
        pass.run(kernel, context).map_err(|error| Error::in_kernel(&kernel.name, error))?;
        if let Some(observer) = &self.options.observer {
            observer.0(pass, kernel);
        }
        if self.options.verify {
            let blame =
                |error| format!("internal error, please report it: after `{pass}`, {error}");
            kernel.verify().map_err(|error| Error::in_kernel(&kernel.name, blame(error)))?;
        }
        Ok(())
    }

    /// Legalises the kernels, and gives them to `finish` in batches.
    fn each_kernel<T: Send>(
        &self,
        mut kernels: Vec<Kernel>,
        data: &Data,
        finish: impl Fn(Vec<Kernel>) -> Result<Vec<T>, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        for kernel in &mut kernels {
            let partial_groups = &mut kernel.interface.partial_groups;
            *partial_groups = self.options.partial_groups.unwrap_or(*partial_groups);
        }
        let canonicalize = |batch| self.run_steps(CANONICALIZE, batch, data, Ok);
        let kernels = joined(self.batches(kernels).into_iter().map(canonicalize))?;
        let kernels = split_ray_stages_for(kernels, self.capabilities())
            .map_err(|(stage, error)| Error::in_kernel(&stage, error))?;
        let compile = |batch| self.run_steps(LEGALIZE, batch, data, &finish);
        joined(map_in_parallel(self.batches(kernels), self.options.threads, compile))
    }

    /// Small kernels take each pass together, while the processor has its code and its branches at hand.
    fn batches(&self, kernels: Vec<Kernel>) -> Vec<Vec<Kernel>> {
        let size = |kernel: &Kernel| kernel.body.func.dfg.num_insts();
        let total: usize = kernels.iter().map(size).sum();
        let limit = match self.options.threads {
            // What is shown of one kernel stays together.
            _ if self.options.observer.is_some() || self.options.mir_observer.is_some() => 0,
            0 | 1 => BATCH_INSTRUCTIONS,
            threads => BATCH_INSTRUCTIONS.min(total / threads / BATCHES_FOR_A_THREAD),
        };
        let (mut batches, mut filled) = (Vec::<Vec<Kernel>>::new(), 0);
        for kernel in kernels {
            filled += size(&kernel);
            match batches.last_mut() {
                Some(batch) if filled <= limit => batch.push(kernel),
                _ => {
                    filled = size(&kernel);
                    batches.push(vec![kernel]);
                }
            }
        }
        batches
    }

    /// The error is that of the first kernel that has one, so it does not depend on the batches.
    fn run_steps<T>(
        &self,
        steps: &[Step],
        mut batch: Vec<Kernel>,
        data: &Data,
        finish: impl Fn(Vec<Kernel>) -> Result<Vec<T>, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut failure = None;
        for &step in steps {
            let pass = match step {
                Optimizing(_) if !self.options.optimize => continue,
                Unpromised(_) if self.options.distinct_resources => continue,
                Required(pass) | Optimizing(pass) | Unpromised(pass) => pass,
            };
            let run = |(index, kernel)| Some((index, self.run_with(pass, kernel, data).err()?));
            if let Some((index, error)) = batch.iter_mut().enumerate().find_map(run) {
                batch.truncate(index);
                failure = Some(error);
            }
        }
        let finished = finish(batch)?;
        failure.map_or(Ok(finished), Err)
    }

    fn generate(
        &self,
        program: Program,
        annotate: bool,
    ) -> Result<(Vec<u8>, Vec<Annotations>), Error> {
        let options = &self.options;
        let isa = Isa::lookup(options.target)
            .simd(options.simd)
            .registers(options.registers.or(options.built_registers()))
            .register_limit(options.register_limit)
            .serialize(options.serialize)
            .annotate(annotate)
            .check(options.verify);
        let usage = |it: &Kernel| (it.name.clone(), usage::of(it, options.distinct_resources));
        let usages: FxHashMap<_, _> = program.kernels.iter().map(usage).collect();
        let kernels = self.each_kernel(program.kernels, &program.data, |batch| {
            let names: Vec<_> = batch.iter().map(|kernel| kernel.name.clone()).collect();
            let show = |stage, mir: &dyn std::fmt::Display| {
                options.mir_observer.iter().for_each(|observer| observer.0(stage, mir));
            };
            let results = isa.compile_batch(batch, &show).into_iter().zip(names);
            results
                .map(|(done, name)| done.map_err(|error| Error::in_kernel(&name, error)))
                .collect()
        })?;
        let (kernels, annotations) =
            kernels.into_iter().map(|done| (done.kernel, done.annotations)).unzip();
        let mut zebin =
            isa.link(kernels, program.data).map_err(|error| Error::Link(error.to_string()))?;
        for kernel in &mut zebin.kernels {
            let usages = usages.get(&kernel.name).into_iter().flatten();
            kernel.args.iter_mut().zip(usages).for_each(|(arg, &usage)| arg.usage = usage);
        }
        Ok((zebin.to_bytes().map_err(|error| Error::Link(error.to_string()))?, annotations))
    }
}

fn joined<T>(batches: impl IntoIterator<Item = Result<Vec<T>, Error>>) -> Result<Vec<T>, Error> {
    Ok(batches.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

/// The results are in the order of `items`. The caller's thread is one of the `threads`.
pub(crate) fn map_in_parallel<T: Send, U: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let mut results: Vec<Option<U>> = items.iter().map(|_| None).collect();
    let helpers = threads.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(item)));
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            // If there is no thread to be had, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    results.into_iter().flatten().collect()
}
