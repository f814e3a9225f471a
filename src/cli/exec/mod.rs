//! `genlift exec`: another program, with genlift for its compiler or on a virtual GPU.

#[cfg(target_os = "linux")]
mod child;
#[cfg(target_os = "linux")]
mod environment;
#[cfg(target_os = "linux")]
mod libraries;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use genlift::Target;

use super::settings::target_parser;

pub const EXAMPLES: &str = "Examples:
  genlift exec -- darktable-cli in.raw out.jpg
  genlift exec --report builds.jsonl -- python train.py
  genlift exec --virtual dg2 --no-fallback -- ./my-tests
  genlift exec --virtual tgl --compiler igc -- clinfo";

#[derive(Args)]
pub struct Exec {
    /// Who compiles the program's kernels
    #[arg(long, ignore_case = true, default_value = "genlift")]
    compiler: Compiler,
    /// Make what genlift refuses a build error, and do not give it to IGC
    #[arg(long)]
    no_fallback: bool,
    /// Write a line of JSON for each module: who compiled it, how long that took, and why
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Give the program a virtual GPU of this family, and hide the real ones
    #[arg(long = "virtual", value_name = "TARGET", value_parser = target_parser(), ignore_case = true)]
    target: Option<Target>,
    /// On it, also check the rules whose breach only a real GPU would show
    #[arg(long, requires = "target")]
    strict: bool,
    /// On it, run work-groups one after another, and not on all cores
    #[arg(long, requires = "target")]
    in_order: bool,
    /// On it, stop a work-group after this many instructions [default: 200000000]
    #[arg(long, value_name = "N", requires = "target")]
    budget: Option<u64>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Compiler {
    /// genlift, and IGC for what it refuses
    Genlift,
    /// The driver's own
    Igc,
}

#[cfg(target_os = "linux")]
pub use {environment::execute, libraries::install};

#[cfg(not(target_os = "linux"))]
pub fn execute(_: Exec) -> anyhow::Result<()> {
    anyhow::bail!("`genlift exec` needs Linux")
}

#[cfg(not(target_os = "linux"))]
pub fn install() -> anyhow::Result<()> {
    anyhow::bail!("the libraries are for `genlift exec`, which needs Linux")
}
