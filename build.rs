//! Compiles the built-in library from WGSL to SPIR-V, so that naga is not needed at run time.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use naga::back::spv;
use naga::valid::{Capabilities, ValidationFlags, Validator};

const LIBRARY: &str = "src/library/wgsl";
const ENABLES: &str = "enable wgpu_f64;\n";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LIBRARY}");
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
