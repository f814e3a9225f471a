//! Shared local memory, scratch or the payload.

use std::ops::Range;

use super::{Datum, GARBAGE, read_le, write_le};
use crate::Rule;

/// It remembers which bytes are undefined, so that a register keeps its state through a spill.
#[derive(Default)]
pub(crate) struct Block {
    name: &'static str,
    pub size: usize,
    /// Using one of this many bytes before it is written is an error. A kernel may copy its own
    /// uninitialised variables about, so for the rest it is not.
    checked: usize,
    /// These two reach only as far as anything has been used.
    bytes: Vec<u8>,
    undefined: Vec<u8>,
    /// An undefined value has been stored.
    is_spoiled: bool,
}

impl Block {
    /// A block of garbage.
    pub fn new(name: &'static str, size: usize, checked: usize) -> Self {
        Self { name, size, checked, ..Self::default() }
    }

    pub fn holding(name: &'static str, bytes: &[u8], size: usize) -> Self {
        Self {
            name,
            size,
            checked: 0,
            bytes: bytes.into(),
            undefined: vec![0; bytes.len()],
            is_spoiled: false,
        }
    }

    pub fn reset(&mut self) {
        self.bytes.clear();
        self.undefined.clear();
        self.is_spoiled = false;
    }

    #[inline]
    fn locate(&mut self, offset: u64, size: u8) -> Result<Range<usize>, Rule> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        let end = start.saturating_add(size.into());
        if end > self.bytes.len() {
            self.grow(offset, size, end)?;
        }
        Ok(start..end)
    }

    #[cold]
    fn grow(&mut self, offset: u64, size: u8, end: usize) -> Result<(), Rule> {
        let (len, name) = (self.size, self.name);
        if end > len {
            return Err(Rule::Memory(format!(
                "{size} bytes at offset {offset} of {len} of {name}"
            )));
        }
        let end = end.next_power_of_two().max(1 << 10).min(len);
        self.bytes.resize(end, GARBAGE);
        self.undefined.resize(self.undefined.len().max(end.min(self.checked)), 1);
        self.undefined.resize(end, 0);
        Ok(())
    }

    pub fn load(&mut self, offset: u64, size: u8) -> Result<Datum, Rule> {
        let range = self.locate(offset, size)?;
        let marks = self.undefined[range.clone()].iter().rev();
        let undefined = marks.fold(0, |mask, &mark| mask << 1 | mark);
        Ok(Datum { bits: read_le(&self.bytes[range]), undefined })
    }

    pub fn store(&mut self, offset: u64, size: u8, datum: Datum) -> Result<(), Rule> {
        let range = self.locate(offset, size)?;
        write_le(&mut self.bytes[range.clone()], datum.bits);
        self.is_spoiled |= datum.undefined != 0;
        for (byte, mark) in self.undefined[range].iter_mut().enumerate() {
            *mark = datum.undefined >> byte & 1;
        }
        Ok(())
    }

    /// The bytes that have been in use, and if any may be undefined a mark for each.
    #[inline]
    pub fn used(&mut self) -> (&mut [u8], Option<&mut [u8]>) {
        (&mut self.bytes, (self.is_spoiled || self.checked > 0).then_some(&mut self.undefined))
    }
}
