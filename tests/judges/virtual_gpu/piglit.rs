//! piglit's own runner, which must pass what IGC's binaries pass on the emulator's loader.

use genlift::Target;

use super::Machine;
use crate::outside::{Result, corpus};
use crate::piglit::{File, Section, errata};
use crate::verdicts;

/// These pass where nothing executes.
const SHOW_NOTHING: [&str; 2] = ["builtin-float-mad-1.0", "gegl-rgb-gamma-u8-to-ragabaf"];

fn name(case: &Section) -> &str {
    case.get("name").unwrap_or_default()
}

fn cases(target: Target, file: &File) -> impl Iterator<Item = &Section> {
    let judge = format!("{}::igc-{target}", if file.is_generated { "generated" } else { "piglit" });
    file.cases.iter().filter(move |case| {
        !verdicts::is_listed([&judge, &file.source.name, name(case)])
            && !errata::is_corrected(case.get("kernel_name").unwrap_or_default())
    })
}

pub fn has_cases(target: Target, file: &File) -> bool {
    // The runner skips these: the driver has no doubles, and names 1.2 as its OpenCL C.
    let is_skipped = file.needs_fp64() || file.config.get("clc_version_min") == Some("20");
    !is_skipped
        && !SHOW_NOTHING.contains(&&*file.source.name)
        && cases(target, file).next().is_some()
}

pub fn run(machine: Machine, file: &File) -> Result {
    let (tester, work) = (corpus::piglit_tester()?, tempfile::tempdir()?);
    let mut command = machine.command(tester.join("bin/cl-program-tester"), &[], work.path())?;
    let output = command.env("LD_LIBRARY_PATH", tester.join("lib")).arg(&file.path).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let outcome = |case| -> Result {
        // A file with one case has only a result of its own.
        let key = if file.cases.len() == 1 {
            "\"result\"".into()
        } else {
            format!("\"{}\" ", name(case))
        };
        let verdict =
            ["pass", "fail"].into_iter().find(|it| printed.contains(&format!("{key}: \"{it}\"")));
        match verdict {
            Some("pass") => Ok(()),
            Some(_) => Err("the runner says that it fails".into()),
            None => {
                Err(format!("no verdict:\n{:.600}", String::from_utf8_lossy(&output.stderr)).into())
            }
        }
    };
    if !machine.executes {
        return cases(machine.target, file).try_for_each(outcome);
    }
    let outcomes = cases(machine.target, file).map(|case| (name(case).into(), outcome(case)));
    verdicts::record(
        &format!("virtual::piglit::{}", machine.target),
        &file.source.name,
        outcomes.collect(),
    )
}
