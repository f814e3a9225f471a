//! Finds the loops in a listing, genlift's or Mesa's.

use std::collections::HashMap;
use std::ops::Range;

use crate::outside::llama::cases::Hot;

/// What one trip holds.
pub struct Trip {
    pub instructions: f64,
    pub sends: f64,
    /// Their bodies are counted once.
    pub inner_loops: usize,
}

pub fn hot_loop(listing: &str, hot: Hot, lanes: u32) -> Option<Trip> {
    let (mut labels, mut insts, mut loops) =
        (HashMap::new(), Vec::new(), Vec::<Range<usize>>::new());
    for line in listing.lines() {
        if let Some(label) = line.trim().strip_suffix(':') {
            labels.insert(label, insts.len());
        } else if let Some(name) = mnemonic(line) {
            insts.push((name, line));
            let earlier = line.split_whitespace().filter_map(|word| labels.get(word));
            loops.extend(earlier.min().map(|&start| start..insts.len()));
        }
    }
    let within = |outer: &Range<usize>| {
        loops.iter().filter(|it| outer.start <= it.start && it.end < outer.end).count()
    };
    let count = |range: &Range<usize>, test: fn(&str, &str) -> bool| {
        insts[range.clone()].iter().filter(|(name, line)| test(name, line)).count() as f64
    };
    // One instruction serves at most 16 lanes.
    let exponentials = |range: &Range<usize>| {
        let is_exp = |name: &str, line: &str| name.starts_with("math") && line.contains("exp");
        count(range, is_exp) / f64::from(lanes.div_ceil(16))
    };
    let qualifies = |range: &&Range<usize>| match hot {
        Hot::Outer => true,
        Hot::Inner => within(range) == 0,
        Hot::PerExponential => within(range) == 0 && exponentials(range) > 0.0,
    };
    let range = loops.iter().filter(qualifies).max_by_key(|range| range.len())?;
    let share = if let Hot::PerExponential = hot { exponentials(range) } else { 1.0 };
    Some(Trip {
        instructions: range.len() as f64 / share,
        sends: count(range, |name, _| name.starts_with("send")) / share,
        inner_loops: within(range),
    })
}

/// Mesa goes on with a message in a deeply indented line, and marks its blocks in capitals.
fn mnemonic(line: &str) -> Option<&str> {
    let name = line.split_whitespace().find(|word| !word.starts_with('('))?;
    let is_continued = line.starts_with(&" ".repeat(20));
    (!is_continued && name.starts_with(|it: char| it.is_ascii_lowercase())).then_some(name)
}
