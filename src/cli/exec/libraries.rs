//! The two libraries that `exec` puts into a program: finding them, and installing them.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cli::tell;

#[derive(Clone, Copy)]
pub enum Library {
    VirtualGpu,
    DropIn,
}

/// The names by which the old and the current drivers load IGC.
const IGC_NAMES: [&str; 2] = ["libigc.so.1", "libigc.so.2"];
/// Beside the libraries, a folder for a service's `LD_LIBRARY_PATH`.
const SERVICE_FOLDER: &str = "genlift-igc";

impl Library {
    const ALL: [Self; 2] = [Self::VirtualGpu, Self::DropIn];

    fn package(self) -> &'static str {
        match self {
            Self::VirtualGpu => "genlift-vgpu",
            Self::DropIn => "genlift-igc",
        }
    }

    fn file_name(self) -> String {
        format!("lib{}.so", self.package().replace('-', "_"))
    }

    pub fn find(self) -> Result<PathBuf> {
        let path = folder()?.join(self.file_name());
        ensure!(
            path.is_file(),
            "{} is missing: `genlift install-libraries` builds it",
            path.display()
        );
        Ok(path)
    }
}

fn folder() -> Result<PathBuf> {
    Ok(match env::var_os("GENLIFT_LIBRARIES") {
        Some(folder) => path::absolute(folder)?,
        None => env::current_exe()?.with_file_name(""),
    })
}

/// Gives the drop-in IGC's names, in `folder`.
pub fn link_as_igc(library: &Path, folder: &Path) -> Result<()> {
    let link = |name| std::os::unix::fs::symlink(library, folder.join(name));
    IGC_NAMES
        .into_iter()
        .try_for_each(link)
        .with_context(|| format!("cannot write to {}", folder.display()))
}

/// Builds them from the source that this command was built from.
pub fn install() -> Result<()> {
    let (folder, work) = (folder()?, tempfile::tempdir()?);
    // This fails before the long build if the folder is not the user's to write to.
    let staged = fs::create_dir_all(&folder).and_then(|()| tempfile::tempdir_in(&folder));
    let staged = staged.with_context(|| format!("cannot write to {}", folder.display()))?;
    let target = env::var_os("CARGO_TARGET_DIR").map_or(work.path().join("target"), PathBuf::from);
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--release", "--target-dir"]).arg(&target).arg("--manifest-path");
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    if own.join("src/igc/Cargo.toml").is_file() {
        cargo.arg(own.join("Cargo.toml")).arg("--locked");
    } else {
        cargo.arg(manifest_of_packages(work.path())?);
    }
    cargo.args(Library::ALL.iter().flat_map(|library| ["--package", library.package()]));
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the libraries did not build");

    // A running program keeps the file that it has loaded.
    for name in Library::ALL.map(Library::file_name) {
        fs::copy(target.join("release").join(&name), staged.path().join(&name))?;
        fs::rename(staged.path().join(&name), folder.join(&name))?;
    }
    let service = folder.join(SERVICE_FOLDER);
    if !service.exists() {
        fs::create_dir(&service)?;
        link_as_igc(&Path::new("..").join(Library::DropIn.file_name()), &service)?;
    }
    tell(format_args!("installed both libraries in {}", folder.display()));
    Ok(())
}

/// A package that only depends on the published libraries of this version.
fn manifest_of_packages(folder: &Path) -> Result<PathBuf> {
    let version = env!("CARGO_PKG_VERSION");
    let dependencies =
        Library::ALL.map(|it| format!("{} = \"={version}\"\n", it.package())).concat();
    let manifest = format!(
        "[package]\nname = \"libraries\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n\
         [profile.release]\nlto = \"thin\"\ncodegen-units = 1\n[dependencies]\n{dependencies}"
    );
    fs::write(folder.join("lib.rs"), "")?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    Ok(folder.join("Cargo.toml"))
}
