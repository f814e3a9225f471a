//! The options that every command that compiles shares.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use genlift::dialect::Program;
use genlift::{
    Compiler, Constant, KernelInfo, MirStage, Module, Options, Pass, Specialization, Target,
};
use indicatif::ProgressBar;

use super::input::in_file;
use super::progress;
use super::translate::Preprocessor;

const ALL_PASSES: &str = "all";

#[derive(Args)]
pub struct Settings {
    /// The GPU [default: dg2, or a zebin's or the device's own]
    #[arg(long, ignore_case = true, value_parser = target_parser())]
    pub target: Option<Target>,
    /// The entry point [default: all to compile, the only one to run]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Work-items in a hardware thread: 8, 16 or 32 [default: chosen by register pressure]
    #[arg(long, value_name = "N")]
    simd: Option<u32>,
    /// Registers in a hardware thread: 128; 256, except on tgl; on ptl also 32, 64, 96, 160 or 192
    /// [default: chosen by register pressure]
    #[arg(long, value_name = "N")]
    registers: Option<u32>,
    /// 0 turns optimisation off
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// Sets a specialisation constant or a WGSL override, by id or name
    #[arg(long = "constant", value_name = "KEY=VALUE", value_parser = parse_constant)]
    constants: Vec<(String, Constant)>,
    /// Lets a shader's buffers be the same memory, though they are not decorated Aliased
    #[arg(long)]
    aliased_resources: bool,
    /// Lets an OpenCL kernel's buffers be 4 GiB or more
    #[arg(long)]
    large_buffers: bool,
    /// Prints the CLIF after each run of these passes, or the MIR after these stages, to standard error
    #[arg(long, value_name = "PASS", value_delimiter = ',', ignore_case = true, value_parser = pass_parser())]
    dump_after: Vec<String>,
    /// Kernels to compile at once [default: as many as there are processors]
    #[arg(short, long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    pub preprocessor: Preprocessor,
}

pub fn target_parser() -> impl TypedValueParser<Value = Target> {
    let names = Target::ALL.iter().flat_map(|target| [&[target.name()], target.aliases()].concat());
    PossibleValuesParser::new(names).try_map(|name| Target::lookup(&name).context("unknown target"))
}

fn pass_parser() -> PossibleValuesParser {
    let stages = MirStage::ALL.iter().map(|stage| stage.name());
    PossibleValuesParser::new(
        Pass::ALL.iter().map(|pass| pass.name()).chain(stages).chain([ALL_PASSES]),
    )
}

fn parse_constant(text: &str) -> Result<(String, Constant)> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE")?;
    Ok((
        key.trim().into(),
        value.parse().map_err(|_| anyhow!("`{value}` is not a number, true or false"))?,
    ))
}

impl Settings {
    /// `bar` counts the kernels that have been started on.
    pub fn options(&self, bar: Option<ProgressBar>) -> Result<Options> {
        let dumped = self.dump_after.clone();
        // Dumps come in the kernels' order.
        let jobs = self.jobs.or_else(|| std::thread::available_parallelism().ok());
        let threads = jobs.filter(|_| dumped.is_empty()).map_or(1, usize::from);
        let bar = bar.filter(|_| dumped.is_empty());
        let is_asked = move |name: &str| {
            dumped
                .iter()
                .any(|asked| [name, ALL_PASSES].iter().any(|it| asked.eq_ignore_ascii_case(it)))
        };
        let is_stage_asked = is_asked.clone();
        let options = Options::new()
            .target(self.target.unwrap_or_default())
            .optimize(self.level != Some(0))
            .distinct_resources(!self.aliased_resources)
            .large_buffers(self.large_buffers)
            .build(&self.preprocessor.build_options()?)
            .threads(threads)
            .mir_observer(move |stage, mir| {
                if is_stage_asked(stage.name()) {
                    super::files::tell(format_args!("; after {}\n{mir}", stage.name()));
                }
            })
            .observer(move |pass, kernel| {
                if let (Pass::Split, Some(bar)) = (pass, &bar) {
                    bar.inc(1);
                }
                if is_asked(pass.name()) {
                    super::files::tell(format_args!("; after {pass}\n{kernel}"));
                }
            });
        let options = self.registers.into_iter().fold(options, Options::registers);
        Ok(self.simd.into_iter().fold(options, Options::simd))
    }

    pub fn specialization(&self) -> Specialization {
        self.constants.iter().fold(Specialization::new(), |all, (key, value)| all.set(key, *value))
    }

    pub fn lower(&self, module: &Module, path: &Path) -> Result<Program> {
        let lowered = module.lower_assuming(
            self.entry.as_deref(),
            &self.specialization(),
            !self.aliased_resources,
        );
        lowered.map_err(|error| in_file(error, path))
    }

    /// Does `work` on a program with a compiler that has these settings, and shows its progress.
    pub fn with_compiler<T>(
        &self,
        program: Program,
        path: &Path,
        work: impl FnOnce(&Compiler, Program) -> Result<T, genlift::Error>,
    ) -> Result<T> {
        let bar = progress::bar(program.kernels.len() as u64, "kernels");
        work(&Compiler::new(self.options(Some(bar))?), program)
            .map_err(|error| in_file(error, path))
    }

    /// Gives a zebin's target, and refuses the settings that a finished binary cannot follow.
    pub fn check_binary(&self, zebin: &[u8], path: &Path) -> Result<Target> {
        let kernels = KernelInfo::read(zebin).map_err(|error| in_file(error, path))?;
        let own = kernels.first().context("the zebin has no entry point")?.target;
        if let Some(asked) = self.target.filter(|&asked| asked != own) {
            bail!("--target is {asked}, but the zebin is for {own}");
        }
        ensure!(
            self.simd.or(self.registers).is_none()
                && self.level.is_none()
                && self.constants.is_empty()
                && !self.large_buffers
                && self.preprocessor.build_options()? == Default::default()
                && self.dump_after.is_empty(),
            "a zebin is compiled already, so --simd, --registers, -O, --constant, \
             --large-buffers, --options and --dump-after do not apply"
        );
        Ok(own)
    }
}
