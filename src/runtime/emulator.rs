//! The emulator as a device.

use std::sync::{Arc, Mutex};

use genlift_emu as emu;
use genlift_zebin::Zebin;

use super::argument::Bound;
use super::backend::{Backend, Executable, Memory, own};
use super::{Arg, Error, ImageDesc, Report, lock};

type Machine = Arc<Mutex<emu::Device>>;

pub(super) struct Emulator(Machine);

struct Region {
    machine: Machine,
    buffer: emu::Buffer,
    /// The buffer, or the image whose texels it holds.
    arg: emu::Arg,
}

struct Loaded {
    machine: Machine,
    /// `None` only while it is dropped.
    program: Option<emu::Program>,
}

impl Emulator {
    pub fn new(options: emu::Options) -> Self {
        Self(Arc::new(Mutex::new(emu::Device::new(options))))
    }
}

impl Backend for Emulator {
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error> {
        let buffer = lock(&self.0).alloc(bytes).map_err(convert)?;
        Ok(Box::new(Region { machine: self.0.clone(), buffer, arg: emu::Arg::Buffer(buffer) }))
    }

    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error> {
        let image = lock(&self.0).create_image(desc).map_err(convert)?;
        let (buffer, arg) = (image.buffer(), emu::Arg::Image(image));
        Ok(Box::new(Region { machine: self.0.clone(), buffer, arg }))
    }

    fn load(&self, zebin: &Zebin, _: &[u8]) -> Result<Box<dyn Executable>, Error> {
        let program = Some(lock(&self.0).load(zebin).map_err(convert)?);
        Ok(Box::new(Loaded { machine: self.0.clone(), program }))
    }
}

impl Memory for Region {
    fn read(&self, bytes: &mut [u8]) -> Result<(), Error> {
        bytes.copy_from_slice(lock(&self.machine).bytes(self.buffer).map_err(convert)?);
        Ok(())
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        lock(&self.machine).bytes_mut(self.buffer).map_err(convert)?.copy_from_slice(bytes);
        Ok(())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        lock(&self.machine).free(self.buffer);
    }
}

impl Executable for Loaded {
    fn dispatch(
        &self,
        kernel: &str,
        grid: emu::Grid,
        args: &[Arg<'_>],
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        let args = args.iter().map(|arg| {
            Ok(match &arg.0 {
                Bound::Value(bytes) => emu::Arg::Bytes(bytes.clone()),
                Bound::Buffer(held) | Bound::Image(held, _) => {
                    own::<Region>(&*held.memory)?.arg.clone()
                }
                Bound::Null => emu::Arg::Null,
                &Bound::Local(bytes) => emu::Arg::Local(bytes),
                &Bound::Sampler(sampler) => emu::Arg::Sampler(sampler),
                &Bound::Accelerator(accelerator) => emu::Arg::Accelerator(accelerator),
            })
        });
        let args = args.collect::<Result<Vec<_>, Error>>()?;
        let unloaded = || Error::Dispatch("the program is not loaded".into());
        let program = self.program.as_ref().ok_or_else(unloaded)?;
        let report = lock(&self.machine)
            .dispatch_with(program, kernel, grid, &args, progress)
            .map_err(convert)?;
        Ok(Report { printed: report.printed, stats: Some(report.stats) })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if let Some(program) = self.program.take() {
            lock(&self.machine).unload(program);
        }
    }
}

pub(super) fn convert(error: emu::Error) -> Error {
    match error {
        emu::Error::Argument { index, reason } => Error::Argument { index, reason },
        emu::Error::Dispatch(why) => Error::Dispatch(why),
        emu::Error::Memory(why) => Error::Memory(why),
        emu::Error::Fault(fault) => Error::Fault(fault),
        other => Error::Unsupported(other.to_string()),
    }
}
