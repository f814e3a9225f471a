//! Where a shader's function uses each of its variables.
//!
//! SPIR-V declares them all in the first block. Taken at its word, a long function would carry
//! every variable through every block.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::cfg::Cfg;
use super::module::{Def, Spirv};
use super::reader::{Id, Inst};
use super::types::Kind;

#[derive(Default)]
pub(crate) struct Locals {
    /// Each variable that is declared later than it is written, sorted.
    late: Vec<Start>,
    /// The same variables' ids.
    moved: FxHashSet<Id>,
    copies: FxHashSet<Id>,
    arguments: FxHashSet<Id>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Start {
    block: u32,
    /// Of the variable's instruction.
    position: usize,
}

struct Uses {
    id: Id,
    position: usize,
    /// The block that dominates them all.
    common: Option<u32>,
    /// The block of the latest store to the whole variable, and the value.
    store: Option<(u32, Id)>,
    is_copy: bool,
    /// A callee gets a pointer to it.
    is_lent: bool,
    /// Pointers to it go where they are not followed.
    is_exposed: bool,
}

impl Uses {
    fn note(&mut self, cfg: &Cfg, block: u32) {
        let mut common = self.common.unwrap_or(block);
        while !cfg.dominates(common, block) {
            common = cfg.dominators.parent(common);
        }
        self.common = Some(common);
    }
}

impl Locals {
    /// The positions of the variables to declare at the start of `block`.
    pub fn declared_in(&self, block: u32) -> impl Iterator<Item = usize> {
        let later = &self.late[self.late.partition_point(|it| it.block < block)..];
        later.iter().take_while(move |it| it.block == block).map(|it| it.position)
    }

    pub fn is_declared_later(&self, variable: Id) -> bool {
        self.moved.contains(&variable)
    }

    /// Whether the variable only ever holds one value, which is stored before each read. That is
    /// how a compiler indexes a value.
    pub fn is_copy(&self, variable: Id) -> bool {
        self.copies.contains(&variable)
    }

    /// Whether it would be a copy, but that a callee may write it. That is how glslang passes a value.
    pub fn is_argument(&self, variable: Id) -> bool {
        self.arguments.contains(&variable)
    }

    pub fn new(module: &Spirv, cfg: &Cfg) -> Self {
        let variables = uses(module, cfg).unwrap_or_default();
        let mut locals = Self::default();
        if variables.is_empty() {
            return locals;
        }
        // A variable keeps its value from trip to trip, so it starts outside all loops.
        let mut outside = Vec::with_capacity(cfg.blocks.len());
        for (block, index) in cfg.blocks.iter().zip(0..) {
            outside.push(if block.is_in_loop {
                outside[cfg.dominators.parent(index) as usize]
            } else {
                index
            });
        }
        for uses in variables.into_iter().filter(|it| !it.is_exposed) {
            let start = outside[uses.common.unwrap_or(0) as usize];
            if start != 0 {
                locals.late.push(Start { block: start, position: uses.position });
                locals.moved.insert(uses.id);
            }
            let kind = if uses.is_lent { &mut locals.arguments } else { &mut locals.copies };
            kind.extend((uses.is_copy && uses.store.is_some()).then_some(uses.id));
        }
        locals.late.sort_unstable();
        locals
    }
}

/// `None` if a phi joins pointers. A literal that happens to equal a pointer's id costs only speed.
fn uses(module: &Spirv, cfg: &Cfg) -> Option<Vec<Uses>> {
    let (mut variables, mut pointers) = (Vec::<Uses>::new(), FxHashMap::<Id, usize>::default());
    let gives_pointer = |inst: Inst| {
        let ty = inst.operands.first().map(|&ty| module.def(ty));
        matches!(ty, Some(Def::Type(ty)) if matches!(module.types[ty].kind, Kind::Pointer { .. }))
    };
    for block in 0..cfg.blocks.len() as u32 {
        for inst in cfg.instructions(module, block) {
            let mut behind = |pointer: Id| {
                let index = *pointers.get(&pointer)?;
                variables[index].note(cfg, block);
                Some(index)
            };
            match (inst.op, inst.operands) {
                (Op::Variable, &[_, id, _, ref initializer @ ..]) if block == 0 => {
                    let is_exposed =
                        initializer.iter().any(|&id| !matches!(module.def(id), Def::Constant(_)));
                    if initializer.iter().any(|id| pointers.contains_key(id)) {
                        return None;
                    }
                    pointers.insert(id, variables.len());
                    let position = inst.position;
                    variables.push(Uses {
                        id,
                        position,
                        common: None,
                        store: None,
                        is_copy: true,
                        is_lent: false,
                        is_exposed,
                    });
                }
                (Op::Load | Op::AccessChain | Op::InBoundsAccessChain, &[_, id, pointer, ..]) => {
                    let Some(index) = behind(pointer) else { continue };
                    let uses = &mut variables[index];
                    uses.is_copy &= uses.store.is_some_and(|store| cfg.dominates(store.0, block));
                    pointers.extend((inst.op != Op::Load).then_some((id, index)));
                }
                (Op::Store, &[pointer, value, ..]) => {
                    let [target, stored] = [pointer, value].map(behind);
                    stored.into_iter().for_each(|index| variables[index].is_exposed = true);
                    if let Some(uses) = target.map(|index| &mut variables[index]) {
                        let earlier = uses.store.replace((block, value));
                        uses.is_copy &=
                            uses.id == pointer && earlier.is_none_or(|it| it.1 == value);
                    }
                }
                (Op::Phi, _) if gives_pointer(inst) => return None,
                (Op::CompositeExtract | Op::VectorShuffle | Op::Switch | Op::Line, _) => {}
                (Op::SelectionMerge | Op::LoopMerge | Op::BranchConditional, _) => {}
                (op, operands) => {
                    let is_followed =
                        matches!(op, Op::FunctionCall | Op::ExtInst) && !gives_pointer(inst);
                    let ids = match op {
                        Op::ExtInst => operands.get(4..),
                        Op::CompositeInsert => operands.get(..4),
                        _ => None,
                    };
                    for &index in ids.unwrap_or(operands).iter().filter_map(|id| pointers.get(id)) {
                        let uses = &mut variables[index];
                        uses.note(cfg, block);
                        uses.is_lent = true;
                        uses.is_copy &= op == Op::FunctionCall
                            && uses.store.is_some_and(|store| cfg.dominates(store.0, block));
                        uses.is_exposed |= !is_followed;
                    }
                }
            }
        }
        if variables.is_empty() {
            break;
        }
    }
    Some(variables)
}
