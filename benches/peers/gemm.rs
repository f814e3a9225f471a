//! Tiled products on the matrix engines.

use crate::costs::{Contest, Suite};
use crate::outside::Result;
use crate::outside::gemm::{Gemm, Language};
use crate::summary::Goal::{self, AtMost};

pub const SUITE: Suite =
    Suite { name: "GEMM", means: [Goal::None; 4], worst: [AtMost(1.15); 2], run };

fn run(contest: &mut Contest) -> Result {
    let target = contest.target;
    for language in
        [Language::OpenCl, Language::Sycl].into_iter().filter(|_| target.facts().matrix_engine)
    {
        let (name, gemm) = (format!("{language:?}"), Gemm::new(language, target)?);
        let binaries = contest.compile(&name, &gemm.spirv, &[])?;
        contest.measure(&name, &binaries, &gemm.kernel, |zebin| {
            gemm.check(zebin, genlift_emu::Options::new())
        })?;
    }
    Ok(())
}
