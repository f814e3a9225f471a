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
const CHUNK: usize = 16;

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

/// From the one that makes the best code to the one that packs tightest.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strategy {
    /// Short lives take the registers in turn: writing one soon after its last use costs a wait.
    Rotating,
    /// In the order of their starts, with small items at one end and large ones at the other.
    Sorted,
    LargestFirst,
}

impl Strategy {
    pub const ALL: [Self; 3] = [Self::Rotating, Self::Sorted, Self::LargestFirst];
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
            let free_during = |free: Bits<WORDS>, life: fn(Interval) -> Interval| {
                pieces.iter().fold(free, |free, piece| {
                    let taken = occupancy.during(life(piece.life));
                    let (taken, units) =
                        (taken.lowered(piece.units.start), 1..piece.units.len() as u16);
                    let free = if piece.units.is_empty() { free } else { free & !taken };
                    units.fold(free, |free, unit| free & !taken.lowered(unit))
                })
            };
            let within = Bits::range(0..(capacity + 1).saturating_sub(item.size));
            let free = free_during(within & Bits::multiples(item.alignment), |life| life);
            let offset = match strategy {
                Strategy::Rotating if item.is_long() => free.last(),
                Strategy::Rotating => {
                    let before = |life: Interval| Interval {
                        start: life.start.saturating_sub(COOLING),
                        end: life.start,
                    };
                    let next = |free: Bits<WORDS>| {
                        (free & Bits::range(cursor..capacity)).first().or(free.first())
                    };
                    let next = next(free_during(free, before)).or_else(|| next(free));
                    cursor = next? + item.size;
                    next
                }
                Strategy::Sorted if pieces.len() == 1 => free.last(),
                _ => free.first(),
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
    points: Vec<Bits<WORDS>>,
    /// For each chunk, those that are taken somewhere in it.
    somewhere: Vec<Bits<WORDS>>,
    /// And those that are taken throughout it, which `points` omits.
    throughout: Vec<Bits<WORDS>>,
}

fn union<const WORDS: usize>(sets: &[Bits<WORDS>]) -> Bits<WORDS> {
    sets.iter().fold(Bits::NONE, |all, &it| all | it)
}

/// The points of `life` in its first chunk, the chunks between, and its points in a later one.
fn parts(life: Interval) -> [Range<usize>; 3] {
    let (start, end) = (life.start as usize, life.end as usize + 1);
    let (second, last) = (start / CHUNK + 1, (end - 1) / CHUNK);
    let split = end.min(second * CHUNK);
    [start..split, second..last.max(second), split.max(last * CHUNK)..end]
}

impl<const WORDS: usize> Occupancy<WORDS> {
    fn new(points: usize) -> Self {
        let chunks = vec![Bits::NONE; points / CHUNK + 1];
        Self { points: vec![Bits::NONE; points], somewhere: chunks.clone(), throughout: chunks }
    }

    #[inline]
    fn during(&self, life: Interval) -> Bits<WORDS> {
        let [first, last] = [life.start, life.end].map(|point| point as usize / CHUNK);
        let ends = self.throughout[first] | self.throughout[last];
        if last <= first + 1 {
            return ends | union(&self.points[life.start as usize..=life.end as usize]);
        }
        let [head, between, tail] = parts(life);
        ends | union(&self.points[head])
            | union(&self.somewhere[between])
            | union(&self.points[tail])
    }

    fn take(&mut self, life: Interval, units: Bits<WORDS>) {
        let add = |sets: &mut [Bits<WORDS>]| sets.iter_mut().for_each(|taken| *taken |= units);
        let [head, between, tail] = parts(life);
        add(&mut self.points[head]);
        add(&mut self.points[tail]);
        add(&mut self.throughout[between]);
        add(&mut self.somewhere[life.start as usize / CHUNK..=life.end as usize / CHUNK]);
    }
}
