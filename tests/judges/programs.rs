//! Small programs of our own, through outside compilers and the command line.
//!
//! Each file in `programs/` says in its comments how it runs:
//!
//! | Line | Means |
//! |---|---|
//! | `run: ARGUMENTS` | `genlift run` with these arguments. For SYCL, `--entry` takes a kernel's class |
//! | `out: TEXT` | That run succeeds, and prints this line |
//! | `error: TEXT` | It fails, and says this |
//! | `peer: igc` | IGC's code must print the same, and so must genlift's from ocloc's SPIR-V |
//! | `peer: old igc` | Likewise, for the targets that the old IGC knows |
//!
//! A kernel with subgroups of 8 is not run on targets that lack them. For IGC, `NO_SIMD8` is defined there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use genlift_asm::Target;
use genlift_zebin::Zebin;
use libtest_mimic::Trial;

use crate::outside::corpus::{self, Source};
use crate::outside::stack::Stack;
use crate::outside::tools::{self, Route};
use crate::outside::{Result, sycl};

pub fn trials() -> Result<Vec<Trial>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/programs");
    let trial = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().display().to_string();
        crate::trial("programs", &name, 1, move |_| check(&path))
    };
    // Those in folders of their own are parts of programs.
    let files = corpus::files(&folder, &["cl", "comp", "cpp", "spvasm", "wgsl"])?.into_iter();
    let mut trials: Vec<_> =
        files.filter(|path| path.parent() == Some(&folder)).map(trial).collect();
    let marked = folder.join("noinline.cl");
    trials.push(crate::trial("programs", "calls", 1, move |_| check_calls(&marked)));
    Ok(trials)
}

/// What a program prints cannot show whether `noinline` has come through the outside compiler.
fn check_calls(path: &Path) -> Result {
    let options = vec!["-cl-std=CL3.0".into()];
    let source = Source { name: corpus::stem(path), path: path.into(), options };
    for input in [path.into(), Route::Ocloc.spirv(&source)?] {
        let mut genlift = Command::new(env!("CARGO_BIN_EXE_genlift"));
        let code =
            tools::run(genlift.arg("compile").arg(&input).args(["--emit", "asm", "-o", "-"]))?;
        let returns = code.split_whitespace().filter(|&word| word == "ret").count();
        if returns != 2 {
            return Err(format!("{} has {returns} subroutines, not 2", input.display()).into());
        }
    }
    Ok(())
}

/// The forms in which genlift is given a program, and the name of its entry point in them.
fn inputs(path: &Path, entry: &str, target: Target) -> Result<(Vec<PathBuf>, String)> {
    let (text, name) = (fs::read_to_string(path)?, corpus::stem(path));
    let inputs = match path.extension().and_then(|it| it.to_str()) {
        Some("cpp") => {
            let image = sycl::dpcpp(path, entry)?;
            return Ok((vec![image.path], image.kernel));
        }
        Some("comp") => vec![tools::glslc(path)?],
        Some("spvasm") => vec![tools::cached("programs", (&name, "spv"), &text, |work| {
            let flags = ["--target-env", "spv1.4", "-o", "out"];
            tools::run(Command::new("spirv-as").current_dir(work).args(flags).arg(path))?;
            tools::run(Command::new("spirv-val").current_dir(work).arg("out")).map(drop)
        })?],
        _ if text.contains("// peer: igc")
            || text.contains("// peer: old igc") && Stack::Old.knows(target) =>
        {
            let mut source =
                Source { name, path: path.into(), options: vec!["-cl-std=CL3.0".into()] };
            source
                .options
                .extend((!target.facts().widths.contains(&8)).then(|| "-DNO_SIMD8".into()));
            let zebin = tools::igc_under(tools::NO_WRAPPER.as_ref(), &source, target)?;
            let peers = tools::cached("programs", (&source.name, "zebin"), &zebin, |work| {
                // This IGC leaves out the section that says which OpenCL it is for.
                let mut zebin = Zebin::parse(&zebin)?;
                zebin.kernels.iter_mut().for_each(|kernel| kernel.partial_groups = true);
                Ok(fs::write(work.join("out"), zebin.to_bytes()?)?)
            })?;
            vec![path.into(), peers, Route::Ocloc.spirv(&source)?]
        }
        _ => vec![path.into()],
    };
    Ok((inputs, entry.into()))
}

fn check(path: &Path) -> Result {
    let text = fs::read_to_string(path)?.replace("\n; ", "\n// ");
    let runs: Vec<&str> = text.split("// run: ").skip(1).collect();
    if runs.is_empty() {
        return Err("the file has no `run` line".into());
    }
    let targets = [Target::Dg2, Target::Tgl, Target::Mtl, Target::Bmg];
    for (run, target) in runs.iter().flat_map(|run| targets.map(|it| (run, it))) {
        let (line, notes) = run.split_once('\n').unwrap_or((run, ""));
        let mut arguments: Vec<&str> = line.split(' ').collect();
        let at = arguments.iter().position(|&word| word == "--entry").map(|flag| flag + 1);
        let (inputs, entry) = inputs(path, at.map_or("", |at| arguments[at]), target)?;
        at.into_iter().for_each(|at| arguments[at] = &entry);
        for input in inputs {
            let mut genlift = Command::new(env!("CARGO_BIN_EXE_genlift"));
            genlift.current_dir(path.with_file_name("")).arg("run").arg(&input).args(&arguments);
            genlift.args(["--device", "emulator", "--strict", "--target", target.facts().name]);
            let outcome = tools::run(&mut genlift);
            if outcome
                .as_ref()
                .is_err_and(|it| it.to_string().contains("16 or 32 from Xe2 on, not 8"))
            {
                break;
            }
            compare(outcome, notes)
                .map_err(|error| format!("{} {line}, for {target:?}: {error}", input.display()))?;
        }
    }
    Ok(())
}

fn compare(outcome: Result<String>, notes: &str) -> Result {
    let expected = |kind| notes.lines().filter_map(move |line| line.trim().strip_prefix(kind));
    match (outcome, expected("// error: ").next()) {
        (Err(error), Some(part)) if error.to_string().contains(part) => Ok(()),
        (Err(error), _) => Err(error),
        (Ok(_), Some(part)) => Err(format!("it should have failed with `{part}`").into()),
        (Ok(_), None) if expected("// out: ").count() == 0 => Err("nothing is expected".into()),
        (Ok(printed), None) => {
            let missing = expected("// out: ").find(|&line| !printed.lines().any(|it| it == line));
            missing.map_or(Ok(()), |line| Err(format!("`{line}` is not in:\n{printed}").into()))
        }
    }
}
