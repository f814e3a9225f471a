//! OpenCL C from Debian's packages, fetched on first use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::Result;
use super::tools::run;

/// Where corpora and the output of tools are kept.
pub fn root() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/corpora");
    env::var_os("GENLIFT_CORPORA").map_or_else(default, PathBuf::from)
}

/// An OpenCL C program.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub path: PathBuf,
    pub options: Vec<String>,
}

/// The files of a package that match a pattern, unpacked.
fn fetch(package: &str, pattern: &str) -> Result<PathBuf> {
    let folder = root().join(package);
    if !folder.exists() {
        fs::create_dir_all(root())?;
        let work = tempfile::tempdir_in(root())?;
        let script = r#"apt-get download "$1" && mkdir files &&
            dpkg-deb --fsys-tarfile ./*.deb | tar -x -C files --wildcards "$2""#;
        run(Command::new("sh").args(["-c", script, "sh", package, pattern]).current_dir(&work))?;
        // Another run may have got there first.
        fs::rename(work.path().join("files"), &folder).or_else(|_| folder.metadata().map(drop))?;
    }
    Ok(folder)
}

/// The files under a folder that have one of the extensions, in order.
pub fn files(folder: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path, extensions)?);
        } else if extensions.iter().any(|&wanted| path.extension() == Some(wanted.as_ref())) {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The folder that holds piglit's `tests` and `generated_tests`.
pub fn piglit() -> Result<PathBuf> {
    Ok(fetch("piglit", "*/cl/*")?.join("usr/lib/x86_64-linux-gnu/piglit"))
}

/// The modules that darktable builds.
pub fn darktable() -> Result<Vec<Source>> {
    let folder = fetch("darktable", "*/darktable/kernels/*")?.join("usr/share/darktable/kernels");
    let list = fs::read_to_string(folder.join("programs.conf"))?;
    let names = list.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next());
    let options = vec!["-DINTEL=1".into(), format!("-I{}", folder.display())];
    let source = |path: PathBuf| Source { name: stem(&path), path, options: options.clone() };
    Ok(names.map(|name| source(folder.join(name))).collect())
}
