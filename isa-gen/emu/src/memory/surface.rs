//! A buffer as a surface, and what happens outside it.

use crate::Rule;

/// How far past a pointer's buffer a read may go unnoticed: IGC widens loads.
const READ_SLACK: u64 = 256;

#[derive(Clone, Copy)]
pub struct BoundBuffer {
    pub address: u64,
    pub size: u64,
    /// The `buffer_offset` of a pointer argument: how far before the buffer its surface starts.
    pub offset: Option<u32>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Read,
    Write,
}

impl BoundBuffer {
    /// The address of an element, and how much of it lies in the buffer. The driver rounds a
    /// surface up to whole dwords, and an element that crosses that end is outside altogether.
    ///
    /// The hardware reads zero outside and drops writes, and shaders rely on that. Through a
    /// pointer it is a bug in the kernel, so it is a fault.
    #[inline]
    pub fn locate(
        self,
        at: u64,
        bytes: u8,
        direction: Direction,
    ) -> Result<Option<(u64, u8)>, Rule> {
        let index = at.wrapping_sub(self.offset.unwrap_or(0).into());
        if index < self.size && index + u64::from(bytes) <= self.size.next_multiple_of(4) {
            return Ok(Some((
                self.address.wrapping_add(index),
                (self.size - index).min(bytes.into()) as u8,
            )));
        }
        let is_near = self.address != 0 && index < self.size + READ_SLACK;
        if self.offset.is_none() || direction == Direction::Read && is_near {
            return Ok(None);
        }
        let what = if direction == Direction::Read { "read" } else { "write" };
        let buffer = match self.address {
            0 => "a null pointer".into(),
            _ => format!("a buffer of {} bytes", self.size),
        };
        Err(Rule::Memory(format!("{what} of {bytes} bytes at offset {} of {buffer}", index as i32)))
    }
}
