//! The interface of Linux's i915 driver, as far as drivers with soft-pinned objects use it.

mod execute;
mod query;

use std::sync::Arc;
use std::time::Duration;

use crate::clock;
use crate::drm::{Argument, Refusal, structures};
use crate::gpu::{Context, Gpu};
use crate::object::Object;
use crate::user::{Errno, Pointer};

pub const NAME: &str = "i915";
pub const VERSION: [u32; 4] = [1, 6, 0, 0];

const GETPARAM: u8 = 0x06;
const GEM_BUSY: u8 = 0x17;
const GEM_CREATE: u8 = 0x1B;
const GEM_MMAP: u8 = 0x1E;
const GEM_SET_DOMAIN: u8 = 0x1F;
const GEM_SET_TILING: u8 = 0x21;
const GEM_GET_TILING: u8 = 0x22;
const GEM_GET_APERTURE: u8 = 0x23;
const GEM_MMAP_OFFSET: u8 = 0x24;
const GEM_EXECBUFFER2: u8 = 0x29;
const GEM_WAIT: u8 = 0x2C;
const GEM_CONTEXT_CREATE: u8 = 0x2D;
const GEM_CONTEXT_DESTROY: u8 = 0x2E;
const GEM_SET_CACHING: u8 = 0x2F;
const REG_READ: u8 = 0x31;
const GET_RESET_STATS: u8 = 0x32;
const GEM_USERPTR: u8 = 0x33;
const GEM_CONTEXT_GETPARAM: u8 = 0x34;
const GEM_CONTEXT_SETPARAM: u8 = 0x35;
const QUERY: u8 = 0x39;
const GEM_VM_CREATE: u8 = 0x3A;
const GEM_VM_DESTROY: u8 = 0x3B;
const GEM_CREATE_EXT: u8 = 0x3C;

const ADDRESS_SPACE_BYTES: u64 = 1 << crate::space::ADDRESS_BITS;
/// A submission lists all that it can reach, so one name serves every address space.
const THE_VM: u32 = 1;
const CONTEXT_GTT_SIZE: u64 = 0x3;
const CONTEXT_VM: u64 = 0x9;
const CONTEXT_PERSISTENCE: u64 = 0xB;

structures! {
    struct Busy { handle: u32, is_busy: u32 }
    struct Create { size: u64, handle: u32, flags: u32 }
    struct Map { handle: u32, padding: u32, offset: u64, size: u64, address: Pointer }
    struct MapOffset { handle: u32, padding: u32, offset: u64 }
    struct Wait { handle: u32, flags: u32, nanoseconds: i64 }
    struct Register { offset: u64, value: u64 }
    struct ResetStats { context: u32, flags: u32, resets: u32, guilty_batches: u32 }
    struct UserPointer { start: Pointer, size: u64, flags: u32, handle: u32 }
    struct ContextParameter { context: u32, size: u32, which: u64, value: u64 }
    struct Vm { extensions: Pointer, flags: u32, id: u32 }
}

pub fn ioctl(gpu: &mut Gpu, number: u8, argument: &mut Argument) -> Result<(), Refusal> {
    let model = gpu.settings.model;
    match number {
        GETPARAM => argument.serve(|it| query::parameter(model, it)),
        QUERY => argument.serve(|it| query::answer(model, it)),
        GEM_GET_APERTURE => argument.answer(|sizes| *sizes = [ADDRESS_SPACE_BYTES; 2]),
        REG_READ => argument.answer(|it: &mut Register| it.value = clock::ticks()),

        GEM_CREATE | GEM_CREATE_EXT => argument.serve(|it: &mut Create| {
            let object = gpu.arena.allocate(it.size)?;
            it.size = object.size;
            gpu.objects.insert(Arc::new(object)).map(|handle| it.handle = handle)
        }),
        GEM_USERPTR => argument.serve(|it: &mut UserPointer| {
            let object = Object::of_host(it.start, it.size)?;
            gpu.objects.insert(Arc::new(object)).map(|handle| it.handle = handle)
        }),
        GEM_MMAP => argument.serve(|it: &mut Map| {
            gpu.objects.get(it.handle)?.map(it.offset, it.size).map(|at| it.address = at)
        }),
        GEM_MMAP_OFFSET => argument.serve(|it: &mut MapOffset| {
            gpu.objects.get(it.handle)?.offset().map(|offset| it.offset = offset)
        }),
        // Memory is coherent, and a surface's state says how it is tiled.
        GEM_SET_TILING | GEM_GET_TILING | GEM_SET_CACHING => {
            argument.serve(|&mut handle| gpu.objects.get(handle).map(drop))
        }

        GEM_VM_CREATE => argument.answer(|it: &mut Vm| it.id = THE_VM),
        GEM_VM_DESTROY => Ok(()),
        GEM_CONTEXT_CREATE => argument
            .serve(|id: &mut u32| gpu.contexts.insert(Context::default()).map(|it| *id = it)),
        GEM_CONTEXT_DESTROY => argument.serve(|&mut id| gpu.contexts.remove(id)),
        // Every engine is alike here, and none is preempted.
        GEM_CONTEXT_SETPARAM => argument.serve(|&mut id| gpu.contexts.get(id).map(drop)),
        GEM_CONTEXT_GETPARAM => argument.serve(context_parameter),
        GET_RESET_STATS => argument.serve(|it: &mut ResetStats| {
            gpu.report_hang(it.context).map(|has_hung| it.guilty_batches = has_hung.into())
        }),

        GEM_EXECBUFFER2 => argument.serve(|it| execute::submit(gpu, it)),
        GEM_BUSY => argument
            .serve(|it: &mut Busy| gpu.is_busy(it.handle).map(|busy| it.is_busy = busy.into())),
        GEM_WAIT => argument.serve(|it: &mut Wait| {
            let limit = u64::try_from(it.nanoseconds).map_or(Duration::MAX, Duration::from_nanos);
            wait(gpu, it.handle, limit)
        }),
        GEM_SET_DOMAIN => argument.serve(|&mut handle| wait(gpu, handle, Duration::MAX)),
        _ => Err(Errno::INVALID.into()),
    }
}

fn wait(gpu: &mut Gpu, handle: u32, limit: Duration) -> Result<(), Refusal> {
    if gpu.is_busy(handle)? { Err(Refusal::NotYet(limit)) } else { Ok(()) }
}

fn context_parameter(parameter: &mut ContextParameter) -> Result<(), Errno> {
    parameter.value = match parameter.which {
        CONTEXT_GTT_SIZE => ADDRESS_SPACE_BYTES,
        CONTEXT_VM => THE_VM.into(),
        CONTEXT_PERSISTENCE => 1,
        _ => return Err(Errno::NO_DEVICE),
    };
    Ok(())
}
