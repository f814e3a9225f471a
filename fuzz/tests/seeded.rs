//! A few seconds of each target, on fixed seeds.

use genlift_fuzz::{Check, run_seeded};

/// Fails on a fault, and also if more than `discard_percent` of the cases prove nothing.
#[cfg(test)]
fn run(check: Check, cases: u64, discard_percent: u64) {
    let tally = run_seeded(check, 0..cases).unwrap_or_else(|failure| panic!("{failure}"));
    println!("{tally}");
    assert!(100 * tally.discarded <= discard_percent * tally.cases, "{tally}");
}

#[test]
fn differential() {
    run(genlift_fuzz::differential::check, 60, 1);
}

#[test]
fn passes() {
    run(genlift_fuzz::passes::check, 100, 1);
}

#[test]
fn encoding() {
    run(genlift_fuzz::encoding::check, 300, 3);
}

#[test]
fn zebin() {
    run(genlift_fuzz::zebin::check, 300, 3);
}

#[test]
fn shader() {
    run(genlift_fuzz::shader::check, 12, 0);
}

#[test]
fn sampling() {
    run(genlift_fuzz::sampling::check, 20, 0);
}

#[test]
fn spirv() {
    run(genlift_fuzz::spirv::check, 300, 45);
}
