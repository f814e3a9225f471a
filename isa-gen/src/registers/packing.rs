//! Packs items into a file, each at one offset for all its life.
//!
//! An item is a register or a tuple. It has a piece for each member, which holds its place only
//! while that member lives.

use crate::bits::Bits;
use crate::lifetimes::{CallSite, Interval, Point};
use std::cmp::Reverse;
use std::ops::Range;

/// Items that live this many points are placed first, side by side.
const LONG_LIFE: u32 = 96;
/// A register that was in use this recently is taken only if no other is free.
const COOLING: Point = 8;
/// Occupancy is summed up for runs of this many points.
const CHUNK: Point = 16;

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

#[derive(Default)]
pub(super) struct Items {
    pub items: Vec<Item>,
    pub pieces: Vec<Piece>,
    pub calls: Vec<CallSite>,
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
        let is_long = |item: &Item| item.life.len() >= LONG_LIFE;
        let is_small = |item: &Item| item.pieces.len() == 1;
        let mut order: Vec<(usize, &Item)> = self.items.iter().enumerate().collect();
        order.sort_unstable_by_key(|&(index, item)| {
            let rank = match strategy {
                Strategy::Rotating => u16::from(is_long(item)),
                Strategy::Sorted => 0,
                Strategy::LargestFirst => item.size,
            };
            (Reverse(rank), item.life.start, index)
        });
        let mut occupancy = Occupancy::new(points);
        for &CallSite { point, registers: units } in &self.calls {
            (units <= capacity).then_some(())?;
            occupancy.take(Interval { start: point, end: point }, Bits::range(0..units));
        }
        let mut offsets = vec![0; self.items.len()];
        let mut cursor = 0;
        for (index, item) in order {
            let pieces = &self.pieces[item.pieces.clone()];
            let free_during = |free: Bits, life: fn(Interval) -> Interval| {
                pieces.iter().fold(free, |free, piece| {
                    let taken = occupancy.during(life(piece.life));
                    piece.units.clone().fold(free, |free, unit| free & !taken.lowered(unit))
                })
            };
            let within = Bits::range(0..(capacity + 1).saturating_sub(item.size));
            let free = free_during(within & Bits::multiples(item.alignment), |life| life);
            let offset = match strategy {
                Strategy::Rotating if is_long(item) => free.last(),
                Strategy::Rotating => {
                    let before = |life: Interval| Interval {
                        start: life.start.saturating_sub(COOLING),
                        end: life.start,
                    };
                    let next = |free: Bits| {
                        (free & Bits::range(cursor..capacity)).first().or(free.first())
                    };
                    let next = next(free_during(free, before)).or(next(free));
                    cursor = next? + item.size;
                    next
                }
                Strategy::Sorted if is_small(item) => free.last(),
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
struct Occupancy {
    points: Vec<Bits>,
    chunks: Vec<Chunk>,
}

#[derive(Clone, Copy, Default)]
struct Chunk {
    somewhere: Bits,
    /// `points` omits these.
    throughout: Bits,
}

impl Occupancy {
    fn new(points: usize) -> Self {
        let chunks = points.div_ceil(CHUNK as usize);
        Self { points: vec![Bits::NONE; points], chunks: vec![Default::default(); chunks] }
    }

    /// Each chunk that `life` meets, with the points that it covers unless that is all.
    fn parts(life: Interval) -> impl Iterator<Item = (usize, Option<Range<usize>>)> {
        (life.start / CHUNK..life.end / CHUNK + 1).map(move |chunk| {
            let points = life.start.max(chunk * CHUNK) as usize
                ..(life.end + 1).min((chunk + 1) * CHUNK) as usize;
            (chunk as usize, (points.len() < CHUNK as usize).then_some(points))
        })
    }

    fn during(&self, life: Interval) -> Bits {
        Self::parts(life).fold(Bits::NONE, |taken, (chunk, points)| {
            let Chunk { somewhere, throughout } = self.chunks[chunk];
            let within = |points: Range<usize>| {
                self.points[points].iter().fold(throughout, |all, &it| all | it)
            };
            taken | points.map_or(somewhere, within)
        })
    }

    fn take(&mut self, life: Interval, units: Bits) {
        for (chunk, points) in Self::parts(life) {
            self.chunks[chunk].somewhere |= units;
            match points {
                Some(points) => self.points[points].iter_mut().for_each(|taken| *taken |= units),
                None => self.chunks[chunk].throughout |= units,
            }
        }
    }
}
