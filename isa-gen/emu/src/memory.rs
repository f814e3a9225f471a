//! Virtual memory, and the small memories of groups and threads.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, Rule};

/// Each allocation has a window of this many address bits, so that a stray pointer hits nothing.
const WINDOW_BITS: u32 = 33;
/// Windows end below bit 47, where addresses are sign-extended.
const MAX_ALLOCATIONS: usize = (1 << (47 - WINDOW_BITS)) - 2;
/// A read may run on to the end of a buffer's last dword. What it finds there is undefined.
const READ_SLACK: u64 = 4;
/// What memory and registers hold before they are written.
pub(crate) const GARBAGE: u8 = 0xCD;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The host reads it, so what is stored must be defined.
    Host,
    Constant,
    /// Private memory and the like.
    Internal,
}

/// Up to eight bytes, with a bit set in `undefined` for each that was never written.
#[derive(Clone, Copy, Default)]
pub(crate) struct Datum {
    pub bits: u64,
    pub undefined: u8,
}

impl Datum {
    pub fn defined(bits: u64) -> Self {
        Self { bits, undefined: 0 }
    }
}

pub(crate) fn read_le(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

pub(crate) fn write_le(bytes: &mut [u8], bits: u64) {
    match bytes.len() {
        4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
        _ => bytes.iter_mut().zip(bits.to_le_bytes()).for_each(|(to, byte)| *to = byte),
    }
}

fn range(offset: u64, size: u8) -> std::ops::Range<usize> {
    let start = usize::try_from(offset).unwrap_or(usize::MAX);
    start..start.saturating_add(size.into())
}

#[derive(Debug)]
struct Allocation {
    handle: Buffer,
    role: Role,
    bytes: Vec<u8>,
}

#[derive(Debug, Default)]
pub(crate) struct Heap {
    windows: Vec<Option<Allocation>>,
}

fn window(address: u64) -> usize {
    ((address.wrapping_sub(1 << 31) >> WINDOW_BITS) as usize).wrapping_sub(1)
}

impl Heap {
    pub fn alloc(&mut self, size: u64, role: Role) -> Result<Buffer, Error> {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let refusal = |why| Error::Memory(format!("cannot allocate {size} bytes: {why}"));
        let size = u32::try_from(size).map_err(|_| refusal("the limit is 4 GB"))? as usize;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).map_err(|_| refusal("out of memory"))?;
        bytes.resize(size, 0);

        let index = self.windows.iter().position(Option::is_none).unwrap_or(self.windows.len());
        if index == MAX_ALLOCATIONS {
            return Err(refusal("there are too many buffers"));
        }
        // Starting just below a multiple of 4 GB shows up address arithmetic that drops a carry.
        let alignment = if role == Role::Host { 256 } else { 4096 };
        let address = ((index as u64 + 1) << WINDOW_BITS) + (1 << 32) - alignment;
        let handle = Buffer { address, serial: SERIAL.fetch_add(1, Ordering::Relaxed) };
        self.windows.resize_with(self.windows.len().max(index + 1), || None);
        self.windows[index] = Some(Allocation { handle, role, bytes });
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
        found.map(|found| &found.bytes[..]).ok_or_else(stale)
    }

    pub fn bytes_mut(&mut self, buffer: Buffer) -> Result<&mut [u8], Error> {
        let found = self.find_mut(buffer.address).filter(|found| found.handle == buffer);
        found.map(|found| &mut found.bytes[..]).ok_or_else(stale)
    }

    /// The buffer of the host's own that an address falls in or near.
    pub fn host_buffer_at(&self, address: u64) -> Option<Buffer> {
        self.find(address).filter(|found| found.role == Role::Host).map(|found| found.handle)
    }

    /// The bytes from an address to the end of its allocation.
    pub fn tail(&self, address: u64) -> Option<&[u8]> {
        let found = self.find(address)?;
        found.bytes.get(usize::try_from(address.checked_sub(found.handle.address)?).ok()?..)
    }

    pub fn load(&self, address: u64, size: u8) -> Result<Datum, Rule> {
        let unmapped = || self.unmapped("read", address, size);
        let found = self.find(address).ok_or_else(unmapped)?;
        let offset = address.wrapping_sub(found.handle.address);
        if let Some(bytes) = found.bytes.get(range(offset, size)) {
            return Ok(Datum::defined(read_le(bytes)));
        }
        let len = found.bytes.len() as u64;
        if offset.saturating_add(size.into()) > len.next_multiple_of(READ_SLACK) {
            return Err(unmapped());
        }
        let inside = &found.bytes[offset.min(len) as usize..];
        Ok(Datum { bits: read_le(inside), undefined: u8::MAX << inside.len() })
    }

    pub fn store(&mut self, address: u64, size: u8, datum: Datum) -> Result<(), Rule> {
        if let Some(found) = self.find_mut(address)
            && let Some(bytes) =
                found.bytes.get_mut(range(address.wrapping_sub(found.handle.address), size))
        {
            return match found.role {
                Role::Constant => {
                    Err(Rule::Memory(format!("write to constant data at {address:#x}")))
                }
                Role::Host if datum.undefined != 0 => Err(Rule::Undefined(STORED)),
                _ => {
                    write_le(bytes, datum.bits);
                    Ok(())
                }
            };
        }
        Err(self.unmapped("write", address, size))
    }

    #[cold]
    fn unmapped(&self, access: &str, address: u64, size: u8) -> Rule {
        let place = self.find(address).map_or(String::new(), |near| {
            let offset = address.wrapping_sub(near.handle.address) as i64;
            format!(", offset {offset} of a buffer of {} bytes", near.bytes.len())
        });
        Rule::Memory(format!("{access} of {size} bytes at unmapped address {address:#x}{place}"))
    }
}

/// Completes "an undefined value is used as".
pub(crate) const STORED: &str = "stored data";

fn stale() -> Error {
    Error::Memory("the buffer was freed, or belongs to another device".into())
}

/// Shared local memory, scratch or the payload. It remembers which bytes are undefined, so that
/// a register keeps its state through a spill.
#[derive(Default)]
pub(crate) struct Block {
    name: &'static str,
    bytes: Vec<u8>,
    undefined: Vec<bool>,
}

impl Block {
    pub fn new(name: &'static str, bytes: Vec<u8>) -> Self {
        Self { name, undefined: vec![false; bytes.len()], bytes }
    }

    /// Fills it with garbage, of which the first `undefined` bytes are an error to use. A kernel
    /// may copy its own uninitialised variables about, so the rest are not.
    pub fn reset(&mut self, undefined: usize) {
        self.bytes.fill(GARBAGE);
        self.undefined.fill(false);
        self.undefined.iter_mut().take(undefined).for_each(|byte| *byte = true);
    }

    fn locate(&self, offset: u64, size: u8) -> Result<std::ops::Range<usize>, Rule> {
        let (range, len) = (range(offset, size), self.bytes.len());
        if range.end > len {
            let name = self.name;
            return Err(Rule::Memory(format!(
                "{size} bytes at offset {offset} of {len} of {name}"
            )));
        }
        Ok(range)
    }

    pub fn load(&self, offset: u64, size: u8) -> Result<Datum, Rule> {
        let range = self.locate(offset, size)?;
        let marks = self.undefined[range.clone()].iter().rev();
        let undefined = marks.fold(0, |mask, &mark| mask << 1 | u8::from(mark));
        Ok(Datum { bits: read_le(&self.bytes[range]), undefined })
    }

    pub fn store(&mut self, offset: u64, size: u8, datum: Datum) -> Result<(), Rule> {
        let range = self.locate(offset, size)?;
        write_le(&mut self.bytes[range.clone()], datum.bits);
        for (byte, mark) in self.undefined[range].iter_mut().enumerate() {
            *mark = datum.undefined >> byte & 1 == 1;
        }
        Ok(())
    }
}
