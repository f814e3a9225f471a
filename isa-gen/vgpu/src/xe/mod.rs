//! The interface of Linux's xe driver. Objects are bound ahead of time, so a batch can reach all
//! that its address space holds at the moment.

mod query;

use std::sync::Arc;
use std::time::Duration;

use zerocopy::IntoBytes;

use crate::drm::{Argument, Refusal, structures};
use crate::gpu::{Batch, Context, Gpu, complain};
use crate::object::Object;
use crate::space::{AddressSpace, Part};
use crate::user::{Errno, Pointer};

pub const NAME: &str = "xe";
pub const VERSION: [u32; 4] = [1, 1, 0, 0];

const DEVICE_QUERY: u8 = 0x00;
const GEM_CREATE: u8 = 0x01;
const GEM_MMAP_OFFSET: u8 = 0x02;
const VM_CREATE: u8 = 0x03;
const VM_DESTROY: u8 = 0x04;
const VM_BIND: u8 = 0x05;
const EXEC_QUEUE_CREATE: u8 = 0x06;
const EXEC_QUEUE_DESTROY: u8 = 0x07;
const EXEC_QUEUE_GET_PROPERTY: u8 = 0x08;
const EXEC: u8 = 0x09;
const WAIT_USER_FENCE: u8 = 0x0A;

const MAP: u32 = 0;
const UNMAP: u32 = 1;
const MAP_USER_POINTER: u32 = 2;
const PREFETCH: u32 = 4;
/// It asks for pages that fault in, which are not modelled.
const FAULT_MODE: u32 = 1 << 2;
const SYNC_OBJECT: u32 = 0;
const USER_FENCE: u32 = 2;
const SIGNALS: u32 = 1;
const HAS_DEADLINE: u16 = 1;

structures! {
    struct Create { extensions: Pointer, size: u64, placement: u32, flags: u32, vm: u32, handle: u32 }
    struct MapOffset { extensions: Pointer, handle: u32, flags: u32, offset: u64 }
    struct Vm { extensions: Pointer, flags: u32, id: u32 }
    struct Operation {
        extensions: Pointer,
        handle: u32,
        caching: u32,
        // Or the program's own memory.
        offset: Pointer,
        size: u64,
        address: u64,
        kind: u32,
        flags: u32,
        reserved: [u64; 4],
    }
    struct Bind {
        extensions: Pointer,
        vm: u32,
        queue: u32,
        padding: u32,
        count: u32,
        // With more than one, it starts with a pointer to them.
        first: Operation,
        more_padding: u32,
        sync_count: u32,
        syncs: Pointer,
    }
    struct Sync { extensions: Pointer, kind: u32, flags: u32, target: Pointer, value: u64, reserved: [u64; 2] }
    struct NewQueue { extensions: Pointer, shape: u32, vm: u32, flags: u32, id: u32 }
    struct Property { extensions: Pointer, queue: u32, which: u32, is_banned: u64 }
    struct Submission { extensions: Pointer, queue: u32, sync_count: u32, syncs: Pointer, start: u64, batches: u64 }
    struct Wait {
        extensions: Pointer,
        watched: Pointer,
        comparison: u16,
        flags: u16,
        padding: u32,
        value: u64,
        mask: u64,
        nanoseconds: i64,
        queue: u32,
        more_padding: u32,
    }
}

pub fn ioctl(gpu: &mut Gpu, number: u8, argument: &mut Argument) -> Result<(), Refusal> {
    match number {
        DEVICE_QUERY => argument.serve(|it| query::answer(gpu.settings.model, it)),
        GEM_CREATE => argument.serve(|it: &mut Create| {
            let object = gpu.arena.allocate(it.size)?;
            gpu.objects.insert(Arc::new(object)).map(|handle| it.handle = handle)
        }),
        // The start of the file is no object's, and serves as the page whose writes order others.
        GEM_MMAP_OFFSET => argument.serve(|it: &mut MapOffset| {
            it.offset = if it.handle == 0 { 0 } else { gpu.objects.get(it.handle)?.offset()? };
            Ok::<_, Errno>(())
        }),
        VM_CREATE => argument.serve(|it: &mut Vm| match it.flags & FAULT_MODE {
            0 => gpu.spaces.insert(AddressSpace::default()).map(|id| it.id = id),
            _ => Err(Errno::INVALID),
        }),
        VM_DESTROY => argument.serve(|&mut id| gpu.spaces.remove(id)),
        VM_BIND => argument.serve(|it| bind(gpu, it)),
        EXEC_QUEUE_CREATE => argument.serve(|it: &mut NewQueue| {
            gpu.spaces.get(it.vm)?;
            gpu.contexts.insert(Context::in_space(it.vm)).map(|id| it.id = id)
        }),
        EXEC_QUEUE_DESTROY => argument.serve(|&mut id| gpu.contexts.remove(id)),
        EXEC_QUEUE_GET_PROPERTY => argument.serve(|it: &mut Property| {
            gpu.report_hang(it.queue).map(|has_hung| it.is_banned = has_hung.into())
        }),
        EXEC => argument.serve(|it| submit(gpu, it)),
        WAIT_USER_FENCE => argument.serve(|it| wait(gpu, it)),
        _ => Err(Errno::INVALID.into()),
    }
}

fn refuse(what: &str) -> Result<(), Errno> {
    complain(format_args!("the driver asks for {what}, which the virtual GPU lacks"));
    Err(Errno::INVALID)
}

fn bind(gpu: &mut Gpu, bind: &mut Bind) -> Result<(), Errno> {
    let operations: Vec<Operation> = match bind.count {
        1 => vec![bind.first],
        count => bind.first.extensions.read_array(count)?,
    };
    for Operation { handle, offset, size, address, kind, .. } in operations {
        let part = match kind {
            PREFETCH => continue,
            UNMAP => {
                gpu.spaces.get(bind.vm)?.unbind(address, size);
                continue;
            }
            MAP_USER_POINTER => Part::whole(Arc::new(Object::of_host(offset, size)?)),
            MAP if handle != 0 => {
                let (object, offset) = (gpu.objects.get(handle)?.clone(), offset.number());
                offset.checked_add(size).filter(|&end| end <= object.size).ok_or(Errno::INVALID)?;
                Part { object, offset, size }
            }
            _ => return refuse("a binding that is not of memory"),
        };
        gpu.spaces.get(bind.vm)?.bind(address, part);
    }
    // A binding is done at once. Its fence is at an address of the host's.
    for sync in bind.syncs.read_array::<Sync>(bind.sync_count)? {
        match sync.kind {
            USER_FENCE => sync.target.write(sync.value.as_bytes())?,
            _ => return refuse("a binding that waits for or signals an object"),
        }
    }
    Ok(())
}

fn submit(gpu: &mut Gpu, submission: &mut Submission) -> Result<(), Errno> {
    if submission.batches as u16 != 1 {
        return refuse("a submission that is not of one batch");
    }
    let mut batch = Batch::at(submission.start);
    for sync in submission.syncs.read_array::<Sync>(submission.sync_count)? {
        let (target, signals) = (sync.target.number(), sync.flags & SIGNALS != 0);
        match sync.kind {
            USER_FENCE => batch.writes.push((target, sync.value)),
            SYNC_OBJECT if signals => {
                *gpu.sync_objects.get(target as u32)? = Some(batch.done.clone())
            }
            SYNC_OBJECT => batch.after.extend(gpu.sync_objects.get(target as u32)?.clone()),
            _ => return refuse("a fence that is a timeline"),
        }
    }
    gpu.submit(submission.queue, 0, batch)
}

fn wait(gpu: &mut Gpu, wait: &mut Wait) -> Result<(), Refusal> {
    let mut found = 0u64;
    wait.watched.read_into(found.as_mut_bytes())?;
    let (a, b) = (found & wait.mask, wait.value & wait.mask);
    let verdicts = [a == b, a != b, a > b, a >= b, a < b, a <= b];
    if *verdicts.get(usize::from(wait.comparison)).ok_or(Errno::INVALID)? {
        return Ok(());
    } else if wait.queue != 0 && gpu.report_hang(wait.queue)? {
        return Err(Errno::BROKEN.into());
    }
    Err(Refusal::NotYet(match u64::try_from(wait.nanoseconds) {
        Ok(limit) if wait.flags & HAS_DEADLINE == 0 => Duration::from_nanos(limit),
        Ok(_) if crate::clock::has_passed(wait.nanoseconds) => Duration::ZERO,
        _ => Duration::MAX,
    }))
}
