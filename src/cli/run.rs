//! `genlift run`.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{Args, ValueEnum};
use genlift_emu::Stats;
use genlift_zebin::Zebin;

use super::array::{self, FileType, Layout};
use super::bind::{Bound, bind};
use super::compile::{Input, Settings};
use super::files::{self, Outputs};
use super::scalar::Scalar;
use super::spec::Spec;
use crate::runtime::{self, Argument, ParamKind, Signature};

pub const EXAMPLES: &str = "Arguments:
  f32:2.5  i32:1,2,3,4  u32:7,f32:0.5  bytes:FILE      a value
  buffer:f32:1,2,3  buffer:f32[1024]  buffer:FILE      a buffer: listed, zeroed, or from .npy, .png or raw bytes
  buffer:u32[640x480]                                  a zeroed buffer that can be saved as a picture
  null  local:BYTES                                    a null pointer; shared local memory
  image:FILE.png  image:rgba32f:WxH[:FILE]             an image
  image:mipmapped:FILE.png  image:r32f:WxHxN/LEVELS    with mip levels; N is a depth, layers or faces
  sampler:linear,clamp-to-edge,normalized              a sampler
  accelerator:BLOCK,SUBPIXEL,SAD,PATH                  a motion-estimation accelerator

Examples:
  genlift run add.spv --global 3 --arg 'buffer:f32[3]' --arg buffer:f32:1,2,3 --arg f32:10
  genlift run shader.wgsl --global 640,480 --arg 'buffer:u32[640x480]' --save 0=out.png";

#[derive(Args)]
pub struct Run {
    /// SPIR-V, WGSL, CLIF, or a zebin made by genlift or by Intel's compiler
    input: PathBuf,
    /// Work-items in all
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    global: Extent,
    /// Work-items in a group [default: what the shader declares, else a divisor of --global]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    local: Option<Extent>,
    /// The global id of the first work-item
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_extent)]
    offset: Option<Extent>,
    /// One for each parameter, in order
    #[arg(long = "arg", value_name = "SPEC")]
    args: Vec<Spec>,
    /// Writes an argument, counted from 0, as .png, .npy or raw bytes [default: print typed buffers]
    #[arg(long = "save", value_name = "INDEX=FILE", value_parser = parse_save)]
    saves: Vec<(usize, PathBuf)>,
    /// Writes the emulator's counts as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Where to run
    #[arg(long, default_value = "auto", ignore_case = true)]
    device: Device,
    /// Stops a work-group that has executed this many instructions
    #[arg(long, value_name = "N", default_value_t = 200_000_000)]
    budget: u64,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Device {
    Auto,
    Emulator,
    Gpu,
}

#[derive(Clone, Default)]
struct Extent(Vec<u32>);

fn parse_extent(text: &str) -> Result<Extent> {
    let axes: Option<Vec<u32>> = text.split(',').map(|axis| axis.trim().parse().ok()).collect();
    axes.filter(|axes| axes.len() <= 3).map(Extent).with_context(|| {
        format!("expected one to three whole numbers up to {}, with commas between them", u32::MAX)
    })
}

fn parse_save(text: &str) -> Result<(usize, PathBuf)> {
    let parts = text.split_once('=').filter(|(_, path)| !path.is_empty());
    parts
        .and_then(|(index, path)| Some((index.trim().parse().ok()?, path.into())))
        .context("expected INDEX=FILE, such as 0=out.npy")
}

impl Run {
    pub fn execute(self) -> Result<()> {
        ensure!(
            self.device != Device::Gpu,
            "running on a GPU is not supported: use --device emulator"
        );
        let zebin = self.zebin()?;
        let kernel = runtime::find_kernel(&zebin, self.settings.entry.as_deref())?;
        let signature = Signature::of(kernel);
        let bound = self.bind(&signature).map_err(|error| anyhow!("{error:#}\n\n{signature}"))?;
        let (mut arguments, layouts): (Vec<_>, Vec<_>) = bound.into_iter().unzip();
        let [local, offset] =
            [&self.local, &self.offset].map(|extent| extent.clone().unwrap_or_default().0);
        let grid = runtime::grid(kernel, &self.global.0, &local, &offset)?;
        // Find a bad --save before a long run, not after it.
        let saves = self.saves.iter().map(|(index, path)| {
            let check = || {
                let argument = arguments.get(*index).with_context(|| {
                    format!("there are only {} arguments, counted from 0", arguments.len())
                })?;
                let size = argument.memory().context("it is not a buffer or an image")?.len();
                let layout = layouts[*index]
                    .clone()
                    .unwrap_or(Layout { scalar: Scalar::BYTE, shape: vec![size] });
                if FileType::of(path) == FileType::Png {
                    layout.picture_size(grid.global)?;
                }
                anyhow::Ok((*index, path, layout))
            };
            check().with_context(|| format!("cannot save argument {index} as {}", path.display()))
        });
        let saves = saves.collect::<Result<Vec<_>>>()?;

        let options = genlift_emu::Options::new().budget(self.budget);
        let report = runtime::emulate(&zebin, kernel, grid, &mut arguments, options)?;

        let mut outputs = Outputs::default();
        for (index, path, layout) in saves {
            outputs.add(
                path,
                array::encode(
                    path,
                    arguments[index].memory().unwrap_or_default(),
                    &layout,
                    grid.global,
                )?,
            )?;
        }
        if let Some(path) = &self.stats {
            outputs.add(path, stats_json(report.stats, kernel.env.simd_size).into_bytes())?;
        }
        files::print(report.printed.as_bytes())?;
        if self.saves.is_empty() {
            files::print(list_buffers(&arguments, &layouts)?.as_bytes())?;
        }
        outputs.commit()
    }

    fn zebin(&self) -> Result<Zebin> {
        match Input::read(&self.input)? {
            Input::Binary(zebin) => self.settings.check_binary(&zebin).map(|()| zebin),
            Input::Source(module) => {
                let entry =
                    runtime::choose_entry(&module.entry_points(), self.settings.entry.as_deref())?;
                Ok(Zebin::parse(&self.settings.compile(&module, Some(entry), &self.input)?)?)
            }
        }
    }

    fn bind(&self, signature: &Signature) -> Result<Vec<Bound>> {
        let (given, wanted) = (self.args.len(), signature.params.len());
        if given < wanted || given > wanted && signature.is_complete {
            bail!("expected {wanted} --arg options, but got {given}");
        }
        let bind_one = |(index, spec)| {
            let param = signature.params.as_slice().get::<usize>(index);
            let (kind, type_name) =
                param.map_or((ParamKind::Unknown, ""), |param| (param.kind, &param.type_name));
            bind(spec, kind, type_name).with_context(|| format!("argument {index}"))
        };
        self.args.iter().enumerate().map(bind_one).collect()
    }
}

fn list_buffers(arguments: &[Argument], layouts: &[Option<Layout>]) -> Result<String> {
    let mut text = String::new();
    for (index, bound) in arguments.iter().zip(layouts).enumerate() {
        if let (Argument::Buffer(bytes), Some(Layout { scalar, .. })) = bound {
            write!(text, "arg {index}:")?;
            bytes
                .chunks(scalar.size)
                .try_for_each(|element| write!(text, " {}", scalar.format(element)))?;
            text.push('\n');
        }
    }
    Ok(text)
}

fn stats_json(stats: Stats, simd: u32) -> String {
    let Stats { instructions, sends, spill_sends, slots, cycles, .. } = stats;
    let json = serde_json::json!({
        "instructions": instructions, "sends": sends, "spill_sends": spill_sends, "slots": slots, "cycles": cycles, "simd": simd,
    });
    format!("{json:#}\n")
}
