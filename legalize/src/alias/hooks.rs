//! The hooks that every compilation has.

use super::{AliasHook, Location};
use genlift_dialect::{Binding, Interface, ParamKind, Space};

/// What follows from address spaces and bindings.
#[derive(Clone, Copy, Debug)]
pub struct AddressSpaces {
    distinct_resources: bool,
}

impl AddressSpaces {
    /// With `distinct_resources`, the caller promises that no memory is bound to two resources
    /// unless they are marked as aliased. WGSL and Vulkan make that promise.
    pub fn new(distinct_resources: bool) -> Self {
        Self { distinct_resources }
    }

    /// Whether the promise covers every resource that `binding` reaches.
    fn promised(self, interface: &Interface, binding: Binding) -> bool {
        self.distinct_resources
            && binding.params().all(|param| match interface.param(param).map(|param| param.kind) {
                Some(ParamKind::Storage(resource) | ParamKind::Uniform(resource)) => {
                    !resource.aliased
                }
                _ => false,
            })
    }
}

impl AliasHook for AddressSpaces {
    fn may_alias(&self, interface: &Interface, a: Location, b: Location) -> bool {
        use Space::*;
        let promised = |binding| self.promised(interface, binding);
        match (a.space, b.space) {
            (Private | Local | Global | Constant, Private | Local | Global | Constant) => {
                a.space == b.space
            }
            (Private | Local, Storage(_) | Uniform(_))
            | (Storage(_) | Uniform(_), Private | Local) => false,
            (Storage(x), Uniform(y)) | (Uniform(x), Storage(y)) => !(promised(x) && promised(y)),
            (Storage(x), Storage(y)) | (Uniform(x), Uniform(y)) => {
                let direct = matches!((x, y), (Binding::Direct(_), Binding::Direct(_)));
                !(direct && x != y && promised(x) && promised(y))
            }
            _ => true,
        }
    }

    fn points_to_constant(&self, _: &Interface, location: Location) -> bool {
        matches!(location.space, Space::Constant | Space::Uniform(_))
    }
}

/// Each ray-tracing stack is reached only through its own space, since only the compiler forms
/// pointers to it.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct RayTracingStacks;

impl RayTracingStacks {
    /// The hook.
    pub fn new() -> Self {
        Self
    }
}

impl AliasHook for RayTracingStacks {
    fn may_alias(&self, _: &Interface, a: Location, b: Location) -> bool {
        a.space == b.space
            || !matches!((a.space, b.space), (Space::Stack(_), _) | (_, Space::Stack(_)))
    }
}

/// What the source promises: `restrict` parameters, and alias scopes.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct SourcePromises;

impl AliasHook for SourcePromises {
    fn may_alias(&self, interface: &Interface, a: Location, b: Location) -> bool {
        let is_restrict = |at| interface.param(at).is_some_and(|param| param.qualifiers.restrict);
        let restricted = (a.argument.zip(b.argument))
            .is_some_and(|(x, y)| x != y && (is_restrict(x) || is_restrict(y)));
        !restricted && a.scopes.within & b.scopes.apart | a.scopes.apart & b.scopes.within == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AliasChain;
    use genlift_dialect::{Param, Resource};

    const SPACES: [&str; 16] = [
        "private",
        "local",
        "global",
        "constant",
        "generic",
        "storage0",
        "storage1",
        "storage2",
        "storage0x2",
        "uniform3",
        "uniform4",
        "uniform3x2",
        "asyncstack",
        "syncstack",
        "hotzone",
        "swstack",
    ];

    fn interface() -> Interface {
        let mut aliased = Resource::new(0, 2);
        aliased.aliased = true;
        let mut interface = Interface::default();
        interface.params = [
            ParamKind::Storage(Resource::new(0, 0)),
            ParamKind::Storage(Resource::new(0, 1)),
            ParamKind::Storage(aliased),
            ParamKind::Uniform(Resource::new(0, 3)),
            ParamKind::Uniform(Resource::new(0, 4)),
        ]
        .map(Param::new)
        .into();
        interface
    }

    fn location(name: &str) -> Location {
        Location::new(Space::from_name(name).unwrap())
    }

    /// `#` may alias, `.` cannot, and `p` cannot under the promise. Columns are in the rows' order.
    #[test]
    fn every_pair_of_spaces() {
        let table = [
            "#...#...........",
            ".#..#...........",
            "..#.########....",
            "...#########....",
            "############....",
            "..####p##ppp....",
            "..###p###ppp....",
            "..##########....",
            "..#######ppp....",
            "..###pp#p#p#....",
            "..###pp#pp##....",
            "..###pp#p###....",
            "............#...",
            ".............#..",
            "..............#.",
            "...............#",
        ];
        let interface = interface();
        let answer = |promise, a, b| {
            let chain = AliasChain::new().with(AddressSpaces::new(promise)).with(RayTracingStacks);
            chain.may_alias(&interface, location(a), location(b))
        };
        for (a, expected) in SPACES.into_iter().zip(table) {
            let cell = |b| match (answer(false, a, b), answer(true, a, b)) {
                (true, true) => '#',
                (true, false) => 'p',
                (false, false) => '.',
                (false, true) => '!',
            };
            assert_eq!(SPACES.map(cell).iter().collect::<String>(), expected, "{a}");
        }
    }

    #[test]
    fn only_constant_space_and_uniform_buffers_are_constant() {
        let is_constant =
            |name: &&str| AddressSpaces::new(true).points_to_constant(&interface(), location(name));
        let constant: Vec<_> = SPACES.into_iter().filter(is_constant).collect();
        assert_eq!(constant, ["constant", "uniform3", "uniform4", "uniform3x2"]);
    }
}
