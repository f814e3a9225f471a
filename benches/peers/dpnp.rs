//! dpnp's SYCL kernels. Both compilers' results must be numpy's.

use genlift_emu::Options;

use crate::costs::{Contest, Suite, is_wanted};
use crate::outside::{Result, dpnp, sycl};
use crate::summary::Goal::{self, AtMost};

pub const SUITE: Suite = Suite {
    name: "dpnp",
    means: [AtMost(1.05), AtMost(1.15), Goal::None, Goal::None],
    worst: [AtMost(1.4), Goal::None],
    run,
};

fn run(contest: &mut Contest) -> Result {
    let images = sycl::dpnp()?;
    // IGC refuses doubles on these targets.
    for case in dpnp::cases()?.iter().filter(|case| !case.kernel.contains("double")) {
        let (name, image) = (case.name(), case.image(&images)?);
        if is_wanted(name) {
            contest.attempt(name, |contest| {
                let binaries = contest.compile(name, &image.path, &[])?;
                contest.measure(name, &binaries, &image.kernel, |it| case.run(it, Options::new()))
            });
        }
    }
    Ok(())
}
