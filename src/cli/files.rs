//! Reading input, and writing all of the output or none.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// The most that a file or a buffer may hold.
pub const MAX_BYTES: usize = 1 << 30;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        // A pipe has no size until it has been read.
        let limit = MAX_BYTES as u64;
        let fits = file.metadata()?.len() <= limit
            && io::copy(&mut file.take(limit + 1), &mut bytes)? <= limit;
        ensure!(fits, "it exceeds the limit of {MAX_BYTES} bytes");
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// A text file, without its byte order mark. Bytes that are not UTF-8, as in a comment, are replaced.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read(path)?;
    let is_wide = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    ensure!(!is_wide, "{} is UTF-16: save it as UTF-8", path.display());
    let text = String::from_utf8_lossy(&bytes);
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Writes to standard output. A reader that has seen enough is not an error.
pub fn print(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(()),
    }
}

/// Writes a line to standard error. If that is closed, there is nowhere left to say so.
pub fn tell(line: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Files that appear together on [`Outputs::commit`], or not at all.
#[derive(Default)]
pub struct Outputs {
    files: Vec<(NamedTempFile, PathBuf)>,
    /// Standard output, pipes and devices, which cannot be replaced.
    streams: Vec<(PathBuf, Vec<u8>)>,
}

impl Outputs {
    pub fn add(&mut self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
        if path == Path::new("-") || path.exists() && !path.is_file() {
            self.streams.push((path.into(), bytes));
            return Ok(());
        }
        // Write through a symbolic link, not over it.
        let target = fs::canonicalize(path)
            .or_else(|_| std::path::absolute(path))
            .with_context(|| cannot_write(path))?;
        ensure!(
            self.files.iter().all(|(_, other)| *other != target),
            "{} is named as an output twice",
            path.display()
        );
        let folder = target.parent().filter(|folder| folder.is_dir());
        let folder =
            folder.with_context(|| format!("{}: its folder does not exist", cannot_write(path)))?;
        // Not `tempfile_in`, whose files only their owner can read.
        let mut file = tempfile::Builder::new()
            .make_in(folder, |name| File::create_new(name))
            .with_context(|| cannot_write(path))?;
        file.write_all(&bytes).with_context(|| cannot_write(path))?;
        self.files.push((file, target));
        Ok(())
    }

    pub fn commit(self) -> Result<()> {
        for (path, bytes) in self.streams {
            if path == Path::new("-") {
                print(&bytes)?;
            } else {
                fs::write(&path, bytes).with_context(|| cannot_write(&path))?;
            }
        }
        self.files.into_iter().try_for_each(|(file, path)| {
            file.persist(&path).map(drop).with_context(|| cannot_write(&path))
        })
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
