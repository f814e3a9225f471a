//! `genlift exec`: another program, on a virtual GPU.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use genlift::Target;

use super::settings::target_parser;

pub const EXAMPLES: &str = "Examples:
  genlift exec --virtual dg2 --compiler igc -- clinfo
  genlift exec --virtual tgl --compiler igc --in-order -- ./my-tests";

const VIRTUAL_GPU: &str = "libgenlift_vgpu.so";
/// Mesa copies and clears by drawing, unless its only queue is one for compute.
const COMPUTE_QUEUE_ONLY: &str = "gc=0,g=0,c=1";

#[derive(Args)]
pub struct Exec {
    /// Give the program a virtual GPU of this family, and hide the real ones
    #[arg(long = "virtual", value_name = "TARGET", value_parser = target_parser(), ignore_case = true)]
    target: Target,
    /// Who compiles the program's kernels
    #[arg(long, ignore_case = true)]
    compiler: Compiler,
    /// Also check the rules whose breach only a real GPU would show
    #[arg(long)]
    strict: bool,
    /// Run work-groups one after another, and not on all cores
    #[arg(long)]
    in_order: bool,
    /// Stop a work-group after this many instructions [default: 200000000]
    #[arg(long, value_name = "N")]
    budget: Option<u64>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Compiler {
    /// The driver's own
    Igc,
}

impl Exec {
    pub fn execute(self) -> Result<()> {
        // It goes last, since a sanitiser's library must come first.
        let mut preloaded = env::var_os("LD_PRELOAD").unwrap_or_default();
        preloaded.extend([" ".as_ref(), library(VIRTUAL_GPU)?.as_os_str()]);
        let (program, arguments) = self.command.split_first().context("no program is named")?;
        let mut command = Command::new(program);
        command.args(arguments).env("LD_PRELOAD", preloaded);
        command.env("GENLIFT_VIRTUAL", self.target.name());
        command.env("ANV_QUEUE_OVERRIDE", COMPUTE_QUEUE_ONLY);
        command.envs(self.strict.then_some(("GENLIFT_STRICT", "1")));
        command.envs(self.in_order.then_some(("GENLIFT_IN_ORDER", "1")));
        command.envs(self.budget.map(|budget| ("GENLIFT_BUDGET", budget.to_string())));
        replace_process(command).with_context(|| format!("cannot run {}", program.display()))
    }
}

/// The program takes over the process, so its status and signals are the caller's to see.
#[cfg(target_os = "linux")]
fn replace_process(mut command: Command) -> Result<()> {
    Err(std::os::unix::process::CommandExt::exec(&mut command).into())
}

#[cfg(not(target_os = "linux"))]
fn replace_process(_: Command) -> Result<()> {
    anyhow::bail!("the virtual GPU needs Linux")
}

fn library(name: &str) -> Result<PathBuf> {
    let path = match env::var_os("GENLIFT_LIBRARIES") {
        Some(folder) => path::absolute(folder)?.join(name),
        None => env::current_exe()?.with_file_name(name),
    };
    ensure!(
        path.is_file(),
        "{} is missing: `cargo build --release --workspace` makes it, and GENLIFT_LIBRARIES can name its folder",
        path.display()
    );
    ensure!(
        !path.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte)),
        "{} cannot be preloaded, as its path has a space or a colon: copy it to another folder, and name that in GENLIFT_LIBRARIES",
        path.display()
    );
    Ok(path)
}
