//! The built-in library: what the hardware lacks, written in WGSL and lowered on first use.

use std::sync::{Arc, OnceLock};

use genlift_dialect::{Body, Error, Library, RoutineName};
use genlift_legalize::AddressSpaces;

use crate::Specialization;
use crate::frontend::{self, Session, Spirv};

/// A SPIR-V module for each file of the library, with what it calls in the others.
const PARTS: &[&[u8]] = include!(concat!(env!("OUT_DIR"), "/parts.rs"));
/// Each routine's name and its part, sorted.
const ROUTINES: &[(&str, usize)] = include!(concat!(env!("OUT_DIR"), "/routines.rs"));

static MODULES: [OnceLock<Result<Spirv, Error>>; PARTS.len()] =
    [const { OnceLock::new() }; PARTS.len()];

/// The routines of `src/library/wgsl`.
pub(crate) struct BuiltIn;

impl Library for BuiltIn {
    fn routine(&self, name: RoutineName) -> Result<Arc<Body>, Error> {
        let found = ROUTINES.binary_search_by_key(&name.as_str(), |&(name, _)| name);
        let index = found.map_err(|_| Error::UnknownFunction(name.to_string()))?;
        lower(ROUTINES[index].1, name.as_str()).map(Arc::new)
    }
}

fn lower(part: usize, name: &str) -> Result<Body, Error> {
    let parse = || Spirv::parse_unbound(frontend::words(PARTS[part])?, &Specialization::new());
    let module =
        MODULES[part].get_or_init(|| parse().map_err(broken)).as_ref().map_err(Error::clone)?;
    let mut functions = module.functions.iter();
    let found =
        functions.find(|(_, it)| module.annotated(it.id).name().is_some_and(|it| it == name));
    let (routine, _) = found.ok_or_else(|| Error::UnknownFunction(name.into()))?;
    Session::new(module, AddressSpaces::new(false)).routine(routine).map_err(broken)
}

fn broken(problem: impl Into<crate::Error>) -> Error {
    Error::Invalid(format!("in the built-in library: {}", problem.into()))
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::{settings, verify_function};
    use genlift_dialect::Helper;

    use super::*;

    #[test]
    fn every_routine_is_valid_and_touches_no_memory() {
        let names = ROUTINES.iter().map(|&(name, _)| name);
        let public = names.filter(|name| name.ends_with("_f32") || name.ends_with("_f64"));
        for name in public.chain(Helper::ALL.iter().map(|helper| helper.name())) {
            let body = BuiltIn.routine(RoutineName::new(name).unwrap()).unwrap();
            verify_function(&body.func, &settings::Flags::new(settings::builder())).unwrap();
            assert!(body.intrinsics.iter().all(|intrinsic| intrinsic.space().is_none()), "{name}");
        }
    }
}
