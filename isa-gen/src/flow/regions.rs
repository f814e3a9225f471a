//! Runs of blocks that the same lanes pass through, equally often.

use super::Flow;
use std::ops::Range;

/// Between two blocks of a region lies just what is on the way from the one to the other.
pub(crate) struct Regions {
    /// The blocks, region after region.
    blocks: Vec<usize>,
    spans: Vec<Range<usize>>,
    /// The region of each block.
    pub homes: Vec<usize>,
}

impl Regions {
    /// From the targets of each block.
    pub fn new<'a>(flow: &Flow, targets: impl Iterator<Item = &'a [usize]>) -> Self {
        let next = next_in_region(flow, &targets.collect::<Vec<_>>());
        let (mut blocks, mut spans) =
            (Vec::with_capacity(next.len()), Vec::with_capacity(next.len()));
        let mut homes = vec![usize::MAX; next.len()];
        for first in 0..next.len() {
            if homes[first] == usize::MAX {
                let start = blocks.len();
                blocks.extend(std::iter::successors(Some(first), |&at| next[at]));
                blocks[start..].iter().for_each(|&block| homes[block] = spans.len());
                spans.push(start..blocks.len());
            }
        }
        Self { blocks, spans, homes }
    }

    /// A region's blocks, in order.
    pub fn blocks(&self, region: usize) -> &[usize] {
        &self.blocks[self.spans[region].clone()]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        (0..self.spans.len()).map(|region| self.blocks(region))
    }

    /// The first block of the region of `block` that comes after `limit`, or else `block`.
    pub fn first_after(&self, block: usize, limit: usize) -> usize {
        let blocks = self.blocks(self.homes[block]);
        blocks.get(blocks.partition_point(|&it| it <= limit)).map_or(block, |&it| it.min(block))
    }
}

/// For each block, given its targets, the next that is in its region.
fn next_in_region(flow: &Flow, targets: &[&[usize]]) -> Vec<Option<usize>> {
    let count = targets.len();
    let mut first_source: Vec<usize> = (0..=count).collect();
    for (from, targets) in targets.iter().enumerate() {
        targets.iter().for_each(|&to| first_source[to] = first_source[to].min(from));
    }
    // For each block: the first that no way on from it can skip, and the earliest block with an
    // edge to that one or to any between.
    let mut closures = vec![(count, 0); count];
    let mut next = vec![None; count];
    for position in (0..count).rev() {
        let mut reach = targets[position].iter().copied().fold(position + 1, usize::max);
        let (mut end, mut source) = (position + 1, first_source[position + 1]);
        let (around, depth) = (flow.innermost(position), flow.depth(position));
        while end < count && (end < reach || flow.depth(end) > depth) {
            (end, source) = (closures[end].0, source.min(closures[end].1));
            reach = reach.max(end);
        }
        closures[position] = (end, source);
        let stays = around.is_none_or(|lp| !lp.irreducible && lp.blocks.contains(&end));
        next[position] = (end < count && source >= position && stays).then_some(end);
    }
    next
}
