//! A kernel that is ready to run.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::argument::Bound;
use super::command::{Command, Dispatch, Size};
use super::program::{Compiled, Form};
use super::{Arg, Error, Grid, Program, Stats, signature};
use crate::KernelInfo;

/// Offsets into a surface have 32 bits, and the driver rounds its size up to a whole dword.
const MAX_SURFACE_BYTES: usize = (u32::MAX - 3) as usize;

/// A compiled entry point of a [`Program`]. Cloning it is cheap.
#[derive(Clone)]
pub struct Kernel {
    pub(super) program: Program,
    pub(super) compiled: Arc<Compiled>,
}

/// What a dispatch produced, besides its writes to memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// The output of `printf` on the emulator. A GPU's driver writes it to standard output.
    pub printed: String,
    /// The work done, which only the emulator counts.
    pub stats: Option<Stats>,
}

impl Kernel {
    /// Its signature and needs.
    pub fn info(&self) -> &KernelInfo {
        &self.compiled.info
    }

    /// The zebin that holds it, perhaps with others, to store for [`Device::load`] or to hand to
    /// another runtime.
    ///
    /// [`Device::load`]: super::Device::load
    pub fn zebin(&self) -> &[u8] {
        &self.compiled.binary.bytes
    }

    /// Runs it after all that has been submitted, and waits for it to finish.
    pub fn dispatch(&self, grid: &Grid, args: &[Arg<'_>]) -> Result<Report, Error> {
        self.dispatch_with(grid, args, |_| {})
    }

    /// The same, while the emulator tells `progress` after each group how many work-items are
    /// done. It must not use the device, which is busy. A GPU tells it nothing.
    pub fn dispatch_with(
        &self,
        grid: &Grid,
        args: &[Arg<'_>],
        mut progress: impl FnMut(u64),
    ) -> Result<Report, Error> {
        let (command, queue) =
            (Command::Dispatch(self.prepare(grid, args)?), self.program.device().queue());
        Ok(queue
            .in_turn(|| {
                queue.backend.start(std::slice::from_ref(&command), false, &mut progress)?.wait()
            })?
            .report)
    }

    /// Checks a dispatch, and picks the form of the kernel that it needs.
    pub(super) fn prepare(&self, grid: &Grid, args: &[Arg<'_>]) -> Result<Dispatch, Error> {
        if self.info().source_hash.is_some() {
            return Err(Error::Dispatch("a ray-tracing shader runs only in its pipeline".into()));
        }
        let device = self.program.device();
        let args = signature::bind(args, self.info(), device)?;
        let size_of = |index| match args.get(index) {
            Some(Bound::Buffer(span)) => span.bytes,
            _ => 0,
        };
        let mut kernel = Self::reaching(self.allowing(&args)?, size_of)?;
        let info = kernel.info();
        if grid.group_items() > info.max_group_size()
            && info.max_group_threads() < info.target.capabilities().max_group_threads
        {
            kernel = Self::reaching(kernel.in_form(Form::LargeGroups)?, size_of)?;
        }
        let info = kernel.info();
        let size = Size::Known(grid.resolve(info, device.max_group_items())?);
        let asked = args.iter().map(|arg| if let Bound::Local(bytes) = *arg { bytes } else { 0 });
        let bytes: u64 = asked.chain([info.local_bytes]).map(u64::from).sum();
        let most = info.target.instruction_set().facts().max_local_bytes;
        if bytes > most.into() {
            let why = format!("a work-group has at most {most} bytes of local memory, not {bytes}");
            return Err(Error::Dispatch(why));
        }
        Ok(Dispatch { kernel: kernel.compiled.clone(), args, size })
    }

    fn in_form(&self, form: Form) -> Result<Cow<'static, Self>, Error> {
        self.program.in_form(form).kernel(&self.info().name).map(Cow::Owned)
    }

    /// The form of the kernel that allows for the memory that its arguments share.
    fn allowing(&self, args: &[Bound]) -> Result<Cow<'_, Self>, Error> {
        if self.compiled.distinct.broken_by(args).is_none() {
            return Ok(Cow::Borrowed(self));
        }
        let kernel = self.in_form(Form::Aliased)?;
        let reason = "and the code has been optimised for distinct resources";
        match kernel.compiled.distinct.broken_by(args) {
            Some([first, second]) => Err(Error::Overlap { first, second, reason }),
            None => Ok(kernel),
        }
    }

    /// The form of the kernel that reaches all of its buffers, given each argument's size.
    fn reaching(kernel: Cow<Self>, size_of: impl Fn(usize) -> usize) -> Result<Cow<Self>, Error> {
        let too_large = |kernel: &Self| {
            kernel
                .compiled
                .surfaces
                .iter()
                .copied()
                .find(|&index| size_of(index) > MAX_SURFACE_BYTES)
        };
        if too_large(&kernel).is_none() {
            return Ok(kernel);
        }
        let kernel = kernel.in_form(Form::LargeBuffers)?;
        let reason = "the kernel reaches less than 4 GiB of it; only an OpenCL kernel that is \
            compiled for large buffers reaches more";
        match too_large(&kernel) {
            Some(index) => Err(Error::Argument { index, reason: reason.into() }),
            None => Ok(kernel),
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(self.info()).finish()
    }
}

#[cfg(all(test, feature = "clif"))]
mod tests {
    use super::*;
    use crate::runtime::Device;
    use crate::{Module, Options};

    /// No device here holds so large a buffer, so only its size is given.
    #[test]
    fn a_large_buffer_takes_a_form_with_whole_addresses() {
        let text = "
            ;! kernel fill
            ;! param global
            ;! param storage binding=0
            ;! inputs arg0
            function %fill(i64) {
                fn0 = %load_storage1_a4(i32) -> i32
            block0(v0: i64):
                v1 = iconst.i32 0
                v2 = call fn0(v1)
                store aligned v2, v0
                return
            }";
        let device = Device::builder().emulator();
        let program = device.program(&Module::from_clif(text).unwrap(), Options::new());
        let (kernel, large) = (program.kernel("fill").unwrap(), MAX_SURFACE_BYTES + 1);
        let reaching = |sizes: [usize; 2]| {
            Kernel::reaching(Cow::Borrowed(&kernel), |it| sizes[it]).map(|it| it.compiled.clone())
        };
        assert!(Arc::ptr_eq(&reaching([large - 1, 4]).unwrap(), &kernel.compiled));
        let [first, again] = [(); 2].map(|()| reaching([large, 4]).unwrap());
        assert!(first.surfaces == [1] && Arc::ptr_eq(&first, &again));
        assert!(matches!(reaching([4, large]), Err(Error::Argument { index: 1, .. })));
    }
}
