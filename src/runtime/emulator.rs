//! The emulator as a device.

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use genlift_emu as emu;
use genlift_zebin::Zebin;

use super::argument::Bound;
use super::backend::{Backend, Memory, Running, own};
use super::command::{Command, Dispatch};
use super::memory::Span;
use super::{Completion, Error, ImageDesc, Report, lock};

type Machine = Arc<Mutex<emu::Device>>;

pub(super) struct Emulator {
    machine: Machine,
    /// Where its clock starts.
    opened: Instant,
}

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
        Self { machine: Arc::new(Mutex::new(emu::Device::new(options))), opened: Instant::now() }
    }

    fn region(
        &self,
        make: impl FnOnce(&mut emu::Device) -> Result<emu::Buffer, emu::Error>,
    ) -> Result<Region, Error> {
        let buffer = make(&mut lock(&self.machine)).map_err(convert)?;
        Ok(Region { machine: self.machine.clone(), buffer, arg: emu::Arg::Buffer(buffer) })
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
        let program = Some(lock(&self.machine).load(zebin).map_err(convert)?);
        Ok(Loaded { machine: self.machine.clone(), program })
    }

    fn execute(&self, command: &Command, progress: &mut dyn FnMut(u64)) -> Result<Report, Error> {
        let write = |to: &Span, bytes: &[u8]| to.memory().write(to.offset, bytes);
        match command {
            Command::Dispatch(Dispatch { kernel, args, .. }) => {
                if let Some(extent) = command.grid()? {
                    let grid = emu::Grid::new(extent.global, extent.local)
                        .with_offset(extent.offset)
                        .with_dimensions(extent.dimensions);
                    return own::<Loaded>(&*kernel.binary.loaded)?.run(
                        args,
                        |machine, program, args| {
                            machine.dispatch_with(program, &kernel.info.name, grid, args, progress)
                        },
                    );
                }
            }
            Command::Copy { from, to } => {
                let mut bytes = vec![0; from.bytes];
                from.read(&mut bytes).and_then(|()| write(to, &bytes))?;
            }
            Command::Fill { to, pattern } => write(to, &pattern.repeat(to.bytes / pattern.len()))?,
            Command::Write { to, bytes } => write(to, bytes)?,
        }
        Ok(Report::default())
    }
}

impl Backend for Emulator {
    fn buffer(&self, bytes: usize) -> Result<Box<dyn Memory>, Error> {
        Ok(Box::new(self.region(|machine| machine.alloc(bytes))?))
    }

    fn image(&self, desc: ImageDesc) -> Result<Box<dyn Memory>, Error> {
        let image = lock(&self.machine).create_image(desc).map_err(convert)?;
        let (buffer, arg) = (image.buffer(), emu::Arg::Image(image));
        Ok(Box::new(Region { machine: self.machine.clone(), buffer, arg }))
    }

    fn load(&self, zebin: &Zebin, _: &[u8]) -> Result<Box<dyn Any + Send + Sync>, Error> {
        Ok(Box::new(self.loaded(zebin)?))
    }

    fn blocks_on(&self, _: &[Command]) -> bool {
        true
    }

    fn start(
        &self,
        commands: &[Command],
        is_timed: bool,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Box<dyn Running>, Error> {
        let (start, mut printed, mut stats) =
            (self.opened.elapsed(), String::new(), emu::Stats::default());
        for command in commands {
            let report = self.execute(command, progress)?;
            printed += &report.printed;
            stats += report.stats.unwrap_or_default();
        }
        let report = Report { printed, stats: Some(stats) };
        Ok(Box::new(Completion {
            report,
            timestamps: is_timed.then(|| start..self.opened.elapsed()),
        }))
    }
}

impl Running for Completion {
    fn is_done(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<Completion, Error> {
        Ok(self.clone())
    }
}

impl Memory for Region {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        let machine = lock(&self.machine);
        bytes.copy_from_slice(
            &machine.bytes(self.buffer).map_err(convert)?[offset..][..bytes.len()],
        );
        Ok(())
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let mut machine = lock(&self.machine);
        machine.bytes_mut(self.buffer).map_err(convert)?[offset..][..bytes.len()]
            .copy_from_slice(bytes);
        Ok(())
    }

    fn address(&self) -> u64 {
        self.buffer.address()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        lock(&self.machine).free(self.buffer);
    }
}

impl Loaded {
    pub fn program(&self) -> Result<&emu::Program, Error> {
        self.program.as_ref().ok_or_else(|| Error::Dispatch("the program is not loaded".into()))
    }

    /// Has `launch` run the program, with the emulator's form of the arguments.
    pub fn run(
        &self,
        args: &[Bound],
        launch: impl FnOnce(
            &mut emu::Device,
            &emu::Program,
            &[emu::Arg],
        ) -> Result<emu::Report, emu::Error>,
    ) -> Result<Report, Error> {
        let args = args.iter().map(|arg| {
            Ok(match arg {
                Bound::Value(bytes) => emu::Arg::Bytes(bytes.to_vec()),
                Bound::Buffer(span) => {
                    emu::Arg::Part(own::<Region>(span.memory())?.buffer, span.range())
                }
                Bound::Image(span, _) => own::<Region>(span.memory())?.arg.clone(),
                #[cfg(feature = "rays")]
                Bound::Structure(span) => {
                    emu::Arg::Bytes(span.memory().address().to_le_bytes().into())
                }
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
