//! Packs items into a file, each at one offset for all its life.
//!
//! An item is a register or a tuple. It has a piece for each member, which holds its place only
//! while that member lives.

use crate::bits::Bits;
use crate::lifetimes::{CallSite, Interval, Point};
use genlift_dialect::dominators::counting_sort;
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;

/// Items that live this many points are placed first, side by side.
const LONG_LIFE: u32 = 96;
/// A register that was in use this recently is taken only if no other is free.
const COOLING: Point = 8;
/// Occupancy is summed up for runs of this many points.
const CHUNK: usize = 8;

#[derive(Clone)]
pub(super) struct Piece {
    pub units: Range<u16>,
    pub life: Interval,
}

pub(super) struct Item {
    pub pieces: Range<usize>,
    pub size: u16,
    pub alignment: u16,
    pub life: Interval,
}

impl Item {
    fn is_long(&self) -> bool {
        self.life.len() >= LONG_LIFE
    }
}

#[derive(Default)]
pub(super) struct Items {
    pub items: Vec<Item>,
    pub pieces: Vec<Piece>,
    pub calls: Vec<CallSite>,
    /// The indices of the items, by where their lives start.
    order: OnceCell<Vec<u32>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Short lives take the registers in turn: writing one soon after its last use costs a wait.
    Rotating,
    LargestFirst,
    /// In the order of their starts, with small items at one end and large ones at the other.
    Sorted,
}

impl Strategy {
    /// The one that makes the best code first.
    pub const USUAL: &[Self] = &[Self::Rotating, Self::LargestFirst];
    /// The last seldom succeeds where those fail, except in the smallest files.
    pub const ALL: &[Self] = &[Self::Rotating, Self::LargestFirst, Self::Sorted];
}

impl Items {
    pub fn with_capacity(count: usize) -> Self {
        let (items, pieces) = (Vec::with_capacity(count), Vec::with_capacity(count));
        Self { items, pieces, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, alignment: u16, pieces: impl IntoIterator<Item = Piece>) {
        let first = self.pieces.len();
        self.pieces.extend(pieces);
        let pieces = &self.pieces[first..];
        self.items.push(Item {
            pieces: first..self.pieces.len(),
            size: pieces.iter().map(|piece| piece.units.end).max().unwrap_or(0),
            alignment,
            life: pieces.iter().fold(Interval::NONE, |life, piece| life.hull(piece.life)),
        });
    }

    /// Each item's offset, if they all fit in `capacity` units.
    pub fn pack(&self, points: usize, capacity: u16, strategy: Strategy) -> Option<Vec<u16>> {
        // Most files are small, and narrower sets are that much faster.
        match capacity.div_ceil(Bits::<1>::CAPACITY) {
            0 | 1 => self.pack_in::<1>(points, capacity, strategy),
            2 => self.pack_in::<2>(points, capacity, strategy),
            _ => self.pack_in::<4>(points, capacity, strategy),
        }
    }

    fn order_for(&self, points: usize, strategy: Strategy) -> Vec<u32> {
        let by_start = self.order.get_or_init(|| {
            let indices: Vec<_> = (0..self.items.len() as u32).collect();
            counting_sort(&indices, points, |index| self.items[index as usize].life.start as usize)
        });
        let (mut order, item) = (by_start.clone(), |index: u32| &self.items[index as usize]);
        match strategy {
            Strategy::Rotating => {
                order.retain(|&index| item(index).is_long());
                order.extend(by_start.iter().filter(|&&index| !item(index).is_long()));
            }
            Strategy::Sorted => {}
            Strategy::LargestFirst => order.sort_by_key(|&index| Reverse(item(index).size)),
        }
        order
    }

    fn pack_in<const WORDS: usize>(
        &self,
        points: usize,
        capacity: u16,
        strategy: Strategy,
    ) -> Option<Vec<u16>> {
        let mut occupancy = Occupancy::<WORDS>::new(points);
        for &CallSite { point, registers: units } in &self.calls {
            (units <= capacity).then_some(())?;
            occupancy.take(Interval { start: point, end: point }, Bits::range(0..units));
        }
        let mut offsets = vec![0; self.items.len()];
        let mut cursor = 0;
        for index in self.order_for(points, strategy).into_iter().map(|index| index as usize) {
            let item = &self.items[index];
            let pieces = &self.pieces[item.pieces.clone()];
            let within = Bits::range(0..(capacity + 1).saturating_sub(item.size));
            let allowed = within & Bits::multiples(item.alignment);
            let free = |cooling| allowed & !occupancy.barred(pieces, cooling);
            let offset = match strategy {
                Strategy::Rotating if item.is_long() => free(0).last(),
                Strategy::Rotating => {
                    let next = |free: Bits<WORDS>| {
                        (free & Bits::range(cursor..capacity)).first().or(free.first())
                    };
                    let next = next(free(COOLING)).or_else(|| next(free(0)));
                    cursor = next? + item.size;
                    next
                }
                Strategy::Sorted if pieces.len() == 1 => free(0).last(),
                _ => free(0).first(),
            }?;
            for Piece { units, life } in pieces {
                occupancy.take(*life, Bits::range(offset + units.start..offset + units.end));
            }
            offsets[index] = offset;
        }
        Some(offsets)
    }
}

/// Which units are taken at each point.
struct Occupancy<const WORDS: usize> {
    chunks: Vec<[Bits<WORDS>; CHUNK]>,
    /// For each chunk, those that are taken somewhere in it.
    somewhere: Vec<Bits<WORDS>>,
    /// And those that are taken throughout it, which `chunks` omits.
    throughout: Vec<Bits<WORDS>>,
}

/// All ones for each point of a chunk that is meant. Masking a whole chunk is quicker than a loop
/// whose length cannot be foreseen.
type Mask = [u64; CHUNK];

/// The masks from one point to another, both included.
static MASKS: [[Mask; CHUNK]; CHUNK] = {
    let (mut table, mut at) = ([[[0; CHUNK]; CHUNK]; CHUNK], 0);
    while at < CHUNK.pow(3) {
        let (first, last, point) = (at / CHUNK / CHUNK, at / CHUNK % CHUNK, at % CHUNK);
        table[first][last][point] = if first <= point && point <= last { u64::MAX } else { 0 };
        at += 1;
    }
    table
};

/// The first and the last chunk of `life`, which may be the same, and the chunks between.
#[inline(always)]
fn parts(life: Interval) -> ([(usize, &'static Mask); 2], Range<usize>) {
    let (start, end) = (life.start as usize, life.end as usize);
    let (first, last) = (start / CHUNK, end / CHUNK);
    let head = &MASKS[start % CHUNK][end.min(first * CHUNK + CHUNK - 1) % CHUNK];
    let tail = &MASKS[start.max(last * CHUNK) % CHUNK][end % CHUNK];
    ([(first, head), (last, tail)], first + 1..last)
}

impl<const WORDS: usize> Occupancy<WORDS> {
    fn new(points: usize) -> Self {
        let sums = vec![Bits::NONE; points / CHUNK + 1];
        Self {
            chunks: vec![[Bits::NONE; CHUNK]; sums.len()],
            somewhere: sums.clone(),
            throughout: sums,
        }
    }

    /// The offsets at which `pieces` would meet others, if each started `cooling` points earlier.
    fn barred(&self, pieces: &[Piece], cooling: Point) -> Bits<WORDS> {
        pieces.iter().fold(Bits::NONE, |barred, Piece { units, life }| {
            let taken =
                self.during(Interval { start: life.start.saturating_sub(cooling), ..*life });
            units.clone().fold(barred, |barred, unit| barred | taken.lowered(unit))
        })
    }

    #[inline(always)]
    fn during(&self, life: Interval) -> Bits<WORDS> {
        let (ends, between) = parts(life);
        let mut taken = Bits::NONE;
        for (chunk, mask) in ends {
            taken |= self.throughout[chunk];
            self.chunks[chunk]
                .iter()
                .zip(mask)
                .for_each(|(units, &mask)| taken |= units.masked(mask));
        }
        self.somewhere.get(between).into_iter().flatten().fold(taken, |taken, &units| taken | units)
    }

    #[inline(always)]
    fn take(&mut self, life: Interval, units: Bits<WORDS>) {
        let (ends, between) = parts(life);
        for (chunk, mask) in ends {
            self.somewhere[chunk] |= units;
            self.chunks[chunk]
                .iter_mut()
                .zip(mask)
                .for_each(|(taken, &mask)| *taken |= units.masked(mask));
        }
        if !between.is_empty() {
            self.somewhere[between.clone()].iter_mut().for_each(|taken| *taken |= units);
            self.throughout[between].iter_mut().for_each(|taken| *taken |= units);
        }
    }
}

#[test]
fn a_unit_is_taken_just_during_its_life() {
    const POINTS: Point = 4 * CHUNK as Point;
    let lives =
        || (0..POINTS).flat_map(|start| (start..POINTS).map(move |end| Interval { start, end }));
    for life in lives() {
        let mut occupancy = Occupancy::<1>::new(POINTS as usize);
        occupancy.take(life, Bits::only(3));
        for other in lives() {
            let meets = life.start <= other.end && other.start <= life.end;
            assert_eq!(occupancy.during(other), if meets { Bits::only(3) } else { Bits::NONE });
        }
    }
}
