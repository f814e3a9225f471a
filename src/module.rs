use std::sync::Arc;

use genlift_dialect::{Program, Stage};
use genlift_legalize::AddressSpaces;

use crate::frontend::{self, EntryPoint, Spirv, Stages};
use crate::{Error, Specialization};

/// A shader or a set of kernels, read once and ready to be compiled from any thread.
///
/// Cloning it is cheap.
#[derive(Clone)]
pub struct Module(Arc<Source>);

enum Source {
    Spirv(Box<Spirv>),
    Linked(Box<Spirv>),
    #[cfg(feature = "wgsl")]
    Wgsl(Box<frontend::wgsl::Wgsl>),
    Stages(Stages),
    Clif(Program),
}

impl Module {
    /// Whether `bytes` begin as SPIR-V does.
    pub fn is_spirv(bytes: &[u8]) -> bool {
        frontend::has_magic(bytes)
    }

    /// Whether `bytes` are OpenCL's flavour of SPIR-V.
    #[cfg(feature = "cli")]
    #[doc(hidden)]
    pub fn is_linkable(bytes: &[u8]) -> bool {
        frontend::words(bytes).is_ok_and(|words| frontend::declares_kernel(&words))
    }

    /// Reads SPIR-V for OpenCL or for Vulkan, in either byte order. A module that has only
    /// ray-tracing stages is a [pipeline](Self::ray_pipeline).
    pub fn from_spirv(bytes: &[u8]) -> Result<Self, Error> {
        let module = Spirv::parse(frontend::words(bytes)?, &Specialization::new())?;
        let is_ray_stage =
            |entry: &EntryPoint| entry.stage().is_ok_and(|stage| stage != Stage::Compute);
        if module.entries.iter().all(is_ray_stage) {
            return Self::from_stages(vec![module.words]);
        }
        Self::new(Source::Spirv(Box::new(module)))
    }

    /// Reads modules of OpenCL's SPIR-V as one program, in which each may use the functions and
    /// variables that the others export.
    pub fn link(modules: &[&[u8]]) -> Result<Self, Error> {
        let read = |bytes: &&[u8]| {
            let module = Spirv::parse(frontend::words(bytes)?, &Specialization::new())?;
            let refusal = || Error::Link("only modules for OpenCL or SYCL can be linked".into());
            module.is_kernel.then_some(module.words).ok_or_else(refusal)
        };
        let modules = modules.iter().map(read).collect::<Result<Vec<_>, Error>>()?;
        let words = frontend::link(&modules.iter().map(|words| &**words).collect::<Vec<_>>())
            .map_err(|problem| Error::Link(problem.message().into()))?;
        Self::new(Source::Linked(Box::new(Spirv::parse(words.into(), &Specialization::new())?)))
    }

    /// Reads WGSL. `path` names the source in messages.
    #[cfg(feature = "wgsl")]
    pub fn from_wgsl(source: &str, path: &str) -> Result<Self, Error> {
        Self::new(Source::Wgsl(Box::new(frontend::wgsl::Wgsl::parse(source, path)?)))
    }

    /// Reads CLIF text in the [dialect](crate::dialect).
    #[cfg(feature = "clif")]
    pub fn from_clif(text: &str) -> Result<Self, Error> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        Self::from_program(text.replace("\r\n", "\n").replace('\r', "\n").parse()?)
    }

    /// Takes kernels that were built in the [dialect](crate::dialect), and verifies them.
    pub fn from_program(program: Program) -> Result<Self, Error> {
        program.verify()?;
        Self::new(Source::Clif(program))
    }

    /// Joins SPIR-V stages into one ray-tracing pipeline, whose parameters are the resources of all.
    ///
    /// Its entry points are `rgenN`, `rmissN`, `rchitN` and `rcallN`, where N counts the stages of
    /// that kind in the order given.
    pub fn ray_pipeline(stages: &[Self]) -> Result<Self, Error> {
        let mut words = Vec::new();
        for stage in stages {
            match &*stage.0 {
                Source::Spirv(module) => words.push(module.words.clone()),
                Source::Stages(Stages(modules)) => {
                    words.extend(modules.iter().map(|module| module.words.clone()))
                }
                _ => {
                    return Err(Error::Link(
                        "each stage of a ray-tracing pipeline must be SPIR-V".into(),
                    ));
                }
            }
        }
        Self::from_stages(words)
    }

    fn from_stages(words: Vec<Arc<[u32]>>) -> Result<Self, Error> {
        Self::new(Source::Stages(Stages::parse(words.into_iter(), &Specialization::new())?))
    }

    fn new(source: Source) -> Result<Self, Error> {
        let module = Self(Arc::new(source));
        if module.entry_points().is_empty() { Err(Error::NoEntryPoint) } else { Ok(module) }
    }

    /// The names of the entry points.
    pub fn entry_points(&self) -> Vec<&str> {
        match &*self.0 {
            Source::Spirv(module) | Source::Linked(module) => {
                module.entries.iter().map(|entry| entry.name.as_str()).collect()
            }
            #[cfg(feature = "wgsl")]
            Source::Wgsl(module) => module.entry_points().collect(),
            Source::Stages(stages) => stages
                .0
                .iter()
                .flat_map(|module| &module.entries)
                .map(|entry| entry.name.as_str())
                .collect(),
            Source::Clif(program) => {
                program.kernels.iter().map(|kernel| kernel.name.as_str()).collect()
            }
        }
    }

    /// Gives `part` all that the module was read from.
    #[cfg(feature = "runtime")]
    pub(crate) fn each_part(&self, mut part: impl FnMut(&[u8])) {
        match &*self.0 {
            Source::Spirv(module) | Source::Linked(module) => {
                part(bytemuck::cast_slice(&module.words))
            }
            #[cfg(feature = "wgsl")]
            Source::Wgsl(module) => part(module.source.as_bytes()),
            Source::Stages(Stages(modules)) => {
                modules.iter().for_each(|module| part(bytemuck::cast_slice(&module.words)))
            }
            Source::Clif(program) => part(program.to_string().as_bytes()),
        }
    }

    /// The SPIR-V that the front end is given, unless the module is CLIF or several joined.
    ///
    /// A WGSL module's overrides are fixed in it. A SPIR-V module comes back as it was read.
    #[cfg_attr(not(feature = "wgsl"), expect(unused_variables))]
    pub fn to_spirv(&self, specialization: &Specialization) -> Result<Option<Vec<u32>>, Error> {
        Ok(match &*self.0 {
            Source::Spirv(module) => Some(module.words.to_vec()),
            #[cfg(feature = "wgsl")]
            Source::Wgsl(module) => Some(module.to_spirv(specialization, false)?),
            Source::Stages(Stages(modules)) if modules.len() == 1 => {
                Some(modules[0].words.to_vec())
            }
            Source::Stages(_) | Source::Linked(_) | Source::Clif(_) => None,
        })
    }

    /// Translates one entry point, or all of them, to the [dialect](crate::dialect).
    pub fn lower(
        &self,
        entry: Option<&str>,
        specialization: &Specialization,
    ) -> Result<Program, Error> {
        self.lower_assuming(entry, specialization, false)
    }

    /// As `lower`, for a compiler that has this setting of [`Options::distinct_resources`](crate::Options::distinct_resources).
    /// With the promise, a large value need not be copied before another buffer is written.
    #[doc(hidden)]
    pub fn lower_assuming(
        &self,
        entry: Option<&str>,
        specialization: &Specialization,
        distinct_resources: bool,
    ) -> Result<Program, Error> {
        let resources = AddressSpaces::new(distinct_resources);
        if let Some(name) = entry.filter(|name| !self.entry_points().contains(name)) {
            let known = self.entry_points().into_iter().map(String::from).collect();
            return Err(Error::UnknownEntryPoint { name: name.into(), known });
        }
        match &*self.0 {
            Source::Spirv(module) | Source::Linked(module) if specialization.is_empty() => {
                Ok(module.lower(entry, resources)?)
            }
            Source::Spirv(module) | Source::Linked(module) => {
                check_keys(specialization, &module.specialization_keys)?;
                // Constants decide the sizes of types, so all of module scope is declared again.
                Ok(Spirv::parse(module.words.clone(), specialization)?.lower(entry, resources)?)
            }
            #[cfg(feature = "wgsl")]
            Source::Wgsl(module) => module.lower(entry, specialization, resources),
            Source::Stages(stages) if specialization.is_empty() => {
                Ok(stages.lower(entry, resources)?)
            }
            Source::Stages(Stages(modules)) => {
                let keys: Vec<_> =
                    modules.iter().flat_map(|module| module.specialization_keys.clone()).collect();
                check_keys(specialization, &keys)?;
                Ok(Stages::parse(
                    modules.iter().map(|module| module.words.clone()),
                    specialization,
                )?
                .lower(entry, resources)?)
            }
            Source::Clif(program) => {
                check_keys(specialization, &[])?;
                let kernels = program
                    .kernels
                    .iter()
                    .filter(|kernel| entry.is_none_or(|name| name == kernel.name));
                Ok(Program::new(kernels.cloned().collect(), program.data.clone()))
            }
        }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Module").field("entry_points", &self.entry_points()).finish_non_exhaustive()
    }
}

fn check_keys(specialization: &Specialization, known: &[String]) -> Result<(), Error> {
    // As in Vulkan, where one list of ids serves all the variants of a shader.
    let is_unknown =
        |key: &str| key.parse::<u32>().is_err() && !known.iter().any(|name| name == key);
    match specialization.iter().find(|(key, _)| is_unknown(key)) {
        Some((name, _)) => Err(Error::UnknownConstant { name: name.into(), known: known.to_vec() }),
        None => Ok(()),
    }
}
