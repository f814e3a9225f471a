//! Telling what kind of file an input is, and reading it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use genlift::Module;
use genlift_zebin::Zebin;

use super::files;
use super::translate::{Language, Preprocessor};

pub enum Input {
    Source(Module),
    Binary(Vec<u8>),
}

impl Input {
    /// One input, the modules of an OpenCL program, or the stages of a ray-tracing pipeline.
    pub fn read_all(paths: &[PathBuf], preprocessor: &Preprocessor) -> Result<Self> {
        if let [path] = paths {
            return Self::read(path, preprocessor);
        }
        let spirv = |path: &PathBuf| {
            let bytes = files::read(path)?;
            let spirv = to_spirv(path, &bytes, preprocessor)?;
            spirv.with_context(|| {
                format!(
                    "{}: each of several inputs must be SPIR-V, OpenCL C or GLSL",
                    path.display()
                )
            })
        };
        let modules = paths.iter().map(spirv).collect::<Result<Vec<_>>>()?;
        if modules.iter().any(|bytes| Module::is_linkable(bytes)) {
            let modules: Vec<&[u8]> = modules.iter().map(Vec::as_slice).collect();
            return Module::link(&modules).map(Self::Source).context("cannot link the inputs");
        }
        let read = |(bytes, path): (&Vec<u8>, &PathBuf)| {
            Module::from_spirv(bytes).map_err(|error| in_file(error, path))
        };
        let stages = modules.iter().zip(paths).map(read).collect::<Result<Vec<_>>>()?;
        let pipeline = Module::ray_pipeline(&stages);
        pipeline
            .map(Self::Source)
            .context("several inputs are the stages of a ray-tracing pipeline")
    }

    /// Binary formats are known by their magic numbers, CLIF by its extension or its header, and
    /// the languages that other tools translate by their extensions.
    pub fn read(path: &Path, preprocessor: &Preprocessor) -> Result<Self> {
        let (bytes, name) = (files::read(path)?, path.display().to_string());
        if Zebin::has_magic(&bytes) || files::has_extension(path, "zebin") {
            return Ok(Self::Binary(bytes));
        }
        if let Some(spirv) = to_spirv(path, &bytes, preprocessor)? {
            return Module::from_spirv(&spirv).map(Self::Source).context(name);
        }
        ensure!(preprocessor.is_empty(), "{name}: -D and -I are only for OpenCL C and GLSL");
        if files::has_extension(path, "hlsl") || files::has_extension(path, "spvasm") {
            bail!("{name}: genlift does not read this language; compile the file to SPIR-V first");
        }
        let text = String::from_utf8(bytes)
            .with_context(|| format!("{name}: not SPIR-V, a zebin or UTF-8 text"))?;
        let is_clif =
            files::has_extension(path, "clif") || text.lines().any(|line| line.starts_with(";! "));
        let module =
            if is_clif { Module::from_clif(&text) } else { Module::from_wgsl(&text, &name) };
        module.map(Self::Source).map_err(|error| in_file(error, path))
    }
}

/// `None` if the file is not SPIR-V, nor in a language that outside tools translate.
fn to_spirv(path: &Path, bytes: &[u8], preprocessor: &Preprocessor) -> Result<Option<Vec<u8>>> {
    if Module::is_spirv(bytes) || files::has_extension(path, "spv") {
        return Ok(Some(bytes.into()));
    }
    let translate = |language: Language| language.to_spirv(path, bytes, preprocessor);
    Language::of(path).map(translate).transpose().with_context(|| path.display().to_string())
}

/// Names the file, unless the message does.
pub fn in_file(error: genlift::Error, path: &Path) -> anyhow::Error {
    if matches!(error, genlift::Error::Wgsl(_)) {
        error.into()
    } else {
        anyhow!("{}: {error}", path.display())
    }
}
