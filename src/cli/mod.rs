//! The command line. `docs/cli.md` is its manual.

mod array;
mod bind;
mod compile;
mod files;
mod images;
mod run;
mod scalar;
mod spec;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;
use genlift_zebin::Zebin;

/// A JIT shader compiler for Intel GPUs: SPIR-V, WGSL or CLIF in, GEN machine code out.
#[derive(Parser)]
#[command(name = "genlift", version)]
pub enum Command {
    /// Compile a module to a zebin, which Intel's drivers load
    #[command(after_help = compile::EXAMPLES)]
    Compile(compile::Compile),
    /// Compile a kernel, or take it from a zebin, and run it
    #[command(after_help = run::EXAMPLES)]
    Run(run::Run),
    /// Print a zebin's code in the syntax of Intel's assembler
    Disasm {
        /// A zebin made by genlift or by Intel's compiler
        zebin: PathBuf,
    },
}

impl Command {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Compile(command) => command.execute(),
            Self::Run(command) => command.execute(),
            Self::Disasm { zebin: path } => {
                let zebin = Zebin::parse(&files::read(&path)?)
                    .with_context(|| path.display().to_string())?;
                files::print(compile::disassemble(&zebin)?.as_bytes())
            }
        }
    }
}
