//! The variables that put the libraries into a program.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use genlift::Target;

use super::libraries::{self, Library};
use super::{Compiler, Exec, child};
use crate::cli::tell;

/// Mesa copies and clears by drawing, unless its only queue is one for compute.
const COMPUTE_QUEUE_ONLY: &str = "gc=0,g=0,c=1";
/// With no copy engine, Level Zero 26.27 migrates shared memory from a wrong address. These have it
/// keep one copy instead.
const NO_MIGRATION: [(&str, &str); 2] =
    [("NEOReadDebugKeys", "1"), ("AllocateSharedAllocationsWithCpuAndGpuStorage", "0")];
/// The old drivers cache binaries in these folders if they exist, whoever has compiled them.
const OLD_CACHES: [&str; 2] = ["cl_cache_dir", "l0_cache_dir"];
const NO_CACHE: (&str, &str) = ("NEO_CACHE_PERSISTENT", "0");
const NEVER_CALLED: &str = "genlift was given nothing to compile: the program built no kernel \
    for an Intel GPU, took its kernels from a cache, or did not keep LD_LIBRARY_PATH";

pub fn execute(exec: Exec) -> Result<()> {
    let (program, arguments) = exec.command.split_first().context("no program is named")?;
    let is_igc = exec.compiler == Compiler::Igc;
    ensure!(!(is_igc && exec.no_fallback), "--no-fallback contradicts --compiler igc");
    let (mut command, cannot_run) =
        (Command::new(program), || format!("cannot run {}", program.display()));
    command.args(arguments);
    if let Some(target) = exec.target {
        add_virtual_gpu(&mut command, &exec, target)?;
    }
    if is_igc && exec.report.is_none() {
        // The library of an outer `exec` is still in the way, and has its binaries in the cache.
        command.envs(env::var_os("GENLIFT_WITNESS").map(|_| NO_CACHE));
        return Err(command.env("GENLIFT_COMPILER", "igc").exec()).with_context(cannot_run);
    }
    let folder = tempfile::Builder::new().prefix("genlift-").tempdir();
    let folder = folder.context("cannot make a temporary folder")?;
    add_drop_in(&mut command, &exec, folder.path())?;
    let witness = folder.path().join("called");
    command.env("GENLIFT_WITNESS", &witness);
    let status = child::run(command).with_context(cannot_run)?;
    if !witness.exists() && !is_igc {
        tell(format_args!("note: {NEVER_CALLED}"));
    }
    drop(folder);
    child::exit_like(status)
}

fn add_virtual_gpu(command: &mut Command, exec: &Exec, target: Target) -> Result<()> {
    let library = Library::VirtualGpu.find()?;
    ensure!(
        !has_any(&library, b" :"),
        "{} cannot be preloaded, as its path has a space or a colon: copy it to another folder, and name that in GENLIFT_LIBRARIES",
        library.display()
    );
    // It goes last, since a sanitiser's library must come first.
    let mut preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
    preloaded.extend([" ".as_ref(), library.as_os_str()]);
    command.env("LD_PRELOAD", preloaded).env("GENLIFT_VIRTUAL", target.name());
    command.env("ANV_QUEUE_OVERRIDE", COMPUTE_QUEUE_ONLY).envs(NO_MIGRATION);
    command.envs(exec.strict.then_some(("GENLIFT_STRICT", "1")));
    command.envs(exec.in_order.then_some(("GENLIFT_IN_ORDER", "1")));
    command.envs(exec.budget.map(|budget| ("GENLIFT_BUDGET", budget.to_string())));
    Ok(())
}

fn add_drop_in(command: &mut Command, exec: &Exec, folder: &Path) -> Result<()> {
    ensure!(
        !has_any(folder, b":;"),
        "{} cannot be in LD_LIBRARY_PATH: set TMPDIR to another folder",
        folder.display()
    );
    libraries::link_as_igc(&Library::DropIn.find()?, folder)?;
    let mut searched = OsString::from(folder);
    // An empty entry would stand for the working directory.
    if let Some(others) = env::var_os("LD_LIBRARY_PATH").filter(|it| !it.is_empty()) {
        searched.extend([":".into(), others]);
    }
    command.env("LD_LIBRARY_PATH", searched);
    command.env("GENLIFT_COMPILER", if exec.compiler == Compiler::Igc { "igc" } else { "genlift" });
    command.envs(exec.no_fallback.then_some(("GENLIFT_NO_FALLBACK", "1")));
    command.envs(OLD_CACHES.map(|name| (name, folder.join("absent"))));
    if let Some(report) = &exec.report {
        File::create(report).with_context(|| format!("cannot write {}", report.display()))?;
        command.env("GENLIFT_REPORT", path::absolute(report)?);
    }
    // The current drivers keep each compiler library's binaries apart. But those of this one may
    // be IGC's, and a module from the cache would be missing from the report.
    let is_inherited =
        ["GENLIFT_NO_FALLBACK", "GENLIFT_REPORT"].iter().any(|name| env::var_os(name).is_some());
    command.envs((exec.no_fallback || exec.report.is_some() || is_inherited).then_some(NO_CACHE));
    Ok(())
}

fn has_any(path: &Path, bytes: &[u8]) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| bytes.contains(byte))
}
