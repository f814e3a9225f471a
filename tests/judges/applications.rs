//! Vello's prefix sums against the host, and hashcat's modules under a memory cap.

use std::fs;
use std::process::Command;

use genlift::Module;
use genlift_asm::Target;
use genlift_emu::{Arg, Device, Grid};
use genlift_zebin::Zebin;

use crate::compiler;
use crate::outside::tools::{self, Route};
use crate::outside::{Result, corpus};

/// MD5 with rules, SHA-512 and WPA, and the odds against each being in the default sample.
pub const HASHCAT_MODULES: [(&str, u64); 3] =
    [("m00000_a0-pure", u64::MAX), ("m01700_a3-optimized", 1), ("m22000-pure", u64::MAX)];
const MEMORY_CAP_KIB: u32 = 1 << 20;

/// Vello's work-group size.
const GROUP: usize = 256;
const GROUPS: usize = 5;
/// The dwords of Vello's `Config`, and the place of the number of draw objects among them.
const CONFIG_DWORDS: usize = 24;
const DRAW_OBJECTS: usize = 5;

pub fn hashcat(name: &str) -> Result {
    let (spirv, work) = (Route::Clang.spirv(&corpus::hashcat(name)?)?, tempfile::tempdir()?);
    let script = format!(r#"ulimit -v {MEMORY_CAP_KIB} && exec "$0" compile "$1" -o out"#);
    tools::run(
        Command::new("sh")
            .args(["-c", &script, env!("CARGO_BIN_EXE_genlift")])
            .arg(spirv)
            .current_dir(&work),
    )?;
    tools::ocloc_validate(&fs::read(work.path().join("out"))?)
}

/// Runs a stage on `inputs`, and compares the buffer that follows them with `expected`.
fn check_stage(target: Target, stage: &str, inputs: &[&[u32]], expected: &[u32]) -> Result {
    let (_, wgsl) =
        corpus::vello()?.into_iter().find(|(name, _)| name == stage).ok_or("no such stage")?;
    let zebin = Zebin::parse(&compiler::genlift(&Module::from_wgsl(&wgsl, stage)?, target)?)?;
    let bytes =
        |dwords: &[u32]| dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<_>>();
    let mut device = Device::new(
        genlift_emu::Options::new().strict(true).check_stored_values(true).fused_eus(true),
    );
    let (program, output) = (device.load(&zebin)?, device.alloc(4 * expected.len())?);
    let mut args = inputs
        .iter()
        .map(|input| Ok(Arg::Buffer(device.upload(&bytes(input))?)))
        .collect::<Result<Vec<_>>>()?;
    args.push(Arg::Buffer(output));
    device.dispatch(
        &program,
        "main",
        Grid::new([(GROUPS * GROUP) as u32, 1, 1], [GROUP as u32, 1, 1]),
        &args,
    )?;
    if device.bytes(output)? == bytes(expected) {
        Ok(())
    } else {
        Err(format!("{stage} differs from the host").into())
    }
}

/// What a byte of the path stream adds: transforms, segments, dwords of points, dwords of style, paths.
fn path_tag(tag: u8) -> [u32; 5] {
    let bit = |index: u8| u32::from(tag >> index & 1);
    let points = u32::from(tag & 3);
    [bit(5), u32::from(points != 0), (points + bit(2)) << bit(3), 2 * bit(6), bit(4)]
}

/// What a draw tag adds: paths, clips, dwords of scene, dwords of information.
fn draw_tag(tag: u32) -> [u32; 4] {
    [u32::from(tag != 0), tag & 1, tag >> 2 & 7, tag >> 6 & 15]
}

fn sum<const N: usize>(items: &[[u32; N]]) -> [u32; N] {
    std::array::from_fn(|field| items.iter().map(|item| item[field]).sum())
}

fn exclusive_scan<const N: usize>(items: &[[u32; N]]) -> Vec<u32> {
    (0..items.len()).flat_map(|end| sum(&items[..end])).collect()
}

fn reduce<const N: usize>(items: &[[u32; N]]) -> Vec<[u32; N]> {
    items.chunks(GROUP).map(sum).collect()
}

pub fn vello_scans(target: Target) -> Result {
    let mut random = fastrand::Rng::with_seed(1);
    let scene: Vec<_> = (0..GROUPS * GROUP).map(|_| random.u32(..) & 0x7f7f_7f7f).collect();
    let mut config = [0; CONFIG_DWORDS];
    config[DRAW_OBJECTS] = scene.len() as u32 - 9;

    let words: Vec<_> = scene.iter().map(|word| sum(&word.to_le_bytes().map(path_tag))).collect();
    let (reduced, scanned) = (reduce(&words), exclusive_scan(&words));
    check_stage(target, "pathtag_reduce", &[&config, &scene], reduced.as_flattened())?;
    check_stage(
        target,
        "pathtag_scan_small",
        &[&config, &scene, reduced.as_flattened()],
        &scanned,
    )?;
    check_stage(
        target,
        "pathtag_scan_large",
        &[&config, &scene, &exclusive_scan(&reduced)],
        &scanned,
    )?;
    // The second level does to sums what the first does to words.
    check_stage(target, "pathtag_reduce2", &[words.as_flattened()], reduced.as_flattened())?;
    check_stage(
        target,
        "pathtag_scan1",
        &[words.as_flattened(), reduced.as_flattened()],
        &scanned,
    )?;

    let draws: Vec<_> =
        scene[..config[DRAW_OBJECTS] as usize].iter().map(|&tag| draw_tag(tag)).collect();
    check_stage(target, "draw_reduce", &[&config, &scene], reduce(&draws).as_flattened())
}
