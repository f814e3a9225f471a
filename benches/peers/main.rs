//! genlift beside Intel's and Mesa's compilers. docs/benchmarks.md has the method.
//!
//! Arguments pick among `SECTIONS`. With none, all run.

mod builds;
mod cases;
mod chart;
mod child;
mod clblast;
mod costs;
mod darktable;
mod dispatch;
mod dpnp;
mod emulator;
mod gemm;
mod igc;
mod launch;
mod llama;
mod mesa;
#[path = "../../tests/judges/outside/mod.rs"]
#[expect(dead_code, reason = "the judges use the rest")]
mod outside;
mod parallel;
mod queries;
mod scaling;
mod summary;
mod time;

use outside::Result;
use summary::Summary;

type Section = fn(&mut Summary) -> Result;

const SECTIONS: [(&str, Section); 13] = [
    ("time", time::report),
    ("darktable", |summary| darktable::SUITE.report(summary)),
    ("clblast", |summary| clblast::SUITE.report(summary)),
    ("dpnp", |summary| dpnp::SUITE.report(summary)),
    ("cases", |summary| cases::SUITE.report(summary)),
    ("gemm", |summary| gemm::SUITE.report(summary)),
    ("queries", |summary| queries::SUITE.report(summary)),
    ("llama", llama::report),
    ("scaling", scaling::report),
    ("parallel", parallel::report),
    ("builds", builds::report),
    ("dispatch", dispatch::report),
    ("emulator", emulator::report),
];

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    match &args[..] {
        [flag, compiler, inputs @ ..] if flag == child::FLAG => {
            return child::main(compiler, inputs);
        }
        [flag, file, constants @ ..] if flag == child::LISTING_FLAG => {
            return child::listing_main(file, constants);
        }
        [flag, file] if flag == scaling::FLAG => return scaling::child_main(file),
        [flag] if flag == dispatch::FLAG => return dispatch::child_main(),
        _ => {}
    }
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = args.iter().find(|arg| !names.contains(&arg.as_str())) {
        return Err(format!("no section `{unknown}`: there are {}", names.join(", ")).into());
    }
    let mut summary = Summary::default();
    for (name, report) in SECTIONS {
        if args.is_empty() || args.iter().any(|arg| arg == name) {
            report(&mut summary)?;
        }
    }
    summary.print();
    Ok(())
}
