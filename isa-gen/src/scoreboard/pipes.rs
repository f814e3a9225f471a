//! When each in-order pipe last touched each unit, and how far back one must wait.

use super::footprint::{Footprint, NO_UNIT, OCTETS, Octets};
use genlift_asm::{Distance, Pipe, WaitPipe};
use std::hint::select_unpredictable;

/// How many later instructions it takes for one to be complete, on the target with the most.
const USUAL_DEPTH: u8 = 10;
const MATH_DEPTH: u8 = 17;
const LONG_DEPTH: u8 = 14;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Pipes {
    float: History<USUAL_DEPTH>,
    int: History<USUAL_DEPTH>,
    /// Most kernels use neither.
    math: Option<Box<History<MATH_DEPTH>>>,
    long: Option<Box<History<LONG_DEPTH>>>,
    must_drain: bool,
}

impl Pipes {
    /// Both must be rewound.
    pub fn merge(&mut self, other: &Self) {
        self.must_drain |= other.must_drain;
        self.float.merge(&other.float);
        self.int.merge(&other.int);
        other.math.iter().for_each(|theirs| self.math.get_or_insert_default().merge(theirs));
        other.long.iter().for_each(|theirs| self.long.get_or_insert_default().merge(theirs));
    }

    /// Sets the clocks to where those of every path can be compared.
    pub fn rewind(&mut self) {
        self.float.rewind();
        self.int.rewind();
        self.math.iter_mut().for_each(|pipe| pipe.rewind());
        self.long.iter_mut().for_each(|pipe| pipe.rewind());
    }

    /// Lanes may join here that have not passed through the earlier waits.
    pub fn pass_label(&mut self) {
        self.rewind();
        (self.float.awaited, self.int.awaited) = Default::default();
        self.math.iter_mut().for_each(|pipe| pipe.awaited = Awaited::default());
        self.long.iter_mut().for_each(|pipe| pipe.awaited = Awaited::default());
    }

    pub fn step(&mut self, inst: &Footprint) -> Option<Distance> {
        let drains = std::mem::replace(&mut self.must_drain, inst.drains_next) | inst.drains;
        let (mut distance, mut is_needed) =
            (Distance { pipe: WaitPipe::All, count: Distance::MAX }, false);
        let mut wait = |pipe: WaitPipe, (count, is_news): (u8, bool)| {
            let pipe = select_unpredictable(is_needed, WaitPipe::All, pipe);
            let joined = Distance { pipe, count: count.min(distance.count) };
            distance = select_unpredictable(is_news, joined, distance);
            is_needed |= is_news;
        };
        wait(WaitPipe::Float, self.float.wait(inst, Pipe::Float, drains));
        wait(WaitPipe::Int, self.int.wait(inst, Pipe::Int, drains));
        if let Some(math) = &mut self.math {
            wait(WaitPipe::Math, math.wait(inst, Pipe::Math, drains));
        }
        if let Some(long) = &mut self.long {
            wait(WaitPipe::Long, long.wait(inst, Pipe::Long, drains));
        }
        match inst.pipe {
            Pipe::Float | Pipe::Int => {
                select_unpredictable(inst.pipe == Pipe::Int, &mut self.int, &mut self.float)
                    .push(inst);
            }
            Pipe::Math => self.math.get_or_insert_default().push(inst),
            Pipe::Long => self.long.get_or_insert_default().push(inst),
            _ => {}
        }
        select_unpredictable(is_needed, Some(distance), None)
    }
}

/// An instruction, by the count of those in its pipe. 0 is one that is long complete.
type Time = u8;

/// The top bit is left for [`Awaited`] to compare with.
const LAST_TIME: Time = Time::MAX / 2;

/// The latest instruction that each octet has waited for, a byte for each. The bytes after those
/// have the latest that the whole thread has.
#[derive(Clone, Copy, Default, PartialEq)]
struct Awaited(u64);

impl Awaited {
    const EACH: u64 = u64::MAX / 0xff;
    /// For each mask, a one in the bytes of those whom a wait serves. An unmasked one serves all.
    const SERVED: [u64; 1 << OCTETS] = {
        let (mut table, mut mask) = ([0; _], 1);
        while mask < 1 << OCTETS {
            table[mask] = table[mask & (mask - 1)] | 1 << (8 * mask.trailing_zeros());
            mask += 1;
        }
        table[0] = Self::EACH;
        table
    };

    /// Notes a wait for `time`, and answers whether any of those that it serves needs it.
    fn raise(&mut self, mask: Octets, time: Time) -> bool {
        let served = Self::SERVED[usize::from(mask) % Self::SERVED.len()];
        let all = Self::EACH * u64::from(time);
        let behind = (all + Self::EACH * u64::from(LAST_TIME) - self.0) >> 7 & served;
        self.0 ^= (self.0 ^ all) & (behind * 0xff);
        behind != 0
    }
}

/// A time for each unit, in whole vectors.
type Times = [Time; (NO_UNIT as usize + 1).next_multiple_of(16)];

#[derive(Clone, PartialEq)]
struct History<const DEPTH: u8> {
    read: Times,
    written: Times,
    awaited: Awaited,
    /// The time of the latest instruction, which is at least `DEPTH`.
    now: Time,
}

impl<const DEPTH: u8> Default for History<DEPTH> {
    fn default() -> Self {
        Self { read: [0; _], written: [0; _], awaited: Awaited(0), now: DEPTH }
    }
}

impl<const DEPTH: u8> History<DEPTH> {
    #[inline(always)]
    fn push(&mut self, inst: &Footprint) {
        if self.now == LAST_TIME {
            self.rewind();
        }
        let now = self.now + 1;
        inst.each_read(|unit| self.read[usize::from(unit)] = now);
        inst.each_written(|unit| self.written[usize::from(unit)] = now);
        (self.read[usize::from(NO_UNIT)], self.written[usize::from(NO_UNIT)]) = (0, 0);
        self.now = now;
    }

    /// Makes the time `DEPTH` again, and forgets the instructions that are complete.
    fn rewind(&mut self) {
        let mut awaited = self.awaited.0.to_le_bytes();
        let (passed, complete) = (self.now - DEPTH, awaited[OCTETS]);
        if passed | complete == 0 {
            return;
        }
        let rewind = |time: &mut Time| {
            *time = if *time > complete { time.saturating_sub(passed) } else { 0 };
        };
        self.read.iter_mut().for_each(rewind);
        self.written.iter_mut().for_each(rewind);
        awaited.iter_mut().for_each(rewind);
        (self.awaited, self.now) = (Awaited(u64::from_le_bytes(awaited)), DEPTH);
    }

    fn merge(&mut self, other: &Self) {
        for (mine, theirs) in [(&mut self.read, &other.read), (&mut self.written, &other.written)] {
            mine.iter_mut().zip(theirs).for_each(|(mine, &theirs)| *mine = theirs.max(*mine));
        }
    }

    /// The distance to the latest instruction of this `pipe` that `inst` depends on, and whether it
    /// has to wait for that. Which it is cannot be foreseen, so nothing here branches on it.
    #[inline(always)]
    fn wait(&mut self, inst: &Footprint, pipe: Pipe, drains: bool) -> (u8, bool) {
        let mut time = 0;
        inst.each_written(|unit| {
            time = time.max(self.read[usize::from(unit)]).max(self.written[usize::from(unit)]);
        });
        // Within a pipe, reads and writes are each done in order.
        time = select_unpredictable(pipe == inst.pipe, 0, time);
        inst.each_read(|unit| time = time.max(self.written[usize::from(unit)]));
        time = select_unpredictable(time > self.now - DEPTH, time, 0);
        time = select_unpredictable(drains, self.now, time);
        (self.now - time + 1, self.awaited.raise(inst.mask, time) | drains)
    }
}

#[test]
fn no_target_s_pipes_are_deeper() {
    let depths = [
        (Pipe::Float, USUAL_DEPTH),
        (Pipe::Int, USUAL_DEPTH),
        (Pipe::Math, MATH_DEPTH),
        (Pipe::Long, LONG_DEPTH),
    ];
    for &target in genlift_asm::Target::ALL {
        assert!(depths.iter().all(|&(pipe, depth)| pipe.depth(target) <= depth));
    }
}

#[test]
fn a_masked_wait_serves_only_its_own_lanes() {
    let mut awaited = Awaited::default();
    assert!(!awaited.raise(0b0011, 0));
    assert!(awaited.raise(0b0011, 5) && !awaited.raise(0b0001, 5) && !awaited.raise(0b0011, 4));
    assert!(awaited.raise(0b1111, 5) && awaited.raise(0, 5));
    assert!(awaited.raise(0, LAST_TIME) && !awaited.raise(0b1100, LAST_TIME));
}
