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
    pub const ALL: [Self; 4] = [
        Self::Igc(Target::Dg2),
        Self::Igc(Target::Tgl),
        Self::Genlift(Target::Dg2, Route::Ocloc),
        Self::Genlift(Target::Dg2, Route::Clang),
    ];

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
        let checked = Options::new().check_stored_values(true);
        let harsh = checked.fused_eus(true).perturb_math(1);
        match self {
            Self::Igc(_) => vec![("", Options::new())],
            Self::Genlift(..) => {
                vec![("", checked), ("fused EUs, perturbed maths: ", harsh)]
            }
        }
    }

    pub fn build(self, source: &Source) -> Result<Vec<u8>> {
        match self {
            Self::Igc(target) => tools::igc(source, target),
            Self::Genlift(target, route) => {
                genlift(&genlift::Module::from_spirv(&fs::read(route.spirv(source)?)?)?, target)
            }
        }
    }
}

pub fn genlift(module: &genlift::Module, target: Target) -> Result<Vec<u8>> {
    let target =
        genlift::Target::from_name(target.facts().name).ok_or("genlift lacks the target")?;
    let options = genlift::Options::new().target(target);
    Ok(genlift::Compiler::new(options).compile(module)?)
}
