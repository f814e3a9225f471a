//! The command line's routes from OpenCL C and GLSL, with one set of tools on `PATH` at a time.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::expect;
use crate::outside::{Result, tools};

pub const ALL: [&[&str]; 4] =
    [&["clang-14", "llvm-spirv-14"], &["ocloc"], &["glslangValidator"], &["glslc"]];

const OPENCL: &str = "#include \"beside.h\"
#include \"far.h\"
kernel void sum(global int *out) {
    *out = work_group_reduce_add(BESIDE) + intel_sub_group_shuffle(FAR, 0u) + GIVEN;
}
";
const GLSL: &str = "#version 450
#extension GL_GOOGLE_include_directive : require
#include \"beside.h\"
#include \"far.h\"
layout(binding = 0) buffer Out { int result; };
void main() { result = BESIDE + FAR + GIVEN; }
";

pub fn check(programs: &[&str]) -> Result {
    let work = tempfile::tempdir()?;
    let [bin, sources, headers] =
        ["bin", "my sources", "my headers"].map(|name| work.path().join(name));
    [&bin, &sources, &headers].into_iter().try_for_each(fs::create_dir)?;
    for program in programs {
        symlink(which::which(program)?, bin.join(program))?;
    }
    let (name, text) =
        if programs[0].starts_with("gl") { ("a b.COMP", GLSL) } else { ("a b.CL", OPENCL) };
    fs::write(sources.join(name), format!("\u{feff}{}", text.replace('\n', "\r\n")))?;
    fs::write(sources.join("beside.h"), "#define BESIDE 100\n")?;
    fs::write(headers.join("far.h"), "#define FAR 20\n")?;
    let run = |define: &str| {
        let mut genlift = Command::new(env!("CARGO_BIN_EXE_genlift"));
        genlift.env("PATH", &bin).current_dir(&work).arg("run").arg(sources.join(name));
        genlift.args("--device emulator --global 1 --arg buffer:i32[1]".split(' '));
        tools::run(genlift.args(["-I", "my headers", "-D", define]))
    };
    expect(&run("GIVEN=(1 + 2)")?, "arg 0: 123")?;
    expect(&run("OTHER").err().ok_or("an undefined name is accepted")?.to_string(), "GIVEN")
}
