//! The emulator as a device.

use std::sync::{Arc, Mutex};

use genlift_emu as emu;
use genlift_zebin::Zebin;

use super::argument::Bound;
use super::backend::{Backend, Executable, Memory, own};
use super::{Arg, Error, ImageDesc, Report, lock};

type Machine = Arc<Mutex<emu::Device>>;

pub(super) struct Emulator(Machine);

pub(super) struct Region {
    machine: Machine,
    pub buffer: emu::Buffer,
    /// The buffer, or the image whose texels it holds.
    arg: emu::Arg,
}

pub(super) struct Loaded {
    machine: Machine,
    /// `None` only while it is dropped.
    program: Option<emu::Program>,
}

impl Emulator {
    pub fn new(options: emu::Options) -> Self {
        Self(Arc::new(Mutex::new(emu::Device::new(options))))
    }

    fn region(
        &self,
        make: impl FnOnce(&mut emu::Device) -> Result<emu::Buffer, emu::Error>,
    ) -> Result<Region, Error> {
        let buffer = make(&mut lock(&self.0)).map_err(convert)?;
        Ok(Region { machine: self.0.clone(), buffer, arg: emu::Arg::Buffer(buffer) })
    }

    #[cfg(feature = "rays")]
    pub fn upload(&self, bytes: &[u8]) -> Result<Region, Error> {
        self.region(|machine| machine.upload(bytes))
    }

    /// Memory that only kernels read, with `head` at its start.
    #[cfg(feature = "rays")]
    pub fn internal(&self, bytes: usize, head: &[u8]) -> Result<Region, Error> {
        self.region(|machine| {
            let buffer = machine.alloc_internal(bytes)?;
            machine.bytes_mut(buffer)?[..head.len()].copy_from_slice(head);
            Ok(buffer)
        })
    }

    pub fn loaded(&self, zebin: &Zebin) -> Result<Loaded, Error> {
        let program = Some(lock(&self.0).load(zebin).map_err(convert)?);
        Ok(Loaded { machine: self.0.clone(), program })
    }
}

impl Backend for Emulator {
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error> {
        Ok(Box::new(self.region(|machine| machine.alloc(bytes))?))
    }

    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error> {
        let image = lock(&self.0).create_image(desc).map_err(convert)?;
        let (buffer, arg) = (image.buffer(), emu::Arg::Image(image));
        Ok(Box::new(Region { machine: self.0.clone(), buffer, arg }))
    }

    fn load(&self, zebin: &Zebin, _: &[u8]) -> Result<Box<dyn Executable>, Error> {
        Ok(Box::new(self.loaded(zebin)?))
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
        self.run(args, |machine, program, args| {
            machine.dispatch_with(program, kernel, grid, args, progress)
        })
    }
}

impl Loaded {
    pub fn program(&self) -> Result<&emu::Program, Error> {
        self.program.as_ref().ok_or_else(|| Error::Dispatch("the program is not loaded".into()))
    }

    /// Has `launch` run the program, with the emulator's form of the arguments.
    pub fn run(
        &self,
        args: &[Arg<'_>],
        launch: impl FnOnce(
            &mut emu::Device,
            &emu::Program,
            &[emu::Arg],
        ) -> Result<emu::Report, emu::Error>,
    ) -> Result<Report, Error> {
        let args = args.iter().map(|arg| {
            Ok(match &arg.0 {
                Bound::Value(bytes) => emu::Arg::Bytes(bytes.clone()),
                Bound::Buffer(held) | Bound::Image(held, _) => {
                    own::<Region>(&*held.memory)?.arg.clone()
                }
                #[cfg(feature = "rays")]
                Bound::Structure(held) => emu::Arg::Bytes(
                    own::<Region>(&*held.memory)?.buffer.address().to_le_bytes().into(),
                ),
                Bound::Null => emu::Arg::Null,
                &Bound::Local(bytes) => emu::Arg::Local(bytes),
                &Bound::Sampler(sampler) => emu::Arg::Sampler(sampler),
                &Bound::Accelerator(accelerator) => emu::Arg::Accelerator(accelerator),
            })
        });
        let args = args.collect::<Result<Vec<_>, Error>>()?;
        let report = launch(&mut lock(&self.machine), self.program()?, &args).map_err(convert)?;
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
