//! Command lines of whole applications, which the judges check and the benchmark times.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::stack::Stack;
use super::{Result, corpus, tools};

/// Of `abc`.
pub const MD5: &str = "900150983cd24fb0d6963f7d28e17f72";

pub fn hashcat(command: &mut Command, work: &Path) -> Result {
    // IGC 22.43 computes only the first element of a rotated vector, so the vectors have one.
    const FLAGS: &str = "-m 0 -a 3 -O -D 2 -n 1 -u 32 -T 16 --force --quiet --potfile-disable \
        --logfile-disable --restore-disable --hwmon-disable --backend-vector-width 1";
    command.envs(["XDG_CACHE_HOME", "XDG_DATA_HOME"].map(|name| (name, work)));
    command
        .args(FLAGS.split_whitespace())
        .args([MD5, "?l?l?l"])
        .env("LOADER_COPY", work.join("loader"));
    for entry in fs::read_dir("/usr/share/hashcat")? {
        let entry = entry?;
        symlink(entry.path(), work.join(entry.file_name()))?;
    }
    Ok(())
}

/// Each of ffmpeg's OpenCL filters, and its twin on the processor.
pub const FILTERS: [(&str, &str); 5] = [
    ("transpose_opencl", "transpose"),
    ("erosion_opencl", "erosion"),
    ("sobel_opencl", "sobel"),
    ("avgblur_opencl=2", "avgblur=2"),
    ("convolution_opencl=0 1 0 1 4 1 0 1 0:0rdiv=1/8", "convolution=0 1 0 1 4 1 0 1 0:0rdiv=1/8"),
];
pub const FRAME_SIDE: usize = 64;

/// Leaves a filtered grey frame in the file `out`.
pub fn ffmpeg(command: &mut Command, filter: &str) {
    let mut filter = filter.to_owned();
    if filter.contains("_opencl") {
        command.args("-init_hw_device opencl=gpu -filter_hw_device gpu".split(' '));
        filter = format!("hwupload,{filter},hwdownload,format=gray");
    }
    let source = format!("testsrc2=size={FRAME_SIDE}x{FRAME_SIDE},format=gray");
    command.args(["-v", "error", "-f", "lavfi", "-i", &source, "-vf", &filter]);
    command.args("-frames:v 1 -f rawvideo -y out".split(' '));
}

/// The interpreter itself, where the command is a script that chooses one.
pub fn python() -> Result<PathBuf> {
    Ok(tools::run(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))?
        .trim()
        .into())
}

/// Gives [`python`] a script that checks dpnp against numpy on `opencl` or `level_zero`.
pub fn dpnp(command: &mut Command, stack: Stack, backend: &str) -> Result {
    // The libraries find each other by paths that only a prefix keeps.
    let install = "python3 -m pip install -q --only-binary :all: --ignore-installed --prefix files dpnp==0.20.0 &&
        ln -s \"$(cd files && echo lib/python*/site-packages)\" files/packages";
    let prefix = corpus::unpack("dpnp-0.20.0", install, &[])?;
    let mut libraries = vec![prefix.join("lib")];
    if stack == Stack::Old && backend == "level_zero" {
        // Debian 12's loader lacks functions that SYCL calls.
        libraries.push(corpus::conda("level-zero", "level-zero=1.33.1")?.join("lib"));
    }
    // Its own loader of OpenCL takes only a folder.
    let vendors = "mkdir files && cp /etc/OpenCL/vendors/intel.icd files";
    command.env("OCL_ICD_VENDORS", corpus::unpack("intel-vendors", vendors, &[])?);
    command.env("PYTHONPATH", prefix.join("packages"));
    let searched = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    command.env("LD_LIBRARY_PATH", env::join_paths(env::split_paths(&searched).chain(libraries))?);
    command.env("ONEAPI_DEVICE_SELECTOR", format!("{backend}:gpu"));
    command.args(["-c", include_str!("arrays.py")]);
    Ok(())
}
