//! `genlift compile`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use genlift::Compiler;
use genlift_zebin::Zebin;

use super::files::Outputs;
use super::input::{Input, in_file};
use super::listing;
use super::settings::Settings;

pub const EXAMPLES: &str = "Examples:
  genlift compile shader.wgsl -o shader.zebin
  genlift compile kernels.cl -DRADIUS=3 --target tgl -o kernels.zebin
  genlift compile kernels.spv --entry blur --emit asm --annotate -o -
  genlift compile shader.comp --dump-after egraph,split -o shader.zebin";

#[derive(Args)]
pub struct Compile {
    /// SPIR-V, WGSL, CLIF, OpenCL C or GLSL. Several are the stages of a ray-tracing pipeline
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to write
    #[arg(long, default_value = "zebin", ignore_case = true)]
    emit: Emit,
    /// With --emit asm, puts each CLIF instruction in a comment above its code
    #[arg(long)]
    annotate: bool,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// The binary that Intel's drivers load
    Zebin,
    /// Its assembly
    Asm,
    /// The CLIF that the back end is given, which compiles again as input
    Clif,
    /// The SPIR-V that the front end is given
    Spirv,
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        ensure!(self.emit == Emit::Asm || !self.annotate, "--annotate goes with --emit asm");
        let (settings, path) = (&self.settings, &self.inputs[0]);
        let Input::Source(module) = Input::read_all(&self.inputs, &settings.preprocessor)? else {
            bail!(
                "{} is a zebin already: `genlift disasm` prints it and `genlift run` runs it",
                path.display()
            );
        };
        let output = fs::canonicalize(&self.output).ok();
        let is_output =
            |input: &&PathBuf| output.is_some() && fs::canonicalize(input).ok() == output;
        if let Some(input) = self.inputs.iter().find(is_output) {
            bail!("the output would overwrite the input, {}", input.display());
        }
        let lower = || settings.lower(&module, path);
        let bytes = match self.emit {
            Emit::Zebin => settings.with_compiler(lower()?, path, Compiler::compile_lowered)?,
            Emit::Asm if self.annotate => {
                let (zebin, comments) =
                    settings.with_compiler(lower()?, path, Compiler::annotate)?;
                listing::disassemble(&Zebin::parse(&zebin)?, &comments)?.into_bytes()
            }
            Emit::Asm => {
                let zebin = settings.with_compiler(lower()?, path, Compiler::compile_lowered)?;
                listing::disassemble(&Zebin::parse(&zebin)?, &[])?.into_bytes()
            }
            Emit::Clif => {
                settings.with_compiler(lower()?, path, Compiler::legalize)?.to_string().into_bytes()
            }
            Emit::Spirv => {
                let words = module.to_spirv(&settings.specialization());
                let words = words.map_err(|error| in_file(error, path))?;
                let words = words.context("this input is not one SPIR-V module")?;
                words.into_iter().flat_map(u32::to_le_bytes).collect()
            }
        };
        let mut outputs = Outputs::default();
        outputs.add(&self.output, bytes)?;
        outputs.commit()
    }
}
