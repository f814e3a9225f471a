//! Loading a zebin, and dispatching its kernels.

use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use opencl3::command_queue::CommandQueue;
use opencl3::error_codes::ClError;
use opencl3::kernel::{Kernel, set_kernel_arg, set_kernel_exec_info};
use opencl3::memory as cl;
use opencl3::program::Program;
use opencl3::types::{CL_TRUE, cl_event, cl_mem, cl_sampler_properties};

use super::buffer::Buffer;
use super::image::Image;
use super::{Session, failed_to, lacking, raw};
use crate::runtime::argument::Bound;
use crate::runtime::backend::own;
use crate::runtime::command::Dispatch;
use crate::runtime::grid::Extent;
use crate::runtime::program::Compiled;
use crate::runtime::{AddressMode, Error, FilterMode, Sampler, lock};

const CL_SAMPLER_NORMALIZED_COORDS: u32 = 0x1152;
const CL_SAMPLER_ADDRESSING_MODE: u32 = 0x1153;
const CL_SAMPLER_FILTER_MODE: u32 = 0x1154;
const CL_SAMPLER_MIP_FILTER_MODE: u32 = 0x1155;
const CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL: u32 = 0x4201;

/// A kernel object holds its arguments, so one thread has it at a time.
struct Instance {
    kernel: Kernel,
    parameters: u32,
    /// Each that it has been given.
    samplers: Vec<(Sampler, cl::Sampler)>,
}

pub(super) struct Loaded {
    /// In the zebin's order, each made on first use.
    instances: Vec<Mutex<Option<Instance>>>,
    program: Program,
    session: Arc<Session>,
}

impl Loaded {
    pub fn new(session: &Arc<Session>, zebin: &[u8], kernels: usize) -> Result<Self, Error> {
        let context = &session.context;
        // SAFETY: the devices are the context's own.
        let program = unsafe { Program::create_from_binary(context, context.devices(), &[zebin]) };
        let mut program = program.map_err(failed_to("read the binary"))?;
        program.build(context.devices(), "").map_err(|error| {
            let log = program.get_build_log(context.default_device()).unwrap_or_default();
            let message = format!("{error}\n{log}").trim_end().into();
            Error::Driver { action: "load the binary", code: error.0, message }
        })?;
        let instances = (0..kernels).map(|_| Mutex::default()).collect();
        Ok(Self { instances, program, session: session.clone() })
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

    fn instance(&self, compiled: &Compiled) -> Result<Instance, ClError> {
        let kernel = Kernel::create(&self.program, &compiled.info.name)?;
        if compiled.follows_addresses {
            // The driver then keeps all unified memory resident for it.
            let (what, yes) = (CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, &CL_TRUE);
            // SAFETY: the value is the Boolean that this setting takes.
            unsafe {
                set_kernel_exec_info(
                    kernel.get(),
                    what,
                    size_of_val(yes),
                    std::ptr::from_ref(yes).cast(),
                )
            }
            .map_err(ClError)?;
        }
        Ok(Instance { parameters: kernel.num_args()?, kernel, samplers: Vec::new() })
    }

    pub fn enqueue(
        &self,
        dispatch: &Dispatch,
        grid: Extent,
        queue: &CommandQueue,
        event: *mut cl_event,
    ) -> Result<(), Error> {
        let mut slot = lock(&self.instances[dispatch.kernel.index]);
        let Instance { kernel, parameters, samplers } = match &mut *slot {
            Some(instance) => instance,
            empty => {
                empty.insert(self.instance(&dispatch.kernel).map_err(failed_to("find the kernel"))?)
            }
        };
        let mut views = smallvec::SmallVec::<[_; 8]>::new();
        for (index, arg) in (0..*parameters).zip(&dispatch.args) {
            // SAFETY: each argument is of its parameter's kind, and the driver copies just as
            // many bytes as it is told of.
            let set = unsafe {
                match arg {
                    Bound::Value(bytes) => {
                        set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(ClError)
                    }
                    Bound::Buffer(span) => {
                        let (handle, view) = own::<Buffer>(span.memory())?.part(span.range())?;
                        views.extend(view);
                        kernel.set_arg(index, &handle)
                    }
                    Bound::Image(span, _) => {
                        kernel.set_arg(index, &own::<Image>(span.memory())?.handle())
                    }
                    Bound::Null => kernel.set_arg::<cl_mem>(index, &null_mut()),
                    &Bound::Local(bytes) => kernel.set_arg_local_buffer(index, bytes as usize),
                    &Bound::Sampler(sampler) => match samplers.iter().find(|it| it.0 == sampler) {
                        Some((_, made)) => kernel.set_arg(index, &made.get()),
                        None => kernel.set_arg(
                            index,
                            &samplers.push_mut((sampler, self.sampler(sampler)?)).1.get(),
                        ),
                    },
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
        let (queue, kernel) = (queue.get(), kernel.get());
        raw(|cl| {
            cl.clEnqueueNDRangeKernel(
                queue,
                kernel,
                grid.dimensions,
                offset,
                global,
                local,
                0,
                null(),
                event,
            )
        })
        .map_err(failed_to("run the kernel"))
    }
}
