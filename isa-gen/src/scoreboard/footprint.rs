//! What the scoreboard needs to know of each instruction.

use crate::bits::{Bits, MAX_MEMBERS};
use crate::emit::Code;
use genlift_asm::{Inst, Op, Pipe, Span, Storage, SyncFn, Workaround};
use std::ops::Range;

/// The lower bits are general registers. Nothing writes `r0`, so its bit stands for `a0`. The
/// upper bits are the dwords of the uniform pool, so that its values do not wait for each other.
/// Those past the last bit share one, which can only add a wait.
const REGISTER_BITS: u16 = MAX_MEMBERS / 2;

/// A span can straddle the pool's end: a message for one lane may read a register more than it needs.
#[inline]
fn general_bits(bytes: Range<u16>, pool: &Range<u16>, size: u16) -> [u128; 2] {
    let wrapped = |units: Range<u16>| {
        let count = units.end.saturating_sub(units.start).min(REGISTER_BITS);
        (!u128::MAX.unbounded_shl(count.into())).rotate_left(units.start.into())
    };
    let (start, end) = (bytes.start.max(pool.start * size), bytes.end.min(pool.end * size));
    let mut halves = [0; 2];
    if start < end {
        halves[1] = wrapped(start / 4..end.div_ceil(4));
    }
    if (start, end) != (bytes.start, bytes.end) {
        let shift = size.trailing_zeros();
        halves[0] = wrapped((bytes.start >> shift).max(1)..((bytes.end - 1) >> shift) + 1);
    }
    halves
}

#[inline]
fn bits_of(spans: &[Span], code: &Code) -> Bits {
    let size = code.target.facts().register_bytes;
    Bits::of_halves(spans.iter().fold([0; 2], |[low, high], span| {
        let [registers, dwords] = match span.storage {
            Storage::Grf => general_bits(span.start..span.end, &code.pool, size),
            Storage::Address => [1, 0],
            // The accumulator is used only within the integer pipe, where it is interlocked.
            _ => [0; 2],
        };
        [low | registers, high | dwords]
    }))
}

#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(16))]
pub(super) struct Touched {
    pub reads: Bits,
    pub writes: Bits,
}

impl Touched {
    pub fn merge(&mut self, other: &Self) {
        self.reads |= other.reads;
        self.writes |= other.writes;
    }

    /// Whether its reads meet the other's reads, or its writes the other's writes.
    pub fn meets(&self, other: &Self) -> bool {
        !(self.reads & other.reads | self.writes & other.writes).is_empty()
    }

    pub fn sketch(&self) -> Sketch {
        Sketch { reads: self.reads.folded(), writes: self.writes.folded() }
    }
}

/// A `Touched` in a quarter of the room. Most pairs do not meet, and their sketches show it.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(align(16))]
pub(super) struct Sketch {
    pub reads: u64,
    pub writes: u64,
}

impl Sketch {
    pub fn with(self, other: Self) -> Self {
        Self { reads: self.reads | other.reads, writes: self.writes | other.writes }
    }

    pub fn meets(self, other: Self) -> bool {
        self.reads & other.reads | self.writes & other.writes != 0
    }
}

/// One bit for each eight lanes.
pub(super) type Octets = u8;
pub(super) const OCTETS: usize = 4;

fn octets(first_lane: u8, lanes: u8) -> Octets {
    ((1 << lanes.div_ceil(8)) - 1) << (first_lane / 8)
}

pub(super) struct Footprint {
    pub touched: Touched,
    pub pipe: Pipe,
    pub is_branch: bool,
    /// It runs if one of these has a live lane. An unmasked instruction always runs, and has none.
    pub mask: Octets,
    /// The thread's lanes.
    pub all: Octets,
    pub token: Option<u8>,
    /// It must wait for every in-order instruction; and whether the next must too.
    pub drains: bool,
    pub drains_next: bool,
    pub waits_for_all_tokens: bool,
}

impl Footprint {
    pub fn of(inst: &Inst, code: &Code) -> Self {
        let effects = inst.effects(code.target);
        let reads = if effects.reads_indirect { Bits::ALL } else { bits_of(&effects.reads, code) };
        Self {
            touched: Touched { reads, writes: bits_of(&effects.writes, code) },
            // Not counting a branch can only make a distance shorter, which is safe.
            pipe: if matches!(inst.op, Op::Branch(_)) { Pipe::None } else { effects.pipe },
            is_branch: matches!(inst.op, Op::Branch(_)),
            mask: if inst.no_mask { 0 } else { octets(inst.first_lane, inst.exec_size) },
            all: octets(0, code.lanes),
            token: None,
            // Wa_14013672992 asks this of the end of the thread.
            drains: effects.serializes || inst.is_eot(),
            drains_next: effects.serializes
                || effects.reads_indirect
                    && effects.pipe != Pipe::OutOfOrder
                    && code.target.facts().needs(Workaround::WaitAfterIndirect),
            waits_for_all_tokens: inst.op == Op::Sync(SyncFn::AllWrite),
        }
    }
}

#[test]
fn a_span_over_the_pool_s_edge_meets_both_sides() {
    let of = |registers: Range<u16>| {
        Bits::of_halves(general_bits(32 * registers.start..32 * registers.end, &(4..6), 32))
    };
    assert!(of(5..7).meets(of(5..6)) && of(5..7).meets(of(6..7)));
    assert!(of(3..5).meets(of(3..4)) && of(3..5).meets(of(4..5)));
    assert!(!of(5..7).meets(of(4..5)) && !of(5..6).meets(of(6..7)));
}
