//! Files that a release wrote still run, and give the values that their sources call for.
//!
//! A failure here is a break: never write the files again. docs/compatibility.md has the policy.

#![allow(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod passes;

use std::fs;
use std::path::Path;
use std::process::Command;

const RELEASE: &str = "tests/compatibility/0.1.0";
const TARGETS: [&str; 2] = ["dg2", "tgl"];

/// A finished `genlift run`.
struct Run {
    file: String,
    printed: String,
    folder: tempfile::TempDir,
}

impl Run {
    fn saved<T, const N: usize>(&self, name: &str, from: fn([u8; N]) -> T) -> Vec<T> {
        let bytes = fs::read(self.folder.path().join(name)).unwrap();
        bytes.as_chunks().0.iter().copied().map(from).collect()
    }
}

/// Runs a program's zebin and its CLIF for each target, in a folder that holds `input`.
fn runs(program: &str, targets: &[&str], input: &[u8], arguments: &str) -> Vec<Run> {
    let release = Path::new(env!("CARGO_MANIFEST_DIR")).join(RELEASE);
    let run = |target: &str, form: &str| {
        let (file, folder) = (format!("{program}.{target}.{form}"), tempfile::tempdir().unwrap());
        fs::write(folder.path().join("input"), input).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
        command.arg("run").arg(release.join(&file)).args(["--device", "emulator"]);
        command.args(["--target", target]).args(arguments.split_whitespace());
        if arguments.contains("--arg scene") {
            command.arg("--scene").arg(release.join("scene.json"));
        }
        let output = command.current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{file}: {}", String::from_utf8_lossy(&output.stderr));
        Run { file, printed: String::from_utf8(output.stdout).unwrap(), folder }
    };
    targets.iter().flat_map(|target| ["zebin", "clif"].map(|form| run(target, form))).collect()
}

#[test]
fn a_shader_with_a_barrier_and_an_atomic() {
    let data: Vec<u32> = (0..48).map(|at| at * at + 1).collect();
    let sums: Vec<u32> = (0..48).map(|at| data[at / 24 * 24..=at].iter().sum()).collect();
    let scaled: Vec<u32> = sums.iter().map(|sum| 3 * sum).collect();
    let input: Vec<u8> = data.iter().flat_map(|value| value.to_le_bytes()).collect();
    let arguments = "--global 48 --arg buffer:input --arg buffer:u32:5 --arg u32:3 --save 0=data --save 1=total";
    for run in runs("tally", &TARGETS, &input, arguments) {
        assert_eq!(run.saved("data", u32::from_le_bytes), scaled, "{}", run.file);
        let total = 5 + sums.iter().sum::<u32>();
        assert_eq!(run.saved("total", u32::from_le_bytes), [total], "{}", run.file);
    }
}

#[test]
fn a_shader_that_samples_and_stores_an_image() {
    let texels: Vec<f32> = (0..32).map(|at| (at * at) as f32).collect();
    // Each result lies halfway between a texel and the next to its right.
    let places = (0..2).flat_map(|row| (0..12).map(move |at| 16 * row + at));
    let means: Vec<f32> = places.map(|at| (texels[at] + texels[at + 4]) / 2.0).collect();
    let input: Vec<u8> = texels.iter().flat_map(|value| value.to_le_bytes()).collect();
    let arguments = "--global 3,2 --arg image:rgba32f:4x2:input \
        --arg sampler:linear,clamp-to-edge,normalized --arg image:rgba32f:3x2 --save 2=result";
    for run in runs("blend", &TARGETS, &input, arguments) {
        assert_eq!(run.saved("result", f32::from_le_bytes), means, "{}", run.file);
    }
}

#[test]
fn an_opencl_kernel_with_every_kind_of_memory() {
    let (picks, primes) = ([0, 79, 5, 33, 12, 60, 1, 47], [2, 3, 5, 7, 11]);
    let wide = |(id, pick): (usize, i64)| {
        -5_000_000_000 * (pick * pick + id as i64) + primes[(7 - id) % 5]
    };
    let wide: Vec<i64> = picks.into_iter().enumerate().map(wide).collect();
    let arguments = "--global 8 --local 8 --arg buffer:input --arg buffer:f32:1,8,27,64,125,216,343,512 \
        --arg local:32 --arg i64:-5000000000 --save 0=wide --save 1=roots";
    for run in runs("mixed", &TARGETS, &picks.map(i64::to_le_bytes).concat(), arguments) {
        assert_eq!(run.saved("wide", i64::from_le_bytes), wide, "{}", run.file);
        assert_eq!(run.printed, "item 3 has 7\n", "{}", run.file);
        // OpenCL allows `cbrt` 2 ULP.
        let roots = run.saved("roots", u32::from_le_bytes);
        let is_close = |at: usize| roots[at].abs_diff((at as f32 + 1.0).to_bits()) <= 2;
        assert!((0..8).all(is_close), "{}: {roots:x?}", run.file);
    }
}

#[test]
fn a_ray_pipeline_and_its_scene() {
    // The distance, the instance's index, twice its record's tint, and the ray. The third ray's
    // instance is masked out, and the fourth has none.
    let expected = [
        [8.0, 7.0, 0.5, 0.0],
        [5.0, 9.0, 3.0, 1.0],
        [-1.0, -1.0, -1.0, 2.0],
        [-1.0, -1.0, -1.0, 3.0],
    ];
    let arguments = "--global 4 --arg scene --arg buffer:f32[16] --save 1=results";
    for run in runs("rays", &["dg2"], &[], arguments) {
        assert_eq!(run.saved("results", f32::from_le_bytes), expected.concat(), "{}", run.file);
    }
}
