//! Unmodified programs and drivers, on the virtual GPU.
//!
//! Each judge also runs where nothing executes, and must fail there.

mod conformance;
mod darktable;
mod drop_in;
mod mesa;
mod piglit;
mod programs;
mod queries;

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use genlift::Target;
use libtest_mimic::Trial;

use crate::outside::stack::Stack;
use crate::outside::{Result, tools};
use crate::rays::examples::Example;
use crate::{compiler, driver, rays, textures, trial};

pub use mesa::child;

const TIME_LIMIT_SECONDS: u32 = 1800;
/// The status with which `timeout` says so.
const TIMED_OUT: i32 = 124;

/// Who compiles the kernels.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Builder {
    Igc,
    Genlift,
    /// genlift, or IGC where it refuses.
    Either,
}

/// What a program finds in place of a GPU.
#[derive(Clone, Copy)]
struct Machine<'a> {
    target: Target,
    stack: Stack,
    builder: Builder,
    /// Otherwise the drivers take commands and execute none.
    executes: bool,
    is_strict: bool,
    /// Where genlift says what it has built, if it `reports`.
    report: &'a Path,
    reports: bool,
    seconds: u32,
}

impl<'a> Machine<'a> {
    fn new(target: Target, report: &'a Path) -> Self {
        let (stack, builder) = (Stack::of(target.instruction_set())[0], Builder::Igc);
        Self {
            target,
            stack,
            builder,
            executes: true,
            is_strict: true,
            report,
            reports: true,
            seconds: TIME_LIMIT_SECONDS,
        }
    }

    /// `program` sees only Intel's drivers, and keeps its files in `work`.
    fn command(self, program: impl AsRef<OsStr>, flags: &[&str], work: &Path) -> Result<Command> {
        let mut command = Command::new("timeout");
        command.args([&self.seconds.to_string(), env!("CARGO_BIN_EXE_genlift"), "exec"]);
        command
            .args(["--virtual", self.target.name()])
            .args(self.is_strict.then_some("--strict"))
            .args(flags);
        command.args(match self.builder {
            Builder::Igc => &["--compiler", "igc"][..],
            Builder::Genlift => &["--no-fallback"],
            Builder::Either => &[],
        });
        if self.builder != Builder::Igc && self.reports {
            command.arg("--report").arg(self.report);
        }
        command.arg("--").arg(self.stack.launcher()?).arg(program).current_dir(work);
        let beside_the_test = env::current_exe()?.with_file_name("").into();
        command
            .env("GENLIFT_LIBRARIES", env::var_os("GENLIFT_LIBRARIES").unwrap_or(beside_the_test));
        command
            .env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/intel.icd")
            .env("NEO_CACHE_PERSISTENT", "0");
        if !self.executes {
            // The driver's capture mode, and Mesa's.
            driver::capturing(&mut command, self.target.name(), work).env("INTEL_NO_HW", "1");
            // A result that is never written could otherwise hold a freed copy of the right one.
            command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165");
        }
        Ok(command)
    }

    /// What a program prints, if it succeeds.
    fn run(self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<String> {
        let work = tempfile::tempdir()?;
        tools::run(self.command(program, &[], work.path())?.args(arguments))
    }
}

/// How the judges' own comparisons fail. A crash or a missing driver would show nothing.
const MISMATCHES: [&str; 12] = [
    ": values[i] ==",
    ": found[i] ==",
    ": results[i] ==",
    ": clFinish(queue) != CL_SUCCESS",
    " is not in:",
    " wrong; work-item ",
    " ... FAILED",
    "y is [",
    "kernel self-test failed",
    " of CLBlast's tests fail",
    " differ",
    "the runner says that it fails",
];

/// Has `judge` pass on the virtual GPU, and fail where nothing executes.
fn with_control(target: Target, judge: impl Fn(Machine) -> Result) -> Result {
    let machine = Machine::new(target, Path::new(""));
    judge(machine)?;
    // Later drivers crash in capture mode, so their targets' control is DG2's.
    let target = if machine.stack == Stack::Old { target } else { Target::Dg2 };
    match judge(Machine { executes: false, ..Machine::new(target, machine.report) }) {
        Ok(()) => Err("it passes even where nothing executes".into()),
        Err(error) if MISMATCHES.iter().any(|it| error.to_string().contains(it)) => Ok(()),
        Err(error) => {
            Err(format!("where nothing executes, it fails for another reason: {error}").into())
        }
    }
}

/// Has `judge` pass with genlift for the compiler, which must have been asked.
fn with_genlift(target: Target, stack: Stack, judge: impl Fn(Machine) -> Result) -> Result {
    let report = tempfile::NamedTempFile::new()?;
    judge(Machine { stack, builder: Builder::Genlift, ..Machine::new(target, report.path()) })?;
    driver::expect(&std::fs::read_to_string(report)?, r#""compiler":"genlift""#)
}

/// Each with how rare it is in the default sample.
const APPLICATIONS: [(&str, u64, drop_in::Judge); 6] = [
    ("darktable", 2, darktable::develop),
    ("hashcat", 4, programs::hashcat),
    ("clblast", 1 << 10, programs::clblast),
    ("ffmpeg", 2, programs::ffmpeg),
    ("dpnp-opencl", 1 << 10, |it| programs::dpnp(it, "opencl")),
    ("dpnp-level-zero", 1 << 10, |it| programs::dpnp(it, "level_zero")),
];

fn drop_in_trials(target: Target, stack: Stack) -> Vec<Trial> {
    let (kind, mut trials) = (format!("drop-in::{}", stack.name()), Vec::new());
    let name = |name: &str| format!("{target}::{name}");
    let rarity =
        if target == Target::Dg2 { 1 } else { 4 * compiler::rarity(target.instruction_set()) };
    for feature in programs::FEATURES {
        let judge = move |it: Machine| programs::feature(it, feature);
        trials.push(trial(&kind, &name(feature), rarity, move |_| {
            with_genlift(target, stack, judge)
        }));
    }
    for (application, one_in, judge) in APPLICATIONS {
        let run = move |_: &str| with_genlift(target, stack, judge);
        trials.push(trial(&kind, &name(application), one_in * rarity, run));
    }
    for (case, judge) in drop_in::ALL {
        trials.push(trial(&kind, &name(case), rarity, move |_| {
            let report = tempfile::NamedTempFile::new()?;
            judge(Machine {
                stack,
                builder: Builder::Genlift,
                ..Machine::new(target, report.path())
            })
        }));
    }
    trials
}

pub fn trials(files: &[Arc<crate::piglit::File>]) -> Result<Vec<Trial>> {
    let mut trials = conformance::trials()?;
    trials.push(trial("virtual::genlift", "arl-s::selftest", 1, |_| {
        let (machine, work) = (Machine::new(Target::Mtl, Path::new("")), tempfile::tempdir()?);
        let mut command = machine.command("env", &[], work.path())?;
        command.arg("GENLIFT_VIRTUAL=arl-s").arg(machine.stack.launcher()?);
        driver::expect(
            &tools::run(command.args([env!("CARGO_BIN_EXE_genlift"), "selftest"]))?,
            "0x7d67",
        )
    }));
    // DG2's other trials have the old driver.
    let current = |judge: fn(Machine) -> Result| {
        move |_: &str| {
            judge(Machine { stack: Stack::Current, ..Machine::new(Target::Dg2, Path::new("")) })
        }
    };
    trials.push(trial("virtual::genlift", "dg2-current::runtime", 1, current(programs::runtime)));
    // Where nothing executes, Mesa cannot allocate their stacks. Their pictures start black.
    for example in Example::ALL {
        let judge = move |_: &str| mesa::trace(Machine::new(Target::Dg2, Path::new("")), example);
        trials.push(trial("virtual::mesa", &format!("dg2::rays::{example:?}"), 1, judge));
    }
    for target in rays::targets() {
        let judge = move |_: &str| with_genlift(target, Stack::Current, queries::check);
        trials.push(trial(
            "drop-in::current",
            &format!("{target}::queries"),
            rays::rarity(target),
            judge,
        ));
    }
    for &target in Target::ALL {
        for &stack in Stack::of(target.instruction_set()) {
            trials.extend(drop_in_trials(target, stack));
        }
        let mut add =
            |kind: &str, name: &str, one_in: u64, judge: Box<dyn Fn(Machine) -> Result + Send>| {
                // The target is part of the name that is sampled, so the two share a corpus.
                let (kind, name) = (format!("virtual::{kind}"), format!("{target}::{name}"));
                trials.push(trial(
                    &kind,
                    &name,
                    one_in * compiler::rarity(target.instruction_set()),
                    move |_| with_control(target, judge),
                ));
            };
        for feature in programs::FEATURES {
            add("opencl", feature, 1, Box::new(move |it| programs::feature(it, feature)));
        }
        for fault in programs::FAULTS {
            add("fault", fault.0, 1, Box::new(move |it| programs::fault(it, fault)));
        }
        add("genlift", "selftest", 1, Box::new(programs::selftest));
        add("genlift", "runtime", 1, Box::new(programs::runtime));
        add("genlift", "network", 1, Box::new(|it| programs::client(it, "network")));
        add("genlift", "vello", 1, Box::new(|it| programs::client(it, "vello")));
        add("genlift", "level-zero", 1, Box::new(programs::level_zero));
        for (name, one_in, judge) in APPLICATIONS {
            add("application", name, one_in, Box::new(judge));
        }
        // Debian 12's Mesa knows no later target.
        let has_mesa = Stack::Old.knows(target.instruction_set());
        for (index, case) in textures::CASES.iter().enumerate().filter(|_| has_mesa) {
            let name = format!("sampler{}: {}", case.0, case.1);
            add("mesa", &name, 2, Box::new(move |it| mesa::sample(it, index)));
        }
        for file in files.iter().filter(|file| piglit::has_cases(target, file)).cloned() {
            let (name, one_in) =
                (file.source.name.clone(), if file.is_generated { 64 } else { 16 });
            add("piglit", &name, one_in, Box::new(move |it| piglit::run(it, &file)));
        }
    }
    Ok(trials)
}
