//! The emulator's speed, beside that of another build on the same binaries.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use crate::outside::{Result, tools};
use crate::summary::{Goal, Summary};

const ROUNDS: usize = 7;

const PRODUCT: &str = "@group(0) @binding(0) var<storage, read_write> c: array<f32>;
@group(0) @binding(1) var<storage> a: array<f32>;
var<workgroup> tiles: array<array<f32, 256>, 2>;
@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    var sum = 0.0;
    for (var k = 0u; k < 384; k += 16) {
        tiles[0][16 * own.y + own.x] = a[384 * id.y + k + own.x];
        tiles[1][16 * own.y + own.x] = a[384 * (k + own.y) + id.x];
        workgroupBarrier();
        for (var i = 0u; i < 16; i++) { sum += tiles[0][16 * own.y + i] * tiles[1][16 * i + own.x]; }
        workgroupBarrier();
    }
    c[384 * id.y + id.x] = sum;
}";
const BLUR: &str = "@group(0) @binding(0) var<storage, read_write> out: array<vec4f>;
@group(0) @binding(1) var picture: texture_2d<f32>;
@compute @workgroup_size(16, 16) fn main(@builtin(global_invocation_id) id: vec3u) {
    var sum = vec4f();
    for (var i = 0u; i < 25; i++) { sum += textureLoad(picture, id.xy + vec2(i % 5, i / 5), 0); }
    out[512 * id.y + id.x] = sum / 25;
}";

/// A name, a shader, and the arguments of `run`.
const WORKLOADS: [(&str, &str, &str); 3] = [
    (
        "the README's picture",
        include_str!("../../examples/spheres.wgsl"),
        "--global 768,432 --arg buffer:u32[331776]",
    ),
    (
        "a matrix product",
        PRODUCT,
        "--global 384,384 --arg buffer:f32[147456] --arg buffer:f32[147456]",
    ),
    ("a blur", BLUR, "--global 512,512 --arg buffer:f32[1048576] --arg image:rgba8:516x516"),
];

/// The wall-clock time, and the result.
fn time(genlift: &OsStr, arguments: &str, work: &Path) -> Result<(f64, Vec<u8>)> {
    let (mut command, start) = (Command::new(genlift), Instant::now());
    command.current_dir(work).args(["run", "in.zebin", "--device", "emulator", "--save", "0=out"]);
    tools::run(command.args(arguments.split(' ')))?;
    Ok((start.elapsed().as_secs_f64(), fs::read(work.join("out"))?))
}

pub fn report(summary: &mut Summary) -> Result {
    let (own, work) = (OsStr::new(env!("CARGO_BIN_EXE_genlift")), tempfile::tempdir()?);
    let (baseline, work) = (env::var_os("GENLIFT_BASELINE"), work.path());
    for (name, shader, arguments) in WORKLOADS {
        fs::write(work.join("in.wgsl"), shader)?;
        let mut compiler = Command::new(baseline.as_deref().unwrap_or(own));
        tools::run(compiler.current_dir(work).args(["compile", "in.wgsl", "-o", "in.zebin"]))?;
        let in_order = format!("{arguments} --in-order");
        let runs = [
            Some((own, &*in_order)),
            Some((own, arguments)),
            baseline.as_deref().map(|it| (it, arguments)),
        ];
        let (mut best, mut first) = ([f64::INFINITY; 3], None);
        // They take turns, so that each meets the machine's quiet spells.
        for (index, (genlift, arguments)) in
            (0..ROUNDS).flat_map(|_| runs.into_iter().flatten().enumerate())
        {
            let (seconds, result) = time(genlift, arguments, work)?;
            best[index] = best[index].min(seconds);
            if *first.get_or_insert_with(|| result.clone()) != result {
                return Err(format!("the results for {name} differ").into());
            }
        }
        let [one_core, all_cores, before] = best;
        println!("Emulating {name} takes {one_core:.2} s on one core");
        let measure = format!("Emulator's speed on {name}");
        let gain = baseline.is_some().then_some(before / one_core);
        summary.add(
            &format!("{measure}, one core, against the baseline"),
            gain,
            Goal::AtLeast(4.0),
        );
        let gain = Some(one_core / all_cores);
        summary.add(&format!("{measure}, all cores against one"), gain, Goal::AtLeast(1.8));
    }
    Ok(())
}
