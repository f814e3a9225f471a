//! Runs one compiler in a process of its own: timed, warm and on one thread, or for its listing.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use cpu_time::ProcessTime;
use genlift::{Compiler, Module, Specialization};

use crate::outside::{Result, rays, tools};
use crate::{igc, mesa, scaling};

/// The first argument of a child process.
pub const FLAG: &str = "--child";
pub const LISTING_FLAG: &str = "--mesa-listing";
/// An input is a file of SPIR-V or WGSL, or this. After `@` come specialisation constants, from id 0.
pub const RAY_EXAMPLE: &str = "rays";
/// An input is compiled again and again for this long, and the best time counts.
const PATIENCE: Duration = Duration::from_millis(300);
const MARK: &str = "measured|";

#[derive(Default)]
pub struct Measurement {
    /// The compiler's name and version.
    pub compiler: String,
    pub seconds: f64,
    pub peak_megabytes: f64,
}

impl Measurement {
    /// Takes in the quickest of the rounds for one more input.
    pub fn add_best(&mut self, rounds: Vec<Self>) {
        if let Some(best) = rounds.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)) {
            let peak_megabytes = self.peak_megabytes.max(best.peak_megabytes);
            *self = Self { seconds: self.seconds + best.seconds, peak_megabytes, ..best };
        }
    }
}

fn child_under(wrapper: &OsStr) -> Result<Command> {
    let mut command = Command::new(wrapper);
    command.env("MESA_SHADER_CACHE_DISABLE", "true").env("ANV_ENABLE_PIPELINE_CACHE", "false");
    command.arg(env::current_exe()?);
    Ok(command)
}

/// Mesa's version, its assembly for a compute shader, and that code's SIMD width.
pub fn mesa_listing(spirv: &Path, constants: &[u32]) -> Result<(String, String, u32)> {
    let mut command = child_under(&tools::wrapper("mesa"))?;
    command.arg(LISTING_FLAG).arg(spirv).args(constants.iter().map(u32::to_string));
    let printed = tools::run(command.env("INTEL_DEBUG", "cs"))?;
    let version = printed.lines().find_map(|line| line.strip_prefix(MARK)).unwrap_or_default();
    let code = printed.rsplit_once("\nSIMD").ok_or("Mesa printed no code")?.1;
    let (lanes, listing) = code.split_once(" shader:").ok_or("Mesa printed no width")?;
    Ok((version.into(), listing.into(), lanes.parse()?))
}

pub fn listing_main(spirv: &str, constants: &[String]) -> Result {
    let driver = mesa::Driver::open()?;
    let constants = constants.iter().map(|it| it.parse()).collect::<Result<Vec<u32>, _>>()?;
    println!("{MARK}{}", driver.version);
    driver.specialized(&fs::read(spirv)?, &constants)
}

/// `compiler` is `genlift`, `igc` or `mesa`.
pub fn measure(compiler: &str, wrapper: &OsStr, inputs: &[PathBuf]) -> Result<Measurement> {
    let (mut command, work) = (child_under(wrapper)?, tempfile::tempdir()?);
    let printed = tools::run(command.args([FLAG, compiler]).args(inputs).current_dir(&work))?;
    let figures = printed.lines().find_map(|line| line.strip_prefix(MARK)).unwrap_or_default();
    let [name, seconds, kilobytes] = figures.split('|').collect::<Vec<_>>()[..] else {
        return Err("the child measured nothing".into());
    };
    Ok(Measurement {
        compiler: if compiler == "igc" { igc::version(wrapper)? } else { name.into() },
        seconds: seconds.parse()?,
        peak_megabytes: kilobytes.parse::<f64>()? / 1024.0,
    })
}

/// The wall-clock seconds of a new process for each input: the best of a few each.
pub fn cold_seconds(inputs: &[PathBuf]) -> Result<f64> {
    const TURNS: usize = 5;
    let mut total = Duration::ZERO;
    for input in inputs {
        let mut best = Duration::MAX;
        for _ in 0..TURNS {
            let mut command = Command::new(env::current_exe()?);
            // Cargo sets it, and the loader would search those folders for each system library.
            command.env_remove("LD_LIBRARY_PATH").arg(scaling::FLAG).arg(input);
            let start = Instant::now();
            tools::run(&mut command)?;
            best = best.min(start.elapsed());
        }
        total += best;
    }
    Ok(total.as_secs_f64())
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

pub fn wgsl_to_spirv(wgsl: &str, name: &str) -> Result<Vec<u8>> {
    let words = Module::from_wgsl(wgsl, name)?.to_spirv(&Specialization::new())?;
    Ok(words.ok_or("the module has no SPIR-V")?.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// The SPIR-V of an input. It is made before the clock starts, so that every compiler has the same.
fn modules(input: &str) -> Result<Vec<Vec<u8>>> {
    match input {
        RAY_EXAMPLE => rays::example()?.iter().map(|path| Ok(fs::read(path)?)).collect(),
        _ if input.ends_with(".wgsl") => {
            Ok(vec![wgsl_to_spirv(&fs::read_to_string(input)?, input)?])
        }
        _ => Ok(vec![fs::read(input)?]),
    }
}

fn genlift(compiler: &Compiler, modules: &[&[u8]], constants: &[u32]) -> Result {
    if !constants.is_empty() {
        let set =
            (0..).zip(constants).fold(Specialization::new(), |all, (id, &it)| all.set(id, it));
        let program = Module::from_spirv(modules[0])?.lower(None, &set)?;
        return Ok(compiler.compile_lowered(program).map(drop)?);
    }
    let module = match modules {
        [spirv] => Module::from_spirv(spirv)?,
        _ => Module::ray_pipeline(
            &modules
                .iter()
                .map(|spirv| Ok(Module::from_spirv(spirv)?))
                .collect::<Result<Vec<_>>>()?,
        )?,
    };
    Ok(compiler.compile(&module).map(drop)?)
}

pub fn main(compiler: &str, inputs: &[String]) -> Result {
    type Timer = Box<dyn Fn(&str, &[&[u8]], &[u32]) -> Result<Duration>>;
    let (name, time): (String, Timer) = match compiler {
        "igc" => {
            let ocloc = igc::Ocloc::load()?;
            ("IGC".into(), Box::new(move |_, modules, _| best_of(|| ocloc.compile(modules[0]))))
        }
        "mesa" => {
            let driver = mesa::Driver::open()?;
            let name = driver.version.clone();
            let time = move |input: &str, modules: &[&[u8]], constants: &[u32]| match input {
                _ if input.ends_with(".spv") => {
                    best_of(|| driver.specialized(modules[0], constants))
                }
                RAY_EXAMPLE => best_of(driver.example_pipeline(modules)?),
                _ => best_of(driver.compute(&fs::read_to_string(input)?, modules[0])?),
            };
            (name, Box::new(time))
        }
        _ => {
            let compiler = Compiler::default();
            (
                "genlift".into(),
                Box::new(move |_, modules, constants| {
                    best_of(|| genlift(&compiler, modules, constants))
                }),
            )
        }
    };
    let mut total = Duration::ZERO;
    for input in inputs {
        let mut parts = input.split('@');
        let input = parts.next().unwrap_or_default();
        let constants = parts.map(str::parse).collect::<Result<Vec<u32>, _>>()?;
        let modules = modules(input)?;
        let modules: Vec<_> = modules.iter().map(Vec::as_slice).collect();
        total += time(input, &modules, &constants).map_err(|error| format!("{input}: {error}"))?;
    }
    let status = fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{MARK}{name}|{}|{}", total.as_secs_f64(), peak.ok_or("no peak memory")?);
    Ok(())
}
