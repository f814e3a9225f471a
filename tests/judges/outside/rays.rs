//! Ray-tracing stages, from GLSL to SPIR-V.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Result, tools};

const EXAMPLE_STAGES: [&str; 5] =
    ["camera.rgen", "lit.rmiss", "sky.rmiss", "surface.rchit", "chequer.rcall"];

pub fn example_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/rays")
}

/// The SPIR-V files of the example's stages.
pub fn example() -> Result<Vec<PathBuf>> {
    let folder = example_folder();
    EXAMPLE_STAGES
        .iter()
        .map(|name| glslc(name, &fs::read_to_string(folder.join(name))?, &folder, "-O0"))
        .collect()
}

/// Compiles `source`, whose stage is the extension of `name`, with includes from `folder`.
pub fn glslc(name: &str, source: &str, folder: &Path, level: &str) -> Result<PathBuf> {
    let includes = super::corpus::files(folder, &["glsl"])?
        .iter()
        .map(fs::read)
        .collect::<std::io::Result<Vec<_>>>()?;
    tools::cached("glslc", (name, "spv"), (source, includes, level), |work| {
        fs::write(work.join(name), source)?;
        let args = ["--target-env=vulkan1.2", level, name, "-o", "out", "-I"];
        tools::run(Command::new("glslc").current_dir(work).args(args).arg(folder)).map(drop)
    })
}
