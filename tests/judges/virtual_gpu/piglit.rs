//! piglit's own runner, which must pass what IGC's binaries pass on the emulator's loader.

use genlift::Target;

use super::Machine;
use crate::outside::{Result, corpus};
use crate::piglit::{File, Section, errata};
use crate::verdicts;

fn name(case: &Section) -> &str {
    case.get("name").unwrap_or_default()
}

fn cases(target: Target, file: &File) -> impl Iterator<Item = &Section> {
    let judge = format!("{}::igc-{target}", if file.is_generated { "generated" } else { "piglit" });
    file.cases.iter().filter(move |case| {
        !file.needs_fp64()
            && !verdicts::is_listed([&judge, &file.source.name, name(case)])
            && !errata::is_corrected(case.get("kernel_name").unwrap_or_default())
    })
}

pub fn has_cases(target: Target, file: &File) -> bool {
    cases(target, file).next().is_some()
}

pub fn run(machine: Machine, file: &File) -> Result {
    let (tester, work) = (corpus::piglit_tester()?, tempfile::tempdir()?);
    let mut command = machine.command(tester.join("bin/cl-program-tester"), &[], work.path())?;
    let output = command.env("LD_LIBRARY_PATH", tester.join("lib")).arg(&file.path).output()?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let has_passed = |case: &&Section| printed.contains(&format!("\"{}\" : \"pass\"", name(case)));
    let (passed, failed): (Vec<_>, Vec<_>) = cases(machine.target, file).partition(has_passed);
    if let [first, ..] = failed[..] {
        let (count, errors) = (failed.len(), String::from_utf8_lossy(&output.stderr));
        return Err(
            format!("{count} cases do not pass, as `{}`:\n{errors:.600}", name(first)).into()
        );
    }
    verdicts::count(&format!("virtual::piglit::{}", machine.target), passed.len());
    Ok(())
}
