//! The matrix engines. IGC's code calibrates the emulator, and both compilers' must give the host's values.

mod products;
mod rectangles;

use std::fs;
use std::path::Path;

use genlift_asm::{Inst, Op, Target, disassemble};
use genlift_emu::Options;
use genlift_zebin::Zebin;
use libtest_mimic::Trial;

use crate::compiler::{self, Compiler};
use crate::outside::gemm::{Gemm, Language};
use crate::outside::llama::{self, cases};
use crate::outside::stack::Stack;
use crate::outside::tools::{self, Route};
use crate::outside::{Result, corpus};
use crate::{encoding, trial};

/// A binary whose every instruction `iga64` agrees on, and the modes in which it must work.
fn build(compiler: Compiler, spirv: &Path) -> Result<(Zebin, Vec<Options>)> {
    let bytes = match compiler {
        Compiler::Igc(target) => tools::igc_of_spirv(
            &Stack::Current.launcher()?,
            &corpus::stem(spirv),
            spirv,
            &[],
            target,
        )?,
        Compiler::Genlift(target, _) => {
            let module = genlift::Module::from_spirv(&fs::read(spirv)?)?;
            genlift::Compiler::new(compiler::options(target)?.verify(true)).compile(&module)?
        }
    };
    let zebin = Zebin::parse(&bytes)?;
    encoding::check(&zebin)?;
    Ok((zebin, compiler.modes().into_iter().map(|mode| mode.1.interior_pointers(false)).collect()))
}

/// Each product in the loop must add to its own result, and nothing else there may write that.
fn check_accumulators(target: Target, zebin: &Zebin) -> Result {
    let insts = disassemble(target, &zebin.kernels[0].code)?.insts;
    let is_product = |inst: &&Inst| matches!(inst.op, Op::Dpas(_));
    let mut loops = insts.iter().enumerate().filter_map(|(end, inst)| match inst.op {
        Op::Branch(branch) if branch.control => insts.get(branch.uip as usize..end),
        _ => None,
    });
    let body = loops.find(|body| body.iter().any(|inst| is_product(&inst)));
    let (products, others): (Vec<&Inst>, Vec<&Inst>) =
        body.ok_or("no loop has a product")?.iter().partition(is_product);
    if !zebin.kernels[0].env.has_dpas {
        return Err("the driver is not told of the products".into());
    }
    for product in products {
        let sums = product.effects(target).writes[0];
        let writes_sums =
            |inst: &&&Inst| inst.effects(target).writes.iter().any(|it| it.overlaps(sums));
        let moves = others.iter().find(writes_sums).copied();
        if let Some(inst) = moves.or((product.dst.base != product.src[0].base).then_some(product)) {
            return Err(format!("`{}` moves an accumulator", inst.display(target)).into());
        }
    }
    Ok(())
}

fn gemm(compiler: Compiler, target: Target, language: Language) -> Result {
    let gemm = Gemm::new(language, target)?;
    let (zebin, modes) = build(compiler, &gemm.spirv)?;
    modes.into_iter().try_for_each(|mode| gemm.check(&zebin, mode).map(drop))?;
    let is_ours = matches!(compiler, Compiler::Genlift(..));
    if is_ours && target.facts().matrix_engine {
        check_accumulators(target, &zebin)
    } else {
        Ok(())
    }
}

fn llama_case(target: Target, case: &cases::Case) -> Result {
    let shader =
        llama::shaders()?.into_iter().find(|it| it.name == case.shader).ok_or("no such shader")?;
    let ours = genlift::Target::from_name(target.facts().name).ok_or("genlift lacks the target")?;
    let (kernel, _) = case.check(&shader.spirv()?, ours)?;
    if kernel.env.has_dpas == target.facts().matrix_engine {
        Ok(())
    } else {
        Err("the engine is idle".into())
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for &target in Target::ALL {
        let (facts, rarity) = (target.facts(), compiler::rarity(target).min(4));
        let peer = facts.matrix_engine.then_some(Compiler::Igc(target));
        for compiler in peer.into_iter().chain([Compiler::Genlift(target, Route::Ocloc)]) {
            let judge = format!("matrices::{}", compiler.name());
            for language in [Language::Glsl, Language::OpenCl, Language::Sycl] {
                if if language == Language::Glsl {
                    Some(compiler) != peer
                } else {
                    facts.matrix_engine
                } {
                    let name = format!("gemm-{language:?}");
                    trials.push(trial(&judge, &name, 1, move |_| gemm(compiler, target, language)));
                }
            }
            trials.push(trial(&judge, "products", 1, move |_| products::check(compiler, target)));
            if facts.rectangles {
                trials.push(trial(&judge, "rectangles", 1, move |_| {
                    rectangles::check(compiler, target)
                }));
            }
        }
        for case in cases::for_engine(facts.register_lanes().into()) {
            let name = format!("{}-{}", case.name, facts.name);
            trials
                .push(trial("matrices::llama", &name, rarity, move |_| llama_case(target, &case)));
        }
    }
    trials
}
