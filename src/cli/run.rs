//! `genlift run`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use genlift::runtime::rays::Pipeline;
use genlift::runtime::{Cache, Device, DeviceBuilder, Error, Grid, Kernel, Stats};
use genlift::{Compiler, KernelInfo};

use super::arguments::{Argument, Places};
use super::array::FileType;
use super::devices::Choice;
use super::files::{self, Outputs};
use super::input::{Input, in_file};
use super::progress;
use super::scene::Scene;
use super::settings::Settings;
use super::spec::Spec;

pub const EXAMPLES: &str = "Arguments:
  f32:2.5  i32:1,2,3,4  u32:7,f32:0.5  bytes:FILE      a value
  buffer:f32:1,2,3  buffer:f32[1024]  buffer:FILE      a buffer: listed, zeroed, or from .npy, .png or raw bytes
  buffer:u32[640x480]                                  a zeroed buffer that can be saved as a picture
  null  local:BYTES                                    a null pointer; shared local memory
  image:FILE.png  image:rgba32f:WxH[:FILE]             an image
  image:mipmapped:FILE.png  image:r32f:WxHxN/LEVELS    with mip levels; N is a depth, layers or faces
  sampler:linear,clamp-to-edge,normalized              a sampler
  sampler:linear,mip-linear,less-equal                 one that blends levels, and compares
  accelerator:BLOCK,SUBPIXEL,SAD,PATH                  a motion-estimation accelerator
  scene  scene:triangles  scene:boxes                  the acceleration structure of --scene; a buffer of its primitives
  same:x  address:x,u32:4  buffer:address:x,y          another argument's buffer; its address, as a number
  x=SPEC  0.3=SPEC                                     for the parameter with this name, or set and binding

Examples:
  genlift run add.spv --global 3 --arg 'buffer:f32[3]' --arg buffer:f32:1,2,3 --arg f32:10
  genlift run scale.wgsl --groups 2 --arg x=buffer:in.npy --arg y=same:x --save y=out.npy
  genlift run shader.wgsl --global 640,480 --arg 'buffer:u32[640x480]' --save 0=out.png
  genlift run a.rgen b.rmiss c.rchit --scene scene.json --global 64,64 --arg scene --arg image:rgba8:64x64 --save 1=out.png";

const NOT_FOR_RAYS: &str = "--entry, --local and --offset do not apply to a ray-tracing pipeline";
const CACHE_BYTES: u64 = 1 << 30;

#[derive(Args)]
pub struct Run {
    /// SPIR-V, WGSL, CLIF, OpenCL C, GLSL, or a zebin made by genlift or by Intel's compiler.
    /// Several are the stages of a ray-tracing pipeline
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Work-items in all
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent, required_unless_present = "groups")]
    global: Option<Extent>,
    /// Groups in all, in place of --global
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent, conflicts_with = "global")]
    groups: Option<Extent>,
    /// Work-items in a group [default: what the shader declares, else a divisor of --global]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    local: Option<Extent>,
    /// The global id of the first work-item
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    offset: Option<Extent>,
    /// One for each parameter, in order; or with a name or SET.BINDING, for each that is used
    #[arg(long = "arg", value_name = "[KEY=]SPEC")]
    args: Vec<Argument>,
    /// Keeps up to 1 GiB of compiled kernels in this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "dump_after")]
    cache: Option<PathBuf>,
    /// The meshes and instances that rays meet, and a pipeline's shader records, as JSON
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    /// Writes an argument, counted from 0 or named, as .png, .npy or raw bytes [default: print typed buffers]
    #[arg(long = "save", value_name = "KEY=FILE", value_parser = parse_save)]
    saves: Vec<(String, PathBuf)>,
    /// Writes the emulator's counts as JSON, and so makes `auto` pick the emulator
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Where to run
    #[arg(long, default_value = "auto", ignore_case = true)]
    device: Choice,
    /// Has the emulator stop a work-group that has executed this many instructions
    #[arg(long, value_name = "N", default_value_t = 200_000_000)]
    budget: u64,
    /// Has the emulator also check the rules whose breach only a GPU would show
    #[arg(long)]
    strict: bool,
    /// On the emulator, run work-groups one after another, and not on all cores
    #[arg(long)]
    in_order: bool,
    #[command(flatten)]
    settings: Settings,
}

enum Work {
    Kernel(Kernel),
    Rays(Pipeline),
}

#[derive(Clone, Default)]
struct Extent(Vec<u32>);

fn parse_extent(text: &str) -> Result<Extent> {
    let axes: Option<Vec<u32>> = text.split(',').map(|axis| axis.trim().parse().ok()).collect();
    axes.filter(|axes| axes.len() <= 3).map(Extent).with_context(|| {
        format!("expected one to three whole numbers up to {}, with commas between them", u32::MAX)
    })
}

fn parse_save(text: &str) -> Result<(String, PathBuf)> {
    let parts =
        text.split_once('=').filter(|(key, path)| !key.trim().is_empty() && !path.is_empty());
    parts
        .map(|(key, path)| (key.trim().into(), path.into()))
        .context("expected INDEX=FILE or NAME=FILE, such as 0=out.npy")
}

impl Run {
    fn builder(&self) -> DeviceBuilder {
        Device::builder().budget(self.budget).strict(self.strict).in_order(self.in_order)
    }

    pub fn execute(self) -> Result<()> {
        let is_of_scene =
            |arg: &Argument| matches!(arg.spec, Spec::Scene | Spec::Triangles | Spec::Boxes);
        ensure!(
            self.scene.is_some() || !self.args.iter().any(is_of_scene),
            "--arg scene needs --scene FILE"
        );
        let input = Input::read_all(&self.inputs, &self.settings.preprocessor)?;
        let (device, work) = match self.pipeline_zebin(&input)? {
            Some(zebin) => self.pipeline(&zebin)?,
            None => self.kernel(input)?,
        };
        let info = match &work {
            Work::Kernel(kernel) => kernel.info(),
            Work::Rays(pipeline) => pipeline.info(),
        };
        let (grid, extent) = self.grid(info);
        let scene = Scene::read(self.scene.as_deref(), extent)?;
        let with_signature = |error| anyhow!("{error:#}\n\n{info}");
        let places = Places::new(&self.args, info).map_err(with_signature)?;
        let bound = places.bind(&device, &scene).map_err(with_signature)?;
        // Find a bad --save before a long run, not after it.
        for (key, path) in &self.saves {
            (places.find(key).and_then(|arg| bound[arg].layout(FileType::of(path), extent)))
                .with_context(|| format!("cannot save argument {key} as {}", path.display()))?;
        }

        let args = places.args(&bound);
        let bar = progress::bar(
            extent.map(u64::from).into_iter().fold(1, u64::saturating_mul),
            "work-items",
        );
        let progress = |done| bar.set_position(done);
        let report = match &work {
            Work::Kernel(kernel) => kernel.dispatch_with(&grid, &args, progress),
            Work::Rays(pipeline) => pipeline.trace_with(&scene.launch, &args, progress),
        };
        drop(bar);
        let report = report.map_err(|error| explain(error, info))?;

        let mut outputs = Outputs::default();
        for (key, path) in &self.saves {
            outputs.add(path, bound[places.find(key)?].encode(path, extent)?)?;
        }
        if let Some((path, stats)) = self.stats.as_ref().zip(report.stats) {
            outputs.add(path, stats_json(stats, info.simd).into_bytes())?;
        }
        files::print(report.printed.as_bytes())?;
        if self.saves.is_empty() {
            files::print(places.list_buffers(&bound)?.as_bytes())?;
        }
        outputs.commit()
    }

    /// With the work-items on each axis.
    fn grid(&self, info: &KernelInfo) -> (Grid, [u32; 3]) {
        let [global, groups, local, offset] =
            [&self.global, &self.groups, &self.local, &self.offset]
                .map(|it| it.clone().unwrap_or_default().0);
        let padded = |size: &[u32]| [0, 1, 2].map(|axis| size.get(axis).copied().unwrap_or(1));
        let (grid, counts, each) = match self.groups {
            Some(_) => {
                (Grid::groups(&*groups), padded(&groups), info.local_size.unwrap_or(padded(&local)))
            }
            None => (Grid::new(&*global), padded(&global), [1; 3]),
        };
        (
            grid.local(local).offset(offset),
            [0, 1, 2].map(|axis| counts[axis].saturating_mul(each[axis])),
        )
    }

    /// The input's zebin, if it is a ray-tracing pipeline.
    fn pipeline_zebin(&self, input: &Input) -> Result<Option<Vec<u8>>> {
        let (settings, path) = (&self.settings, &self.inputs[0]);
        let zebin = match input {
            Input::Binary(zebin) => settings.check_binary(zebin, path).map(|_| zebin.clone())?,
            Input::Source(module)
                if self.inputs.len() > 1 || module.entry_points().contains(&"rgen0") =>
            {
                settings.with_compiler(
                    settings.lower(module, path)?,
                    path,
                    Compiler::compile_lowered,
                )?
            }
            Input::Source(_) => return Ok(None),
        };
        Ok(KernelInfo::read(&zebin)?
            .iter()
            .any(|kernel| kernel.source_hash.is_some())
            .then_some(zebin))
    }

    fn pipeline(&self, zebin: &[u8]) -> Result<(Device, Work)> {
        ensure!(
            self.local.is_none() && self.offset.is_none() && self.settings.entry.is_none(),
            "{NOT_FOR_RAYS}"
        );
        ensure!(
            self.groups.is_none() && self.cache.is_none(),
            "--groups and --cache do not apply to a ray-tracing pipeline"
        );
        ensure!(
            self.device != Choice::Gpu,
            "no Intel compute driver launches a ray-tracing pipeline: use --device emulator"
        );
        let kernels = KernelInfo::read(zebin)?;
        let target = kernels.first().context("the zebin has no entry point")?.target;
        let device = self.builder().target(target).emulator();
        let pipeline = Pipeline::load(&device, zebin)?;
        Ok((device, Work::Rays(pipeline)))
    }

    fn kernel(&self, input: Input) -> Result<(Device, Work)> {
        let (settings, path) = (&self.settings, &self.inputs[0]);
        ensure!(
            self.scene.is_none() || self.device != Choice::Gpu,
            "OpenCL cannot trace rays, so --scene cannot go with --device gpu"
        );
        let target = match &input {
            Input::Binary(zebin) => Some(settings.check_binary(zebin, path)?),
            Input::Source(_) => settings.target,
        };
        let choice = if self.stats.is_some() || self.scene.is_some() {
            Choice::Emulator
        } else {
            self.device
        };
        ensure!(
            self.stats.is_none() || self.device != Choice::Gpu,
            "--stats counts on the emulator, so it cannot go with --device gpu"
        );
        let device = choice.open(self.builder(), target)?;
        let in_input = |error| match error {
            Error::Compile(error) => in_file(error, path),
            other => other.into(),
        };
        let program = match input {
            Input::Binary(zebin) => device.load(&zebin),
            Input::Source(module) => device
                .program(&module, settings.options(None)?)
                .specialize(settings.specialization()),
        };
        let cache =
            self.cache.as_ref().map(|folder| Cache::open(folder, CACHE_BYTES)).transpose()?;
        let program =
            cache.iter().fold(program.map_err(in_input)?, |program, cache| program.cached(cache));
        let name = match (settings.entry.as_deref(), &program.entry_points()[..]) {
            (Some(name), _) | (None, &[name]) => name,
            (None, names) => bail!(
                "there are several entry points; pick one with --entry: `{}`",
                names.join("`, `")
            ),
        };
        Ok((device, Work::Kernel(program.kernel(name).map_err(in_input)?)))
    }
}

/// Puts a failed dispatch in the command line's terms.
fn explain(error: Error, info: &KernelInfo) -> anyhow::Error {
    match error {
        Error::Argument { .. } | Error::Overlap { .. } => anyhow!("{error}\n\n{info}"),
        Error::PartialGroup { global, local, next, .. } => {
            let [global, local, next] = [global, local, next]
                .map(|size| size.iter().map(u32::to_string).collect::<Vec<_>>().join(","));
            anyhow!(
                "--global {global} is not a whole number of groups of {local}; try --global {next}"
            )
        }
        other => other.into(),
    }
}

fn stats_json(stats: Stats, simd: u32) -> String {
    let Stats { instructions, sends, spill_sends, private_sends, slots, cycles, .. } = stats;
    let json = serde_json::json!({
        "instructions": instructions, "sends": sends, "spill_sends": spill_sends,
        "private_sends": private_sends, "slots": slots, "cycles": cycles, "simd": simd,
    });
    format!("{json:#}\n")
}
