//! Loading a zebin, and dispatching its kernels.

use std::ptr::null_mut;
use std::sync::Arc;

use genlift_emu::Grid;
use opencl3::error_codes::ClError;
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory as cl;
use opencl3::program::Program;
use opencl3::types::{cl_mem, cl_sampler_properties};

use super::memory::{Buffer, Image};
use super::{Session, failed_to, lacking};
use crate::runtime::argument::Bound;
use crate::runtime::backend::{Executable, own};
use crate::runtime::{AddressMode, Arg, Error, FilterMode, Report, Sampler};

const CL_SAMPLER_NORMALIZED_COORDS: u32 = 0x1152;
const CL_SAMPLER_ADDRESSING_MODE: u32 = 0x1153;
const CL_SAMPLER_FILTER_MODE: u32 = 0x1154;
const CL_SAMPLER_MIP_FILTER_MODE: u32 = 0x1155;

pub(super) struct Loaded {
    program: Program,
    session: Arc<Session>,
}

impl Loaded {
    pub fn new(session: &Arc<Session>, zebin: &[u8]) -> Result<Self, Error> {
        let context = &session.context;
        // SAFETY: the devices are the context's own.
        let program = unsafe { Program::create_from_binary(context, context.devices(), &[zebin]) };
        let mut program = program.map_err(failed_to("read the binary"))?;
        program.build(context.devices(), "").map_err(|error| {
            let log = program.get_build_log(context.default_device()).unwrap_or_default();
            let message = format!("{error}\n{log}").trim_end().into();
            Error::Driver { action: "load the binary", code: error.0, message }
        })?;
        Ok(Self { program, session: session.clone() })
    }

    fn sampler(&self, sampler: Sampler) -> Result<cl::Sampler, Error> {
        if sampler.compare.is_some() {
            return Err(lacking("comparing samplers"));
        }
        let address = match sampler.address {
            AddressMode::Repeat => cl::CL_ADDRESS_REPEAT,
            AddressMode::Mirror => cl::CL_ADDRESS_MIRRORED_REPEAT,
            AddressMode::ClampEdge => cl::CL_ADDRESS_CLAMP_TO_EDGE,
            AddressMode::ClampBorder => cl::CL_ADDRESS_CLAMP,
            _ => cl::CL_ADDRESS_NONE,
        };
        let filter = |mode| match mode {
            FilterMode::Linear => cl::CL_FILTER_LINEAR,
            _ => cl::CL_FILTER_NEAREST,
        };
        let properties = [
            [CL_SAMPLER_NORMALIZED_COORDS, sampler.normalized.into()],
            [CL_SAMPLER_ADDRESSING_MODE, address],
            [CL_SAMPLER_FILTER_MODE, filter(sampler.filter)],
            [CL_SAMPLER_MIP_FILTER_MODE, filter(sampler.mip_filter)],
            [0, 0],
        ];
        let properties = properties.map(|pair| pair.map(cl_sampler_properties::from));
        cl::Sampler::create_with_properties(&self.session.context, properties.as_ptr().cast())
            .map_err(failed_to("make a sampler"))
    }
}

impl Executable for Loaded {
    fn dispatch(
        &self,
        name: &str,
        grid: Grid,
        args: &[Arg<'_>],
        _: &mut dyn FnMut(u64),
    ) -> Result<Report, Error> {
        // A kernel object holds its arguments, so threads cannot share one.
        let kernel = Kernel::create(&self.program, name).map_err(failed_to("find the kernel"))?;
        let count = kernel.num_args().map_err(failed_to("find the kernel"))?;
        let mut samplers = Vec::new();
        for (index, arg) in (0..count).zip(args) {
            // SAFETY: each argument is of its parameter's kind, and the driver copies just as
            // many bytes as it is told of.
            let set = unsafe {
                match &arg.0 {
                    Bound::Value(bytes) => {
                        set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(ClError)
                    }
                    Bound::Buffer(held) => {
                        kernel.set_arg(index, &own::<Buffer>(&*held.memory)?.handle())
                    }
                    Bound::Image(held, _) => {
                        kernel.set_arg(index, &own::<Image>(&*held.memory)?.handle())
                    }
                    Bound::Null => kernel.set_arg::<cl_mem>(index, &null_mut()),
                    &Bound::Local(bytes) => kernel.set_arg_local_buffer(index, bytes as usize),
                    &Bound::Sampler(sampler) => {
                        kernel.set_arg(index, &samplers.push_mut(self.sampler(sampler)?).get())
                    }
                    #[cfg(feature = "rays")]
                    Bound::Structure(_) => return Err(lacking("ray tracing on a GPU")),
                    Bound::Accelerator(_) => return Err(lacking("accelerators on this GPU")),
                }
            };
            set.map_err(|error| Error::Argument {
                index: index as usize,
                reason: format!("the driver refuses it: {error}"),
            })?;
        }
        let [offset, global, local] =
            [grid.offset, grid.global, grid.local].map(|sizes| sizes.map(|size| size as usize));
        let [offset, global, local] = [&offset, &global, &local].map(|sizes| sizes.as_ptr());
        let (queue, handle) = (&self.session.queue, kernel.get());
        // SAFETY: every argument is set and outlives the wait, and each array has three elements.
        unsafe {
            queue.enqueue_nd_range_kernel(handle, grid.dimensions, offset, global, local, &[])
        }
        .and_then(|event| event.wait())
        .map_err(failed_to("run the kernel"))?;
        Ok(Report::default())
    }
}
