//! Compile time and peak memory. Each compiler runs warm, on one thread, in a process of its own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use cpu_time::ProcessTime;
use genlift::{Compiler, Module, Options, Specialization};

use crate::outside::Result;
use crate::outside::corpus::{self, Source};
use crate::outside::tools::{self, Route};
use crate::{igc, mesa};

/// The first argument of a child process.
pub const CHILD: &str = "--child";
/// An input is compiled again and again for this long, and the best time counts.
const PATIENCE: Duration = Duration::from_millis(300);
const MARK: &str = "measured ";

const ADD_CL: &str = "kernel void add(global float *a, global float *b, global float *c) {
    size_t i = get_global_id(0);
    a[i] = b[i] + c[i];
}";
const ADD_WGSL: &str = "@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage> c: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { a[id.x] = b[id.x] + c[id.x]; }";

pub struct Measurement {
    pub seconds: f64,
    pub peak_megabytes: f64,
}

/// Compiles the files in a child process.
pub fn measure(compiler: &str, files: &[PathBuf]) -> Result<Measurement> {
    let mut command = Command::new(tools::wrapper(compiler));
    let work = tempfile::tempdir()?;
    command.arg(env::current_exe()?).args([CHILD, compiler]).args(files).current_dir(&work);
    let printed = tools::run(
        command.env("MESA_SHADER_CACHE_DISABLE", "true").env("ANV_ENABLE_PIPELINE_CACHE", "false"),
    )?;
    let figures = printed.lines().find_map(|line| line.strip_prefix(MARK)?.split_once(' '));
    let (seconds, kilobytes) = figures.ok_or("the child measured nothing")?;
    Ok(Measurement {
        seconds: seconds.parse()?,
        peak_megabytes: kilobytes.parse::<f64>()? / 1024.0,
    })
}

fn best_of(mut compile: impl FnMut() -> Result) -> Result<Duration> {
    let (began, mut best, mut runs) = (ProcessTime::now(), Duration::MAX, 0);
    while runs < 2 || began.elapsed() < PATIENCE {
        let start = ProcessTime::now();
        compile()?;
        (best, runs) = (best.min(start.elapsed()), runs + 1);
    }
    Ok(best)
}

/// WGSL becomes SPIR-V before the clock starts, so that every compiler has the same input.
fn spirv(path: &str) -> Result<Vec<u8>> {
    if !path.ends_with(".wgsl") {
        return Ok(fs::read(path)?);
    }
    let module = Module::from_wgsl(&fs::read_to_string(path)?, path)?;
    let words = module.to_spirv(&Specialization::new())?.ok_or("the module has no SPIR-V")?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

pub fn child_main(compiler: &str, files: &[String]) -> Result {
    type Timer = Box<dyn Fn(&str, &[u8]) -> Result<Duration>>;
    let time: Timer = match compiler {
        "igc" => {
            let ocloc = igc::Ocloc::load()?;
            Box::new(move |_, spirv| best_of(|| ocloc.compile(spirv)))
        }
        "mesa" => {
            let driver = mesa::Driver::open()?;
            Box::new(move |path, spirv| {
                let layout = driver.layout(&fs::read_to_string(path)?)?;
                best_of(|| driver.compile(spirv, &layout))
            })
        }
        _ => {
            let compiler = Compiler::new(Options::new().verify(false));
            Box::new(move |_, spirv| {
                best_of(|| Ok(compiler.compile(&Module::from_spirv(spirv)?).map(drop)?))
            })
        }
    };
    let mut total = Duration::ZERO;
    for path in files {
        total += time(path, &spirv(path)?).map_err(|error| format!("{path}: {error}"))?;
    }
    let status = fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{MARK}{} {}", total.as_secs_f64(), peak.ok_or("no peak memory")?);
    Ok(())
}

pub fn write(folder: &Path, name: &str, text: &str) -> Result<PathBuf> {
    fs::write(folder.join(name), text)?;
    Ok(folder.join(name))
}

pub fn report() -> Result {
    let work = tempfile::tempdir()?;
    let add = Source {
        name: "add".into(),
        path: write(work.path(), "add.cl", ADD_CL)?,
        options: Vec::new(),
    };
    let through_ocloc = |sources: &[Source]| {
        sources.iter().map(|source| Route::Ocloc.spirv(source)).collect::<Result<Vec<_>>>()
    };
    let vello = corpus::vello()?
        .into_iter()
        .map(|(name, text)| write(work.path(), &format!("{name}.wgsl"), &text));
    let rows = [
        ("`a[i] = b[i] + c[i]`, OpenCL", "igc", through_ocloc(&[add])?),
        ("darktable", "igc", through_ocloc(&corpus::darktable()?)?),
        ("`a[i] = b[i] + c[i]`, WGSL", "mesa", vec![write(work.path(), "add.wgsl", ADD_WGSL)?]),
        ("Vello", "mesa", vello.collect::<Result<_>>()?),
    ];
    println!(
        "\n| Input | Modules | Peer | genlift | Peer's time | Ratio | genlift's peak | Peer's peak |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (name, peer, files) in rows {
        print!("| {name} | {} | {peer} | ", files.len());
        match measure("genlift", &files).and_then(|ours| Ok((ours, measure(peer, &files)?))) {
            Ok((ours, theirs)) => println!(
                "{:.3} ms | {:.3} ms | {:.1}x | {:.0} MB | {:.0} MB |",
                ours.seconds * 1e3,
                theirs.seconds * 1e3,
                theirs.seconds / ours.seconds,
                ours.peak_megabytes,
                theirs.peak_megabytes
            ),
            Err(error) => println!("not measured: {} |", error.to_string().replace('\n', " ")),
        }
    }
    Ok(())
}
