//! A module on a device, whose entry points are compiled lazily and once.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, Weak};

use genlift_zebin::Zebin;

use super::cache::Fingerprint;
use super::overlap::Distinct;
use super::{Cache, Device, Error, Kernel, lock};
use crate::pipeline::map_in_parallel;
use crate::{Compiler, KernelInfo, Module, Options, Specialization};

/// The kernels of one module or zebin, on one device. Cloning it is cheap, and shares what has
/// been compiled.
#[derive(Clone)]
pub struct Program {
    /// `None` in the threads that compile ahead. It is dropped first.
    lease: Option<Arc<Lease>>,
    shared: Arc<Shared>,
}

/// How those threads reach a program. Dropping it stops them and waits for them, so that none is
/// in the driver as the process unloads that.
struct Lease(Arc<RwLock<Weak<Shared>>>);

impl Drop for Lease {
    fn drop(&mut self) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Weak::new();
    }
}

struct Shared {
    device: Device,
    /// `None` for a zebin, all of whose entries are filled from the start.
    source: Option<Source>,
    entries: Vec<Entry>,
    /// By [`Form`].
    forms: [OnceLock<Program>; 3],
}

/// A way of compiling that only some dispatches need.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// With 64-bit addresses, as far as it can have them.
    LargeBuffers,
    /// With the register file that allows the most threads.
    LargeGroups,
    /// For buffers that share memory.
    Aliased,
}

impl Source {
    fn lower(&self, entry: Option<&str>) -> Result<genlift_dialect::Program, crate::Error> {
        self.module.lower_assuming(entry, &self.constants, self.options.distinct_resources)
    }
}

impl Form {
    const ALL: [Self; 3] = [Self::LargeBuffers, Self::LargeGroups, Self::Aliased];

    fn apply(self, options: Options) -> Options {
        match self {
            Self::LargeBuffers => options.large_buffers(true),
            Self::LargeGroups => options.without_unasked_registers(),
            Self::Aliased => options.distinct_resources(false),
        }
    }
}

#[derive(Clone)]
struct Source {
    module: Module,
    options: Options,
    constants: Specialization,
    /// With the module's fingerprint.
    cache: Option<(Cache, Fingerprint)>,
}

impl Source {
    /// Where the zebin that has just these kernels is kept.
    fn cache_entry(&self, kernels: &[&str]) -> Option<(&Cache, Fingerprint)> {
        let (cache, module) = self.cache.as_ref()?;
        // Every NaN prints alike.
        let constants: Vec<_> =
            self.constants.iter().map(|it| (it, it.1.as_float().to_bits())).collect();
        let settings = format!("{:?}", (self.options.identity()?, constants, kernels));
        Some((cache, module.with(settings.as_bytes())))
    }
}

struct Entry {
    name: String,
    /// Held while the entry is compiled, so that others who want it wait for that.
    compiled: Mutex<Option<Arc<Compiled>>>,
}

pub(super) struct Compiled {
    pub info: KernelInfo,
    /// The arguments that it reaches by 32-bit offsets.
    pub surfaces: Vec<usize>,
    pub distinct: Distinct,
    /// It may reach memory that is no argument.
    pub follows_addresses: bool,
    pub binary: Arc<Binary>,
    /// Its place among the binary's kernels.
    #[cfg_attr(not(feature = "opencl"), expect(dead_code, reason = "the emulator goes by name"))]
    pub index: usize,
}

pub(super) struct Binary {
    pub bytes: Vec<u8>,
    pub loaded: Box<dyn Any + Send + Sync>,
}

impl Program {
    pub(super) fn from_module(device: &Device, module: &Module, options: Options) -> Self {
        let (module, options) = (module.clone(), options.target(device.target()));
        Self::from_source(
            device,
            Source { module, options, constants: Specialization::new(), cache: None },
        )
    }

    fn from_source(device: &Device, source: Source) -> Self {
        let entry = |name: &str| Entry { name: name.into(), compiled: Mutex::new(None) };
        let entries = source.module.entry_points().into_iter().map(entry).collect();
        Self::new(device, Some(source), entries)
    }

    pub(super) fn from_zebin(device: &Device, bytes: &[u8]) -> Result<Self, Error> {
        let entries = load(device, bytes.into())?.into_iter().map(|compiled| Entry {
            name: compiled.info.name.clone(),
            compiled: Mutex::new(Some(Arc::new(compiled))),
        });
        Ok(Self::new(device, None, entries.collect()))
    }

    fn new(device: &Device, source: Option<Source>, entries: Vec<Entry>) -> Self {
        let shared =
            Arc::new(Shared { device: device.clone(), source, entries, forms: Default::default() });
        Self { lease: Some(Arc::new(Lease(Arc::new(Arc::downgrade(&shared).into())))), shared }
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.shared.device
    }

    /// The names of its kernels.
    pub fn entry_points(&self) -> Vec<&str> {
        self.shared.entries.iter().map(|entry| entry.name.as_str()).collect()
    }

    /// The same module with these values for its specialisation constants, in place of any set
    /// before. The source is not read again, and nothing is compiled yet.
    pub fn specialize(&self, constants: Specialization) -> Result<Self, Error> {
        let compiled = || Error::Unsupported("a zebin's constants are fixed already".into());
        let source = self.shared.source.clone().ok_or_else(compiled)?;
        Ok(Self::from_source(self.device(), Source { constants, ..source }))
    }

    /// The same program, whose kernels are looked for in `cache` first, and kept there. Nothing is
    /// compiled yet. Options with an alias hook bypass it, and observers see nothing of a hit.
    #[must_use]
    pub fn cached(&self, cache: &Cache) -> Self {
        let Some(source) = self.shared.source.clone() else { return self.clone() };
        let mut fingerprint = Fingerprint::new();
        source.module.each_part(|part| fingerprint.add(part));
        Self::from_source(
            self.device(),
            Source { cache: Some((cache.clone(), fingerprint)), ..source },
        )
    }

    /// Has other threads compile its kernels, for as long as it lives. A failure shows when that
    /// kernel is asked for.
    pub fn compile_ahead(&self) {
        let Some(Lease(lent)) = self.lease.as_deref() else { return };
        for index in 0..self.shared.entries.len() {
            let lent = lent.clone();
            self.device().background().add(move || {
                let lent = lent.read().unwrap_or_else(PoisonError::into_inner);
                let program = lent.upgrade().map(|shared| Self { lease: None, shared });
                drop(program.map(|it| it.kernel(&it.shared.entries[index].name)));
            });
        }
    }

    /// Whether [`Self::kernel`] would give that kernel without compiling, or waiting for that.
    pub fn is_compiled(&self, name: &str) -> bool {
        let mut named = self.shared.entries.iter().filter(|entry| entry.name == name);
        named.any(|entry| entry.compiled.try_lock().is_ok_and(|slot| slot.is_some()))
    }

    /// The kernel called `name`, which is compiled the first time that it is asked for. Threads
    /// that ask for different kernels compile them side by side.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let unknown = || {
            let known = self.entry_points().into_iter().map(String::from).collect();
            crate::Error::UnknownEntryPoint { name: name.into(), known }
        };
        let entry =
            self.shared.entries.iter().find(|entry| entry.name == name).ok_or_else(unknown)?;
        let mut slot = lock(&entry.compiled);
        if let (None, Some(source)) = (&*slot, &self.shared.source) {
            let mut kernels = self.stored(source, &[name]);
            if kernels.is_none() {
                let lowered = source.lower(Some(name))?;
                kernels = lowered
                    .data
                    .global
                    .is_empty()
                    .then(|| self.compile(source, lowered))
                    .transpose()?;
            }
            if let Some(kernels) = kernels {
                *slot = kernels.into_iter().find(|it| it.info.name == name).map(Arc::new);
            } else {
                // Kernels share their program-scope variables only within one zebin.
                drop(slot);
                self.compile_together()?;
                slot = lock(&entry.compiled);
            }
        }
        Ok(Kernel { program: self.clone(), compiled: slot.clone().ok_or_else(unknown)? })
    }

    /// Compiles every kernel that is not compiled yet, on as many threads as
    /// [`Options::threads`] allows.
    pub fn compile_all(&self) -> Result<(), Error> {
        match self.shared.source.as_ref().filter(|source| source.cache.is_some()) {
            // Each is an entry of its own, which a later process can find by itself.
            Some(source) => {
                let compile = |name| self.kernel(name).map(drop);
                map_in_parallel(self.entry_points(), source.options.threads, compile)
                    .into_iter()
                    .collect()
            }
            None => self.compile_together(),
        }
    }

    fn compile_together(&self) -> Result<(), Error> {
        let slots = self.shared.entries.iter().map(|entry| (&entry.name, lock(&entry.compiled)));
        let mut empty: Vec<_> = slots.filter(|(_, slot)| slot.is_none()).collect();
        let Some(source) = self.shared.source.as_ref().filter(|_| !empty.is_empty()) else {
            return Ok(());
        };
        let names: Vec<_> = empty.iter().map(|(name, _)| name.as_str()).collect();
        let compile = || {
            let mut lowered = source.lower(None)?;
            lowered.kernels.retain(|kernel| names.contains(&kernel.name.as_str()));
            self.compile(source, lowered)
        };
        for compiled in self.stored(source, &names).map_or_else(compile, Ok)? {
            if let Some((_, slot)) = empty.iter_mut().find(|(name, _)| **name == compiled.info.name)
            {
                **slot = Some(Arc::new(compiled));
            }
        }
        Ok(())
    }

    /// A zebin has only the form that it came in.
    pub(super) fn in_form(&self, form: Form) -> &Self {
        let Some(source) = &self.shared.source else { return self };
        self.shared.forms[form as usize].get_or_init(|| {
            let options = form.apply(source.options.clone());
            Self::from_source(self.device(), Source { options, ..source.clone() })
        })
    }

    fn stored(&self, source: &Source, kernels: &[&str]) -> Option<Vec<Compiled>> {
        let (cache, key) = source.cache_entry(kernels)?;
        load(self.device(), cache.get(&key)?).ok()
    }

    fn compile(
        &self,
        source: &Source,
        lowered: genlift_dialect::Program,
    ) -> Result<Vec<Compiled>, Error> {
        let mut options = source.options.clone();
        // A second form of the program would have program-scope variables of its own.
        if !lowered.data.global.is_empty() {
            options = Form::ALL.into_iter().fold(options, |options, form| form.apply(options));
        }
        let names: Vec<_> = lowered.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        let entry = source.cache_entry(&names);
        let zebin = Compiler::new(options).compile_lowered(lowered)?;
        if let Some((cache, key)) = entry {
            // A full disk is no reason not to run.
            let _ = cache.put(&key, &zebin);
        }
        load(self.device(), zebin)
    }
}

fn load(device: &Device, bytes: Vec<u8>) -> Result<Vec<Compiled>, Error> {
    let zebin = Zebin::parse(&bytes).map_err(crate::Error::from)?;
    let infos = KernelInfo::all(&zebin)?;
    let code = infos.first().ok_or(crate::Error::NoEntryPoint)?.target;
    if code != device.target() {
        return Err(Error::WrongTarget { code, device: device.target() });
    }
    let binary = Arc::new(Binary { loaded: device.backend().load(&zebin, &bytes)?, bytes });
    let compiled =
        infos.into_iter().zip(&zebin.kernels).enumerate().map(|(index, (info, kernel))| Compiled {
            info,
            surfaces: kernel.binding_table.iter().map(|entry| entry.arg as usize).collect(),
            distinct: Distinct::of(kernel),
            // IGC and genlift 0.1.0, which leave the order of ids open, may not declare it.
            follows_addresses: kernel.indirect_access.any()
                || kernel.env.indirect_stateless_count > 0
                || kernel.required_walk_order.is_none(),
            binary: binary.clone(),
            index,
        });
    Ok(compiled.collect())
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Program");
        debug.field("device", self.device()).field("entry_points", &self.entry_points()).finish()
    }
}
