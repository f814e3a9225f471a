//! What is particular to standing in for IGC.

use std::fs;
use std::process::Command;

use genlift::KernelInfo;

use super::{Builder, Machine, programs};
use crate::driver::expect;
use crate::outside::stack::Stack;
use crate::outside::{Result, corpus, tools};

pub type Judge = fn(Machine) -> Result;

pub const ALL: [(&str, Judge); 5] = [
    ("fallback", fallback),
    ("no-fallback", no_fallback),
    ("constants", constants),
    ("caches", caches),
    ("ocloc", ocloc),
];

/// The features of `features.c` that genlift refuses, and why.
const REFUSED: [(&str, &str); 2] =
    [("recursion", "recurs"), ("foreign_option", "-cl-replace-global-offsets-by-zero")];

fn fallback(machine: Machine) -> Result {
    for (feature, reason) in REFUSED {
        programs::feature(Machine { builder: Builder::Either, ..machine }, feature)?;
        let line: serde_json::Value = serde_json::from_slice(&fs::read(machine.report)?)?;
        expect(&line["reason"].to_string(), reason)?;
        if line["compiler"] != "igc" || line["milliseconds"].as_f64().is_none_or(|it| it <= 0.0) {
            return Err(format!("the report is {line}").into());
        }
    }
    Ok(())
}

fn no_fallback(machine: Machine) -> Result {
    for (feature, reason) in REFUSED {
        let log = programs::feature(machine, feature).err().ok_or("it builds")?.to_string();
        ["error: genlift: ", reason].iter().try_for_each(|part| expect(&log, part))?;
    }
    Ok(())
}

fn constants(machine: Machine) -> Result {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in"), include_str!("constants.spvasm"))?;
    let assemble = "--target-env spv1.1 in -o in.spv".split(' ');
    tools::run(Command::new("spirv-as").current_dir(&work).args(assemble))?;
    tools::run(machine.command(programs::features_program()?, &[], work.path())?.arg("constants"))
        .map(drop)
}

/// Neither compiler is served the other's binary, whichever runs first.
fn caches(machine: Machine) -> Result {
    for order in [[Builder::Igc, Builder::Either], [Builder::Either, Builder::Igc]] {
        let work = tempfile::tempdir()?;
        let cache = work.path().join("cl_cache");
        fs::create_dir(&cache)?;
        let mut binaries = Vec::new();
        for builder in order {
            // With a report, the current driver's cache would be off.
            let machine = Machine { builder, reports: false, ..machine };
            let mut command = machine.command(programs::features_program()?, &[], work.path())?;
            command
                .env("NEO_CACHE_PERSISTENT", "1")
                .env("NEO_CACHE_DIR", &cache)
                .env("cl_cache_dir", &cache);
            tools::run(command.arg("saving"))?;
            binaries.push(fs::read(work.path().join("binary"))?);
        }
        if corpus::files(&cache, &["cl_cache"])?.is_empty() {
            return Err("the driver has cached nothing".into());
        } else if binaries[0] == binaries[1] {
            return Err("one compiler's binary has stood in for the other's".into());
        }
    }
    Ok(())
}

fn ocloc(machine: Machine) -> Result {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in.cl"), "kernel void mark(global int *a) { *a = MARK; }")?;
    let device = tools::ocloc_device(machine.target.instruction_set());
    let mut command = machine.command("ocloc", &[], work.path())?;
    command
        .args("-q -output_no_suffix -output out -file in.cl -options -DMARK=3 -device".split(' '));
    tools::run(command.arg(device))?;
    let name = if machine.stack == Stack::Old { "out" } else { "out.bin" };
    expect(&KernelInfo::read(&fs::read(work.path().join(name))?)?[0].name, "mark")?;
    expect(&fs::read_to_string(machine.report)?, r#""compiler":"genlift""#)
}
