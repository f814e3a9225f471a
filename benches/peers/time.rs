//! Compile time and peak memory, beside each peer on the same SPIR-V.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;

use crate::child::{Measurement, RAY_EXAMPLE, measure};
use crate::outside::Result;
use crate::outside::corpus::{self, Source};
use crate::outside::tools::{self, Route};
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
}

impl Workload {
    fn new(name: &'static str, peer: &'static str, inputs: Vec<PathBuf>, speed: f64) -> Self {
        Self { name, peer, inputs, speed, memory: None }
    }

    /// genlift's best round and the peer's, if the peer can be run. They take turns, so that a busy
    /// spell of the machine falls on both.
    fn race(&self, wrapper: &OsStr) -> Result<(Measurement, Option<Measurement>)> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..if self.inputs.len() == 1 { ROUNDS } else { 1 } {
            ours.push(measure("genlift", tools::NO_WRAPPER.as_ref(), &self.inputs)?);
            match measure(self.peer, wrapper, &self.inputs) {
                Ok(round) => theirs.push(round),
                Err(error) => {
                    eprintln!("{}: {error}", self.name);
                    break;
                }
            }
        }
        let best = |rounds: Vec<Measurement>| {
            rounds.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds))
        };
        Ok((best(ours).ok_or("no round was run")?, best(theirs)))
    }

    fn report(&self, summary: &mut Summary) -> Result {
        let Self { name, peer, inputs, .. } = self;
        for wrapper in if *peer == "igc" { igc::wrappers() } else { vec![tools::wrapper(peer)] } {
            let (ours, theirs) = self.race(&wrapper)?;
            let peer = theirs.as_ref().map_or(*peer, |theirs| &theirs.compiler);
            let speed = theirs.as_ref().map(|theirs| theirs.seconds / ours.seconds);
            summary.add(
                &format!("Compile speed on {name}, against {peer}"),
                speed,
                Goal::AtLeast(self.speed),
            );
            let Some(theirs) = &theirs else { continue };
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

pub fn report(summary: &mut Summary) -> Result {
    let work = tempfile::tempdir()?;
    let write = |name: &str, text: &str| {
        let path = work.path().join(name);
        fs::write(&path, text).map(|()| path)
    };
    let add = Source { name: "add".into(), path: write("add.cl", ADD_CL)?, options: Vec::new() };
    let vello =
        corpus::vello()?.into_iter().map(|(name, text)| Ok(write(&format!("{name}.wgsl"), &text)?));
    let workloads = [
        Workload { memory: Some(0.25), ..Workload::new("darktable", "igc", darktable()?, 25.0) },
        Workload::new("CLBlast", "igc", clblast::modules()?, 20.0),
        Workload::new("`a[i] = b[i] + c[i]`", "igc", vec![Route::Ocloc.spirv(&add)?], 10.0),
        Workload::new("Vello", "mesa", vello.collect::<Result<_>>()?, 8.0),
        Workload::new("`a[i] = b[i] + c[i]`", "mesa", vec![write("add.wgsl", ADD_WGSL)?], 5.0),
        Workload::new("the ray-tracing example", "mesa", vec![RAY_EXAMPLE.into()], 5.0),
    ];
    println!(
        "\n| Input | Modules | Peer | genlift's time | Peer's time | genlift's peak | Peer's peak |"
    );
    println!("|---|---|---|---|---|---|---|");
    workloads.iter().try_for_each(|workload| workload.report(summary))
}
