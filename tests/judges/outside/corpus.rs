//! Other projects' kernels, fetched on first use.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::Result;
use super::tools::{cached, run};

/// Where corpora and the output of tools are kept.
pub fn root() -> PathBuf {
    let default = || Path::new(env!("CARGO_MANIFEST_DIR")).join("target/corpora");
    let root = env::var_os("GENLIFT_CORPORA").map_or_else(default, PathBuf::from);
    // Tools run in folders of their own.
    std::path::absolute(&root).unwrap_or(root)
}

/// An OpenCL C program.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub path: PathBuf,
    pub options: Vec<String>,
}

/// The folder that a script leaves as `files`.
pub fn unpack(name: &str, script: &str, args: &[&str]) -> Result<PathBuf> {
    let folder = root().join(name);
    if !folder.exists() {
        fs::create_dir_all(root())?;
        let work = tempfile::tempdir_in(root())?;
        run(Command::new("sh").args(["-c", script, "sh"]).args(args).current_dir(&work))?;
        // Another run may have got there first.
        fs::rename(work.path().join("files"), &folder).or_else(|_| folder.metadata().map(drop))?;
    }
    Ok(folder)
}

/// The files of a Debian package that match any of the patterns.
fn fetch(name: &str, package: &str, patterns: &[&str]) -> Result<PathBuf> {
    let script = r#"apt-get download "$1" && shift && mkdir files &&
        dpkg-deb --fsys-tarfile ./*.deb | tar -x -C files --wildcards "$@""#;
    unpack(name, script, &[&[package], patterns].concat())
}

/// The folder that a package from conda-forge is installed in.
pub fn conda(name: &str, package: &str) -> Result<PathBuf> {
    // An environment holds its own path, so it is made in place, and marked when it is whole.
    fs::create_dir_all(root())?;
    let (prefix, lock) =
        (root().join(name), fs::File::create(root().join(format!("{name}.lock")))?);
    lock.lock()?;
    if !prefix.join("installed").exists() {
        let mut micromamba = Command::new("micromamba");
        run(micromamba.args(["create", "-qy", "-c", "conda-forge", package, "-p"]).arg(&prefix))?;
        fs::write(prefix.join("installed"), package)?;
    }
    Ok(prefix)
}

/// A `glslc` that knows the extensions that are newer than Debian's.
pub fn current_glslc() -> Result<PathBuf> {
    Ok(conda("shaderc", "shaderc=2026.3")?.join("bin/glslc"))
}

/// A manifest from which `cargo vendor` fetches a crate.
pub fn manifest_of(name: &str, version: &str) -> String {
    format!(
        "[package]\nname = 'fetch'\nedition = '2024'\n[lib]\npath = 'Cargo.toml'\n[workspace]\n\
        [dependencies]\n{name} = {{ version = '={version}', default-features = false }}"
    )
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
    Ok(fetch("piglit", "piglit", &["*/cl/*"])?.join("usr/lib/x86_64-linux-gnu/piglit"))
}

/// The folder that holds piglit's `bin/cl-program-tester` and its `lib`.
pub fn piglit_tester() -> Result<PathBuf> {
    let folder = fetch("piglit-tester", "piglit", &["*/cl-program-tester", "*/libpiglitutil*"])?;
    Ok(folder.join("usr/lib/x86_64-linux-gnu/piglit"))
}

/// A folder with piglit's generated GLSL compute tests.
pub fn piglit_glsl() -> Result<PathBuf> {
    fetch("piglit-glsl", "piglit", &["*/generated_tests/*/cs-*.shader_test"])
}

/// The modules that darktable builds.
pub fn darktable() -> Result<Vec<Source>> {
    let folder = fetch("darktable", "darktable", &["*/darktable/kernels/*"])?
        .join("usr/share/darktable/kernels");
    let list = fs::read_to_string(folder.join("programs.conf"))?;
    let names = list.lines().filter_map(|line| line.split('#').next()?.split_whitespace().next());
    let options = vec!["-DINTEL=1".into(), format!("-I{}", folder.display())];
    let source = |path: PathBuf| Source { name: stem(&path), path, options: options.clone() };
    Ok(names.map(|name| source(folder.join(name))).collect())
}

/// One of hashcat's modules, configured as hashcat does it for an Intel GPU.
pub fn hashcat(name: &str) -> Result<Source> {
    let folder =
        fetch("hashcat-data", "hashcat-data", &["*/OpenCL/*"])?.join("usr/share/hashcat/OpenCL");
    let defines = "KERNEL_STATIC XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=1 VENDOR_ID=8 DEVICE_TYPE=4 \
        VECT_SIZE=1 DGST_R0=0 DGST_R1=1 DGST_R2=2 DGST_R3=3 DGST_ELEM=4 FIXED_LOCAL_SIZE=8 \
        KERN_TYPE=0 ATTACK_EXEC=11 ATTACK_KERN=0";
    let paths = ["-I", "-DINCLUDE_PATH="].map(|option| format!("{option}{}", folder.display()));
    let options = defines.split(' ').map(|define| format!("-D{define}")).chain(paths).collect();
    Ok(Source { name: name.into(), path: folder.join(format!("{name}.cl")), options })
}

/// The program that holds one of CLBlast's kernels, with macros given as `NAME=VALUE ...`.
pub fn clblast(name: &str, kernel: &str, defines: &str) -> Result<Source> {
    let folder = fetch("clblast", "libclblast1", &["*/libclblast.so.*"])?;
    let library = fs::read(folder.join("usr/lib/x86_64-linux-gnu/libclblast.so.1"))?;
    // The library has its sources as strings, and some of them repeat others.
    let strings = library.split(|&byte| byte == 0).filter(|bytes| bytes.len() > 1000);
    let strings: Vec<&str> = strings.filter_map(|bytes| str::from_utf8(bytes).ok()).collect();
    let piece = |mark: &str| {
        let holders = strings.iter().copied().filter(|text| text.contains(mark));
        holders.min_by_key(|text| text.len()).ok_or_else(|| format!("CLBlast lacks `{mark}`"))
    };
    let helpers = if kernel == "Xgemm" { piece("void GlobalToLocalA(")? } else { "" };
    let text = [piece("#ifndef PRECISION")?, helpers, piece(&format!("void {kernel}("))?].concat();
    let write = |work: &Path| Ok(fs::write(work.join("out"), &text)?);
    let path = cached("clblast", (kernel, "cl"), &text, write)?;
    let options = defines.split_whitespace().map(|define| format!("-D{define}")).collect();
    Ok(Source { name: name.into(), path, options })
}

/// The name and WGSL of each variant of Vello's shaders.
pub fn vello() -> Result<Vec<(String, String)>> {
    let script = r#"echo "$1" > Cargo.toml && cargo vendor -q --respect-source-config && mv vendor/vello_shaders/shader files"#;
    let folder = unpack("vello", script, &[&manifest_of("vello_shaders", "0.12.1")])?;

    // A line names a shader, and each `+ name: defines` below it a variant.
    let permutations = fs::read_to_string(folder.join("permutations"))?;
    let mut shaders = Vec::new();
    for path in files(&folder, &["wgsl"])?.iter().filter(|path| path.parent() == Some(&folder)) {
        let name = stem(path);
        let listed = permutations.lines().skip_while(|line| line.trim() != name).skip(1);
        let mut variants: Vec<&str> = listed.map_while(|line| line.strip_prefix('+')).collect();
        if variants.is_empty() {
            variants.push(&name);
        }
        for variant in variants {
            let (name, defines) = variant.split_once(':').unwrap_or((variant, ""));
            let defines: Vec<&str> = defines.split_whitespace().collect();
            shaders.push((name.trim().into(), preprocess(&folder, path, &defines)?));
        }
    }
    Ok(shaders)
}

/// Resolves Vello's `#import` and `#ifdef`.
fn preprocess(folder: &Path, path: &Path, defines: &[&str]) -> Result<String> {
    let (mut text, mut conditions) = (String::new(), Vec::new());
    for line in fs::read_to_string(path)?.lines() {
        let is_kept = !conditions.contains(&false);
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#ifdef", name, ..] => conditions.push(defines.contains(&name)),
            ["#ifndef", name, ..] => conditions.push(!defines.contains(&name)),
            ["#else", ..] => conditions.last_mut().into_iter().for_each(|last| *last = !*last),
            ["#endif", ..] => conditions.truncate(conditions.len().saturating_sub(1)),
            ["#import", name, ..] if is_kept => {
                text += &preprocess(folder, &folder.join(format!("shared/{name}.wgsl")), defines)?;
            }
            _ if is_kept => text.extend([line, "\n"]),
            _ => {}
        }
    }
    Ok(text)
}
