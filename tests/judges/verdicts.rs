//! The tally of cases, and the lists of those that are known to fail.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::outside::Result;

/// Lines of `judge | file | case | reason`, in which `*` stands for any text.
const EXCEPTIONS: [&str; 3] = [
    include_str!("exceptions/corpus.txt"),
    include_str!("exceptions/igc.txt"),
    include_str!("exceptions/genlift.txt"),
];

#[derive(Default)]
struct Tally {
    passed: usize,
    excepted: usize,
    failed: usize,
}

static TALLIES: Mutex<BTreeMap<String, Tally>> = Mutex::new(BTreeMap::new());

fn matches(pattern: &str, text: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == text,
        Some((head, rest)) => text.strip_prefix(head).is_some_and(|tail| {
            (0..=tail.len()).filter_map(|skip| tail.get(skip..)).any(|tail| matches(rest, tail))
        }),
    }
}

fn is_excepted(subject: [&str; 3]) -> bool {
    let lines =
        EXCEPTIONS.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split('|').map(str::trim).collect::<Vec<_>>()).any(|fields| {
        let has_reason = fields.get(3).is_some_and(|reason| !reason.is_empty());
        has_reason && fields.iter().zip(subject).all(|(pattern, text)| matches(pattern, text))
    })
}

/// Counts a file's cases. It fails if one fails that is not listed, or passes that is, so that a
/// list can only shrink.
pub fn record(judge: &str, file: &str, cases: Vec<(String, Result)>) -> Result {
    let mut tallies = TALLIES.lock().map_err(|error| error.to_string())?;
    let tally = tallies.entry(judge.into()).or_default();
    let (mut problems, total) = (Vec::new(), cases.len());
    for (case, outcome) in cases {
        match (outcome, is_excepted([judge, file, &case])) {
            (Ok(()), false) => tally.passed += 1,
            (Err(_), true) => tally.excepted += 1,
            (Ok(()), true) => problems.push(format!("{case}: passes, so take it off the list")),
            (Err(error), false) => problems.push(format!("{case}: {error}")),
        }
    }
    tally.failed += problems.len();
    // A file that does not build gives every case the same message.
    let message =
        |problem: &String| problem.split_once(": ").map(|(_, message)| message.to_owned());
    if problems.len() == total
        && problems.iter().all(|problem| message(problem) == message(&problems[0]))
    {
        problems.truncate(1);
    }
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n").into()) }
}

/// Counts what has no list of exceptions.
pub fn count(judge: &str, passed: usize) {
    if let Ok(mut tallies) = TALLIES.lock() {
        tallies.entry(judge.into()).or_default().passed += passed;
    }
}

pub fn print_summary() {
    let Ok(tallies) = TALLIES.lock() else { return };
    for (judge, Tally { passed, excepted, failed }) in tallies.iter() {
        println!("{judge:<44} {passed:>8} passed {excepted:>5} listed {failed:>5} failed");
    }
}
