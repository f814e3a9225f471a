//! Which accesses may touch the same memory, answered by a chain of hooks.

mod classes;
mod hooks;

pub(crate) use classes::{ClassSet, Classes, members};
pub use hooks::{AddressSpaces, RayTracingStacks, SourcePromises};

use genlift_dialect::{AliasScopes, Interface, ParamIndex, Space};
use std::sync::Arc;

/// The memory that an access may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The space of the access.
    pub space: Space,
    /// The pointer argument to which the address adds an offset, where that is plain to see.
    pub argument: Option<ParamIndex>,
    /// What the source says of the access.
    pub scopes: AliasScopes,
}

impl Location {
    /// Anywhere in `space`.
    pub fn new(space: Space) -> Self {
        Self { space, argument: None, scopes: AliasScopes::default() }
    }

    /// The part of the space that is reached from a pointer argument.
    #[must_use]
    pub fn through(self, argument: ParamIndex) -> Self {
        Self { argument: Some(argument), ..self }
    }
}

/// One source of knowledge about memory. The defaults claim nothing.
///
/// A wrong claim gives wrong code, so answer only what holds for every dispatch.
pub trait AliasHook: Send + Sync {
    /// `false` if `a` and `b` never share a byte. The order of the two must not matter.
    fn may_alias(&self, interface: &Interface, a: Location, b: Location) -> bool {
        let _ = (interface, a, b);
        true
    }

    /// `true` if nothing writes `location` while the kernel runs.
    fn points_to_constant(&self, interface: &Interface, location: Location) -> bool {
        let _ = (interface, location);
        false
    }
}

/// Hooks in a chain, which is itself a hook: what any one of them claims holds.
#[derive(Clone, Default)]
pub struct AliasChain(Vec<Arc<dyn AliasHook>>);

impl AliasChain {
    /// A chain that claims nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether it has no hook.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same chain with one more hook.
    #[must_use]
    pub fn with(mut self, hook: impl AliasHook + 'static) -> Self {
        self.0.push(Arc::new(hook));
        self
    }
}

impl AliasHook for AliasChain {
    fn may_alias(&self, interface: &Interface, a: Location, b: Location) -> bool {
        self.0.iter().all(|hook| hook.may_alias(interface, a, b))
    }

    fn points_to_constant(&self, interface: &Interface, location: Location) -> bool {
        self.0.iter().any(|hook| hook.points_to_constant(interface, location))
    }
}

impl std::fmt::Debug for AliasChain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "AliasChain({} hooks)", self.0.len())
    }
}
