//! A module on a device, whose entry points are compiled lazily and once.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use genlift_zebin::Zebin;

use super::backend::Executable;
use super::{Device, Error, Kernel, lock};
use crate::{Compiler, KernelInfo, Module, Options, Specialization};

/// The kernels of one module or zebin, on one device. Cloning it is cheap, and shares what has
/// been compiled.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    device: Device,
    /// `None` for a zebin, all of whose entries are filled from the start.
    source: Option<Source>,
    entries: Vec<Entry>,
    for_large_buffers: OnceLock<Program>,
    for_large_groups: OnceLock<Program>,
}

#[derive(Clone)]
struct Source {
    module: Module,
    options: Options,
    constants: Specialization,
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
    pub binary: Arc<Binary>,
}

pub(super) struct Binary {
    pub bytes: Vec<u8>,
    pub executable: Box<dyn Executable>,
}

impl Program {
    pub(super) fn from_module(device: &Device, module: &Module, options: Options) -> Self {
        let (module, options) = (module.clone(), options.target(device.target()));
        Self::from_source(device, Source { module, options, constants: Specialization::new() })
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
        let (device, [for_large_buffers, for_large_groups]) = (device.clone(), Default::default());
        Self(Arc::new(Shared { device, source, entries, for_large_buffers, for_large_groups }))
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The names of its kernels.
    pub fn entry_points(&self) -> Vec<&str> {
        self.0.entries.iter().map(|entry| entry.name.as_str()).collect()
    }

    /// The same module with these values for its specialisation constants, in place of any set
    /// before. The source is not read again, and nothing is compiled yet.
    pub fn specialize(&self, constants: Specialization) -> Result<Self, Error> {
        let compiled = || Error::Unsupported("a zebin's constants are fixed already".into());
        let source = self.0.source.clone().ok_or_else(compiled)?;
        Ok(Self::from_source(self.device(), Source { constants, ..source }))
    }

    /// The kernel called `name`, which is compiled the first time that it is asked for. Threads
    /// that ask for different kernels compile them side by side.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let unknown = || {
            let known = self.entry_points().into_iter().map(String::from).collect();
            crate::Error::UnknownEntryPoint { name: name.into(), known }
        };
        let entry = self.0.entries.iter().find(|entry| entry.name == name).ok_or_else(unknown)?;
        let mut slot = lock(&entry.compiled);
        if let (None, Some(source)) = (&*slot, &self.0.source) {
            let lowered = source.module.lower(Some(name), &source.constants)?;
            if lowered.data.global.is_empty() {
                *slot = self
                    .compile(source, lowered)?
                    .into_iter()
                    .find(|k| k.info.name == name)
                    .map(Arc::new);
            } else {
                // Kernels share their program-scope variables only within one zebin.
                drop(slot);
                self.compile_all()?;
                slot = lock(&entry.compiled);
            }
        }
        Ok(Kernel { program: self.clone(), compiled: slot.clone().ok_or_else(unknown)? })
    }

    /// Compiles every kernel that is not compiled yet, on as many threads as
    /// [`Options::threads`] allows.
    pub fn compile_all(&self) -> Result<(), Error> {
        let slots = self.0.entries.iter().map(|entry| (&entry.name, lock(&entry.compiled)));
        let mut empty: Vec<_> = slots.filter(|(_, slot)| slot.is_none()).collect();
        let Some(source) = self.0.source.as_ref().filter(|_| !empty.is_empty()) else {
            return Ok(());
        };
        let mut lowered = source.module.lower(None, &source.constants)?;
        lowered.kernels.retain(|kernel| empty.iter().any(|(name, _)| **name == kernel.name));
        for compiled in self.compile(source, lowered)? {
            if let Some((_, slot)) = empty.iter_mut().find(|(name, _)| **name == compiled.info.name)
            {
                **slot = Some(Arc::new(compiled));
            }
        }
        Ok(())
    }

    /// The same program with 64-bit addresses, as far as it can have them.
    pub(super) fn for_large_buffers(&self) -> &Self {
        let Some(source) = &self.0.source else { return self };
        self.0.for_large_buffers.get_or_init(|| {
            let options = source.options.clone().large_buffers(true);
            Self::from_source(self.device(), Source { options, ..source.clone() })
        })
    }

    /// The same program with the register file that allows the most threads.
    pub(super) fn for_large_groups(&self) -> &Self {
        let Some(source) = &self.0.source else { return self };
        self.0.for_large_groups.get_or_init(|| {
            let options = source.options.clone().without_unasked_registers();
            Self::from_source(self.device(), Source { options, ..source.clone() })
        })
    }

    fn compile(
        &self,
        source: &Source,
        lowered: genlift_dialect::Program,
    ) -> Result<Vec<Compiled>, Error> {
        let mut options = source.options.clone();
        // A second form of the program would have program-scope variables of its own.
        if !lowered.data.global.is_empty() {
            options = options.large_buffers(true).without_unasked_registers();
        }
        let interfaces: Vec<_> =
            lowered.kernels.iter().map(|k| (k.name.clone(), k.interface.clone())).collect();
        let mut kernels = load(self.device(), Compiler::new(options).compile_program(lowered)?)?;
        for Compiled { info, .. } in &mut kernels {
            if let Some((_, interface)) = interfaces.iter().find(|(name, _)| *name == info.name) {
                info.add_bindings(interface);
            }
        }
        Ok(kernels)
    }
}

fn load(device: &Device, bytes: Vec<u8>) -> Result<Vec<Compiled>, Error> {
    let zebin = Zebin::parse(&bytes).map_err(crate::Error::from)?;
    let infos = KernelInfo::all(&zebin)?;
    let code = infos.first().ok_or(crate::Error::NoEntryPoint)?.target;
    if code != device.target() {
        return Err(Error::WrongTarget { code, device: device.target() });
    }
    let binary = Arc::new(Binary { executable: device.backend().load(&zebin, &bytes)?, bytes });
    let compiled = infos.into_iter().zip(&zebin.kernels).map(|(info, kernel)| {
        let surfaces = kernel.binding_table.iter().map(|entry| entry.arg as usize).collect();
        Compiled { info, surfaces, binary: binary.clone() }
    });
    Ok(compiled.collect())
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Program");
        debug.field("device", self.device()).field("entry_points", &self.entry_points()).finish()
    }
}
