//! The memory behind the driver's handles.
//!
//! The render node is one sparse file, and each object a range of it. So the driver's `mmap` needs
//! no hook.
#![expect(unsafe_code, reason = "the memory is mapped, or the program's own")]

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use crate::user::{Errno, Pointer};

pub const PAGE_BYTES: u64 = 4096;
/// No range is used twice, so a stale mapping cannot see another object.
const MAX_FILE_BYTES: u64 = 1 << 56;
/// A multiple of any host's page.
const ALIGNMENT: u64 = 64 << 10;

pub struct Arena {
    file: Arc<File>,
    top: u64,
    end: u64,
}

pub struct Object {
    start: Pointer,
    pub size: u64,
    /// Its place in the file, unless it is the program's own memory.
    range: Option<(Arc<File>, u64)>,
}

fn map(file: &File, offset: u64, size: u64) -> Result<Pointer, Errno> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_NORESERVE);
    // SAFETY: with no address given, no mapping is replaced.
    let start = unsafe {
        libc::mmap(null_mut(), size as usize, access, flags, file.as_raw_fd(), offset as i64)
    };
    if start == libc::MAP_FAILED { Err(Errno::last()) } else { Ok(Pointer::new(start)) }
}

impl Arena {
    pub fn new() -> Result<Self, Errno> {
        // SAFETY: the name is a C string, and a new descriptor has no other owner.
        let file = match unsafe { libc::memfd_create(c"genlift-vgpu".as_ptr(), libc::MFD_CLOEXEC) }
        {
            ..0 => return Err(Errno::last()),
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call only fills in `limit`. A file that outgrew it would kill the process.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        let end = MAX_FILE_BYTES.min(limit.rlim_cur);
        file.set_len(end).map_err(|_| Errno::last())?;
        Ok(Self { file: Arc::new(file), top: ALIGNMENT, end })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn allocate(&mut self, size: u64) -> Result<Object, Errno> {
        let size = size.checked_next_multiple_of(PAGE_BYTES).filter(|&size| size > 0);
        let (size, offset) = (size.ok_or(Errno::INVALID)?, self.top);
        if size > self.end.saturating_sub(offset) {
            return Err(Errno::NO_MEMORY);
        }
        let start = map(&self.file, offset, size)?;
        self.top += size.next_multiple_of(ALIGNMENT);
        Ok(Object { start, size, range: Some((self.file.clone(), offset)) })
    }
}

impl Object {
    pub fn of_host(start: Pointer, size: u64) -> Result<Self, Errno> {
        let is_whole = size > 0 && (start.raw().addr() as u64 | size).is_multiple_of(PAGE_BYTES);
        if is_whole { Ok(Self { start, size, range: None }) } else { Err(Errno::INVALID) }
    }

    /// Where the driver can map it in the render node.
    pub fn offset(&self) -> Result<u64, Errno> {
        self.range.as_ref().map(|range| range.1).ok_or(Errno::NO_DEVICE)
    }

    /// A mapping of a part, for the driver to keep.
    pub fn map(&self, offset: u64, size: u64) -> Result<Pointer, Errno> {
        let (file, start) = self.range.as_ref().ok_or(Errno::NO_DEVICE)?;
        offset.checked_add(size).filter(|&end| end <= self.size).ok_or(Errno::INVALID)?;
        map(file, start + offset, size)
    }

    /// Its memory, unless the program has unmapped that.
    pub fn words(&self) -> Result<&[AtomicU32], Errno> {
        let (start, size) = (self.start.raw(), self.size as usize);
        // SAFETY: this changes nothing, and fails if a page is not mapped.
        if self.range.is_none() && unsafe { libc::msync(start, size, libc::MS_ASYNC) } != 0 {
            return Err(Errno::BAD_ADDRESS);
        }
        // SAFETY: the pages are mapped, and a driver keeps them so while a batch uses them. Others
        // may write them meanwhile, which atomics allow.
        Ok(unsafe { std::slice::from_raw_parts(start.cast(), size / 4) })
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let Some((file, offset)) = &self.range else { return };
        let hole = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the mapping and the range are this object's own.
        unsafe {
            libc::munmap(self.start.raw(), self.size as usize);
            libc::fallocate(file.as_raw_fd(), hole, *offset as i64, self.size as i64);
        }
    }
}
