//! The command line. `docs/cli.md` is its manual.

mod arguments;
mod array;
mod bind;
mod compile;
mod devices;
mod exec;
mod files;
mod images;
mod info;
mod input;
mod listing;
mod obj;
mod progress;
mod run;
mod scalar;
mod scene;
mod selftest;
mod settings;
mod spec;
mod translate;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
pub use files::tell;
use genlift_zebin::Zebin;

const EXAMPLES: &str = "Examples:
  genlift compile shader.wgsl -o shader.zebin
  genlift info kernels.cl
  genlift run add.spv --global 3 --arg 'buffer:f32[3]' --arg buffer:f32:1,2,3 --arg f32:10
  genlift selftest";

/// A JIT shader compiler for Intel GPUs: SPIR-V, WGSL or CLIF in, GEN machine code out.
#[derive(Parser)]
#[command(name = "genlift", version, after_help = EXAMPLES)]
pub enum Command {
    /// Compile a module to a zebin, which Intel's drivers load
    #[command(after_help = compile::EXAMPLES)]
    Compile(compile::Compile),
    /// Compile a kernel, or take it from a zebin, and run it
    #[command(after_help = run::EXAMPLES)]
    Run(run::Run),
    /// Print each kernel's signature, SIMD width, registers, spills and size
    #[command(after_help = info::EXAMPLES)]
    Info(info::Info),
    /// Run an OpenCL, Level Zero or SYCL program with genlift for its compiler, or on a virtual GPU
    #[command(after_help = exec::EXAMPLES)]
    Exec(exec::Exec),
    /// Build the two libraries that `exec` needs, and put them beside this command
    InstallLibraries,
    /// List the Intel GPUs and the emulators that kernels can run on
    Devices,
    /// Check genlift's code on a GPU, and print a report to paste into a bug
    #[command(after_help = selftest::EXAMPLES)]
    Selftest(selftest::Selftest),
    /// Print a zebin's code in the syntax of Intel's assembler
    Disasm {
        /// A zebin made by genlift or by Intel's compiler
        zebin: PathBuf,
    },
}

/// The process's arguments, with `--options` before each build option that stands alone.
pub fn arguments() -> impl Iterator<Item = OsString> {
    let (mut is_value, mut has_ended) = (false, false);
    std::env::args_os().flat_map(move |argument| {
        let is_option =
            [b"-cl-", b"-ze-"].iter().any(|it| argument.as_encoded_bytes().starts_with(*it));
        let flag = (is_option && !is_value && !has_ended).then(|| "--options".into());
        (is_value, has_ended) = (argument == "--options", has_ended || argument == "--");
        flag.into_iter().chain([argument])
    })
}

impl Command {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Compile(command) => command.execute(),
            Self::Run(command) => command.execute(),
            Self::Info(command) => command.execute(),
            Self::Exec(command) => exec::execute(command),
            Self::InstallLibraries => exec::install(),
            Self::Devices => devices::list(),
            Self::Selftest(command) => command.execute(),
            Self::Disasm { zebin: path } => {
                let zebin = Zebin::parse(&files::read(&path)?)
                    .with_context(|| path.display().to_string())?;
                files::print(listing::disassemble(&zebin, &[])?.as_bytes())
            }
        }
    }
}
