//! Runs of blocks that the same lanes pass through, equally often.

use super::Flow;

/// For each block, given its targets, the next that is in its region.
pub(crate) fn next_in_region(flow: &Flow, targets: &[&[usize]]) -> Vec<Option<usize>> {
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
