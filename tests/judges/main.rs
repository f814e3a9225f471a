//! Tests that need outside tools or corpora. docs/testing.md says what each judge shows.

mod applications;
mod clients;
mod compiler;
mod corpora;
mod darktable;
mod dpnp;
mod driver;
mod encoding;
mod glsl;
mod hardware;
mod layouts;
mod matrices;
mod opencl;
#[expect(dead_code, reason = "the benchmarks use the rest")]
mod outside;
mod piglit;
mod programs;
mod rays;
mod textures;
mod transforms;
mod verdicts;
mod virtual_gpu;
mod vulkan;
mod waits;

use std::process::ExitCode;
use std::sync::Arc;

use genlift_asm::Target;

use genlift_zebin::Zebin;
use libtest_mimic::{Arguments, Trial};

use compiler::Compiler;
use darktable::Maths;
use outside::Result;
use outside::corpus::{self, Source};
use outside::tools::{self, Route};
use verdicts::Failures;

/// A trial that belongs to the default sample with a chance of one in `one_in`. Judges of one
/// file are in or out together, so that they share what was built.
fn trial(
    judge: &str,
    file: &str,
    one_in: u64,
    run: impl FnOnce(&str) -> Result + Send + 'static,
) -> Trial {
    let is_sampled = fastrand::Rng::with_seed(tools::hash(file)).u64(..).is_multiple_of(one_in);
    let judge = judge.to_owned();
    Trial::test(format!("{judge}::{file}"), move || Ok(run(&judge)?)).with_ignored_flag(!is_sampled)
}

fn run_cases(judge: &str, compiler: Compiler, file: &piglit::File) -> Result {
    let zebin = compiler.build(&file.source).and_then(|bytes| Ok(Zebin::parse(&bytes)?));
    let run = |case| {
        let mut failures = Failures::default();
        for (mode, options) in compiler.modes() {
            let zebin = zebin.as_ref().map_err(|error| error.to_string().into());
            failures.note(mode, zebin.and_then(|zebin| piglit::run(case, zebin, options)));
        }
        failures
    };
    let name = |case: &piglit::Section| case.get("name").unwrap_or_default().to_owned();
    verdicts::record(
        judge,
        &file.source.name,
        file.cases.iter().map(|case| (name(case), run(case))).collect(),
    )
}

fn check_binary(judge: &str, compiler: Compiler, name: &str, binary: Result<Vec<u8>>) -> Result {
    let outcome = binary.and_then(|bytes| {
        let instructions = encoding::check(&Zebin::parse(&bytes)?)?;
        verdicts::count(&format!("{judge} (instructions)"), instructions);
        let Compiler::Genlift(target, _) = compiler else { return Ok(()) };
        tools::ocloc_validate(&bytes)?;
        // Later drivers cannot take commands without running them, and the inputs are made up.
        let captures = outside::stack::Stack::Old.knows(target);
        if captures { opencl::enqueue_on_intel_driver(&bytes, target) } else { Ok(()) }
    });
    verdicts::record(judge, name, vec![("binary".into(), outcome)])
}

/// Not every wait of IGC's is needed on the path that a case takes, but most of each kind are.
fn check_removed_waits(files: &[Arc<piglit::File>], target: Target) -> Result {
    let mut removals = Default::default();
    for file in files.iter().filter(|file| {
        ["local-memory", "for-loop", "scalar-arithmetic-long"].contains(&&*file.source.name)
    }) {
        let zebin = Zebin::parse(&tools::igc(&file.source, target)?)?;
        file.cases.iter().try_for_each(|case| waits::remove_each(case, &zebin, &mut removals))?;
    }
    println!("distances, results, sources: {removals:?}");
    if removals.iter().all(|kind| 3 * kind.caught > kind.tried) {
        Ok(())
    } else {
        Err("too few were caught".into())
    }
}

/// The OpenCL corpora, through one compiler.
fn opencl_trials(compiler: Compiler, files: &[Arc<piglit::File>]) -> Result<Vec<Trial>> {
    let (name, mut trials) = (compiler.name(), Vec::new());
    let binary = |judge: String, source: Source, one_in| {
        trial(&judge, &source.name.clone(), one_in, move |judge| {
            check_binary(judge, compiler, &source.name, compiler.build(&source))
        })
    };
    // ocloc refuses doubles on targets that lack them.
    for file in files.iter().filter(|file| !file.needs_fp64() || compiler.route() != Route::Ocloc) {
        let (set, one_in) = if file.is_generated { ("generated", 16) } else { ("piglit", 4) };
        let (one_in, cases) = (one_in * compiler.rarity(), file.clone());
        trials.push(trial(&format!("{set}::{name}"), &file.source.name, one_in, move |judge| {
            run_cases(judge, compiler, &cases)
        }));
        trials.push(binary(format!("binary::{name}::{set}"), file.source.clone(), one_in));
    }
    for source in corpus::darktable()? {
        let one_in = 6 * compiler.rarity();
        trials.push(binary(format!("binary::{name}::darktable"), source.clone(), one_in));
        let is_ours = matches!(compiler, Compiler::Genlift(..));
        let fast = is_ours.then_some(("::fast", Maths::Fast, 2));
        for (suffix, maths, rarity) in [("::precise", Maths::Precise, 1)].into_iter().chain(fast) {
            let (judge, source) = (format!("darktable::{name}{suffix}"), source.clone());
            trials.push(trial(&judge, &source.name.clone(), one_in * rarity, move |judge| {
                darktable::check(judge, compiler, &source, maths)
            }));
        }
    }
    Ok(trials)
}

/// What only genlift compiles, for one target.
fn shader_trials(target: Target) -> Result<Vec<Trial>> {
    let compiler = Compiler::Genlift(target, Route::Ocloc);
    let (ours, mut trials) = (format!("genlift-{}", target.facts().name), Vec::new());
    let rarity = compiler::rarity(target);
    for (name, wgsl) in corpus::vello()? {
        trials.push(trial(
            &format!("binary::{ours}::vello"),
            &name.clone(),
            2 * rarity,
            move |judge| {
                let binary = genlift::Module::from_wgsl(&wgsl, &name)
                    .map_err(Into::into)
                    .and_then(|module| compiler::genlift(&module, target));
                check_binary(judge, compiler, &name, binary)
            },
        ));
    }
    for path in glsl::files()? {
        trials.push(trial(
            &format!("glsl::{ours}"),
            &corpus::stem(&path),
            16 * rarity,
            move |judge| glsl::check(judge, target, &path),
        ));
    }
    for &case in textures::CASES.iter().chain(textures::LANE_OFFSET_CASES) {
        let name = format!("sampler{}: {}", case.0, case.1);
        trials.push(trial(&format!("textures::{ours}"), &name, 1, move |_| {
            textures::check(target, case)
        }));
    }
    for (name, judge) in transforms::ALL {
        trials.push(trial(&format!("transforms::{ours}"), name, 1, move |_| {
            judge(compiler::options(target)?)
        }));
    }
    trials.push(trial(&format!("applications::{ours}"), "vello-scan", rarity, move |_| {
        applications::vello_scans(target)
    }));
    Ok(trials)
}

fn trials() -> Result<Vec<Trial>> {
    let files: Vec<_> = piglit::File::all()?.into_iter().map(Arc::new).collect();
    let mut trials = vec![
        trial("controls", "exceptions", 1, |_| verdicts::control()),
        trial("controls", "darktable", 1, |_| darktable::control()),
    ];
    for compiler in Compiler::all() {
        trials.extend(opencl_trials(compiler, &files)?);
    }
    for target in compiler::targets() {
        trials.extend(shader_trials(target)?);
    }
    for &target in Target::ALL {
        for batch in 0..20 {
            let judge = format!("sweep::{}", target.facts().name);
            trials.push(trial(&judge, &format!("batch-{batch}"), 4, move |judge| {
                let instructions = encoding::sweep(target, 100 * batch..100 * (batch + 1))?;
                verdicts::count(&format!("{judge} (instructions)"), instructions);
                Ok(())
            }));
        }
        let files = files.clone();
        trials.push(trial("waits", target.facts().name, 1, move |_| {
            check_removed_waits(&files, target)
        }));
    }
    for &target in genlift::Target::ALL {
        let rarity = compiler::rarity(target.instruction_set()).div_ceil(2);
        trials.push(trial("clients::vello", target.name(), rarity, move |_| {
            clients::vello_on_emulator(target)
        }));
    }
    trials.push(trial("clients::vello", "docs", 1, |_| clients::documented_picture()));
    trials.extend(rays::trials());
    trials.extend(corpora::trials()?);
    trials.extend(programs::trials()?);
    trials.extend(matrices::trials());
    for seed in 0..400 {
        trials.push(trial("layouts", &seed.to_string(), 8, move |_| layouts::check(seed)));
    }
    for (name, one_in) in applications::HASHCAT_MODULES {
        trials.push(trial("applications::hashcat", name, one_in, |_| applications::hashcat(name)));
    }
    trials.extend(driver::trials());
    trials.extend(hardware::trials());
    trials.extend(virtual_gpu::trials(&files)?);
    Ok(trials)
}

fn main() -> Result<ExitCode> {
    if let Some(done) = driver::child().or_else(virtual_gpu::child).or_else(clients::child) {
        return done.map(|()| ExitCode::SUCCESS);
    }
    if std::env::var_os(opencl::CHILD).is_some() {
        return opencl::child_main().map(|()| ExitCode::SUCCESS);
    }
    let mut arguments = Arguments::from_args();
    // Asking for trials by name means all that match, not just those in the sample.
    arguments.include_ignored |=
        std::env::var_os("GENLIFT_FULL").is_some() || arguments.filter.is_some();
    let conclusion = libtest_mimic::run(&arguments, trials()?);
    verdicts::print_summary();
    Ok(conclusion.exit_code())
}
