//! What the scoreboard needs to know of each instruction.

use crate::bits::{Bits, MAX_MEMBERS};
use crate::emit::Code;
use genlift_asm::{BranchKind, Inst, Op, Pipe, Span, SpanSink, Storage, SyncFn, Workaround};
use std::ops::Range;

/// The lower bits are general registers. Nothing writes `r0`, so its bit stands for `a0`. The
/// upper bits are the dwords of the uniform pool, so that its values do not wait for each other.
/// Those past the last bit share one, which can only add a wait.
const REGISTER_BITS: u16 = MAX_MEMBERS / 2;

/// The bits that flip when the first so many units are counted round one half. Two of these differ
/// in just the units between them.
static FLIPPED: [u128; MAX_MEMBERS as usize] = {
    let (mut table, mut count) = ([0; MAX_MEMBERS as usize], 1);
    while count < table.len() {
        table[count] = table[count - 1] ^ 1 << ((count - 1) % REGISTER_BITS as usize);
        count += 1;
    }
    table
};

#[inline(always)]
fn wrapped(units: Range<u32>) -> u128 {
    let count = units.end.saturating_sub(units.start).min(REGISTER_BITS.into());
    let flipped = |count: u32| FLIPPED[count as usize % FLIPPED.len()];
    flipped(units.start) ^ flipped(units.start + count)
}

/// The bits of an instruction's spans so far.
#[derive(Clone, Copy)]
struct Marks {
    registers: u128,
    dwords: u128,
    /// In bytes.
    pool: [u32; 2],
    register_shift: u32,
}

impl Marks {
    fn new(pool: &Range<u16>, register_bytes: u16) -> Self {
        let register_shift = register_bytes.trailing_zeros();
        let pool = [pool.start, pool.end].map(|register| u32::from(register) << register_shift);
        Self { registers: 0, dwords: 0, pool, register_shift }
    }

    fn bits(&self) -> Bits {
        Bits::of_halves([self.registers, self.dwords])
    }
}

impl SpanSink for Marks {
    /// A span can straddle the pool's end: a message for one lane may read a register more than it needs.
    #[inline(always)]
    fn add(&mut self, span: Span) {
        match span.storage {
            Storage::Grf => {
                let (start, end, shift) = (span.start.into(), span.end.into(), self.register_shift);
                let (first, last) = (self.pool[0].max(start), self.pool[1].min(end));
                if first < last {
                    self.dwords |= wrapped(first / 4..last.div_ceil(4));
                }
                if first != start || last != end {
                    self.registers |= wrapped((start >> shift).max(1)..((end - 1) >> shift) + 1);
                }
            }
            Storage::Address => self.registers |= 1,
            // The accumulator is used only within the integer pipe, where it is interlocked.
            _ => {}
        }
    }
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

    /// A bit for each of `others` that it meets.
    #[inline(always)]
    pub fn met_among<const COUNT: usize>(self, others: &[Self; COUNT]) -> u32 {
        others.iter().rev().fold(0, |mask, &it| mask << 1 | u32::from(self.meets(it)))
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
    pub sketch: Sketch,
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

fn changes_function(inst: &Inst) -> bool {
    matches!(inst.op, Op::Branch(branch) if matches!(branch.kind, BranchKind::Call | BranchKind::Ret))
}

impl Footprint {
    #[inline]
    pub fn of(code: &Code, index: usize) -> Self {
        let inst = &code.insts[index];
        // A call or a return, or the unmasked `sync` just before it, which no thread skips.
        let is_at_call = code.insts[index..].iter().take(2).any(changes_function);
        let empty = Marks::new(&code.pool, code.target.facts().register_bytes);
        let (effects, pipe) = (inst.gather_effects(code.target, empty), inst.pipe(code.target));
        let reads = if effects.reads_indirect { Bits::ALL } else { effects.reads.bits() };
        let touched = Touched { reads, writes: effects.writes.bits() };
        Self {
            touched,
            sketch: touched.sketch(),
            // Not counting a branch can only make a distance shorter, which is safe.
            pipe: if matches!(inst.op, Op::Branch(_)) { Pipe::None } else { pipe },
            is_branch: matches!(inst.op, Op::Branch(_)),
            mask: if inst.no_mask { 0 } else { octets(inst.first_lane, inst.exec_size) },
            all: octets(0, code.lanes),
            token: None,
            // Wa_14013672992 asks this of the end of the thread.
            drains: effects.serializes || inst.is_eot() || is_at_call,
            drains_next: effects.serializes
                || effects.reads_indirect
                    && pipe != Pipe::OutOfOrder
                    && code.target.facts().needs(Workaround::WaitAfterIndirect),
            waits_for_all_tokens: matches!(inst.op, Op::Sync(SyncFn::AllWrite)),
        }
    }
}

#[test]
fn a_span_over_the_pool_s_edge_meets_both_sides() {
    let of = |registers: Range<u16>| {
        let mut marks = Marks::new(&(4..6), 32);
        marks.add(Span {
            storage: Storage::Grf,
            start: 32 * registers.start,
            end: 32 * registers.end,
        });
        marks.bits()
    };
    assert!(of(5..7).meets(of(5..6)) && of(5..7).meets(of(6..7)));
    assert!(of(3..5).meets(of(3..4)) && of(3..5).meets(of(4..5)));
    assert!(!of(5..7).meets(of(4..5)) && !of(5..6).meets(of(6..7)));
}

#[test]
fn units_past_the_last_bit_start_again() {
    assert_eq!(wrapped(126..130), 0b11 << 126 | 0b11);
    assert_eq!(wrapped(255..257), 1 << 127 | 1);
    assert_eq!((wrapped(300..700), wrapped(5..5)), (u128::MAX, 0));
}
