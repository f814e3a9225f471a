//! A thread's registers, and which of their bytes are undefined.
//!
//! The architecture registers follow the general ones in one array, so that an operand is just
//! an offset.

mod place;

use std::ops::Range;

use genlift_asm::{Arf, Base, Inst, Mode, PredMode};

use crate::lanes::{blend, each, lanes};
use crate::memory::{Datum, GARBAGE, read_le, write_le};
pub use place::Place;

/// The spacing of the architecture registers.
pub const CHUNK: u16 = 32;
/// After the largest file of general registers that any target has.
pub const ACCUMULATOR: u16 = 16 << 10;
pub const FLAGS: u16 = ACCUMULATOR + 16 * CHUNK;
pub const ADDRESS: u16 = FLAGS + 2 * CHUNK;
pub const CONTROL: u16 = ADDRESS + 2 * CHUNK;
pub const STATE: u16 = CONTROL + 2 * CHUNK;
pub const CHANNEL_ENABLE: u16 = STATE + 2 * CHUNK;
pub const TIMESTAMP: u16 = CHANNEL_ENABLE + 2 * CHUNK;
/// `msg0`, which from Xe2 on starts with the number of the thread's core.
pub const MESSAGE: u16 = TIMESTAMP + 2 * CHUNK;
/// `s0`.
pub const SCALAR: u16 = MESSAGE + 2 * CHUNK;
/// Where writes to the null register go.
const NOWHERE: u16 = SCALAR + 2 * CHUNK;
/// Rows in which arithmetic keeps the operands that are not packed dwords.
pub const STAGING: u16 = NOWHERE + 8 * CHUNK;
/// Where a message puts the registers that `s0` lists.
pub const GATHERED: u16 = STAGING + 16 * CHUNK;
/// A row that is never written.
pub const UNUSED: u16 = GATHERED + 32 * CHUNK;
pub const FLAG_BYTES: u16 = 16;
/// How far after a dword of the accumulators its bits above 32 are, which `mach` reads.
pub const HIGH_BITS: u16 = UNUSED + 4 * CHUNK - ACCUMULATOR;
const END: usize = (FLAGS + HIGH_BITS + 4 * CHUNK) as usize;

/// The offset of a directly named register, unless the emulator lacks it.
pub fn offset_of(base: Base) -> Option<u16> {
    let (kind, number, byte) = match base {
        Base::Grf(at) => return Some(at),
        Base::Arf { kind, number, byte } => (kind, u16::from(number), u16::from(byte)),
        Base::Null | Base::Imm(_) | Base::Indirect { .. } => return Some(NOWHERE),
    };
    let start = match (kind, number) {
        (Arf::Accumulator, _) => ACCUMULATOR + number * CHUNK,
        (Arf::Flag, _) => FLAGS + number * 4,
        (Arf::Address, 0) => ADDRESS,
        (Arf::Control, 0) => CONTROL,
        (Arf::State, 0) => STATE,
        (Arf::ChannelEnable, 0) => CHANNEL_ENABLE,
        (Arf::Timestamp, 0) => TIMESTAMP,
        (Arf::Message, 0) => MESSAGE,
        (Arf::StackPointer, 0) => SCALAR,
        _ => return None,
    };
    Some(start + byte)
}

/// A bit for each lane, and the lanes in which it is undefined.
#[derive(Clone, Copy, Default)]
pub struct LaneBits {
    pub set: u32,
    pub undefined: u32,
}

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Registers {
    pub bytes: [u8; END],
    /// Where this thread's general registers end.
    pub file_bytes: u16,
    /// A bit for each byte of each register.
    undefined: [u8; END / 8 + size_of::<u128>()],
    /// A bit for each bit of the flags, in place of `undefined`.
    undefined_flags: [[u8; 4]; FLAG_BYTES as usize / 4],
}

impl Registers {
    pub fn new(mode: Mode) -> Self {
        let mut registers = Self {
            bytes: [GARBAGE; END],
            file_bytes: mode.file_bytes(),
            undefined: [0; _],
            undefined_flags: Default::default(),
        };
        registers.reset();
        registers
    }

    pub fn reset(&mut self) {
        self.bytes[..self.file_bytes.into()].fill(GARBAGE);
        self.bytes[ACCUMULATOR.into()..CONTROL.into()].fill(GARBAGE);
        (self.undefined, self.undefined_flags) = ([u8::MAX; _], [[u8::MAX; 4]; _]);
        self.bytes[(ACCUMULATOR + HIGH_BITS).into()..].fill(0);
        self.fill(CONTROL, &[0; (SCALAR - CONTROL) as usize]);
        self.mark(FLAGS, (1 << FLAG_BYTES) - 1, 0);
    }

    pub fn fill(&mut self, at: u16, bytes: &[u8]) {
        self.bytes[usize::from(at)..][..bytes.len()].copy_from_slice(bytes);
        for (chunk, at) in bytes.chunks(32).zip((at..).step_by(32)) {
            self.mark(at, (1 << chunk.len()) - 1, 0);
        }
    }

    /// Changes every bit of `range`, and makes it undefined.
    pub fn spoil(&mut self, range: Range<u16>) {
        self.bytes[range.start.into()..range.end.into()].iter_mut().for_each(|byte| *byte ^= !0);
        self.set_undefined(range, &[u8::MAX; FLAG_BYTES as usize], |_| u128::MAX);
    }

    pub fn copy_from(&mut self, other: &Self, range: Range<u16>) {
        let bytes = range.start.into()..range.end.into();
        self.bytes[bytes.clone()].copy_from_slice(&other.bytes[bytes]);
        self.set_undefined(range, other.undefined_flags.as_flattened(), |at| {
            other.undefined_from(at)
        });
    }

    /// Whether both hold the same bytes in `range`.
    pub fn agree(&self, other: &Self, range: Range<u16>) -> bool {
        let bytes = range.start.into()..range.end.into();
        self.bytes[bytes.clone()] == other.bytes[bytes]
    }

    fn set_undefined(&mut self, range: Range<u16>, flags: &[u8], from: impl Fn(u16) -> u128) {
        let low_bits = |count: u16| !u64::MAX.unbounded_shl(count.into());
        if (FLAGS..ADDRESS).contains(&range.start) {
            let bytes = (range.start - FLAGS).into()..(range.end - FLAGS).min(FLAG_BYTES).into();
            self.undefined_flags.as_flattened_mut()[bytes.clone()].copy_from_slice(&flags[bytes]);
            return;
        }
        for at in range.clone().step_by(CHUNK.into()) {
            self.mark(at, low_bits(CHUNK.min(range.end - at)).into(), from(at));
        }
    }

    #[inline(always)]
    fn undefined_around(&self, at: u16) -> u128 {
        self.undefined[usize::from(at / 8)..].first_chunk().map_or(0, |it| u128::from_le_bytes(*it))
    }

    /// A bit for each undefined byte from `at` to the end of the next register.
    #[inline(always)]
    pub fn undefined_from(&self, at: u16) -> u128 {
        self.undefined_around(at) >> (at % 8)
    }

    /// Eight bytes of the marks, of which each has a bit for eight bytes of the registers.
    #[inline(always)]
    pub fn marks(&mut self, at: u16) -> &mut [u8; 8] {
        &mut self.undefined[at.into()..][..8].as_chunks_mut().0[0]
    }

    /// The undefined bytes of a place, in any lane.
    #[inline(always)]
    pub fn undefined_in(&self, place: &Place) -> u128 {
        self.undefined_from(place.start) & place.bytes
    }

    #[inline(always)]
    pub fn is_defined(&self, place: &Place, lanes: u32) -> bool {
        let undefined = self.undefined_in(place);
        undefined == 0 || undefined & place.bytes_of(lanes) == 0
    }

    /// Of the `bytes` from `at` on, makes those in `undefined` so, and the others defined.
    #[inline(always)]
    pub fn mark(&mut self, at: u16, bytes: u128, undefined: u128) {
        let marks =
            self.undefined_around(at) & !(bytes << (at % 8)) | (undefined & bytes) << (at % 8);
        self.undefined[usize::from(at / 8)..][..16].copy_from_slice(&marks.to_le_bytes());
    }

    #[inline]
    pub fn read(&self, at: u16, size: u8) -> Datum {
        let bits = read_le(&self.bytes[usize::from(at)..][..size.into()]);
        Datum { bits, undefined: (self.undefined_from(at) & ((1 << size) - 1)) as u8 }
    }

    #[inline]
    pub fn write(&mut self, at: u16, size: u8, datum: Datum) {
        write_le(&mut self.bytes[usize::from(at)..][..size.into()], datum.bits);
        if (FLAGS..ADDRESS).contains(&at) {
            let marks =
                self.undefined_flags.as_flattened_mut().iter_mut().skip((at - FLAGS).into());
            for (byte, mark) in (0..size).zip(marks) {
                *mark = (datum.undefined >> byte & 1).wrapping_neg();
            }
        } else {
            self.mark(at, (1 << size) - 1, datum.undefined.into());
        }
    }

    /// Marks the elements of `lanes` as defined.
    #[inline(always)]
    pub fn define(&mut self, place: &Place, enabled: u32) {
        match place.pitch {
            _ if self.is_defined(place, enabled) => {}
            Some(0 | 1 | 2 | 4 | 8) | None => self.mark(place.start, place.bytes_of(enabled), 0),
            Some(pitch) => lanes(enabled).for_each(|lane| {
                self.mark(place.start + lane as u16 * u16::from(pitch), (1 << place.size) - 1, 0)
            }),
        }
    }

    #[inline(always)]
    pub fn dwords<const N: usize>(&self, at: u16) -> [u32; N] {
        let (dwords, _) = self.bytes[at.into()..][..4 * N].as_chunks();
        each(|lane| u32::from_le_bytes(dwords[lane]))
    }

    /// Writes the enabled lanes of a row, and leaves their marks as they are.
    #[inline(always)]
    pub fn put_dwords<const N: usize>(&mut self, at: u16, enabled: u32, values: &[u32; N]) {
        let values = blend(enabled, values, &self.dwords(at));
        let (dwords, _) = self.bytes[at.into()..][..4 * N].as_chunks_mut();
        for lane in 0..N {
            dwords[lane] = values[lane].to_le_bytes();
        }
    }

    /// Writes the enabled lanes of a row, with defined values.
    #[inline(always)]
    pub fn write_dwords<const N: usize>(&mut self, at: u16, enabled: u32, values: &[u32; N]) {
        self.put_dwords(at, enabled, values);
        self.define(&Place::row(at, 4, N), enabled);
    }

    #[inline(always)]
    pub fn dword(&self, at: u16) -> u32 {
        self.dwords::<1>(at)[0]
    }

    /// One of the flag registers.
    #[inline(always)]
    fn flag(&self, number: u8) -> LaneBits {
        let undefined = u32::from_le_bytes(self.undefined_flags[usize::from(number % 4)]);
        LaneBits { set: self.dword(FLAGS + 4 * u16::from(number % 4)), undefined }
    }

    #[inline(always)]
    pub fn write_flag(&mut self, inst: &Inst, lanes: u32, value: LaneBits) {
        let number = inst.flag_index() / 2 % 4;
        let (old, shift) = (self.flag(number), inst.flag_index() % 2 * 16 + inst.first_lane);
        let merge = |old: u32, new: u32| old & !(lanes << shift) | (new & lanes) << shift;
        self.put_dwords(FLAGS + 4 * u16::from(number), 1, &[merge(old.set, value.set)]);
        self.undefined_flags[usize::from(number)] =
            merge(old.undefined, value.undefined).to_le_bytes();
    }

    /// The lanes that pass an instruction's predicate, counted from its first.
    #[inline(always)]
    pub fn predicate(&self, inst: &Inst) -> LaneBits {
        let Some(predicate) = inst.predicate else {
            return LaneBits { set: u32::MAX, undefined: 0 };
        };
        let flag = |index: u8| {
            let (LaneBits { set, undefined }, shift) = (self.flag(index / 2), index % 2 * 16);
            LaneBits { set: set >> shift, undefined: undefined >> shift }
        };
        let own = flag(inst.flag_index());
        let LaneBits { set, undefined } = match predicate.mode {
            PredMode::Lane => own,
            PredMode::AnyV | PredMode::AllV => {
                let other = flag(inst.flag_index() ^ 2);
                let set = if predicate.mode.needs_all() {
                    own.set & other.set
                } else {
                    own.set | other.set
                };
                LaneBits { set, undefined: own.undefined | other.undefined }
            }
            mode => combine_groups(own, mode),
        };
        let set = if predicate.invert { !set } else { set };
        LaneBits { set: set >> inst.first_lane, undefined: undefined >> inst.first_lane }
    }
}

fn combine_groups(bits: LaneBits, mode: PredMode) -> LaneBits {
    // "All" is "not any of the complement". One defined bit that is set settles an "any".
    let flip = if mode.needs_all() { u32::MAX } else { 0 };
    let mut any = LaneBits::default();
    for first in (0..32).step_by(mode.group().into()) {
        let group = u32::MAX >> (32 - mode.group()) << first;
        if (bits.set ^ flip) & !bits.undefined & group != 0 {
            any.set |= group;
        } else if bits.undefined & group != 0 {
            any.undefined |= group;
        }
    }
    LaneBits { set: any.set ^ flip, ..any }
}
