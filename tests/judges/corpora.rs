//! Whole corpora from real applications compile, to code that Intel's tools accept.

use std::fs;
use std::hash::Hash;
use std::path::Path;

use genlift::{Compiler, Module, Specialization};
use genlift_asm::Target;
use genlift_zebin::Zebin;
use libtest_mimic::Trial;

use crate::outside::{Result, llama, sycl, tools};
use crate::{compiler, encoding, trial, verdicts};

pub fn trials() -> Result<Vec<Trial>> {
    let images = sycl::dpnp()?;
    let mut trials = crate::dpnp::trials(&images)?;
    for image in images {
        let (judge, one_in) = if image.is_first { ("templates", 16) } else { ("instances", 256) };
        trials.push(trial(&format!("dpnp::{judge}"), &image.name(), one_in, move |judge| {
            let zebin = compile(&image.path, &Default::default(), &image.name())?;
            verdicts::count(judge, 1);
            if image.is_first { check_binary(&zebin) } else { Ok(()) }
        }));
    }
    for shader in llama::shaders()? {
        let judge = format!("llama::{}", shader.family());
        trials.push(trial(&judge, &shader.name.clone(), 48, move |_| {
            for (index, constants) in shader.constants()?.iter().enumerate() {
                let zebin = compile(&shader.spirv()?, constants, (&shader.name, index))
                    .map_err(|error| format!("{constants:?}: {error}"))?;
                verdicts::count("llama (specialisations)", 1);
                (index == 0).then(|| check_binary(&zebin)).transpose()?;
            }
            Ok(())
        }));
    }
    Ok(trials)
}

/// The targets that have the subgroup size share the corpus between them, by `key`.
fn compile(
    path: &Path,
    (constants, lanes): &(Specialization, Option<u32>),
    key: impl Hash,
) -> Result<Vec<u8>> {
    let has_lanes =
        |target: &&Target| lanes.is_none_or(|it| target.facts().widths.contains(&(it as u8)));
    let targets: Vec<_> = Target::ALL.iter().filter(has_lanes).collect();
    let target = *targets[(tools::hash(key) >> 32) as usize % targets.len()];
    let mut program = Module::from_spirv(&fs::read(path)?)?.lower(None, constants)?;
    if lanes.is_some() {
        program.kernels[0].interface.subgroup_size = *lanes;
    }
    Ok(Compiler::new(compiler::options(target)?).compile_program(program)?)
}

fn check_binary(zebin: &[u8]) -> Result {
    encoding::check(&Zebin::parse(zebin)?)?;
    tools::ocloc_validate(zebin)
}
