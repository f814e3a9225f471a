//! The buffers of a [`Device`](crate::Device), and their addresses.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use zerocopy::{FromBytes, IntoBytes};

use crate::Error;
use crate::memory::{Mapping, Memory, Role};

/// Each allocation has a window of this many address bits, so that a stray pointer hits nothing.
const WINDOW_BITS: u32 = 33;
/// Windows end below bit 47, where addresses are sign-extended.
const MAX_ALLOCATIONS: usize = (1 << (47 - WINDOW_BITS)) - 2;

/// Device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    address: u64,
    /// Tells it from other buffers, of any device, that have had the same address.
    serial: u64,
}

impl Buffer {
    /// Its virtual address.
    pub fn address(self) -> u64 {
        self.address
    }
}

#[derive(Debug)]
struct Allocation {
    handle: Buffer,
    role: Role,
    size: usize,
    words: Vec<u32>,
}

impl Allocation {
    fn bytes(&self) -> &[u8] {
        &self.words.as_bytes()[..self.size]
    }
}

#[derive(Debug, Default)]
pub(crate) struct Heap {
    windows: Vec<Option<Allocation>>,
    /// Those of ray queries, once a kernel has needed them.
    pub ray_globals: Option<Buffer>,
}

fn window(address: u64) -> usize {
    ((address.wrapping_sub(1 << 31) >> WINDOW_BITS) as usize).wrapping_sub(1)
}

impl Heap {
    pub fn alloc(&mut self, size: u64, role: Role) -> Result<Buffer, Error> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let refusal = |why| Error::Memory(format!("cannot allocate {size} bytes: {why}"));
        let size = u32::try_from(size).map_err(|_| refusal("the limit is 4 GB"))? as usize;
        let mut words = Vec::new();
        words.try_reserve_exact(size.div_ceil(4)).map_err(|_| refusal("out of memory"))?;
        words.resize(size.div_ceil(4), 0);

        let index = self.windows.iter().position(Option::is_none).unwrap_or(self.windows.len());
        if index == MAX_ALLOCATIONS {
            return Err(refusal("there are too many buffers"));
        }
        // Starting just below a multiple of 4 GB shows up address arithmetic that drops a carry.
        let alignment = if role == Role::Host { 256 } else { 4096 };
        let address = ((index as u64 + 1) << WINDOW_BITS) + (1 << 32) - alignment;
        let handle = Buffer { address, serial: SERIAL.fetch_add(1, Ordering::Relaxed) };
        self.windows.resize_with(self.windows.len().max(index + 1), || None);
        self.windows[index] = Some(Allocation { handle, role, size, words });
        Ok(handle)
    }

    pub fn upload(&mut self, bytes: &[u8], role: Role) -> Result<Buffer, Error> {
        let buffer = self.alloc(bytes.len() as u64, role)?;
        self.bytes_mut(buffer)?.copy_from_slice(bytes);
        Ok(buffer)
    }

    pub fn free(&mut self, buffer: Buffer) {
        if self.bytes(buffer).is_ok() {
            self.windows[window(buffer.address)] = None;
        }
    }

    fn find(&self, address: u64) -> Option<&Allocation> {
        self.windows.get(window(address))?.as_ref()
    }

    fn find_mut(&mut self, address: u64) -> Option<&mut Allocation> {
        self.windows.get_mut(window(address))?.as_mut()
    }

    pub fn bytes(&self, buffer: Buffer) -> Result<&[u8], Error> {
        let found = self.find(buffer.address).filter(|found| found.handle == buffer);
        found.map(Allocation::bytes).ok_or_else(stale)
    }

    pub fn bytes_mut(&mut self, buffer: Buffer) -> Result<&mut [u8], Error> {
        let found = self.find_mut(buffer.address).filter(|found| found.handle == buffer);
        found.map(|found| &mut found.words.as_mut_bytes()[..found.size]).ok_or_else(stale)
    }

    /// The bytes from an address to the end of its allocation.
    pub fn tail(&self, address: u64) -> Option<&[u8]> {
        let found = self.find(address)?;
        found.bytes().get(usize::try_from(address.checked_sub(found.handle.address)?).ok()?..)
    }

    /// Lends every buffer to the threads of a dispatch.
    pub fn memory(&mut self) -> Memory<'_> {
        let mappings = self.windows.iter_mut().flatten().filter_map(|it| {
            // The two kinds of word have one layout, so this cannot fail.
            let words = <[AtomicU32]>::mut_from_bytes(it.words.as_mut_bytes()).ok()?;
            Some(Mapping { address: it.handle.address, size: it.size as u64, words, role: it.role })
        });
        Memory::of(mappings.collect())
    }
}

fn stale() -> Error {
    Error::Memory("the buffer was freed, or belongs to another device".into())
}
