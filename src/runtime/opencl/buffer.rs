//! A buffer: unified memory for its address, under an OpenCL buffer for its bounds.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use cl3::command_queue::enqueue_write_buffer;
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{self as cl, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem};
use opencl3::types::{CL_NON_BLOCKING, cl_mem, cl_mem_flags};
use rustc_hash::FxHashMap;

use super::unified::{Unified, sending};
use super::{Session, failed_to};
use crate::runtime::backend::Memory;
use crate::runtime::{Error, lock};

const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: cl_mem_flags = 1 << 23;
/// How many of a buffer's views are remembered.
const MAX_PARTS: usize = 4096;

pub(super) type Object = Arc<cl::Buffer<u8>>;

/// Its fields are dropped in order: the views, the buffer, and then the memory.
pub(super) struct Buffer {
    parts: Mutex<FxHashMap<Range<usize>, Object>>,
    /// OpenCL has no empty buffers. A null pointer serves, since nothing is in range of it.
    object: Option<cl::Buffer<u8>>,
    bytes: usize,
    memory: Unified,
}

impl Buffer {
    pub fn new(session: &Arc<Session>, bytes: usize) -> Result<Self, Error> {
        let is_large = bytes as u64 > session.max_buffer_bytes;
        let flags =
            CL_MEM_READ_WRITE | if is_large { CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 };
        let memory = Unified::new(session, flags, bytes).map_err(failed_to("make a buffer"))?;
        let (queue, flags) = (&session.queue, flags | CL_MEM_USE_HOST_PTR);
        // SAFETY: the memory outlives the buffer, and the fill covers just that.
        let create = || unsafe {
            let mut object = cl::Buffer::create(&session.context, flags, bytes, memory.pointer())?;
            sending(queue, || queue.enqueue_fill_buffer(&mut object, &[0], 0, bytes, &[]))
                .map(|_| object)
        };
        let object = (bytes > 0).then(create).transpose().map_err(failed_to("make a buffer"))?;
        Ok(Self { parts: Mutex::default(), object, bytes, memory })
    }

    pub fn handle(&self) -> cl_mem {
        self.object.as_ref().map_or(null_mut(), ClMem::get)
    }

    /// The handle of some of its bytes, which lasts while the object that comes with it does.
    pub fn part(&self, range: Range<usize>) -> Result<(cl_mem, Option<Object>), Error> {
        let Some(whole) = self.object.as_ref().filter(|_| (1..self.bytes).contains(&range.len()))
        else {
            return Ok((if range.is_empty() { null_mut() } else { self.handle() }, None));
        };
        let mut parts = lock(&self.parts);
        if !parts.contains_key(&range) {
            // SAFETY: the range is within the buffer.
            let part = unsafe { whole.create_sub_buffer(0, range.start, range.len()) };
            if parts.len() == MAX_PARTS {
                parts.clear();
            }
            parts.insert(range.clone(), Arc::new(part.map_err(failed_to("make a view"))?));
        }
        Ok((parts[&range].get(), Some(parts[&range].clone())))
    }
}

impl Memory for Buffer {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        let Some(object) = self.object.as_ref().filter(|_| !bytes.is_empty()) else {
            return Ok(());
        };
        let queue = &self.memory.session.queue;
        // SAFETY: the driver is done with `bytes` after the wait.
        sending(queue, || unsafe {
            queue.enqueue_read_buffer(object, CL_NON_BLOCKING, offset, bytes, &[])
        })
        .and_then(|event| event.wait())
        .map_err(failed_to("read a buffer"))
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        let Some(object) = self.object.as_ref().filter(|_| !bytes.is_empty()) else {
            return Ok(());
        };
        let (queue, size, from) = (&self.memory.session.queue, bytes.len(), bytes.as_ptr().cast());
        // SAFETY: as for reading.
        let write = || unsafe {
            enqueue_write_buffer(
                queue.get(),
                object.get(),
                CL_NON_BLOCKING,
                offset,
                size,
                from,
                0,
                null(),
            )
        };
        let event = sending(queue, write).map(Event::new).map_err(ClError);
        event.and_then(|event| event.wait()).map_err(failed_to("write a buffer"))
    }

    fn address(&self) -> u64 {
        self.memory.address as u64
    }
}
