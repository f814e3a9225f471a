//! Runs kernels of dpnp on the emulator, and compares what they leave with numpy's results.

use std::fs;
use std::sync::Arc;

use genlift::Module;
use genlift_asm::Target;
use genlift_zebin::Zebin;
use libtest_mimic::Trial;

use crate::compiler::{self, Compiler};
use crate::outside::Result;
use crate::outside::dpnp::{Case, cases};
use crate::outside::sycl::Image;
use crate::outside::tools::Route;
use crate::trial;

pub fn trials(images: &[Image]) -> Result<Vec<Trial>> {
    let images: Arc<[Image]> = images.into();
    let as_trial = |case: Case| {
        let (name, images) = (case.name().to_owned(), images.clone());
        trial("dpnp::numpy", &name, 1, move |_| check(&case, case.image(&images)?))
    };
    Ok(cases()?.into_iter().map(as_trial).collect())
}

fn check(case: &Case, image: &Image) -> Result {
    let module = Module::from_spirv(&fs::read(&image.path)?)?;
    for &target in Target::ALL {
        let zebin = Zebin::parse(&compiler::genlift(&module, target)?)?;
        for (mode, options) in Compiler::Genlift(target, Route::Ocloc).modes() {
            case.run(&zebin, options).map_err(|error| format!("{target:?}: {mode}{error}"))?;
        }
    }
    Ok(())
}
