//! What the driver learns from our zebins, beside what it learns by compiling the source itself.
#![expect(unsafe_code, reason = "the drivers' calls take raw pointers")]

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs;
use std::path::Path;
use std::ptr::{null, null_mut};

use genlift::{Compiler, Module, Options, Target};
use genlift_zebin::{ArgInfo, Zebin};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_GPU, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::program::Program;

use super::example::driver::{Gpu, Handle, call};
use super::run_child;
use crate::outside::corpus::Source;
use crate::outside::tools::{self, NO_WRAPPER, Route};
use crate::outside::{Result, sycl};

const SOURCE: &str = "
    typedef struct { int a; } pair;
    __attribute__((reqd_work_group_size(8, 2, 1), work_group_size_hint(4, 1, 1)))
    __attribute__((vec_type_hint(float4), intel_reqd_sub_group_size(16)))
    kernel void described(global const uint *restrict in, volatile global float4 *out,
                          constant short *table, local pair *shared, uchar2 value,
                          read_only image2d_t from, write_only image3d_t to, sampler_t sampler) {
        shared->a = *in + *table + value.x;
        write_imagef(to, 0, *out + read_imagef(from, sampler, (int2)shared[1].a));
    }
    kernel void plain() {}";
const VERSIONS: [&str; 2] = ["-cl-std=CL1.2", "-cl-std=CL3.0"];

/// Attributes, arguments, and whether the last group may be partial.
pub fn kernels(target: Target) -> Result {
    let work = tempfile::tempdir()?;
    let path = work.path().join("described.cl");
    fs::write(&path, SOURCE)?;
    for version in VERSIONS {
        let options = vec![version.into(), "-cl-kernel-arg-info".into()];
        let source = Source { name: "described".into(), path: path.clone(), options };
        let (spirv, hardware) = (Route::Ocloc.spirv(&source)?, genlift_asm::Target::Dg2);
        let ours = compile(&spirv, target)?;
        let theirs = tools::igc_of_spirv(
            NO_WRAPPER.as_ref(),
            "described",
            &spirv,
            &source.options,
            hardware,
        )?;
        let [found, expected] = [arguments(&ours)?, arguments(&theirs)?];
        if found != expected || expected.is_empty() {
            return Err(format!("{found:?}, not {expected:?}").into());
        }
        fs::write(work.path().join(version), ours)?;
    }
    run_child("kernels", target, work.path())
}

fn compile(spirv: &Path, target: Target) -> Result<Vec<u8>> {
    Ok(Compiler::new(Options::new().target(target))
        .compile(&Module::from_spirv(&fs::read(spirv)?)?)?)
}

pub fn compare_kernels() -> Result {
    let device = *get_all_devices(CL_DEVICE_TYPE_GPU)?.first().ok_or("the driver has no device")?;
    let context = Context::from_device(&Device::new(device))?;
    for (version, has_partial_groups) in VERSIONS.into_iter().zip([false, true]) {
        let theirs = Program::create_and_build_from_source(&context, SOURCE, version)?;
        let ours = Program::create_and_build_from_binary(&context, &[&fs::read(version)?], "")?;
        let [expected, found] = [attributes(&theirs)?, attributes(&ours)?];
        if found != expected || expected.len() != 4 {
            return Err(format!("{version}: {found:?}, not {expected:?}").into());
        }
        if takes_partial_groups(&context, &ours)? != has_partial_groups {
            return Err(format!("{version}: the driver errs on partial groups").into());
        }
    }
    Ok(())
}

/// genlift always states the order of work-items, which its code relies on.
fn attributes(program: &Program) -> Result<BTreeSet<String>> {
    let all = Kernel::create(program, "described")?.attributes()?.replace(", ", ",");
    let stated = all.split_whitespace().filter(|it| !it.contains("walk_order"));
    Ok(stated.map(String::from).collect())
}

/// From the zebin itself, since the 22.43 driver crashes when asked, on IGC's zebins too.
fn arguments(zebin: &[u8]) -> Result<Vec<ArgInfo>> {
    let mut args = Zebin::parse(zebin)?.kernel("described").ok_or("no such kernel")?.args.clone();
    for arg in &mut args {
        let words: BTreeSet<_> = arg.type_qualifiers.split(' ').collect();
        arg.type_qualifiers = Vec::from_iter(words).join(" ");
    }
    Ok(args)
}

fn takes_partial_groups(context: &Context, program: &Program) -> Result<bool> {
    let (queue, kernel) =
        (CommandQueue::create_default(context, 0)?, Kernel::create(program, "plain")?);
    // SAFETY: the kernel has no arguments, and the grid one dimension.
    match unsafe { queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &10, &4, &[]) } {
        Ok(event) => Ok(event.wait().map(|()| true)?),
        Err(error) if error.0 == opencl3::error_codes::CL_INVALID_WORK_GROUP_SIZE => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// SYCL's runtime finds a `device_global` by the name that the host has for it.
pub fn device_global(target: Target) -> Result {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/programs/features.cpp");
    let image = sycl::dpcpp(&source, "global")?;
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in"), compile(&image.path, target)?)?;
    run_child("device-global", target, work.path())
}

pub fn find_device_global() -> Result {
    let (gpu, zebin) = (Gpu::open()?, fs::read("in")?);
    let module = gpu.module(&zebin)?;
    let size_of = |name: &str| -> Result<usize> {
        let (name, mut size, mut address) = (CString::new(name)?, 0usize, null_mut() as Handle);
        // SAFETY: the arguments have the types that `ze_api.h` declares.
        unsafe {
            call!(
                gpu.library,
                zeModuleGetGlobalPointer(module, name.as_ptr(), &raw mut size, &raw mut address)
            );
        }
        Ok(size)
    };
    match &Zebin::parse(&zebin)?.host_names[..] {
        [(_, name)]
            if name.contains("counter") && size_of(name)? == 4 && size_of("absent").is_err() =>
        {
            Ok(())
        }
        names => Err(format!("the driver finds no 4-byte variable by {names:?}").into()),
    }
}
