//! Ray-tracing stages and kernels, from their source to SPIR-V.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::stack::Stack;
use super::{Result, tools};

const EXAMPLE_STAGES: [&str; 5] =
    ["camera.rgen", "lit.rmiss", "sky.rmiss", "surface.rchit", "chequer.rcall"];

pub fn example_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)
}

/// The SPIR-V files of the first example's stages.
pub fn example() -> Result<Vec<PathBuf>> {
    stages(&example_folder("rays"), &EXAMPLE_STAGES)
}

pub fn stages(folder: &Path, names: &[&str]) -> Result<Vec<PathBuf>> {
    let compile = |name: &&str| glslc(name, &fs::read_to_string(folder.join(name))?, folder, "-O0");
    names.iter().map(compile).collect()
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

/// The SPIR-V of OpenCL C that has ray queries, from Intel's current front end.
pub fn query_kernel(name: &str, source: &str) -> Result<PathBuf> {
    tools::cached("queries", (name, "spv"), source, |work| {
        fs::write(work.join("in.cl"), source)?;
        let mut ocloc = Command::new(Stack::Current.launcher()?);
        ocloc.current_dir(work).args(
            "ocloc compile -file in.cl -device acm-g10 -spv_only -output_no_suffix".split(' '),
        );
        tools::run(ocloc.args(["-options", "-cl-std=CL3.0 -Dcl_intel_rt_production"]))?;
        Ok(fs::rename(work.join("in.spv"), work.join("out"))?)
    })
}
