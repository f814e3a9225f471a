//! Small kernels that each show one kind of code. Their results must agree with IGC's.
//!
//! Each is `k(y, a, x, int n)`, and writes floats to `y`. A line that starts with `// options:`
//! gives OpenCL's build options.

use std::path::{Path, PathBuf};
use std::{env, fs};

use genlift_emu::Grid;

use crate::costs::{Contest, Suite, is_wanted};
use crate::launch::Argument::{Input, Int, Output};
use crate::launch::Launch;
use crate::outside::corpus::{self, Source};
use crate::outside::numbers::{Real, compare};
use crate::outside::{Result, tools::Route};
use crate::summary::Goal::{self, AtMost};

pub const SUITE: Suite =
    Suite { name: "small cases", means: [Goal::None; 4], worst: [AtMost(1.3); 2], run };

const KERNEL: &str = "k";
/// The compilers may fuse and approximate differently.
const TOLERANCE: f32 = 1e-3;

fn launch() -> Launch {
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats = || Input((0..1 << 14).map(|_| 0.125 + 0.75 * random.f32()).collect());
    let arguments = vec![Output(vec![0.0; 1 << 12]), floats(), floats(), Int(16)];
    Launch { grid: Grid::new([64, 1, 1], [32, 1, 1]), real: Real::Single, arguments }
}

fn run(contest: &mut Contest) -> Result {
    let own = || Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers/cases");
    let (folder, launch) = (env::var_os("GENLIFT_CASES").map_or_else(own, PathBuf::from), launch());
    for path in corpus::files(&std::path::absolute(folder)?, &["cl"])? {
        let (name, text) = (corpus::stem(&path), fs::read_to_string(&path)?);
        if !is_wanted(&name) || text.contains("sub_group_size(8)") && !contest.has_simd8() {
            continue;
        }
        let options = text.lines().filter_map(|line| line.strip_prefix("// options:"));
        let options = options.flat_map(str::split_whitespace).map(String::from).collect();
        let source = Source { name: name.clone(), path, options };
        contest.attempt(&name, |contest| {
            let binaries =
                contest.compile(&name, &Route::Ocloc.spirv(&source)?, &source.options)?;
            let expected = launch.run(&binaries[1], KERNEL)?.0;
            if expected.iter().all(|&value| value == 0.0) {
                return Err("it writes nothing".into());
            }
            contest.measure(&name, &binaries, KERNEL, |zebin| {
                let (found, stats) = launch.run(zebin, KERNEL)?;
                compare(&found, &expected, TOLERANCE).map(|()| stats)
            })
        });
    }
    Ok(())
}
