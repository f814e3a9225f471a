//! A kernel that is ready to run.

use std::fmt;
use std::sync::Arc;

use super::argument::{self, Bound};
use super::program::Compiled;
use super::{Arg, Error, Grid, Program, Stats};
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

    /// Runs it with one argument for each parameter, and waits for it to finish.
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
        if self.info().source_hash.is_some() {
            return Err(Error::Dispatch("a ray-tracing shader runs only in its pipeline".into()));
        }
        argument::check(args, self.info(), self.program.device())?;
        let sizes = args.iter().map(|arg| match arg.0 {
            Bound::Buffer(buffer) => buffer.bytes,
            _ => 0,
        });
        let sizes: Vec<_> = sizes.collect();
        let mut compiled = self.reaching(&sizes)?;
        let info = &compiled.info;
        let is_large = info.max_group_threads() < info.target.capabilities().max_group_threads;
        if is_large && grid.group_items() > info.max_group_size() {
            compiled = self.program.for_large_groups().kernel(&info.name)?.reaching(&sizes)?;
        }
        let grid = grid.resolve(&compiled.info, self.program.device())?;
        let asked = args.iter().map(|arg| if let Bound::Local(bytes) = arg.0 { bytes } else { 0 });
        let bytes: u64 = asked.chain([compiled.info.local_bytes]).map(u64::from).sum();
        let most = compiled.info.target.capabilities().max_local_bytes;
        if bytes > most.into() {
            let why = format!("a work-group has at most {most} bytes of local memory, not {bytes}");
            return Err(Error::Dispatch(why));
        }
        compiled.binary.executable.dispatch(&compiled.info.name, grid, args, &mut progress)
    }

    /// The form of the kernel that reaches all of its buffers, given each argument's size.
    fn reaching(&self, sizes: &[usize]) -> Result<Arc<Compiled>, Error> {
        let too_large = |compiled: &Compiled| {
            let mut surfaces = compiled.surfaces.iter().copied();
            surfaces.find(|&index| sizes.get(index).is_some_and(|&size| size > MAX_SURFACE_BYTES))
        };
        if too_large(&self.compiled).is_none() {
            return Ok(self.compiled.clone());
        }
        let compiled = self.program.for_large_buffers().kernel(&self.info().name)?.compiled;
        let reason = "the kernel reaches less than 4 GiB of it; only an OpenCL kernel that is \
            compiled for large buffers reaches more";
        match too_large(&compiled) {
            Some(index) => Err(Error::Argument { index, reason: reason.into() }),
            None => Ok(compiled),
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
        assert!(Arc::ptr_eq(&kernel.reaching(&[large - 1, 4]).unwrap(), &kernel.compiled));
        let [first, again] = [(); 2].map(|()| kernel.reaching(&[large, 4]).unwrap());
        assert!(first.surfaces == [1] && Arc::ptr_eq(&first, &again));
        assert!(matches!(kernel.reaching(&[4, large]), Err(Error::Argument { index: 1, .. })));
    }
}
