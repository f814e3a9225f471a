//! Khronos's OpenCL conformance suite, from the build folder that `GENLIFT_CTS` names.
//!
//! A test that does not pass with genlift is run with IGC too, and counts only if it passes there.

use std::path::{Path, PathBuf};
use std::{env, fs};

use genlift::Target;
use libtest_mimic::Trial;

use super::{Builder, Machine};
use crate::outside::{Result, tools};
use crate::{trial, verdicts};

const DEFAULT_SECONDS: u32 = 600;

struct Suite {
    name: &'static str,
    program: &'static str,
    /// Its quick mode.
    flags: &'static str,
    /// The flag that has it list its tests, and the text after which they come.
    listing: Option<(&'static str, &'static str)>,
}

const fn plain(name: &'static str, program: &'static str) -> Suite {
    Suite { name, program, flags: "", listing: Some(("-h", "Test names")) }
}

const IMAGES: &str = "images/kernel_read_write/test_image_streams";

const SUITES: [Suite; 23] = [
    plain("basic", "basic/test_basic"),
    plain("compiler", "compiler/test_compiler"),
    plain("commonfns", "commonfns/test_commonfns"),
    plain("geometrics", "geometrics/test_geometrics"),
    plain("relationals", "relationals/test_relationals"),
    plain("integer_ops", "integer_ops/test_integer_ops"),
    Suite {
        name: "conversions",
        program: "conversions/test_conversions",
        flags: "-w -[4096] -1",
        listing: None,
    },
    Suite {
        name: "half",
        program: "half/test_half",
        flags: "-w -[4096]",
        listing: Some(("-h", "Help")),
    },
    Suite {
        name: "math_brute_force",
        program: "math_brute_force/test_bruteforce",
        flags: "-w -[512] -1",
        listing: Some(("-p", "names:")),
    },
    Suite { flags: "-w -[4096]", ..plain("select", "select/test_select") },
    plain("vectors", "vectors/test_vectors"),
    plain("atomics", "atomics/test_atomics"),
    plain("c11_atomics", "c11_atomics/test_c11_atomics"),
    plain("generic_address_space", "generic_address_space/test_generic_address_space"),
    plain("non_uniform_work_group", "non_uniform_work_group/test_non_uniform_work_group"),
    plain("subgroups", "subgroups/test_subgroups"),
    plain("workgroups", "workgroups/test_workgroups"),
    Suite { listing: Some(("-h", "help")), ..plain("printf", "printf/test_printf") },
    Suite {
        flags: "--spirv-binaries-path spirv_bin",
        ..plain("spirv_new", "spirv_new/test_spirv_new")
    },
    plain("SVM", "SVM/test_svm"),
    Suite { flags: "read CL_RGBA CL_UNORM_INT8", ..plain("image_reads", IMAGES) },
    Suite { flags: "write CL_RGBA", ..plain("image_writes", IMAGES) },
    Suite {
        flags: "CL_RGBA",
        ..plain("samplerless_reads", "images/samplerlessReads/test_samplerless_reads")
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Passed,
    Skipped,
    Failed,
    TooSlow,
}

/// As in `char_sat_rte_float`.
fn conversions() -> Vec<String> {
    const TYPES: [&str; 9] =
        ["uchar", "char", "ushort", "short", "uint", "int", "float", "ulong", "long"];
    let mut names = Vec::new();
    for (to, from) in TYPES.into_iter().flat_map(|to| TYPES.map(|from| (to, from))) {
        for saturation in &["", "_sat"][..if to == "float" { 1 } else { 2 }] {
            // Between integers the rounding means nothing.
            let roundings = if to == "float" || from == "float" { 5 } else { 1 };
            let name = |rounding| format!("{to}{saturation}{rounding}_{from}");
            names.extend(["", "_rte", "_rtp", "_rtn", "_rtz"][..roundings].iter().map(name));
        }
    }
    names
}

impl Suite {
    fn tests(&self, program: &Path) -> Result<Vec<String>> {
        let Some((flag, heading)) = self.listing else { return Ok(conversions()) };
        let help = std::process::Command::new(program).arg(flag).output();
        let help =
            String::from_utf8(help.map_err(|it| format!("{}: {it}", program.display()))?.stdout)?;
        let (_, list) =
            help.rsplit_once(heading).ok_or_else(|| format!("{} lists no tests", self.name))?;
        let is_name =
            |line: &&str| line.starts_with('\t') && !line.trim().contains([' ', '\t', '-']);
        Ok(list.lines().filter(is_name).map(|line| line.trim().into()).collect())
    }

    fn run(&self, machine: Machine, program: &Path, test: &str) -> Result<(Outcome, String)> {
        let seconds =
            env::var("GENLIFT_CTS_SECONDS").map_or(Ok(DEFAULT_SECONDS), |it| it.parse())?;
        let machine = Machine { seconds, ..machine };
        let mut command = machine.command(program, &[], program.parent().ok_or("no folder")?)?;
        let output = command
            .args(self.flags.split_whitespace())
            .arg(test)
            .env("CL_WIMPY_MODE", "1")
            .output()?;
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // A test of what the GPU lacks builds nothing, and may say that it has passed.
        let has_built = !fs::read(machine.report)?.is_empty() || machine.builder == Builder::Igc;
        let outcome = match output.status.code() {
            Some(0) if printed.contains("FAILED") => Outcome::Failed,
            Some(0) if has_built => Outcome::Passed,
            Some(0) => Outcome::Skipped,
            Some(super::TIMED_OUT) => Outcome::TooSlow,
            _ => Outcome::Failed,
        };
        let is_telling =
            |line: &&str| ["rror", "ERROR", "ail", "genlift"].iter().any(|it| line.contains(it));
        Ok((outcome, printed.lines().filter(is_telling).take(8).collect::<Vec<_>>().join("\n")))
    }

    fn judge(&self, target: Target, program: &Path, test: &str) -> Result {
        let (judge, report) =
            (format!("conformance::{target}::{}", self.name), tempfile::NamedTempFile::new()?);
        let machine = Machine { builder: Builder::Genlift, ..Machine::new(target, report.path()) };
        let count = |what: &str| Ok(verdicts::count(&format!("{judge} ({what})"), 1));
        match self.run(machine, program, test)? {
            (Outcome::Passed, _) => verdicts::record(&judge, test, vec![(test.into(), Ok(()))]),
            (Outcome::Skipped, _) => count("builds nothing"),
            (Outcome::TooSlow, _) => count("too slow"),
            (Outcome::Failed, errors) => {
                match self.run(Machine { builder: Builder::Igc, ..machine }, program, test)?.0 {
                    Outcome::Failed => count(&format!("fails with IGC too: {test}")),
                    _ => verdicts::record(&judge, test, vec![(test.into(), Err(errors.into()))]),
                }
            }
        }
    }
}

pub fn trials() -> Result<Vec<Trial>> {
    let Some(root) = env::var_os("GENLIFT_CTS").map(PathBuf::from) else {
        let fail = |_: &str| Err("GENLIFT_CTS must name the suite's build folder".into());
        return Ok(vec![trial("conformance", "all", u64::MAX, fail)]);
    };
    let (root, mut trials) = (std::path::absolute(root)?.join("test_conformance"), Vec::new());
    for suite in &SUITES {
        let program = root.join(suite.program);
        for (test, &target) in
            suite.tests(&program)?.iter().flat_map(|it| Target::ALL.iter().map(move |on| (it, on)))
        {
            let (program, name) = (program.clone(), test.clone());
            let judge = format!("conformance::{target}::{}", suite.name);
            trials.push(trial(&judge, test, 1, move |_| suite.judge(target, &program, &name)));
        }
    }
    let control = move |_: &str| {
        let report = tempfile::NamedTempFile::new()?;
        let machine = Machine { executes: false, ..Machine::new(Target::Dg2, report.path()) };
        let work = tempfile::tempdir()?;
        let mut command = machine.command(root.join(SUITES[0].program), &[], work.path())?;
        match tools::run(command.arg("intmath_int")) {
            Err(error) if error.to_string().contains("exit status: 1") => Ok(()),
            _ => Err("it does not fail where nothing executes".into()),
        }
    };
    trials.push(trial("conformance", "control", 1, control));
    Ok(trials)
}
