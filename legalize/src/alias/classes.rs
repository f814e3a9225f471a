//! The hooks' answers for one kernel, asked once for each pair of locations.

use super::{AliasHook, Location};
use crate::editor::{calls_in_reverse, definition};
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Value, ValueDef};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Binding, Input, Intrinsic, Kernel, ParamIndex, ParamKind, Space};

/// A set of classes, one bit each.
pub(crate) type ClassSet = u64;

/// Locations past the others' share the last class, which may alias anything.
const OVERFLOW: usize = ClassSet::BITS as usize - 1;

/// How many additions deep to look for a pointer argument.
const SEARCH_DEPTH: usize = 4;

/// The accesses of a kernel, grouped by [`Location`].
pub(crate) struct Classes {
    /// In the order of the layout.
    pub accesses: Vec<Inst>,
    of_access: SecondaryMap<Inst, u8>,
    aliases: Vec<ClassSet>,
    /// The classes that nothing writes.
    pub constant: ClassSet,
    /// The classes that other work-items can write.
    pub shared: ClassSet,
}

impl Classes {
    pub fn new(kernel: &Kernel, hook: &dyn AliasHook) -> Self {
        let mut locations = Vec::new();
        let (mut accesses, mut of_access) = (Vec::new(), SecondaryMap::new());
        of_access.resize(kernel.body.func.dfg.num_insts());
        for (inst, call) in
            calls_in_reverse(&kernel.body, |it| it.space().is_some()).into_iter().rev()
        {
            let Some(space) = call.space() else { continue };
            accesses.push(inst);
            let address = kernel.body.func.dfg.inst_args(inst)[0];
            let mut location = through_surface(kernel, space).unwrap_or_else(|| Location {
                argument: argument(kernel, address, SEARCH_DEPTH),
                ..Location::new(space)
            });
            if let Intrinsic::Load(access) | Intrinsic::Store(access) = call {
                location.scopes = access.scopes;
            }
            let class =
                locations.iter().position(|&known| known == location).unwrap_or(locations.len());
            if class == locations.len() && class <= OVERFLOW {
                locations.push(location);
            }
            of_access[inst] = class.min(OVERFLOW) as u8;
        }
        let set = |test: &dyn Fn(usize, Location) -> bool| {
            let members = locations.iter().enumerate().filter(|&(class, &at)| test(class, at));
            members.fold(0, |set, (class, _)| set | 1 << class)
        };
        let interface = &kernel.interface;
        let aliases_of = |(a, &at): (usize, &Location)| {
            set(&|b, other| a == b || a.max(b) == OVERFLOW || hook.may_alias(interface, at, other))
        };
        let constant =
            set(&|class, at| class != OVERFLOW && hook.points_to_constant(interface, at));
        let shared = set(&|class, at| class == OVERFLOW || at.space != Space::Private) & !constant;
        Self {
            accesses,
            of_access,
            aliases: locations.iter().enumerate().map(aliases_of).collect(),
            constant,
            shared,
        }
    }

    pub fn len(&self) -> usize {
        self.aliases.len()
    }

    pub fn of(&self, access: Inst) -> usize {
        usize::from(self.of_access[access])
    }

    /// The classes whose memory an access of `class` may touch.
    pub fn aliases(&self, class: usize) -> ClassSet {
        self.aliases[class]
    }

    /// The lowest class among those joined to `class` by any chain of may-alias answers. Cranelift's
    /// regions must partition memory, so this is the finest division that they can express.
    pub fn component(&self, class: usize) -> usize {
        let mut joined: ClassSet = 1 << class;
        loop {
            let grown = members(joined).fold(joined, |set, member| set | self.aliases[member]);
            if std::mem::replace(&mut joined, grown) == grown {
                return joined.trailing_zeros() as usize;
            }
        }
    }
}

pub(crate) fn members(set: ClassSet) -> impl Iterator<Item = usize> {
    let rest = std::iter::successors(Some(set), |&set| Some(set & set.wrapping_sub(1)));
    rest.take_while(|&set| set != 0).map(|set| set.trailing_zeros() as usize)
}

/// Hooks see an access through a pointer argument the same, however it is addressed.
fn through_surface(kernel: &Kernel, space: Space) -> Option<Location> {
    let Binding::Direct(param) = space.binding()? else { return None };
    let is_pointer =
        matches!(kernel.interface.param(param)?.kind, ParamKind::Global | ParamKind::Constant);
    let space = if matches!(space, Space::Uniform(_)) { Space::Constant } else { Space::Global };
    is_pointer.then(|| Location::new(space).through(param))
}

/// The one pointer argument among the terms that add up to `address`.
fn argument(kernel: &Kernel, address: Value, depth: usize) -> Option<ParamIndex> {
    let func = &kernel.body.func;
    if let ValueDef::Param(block, position) = func.dfg.value_def(address) {
        let input = kernel
            .interface
            .inputs
            .get(position)
            .filter(|_| func.layout.entry_block() == Some(block));
        let &Input::Argument { param, .. } = input? else { return None };
        let kind = kernel.interface.param(param)?.kind;
        let pointer =
            matches!(kind, ParamKind::Global | ParamKind::Constant | ParamKind::Local { .. });
        return pointer.then_some(param);
    }
    match definition(&func.dfg, address)? {
        InstructionData::Binary { opcode: Opcode::Iadd, args: [x, y] } if depth > 0 => {
            argument(kernel, x, depth - 1).xor(argument(kernel, y, depth - 1))
        }
        _ => None,
    }
}
