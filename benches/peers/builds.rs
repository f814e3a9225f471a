//! The time that unmodified programs spend building their kernels, with genlift in IGC's place and
//! without.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::outside::stack::Stack;
use crate::outside::{Result, raw_picture, tools, workloads};
use crate::summary::{Goal, Summary};

const STOPWATCH: &str = include_str!("stopwatch.c");

/// What a program gives the driver.
#[derive(Clone, Copy)]
enum Input {
    Source,
    Spirv,
}

type Arguments = fn(&mut Command, Stack, &Path) -> Result;

const PROGRAMS: [(&str, &str, Input, Arguments); 5] = [
    ("darktable", "darktable-cli", Input::Source, |it, _, work| {
        raw_picture::export(it, work, "out.ppm")
    }),
    ("hashcat", "hashcat", Input::Source, |it, _, work| workloads::hashcat(it, work)),
    ("CLBlast's GEMV", "clblast_test_xgemv", Input::Source, |it, _, _| {
        it.arg("-q");
        Ok(())
    }),
    ("ffmpeg", "ffmpeg", Input::Source, |it, _, _| {
        workloads::ffmpeg(it, workloads::FILTERS[3].0);
        Ok(())
    }),
    ("dpnp", "python3", Input::Spirv, |it, stack, _| {
        // Its own loader of OpenCL takes no layers.
        workloads::dpnp(
            it.env("LD_PRELOAD", "/usr/lib/x86_64-linux-gnu/libOpenCL.so.1"),
            stack,
            "opencl",
        )
    }),
];

/// Milliseconds in the driver's calls that build, and those of them in the compiler of SPIR-V.
fn time(stack: Stack, compiler: &str, program: &OsStr, arguments: Arguments) -> Result<[f64; 2]> {
    let layer = tools::cached("cc", ("stopwatch", "so"), STOPWATCH, |work| {
        fs::write(work.join("in.c"), STOPWATCH)?;
        tools::run(
            Command::new("cc").current_dir(work).args("-shared -fPIC in.c -o out".split(' ')),
        )
        .map(drop)
    })?;
    let (work, mut command) = (tempfile::tempdir()?, Command::new(env!("CARGO_BIN_EXE_genlift")));
    command.args(["exec", "--virtual", "dg2", "--report", "report", "--compiler", compiler]);
    command.args((compiler == "genlift").then_some("--no-fallback"));
    command.arg("--").arg(stack.launcher()?).arg(program).current_dir(&work);
    command.env("GENLIFT_LIBRARIES", env::current_exe()?.with_file_name(""));
    command.env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/intel.icd").env("OPENCL_LAYERS", layer);
    arguments(&mut command, stack, work.path())?;
    tools::run(&mut command)?;
    let (mut total, mut back_end) = (0.0, 0.0);
    for line in fs::read_to_string(work.path().join("builds"))?.lines() {
        total += line.parse::<f64>()?;
    }
    for line in fs::read_to_string(work.path().join("report"))?.lines() {
        let line: serde_json::Value = serde_json::from_str(line)?;
        back_end += line["milliseconds"].as_f64().ok_or("the report has no time")?;
    }
    Ok([total, back_end])
}

pub fn report(summary: &mut Summary) -> Result {
    println!(
        "\n| Program | Driver | Building with IGC, ms | In IGC | With genlift | In genlift |\n|---|---|---|---|---|---|"
    );
    for (name, program, input, arguments) in PROGRAMS {
        if !crate::costs::is_wanted(name) {
            continue;
        }
        let program = if program == "python3" { workloads::python()? } else { program.into() };
        for stack in [Stack::Old, Stack::Current] {
            let [igc, in_igc] = time(stack, "igc", program.as_ref(), arguments)?;
            let [own, in_own] = time(stack, "genlift", program.as_ref(), arguments)?;
            let driver = stack.name();
            println!("| {name} | {driver} | {igc:.0} | {in_igc:.0} | {own:.0} | {in_own:.0} |");
            let (from, goal) = match input {
                Input::Source => ("OpenCL C", Goal::None),
                Input::Spirv => ("SPIR-V", Goal::AtLeast(15.0)),
            };
            summary.add(
                &format!("Speed of {name}'s builds from {from}, {driver} driver"),
                Some(igc / own),
                goal,
            );
        }
    }
    Ok(())
}
