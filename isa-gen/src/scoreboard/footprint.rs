//! What the scoreboard needs to know of each instruction.

use crate::bits::Bits;
use crate::emit::Code;
use genlift_asm::{Inst, Op, Pipe, Span, Storage, SyncFn, Workaround};
use std::ops::Range;

/// The lower bits are general registers. Nothing writes `r0`, so its bit stands for `a0`. The
/// upper bits are the dwords of the uniform pool, so that its values do not wait for each other.
/// Those past the last bit share one, which can only add a wait.
const REGISTER_BITS: u16 = Bits::CAPACITY / 2;

/// A span can straddle the pool's end: a message for one lane may read a register more than it needs.
fn general_bits(bytes: Range<u16>, pool: &Range<u16>, size: u16) -> Bits {
    let wrapped = |first: u16, count: u16, base: u16| {
        let (first, count) = (first % REGISTER_BITS, count.min(REGISTER_BITS));
        let end = (first + count).min(REGISTER_BITS);
        let straight = Bits::range(base + first..base + end);
        match first + count - end {
            0 => straight,
            more => straight | Bits::range(base..base + more),
        }
    };
    let (start, end) = (bytes.start.max(pool.start * size), bytes.end.min(pool.end * size));
    let mut bits = Bits::NONE;
    if start < end {
        bits |= wrapped(start / 4, end.div_ceil(4) - start / 4, REGISTER_BITS);
    }
    if (start, end) != (bytes.start, bytes.end) {
        let first = (bytes.start / size).max(1);
        bits |= wrapped(first, bytes.end.div_ceil(size) - first, 0);
    }
    bits
}

fn bits_of(span: &Span, code: &Code) -> Bits {
    let size = code.target.facts().register_bytes;
    match span.storage {
        Storage::Grf => general_bits(span.start..span.end, &code.pool, size),
        Storage::Address => Bits::range(0..1),
        // The accumulator is used only within the integer pipe, where it is interlocked.
        _ => Bits::NONE,
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Touched {
    pub reads: Bits,
    pub writes: Bits,
}

impl Touched {
    pub fn merge(&mut self, other: Self) -> bool {
        let new = other.reads & !self.reads | other.writes & !self.writes;
        *self = Self { reads: self.reads | other.reads, writes: self.writes | other.writes };
        !new.is_empty()
    }

    /// Whether its reads meet the other's reads, or its writes the other's writes.
    pub fn meets(&self, other: &Self) -> bool {
        !(self.reads & other.reads | self.writes & other.writes).is_empty()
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
    pub token: Option<usize>,
    /// It must wait for every in-order instruction; and whether the next must too.
    pub drains: bool,
    pub drains_next: bool,
    pub waits_for_all_tokens: bool,
}

impl Footprint {
    pub fn of(inst: &Inst, code: &Code) -> Self {
        let effects = inst.effects(code.target);
        let registers =
            |spans: &[Span]| spans.iter().fold(Bits::NONE, |set, it| set | bits_of(it, code));
        let reads = if effects.reads_indirect { Bits::ALL } else { registers(&effects.reads) };
        Self {
            touched: Touched { reads, writes: registers(&effects.writes) },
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
    let of =
        |registers: Range<u16>| general_bits(32 * registers.start..32 * registers.end, &(4..6), 32);
    assert!(of(5..7).meets(of(5..6)) && of(5..7).meets(of(6..7)));
    assert!(of(3..5).meets(of(3..4)) && of(3..5).meets(of(4..5)));
    assert!(!of(5..7).meets(of(4..5)) && !of(5..6).meets(of(6..7)));
}
