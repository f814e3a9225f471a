//! Keeps SSA form when a value gains definitions, and removes the parameters that need not be.

use super::flow::Sources;
use super::prune::replace_params;
use crate::cfg::{Incoming, map_edges, target};
use cranelift_codegen::ir::{Block, Function, Inst, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// Each round sees through one more level of nested loops.
const ROUNDS: usize = 4;

/// The tables for one variable after another.
#[derive(Default)]
pub(super) struct Variables {
    blocks: SecondaryMap<Block, Held>,
    /// Those in which the variable at hand has a value.
    touched: Vec<Block>,
    /// Blocks whose new parameter has no arguments yet.
    unfed: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Held {
    at_entry: PackedOption<Value>,
    at_end: PackedOption<Value>,
}

impl Variables {
    /// A variable that holds `initial` until the end of one of the blocks that set it.
    pub fn next<'a>(
        &'a mut self,
        sources: &'a Sources,
        initial: Value,
        sets: impl IntoIterator<Item = (Block, Value)>,
    ) -> Variable<'a> {
        self.touched.drain(..).for_each(|block| self.blocks[block] = Held::default());
        for (block, value) in sets {
            self.blocks[block].at_end = value.into();
            self.touched.push(block);
        }
        Variable { sources, initial, tables: self }
    }
}

pub(super) struct Variable<'a> {
    sources: &'a Sources,
    initial: Value,
    tables: &'a mut Variables,
}

impl Variable<'_> {
    pub fn on_entry(&mut self, func: &mut Function, mut block: Block) -> Value {
        let Variables { blocks, touched, unfed } = self.tables;
        let first = touched.len();
        let value = loop {
            if let Some(known) = blocks[block].at_entry.expand() {
                break known;
            }
            // This also ends a walk round an unreachable cycle.
            blocks[block].at_entry = self.initial.into();
            touched.push(block);
            match *self.sources.of(block) {
                [] => break self.initial,
                [only] if let Some(value) = blocks[only.block].at_end.expand() => break value,
                [only] => block = only.block,
                _ => {
                    unfed.push(block);
                    let ty = func.dfg.value_type(self.initial);
                    break func.dfg.append_block_param(block, ty);
                }
            }
        };
        touched[first..].iter().for_each(|&block| blocks[block].at_entry = value.into());
        value
    }

    /// Gives the new parameters their arguments, and tells `used` of each. Answers how many blocks
    /// were visited in all.
    pub fn finish(mut self, func: &mut Function, mut used: impl FnMut(Value, Inst)) -> usize {
        while let Some(block) = self.tables.unfed.pop() {
            for from in self.sources.of(block) {
                let set = self.tables.blocks[from.block].at_end.expand();
                let value = set.unwrap_or_else(|| self.on_entry(func, from.block));
                used(value, from.inst);
                map_edges(func, from.inst, |func, mut edge| {
                    if target(func, edge) == block {
                        edge.append_argument(value, &mut func.dfg.value_lists);
                    }
                    edge
                });
            }
        }
        self.tables.touched.len()
    }
}

/// Removes each parameter that only ever gets one other value, or the same values as an earlier one.
/// `prune` does only the first, and only where the value is not a parameter itself. They become
/// aliases, and the answer is whether there were any.
pub(super) fn remove_redundant_params(func: &mut Function, order: &[Block]) -> bool {
    let incoming = Incoming::new(func, order.iter().copied());
    if incoming.is_empty() {
        return false;
    }
    type SameAs = SecondaryMap<Value, PackedOption<Value>>;
    let resolve = |same_as: &SameAs, mut value| {
        while let Some(other) = same_as[value].expand() {
            value = other;
        }
        value
    };
    let (mut same_as, mut by_args, mut found) = (SameAs::new(), FxHashMap::default(), Vec::new());
    for _ in 0..ROUNDS {
        let known = found.len();
        for &block in order.iter().skip(1) {
            let params = func.dfg.block_params(block);
            for (index, &param) in params.iter().enumerate() {
                if same_as[param].is_some() {
                    continue;
                }
                let other_than = |own, arg| Some(resolve(&same_as, arg)).filter(|&arg| arg != own);
                let args = incoming.of(block, index).iter().map(|&arg| other_than(param, arg));
                let mut others = args.clone().flatten();
                let Some(first) = others.next() else { continue };
                let same = match others.all(|other| other == first) {
                    true => first,
                    false if params.len() == 1 => continue,
                    false => {
                        // Parameters that get the same have the same hash, and few others do.
                        let hash =
                            args.clone().fold(0, |hash, arg| FxBuildHasher.hash_one((hash, arg)));
                        let first = *by_args.entry((block, hash)).or_insert(index);
                        let theirs = incoming
                            .of(block, first)
                            .iter()
                            .map(|&arg| other_than(params[first], arg));
                        if first != index && args.eq(theirs) { params[first] } else { param }
                    }
                };
                if resolve(&same_as, same) != param {
                    same_as[param] = same.into();
                    found.push((param, same));
                }
            }
        }
        if found.len() == known {
            break;
        }
        by_args.clear();
    }
    replace_params(func, &found);
    !found.is_empty()
}
