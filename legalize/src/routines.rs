//! Library routines, optimised once and kept for every kernel.

use crate::Error;
use crate::editor::{has_value_of, resolve_aliases};
use crate::expand::{Doubles, expand_operations, expand_switches};
use crate::inline::{compacted, inline_routines};
use crate::optimize::{number_values, remove_dead_code, run_egraph, simplify_branches};
use cranelift_codegen::ir::types::{F64, I64};
use genlift_dialect::{Body, Library, RoutineName};
use rustc_hash::FxHashMap;
use std::sync::{Arc, PoisonError, RwLock};

/// How deeply routines may call each other. It also stops one that calls itself.
const MAX_NESTING: usize = 16;

/// A [`Library`] and the routines that have been prepared from it.
pub struct Routines {
    library: Box<dyn Library + Send>,
    prepared: RwLock<FxHashMap<(RoutineName, Doubles), Arc<Body>>>,
}

impl Routines {
    /// Prepares nothing until a kernel calls it.
    pub fn new(library: impl Library + Send + 'static) -> Self {
        Self { library: Box::new(library), prepared: RwLock::default() }
    }

    /// The routine as the library gives it.
    pub fn source(&self, name: RoutineName) -> Result<Arc<Body>, Error> {
        Ok(self.library.routine(name)?)
    }

    pub(crate) fn get(
        &self,
        name: RoutineName,
        doubles: Doubles,
        nesting: usize,
    ) -> Result<Arc<Body>, Error> {
        // A panic elsewhere cannot leave a map of finished routines half-written.
        if let Some(body) =
            self.prepared.read().unwrap_or_else(PoisonError::into_inner).get(&(name, doubles))
        {
            return Ok(body.clone());
        }
        if nesting > MAX_NESTING {
            return Err(Error::invalid(format!("`lib_{name}` is recursive")));
        }
        let mut body = Arc::unwrap_or_clone(self.source(name)?);
        resolve_aliases(&mut body.func);
        simplify_branches(&mut body);
        // It is the dearest step, and on narrower values it finds next to nothing that numbering misses.
        if has_value_of(&body.func, I64) || has_value_of(&body.func, F64) {
            run_egraph(&mut body);
        }
        expand_switches(&mut body);
        expand_operations(&mut body, doubles)?;
        number_values(&mut body, &Default::default());
        remove_dead_code(&mut body);
        inline_routines(&mut body, |callee| self.get(callee, doubles, nesting + 1))?;
        simplify_branches(&mut body);
        let body = Arc::new(compacted(&body));
        self.prepared
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((name, doubles), body.clone());
        Ok(body)
    }
}
