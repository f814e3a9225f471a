//! darktable develops a raw picture, on the GPU and then without it.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::Machine;
use crate::driver::expect;
use crate::outside::raw_picture::{self, SIDE};
use crate::outside::{Result, tools};

/// Its two paths demosaic the edges in different ways.
const BORDER: u32 = 10;
/// Half a step of an 8-bit picture.
const TOLERANCE: f32 = 0.5 / 255.0;

/// The picture's channels, and the log.
fn export(
    mut darktable: Command,
    work: &Path,
    name: &str,
    flags: &str,
) -> Result<(Vec<f32>, String)> {
    raw_picture::export(&mut darktable, work, name)?;
    let log = tools::run(darktable.args(flags.split_whitespace()))?;
    let file = fs::read(work.join(name))?;
    let start = file.len().checked_sub((6 * SIDE * SIDE) as usize).ok_or("the picture is cut")?;
    let channel = |&bytes| f32::from(u16::from_be_bytes(bytes)) / f32::from(u16::MAX);
    Ok((file[start..].as_chunks().0.iter().map(channel).collect(), log))
}

pub fn develop(machine: Machine) -> Result {
    let folder = tempfile::tempdir()?;
    let work = folder.path();
    let (found, log) = export(machine.command("darktable-cli", &[], work)?, work, "gpu.ppm", "")?;
    for module in ["demosaic", "exposure", "filmic rgb", "output color profile"] {
        expect(&log, &format!("processed `{module}' on GPU"))?;
    }
    let (expected, _) = export(Command::new("darktable-cli"), work, "cpu.ppm", "--disable-opencl")?;
    let is_inside =
        |at: u32| [at % SIDE, at / SIDE].iter().all(|it| (BORDER..SIDE - BORDER).contains(it));
    let pairs = (0..).zip(found.iter().zip(&expected)).filter(|(at, _)| is_inside(at / 3));
    match pairs.map(|(_, (found, expected))| (found - expected).abs()).fold(0.0, f32::max) {
        error if error <= TOLERANCE => Ok(()),
        error => Err(format!("a channel differs by {error}").into()),
    }
}
