//! Virtual memory, and the small memories of groups and threads.
//!
//! Memory is atomic words, since groups run on several cores and the host may be looking on.

mod block;
mod surface;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use block::Block;
pub(crate) use surface::{BoundBuffer, Direction};

use crate::Rule;

const ADDRESS_BITS: u32 = 48;
/// A fault this close to a mapping is reported as an offset in it.
const NEAR: u64 = 1 << 31;
/// What memory and registers hold before they are written.
pub(crate) const GARBAGE: u8 = 0xCD;
/// Completes "an undefined value is used as".
pub(crate) const STORED: &str = "stored data";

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

/// Up to eight bytes at `offset`, all of which lie in `words`.
#[inline]
fn read_words(words: &[AtomicU32], offset: usize, size: u8) -> u64 {
    let touched = &words[offset / 4..(offset + usize::from(size)).div_ceil(4)];
    let bits =
        touched.iter().rev().fold(0, |bits, word| bits << 32 | u128::from(word.load(Relaxed)));
    (bits >> (offset % 4 * 8)) as u64 & !u64::MAX.unbounded_shl(8 * u32::from(size))
}

/// Another core may be writing the other bytes of a word.
#[inline]
fn write_words(words: &[AtomicU32], offset: usize, size: u8, bits: u64) {
    let shift = offset % 4 * 8;
    let (mut mask, mut bits) = (((1u128 << (8 * size)) - 1) << shift, u128::from(bits) << shift);
    for word in &words[offset / 4..(offset + usize::from(size)).div_ceil(4)] {
        match mask as u32 {
            u32::MAX => word.store(bits as u32, Relaxed),
            part => drop(word.fetch_xor((word.load(Relaxed) ^ bits as u32) & part, Relaxed)),
        }
        (mask, bits) = (mask >> 32, bits >> 32);
    }
}

/// Drops the sign extension of an address in canonical form.
#[inline]
pub(crate) fn without_extension(address: u64) -> u64 {
    match address as i64 >> (ADDRESS_BITS - 1) {
        -1 => address & ((1 << ADDRESS_BITS) - 1),
        _ => address,
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Mapping<'a> {
    pub address: u64,
    /// In bytes. A read may run on to the end of the last word, and finds undefined bytes there.
    pub size: u64,
    pub words: &'a [AtomicU32],
    pub role: Role,
}

impl Mapping<'_> {
    /// The offset of `size` bytes at `address`, if they are all inside.
    #[inline]
    fn offset_of(&self, address: u64, size: u8) -> Option<usize> {
        let offset = address.wrapping_sub(self.address);
        (offset.checked_add(size.into())? <= self.size).then_some(offset as usize)
    }

    #[inline]
    pub fn read(&self, address: u64, size: u8) -> Option<u64> {
        Some(read_words(self.words, self.offset_of(address, size)?, size))
    }

    #[inline]
    pub fn write(&self, address: u64, size: u8, bits: u64) -> Option<()> {
        self.offset_of(address, size).map(|offset| write_words(self.words, offset, size, bits))
    }
}

/// The GPU's virtual memory: all that a dispatch can reach.
#[derive(Clone, Debug, Default)]
pub struct Memory<'a> {
    /// By address.
    mappings: Vec<Mapping<'a>>,
}

impl<'a> Memory<'a> {
    /// Memory that holds each slice at its address, a multiple of 4. They must not overlap.
    pub fn new(slices: impl IntoIterator<Item = (u64, &'a [AtomicU32])>) -> Self {
        let mapping = |(address, words): (u64, &'a [AtomicU32])| Mapping {
            address: without_extension(address) & !3,
            size: 4 * words.len() as u64,
            words,
            role: Role::Host,
        };
        Self::of(slices.into_iter().map(mapping).collect())
    }

    pub(crate) fn of(mut mappings: Vec<Mapping<'a>>) -> Self {
        mappings.sort_unstable_by_key(|mapping| mapping.address);
        Self { mappings }
    }

    /// The words from `address`, a multiple of 4, to the end of its slice.
    pub fn words(&self, address: u64) -> Result<&'a [AtomicU32], Rule> {
        let address = without_extension(address);
        let tail = |it: &Mapping<'a>| it.words.get(it.offset_of(address, 4)? / 4..);
        self.find(address).and_then(tail).ok_or_else(|| self.unmapped("access", address, 4))
    }

    /// The dwords at `address`, a multiple of 4.
    pub fn dwords<const N: usize>(&self, address: u64) -> Result<[u32; N], Rule> {
        let mut dwords = [0; N];
        for (index, dword) in (0..).zip(&mut dwords) {
            *dword = self.load(address.wrapping_add(4 * index), 4)?.bits as u32;
        }
        Ok(dwords)
    }

    /// The last mapping that starts at or before `address`.
    #[inline]
    pub(crate) fn find(&self, address: u64) -> Option<&Mapping<'a>> {
        self.mappings[..self.mappings.partition_point(|it| it.address <= address)].last()
    }

    /// The mapping that an address falls in or near.
    pub(crate) fn near(&self, address: u64) -> Option<&Mapping<'a>> {
        let next = self.mappings.partition_point(|it| it.address <= address);
        let distance = |it: &&Mapping| match address.checked_sub(it.address) {
            Some(offset) => offset.saturating_sub(it.size),
            None => it.address - address,
        };
        let around = self.mappings.iter().skip(next.saturating_sub(1)).take(2);
        around.min_by_key(distance).filter(|it| distance(it) < NEAR)
    }

    pub(crate) fn load(&self, address: u64, size: u8) -> Result<Datum, Rule> {
        let address = without_extension(address);
        let unmapped = || self.unmapped("read", address, size);
        let found = self.find(address).ok_or_else(unmapped)?;
        let whole = Mapping { size: 4 * found.words.len() as u64, ..*found };
        let bits = whole.read(address, size).ok_or_else(unmapped)?;
        let inside = found.size.saturating_sub(address - found.address);
        Ok(Datum { bits, undefined: if inside < size.into() { u8::MAX << inside } else { 0 } })
    }

    pub(crate) fn store(&self, address: u64, size: u8, datum: Datum) -> Result<(), Rule> {
        let address = without_extension(address);
        let inside = |it: &Mapping<'a>| Some((*it, it.offset_of(address, size)?));
        let found = self.find(address).and_then(inside);
        let (found, offset) = found.ok_or_else(|| self.unmapped("write", address, size))?;
        match found.role {
            Role::Constant => Err(Rule::Memory(format!("write to constant data at {address:#x}"))),
            Role::Host if datum.undefined != 0 => Err(Rule::Undefined(STORED)),
            _ => {
                write_words(found.words, offset, size, datum.bits);
                Ok(())
            }
        }
    }

    #[cold]
    pub(crate) fn unmapped(&self, access: &str, address: u64, size: u8) -> Rule {
        let place = self.near(address).map_or(String::new(), |near| {
            let offset = address.wrapping_sub(near.address) as i64;
            format!(", offset {offset} of a buffer of {} bytes", near.size)
        });
        Rule::Memory(format!("{access} of {size} bytes at unmapped address {address:#x}{place}"))
    }
}
