//! Compile time and peak memory, beside each peer on the same SPIR-V.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use crate::child::{self, Measurement, RAY_EXAMPLE, measure};
use crate::costs::is_wanted;
use crate::outside::corpus::{self, Source};
use crate::outside::tools::{self, Route};
use crate::outside::{Result, dpnp, llama, sycl};
use crate::summary::{Goal, Summary};
use crate::{clblast, igc};

/// How many times a lone input is measured. In a corpus, noise averages out over the modules.
const ROUNDS: usize = 7;

const ADD_CL: &str = "kernel void add(global float *a, global float *b, global float *c) {
    size_t i = get_global_id(0);
    a[i] = b[i] + c[i];
}";
const ADD_WGSL: &str = "@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage> b: array<f32>;
@group(0) @binding(2) var<storage> c: array<f32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { a[id.x] = b[id.x] + c[id.x]; }";

struct Workload {
    name: &'static str,
    peer: &'static str,
    inputs: Vec<PathBuf>,
    /// How many times faster than the peer genlift should be.
    speed: f64,
    /// The share of the peer's memory that it may take.
    memory: Option<f64>,
    /// The speed with a new process for each input.
    cold: Option<f64>,
}

#[derive(Default)]
struct Race {
    ours: Measurement,
    theirs: Option<Measurement>,
    cold_seconds: f64,
}

impl Workload {
    fn new(name: &'static str, peer: &'static str, inputs: Vec<PathBuf>, speed: f64) -> Self {
        Self { name, peer, inputs, speed, memory: None, cold: None }
    }

    /// genlift's measurement and the peer's, if the peer can be run. They take turns on each input, so
    /// that a busy spell of the machine falls on both.
    fn race(&self, wrapper: &OsStr) -> Result<Race> {
        let mut race = Race::default();
        for input in self.inputs.chunks(1) {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            for _ in 0..if self.inputs.len() == 1 { ROUNDS } else { 1 } {
                ours.push(measure("genlift", tools::NO_WRAPPER.as_ref(), input)?);
                match measure(self.peer, wrapper, input) {
                    Ok(round) => theirs.push(round),
                    Err(error) => {
                        eprintln!("{}: {error}", self.name);
                        return Ok(Race::default());
                    }
                }
            }
            race.ours.add_best(ours);
            race.theirs.get_or_insert_default().add_best(theirs);
            if self.cold.is_some() {
                race.cold_seconds += child::cold_seconds(input)?;
            }
        }
        Ok(race)
    }

    fn report(&self, summary: &mut Summary) -> Result {
        let Self { name, peer, inputs, .. } = self;
        for wrapper in if *peer == "igc" { igc::wrappers() } else { vec![tools::wrapper(peer)] } {
            let Race { ours, theirs, cold_seconds } = self.race(&wrapper)?;
            let peer = theirs.as_ref().map_or(*peer, |theirs| &theirs.compiler);
            let speed = theirs.as_ref().map(|theirs| theirs.seconds / ours.seconds);
            summary.add(
                &format!("Compile speed on {name}, against {peer}"),
                speed,
                Goal::AtLeast(self.speed),
            );
            let Some(theirs) = &theirs else { continue };
            if let Some(goal) = self.cold {
                let speed = theirs.seconds / cold_seconds;
                summary.add(
                    &format!("The same from cold, against warm {peer}"),
                    Some(speed),
                    Goal::AtLeast(goal),
                );
            }
            if let Some(share) = self.memory {
                let memory = ours.peak_megabytes / theirs.peak_megabytes;
                summary.add(
                    &format!("Peak memory on {name}, against {peer}"),
                    Some(memory),
                    Goal::AtMost(share),
                );
            }
            println!(
                "| {name} | {} | {peer} | {:.3} ms | {:.3} ms | {:.0} MB | {:.0} MB |",
                inputs.len(),
                ours.seconds * 1e3,
                theirs.seconds * 1e3,
                ours.peak_megabytes,
                theirs.peak_megabytes
            );
        }
        Ok(())
    }
}

pub fn darktable() -> Result<Vec<PathBuf>> {
    corpus::darktable()?.iter().map(|source| Route::Ocloc.spirv(source)).collect()
}

/// Those that the judges run, but for doubles, which IGC refuses.
fn dpnp_modules() -> Result<Vec<PathBuf>> {
    let (images, cases) = (sycl::dpnp()?, dpnp::cases()?);
    let cases = cases.iter().filter(|case| !case.kernel.contains("double"));
    cases.map(|case| Ok(case.image(&images)?.path.clone())).collect()
}

fn llama_modules() -> Result<Vec<PathBuf>> {
    let shaders = llama::shaders()?;
    let input = |case: &llama::cases::Case| {
        let shader = shaders.iter().find(|it| it.name == case.shader).ok_or("no such shader")?;
        let constants: String = case.constants.iter().map(|it| format!("@{it}")).collect();
        Ok(format!("{}{constants}", shader.spirv()?.display()).into())
    };
    llama::cases::all().iter().filter(|case| !case.shader.contains("_cm1")).map(input).collect()
}

fn many_calls() -> String {
    let step = |n: u32| format!("x = (x ^ (x >> {})) * {}u + y;\n", n % 31 + 1, 2 * n + 3);
    let (steps, calls): (String, String) =
        (0..200).map(|n| (step(n), format!("x = f(x, {n} + i);\n"))).unzip();
    format!(
        "__attribute__((noinline)) uint f(uint x, uint y) {{ {steps} return x; }}
        kernel void k(global uint *p) {{ uint i = get_global_id(0), x = p[i]; {calls} p[i] = x; }}"
    )
}

fn call_tree() -> String {
    let level =
        |n: u32| format!("uint f{n}(uint x) {{ return f{0}(x + {n}) ^ f{0}(x * 3); }}\n", n - 1);
    format!(
        "uint f0(uint x) {{ return (x ^ (x >> 3)) * 77 + 1; }}\n{}
        kernel void k(global uint *p) {{ uint i = get_global_id(0); p[i] = f16(p[i]); }}",
        (1..17).map(level).collect::<String>()
    )
}

pub fn report(summary: &mut Summary) -> Result {
    let work = tempfile::tempdir()?;
    let write = |name: &str, text: &str| {
        let path = work.path().join(name);
        fs::write(&path, text).map(|()| path)
    };
    let kernel = |name: &str, text: &str| -> Result<Vec<PathBuf>> {
        let path = write(&format!("{name}.cl"), text)?;
        Ok(vec![Route::Ocloc.spirv(&Source { name: name.into(), path, options: Vec::new() })?])
    };
    let vello =
        corpus::vello()?.into_iter().map(|(name, text)| Ok(write(&format!("{name}.wgsl"), &text)?));
    let workloads = [
        Workload {
            memory: Some(0.25),
            cold: Some(28.0),
            ..Workload::new("darktable", "igc", darktable()?, 40.0)
        },
        Workload::new("dpnp", "igc", dpnp_modules()?, 40.0),
        Workload::new("CLBlast", "igc", clblast::modules()?, 30.0),
        Workload::new("`a[i] = b[i] + c[i]`", "igc", kernel("add", ADD_CL)?, 10.0),
        Workload::new("200 calls of a long function", "igc", kernel("calls", &many_calls())?, 10.0),
        Workload::new("a call tree 17 deep", "igc", kernel("tree", &call_tree())?, 10.0),
        Workload::new("Vello", "mesa", vello.collect::<Result<_>>()?, 15.0),
        Workload::new("llama.cpp", "mesa", llama_modules()?, 15.0),
        Workload::new("`a[i] = b[i] + c[i]`", "mesa", vec![write("add.wgsl", ADD_WGSL)?], 5.0),
        Workload::new("the ray-tracing example", "mesa", vec![RAY_EXAMPLE.into()], 5.0),
    ];
    println!(
        "\n| Input | Modules | Peer | genlift's time | Peer's time | genlift's peak | Peer's peak |"
    );
    println!("|---|---|---|---|---|---|---|");
    workloads.iter().filter(|it| is_wanted(it.name)).try_for_each(|it| it.report(summary))
}
