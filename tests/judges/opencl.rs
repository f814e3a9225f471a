//! Two OpenCL drivers as judges: Intel's, with no GPU behind it, and PoCL.
//!
//! Each runs in a child process, since its settings are in the environment and it may crash.
#![expect(unsafe_code, reason = "OpenCL's calls take raw pointers")]

use std::path::Path;
use std::process::Command;
use std::ptr::null;
use std::{env, fs};

use genlift_asm::Target;
use genlift_zebin::{Kernel, Zebin};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::set_kernel_arg;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_OBJECT_IMAGE2D, ClMem, Image, Sampler};
use opencl3::program::Program;
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use crate::outside::corpus::{self, Source};
use crate::outside::inputs::{self, Input};
use crate::outside::{Result, tools};

/// Set in a child process.
pub const CHILD: &str = "GENLIFT_JUDGE_CHILD";
const TIME_LIMIT_SECONDS: &str = "300";
const CL_ADDRESS_CLAMP_TO_EDGE: u32 = 0x1131;
const CL_FILTER_NEAREST: u32 = 0x1140;

/// A child that sees one driver, and finds `zebin` as `in` in its folder.
fn child(driver: &str, work: &Path, zebin: &[u8]) -> Result<Command> {
    fs::write(work.join("in"), zebin)?;
    let mut command = Command::new("timeout");
    command.arg(TIME_LIMIT_SECONDS).arg(env::current_exe()?).current_dir(work).env(CHILD, "1");
    command.env("OCL_ICD_VENDORS", format!("/etc/OpenCL/vendors/{driver}.icd"));
    Ok(command)
}

/// Checks that Intel's driver builds a binary and enqueues each of its kernels. In capture mode it
/// writes the commands to a file, and executes nothing.
pub fn enqueue_on_intel_driver(zebin: &[u8], target: Target) -> Result {
    let work = tempfile::tempdir()?;
    let mut child = child("intel", work.path(), zebin)?;
    tools::run(crate::driver::capturing(&mut child, target.facts().name, work.path()))?;
    let has_captured = !corpus::files(work.path(), &["aub"])?.is_empty();
    if has_captured { Ok(()) } else { Err("the driver wrote no capture".into()) }
}

/// What PoCL leaves in memory after running a kernel on each variant of the inputs made up for
/// `signatures`, one after the other.
pub fn pocl(
    source: &Source,
    signatures: &[u8],
    kernel: &Kernel,
    variants: &[Vec<Input>],
) -> Result<Vec<u8>> {
    let values = variants
        .iter()
        .flatten()
        .map(|input| if let Input::Value(bytes) = input { bytes } else { input.memory() });
    let key = (fs::read(&source.path)?, values.collect::<Vec<_>>());
    let path = tools::cached("pocl", (&kernel.name, "bin"), key, |work| {
        let mut command = child("pocl", work, signatures)?;
        command.env("POCL_CACHE_DIR", corpus::root().join("built/pocl-cache"));
        // One thread runs the groups in the emulator's order.
        command.env("POCL_DEVICES", "basic");
        tools::run(command.arg(&kernel.name).arg(&source.path).args(&source.options)).map(drop)
    })?;
    Ok(fs::read(path)?)
}

/// With no arguments, enqueues every kernel of the binary. With a kernel's name, a source file and
/// its options, runs that and writes its memory to `out`.
pub fn child_main() -> Result {
    let binary = fs::read("in")?;
    let zebin = Zebin::parse(&binary)?;
    let device = *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("the driver has no device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let args: Vec<String> = env::args().skip(1).collect();
    if let [name, path, options @ ..] = &args[..] {
        let program = Program::create_and_build_from_source(
            &context,
            &fs::read_to_string(path)?,
            &options.join(" "),
        )?;
        let kernel = zebin.kernel(name).ok_or("no such kernel")?;
        let mut memory = Vec::new();
        for inputs in inputs::variants(kernel)? {
            memory.extend(run(&context, &queue, &program, kernel, inputs)?);
        }
        return Ok(fs::write("out", memory)?);
    }
    let program = Program::create_and_build_from_binary(&context, &[&binary], "")?;
    zebin.kernels.iter().try_for_each(|kernel| {
        let failure = |error| format!("kernel `{}`: {error}", kernel.name).into();
        run(&context, &queue, &program, kernel, inputs::made_up(kernel)?).map(drop).map_err(failure)
    })
}

enum Memory {
    Buffer(Buffer<u8>, usize),
    Image(Image, [usize; 3], usize),
}

fn run(
    context: &Context,
    queue: &CommandQueue,
    program: &Program,
    signature: &Kernel,
    inputs: Vec<Input>,
) -> Result<Vec<u8>> {
    let kernel = opencl3::kernel::Kernel::create(program, &signature.name)?;
    let sampler = Sampler::create(context, 0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST)?;
    let mut memories = Vec::new();
    for (index, input) in (0..).zip(inputs) {
        // SAFETY: each pointer is to a live value of the size that the call is given, and the
        // driver copies it before returning.
        unsafe {
            match input {
                Input::Value(bytes) => {
                    set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast())
                        .map_err(opencl3::error_codes::ClError)?
                }
                Input::Local(size) => kernel.set_arg_local_buffer(index, size as usize)?,
                Input::Sampler => kernel.set_arg(index, &sampler.get())?,
                Input::Buffer(_, mut bytes) => {
                    let buffer = Buffer::<u8>::create(
                        context,
                        CL_MEM_COPY_HOST_PTR,
                        bytes.len(),
                        bytes.as_mut_ptr().cast(),
                    )?;
                    kernel.set_arg(index, &buffer.get())?;
                    memories.push(Memory::Buffer(buffer, bytes.len()));
                }
                Input::Image(desc, mut bytes) => {
                    let size = desc.size.map(|extent| extent as usize);
                    let format = cl_image_format {
                        image_channel_order: desc.format.order as u32,
                        image_channel_data_type: desc.format.ty as u32,
                    };
                    let desc = cl_image_desc {
                        image_type: CL_MEM_OBJECT_IMAGE2D,
                        image_width: size[0],
                        image_height: size[1],
                        ..std::mem::zeroed()
                    };
                    let image = Image::create(
                        context,
                        CL_MEM_COPY_HOST_PTR,
                        &format,
                        &desc,
                        bytes.as_mut_ptr().cast(),
                    )?;
                    kernel.set_arg(index, &image.get())?;
                    memories.push(Memory::Image(image, size, bytes.len()));
                }
            }
        }
    }
    let grid = inputs::grid(signature);
    let [global, local] = [grid.global, grid.local].map(|sizes| sizes.map(|size| size as usize));
    // SAFETY: every argument is set, and both arrays have three elements.
    unsafe {
        queue.enqueue_nd_range_kernel(
            kernel.get(),
            3,
            null(),
            global.as_ptr(),
            local.as_ptr(),
            &[],
        )?
    };
    queue.finish()?;

    let mut all = Vec::new();
    for memory in &memories {
        let (Memory::Buffer(_, len) | Memory::Image(_, _, len)) = *memory;
        let mut bytes = vec![0u8; len];
        // SAFETY: the reads block, and `bytes` is as large as the object.
        unsafe {
            match memory {
                Memory::Buffer(buffer, _) => {
                    queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut bytes, &[])?
                }
                Memory::Image(image, size, _) => {
                    let (origin, to) = ([0; 3], bytes.as_mut_ptr().cast());
                    queue.enqueue_read_image(
                        image,
                        CL_BLOCKING,
                        origin.as_ptr(),
                        size.as_ptr(),
                        0,
                        0,
                        to,
                        &[],
                    )?
                }
            };
        }
        all.extend(bytes);
    }
    Ok(all)
}
