//! Intel's and LLVM's tools. The slow ones' output is kept on disk, keyed by their input.

use std::ffi::{OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use genlift_asm::Target;

use super::Result;
use super::corpus::{self, Source};
use super::stack::Stack;

/// Runs a command to success, and returns what it printed.
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if !output.status.success() {
        let errors: Vec<&str> =
            printed.lines().filter(|line| !line.contains("warning")).take(12).collect();
        return Err(format!("{name} failed ({}):\n{}", output.status, errors.join("\n")).into());
    }
    Ok(printed)
}

pub fn hash(key: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    hasher.finish()
}

/// The file that `make` leaves as `out` in an empty folder. It is kept as `kind/name-HASH.extension`.
pub fn cached(
    kind: &str,
    (name, extension): (&str, &str),
    key: impl Hash,
    make: impl FnOnce(&Path) -> Result,
) -> Result<PathBuf> {
    let folder = corpus::root().join("built").join(kind);
    let path = folder.join(format!("{name}-{:016x}.{extension}", hash(key)));
    if !path.exists() {
        fs::create_dir_all(&folder)?;
        let work = tempfile::tempdir_in(&folder)?;
        make(work.path())?;
        fs::rename(work.path().join("out"), &path)?;
    }
    Ok(path)
}

/// ocloc's name for a target. Its `dg2` is a stepping that was never sold.
pub fn ocloc_device(target: Target) -> &'static str {
    match target {
        Target::Tgl => "tgllp",
        Target::Mtl => "mtl-h",
        Target::ArlH => "arl-h",
        Target::Bmg => "bmg-g21",
        Target::Lnl => "lnl-m",
        Target::Ptl => "ptl-h",
        _ => "acm-g10",
    }
}

/// A wrapper that changes nothing.
pub const NO_WRAPPER: &str = "env";

/// The program that `GENLIFT_<PEER>_WRAPPER` names, to run a peer under.
pub fn wrapper(peer: &str) -> OsString {
    env::var_os(format!("GENLIFT_{}_WRAPPER", peer.to_uppercase()))
        .unwrap_or_else(|| NO_WRAPPER.into())
}

fn ocloc(wrapper: &OsStr, work: &Path, input: &Path, target: Target) -> Command {
    let mut command = Command::new(wrapper);
    command.arg("ocloc");
    command.current_dir(work).args(["-q", "-output_no_suffix", "-output", "out", "-file"]);
    command.arg(input).args(["-device", ocloc_device(target)]);
    command
}

/// A way from OpenCL C to SPIR-V.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Ocloc,
    /// `clang -O0` and `llvm-spirv`.
    Clang,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ocloc => "ocloc",
            Self::Clang => "clang",
        }
    }

    /// The file that holds a program's SPIR-V.
    pub fn spirv(self, source: &Source) -> Result<PathBuf> {
        let key = (fs::read(&source.path)?, &source.options);
        cached(self.name(), (&source.name, "spv"), key, |work| {
            if self == Self::Ocloc {
                let options = ["-spv_only", "-options", &source.options.join(" ")];
                run(ocloc(NO_WRAPPER.as_ref(), work, &source.path, Target::Dg2).args(options))?;
                return Ok(fs::rename(work.join("out.spv"), work.join("out"))?);
            }
            // Unoptimised, a C99 `inline` function would have no definition.
            let flags =
                "-c -x cl -cl-std=CL1.2 -target spir64 -emit-llvm -O0 -fgnu89-inline -o out.bc"
                    .split(' ');
            let mut clang = Command::new("clang-14");
            run(clang.current_dir(work).args(flags).args(&source.options).arg(&source.path))?;
            run(Command::new("llvm-spirv-14").current_dir(work).args(["out.bc", "-o", "out"]))
                .map(drop)
        })
    }
}

/// The SPIR-V that the current ocloc makes of OpenCL C, with the extensions that it gives `target`.
pub fn current_spirv(name: &str, text: &str, target: Target) -> Result<PathBuf> {
    let launcher = Stack::Current.launcher()?;
    cached("ocloc-current", (name, "spv"), (text, target), |work| {
        fs::write(work.join("in.cl"), text)?;
        let options = ["-spv_only", "-options", "-cl-std=CL3.0"];
        run(ocloc(&launcher, work, "in.cl".as_ref(), target).args(options))?;
        Ok(fs::rename(work.join("out.spv"), work.join("out"))?)
    })
}

/// The SPIR-V of a GLSL file.
pub fn glslc(path: &Path) -> Result<PathBuf> {
    cached("glslc", (&corpus::stem(path), "spv"), fs::read(path)?, |work| {
        let mut glslc = Command::new(corpus::current_glslc()?);
        run(glslc.current_dir(work).args(["--target-env=vulkan1.3", "-o", "out"]).arg(path))
            .map(drop)
    })
}

/// IGC's zebin for a program, from ocloc's SPIR-V.
pub fn igc(source: &Source, target: Target) -> Result<Vec<u8>> {
    igc_under(&wrapper("igc"), source, target)
}

/// The same, from the IGC that runs under `wrapper`.
pub fn igc_under(wrapper: &OsStr, source: &Source, target: Target) -> Result<Vec<u8>> {
    igc_of_spirv(wrapper, &source.name, &Route::Ocloc.spirv(source)?, &[], target)
}

/// That IGC's zebin for a file of SPIR-V, with OpenCL's build options.
pub fn igc_of_spirv(
    wrapper: &OsStr,
    name: &str,
    spirv: &Path,
    options: &[String],
    target: Target,
) -> Result<Vec<u8>> {
    let oldest = Stack::of(target)[0].launcher()?;
    let wrapper = if wrapper == NO_WRAPPER { &oldest } else { wrapper };
    let suffix =
        if wrapper == NO_WRAPPER { String::new() } else { format!("-{:x}", hash(wrapper)) };
    let kind = format!("igc-{}{suffix}", target.facts().name);
    let zebin = cached(&kind, (name, "zebin"), (fs::read(spirv)?, options), |work| {
        let mut command = ocloc(wrapper, work, spirv, target);
        if !options.is_empty() {
            command.args(["-options", &options.join(" ")]);
        }
        run(command.args(["-spirv_input", "--format", "zebin"]))?;
        // Later versions add an extension.
        fs::rename(work.join("out.bin"), work.join("out")).ok();
        Ok(())
    })?;
    Ok(fs::read(zebin)?)
}

/// What `iga64` makes of `input`, with `-a` to assemble or `-d` to disassemble.
pub fn iga(mode: &str, target: Target, input: &[u8]) -> Result<Vec<u8>> {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in"), input)?;
    let args = [mode, "-p", target.facts().iga_platform, "in", "-o", "out"];
    let launcher = Stack::of(target)[0].launcher()?;
    run(Command::new(launcher).arg("iga64").current_dir(&work).args(args)).map_err(|error| {
        let error = error.to_string();
        let number =
            error.split_once("line ").and_then(|it| it.1.split('.').next()?.parse::<usize>().ok());
        let text = String::from_utf8_lossy(input);
        let line = number.and_then(|number| text.lines().nth(number.checked_sub(1)?));
        format!("{error}\n{}", line.unwrap_or_default())
    })?;
    Ok(fs::read(work.path().join("out"))?)
}

/// Checks that `ocloc validate` finds nothing wrong with a zebin.
pub fn ocloc_validate(zebin: &[u8]) -> Result {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("in"), with_narrow_local_ids(zebin)?)?;
    let printed = run(Command::new("ocloc").current_dir(&work).args(["validate", "-file", "in"]))?;
    // It says this of any binary that has symbols, IGC's too.
    let problems = printed
        .lines()
        .filter(|line| line.contains("Zebin :") && !line.ends_with("Ignoring symbol table"));
    let is_clean = printed.contains("Binary is VALID") && problems.count() == 0;
    if is_clean { Ok(()) } else { Err(printed.into()) }
}

/// `ocloc validate` takes every register for 32 bytes, and so refuses even IGC's SIMD16 kernels for
/// Xe2, which give each axis of the local ids 64.
fn with_narrow_local_ids(bytes: &[u8]) -> Result<Vec<u8>> {
    const WIDE_IDS: u32 = 3 * 64;
    let mut zebin = genlift_zebin::Zebin::parse(bytes)?;
    let target = genlift_emu::target_of(zebin.product).ok_or("unknown product")?;
    let mut is_changed = false;
    for kernel in zebin.kernels.iter_mut().filter(|_| target.facts().register_bytes == 64) {
        if let (16, Some(ids)) = (kernel.env.simd_size, &mut kernel.local_ids)
            && ids.size == WIDE_IDS
        {
            (ids.size, is_changed) = (WIDE_IDS / 2, true);
        }
    }
    Ok(if is_changed { zebin.to_bytes()? } else { bytes.into() })
}
