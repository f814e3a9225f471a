//! The compilers whose binaries are judged.

use std::fs;

use genlift_asm::Target;
use genlift_emu::Options;

use crate::outside::Result;
use crate::outside::corpus::Source;
use crate::outside::tools::{self, Route};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compiler {
    /// Intel's, which calibrates the emulator.
    Igc(Target),
    Genlift(Target, Route),
}

impl Compiler {
    pub fn all() -> impl Iterator<Item = Self> {
        let ours = targets().flat_map(|target| {
            [Route::Ocloc, Route::Clang].map(|route| Self::Genlift(target, route))
        });
        Target::ALL.iter().map(|&target| Self::Igc(target)).chain(ours)
    }

    /// How many times rarer it is in the default sample. The route matters to the front end and the
    /// target to the back end, so one pairing adds little.
    pub fn rarity(self) -> u64 {
        match self {
            Self::Genlift(target, Route::Clang) if target != Target::Dg2 => 4 * rarity(target),
            Self::Igc(target) | Self::Genlift(target, _) => rarity(target),
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Igc(target) => format!("igc-{}", target.facts().name),
            Self::Genlift(target, route) => {
                format!("genlift-{}-{}", target.facts().name, route.name())
            }
        }
    }

    pub fn route(self) -> Route {
        match self {
            Self::Igc(_) => Route::Ocloc,
            Self::Genlift(_, route) => route,
        }
    }

    /// The emulator's modes in which its code must work, each with the prefix of its errors.
    pub fn modes(self) -> Vec<(&'static str, Options)> {
        // Some kernels race on their inputs, and PoCL runs the groups in order.
        let strict = Options::new().strict(true).in_order(true);
        let checked = strict.check_stored_values(true);
        let harsh = checked.fused_eus(true).perturb_math(1).interior_pointers(true);
        match self {
            Self::Igc(_) => vec![("", strict.interior_pointers(true))],
            Self::Genlift(..) => {
                vec![("", checked), ("fused EUs, perturbed maths, interior pointers: ", harsh)]
            }
        }
    }

    /// The same for fast maths, where the maths unit's worst errors go uncorrected by design.
    pub fn fast_modes(self) -> Vec<(&'static str, Options)> {
        let plain = self.modes()[0].1;
        vec![("", plain), ("fused EUs: ", plain.fused_eus(true).interior_pointers(true))]
    }

    pub fn build(self, source: &Source) -> Result<Vec<u8>> {
        self.build_with(source, &[])
    }

    /// With build options for both the compiler to SPIR-V and this one.
    pub fn build_with(self, source: &Source, flags: &[String]) -> Result<Vec<u8>> {
        let source = Source { options: [&source.options, flags].concat(), ..source.clone() };
        let spirv = self.route().spirv(&source)?;
        match self {
            Self::Igc(target) => {
                tools::igc_of_spirv(&tools::wrapper("igc"), &source.name, &spirv, flags, target)
            }
            Self::Genlift(target, _) => {
                let options = options(target)?.build(&flags.join(" ").parse()?);
                let module = genlift::Module::from_spirv(&fs::read(spirv)?)?;
                Ok(genlift::Compiler::new(options).compile(&module)?)
            }
        }
    }
}

/// How many times rarer a target is in the default sample. Close relatives add little.
pub fn rarity(target: Target) -> u64 {
    match target {
        Target::Dg2 | Target::Tgl => 1,
        Target::Bmg => 2,
        Target::Mtl | Target::Ptl => 8,
        _ => 32,
    }
}

/// Those that genlift compiles for.
pub fn targets() -> impl Iterator<Item = Target> {
    Target::ALL.iter().copied().filter(|&target| options(target).is_ok())
}

pub fn options(target: Target) -> Result<genlift::Options> {
    let target =
        genlift::Target::from_name(target.facts().name).ok_or("genlift lacks the target")?;
    Ok(genlift::Options::new().target(target))
}

pub fn genlift(module: &genlift::Module, target: Target) -> Result<Vec<u8>> {
    Ok(genlift::Compiler::new(options(target)?).compile(module)?)
}
