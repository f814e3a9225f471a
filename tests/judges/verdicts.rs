//! The tally of cases, and the lists of those that are known to fail.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::outside::Result;

/// Lines of `judge | file | case | failure | reason`, in which `*` stands for any text.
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

/// The failure that a case is listed with.
fn expected_failure(subject: [&str; 3]) -> Result<Option<&'static str>> {
    let lines =
        EXCEPTIONS.iter().flat_map(|list| list.lines()).filter(|line| !line.starts_with('#'));
    for line in lines {
        let fields: Vec<_> = line.split('|').map(str::trim).collect();
        let [judge, file, case, failure, reason] = fields[..] else {
            return Err(format!("an exception needs five fields: {line}").into());
        };
        if reason.is_empty() || !failure.contains(char::is_alphabetic) {
            return Err(format!("an exception must name its failure and reason: {line}").into());
        }
        if [judge, file, case].iter().zip(subject).all(|(pattern, text)| matches(pattern, text)) {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

pub fn is_listed(subject: [&str; 3]) -> bool {
    matches!(expected_failure(subject), Ok(Some(_)))
}

/// Everything that went wrong in a case, each with the circumstances of its run. A case goes on
/// after a failure, so that a listed one cannot hide another.
#[derive(Default)]
pub struct Failures(Vec<(String, String)>);

impl Failures {
    pub fn note(&mut self, circumstances: &str, outcome: Result) {
        self.0.extend(outcome.err().map(|error| (circumstances.into(), error.to_string())));
    }

    /// What is wrong with a case that should fail as `expected` says, and in no other way.
    fn problem(&self, expected: Option<&str>) -> Option<String> {
        if self.0.is_empty() {
            return expected.map(|_| "passes, so take it off the list".into());
        }
        // A pattern that names the circumstances excuses a failure only under them.
        let is_listed = |(circumstances, failure): &(String, String)| {
            expected.is_some_and(|pattern| {
                matches(pattern, failure) || matches(pattern, &format!("{circumstances}{failure}"))
            })
        };
        let mut surprises = self.0.iter().filter(|failure| !is_listed(failure));
        let (circumstances, failure) = surprises.next()?;
        let mut problem = format!("{circumstances}{failure}");
        if let more @ 1.. = surprises.count() {
            problem += &format!(" (and {more} more)");
        }
        problem.extend(expected.map(|pattern| format!(", but it is listed with `{pattern}`")));
        Some(problem)
    }
}

impl From<Result> for Failures {
    fn from(outcome: Result) -> Self {
        let mut failures = Self::default();
        failures.note("", outcome);
        failures
    }
}

/// Counts a file's cases. It fails if one fails in a way that is not listed, or passes and is
/// listed, so that a list can only shrink.
pub fn record(judge: &str, file: &str, cases: Vec<(String, impl Into<Failures>)>) -> Result {
    let mut tallies = TALLIES.lock().map_err(|error| error.to_string())?;
    let tally = tallies.entry(judge.into()).or_default();
    let (mut problems, total) = (Vec::new(), cases.len());
    for (case, failures) in cases {
        let expected = expected_failure([judge, file, &case])?;
        match failures.into().problem(expected) {
            Some(problem) => problems.push(format!("{case}: {problem}")),
            None if expected.is_some() => tally.excepted += 1,
            None => tally.passed += 1,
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

/// The negative control: a listed case passes its trial only by failing as it is listed.
pub fn control() -> Result {
    let listed = Some("cannot dispatch: *");
    let cases: [(&[&str], _, _); 6] = [
        (&[], None, true),
        (&["cannot dispatch: too large"], listed, true),
        (&["cannot dispatch: too large"], None, false),
        (&[], listed, false),
        (&["a wrong value"], listed, false),
        (&["cannot dispatch: too large", "a wrong value"], listed, false),
    ];
    for (messages, expected, is_accepted) in cases {
        let mut failures = Failures::default();
        messages.iter().for_each(|&message| failures.note("", Err(message.into())));
        if failures.problem(expected).is_none() != is_accepted {
            return Err(format!("{messages:?} is misjudged against {expected:?}").into());
        }
    }
    for (mode, is_accepted) in [("harsh: ", true), ("", false)] {
        let mut failures = Failures::default();
        failures.note(mode, Err("a wrong value".into()));
        if failures.problem(Some("harsh: a wrong *")).is_none() != is_accepted {
            return Err(format!("a failure in mode `{mode}` is misjudged").into());
        }
    }
    Ok(())
}
