//! A thread's registers, and which of their bytes are undefined.
//!
//! The architecture registers follow the general ones in one array, so that an operand is just
//! an offset.

use std::ops::Range;

use genlift_asm::{Arf, Base, Inst, Mode, PredMode};

use crate::memory::{Datum, GARBAGE, read_le, write_le};
use crate::step::Place;

/// The bytes that share one word of `undefined`, and the spacing of the architecture registers.
pub const CHUNK: u16 = u32::BITS as u16;
/// After the largest file of general registers that any target has.
pub const ACCUMULATOR: u16 = 8 << 10;
pub const FLAGS: u16 = ACCUMULATOR + 16 * CHUNK;
pub const ADDRESS: u16 = FLAGS + 2 * CHUNK;
pub const CONTROL: u16 = ADDRESS + 2 * CHUNK;
pub const STATE: u16 = CONTROL + 2 * CHUNK;
pub const CHANNEL_ENABLE: u16 = STATE + 2 * CHUNK;
pub const TIMESTAMP: u16 = CHANNEL_ENABLE + 2 * CHUNK;
/// Where writes to the null register go.
const NOWHERE: u16 = TIMESTAMP + 2 * CHUNK;
const END: usize = NOWHERE as usize + 8 * CHUNK as usize;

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
pub struct Registers {
    pub bytes: [u8; END],
    /// Where this thread's general registers end.
    pub file_bytes: u16,
    /// A bit for each byte of each register.
    undefined: [u32; END / CHUNK as usize + 1],
    /// A bit for each bit of the flags, in place of `undefined`.
    undefined_flags: u64,
    /// The bits above 32 of each dword of the accumulators, which `mach` reads.
    pub accumulator_high: [i32; 32],
}

impl Registers {
    pub fn new(mode: Mode) -> Self {
        let mut registers = Self {
            bytes: [GARBAGE; END],
            file_bytes: mode.file_bytes(),
            undefined: [0; _],
            undefined_flags: 0,
            accumulator_high: [0; _],
        };
        registers.reset();
        registers
    }

    pub fn reset(&mut self) {
        self.bytes[..self.file_bytes.into()].fill(GARBAGE);
        self.bytes[ACCUMULATOR.into()..CONTROL.into()].fill(GARBAGE);
        (self.undefined, self.undefined_flags) = ([u32::MAX; _], u64::MAX);
        self.accumulator_high = [0; _];
        self.fill(CONTROL, &[0; (NOWHERE - CONTROL) as usize]);
        self.mark(FLAGS, u64::MAX, 0);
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
        self.set_undefined(range, u64::MAX, |_| u64::MAX);
    }

    pub fn copy_from(&mut self, other: &Self, range: Range<u16>) {
        let bytes = range.start.into()..range.end.into();
        self.bytes[bytes.clone()].copy_from_slice(&other.bytes[bytes]);
        self.set_undefined(range, other.undefined_flags, |at| other.undefined_from(at));
    }

    /// Whether both hold the same bytes in `range`.
    pub fn agree(&self, other: &Self, range: Range<u16>) -> bool {
        let bytes = range.start.into()..range.end.into();
        self.bytes[bytes.clone()] == other.bytes[bytes]
    }

    fn set_undefined(&mut self, range: Range<u16>, flags: u64, from: impl Fn(u16) -> u64) {
        let low_bits = |count: u16| !u64::MAX.unbounded_shl(count.into());
        if (FLAGS..ADDRESS).contains(&range.start) {
            let bits = low_bits(8 * (range.end - FLAGS)) & !low_bits(8 * (range.start - FLAGS));
            self.undefined_flags = self.undefined_flags & !bits | flags & bits;
            return;
        }
        for at in range.clone().step_by(CHUNK.into()) {
            self.mark(at, low_bits(CHUNK.min(range.end - at)), from(at));
        }
    }

    /// A bit for each undefined byte from `at` to the end of the next register.
    #[inline]
    pub fn undefined_from(&self, at: u16) -> u64 {
        let register = usize::from(at / CHUNK);
        let pair =
            u64::from(self.undefined[register]) | u64::from(self.undefined[register + 1]) << 32;
        pair >> (at % CHUNK)
    }

    #[inline]
    pub fn is_defined(&self, place: &Place, lanes: u32) -> bool {
        let undefined = self.undefined_from(place.start) & place.bytes;
        undefined == 0 || undefined & place.bytes_of(lanes) == 0
    }

    /// Whether the elements of `lanes` are all defined, in a row of `size`-byte ones at `at`.
    #[inline]
    pub fn is_row_defined(&self, at: u16, size: u8, lanes: u32) -> bool {
        let each = u32::from(2 * CHUNK) / u32::from(size);
        (0..(32 - lanes.leading_zeros()).div_ceil(each)).all(|part| {
            self.is_defined(&Place::row(at + part as u16 * 2 * CHUNK, size), lanes >> (part * each))
        })
    }

    /// Of the `bytes` from `at` on, makes those in `undefined` so, and the others defined.
    #[inline]
    pub fn mark(&mut self, at: u16, bytes: u64, undefined: u64) {
        let register = usize::from(at / CHUNK);
        let (bytes, undefined) = (bytes << (at % CHUNK), (undefined & bytes) << (at % CHUNK));
        self.undefined[register] = self.undefined[register] & !bytes as u32 | undefined as u32;
        self.undefined[register + 1] =
            self.undefined[register + 1] & !(bytes >> 32) as u32 | (undefined >> 32) as u32;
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
            for byte in 0..u16::from(size) {
                let bits = 0xFFu64.unbounded_shl(u32::from(at - FLAGS + byte) * 8);
                let is_undefined = datum.undefined >> byte & 1 == 1;
                self.undefined_flags =
                    self.undefined_flags & !bits | if is_undefined { bits } else { 0 };
            }
        } else {
            self.mark(at, (1 << size) - 1, datum.undefined.into());
        }
    }

    /// Marks the elements of `lanes` as defined.
    pub fn define(&mut self, place: &Place, enabled: u32) {
        match place.pitch {
            Some(0 | 1 | 2 | 4 | 8) | None => self.mark(place.start, place.bytes_of(enabled), 0),
            Some(pitch) => lanes(enabled).for_each(|lane| {
                self.mark(place.start + lane as u16 * u16::from(pitch), (1 << place.size) - 1, 0)
            }),
        }
    }

    /// Writes the enabled lanes of a row, with defined values.
    #[inline]
    pub fn write_dwords(&mut self, at: u16, enabled: u32, values: &[u32; 16]) {
        let (dwords, _) = self.bytes[at.into()..][..4 * values.len()].as_chunks_mut();
        for (lane, (to, &value)) in dwords.iter_mut().zip(values).enumerate() {
            let kept = u32::from_le_bytes(*to);
            *to = if enabled & 1 << lane != 0 { value } else { kept }.to_le_bytes();
        }
        if self.undefined_from(at) != 0 {
            self.define(&Place::row(at, 4), enabled);
        }
    }

    /// For packed dwords of the accumulators.
    pub fn clear_high_bits(&mut self, place: &Place, enabled: u32) {
        let first = usize::from(place.start - ACCUMULATOR) / 4;
        lanes(enabled).for_each(|lane| self.accumulator_high[(first + lane as usize) % 32] = 0);
    }

    #[inline]
    pub fn dword(&self, at: u16) -> u32 {
        read_le(&self.bytes[usize::from(at)..][..4]) as u32
    }

    fn flags(&self) -> u64 {
        u64::from(self.dword(FLAGS)) | u64::from(self.dword(FLAGS + 4)) << 32
    }

    pub fn write_flag(&mut self, inst: &Inst, lanes: u32, value: LaneBits) {
        let shift = inst.flag.index() * 16 + inst.first_lane;
        let merge = |old: u64, new: u32| {
            old & !(u64::from(lanes) << shift) | u64::from(new & lanes) << shift
        };
        let flags = merge(self.flags(), value.set);
        self.bytes[FLAGS.into()..][..8].copy_from_slice(&flags.to_le_bytes());
        self.undefined_flags = merge(self.undefined_flags, value.undefined);
    }

    /// The lanes that pass an instruction's predicate, counted from its first.
    #[inline]
    pub fn predicate(&self, inst: &Inst) -> LaneBits {
        let Some(predicate) = inst.predicate else {
            return LaneBits { set: u32::MAX, undefined: 0 };
        };
        let flag = |index: u8| LaneBits {
            set: (self.flags() >> (index * 16)) as u32,
            undefined: (self.undefined_flags >> (index * 16)) as u32,
        };
        let own = flag(inst.flag.index());
        let LaneBits { set, undefined } = match predicate.mode {
            PredMode::Lane => own,
            PredMode::AnyV | PredMode::AllV => {
                let other = flag(inst.flag.index() ^ 2);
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

/// The positions of the bits that are set.
pub fn lanes(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lane)
    })
}
