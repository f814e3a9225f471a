//! Compiles the built-in library from WGSL to SPIR-V, so that naga is not needed at run time,
//! and tells this build of the compiler from others.

use std::collections::BTreeSet;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

const LIBRARY: &str = "src/library/wgsl";
const ENABLES: &str = "enable wgpu_f64;\n";
/// The compiler's sources. A package has only the first, and versions that stand for the others.
const SOURCES: [&str; 6] = [
    "src",
    "legalize/src",
    "legalize/dialect/src",
    "isa-gen/src",
    "isa-gen/asm/src",
    "isa-gen/zebin/src",
];

fn hash_sources() -> std::io::Result<u64> {
    let mut pending: Vec<_> = SOURCES.iter().map(PathBuf::from).filter(|it| it.exists()).collect();
    pending.iter().for_each(|folder| println!("cargo::rerun-if-changed={}", folder.display()));
    let mut hasher = DefaultHasher::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(path)?
                    .map(|it| Ok(it?.path()))
                    .collect::<std::io::Result<BTreeSet<_>>>()?,
            );
        } else if path.is_file() {
            fs::read(path)?.hash(&mut hasher);
        }
    }
    Ok(hasher.finish())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rustc-env=GENLIFT_SOURCES={:x}", hash_sources()?);
    let mut files = fs::read_dir(LIBRARY)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "wgsl"));
    files.sort();
    let source = ENABLES.to_owned()
        + &files.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    // Messages refer to this copy, in which the files are joined.
    let joined = out_dir.join("library.wgsl");
    fs::write(&joined, &source)?;
    let words = compile(&source, &joined).map_err(|message| {
        eprintln!("{message}");
        "the built-in library does not compile"
    })?;
    fs::write(
        out_dir.join("library.spv"),
        words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<_>>(),
    )?;
    Ok(())
}

fn compile(source: &str, path: &Path) -> Result<Vec<u32>, String> {
    let path = path.to_string_lossy();
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| error.emit_to_string_with_path(source, &path))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    let info = info.map_err(|error| error.emit_to_string_with_path(source, &path))?;
    let options = spv::Options {
        // Routines are found by name.
        flags: spv::WriterFlags::DEBUG,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..spv::Options::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| error.to_string())
}
