//! `EXECBUFFER2`.

use crate::drm::structures;
use crate::gpu::{Batch, Gpu, complain};
use crate::space::Part;
use crate::user::{Errno, Pointer};

const ENGINE_MASK: u64 = 0x3F;
const FENCE_IN: u64 = 1 << 16;
const FENCE_OUT: u64 = 1 << 17;
const BATCH_FIRST: u64 = 1 << 18;
const FENCE_ARRAY: u64 = 1 << 19;
const USE_EXTENSIONS: u64 = 1 << 21;
const OBJECT_IS_PINNED: u64 = 1 << 4;
const FENCE_WAIT: u32 = 1;
const FENCE_SIGNAL: u32 = 2;

structures! {
    pub(super) struct Submission {
        objects: Pointer,
        object_count: u32,
        start: u32,
        length: u32,
        unused: [u32; 2],
        fence_count: u32,
        fences: Pointer,
        flags: u64,
        context: u64,
    }
    struct Listed {
        handle: u32,
        relocation_count: u32,
        relocations: Pointer,
        alignment: u64,
        address: u64,
        flags: u64,
        reserved: [u64; 2],
    }
    struct FenceUse { handle: u32, flags: u32 }
}

fn refuse(what: &str) -> Result<(), Errno> {
    complain(format_args!("a submission has {what}, which the virtual GPU lacks"));
    Err(Errno::INVALID)
}

pub(super) fn submit(gpu: &mut Gpu, submission: &mut Submission) -> Result<(), Errno> {
    let Submission { flags, .. } = *submission;
    let listed: Vec<Listed> = submission.objects.read_array(submission.object_count)?;
    if flags & (FENCE_IN | FENCE_OUT | USE_EXTENSIONS) != 0 {
        return refuse("a fence that is a file or a timeline");
    } else if listed.iter().any(|it| it.flags & OBJECT_IS_PINNED == 0 || it.relocation_count > 0) {
        return refuse("an object with no fixed address");
    }
    let commands = if flags & BATCH_FIRST != 0 { listed.first() } else { listed.last() };
    let start = commands.ok_or(Errno::INVALID)?.address.wrapping_add(submission.start.into());
    let mut batch = Batch::at(start);
    for it in listed {
        let object = gpu.objects.get(it.handle)?;
        object.words()?;
        batch.listed.bind(it.address, Part::whole(object.clone()));
    }
    let count = if flags & FENCE_ARRAY != 0 { submission.fence_count } else { 0 };
    let fences: Vec<FenceUse> = submission.fences.read_array(count)?;
    for it in &fences {
        let fence = gpu.sync_objects.get(it.handle)?;
        if it.flags & FENCE_WAIT != 0 {
            batch.after.push(fence.clone().ok_or(Errno::INVALID)?);
        }
    }
    let done = batch.done.clone();
    gpu.submit(submission.context as u32, (flags & ENGINE_MASK) as u32, batch)?;
    for it in fences.iter().filter(|it| it.flags & FENCE_SIGNAL != 0) {
        *gpu.sync_objects.get(it.handle)? = Some(done.clone());
    }
    Ok(())
}
