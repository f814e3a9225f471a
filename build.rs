//! Compiles the built-in library from WGSL to SPIR-V, so that naga is not needed at run time,
//! and tells this build of the compiler from others.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use naga::back::spv;
use naga::compact::{KeepUnused, compact};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{EntryPoint, Function, Handle, Module, ShaderStage, Span, Statement};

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
    let texts = files.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    let source = ENABLES.to_owned() + &texts.concat();
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    // Messages refer to this copy, in which the files are joined.
    let joined = out_dir.join("library.wgsl");
    fs::write(&joined, &source)?;
    let library = parse(&source, &joined).map_err(|message| {
        eprintln!("{message}");
        "the built-in library does not compile"
    })?;
    let (mut parts, mut homes, mut start) = (String::new(), BTreeMap::new(), ENABLES.len());
    for (part, text) in texts.iter().enumerate() {
        let (functions, within) = (&library.functions, start..start + text.len());
        let is_own =
            |it| functions.get_span(it).to_range().is_some_and(|it| within.contains(&it.start));
        let own: Vec<_> = functions.iter().map(|(it, _)| it).filter(|&it| is_own(it)).collect();
        homes.extend(own.iter().filter_map(|&it| Some((functions[it].name.as_ref()?, part))));
        let bytes = spirv(&alone(&library, &own))?.into_iter().flat_map(u32::to_le_bytes);
        fs::write(out_dir.join(format!("{part}.spv")), bytes.collect::<Vec<_>>())?;
        parts += &format!("include_bytes!(\"{part}.spv\"), ");
        start = within.end;
    }
    fs::write(out_dir.join("parts.rs"), format!("&[{parts}]"))?;
    Ok(fs::write(out_dir.join("routines.rs"), format!("&{:?}", Vec::from_iter(homes)))?)
}

fn parse(source: &str, path: &Path) -> Result<Module, String> {
    let path = path.to_string_lossy();
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| error.emit_to_string_with_path(source, &path))?;
    let verdict = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    verdict.map_err(|error| error.emit_to_string_with_path(source, &path))?;
    Ok(module)
}

/// A module of `routines` and what they use, so that a process reads little more than its kernels call.
fn alone(library: &Module, routines: &[Handle<Function>]) -> Module {
    // naga keeps what an entry point reaches.
    let mut caller = Function::default();
    for &function in routines {
        let call = Statement::Call { function, arguments: Vec::new(), result: None };
        caller.body.push(call, Span::UNDEFINED);
    }
    let mut module = library.clone();
    module.entry_points.push(EntryPoint {
        name: String::new(),
        stage: ShaderStage::Compute,
        early_depth_test: None,
        workgroup_size: [1; 3],
        workgroup_size_overrides: None,
        function: caller,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    });
    // It also keeps every constant that has a name.
    module.constants.iter_mut().for_each(|(_, constant)| constant.name = None);
    compact(&mut module, KeepUnused::No);
    module.entry_points.clear();
    for (_, function) in module.functions.iter_mut() {
        function.named_expressions.clear();
        function.arguments.iter_mut().for_each(|argument| argument.name = None);
        function.local_variables.iter_mut().for_each(|(_, local)| local.name = None);
    }
    module
}

fn spirv(module: &Module) -> Result<Vec<u32>, Box<dyn Error>> {
    let info = Validator::new(ValidationFlags::empty(), Capabilities::all()).validate(module)?;
    let options = spv::Options {
        // Routines are found by name.
        flags: spv::WriterFlags::DEBUG,
        force_loop_bounding: false,
        emit_int_div_checks: false,
        ..spv::Options::default()
    };
    Ok(spv::write_vec(module, &info, &options, None)?)
}
