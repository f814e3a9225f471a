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
    /// One input, or the stages of a ray-tracing pipeline.
    pub fn read_all(paths: &[PathBuf], preprocessor: &Preprocessor) -> Result<Self> {
        if let [path] = paths {
            return Self::read(path, preprocessor);
        }
        let stage = |path: &PathBuf| match Self::read(path, preprocessor)? {
            Self::Source(module) => Ok(module),
            Self::Binary(_) => bail!("{}: a zebin cannot be a stage", path.display()),
        };
        let stages = paths.iter().map(stage).collect::<Result<Vec<_>>>()?;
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
        if Module::is_spirv(&bytes) || files::has_extension(path, "spv") {
            return Module::from_spirv(&bytes).map(Self::Source).context(name);
        }
        if let Some(language) = Language::of(path) {
            let spirv = language.to_spirv(path, &bytes, preprocessor).context(name.clone())?;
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

/// Names the file, unless the message does.
pub fn in_file(error: genlift::Error, path: &Path) -> anyhow::Error {
    if matches!(error, genlift::Error::Wgsl(_)) {
        error.into()
    } else {
        anyhow!("{}: {error}", path.display())
    }
}
