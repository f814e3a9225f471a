//! The `textures` judge's shaders as Mesa compiles them, with its surfaces and samplers.

use std::{env, fs};

use super::Machine;
use crate::outside::{Result, tools};
use crate::textures::{self, CASES};
use crate::vulkan::{self, Driver, Job};

/// Holds the index of the case that a child process is to run.
const CHILD: &str = "GENLIFT_MESA_CHILD";

pub fn sample(machine: Machine, index: usize) -> Result {
    let work = tempfile::tempdir()?;
    let mut command = machine.command(env::current_exe()?, &[], work.path())?;
    tools::run(command.env(CHILD, index.to_string()).env("MESA_SHADER_CACHE_DISABLE", "true"))?;
    let all = fs::read(work.path().join("out"))?;
    let mut rest = &all[..];
    textures::compare(CASES[index], |job| {
        Ok(rest.split_off(..job.result_bytes).ok_or("results are missing")?.to_vec())
    })
}

/// Does a child's work, if this process is one.
pub fn child() -> Option<Result> {
    let (case, mut all) = (*CASES.get(env::var(CHILD).ok()?.parse::<usize>().ok()?)?, Vec::new());
    let run = |job: &Job<'_>, _: &[u8]| vulkan::run(Driver::Intel, job).map(|it| all.extend(it));
    Some(textures::each_job(case, run).and_then(|()| Ok(fs::write("out", all)?)))
}
