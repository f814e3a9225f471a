//! Unmodified programs and drivers, on the virtual GPU.
//!
//! Each judge also runs where nothing executes, and must fail there.

mod darktable;
mod mesa;
mod piglit;
mod programs;

use std::env;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use genlift::Target;
use libtest_mimic::Trial;

use crate::outside::{Result, tools};
use crate::{driver, textures, trial};

pub use mesa::child;

const TIME_LIMIT_SECONDS: &str = "1800";

/// What a program finds in place of a GPU.
#[derive(Clone, Copy)]
struct Machine {
    target: Target,
    /// Otherwise the drivers take commands and execute none.
    executes: bool,
}

impl Machine {
    /// `program` sees only Intel's drivers, and keeps its files in `work`.
    fn command(self, program: impl AsRef<OsStr>, flags: &[&str], work: &Path) -> Result<Command> {
        let (own, target) = (env::current_exe()?, self.target.name());
        let mut command = Command::new("timeout");
        command.args([TIME_LIMIT_SECONDS, env!("CARGO_BIN_EXE_genlift"), "exec"]);
        command.args(["--virtual", target, "--compiler", "igc", "--strict"]).args(flags);
        // Later drivers crash in capture mode, so a control takes the installed one.
        let wrapper =
            if self.executes { tools::wrapper("driver") } else { tools::NO_WRAPPER.into() };
        command.arg("--").arg(wrapper).arg(program).current_dir(work);
        command.env("GENLIFT_LIBRARIES", own.parent().ok_or("the test is in no folder")?);
        command.env("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/intel.icd");
        if !self.executes {
            // The driver's capture mode, and Mesa's.
            driver::capturing(&mut command, target, work).env("INTEL_NO_HW", "1");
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
    judge(Machine { target, executes: true })?;
    match judge(Machine { target, executes: false }) {
        Ok(()) => Err("it passes even where nothing executes".into()),
        Err(error) if MISMATCHES.iter().any(|it| error.to_string().contains(it)) => Ok(()),
        Err(error) => {
            Err(format!("where nothing executes, it fails for another reason: {error}").into())
        }
    }
}

pub fn trials(files: &[Arc<crate::piglit::File>]) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &target in Target::ALL {
        let mut add =
            |kind: &str, name: &str, one_in, judge: Box<dyn Fn(Machine) -> Result + Send>| {
                // The target is part of the name that is sampled, so the two share a corpus.
                let (kind, name) = (format!("virtual::{kind}"), format!("{target}::{name}"));
                trials.push(trial(&kind, &name, one_in, move |_| with_control(target, judge)));
            };
        for feature in programs::FEATURES {
            add("opencl", feature, 1, Box::new(move |it| programs::feature(it, feature)));
        }
        for fault in programs::FAULTS {
            add("fault", fault.0, 1, Box::new(move |it| programs::fault(it, fault)));
        }
        add("genlift", "selftest", 1, Box::new(programs::selftest));
        add("genlift", "runtime", 1, Box::new(programs::runtime));
        add("genlift", "level-zero", 1, Box::new(programs::level_zero));
        add("application", "darktable", 2, Box::new(darktable::develop));
        add("application", "hashcat", 4, Box::new(programs::hashcat));
        add("application", "clblast", 1 << 10, Box::new(programs::clblast));
        for (index, case) in textures::CASES.iter().enumerate() {
            let name = format!("sampler{}: {}", case.0, case.1);
            add("mesa", &name, 2, Box::new(move |it| mesa::sample(it, index)));
        }
        for file in files.iter().filter(|file| piglit::has_cases(target, file)).cloned() {
            let (name, one_in) =
                (file.source.name.clone(), if file.is_generated { 64 } else { 16 });
            add("piglit", &name, one_in, Box::new(move |it| piglit::run(it, &file)));
        }
    }
    trials
}
