//! Runs a check under libFuzzer, or on seeded bytes.

use crate::Failure;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

/// The most bytes in a seeded input.
const MAX_INPUT: usize = 4096;
/// How many smaller inputs to try after a failure.
const SHRINK_ATTEMPTS: usize = 1500;
/// Under libFuzzer, the tally is printed after so many inputs.
const REPORT_INTERVAL: u64 = 2000;

/// What became of an input that found no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It was checked in full.
    Passed,
    /// It was invalid or too costly, so it proves nothing.
    Discarded,
}

/// A target. Its failure is the text of a test that reproduces the fault.
pub type Check = fn(&[u8]) -> Result<Verdict, Failure>;

/// How many inputs were tried, and how many of them were discarded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// All inputs.
    pub cases: u64,
    /// Those that proved nothing.
    pub discarded: u64,
}

impl Tally {
    fn count(&mut self, verdict: Verdict) {
        self.cases += 1;
        self.discarded += u64::from(verdict == Verdict::Discarded);
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let share = 100.0 * self.discarded as f64 / self.cases.max(1) as f64;
        write!(f, "{} cases, {} discarded ({share:.1}%)", self.cases, self.discarded)
    }
}

/// Checks the input of each seed. A failure is shrunk before it is reported.
pub fn run_seeded(check: Check, seeds: Range<u64>) -> Result<Tally, Failure> {
    let mut tally = Tally::default();
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = vec![0; random.usize(..MAX_INPUT)];
        random.fill(&mut input);
        match without_panic(|| check(&input)) {
            Ok(verdict) => tally.count(verdict),
            Err(failure) => {
                // Shrinking can take minutes.
                eprintln!(
                    "shrinking seed {seed}: {}",
                    failure.to_string().lines().next().unwrap_or("")
                );
                return Err(format!("seed {seed}:\n{}", shrink(check, input, failure)).into());
            }
        }
    }
    Ok(tally)
}

/// Turns a panic into a failure, so that it can be shrunk and reported like any other.
pub(crate) fn without_panic<T>(run: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    std::panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("a panic".into()))
}

/// Drops and zeroes ever smaller runs of bytes, and keeps each change that gives a shorter report.
fn shrink(check: Check, mut input: Vec<u8>, mut failure: Failure) -> Failure {
    let mut attempts = 0..SHRINK_ATTEMPTS;
    let mut run = input.len().next_power_of_two();
    while run > 0 {
        for start in (0..input.len()).step_by(run).rev() {
            let range = start..input.len().min(start + run);
            let (mut dropped, mut zeroed) = (input.clone(), input.clone());
            dropped.drain(range.clone());
            zeroed[range].fill(0);
            let mut candidates = [dropped, zeroed]
                .into_iter()
                .filter(|candidate| *candidate != input)
                .zip(&mut attempts);
            let smaller = candidates.find_map(|(candidate, _)| {
                let again = without_panic(|| check(&candidate)).err()?;
                (again.to_string().len() <= failure.to_string().len()).then_some((candidate, again))
            });
            if let Some(smaller) = smaller {
                (input, failure) = smaller;
            }
        }
        run /= 2;
    }
    failure
}

/// A target's `main` outside `cargo fuzz`. Its arguments are a number of cases and a first seed.
pub fn seeded_main(check: Check) -> ExitCode {
    let run = || {
        let numbers =
            std::env::args().skip(1).map(|arg| arg.parse()).collect::<Result<Vec<u64>, _>>()?;
        let (count, first) = (numbers.first().unwrap_or(&1000), numbers.get(1).unwrap_or(&0));
        run_seeded(check, *first..first.saturating_add(*count))
    };
    match run() {
        Ok(tally) => println!("{tally}"),
        Err(failure) => {
            println!("{failure}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

/// Checks one of libFuzzer's inputs, and aborts on a failure so that it saves the input.
pub fn under_libfuzzer(check: Check, input: &[u8]) {
    static TALLY: Mutex<Tally> = Mutex::new(Tally { cases: 0, discarded: 0 });
    let verdict = check(input).unwrap_or_else(|failure| {
        eprintln!("{failure}");
        std::process::abort()
    });
    let mut tally = TALLY.lock().unwrap_or_else(PoisonError::into_inner);
    tally.count(verdict);
    if tally.cases.is_multiple_of(REPORT_INTERVAL) {
        eprintln!("{tally}");
    }
}

/// Makes a binary of a [`Check`]: a libFuzzer target under `cargo fuzz`, else a seeded run.
#[macro_export]
macro_rules! target {
    ($check:expr) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $crate::under_libfuzzer($check, input));

        #[cfg(not(fuzzing))]
        fn main() -> std::process::ExitCode {
            $crate::seeded_main($check)
        }
    };
}
