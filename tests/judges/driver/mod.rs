//! The runtime and the command line against Intel's real driver, in capture mode: it loads, binds
//! and enqueues, writes the commands to a file, and executes nothing.

mod arguments;
mod commands;
#[path = "../../../examples/level_zero/main.rs"]
#[expect(dead_code, reason = "it is not run by its `main`")]
mod example;
mod metadata;
mod translators;

use std::env;
use std::path::Path;
use std::process::Command;

use genlift::Target;
use libtest_mimic::Trial;

use crate::outside::stack::Stack;
use crate::outside::{Result, tools};

/// Names what a child process is to do.
pub const CHILD: &str = "GENLIFT_DRIVER_CHILD";

pub fn trials() -> Vec<Trial> {
    type Judge = fn(Target) -> Result;
    let judges: [(&str, Judge); 8] = [
        ("opencl-arguments", |target| arguments::compare("opencl", target)),
        ("level-zero-arguments", |target| arguments::compare("level-zero", target)),
        ("level-zero-example", |target| run_child("example", target, tempfile::tempdir()?.path())),
        ("devices", commands::devices),
        ("selftest", commands::selftest),
        ("images", commands::images),
        ("kernel-metadata", metadata::kernels),
        ("device-global", metadata::device_global),
    ];
    let trial = |target: Target, (name, judge): (&str, Judge)| {
        Trial::test(format!("driver::{target}::{name}"), move || Ok(judge(target)?))
    };
    let known = Stack::old_targets().filter_map(|it| Target::from_name(it.facts().name));
    let on_targets = known.flat_map(|target| judges.map(|judge| trial(target, judge)));
    let translators = translators::ALL.map(|tools| {
        Trial::test(format!("driver::translator::{}", tools[0]), move || {
            Ok(translators::check(tools)?)
        })
    });
    let relatives = commands::XE_LP_PARTS.map(|product| {
        Trial::test(format!("driver::{product}::relative"), move || {
            Ok(commands::relative(product)?)
        })
    });
    on_targets.chain(translators).chain(relatives).collect()
}

/// Does a child's work, if this process is one.
pub fn child() -> Option<Result> {
    let job = env::var(CHILD).ok()?;
    let target = Target::from_name(&env::args().nth(1)?)?;
    Some(match job.as_str() {
        "opencl" => arguments::through_opencl(),
        "level-zero" => arguments::through_level_zero(),
        "kernels" => metadata::compare_kernels(),
        "device-global" => metadata::find_device_global(),
        "example-values" => example::saxpy(target).and_then(|y| match y {
            [10.5, 21.0, 31.5, 42.0] => Ok(()),
            _ => Err(format!("y is {y:?}").into()),
        }),
        _ => example::saxpy(target).map(drop),
    })
}

/// Has `command` see one of Intel's GPUs and nothing else, and leave its capture in `work`.
pub fn capturing<'a>(command: &'a mut Command, target: &str, work: &Path) -> &'a mut Command {
    command.current_dir(work).envs([
        ("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/intel.icd"),
        ("NEOReadDebugKeys", "1"),
        ("SetCommandStreamReceiver", "1"),
        ("ProductFamilyOverride", if target == "tgl" { "tgllp" } else { target }),
        ("HardwareInfoOverride", "1x6x16"),
    ])
}

fn run_child(job: &str, target: Target, work: &Path) -> Result {
    let mut command = Command::new(env::current_exe()?);
    tools::run(capturing(&mut command, target.name(), work).env(CHILD, job).arg(target.name()))
        .map(drop)
}

pub fn expect(text: &str, part: &str) -> Result {
    if text.contains(part) { Ok(()) } else { Err(format!("`{part}` is not in:\n{text}").into()) }
}
