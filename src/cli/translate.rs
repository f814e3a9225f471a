//! OpenCL C and GLSL to SPIR-V, by whichever outside compiler is on `PATH`.

use std::ffi::OsString;
use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use genlift::BuildOptions;
use which::which;

use super::files;

/// GLSL's extensions, which but for the last name the stage.
const GLSL: [&str; 8] = ["comp", "rgen", "rint", "rahit", "rchit", "rmiss", "rcall", "glsl"];
/// Distributions put LLVM's version in its tools' names. These are the ones to look for.
const LLVM_VERSIONS: std::ops::Range<u32> = 14..30;
/// Optimised, clang's output can hold what SPIR-V lacks, and at `-O0` every function is `noinline`. A C99
/// `inline` function would have no definition. Only the full header declares the work-group functions and Intel's.
const CLANG_FLAGS: &str = "-c -x cl -cl-std=CL3.0 -target spir64 -emit-llvm -O1 -Xclang -disable-llvm-passes \
    -fgnu89-inline -cl-no-stdinc -Xclang -finclude-default-header -D__opencl_c_work_group_collective_functions";
const TRANSLATOR_FLAGS: &str = "--spirv-ext=+SPV_INTEL_subgroups,+SPV_EXT_shader_atomic_float_add,\
    +SPV_EXT_shader_atomic_float_min_max,+SPV_KHR_bit_instructions,+SPV_INTEL_fp_fast_math_mode,\
    +SPV_INTEL_bfloat16_conversion";
/// Without it, the parameters' types lose their signs and qualifiers.
const KEEP_TYPES: &str = "--preserve-ocl-kernel-arg-type-metadata-through-string";
const OUTPUT: &str = "out.spv";

#[derive(Args)]
#[command(next_help_heading = "OpenCL C and GLSL")]
pub struct Preprocessor {
    /// Defines a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Looks for included files here too
    #[arg(short = 'I', value_name = "FOLDER")]
    includes: Vec<PathBuf>,
    /// Build options as Intel's drivers take them. Those that begin -cl- or -ze- can also stand alone
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    options: Vec<String>,
}

#[derive(Clone, Copy)]
pub enum Language {
    OpenCl,
    Glsl { stage: &'static str },
}

/// A folder in which tools find a copy of the source, and leave [`OUTPUT`].
struct Workshop {
    folder: tempfile::TempDir,
    source: PathBuf,
    flags: Vec<OsString>,
}

impl Preprocessor {
    pub fn build_options(&self) -> Result<BuildOptions> {
        Ok(self.options.join(" ").parse()?)
    }

    pub fn is_empty(&self) -> bool {
        self.defines.is_empty() && self.includes.is_empty()
    }
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        if files::has_extension(path, "cl") {
            return Some(Self::OpenCl);
        }
        let stage_of = |path: &Path| GLSL.into_iter().find(|own| files::has_extension(path, own));
        let stage = match stage_of(path)? {
            "glsl" => stage_of(&path.with_extension("")).filter(|&inner| inner != "glsl"),
            stage => Some(stage),
        };
        Some(Self::Glsl { stage: stage.unwrap_or("comp") })
    }

    pub fn to_spirv(
        self,
        path: &Path,
        text: &[u8],
        preprocessor: &Preprocessor,
    ) -> Result<Vec<u8>> {
        let workshop = Workshop::new(self, path, text, preprocessor)?;
        let name = path.display();
        match self {
            Self::OpenCl if let Some((clang, translator)) = llvm() => {
                fs::write(
                    workshop.folder.path().join(".extensions.h"),
                    include_str!("extensions.h"),
                )?;
                let own =
                    "-Xclang -include -Xclang .extensions.h -fno-discard-value-names -o out.bc";
                workshop.compile(&clang, &format!("{CLANG_FLAGS} {own}"))?;
                workshop.run(Command::new(translator).args([
                    TRANSLATOR_FLAGS,
                    KEEP_TYPES,
                    "out.bc",
                    "-o",
                    OUTPUT,
                ]))?;
            }
            Self::OpenCl if let Ok(ocloc) = which("ocloc") => {
                // It takes its options as one string, which it splits at spaces outside quotes.
                let has_version =
                    workshop.flags.iter().any(|it| it.to_string_lossy().starts_with("-cl-std="));
                let mut options = OsString::from(if has_version { "" } else { "-cl-std=CL3.0" });
                for flag in &workshop.flags {
                    let flag = flag.to_string_lossy();
                    ensure!(!flag.contains('"'), "ocloc cannot be given {flag}");
                    options.push(match flag.split_at("-D".len()) {
                        (letter @ ("-D" | "-I"), value) => format!(" {letter} \"{value}\""),
                        _ => format!(" {flag}"),
                    });
                }
                let fixed = "-device acm-g10 -spv_only -output_no_suffix -output out -file";
                let mut command = Command::new(ocloc);
                command.args(fixed.split(' ')).arg(&workshop.source).arg("-options").arg(options);
                workshop.run(&mut command)?;
            }
            Self::OpenCl => bail!(
                "OpenCL C needs clang with llvm-spirv, or ocloc, and neither is on PATH. \
                 Where one is, this makes SPIR-V that genlift reads:\n  \
                 clang {CLANG_FLAGS} {name} -o out.bc && llvm-spirv {TRANSLATOR_FLAGS} out.bc -o out.spv\n  \
                 ocloc -file {name} -device acm-g10 -spv_only -output_no_suffix -output out"
            ),
            Self::Glsl { stage } => {
                let glslang = format!("-V --target-env vulkan1.2 -S {stage} -o {OUTPUT}");
                let glslc = format!("--target-env=vulkan1.2 -fshader-stage={stage} -o {OUTPUT}");
                let tools =
                    [("glslang", &glslang), ("glslangValidator", &glslang), ("glslc", &glslc)];
                let Some((tool, flags)) =
                    tools.into_iter().find_map(|(tool, flags)| Some((which(tool).ok()?, flags)))
                else {
                    bail!(
                        "GLSL needs glslang or glslc, and neither is on PATH. Where one is, this \
                         makes SPIR-V that genlift reads:\n  \
                         glslangValidator {glslang} {name}\n  glslc {glslc} {name}"
                    )
                };
                workshop.compile(&tool, flags)?;
            }
        }
        files::read(&workshop.folder.path().join(OUTPUT))
    }
}

/// A clang, and the translator that reads its version's bitcode.
fn llvm() -> Option<(PathBuf, PathBuf)> {
    let suffixes = LLVM_VERSIONS.map(|version| format!("-{version}")).chain([String::new()]);
    suffixes.into_iter().find_map(|suffix| {
        which(format!("clang{suffix}")).ok().zip(which(format!("llvm-spirv{suffix}")).ok())
    })
}

impl Workshop {
    fn new(
        language: Language,
        path: &Path,
        text: &[u8],
        preprocessor: &Preprocessor,
    ) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        // It keeps its name for the tools' messages, and loses a byte order mark, which some refuse.
        let source = Path::new(".").join(path.file_name().unwrap_or_default());
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        fs::write(folder.path().join(&source), text)?;

        let mut flags: Vec<OsString> =
            preprocessor.defines.iter().map(|define| format!("-D{define}").into()).collect();
        let mut home = path::absolute(path)?;
        home.pop();
        for include in std::iter::once(&home).chain(&preprocessor.includes) {
            flags.push_mut("-I".into()).push(path::absolute(include)?);
        }
        for flag in preprocessor.build_options()?.source_flags() {
            match flag.strip_prefix("-I") {
                Some(include) => flags.push_mut("-I".into()).push(path::absolute(include)?),
                None if flag.starts_with("-D") || matches!(language, Language::OpenCl) => {
                    flags.push(flag.into())
                }
                None => {}
            }
        }
        Ok(Self { folder, source, flags })
    }

    fn compile(&self, tool: &Path, flags: &str) -> Result<()> {
        self.run(Command::new(tool).args(flags.split(' ')).args(&self.flags).arg(&self.source))
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        let tool = Path::new(command.get_program()).display().to_string();
        let output = command.current_dir(&self.folder).output();
        let output = output.with_context(|| format!("cannot run {tool}"))?;
        let printed = [output.stdout, output.stderr].concat();
        ensure!(
            output.status.success(),
            "{tool} failed:\n{}",
            String::from_utf8_lossy(&printed).trim_end()
        );
        Ok(())
    }
}
