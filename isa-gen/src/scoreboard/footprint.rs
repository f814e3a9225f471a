//! What the scoreboard needs to know of each instruction.

use crate::bits::{Bits, MAX_MEMBERS};
use crate::emit::Code;
use genlift_asm::{
    Base, BranchKind, Inst, Op, Operand, Pipe, Span, SpanSink, Storage, SyncFn, Workaround,
};
use std::hint::select_unpredictable;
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

/// A register or a dword of the pool, as the number of its bit.
pub(super) type Unit = u16;
/// What an operand touches that is in no register.
pub(super) const NO_UNIT: Unit = MAX_MEMBERS;

/// The set of each unit alone.
static SET_OF: [Bits; NO_UNIT as usize + 1] = {
    let (mut table, mut unit) = ([Bits::NONE; _], 0);
    while unit < NO_UNIT {
        table[unit as usize] = Bits::only(unit);
        unit += 1;
    }
    table
};

/// How the bytes of the register file fall into units.
pub(super) struct Grid {
    /// In bytes.
    pool: [u32; 2],
    register_shift: u32,
    /// The unit of each dword.
    units: Vec<Unit>,
}

impl Grid {
    pub fn new(pool: &Range<u16>, register_bytes: u16) -> Self {
        let (register_shift, dwords) = (register_bytes.trailing_zeros(), register_bytes / 4);
        let register = |dword: u16| (dword >> (register_shift - 2)) % REGISTER_BITS;
        let mut units: Vec<_> = (0..MAX_MEMBERS * dwords).map(register).collect();
        units[..dwords.into()].fill(NO_UNIT);
        for dword in pool.start * dwords..pool.end * dwords {
            units[usize::from(dword)] = REGISTER_BITS + dword % REGISTER_BITS;
        }
        let pool = [pool.start, pool.end].map(|register| u32::from(register) << register_shift);
        Self { pool, register_shift, units }
    }

    /// The first and the last unit of `operand`, if it touches nothing else.
    #[inline(always)]
    fn ends(&self, operand: &Operand, lanes: u8) -> Option<[Unit; 2]> {
        // One that is in no register is taken for the start of `r0`, which has no unit.
        let is_absent = operand.is_null() | operand.is_imm();
        let start = if let Base::Grf(start) = operand.base { start.into() } else { 0 };
        let steps = usize::from(lanes - 1) * usize::from(operand.region.vstride);
        let bytes = (steps + 1) * usize::from(operand.ty.bytes());
        let end = start + select_unpredictable(is_absent, 0, bytes - 1);
        let (first, last) = (*self.units.get(start / 4)?, *self.units.get(end / 4)?);
        let is_named = is_absent | matches!(operand.base, Base::Grf(_));
        (is_named & (operand.region.width == 1) & (last.wrapping_sub(first) < 2))
            .then_some([first, last])
    }
}

/// The units of an instruction whose operands have at most two each. Nearly all are such, and lists
/// of one length are walked without a branch.
#[derive(Clone, Copy)]
struct Narrow {
    reads: [[Unit; 2]; 3],
    writes: [Unit; 2],
}

impl Narrow {
    #[inline(always)]
    fn of(inst: &Inst, grid: &Grid) -> Option<Self> {
        if !matches!(inst.op, Op::Alu(_) | Op::Bfn(_) | Op::Math(_)) || inst.is_macro() {
            return None;
        }
        let ([x, y, z], lanes) = (&inst.src, inst.exec_size);
        let reads = [grid.ends(x, lanes)?, grid.ends(y, lanes)?, grid.ends(z, lanes)?];
        Some(Self { reads, writes: grid.ends(&inst.dst, lanes)? })
    }

    #[inline(always)]
    fn touched(&self) -> Touched {
        let set = |units: &[Unit]| {
            units.iter().fold(Bits::NONE, |set, &it| set | SET_OF[usize::from(it)])
        };
        Touched { reads: set(self.reads.as_flattened()), writes: set(&self.writes) }
    }
}

/// The bits of an instruction's spans so far.
#[derive(Clone, Copy)]
struct Marks<'a> {
    registers: u128,
    dwords: u128,
    grid: &'a Grid,
}

impl<'a> Marks<'a> {
    fn new(grid: &'a Grid) -> Self {
        Self { registers: 0, dwords: 0, grid }
    }

    fn bits(&self) -> Bits {
        Bits::of_halves([self.registers, self.dwords])
    }
}

impl SpanSink for Marks<'_> {
    /// A span can straddle the pool's end: a message for one lane may read a register more than it needs.
    #[inline(always)]
    fn add(&mut self, span: Span) {
        match span.storage {
            Storage::Grf => {
                let Grid { pool, register_shift: shift, .. } = *self.grid;
                let (start, end) = (span.start.into(), span.end.into());
                let (first, last) = (pool[0].max(start), pool[1].min(end));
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
    narrow: Option<Narrow>,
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
    pub fn of(code: &Code, index: usize, grid: &Grid) -> Self {
        let (inst, facts) = (&code.insts[index], code.target.facts());
        let (narrow, pipe) = (Narrow::of(inst, grid), inst.pipe(code.target));
        let (touched, serializes, drains_next) = match &narrow {
            Some(narrow) => (narrow.touched(), false, false),
            None => {
                let effects = inst.gather_effects(code.target, Marks::new(grid));
                let reads = if effects.reads_indirect { Bits::ALL } else { effects.reads.bits() };
                let is_awaited = effects.reads_indirect
                    && pipe != Pipe::OutOfOrder
                    && facts.needs(Workaround::WaitAfterIndirect);
                let touched = Touched { reads, writes: effects.writes.bits() };
                (touched, effects.serializes, effects.serializes || is_awaited)
            }
        };
        // A call or a return, or the unmasked `sync` just before it, which no thread skips.
        let is_at_call = code.insts[index..].iter().take(2).any(changes_function);
        Self {
            touched,
            sketch: touched.sketch(),
            narrow,
            // Not counting a branch can only make a distance shorter, which is safe.
            pipe: if matches!(inst.op, Op::Branch(_)) { Pipe::None } else { pipe },
            is_branch: matches!(inst.op, Op::Branch(_)),
            mask: select_unpredictable(inst.no_mask, 0, octets(inst.first_lane, inst.exec_size)),
            all: octets(0, code.lanes),
            token: None,
            // Wa_14013672992 asks this of the end of the thread.
            drains: serializes || inst.is_eot() || is_at_call,
            drains_next,
            waits_for_all_tokens: matches!(inst.op, Op::Sync(SyncFn::AllWrite)),
        }
    }

    /// It may visit a unit twice, and [`NO_UNIT`].
    #[inline(always)]
    pub fn each_read(&self, visit: impl FnMut(Unit)) {
        match &self.narrow {
            Some(narrow) => narrow.reads.as_flattened().iter().copied().for_each(visit),
            None => self.touched.reads.each(visit),
        }
    }

    /// As [`Self::each_read`].
    #[inline(always)]
    pub fn each_written(&self, visit: impl FnMut(Unit)) {
        match &self.narrow {
            Some(narrow) => narrow.writes.iter().copied().for_each(visit),
            None => self.touched.writes.each(visit),
        }
    }
}

#[test]
fn a_span_over_the_pool_s_edge_meets_both_sides() {
    let grid = Grid::new(&(4..6), 32);
    let of = |registers: Range<u16>| {
        let mut marks = Marks::new(&grid);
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

#[test]
fn a_narrow_instruction_touches_what_its_effects_name() {
    use genlift_asm::{Target, Type};
    for target in [Target::Dg2, Target::Bmg] {
        let register_bytes = target.facts().register_bytes;
        let (grid, mut narrow) = (Grid::new(&(4..24), register_bytes), 0);
        for start in (0..MAX_MEMBERS * register_bytes).step_by(2) {
            for (lanes, stride, ty) in [(1, 0, Type::UD), (16, 1, Type::UD), (16, 4, Type::UW)] {
                let operand = Operand::new(Base::Grf(start), ty).stride(stride);
                let inst = Inst::mov(lanes, operand, operand);
                let Some(touched) = Narrow::of(&inst, &grid).map(|it| it.touched()) else {
                    continue;
                };
                let effects = inst.gather_effects(target, Marks::new(&grid));
                assert_eq!(
                    [touched.reads, touched.writes],
                    [effects.reads.bits(), effects.writes.bits()]
                );
                narrow += 1;
            }
        }
        assert!(narrow > MAX_MEMBERS);
    }
}
