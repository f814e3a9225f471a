//! The built-in library: what the hardware lacks, written in WGSL and lowered on first use.

use std::sync::{Arc, OnceLock};

use genlift_dialect::{Body, Error, Library, RoutineName};

use crate::Specialization;
use crate::frontend::{self, FunctionRef, Session, Spirv};

const SPIRV: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.spv"));

/// The routines of `src/library/wgsl`.
pub(crate) struct BuiltIn;

struct Index {
    module: Spirv,
    /// Sorted by name.
    routines: Vec<Routine>,
}

struct Routine {
    name: String,
    function: FunctionRef,
    body: OnceLock<Result<Arc<Body>, Error>>,
}

impl Library for BuiltIn {
    fn routine(&self, name: RoutineName) -> Result<Arc<Body>, Error> {
        let Index { module, routines } = index()?;
        let found = routines.binary_search_by(|routine| routine.name.as_str().cmp(name.as_str()));
        let routine = &routines[found.map_err(|_| Error::UnknownFunction(name.to_string()))?];
        routine
            .body
            .get_or_init(|| {
                Session::new(module).routine(routine.function).map(Arc::new).map_err(broken)
            })
            .clone()
    }
}

fn index() -> Result<&'static Index, Error> {
    static INDEX: OnceLock<Result<Index, Error>> = OnceLock::new();
    let build = || {
        let words = frontend::words(SPIRV).map_err(broken)?;
        let module = Spirv::parse_unbound(words.into(), &Specialization::new()).map_err(broken)?;
        let named = module.functions.iter().filter_map(|(function, declared)| {
            Some(Routine {
                name: module.annotated(declared.id).name()?,
                function,
                body: OnceLock::new(),
            })
        });
        let mut routines: Vec<_> = named.collect();
        routines.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(Index { module, routines })
    };
    INDEX.get_or_init(build).as_ref().map_err(Error::clone)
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
        let names = index().unwrap().routines.iter().map(|routine| routine.name.as_str());
        let public = names.filter(|name| name.ends_with("_f32") || name.ends_with("_f64"));
        for name in public.chain(Helper::ALL.iter().map(|helper| helper.name())) {
            let body = BuiltIn.routine(RoutineName::new(name).unwrap()).unwrap();
            verify_function(&body.func, &settings::Flags::new(settings::builder())).unwrap();
            assert!(body.intrinsics.iter().all(|intrinsic| intrinsic.space().is_none()), "{name}");
        }
    }
}
