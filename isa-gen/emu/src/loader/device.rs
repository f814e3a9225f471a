//! The device: its memory, and the programs loaded into it.

use std::sync::OnceLock;

use genlift_asm::Target;
use genlift_zebin::{Kernel, Product, Relocation, RelocationTarget, Segment, Zebin};

use super::launch::{Prepared, mode_of};
use super::pipeline;
use crate::heap::Heap;
use crate::memory::{GARBAGE, Role};
use crate::run::workers;
use crate::{Arg, Buffer, Code, Error, Grid, Image, ImageDesc, Options, Rays, Report};

/// The symbol through which IGC's ray queries learn their tile. It stays 0 where there is only one.
const TILE_NUMBER: &str = "__SubDeviceID";

/// The instruction set of a product, if it is a known one.
pub fn target_of(product: Product) -> Option<Target> {
    Target::of_product(product.family().0)
}

/// A zebin, loaded into one [`Device`].
#[derive(Debug)]
pub struct Program {
    target: Target,
    /// Each kernel with its relocations applied, and its code once it has been dispatched.
    kernels: Vec<(Kernel, OnceLock<Result<Code, Error>>)>,
    /// In the order of [`Segment::ALL`].
    segments: [Buffer; 3],
}

impl Program {
    /// The instruction set.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The memory that holds a segment.
    pub fn segment(&self, segment: Segment) -> Buffer {
        self.segments[segment as usize]
    }

    /// The bindless shader record of each kernel, in the zebin's order. Each says that its local
    /// arguments are 32 bytes on, after the handle that it starts.
    pub fn shader_records(&self) -> Vec<u64> {
        pipeline::records(self.target, self.kernels.iter().map(|(kernel, _)| kernel))
    }

    pub(crate) fn decoded(&self, index: usize) -> Result<(&Kernel, &Code), Error> {
        let (kernel, code) = &self.kernels[index];
        let code = code.get_or_init(|| Code::new(mode_of(self.target, kernel)?, &kernel.code));
        Ok((kernel, code.as_ref().map_err(Error::clone)?))
    }

    fn relocate(&self, bytes: &mut [u8], relocations: &[Relocation]) -> Result<(), Error> {
        for relocation in relocations {
            let address = match &relocation.target {
                RelocationTarget::Data(segment, offset) => {
                    self.segment(*segment).address().wrapping_add(*offset)
                }
                RelocationTarget::Code(_, offset) => *offset,
                RelocationTarget::External(name)
                    if [RelocationTarget::CROSS_THREAD_OFFSET, TILE_NUMBER]
                        .contains(&name.as_str()) =>
                {
                    0
                }
                other => return Err(Error::Program(format!("cannot resolve {other:?}"))),
            };
            let outside = || Error::Program("a relocation lies outside its section".into());
            relocation.apply(bytes, address).ok_or_else(outside)?;
        }
        Ok(())
    }
}

/// An emulated GPU.
#[derive(Debug, Default)]
pub struct Device {
    options: Options,
    heap: Heap,
}

impl Device {
    /// A device with empty memory.
    pub fn new(options: Options) -> Self {
        Self { options, heap: Heap::default() }
    }

    /// A buffer of zeros, smaller than 4 GB.
    pub fn alloc(&mut self, size: usize) -> Result<Buffer, Error> {
        self.heap.alloc(size as u64, Role::Host)
    }

    /// Memory that only kernels read, aligned to 4 KB. It starts as garbage, and undefined values
    /// may be stored in it.
    pub fn alloc_internal(&mut self, size: usize) -> Result<Buffer, Error> {
        let buffer = self.heap.alloc(size as u64, Role::Internal)?;
        self.heap.bytes_mut(buffer)?.fill(GARBAGE);
        Ok(buffer)
    }

    /// A buffer that holds a copy of `bytes`.
    pub fn upload(&mut self, bytes: &[u8]) -> Result<Buffer, Error> {
        self.heap.upload(bytes, Role::Host)
    }

    /// An image of zeros. [`Image::buffer`] holds its texels.
    pub fn create_image(&mut self, desc: ImageDesc) -> Result<Image, Error> {
        Ok(Image::new(desc, self.heap.alloc(desc.byte_size()?, Role::Host)?))
    }

    /// Releases a buffer. Any later use of it is an error.
    pub fn free(&mut self, buffer: Buffer) {
        self.heap.free(buffer);
    }

    /// A buffer's contents.
    pub fn bytes(&self, buffer: Buffer) -> Result<&[u8], Error> {
        self.heap.bytes(buffer)
    }

    /// A buffer's contents, to change.
    pub fn bytes_mut(&mut self, buffer: Buffer) -> Result<&mut [u8], Error> {
        self.heap.bytes_mut(buffer)
    }

    /// Places a program's data in memory and applies its relocations.
    pub fn load(&mut self, zebin: &Zebin) -> Result<Program, Error> {
        let unknown = || Error::Program(format!("product {} is not supported", zebin.product.0));
        let target = target_of(zebin.product).ok_or_else(unknown)?;
        let segments = [
            self.heap.upload(&zebin.constants.bytes, Role::Constant)?,
            self.heap.upload(&zebin.globals.bytes, Role::Internal)?,
            self.heap.upload(&zebin.strings.bytes, Role::Constant)?,
        ];
        let mut program = Program { target, kernels: Vec::new(), segments };
        match self.link(&mut program, zebin) {
            Ok(()) => Ok(program),
            Err(error) => {
                self.unload(program);
                Err(error)
            }
        }
    }

    fn link(&mut self, program: &mut Program, zebin: &Zebin) -> Result<(), Error> {
        for segment in Segment::ALL {
            let bytes = self.heap.bytes_mut(program.segment(segment))?;
            program.relocate(bytes, &zebin.data(segment).relocations)?;
        }
        for kernel in &zebin.kernels {
            let mut linked = kernel.clone();
            program.relocate(&mut linked.code, &kernel.relocations)?;
            program.kernels.push((linked, OnceLock::new()));
        }
        Ok(())
    }

    /// Releases a program's data.
    pub fn unload(&mut self, program: Program) {
        program.segments.into_iter().for_each(|segment| self.heap.free(segment));
    }

    /// Runs a kernel, with one argument for each of its parameters.
    pub fn dispatch(
        &mut self,
        program: &Program,
        kernel: &str,
        grid: Grid,
        args: &[Arg],
    ) -> Result<Report, Error> {
        self.dispatch_with(program, kernel, grid, args, &mut |_| {})
    }

    /// The same, telling `progress` now and then how many work-items are done.
    pub fn dispatch_with(
        &mut self,
        program: &Program,
        kernel: &str,
        grid: Grid,
        args: &[Arg],
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        let found = program.kernels.iter().position(|(candidate, _)| candidate.name == kernel);
        let (kernel, code) =
            program.decoded(found.ok_or_else(|| Error::NoKernel(kernel.into()))?)?;
        let (mut report, mut done) = (Report::default(), 0);
        for (index, region) in grid.regions().enumerate() {
            let mut launch = Prepared::new(program.target, kernel, (grid, region), &self.options)?;
            let bound = launch.bind(&mut self.heap, program, args, &self.options);
            let before = done;
            let mut note = |groups: u64| {
                done = before + groups * u64::from(launch.group_items);
                progress(done)
            };
            let stats = bound.and_then(|()| {
                let (walker, memory) = (launch.walker(), self.heap.memory());
                workers::run(&launch.with(&walker, code, &memory, self.options)?, &mut note)
            });
            if index == 0 {
                report.cross_thread = std::mem::take(&mut launch.cross_thread);
            }
            // A fault may well follow from an assertion that failed.
            report.printed += &launch.finish(&mut self.heap)?;
            report.stats += stats?;
        }
        Ok(report)
    }

    /// Runs a program that is a ray-tracing pipeline, with one argument for each of the
    /// parameters that its kernels share. `progress` hears how many rays have been generated.
    pub fn trace_rays(
        &mut self,
        program: &Program,
        rays: Rays,
        args: &[Arg],
        progress: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        pipeline::run(program, rays, args, &mut self.heap, self.options, progress)
    }
}
