//! The usual kind of load and store, served at once: whole elements, defined and in bounds, within
//! one memory.

use std::sync::atomic::Ordering::Relaxed;

use genlift_asm::message::Message;
use multiversion::multiversion;

use super::data::{count_scratch, displace};
use super::space::{LOCAL_ADDRESS_MASK, Space};
use crate::group::Group;
use crate::lanes::{blend, each, lanes, map, mask_of, zip};
use crate::memory::{Mapping, Role, without_extension, write_le};
use crate::registers::Place;
use crate::registers::Registers;
use crate::state::SCRATCH_BASE;
use crate::step::{Plain, Request};
use crate::thread::Thread;

/// A bit for the first byte of each dword.
const BYTES: u128 = u128::MAX / 0xF;

/// Memory that a message stays within.
enum Window<'a> {
    Shared(Mapping<'a>),
    /// Its bytes, and if any may be undefined a mark for each.
    Own(&'a mut [u8], Option<&'a mut [u8]>),
}

/// Answers `None`, having changed nothing, if this time the message is not of that kind.
#[multiversion(targets("x86_64+avx2+bmi2+fma"))]
pub fn move_plainly(
    thread: &mut Thread,
    group: &mut Group,
    sent: (&Request, &Message),
    plain: &Plain,
    enabled: u32,
) -> Option<()> {
    let space = match *sent.1 {
        _ if group.dispatcher.is_some() => return None,
        Message::Lsc(lsc) => thread.lsc_space(group, sent.0, lsc).ok()?,
        Message::Legacy(legacy) => thread.legacy_space(group, sent.0, legacy).ok()?,
        _ => return None,
    };
    match sent.0.exec_size {
        ..=8 => thread.move_lanes::<8>(group, space, plain, enabled),
        16 => thread.move_lanes::<16>(group, space, plain, enabled),
        _ => thread.move_lanes::<32>(group, space, plain, enabled),
    }
}

impl Thread {
    /// The address of the first enabled lane, and how far from it each lane's is, if all are near.
    #[inline(always)]
    fn addresses<const N: usize>(
        &self,
        at: u16,
        size: u8,
        enabled: u32,
    ) -> Option<(u64, [u32; N])> {
        let (registers, first) = (&self.registers, enabled.trailing_zeros() as usize % N);
        if size == 4 {
            registers.is_defined(&Place::row(at, 4, N), enabled).then_some(())?;
            let (addresses, leading) =
                (registers.dwords(at), registers.dword(at + 4 * first as u16));
            let distances = map(&addresses, |it| it.wrapping_sub(leading));
            return Some((leading.into(), blend(enabled, &distances, &[0; N])));
        }
        for half in 0..2 {
            let place = Place::row(at + half * 4 * N as u16, 8, N / 2);
            registers.is_defined(&place, enabled >> (usize::from(half) * N / 2)).then_some(())?;
        }
        let (pairs, _) = registers.bytes[at.into()..][..8 * N].as_chunks();
        let leading = u64::from_le_bytes(pairs[first]);
        let distances: [u64; N] =
            each(|lane| u64::from_le_bytes(pairs[lane]).wrapping_sub(leading));
        let far = mask_of::<N>(|lane| distances[lane].wrapping_add(1 << 31) >> 32 != 0);
        let distances = blend(enabled, &map(&distances, |it| it as u32), &[0; N]);
        (far & enabled == 0).then_some((without_extension(leading), distances))
    }

    #[inline(always)]
    fn move_lanes<const N: usize>(
        &mut self,
        group: &mut Group,
        space: Space,
        plain: &Plain,
        enabled: u32,
    ) -> Option<()> {
        let &Plain { stores, count, size, address_bytes, .. } = plain;
        let (leading, distances) = self.addresses::<N>(plain.addresses, address_bytes, enabled)?;
        let leading = displace(leading, address_bytes, plain.offset).ok()?;
        // The address of the window's start, and the part of it that may be used.
        let (window, origin, usable, mask) = match space {
            Space::Virtual => {
                group.check_reach(space, leading).ok()?;
                let mapping = *group.memory.find(leading)?;
                (Window::Shared(mapping), mapping.address, 0..mapping.size, u64::MAX)
            }
            Space::Surface(buffer) => {
                let mapping = *group.memory.find(buffer.address)?;
                let start = buffer.address - mapping.address;
                let origin = u64::from(buffer.offset.unwrap_or(0)).wrapping_sub(start);
                let end = mapping.size.min(start.saturating_add(buffer.size));
                (Window::Shared(mapping), origin, start..end, u64::MAX)
            }
            Space::Local | Space::Scratch(_) | Space::Stateless => {
                let (block, origin, mask) = match space {
                    Space::Local => (&mut group.local, 0, LOCAL_ADDRESS_MASK),
                    Space::Scratch(slot) => (&mut self.scratch[slot], 0, u64::MAX),
                    _ => (&mut self.scratch[0], SCRATCH_BASE.into(), u64::MAX),
                };
                let (bytes, undefined) = block.used();
                let usable = 0..bytes.len() as u64 & !3;
                (Window::Own(bytes, undefined), origin, usable, mask)
            }
        };
        // Below 2 GB, a sum that wraps is out of bounds.
        let last = usable.end.min(1 << 31).checked_sub(u64::from(size) * count as u64)?;
        let start = (leading & mask).wrapping_sub(origin);
        let span = last.checked_sub(usable.start).filter(|_| start <= last)?;
        let offsets = map(&distances, |it| it.wrapping_add(start as u32));
        let (mut farthest, mut low_bits) = (0, origin as u32);
        for offset in offsets {
            farthest = offset.wrapping_sub(usable.start as u32).max(farthest);
            low_bits |= offset;
        }
        if u64::from(farthest) > span || low_bits & u32::from(size - 1) != 0 {
            return None;
        }
        let (rows, registers) = (&plain.rows[..count.into()], &mut self.registers);
        if stores {
            for &at in rows {
                let mut place = Place::row(at, 4, N);
                place.bytes &= [0, BYTES, 3 * BYTES, 0, u128::MAX][usize::from(size)];
                registers.is_defined(&place, enabled).then_some(())?;
            }
            window.store(registers, rows, (enabled, &offsets), size)?;
            self.is_fenced &= !matches!(space, Space::Virtual | Space::Surface(_));
        } else {
            if let Window::Own(_, Some(marks)) = &window {
                let length = usize::from(size) * rows.len();
                let is_defined =
                    |&at: &u32| marks[at as usize..][..length].iter().all(|&it| it == 0);
                offsets.iter().all(is_defined).then_some(())?;
            }
            for (index, &at) in rows.iter().enumerate() {
                registers.write_dwords(at, enabled, &window.load(&offsets, index, size)?);
            }
        }
        count_scratch(group, space, leading);
        Some(())
    }
}

impl Window<'_> {
    /// The lanes that are off have the offset of one that is on.
    #[inline(always)]
    fn load<const N: usize>(&self, offsets: &[u32; N], index: usize, size: u8) -> Option<[u32; N]> {
        let (unused, indices) = (32 - 8 * u32::from(size), map(offsets, |it| it / 4));
        let dwords = match self {
            Self::Shared(mapping) => {
                let words = mapping.words.get(index..)?;
                let last = u32::try_from(words.len().checked_sub(1)?).unwrap_or(u32::MAX);
                map(&indices, |it| words[it.min(last) as usize].load(Relaxed))
            }
            Self::Own(bytes, _) => {
                let dwords = bytes.as_chunks().0.get(index..)?;
                let last = u32::try_from(dwords.len().checked_sub(1)?).unwrap_or(u32::MAX);
                map(&indices, |it| u32::from_le_bytes(dwords[it.min(last) as usize]))
            }
        };
        Some(zip(&dwords, offsets, |dword, offset| dword >> (offset % 4 * 8) << unused >> unused))
    }

    #[inline(always)]
    fn store<const N: usize>(
        mut self,
        registers: &Registers,
        rows: &[u16],
        (enabled, offsets): (u32, &[u32; N]),
        size: u8,
    ) -> Option<()> {
        if matches!(self, Self::Shared(mapping) if mapping.role == Role::Constant) {
            return None;
        }
        for lane in lanes(enabled) {
            for (index, &row) in rows.iter().enumerate() {
                let value = registers.dword(row + 4 * lane as u16);
                let offset = offsets[lane as usize % N] as usize + 4 * index;
                match &mut self {
                    Self::Shared(mapping) if size == 4 => {
                        mapping.words[offset / 4].store(value, Relaxed)
                    }
                    Self::Shared(mapping) => {
                        mapping.write(mapping.address + offset as u64, size, value.into())?
                    }
                    Self::Own(bytes, marks) => {
                        write_le(&mut bytes[offset..][..size.into()], value.into());
                        marks
                            .iter_mut()
                            .for_each(|it| write_le(&mut it[offset..][..size.into()], 0));
                    }
                }
            }
        }
        Some(())
    }
}
