//! genlift beside Intel's and Mesa's compilers. docs/performance.md has the method.
//!
//! Arguments pick sections: `time`, `code` and `scaling`. With none, all run.

mod chart;
mod code;
mod igc;
mod mesa;
#[path = "../../tests/judges/outside/mod.rs"]
#[expect(dead_code, reason = "the judges use the rest")]
mod outside;
mod scaling;
mod time;

use outside::Result;

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [flag, compiler, files @ ..] = &args[..]
        && flag == time::CHILD
    {
        return time::child_main(compiler, files);
    }
    let sections = [
        ("time", time::report as fn() -> Result),
        ("code", code::report),
        ("scaling", scaling::report),
    ];
    if let Some(unknown) = args.iter().find(|arg| sections.iter().all(|(name, _)| name != arg)) {
        return Err(format!("no section `{unknown}`: there are time, code and scaling").into());
    }
    let mut chosen =
        sections.iter().filter(|(name, _)| args.is_empty() || args.iter().any(|arg| arg == name));
    chosen.try_for_each(|(_, report)| report())
}
