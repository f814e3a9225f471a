//! darktable's image filters, on made-up inputs. The `darktable` judge checks their values.

use genlift_asm::Target;
use genlift_emu::Options;
use genlift_zebin::{Kernel, Zebin};

use crate::costs::{Contest, Suite, is_wanted};
use crate::outside::tools::{self, Route};
use crate::outside::{Result, corpus, inputs};
use crate::summary::Goal::{self, AtMost};

pub const SUITE: Suite = Suite {
    name: "darktable",
    means: [AtMost(0.95), AtMost(1.0), AtMost(1.1), AtMost(1.0)],
    worst: [AtMost(2.0), Goal::None],
    run,
};

fn run(contest: &mut Contest) -> Result {
    for source in corpus::darktable()? {
        let name_of = |kernel: &Kernel| format!("{}.{}", source.name, kernel.name);
        let installed = tools::igc_under(tools::NO_WRAPPER.as_ref(), &source, Target::Dg2)?;
        let mut signatures = Zebin::parse(&installed)?.kernels;
        signatures.retain(|kernel| is_wanted(&name_of(kernel)));
        if signatures.is_empty() {
            continue;
        }
        let binaries = contest.compile(&source.name, &Route::Ocloc.spirv(&source)?, &[])?;
        for signature in &signatures {
            let (name, inputs) = (name_of(signature), inputs::made_up(signature)?);
            let run = |zebin: &Zebin| {
                Ok(inputs::emulate(zebin, &signature.name, &inputs, Options::new())?.1)
            };
            contest
                .attempt(&name, |contest| contest.measure(&name, &binaries, &signature.name, run));
        }
    }
    Ok(())
}
