//! The usual kind of load and store, served at once: whole elements, defined and in bounds, within
//! one memory.

use std::sync::atomic::Ordering::Relaxed;

use super::Request;
use super::data::{Access, Scattered, count_scratch};
use super::space::{LOCAL_ADDRESS_MASK, Space};
use crate::group::{Group, SCRATCH_BASE};
use crate::memory::{Mapping, Role, without_extension};
use crate::registers::{Registers, lanes};
use crate::step::Place;
use crate::thread::Thread;

const LANES: usize = 16;
const MAX_COMPONENTS: usize = 4;

type Row = [u32; LANES];

/// Memory that a message stays within.
enum Window<'a> {
    Shared(Mapping<'a>),
    /// Its bytes, and a mark for each that is undefined.
    Own(&'a mut [u8], &'a mut [u8]),
}

impl Request {
    /// Where `bytes` at `offset` in the payloads are, if they are all in one of them.
    #[inline]
    fn locate(&self, offset: u16, bytes: u16) -> Option<u16> {
        match offset.checked_sub(self.src0_bytes()) {
            None => (offset + bytes <= self.src0_bytes()).then_some(self.src0 + offset),
            Some(offset) => (offset + bytes <= u16::from(self.lengths.src1) * self.register_bytes)
                .then_some(self.src1 + offset),
        }
    }
}

#[inline]
fn row(registers: &Registers, at: u16) -> Row {
    let (dwords, _) = registers.bytes[at.into()..][..4 * LANES].as_chunks();
    std::array::from_fn(|lane| u32::from_le_bytes(dwords[lane]))
}

impl Thread {
    /// Answers `None`, having changed nothing, for a message that is not of that kind.
    #[inline]
    pub(super) fn move_plainly(
        &mut self,
        group: &mut Group,
        request: &Request,
        layout: &Scattered,
    ) -> Option<()> {
        let &Scattered { space, memory_bytes: size, address_bytes, components, .. } = layout;
        let (count, enabled) = (components.count_ones() as usize, request.enabled);
        let stores = layout.access == Access::Store;
        let is_usual = (size == 4 || size < 4 && count == 1)
            && components & components.wrapping_add(1) == 0
            && count <= MAX_COMPONENTS
            && usize::from(request.exec_size) <= LANES
            && (stores || layout.access == Access::Load)
            && group.dispatcher.is_none();
        let at = request
            .locate(layout.addresses, u16::from(request.exec_size) * u16::from(address_bytes))?;
        if !is_usual || !self.registers.is_row_defined(at, address_bytes, enabled) {
            return None;
        }
        // Lanes that are off repeat the first that is on.
        let first = enabled.trailing_zeros() as usize;
        let (low, high) = (row(&self.registers, at), row(&self.registers, at + 4 * LANES as u16));
        let address = |lane: usize| match address_bytes {
            4 => u64::from(low[lane]) * layout.address_scale,
            _ => {
                let pair = &[&low, &high][lane / 8][lane % 8 * 2..][..2];
                without_extension(u64::from(pair[0]) | u64::from(pair[1]) << 32)
            }
        };
        let pitch = (4 * u16::from(request.exec_size)).next_multiple_of(request.register_bytes);
        let mut rows = [[0; LANES]; MAX_COMPONENTS];
        for (index, data) in (0..).zip(&mut rows[..count]).filter(|_| stores) {
            let at = request.locate(layout.data + index * pitch, pitch)?;
            let place = Place { bytes: u64::MAX / 15 * ((1 << size) - 1), ..Place::row(at, 4) };
            self.registers.is_defined(&place, enabled).then_some(())?;
            *data = row(&self.registers, at);
        }
        if !stores && request.response_bytes() < count as u16 * pitch {
            return None;
        }

        let leading = address(first % LANES);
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
                let usable = 0..bytes.len() as u64;
                (Window::Own(bytes, undefined), origin, usable, mask)
            }
        };
        let last = usable.end.checked_sub(u64::from(size) * count as u64)?;
        let (mut offsets, mut low_bits) = ([0; LANES], origin);
        for lane in lanes(enabled).map(|lane| lane as usize % LANES) {
            let offset = (address(lane) & mask).wrapping_sub(origin);
            (usable.start..=last).contains(&offset).then_some(())?;
            (offsets[lane], low_bits) = (offset as usize, low_bits | offset);
        }
        if !low_bits.is_multiple_of(size.into()) {
            return None;
        }
        window.transfer(stores, (enabled, &offsets), size, &mut rows[..count])?;

        count_scratch(group, space, leading);
        if stores {
            self.is_fenced &= !matches!(space, Space::Virtual | Space::Surface(_));
            return Some(());
        }
        for (index, values) in (0..).zip(&rows[..count]) {
            self.registers.write_dwords(request.dst + index * pitch, enabled, values);
        }
        Some(())
    }
}

impl Window<'_> {
    #[inline]
    fn transfer(
        self,
        stores: bool,
        (enabled, offsets): (u32, &[usize; LANES]),
        size: u8,
        rows: &mut [Row],
    ) -> Option<()> {
        let lanes =
            lanes(enabled).map(|lane| (lane as usize % LANES, offsets[lane as usize % LANES]));
        match self {
            Self::Shared(mapping) if stores && mapping.role == Role::Constant => return None,
            Self::Shared(mapping) if size == 4 => {
                for (lane, offset) in lanes {
                    for (word, row) in mapping.words[offset / 4..].iter().zip(&mut *rows) {
                        if stores {
                            word.store(row[lane], Relaxed)
                        } else {
                            row[lane] = word.load(Relaxed)
                        }
                    }
                }
            }
            Self::Shared(mapping) => {
                for (lane, offset) in lanes {
                    let address = mapping.address + offset as u64;
                    match stores {
                        true => mapping.write(address, size, rows[0][lane].into())?,
                        false => rows[0][lane] = mapping.read(address, size)? as u32,
                    }
                }
            }
            Self::Own(bytes, undefined) => {
                let rest = (lanes, stores, bytes, undefined, rows);
                match size {
                    1 => transfer_own::<1>(rest)?,
                    2 => transfer_own::<2>(rest)?,
                    _ => transfer_own::<4>(rest)?,
                }
            }
        }
        Some(())
    }
}

#[inline]
fn transfer_own<const SIZE: usize>(
    (lanes, stores, bytes, undefined, rows): (
        impl Iterator<Item = (usize, usize)>,
        bool,
        &mut [u8],
        &mut [u8],
        &mut [Row],
    ),
) -> Option<()> {
    let (elements, marks) = (bytes.as_chunks_mut::<SIZE>().0, undefined.as_chunks_mut::<SIZE>().0);
    for (lane, offset) in lanes {
        for (index, row) in (offset / SIZE..).zip(&mut *rows) {
            if stores {
                elements[index].copy_from_slice(&row[lane].to_le_bytes()[..SIZE]);
                marks[index] = [0; SIZE];
            } else {
                let mut dword = [0; 4];
                dword[..SIZE].copy_from_slice(&elements[index]);
                row[lane] = (marks[index] == [0; SIZE]).then_some(u32::from_le_bytes(dword))?;
            }
        }
    }
    Some(())
}
