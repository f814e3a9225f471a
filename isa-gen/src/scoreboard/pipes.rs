//! The latest instructions of each in-order pipe, and how far back one must wait.

use super::footprint::{Footprint, OCTETS, Sketch, Touched};
use crate::bits::{Bits, ones};
use genlift_asm::{Distance, Pipe, WaitPipe};

#[derive(Clone, Default, PartialEq)]
pub(super) struct Pipes {
    float: Recent<10>,
    int: Recent<10>,
    /// Most kernels use neither.
    math: Option<Box<Recent<17>>>,
    long: Option<Box<Recent<14>>>,
    must_drain: bool,
}

impl Pipes {
    pub fn merge(&mut self, other: &Self) {
        self.must_drain |= other.must_drain;
        self.float.merge(&other.float);
        self.int.merge(&other.int);
        other.math.iter().for_each(|theirs| self.math.get_or_insert_default().merge(theirs));
        other.long.iter().for_each(|theirs| self.long.get_or_insert_default().merge(theirs));
    }

    /// Lanes may join here that have not passed through the earlier waits.
    pub fn pass_label(&mut self) {
        (self.float.settled, self.int.settled) = Default::default();
        self.math.iter_mut().for_each(|pipe| pipe.settled = [0; OCTETS]);
        self.long.iter_mut().for_each(|pipe| pipe.settled = [0; OCTETS]);
    }

    pub fn step(&mut self, inst: &Footprint) -> Option<Distance> {
        let drains = std::mem::replace(&mut self.must_drain, inst.drains_next) || inst.drains;
        let mut distance: Option<Distance> = None;
        let mut wait = |pipe: WaitPipe, age: Option<usize>| {
            let Some(age) = age else { return };
            let count = Distance::MAX.min(age as u8 + 1);
            distance = Some(match distance {
                None => Distance { pipe, count },
                Some(other) => Distance { pipe: WaitPipe::All, count: count.min(other.count) },
            });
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
            Pipe::Float => self.float.push(inst),
            Pipe::Int => self.int.push(inst),
            Pipe::Math => self.math.get_or_insert_default().push(inst),
            Pipe::Long => self.long.get_or_insert_default().push(inst),
            _ => {}
        }
        distance
    }
}

/// For each mask, all ones in the byte of each octet that it leaves out.
const OTHER_OCTETS: [u32; 1 << OCTETS] = {
    let (mut table, mut mask) = ([u32::MAX; 1 << OCTETS], 1);
    while mask < table.len() {
        table[mask] = table[mask & (mask - 1)] & !(0xff << (8 * mask.trailing_zeros()));
        mask += 1;
    }
    table
};

/// As many instructions as a pipe is deep, in a ring.
#[derive(Clone, PartialEq)]
struct Recent<const DEPTH: usize> {
    touched: [Touched; DEPTH],
    sketches: [Sketch; DEPTH],
    newest: usize,
    /// For each octet, how many of the oldest a masked instruction of this block has awaited.
    settled: [u8; OCTETS],
}

impl<const DEPTH: usize> Default for Recent<DEPTH> {
    fn default() -> Self {
        let (touched, sketches) = ([Touched::default(); DEPTH], [Sketch::default(); DEPTH]);
        Self { touched, sketches, newest: 0, settled: [0; OCTETS] }
    }
}

impl<const DEPTH: usize> Recent<DEPTH> {
    fn slot(&self, age: usize) -> usize {
        (self.newest + age) % DEPTH
    }

    #[inline(always)]
    fn push(&mut self, inst: &Footprint) {
        self.newest = self.newest.checked_sub(1).unwrap_or(DEPTH - 1);
        (self.touched[self.newest], self.sketches[self.newest]) = (inst.touched, inst.sketch);
        self.settled = self.settled.map(|count| count.saturating_sub(1));
    }

    fn merge(&mut self, other: &Self) {
        let lead = other.slot(DEPTH - self.newest);
        for mine in 0..DEPTH {
            let theirs = if mine + lead < DEPTH { mine + lead } else { mine + lead - DEPTH };
            self.sketches[mine] = self.sketches[mine].with(other.sketches[theirs]);
            self.touched[mine].merge(&other.touched[theirs]);
        }
    }

    /// The age of the newest instruction of this `pipe` that `inst` must wait for.
    #[inline(always)]
    fn wait(&mut self, inst: &Footprint, pipe: Pipe, drains: bool) -> Option<usize> {
        let others = OTHER_OCTETS[usize::from(inst.mask) % OTHER_OCTETS.len()];
        let age = if drains {
            0
        } else {
            let settled =
                (u32::from_le_bytes(self.settled) | others).to_le_bytes().into_iter().min();
            let visible = DEPTH - usize::from(settled.filter(|_| inst.mask != 0).unwrap_or(0));
            if visible == 0 {
                return None;
            }
            // Within a pipe, reads and writes are each done in order.
            let is_own = pipe == inst.pipe;
            let Sketch { reads, writes } = inst.sketch;
            // Asking every slot is quicker than guessing where to stop.
            let slots = u64::from(match is_own {
                true => Sketch { reads: 0, writes: reads }.met_among(&self.sketches),
                false => Sketch { reads: writes, writes: reads | writes }.met_among(&self.sketches),
            });
            let ages = ((slots << DEPTH | slots) >> self.newest) as u32 & !(u32::MAX << visible);
            ones(ages).find(|&age| {
                let overwritten = if is_own { Bits::NONE } else { inst.touched.writes };
                let hazards =
                    Touched { reads: overwritten, writes: inst.touched.reads | overwritten };
                self.touched[self.slot(age)].meets(&hazards)
            })?
        };
        if inst.mask == 0 {
            for slot in (age..DEPTH).map(|age| (self.newest + age) % DEPTH) {
                (self.touched[slot], self.sketches[slot]) = Default::default();
            }
        }
        let awaited = (u32::from_le_bytes([(DEPTH - age) as u8; OCTETS]) & !others).to_le_bytes();
        self.settled = std::array::from_fn(|octet| self.settled[octet].max(awaited[octet]));
        Some(age)
    }
}

#[test]
fn the_rings_are_as_deep_as_every_target_s_pipes() {
    let Pipes { float, int, math, long, .. } = Pipes::default();
    let depths = [
        (Pipe::Float, float.touched.len()),
        (Pipe::Int, int.touched.len()),
        (Pipe::Math, math.unwrap_or_default().touched.len()),
        (Pipe::Long, long.unwrap_or_default().touched.len()),
    ];
    for &target in genlift_asm::Target::ALL {
        assert!(depths.iter().all(|&(pipe, depth)| usize::from(pipe.depth(target)) <= depth));
    }
}
