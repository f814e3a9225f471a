//! `genlift compile`, and the options that `run` shares with it.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use genlift::dialect::{Program, Target};
use genlift::{Compiler, Constant, Module, Options, Specialization};
use genlift_zebin::{Product, Zebin};

use super::files::{self, Outputs};

pub const EXAMPLES: &str = "Examples:
  genlift compile shader.wgsl -o shader.zebin
  genlift compile kernels.spv --entry blur --emit asm -o -";

#[derive(Args)]
pub struct Compile {
    /// SPIR-V, WGSL or CLIF
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// What to write
    #[arg(long, default_value = "zebin", ignore_case = true)]
    emit: Emit,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, ValueEnum)]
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

#[derive(Args)]
pub struct Settings {
    /// The GPU [default: dg2, or a zebin's own]
    #[arg(long, ignore_case = true)]
    target: Option<Gpu>,
    /// The entry point [default: all to compile, the only one to run]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Work-items in a hardware thread [default: chosen by register pressure]
    #[arg(long, value_name = "N")]
    simd: Option<u32>,
    /// 0 turns optimisation off
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// Sets a specialisation constant or a WGSL override, by id or name
    #[arg(long = "constant", value_name = "KEY=VALUE", value_parser = parse_constant)]
    constants: Vec<(String, Constant)>,
    /// Lets a shader's buffers be the same memory, though they are not decorated Aliased
    #[arg(long)]
    aliased_resources: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Gpu {
    /// Arc A-series
    Dg2,
    /// Tiger Lake
    Tgl,
}

impl Gpu {
    fn name(self) -> &'static str {
        match self {
            Self::Dg2 => "dg2",
            Self::Tgl => "tgl",
        }
    }

    fn of(product: Product) -> Result<Self> {
        match product {
            Product::DG2 => Ok(Self::Dg2),
            Product::TGL => Ok(Self::Tgl),
            Product(family) => {
                bail!("the zebin is for Intel product family {family}, not for dg2 or tgl")
            }
        }
    }
}

fn parse_constant(text: &str) -> Result<(String, Constant)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((
        key.trim().into(),
        value.parse().map_err(|_| anyhow!("`{value}` is not a number, true or false"))?,
    ))
}

pub enum Input {
    Source(Module),
    Binary(Zebin),
}

impl Input {
    /// Binary formats are known by their magic numbers, and CLIF by its extension or its header.
    pub fn read(path: &Path) -> Result<Self> {
        let (bytes, name) = (files::read(path)?, path.display().to_string());
        if Zebin::has_magic(&bytes) || files::has_extension(path, "zebin") {
            return Zebin::parse(&bytes).map(Self::Binary).context(name);
        }
        if Module::is_spirv(&bytes) || files::has_extension(path, "spv") {
            return Module::from_spirv(&bytes).map(Self::Source).context(name);
        }
        if ["cl", "comp", "glsl", "hlsl", "spvasm"]
            .iter()
            .any(|language| files::has_extension(path, language))
        {
            bail!("{name}: genlift reads SPIR-V, WGSL and CLIF; compile this file to SPIR-V first");
        }
        let text = String::from_utf8(bytes)
            .with_context(|| format!("{name}: not SPIR-V, a zebin or UTF-8 text"))?;
        let is_clif =
            files::has_extension(path, "clif") || text.lines().any(|line| line.starts_with(";! "));
        let module =
            if is_clif { Module::from_clif(&text) } else { Module::from_wgsl(&text, &name) };
        module.map(Self::Source).map_err(|error| in_file(error, path))
    }
}

/// Names the file, unless the message does.
fn in_file(error: genlift::Error, path: &Path) -> anyhow::Error {
    if matches!(error, genlift::Error::Wgsl(_)) {
        error.into()
    } else {
        anyhow!("{}: {error}", path.display())
    }
}

impl Settings {
    fn compiler(&self) -> Result<Compiler> {
        let name = self.target.unwrap_or(Gpu::Dg2).name();
        let target = Target::from_name(name)
            .with_context(|| format!("compiling for {name} is not supported"))?;
        let options = Options::new().target(target).optimize(self.level != Some(0));
        let options = options.distinct_resources(!self.aliased_resources);
        Ok(Compiler::new(if let Some(width) = self.simd { options.simd(width) } else { options }))
    }

    fn specialization(&self) -> Specialization {
        self.constants.iter().fold(Specialization::new(), |all, (key, value)| all.set(key, *value))
    }

    fn lower(&self, module: &Module, entry: Option<&str>, path: &Path) -> Result<Program> {
        module.lower(entry, &self.specialization()).map_err(|error| in_file(error, path))
    }

    pub fn compile(&self, module: &Module, entry: Option<&str>, path: &Path) -> Result<Vec<u8>> {
        self.compiler()?
            .compile_program(self.lower(module, entry, path)?)
            .map_err(|error| in_file(error, path))
    }

    /// Refuses the settings that a finished binary cannot follow.
    pub fn check_binary(&self, zebin: &Zebin) -> Result<()> {
        let own = Gpu::of(zebin.product)?;
        if let Some(asked) = self.target.filter(|&asked| asked != own) {
            bail!("--target is {}, but the zebin is for {}", asked.name(), own.name());
        }
        let is_default = self.simd.is_none() && self.level.is_none() && self.constants.is_empty();
        ensure!(
            is_default,
            "a zebin is compiled already, so --simd, -O and --constant do not apply"
        );
        Ok(())
    }
}

impl Compile {
    pub fn execute(self) -> Result<()> {
        let [path] = &self.inputs[..] else {
            bail!(
                "several inputs are the stages of a ray-tracing pipeline, which is not supported"
            );
        };
        let Input::Source(module) = Input::read(path)? else {
            bail!(
                "{} is a zebin already: `genlift disasm` prints it and `genlift run` runs it",
                path.display()
            );
        };
        let is_input = fs::canonicalize(&self.output)
            .is_ok_and(|output| fs::canonicalize(path).is_ok_and(|input| input == output));
        ensure!(!is_input, "the output would overwrite the input, {}", path.display());
        let (settings, entry) = (&self.settings, self.settings.entry.as_deref());
        let bytes = match self.emit {
            Emit::Zebin => settings.compile(&module, entry, path)?,
            Emit::Asm => {
                disassemble(&Zebin::parse(&settings.compile(&module, entry, path)?)?)?.into_bytes()
            }
            Emit::Clif => {
                let legal = settings.compiler()?.legalize(settings.lower(&module, entry, path)?);
                legal.map_err(|error| in_file(error, path))?.to_string().into_bytes()
            }
            Emit::Spirv => {
                let words = module
                    .to_spirv(&settings.specialization())
                    .map_err(|error| in_file(error, path))?;
                words
                    .context("CLIF input has no SPIR-V")?
                    .into_iter()
                    .flat_map(u32::to_le_bytes)
                    .collect()
            }
        };
        let mut outputs = Outputs::default();
        outputs.add(&self.output, bytes)?;
        outputs.commit()
    }
}

pub fn disassemble(zebin: &Zebin) -> Result<String> {
    let gpu = Gpu::of(zebin.product)?.name();
    let target = genlift_emu::target_of(zebin.product)
        .with_context(|| format!("cannot decode code for {gpu}"))?;
    let mut text = String::new();
    for kernel in &zebin.kernels {
        let name = kernel.name.escape_debug();
        let code = genlift_asm::disassemble(target, &kernel.code)
            .with_context(|| format!("kernel `{name}`"))?;
        writeln!(
            text,
            "// kernel {name}: {gpu}, SIMD{}, {} bytes\n{code}",
            kernel.env.simd_size, kernel.code_size
        )?;
    }
    Ok(text)
}
