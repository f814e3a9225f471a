//! Keeps SSA form when a value gains definitions, and removes the parameters that need not be.

use crate::cfg::{exits, map_edges, reverse_postorder, target};
use crate::editor::instructions;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Each round sees through one more level of nested loops.
const ROUNDS: usize = 4;

/// One variable, with its value at the end of each block that sets it.
pub(super) struct Variable<'a> {
    cfg: &'a ControlFlowGraph,
    /// What it holds where nothing has set it.
    initial: Value,
    pub at_end: FxHashMap<Block, Value>,
    at_entry: FxHashMap<Block, Value>,
    /// Blocks whose new parameter has no arguments yet.
    unfed: Vec<Block>,
}

impl<'a> Variable<'a> {
    pub fn new(cfg: &'a ControlFlowGraph, initial: Value) -> Self {
        Self {
            cfg,
            initial,
            at_end: FxHashMap::default(),
            at_entry: FxHashMap::default(),
            unfed: Vec::new(),
        }
    }

    pub fn on_entry(&mut self, func: &mut Function, mut block: Block) -> Value {
        let mut chain = SmallVec::<[Block; 8]>::new();
        let value = loop {
            if let Some(&known) = self.at_entry.get(&block) {
                break known;
            }
            // This also ends a walk round an unreachable cycle.
            self.at_entry.insert(block, self.initial);
            chain.push(block);
            let mut predecessors = self.cfg.pred_iter(block).map(|from| from.block);
            match (predecessors.next(), predecessors.next()) {
                (None, _) => break self.initial,
                (Some(only), None) if let Some(&value) = self.at_end.get(&only) => break value,
                (Some(only), None) => block = only,
                _ => {
                    self.unfed.push(block);
                    let ty = func.dfg.value_type(self.initial);
                    break func.dfg.append_block_param(block, ty);
                }
            }
        };
        self.at_entry.extend(chain.into_iter().map(|block| (block, value)));
        value
    }

    /// Gives the new parameters their arguments, and tells `used` of each. Answers how many blocks
    /// were visited in all.
    pub fn finish(mut self, func: &mut Function, mut used: impl FnMut(Value, Inst)) -> usize {
        while let Some(block) = self.unfed.pop() {
            for from in self.cfg.pred_iter(block) {
                let value = self
                    .at_end
                    .get(&from.block)
                    .copied()
                    .unwrap_or_else(|| self.on_entry(func, from.block));
                used(value, from.inst);
                map_edges(func, from.inst, |func, mut edge| {
                    if target(func, edge) == block {
                        edge.append_argument(value, &mut func.dfg.value_lists);
                    }
                    edge
                });
            }
        }
        self.at_entry.len()
    }
}

/// Replaces each use of a parameter that only ever gets one other value, or the same values as
/// an earlier one. Cranelift does only the first, and only where the value is not a parameter
/// itself. The parameters are left for `dead-code`.
pub(super) fn bypass_redundant_params(func: &mut Function) -> bool {
    let order = reverse_postorder(func);
    let incoming = incoming_edges(func, &order);
    let mut same_as = FxHashMap::<Value, Value>::default();
    let resolve = |same_as: &FxHashMap<Value, Value>, value| {
        std::iter::successors(Some(value), |value| same_as.get(value).copied())
            .last()
            .unwrap_or(value)
    };
    for _ in 0..ROUNDS {
        let known = same_as.len();
        for &block in order.iter().skip(1) {
            let mut by_args = FxHashMap::default();
            for (index, &param) in func.dfg.block_params(block).iter().enumerate() {
                let args = incoming[block]
                    .iter()
                    .filter_map(|edge| edge.args(&func.dfg.value_lists).nth(index)?.as_value());
                let args: SmallVec<[Option<Value>; 4]> = args
                    .map(|arg| Some(resolve(&same_as, arg)).filter(|&arg| arg != param))
                    .collect();
                let mut others = args.iter().flatten().copied();
                let Some(first) = others.next() else { continue };
                let same = match others.all(|other| other == first) {
                    true => first,
                    false => *by_args.entry(args).or_insert(param),
                };
                if resolve(&same_as, same) != param {
                    same_as.entry(param).or_insert(same);
                }
            }
        }
        if same_as.len() == known {
            break;
        }
    }
    if !same_as.is_empty() {
        for inst in instructions(func).collect::<Vec<_>>() {
            func.dfg.map_inst_values(inst, |value| resolve(&same_as, value));
        }
    }
    !same_as.is_empty()
}

pub(super) fn incoming_edges(
    func: &Function,
    blocks: &[Block],
) -> SecondaryMap<Block, SmallVec<[BlockCall; 2]>> {
    let mut incoming = SecondaryMap::<Block, SmallVec<_>>::new();
    for &edge in blocks.iter().flat_map(|&block| exits(func, block)) {
        incoming[target(func, edge)].push(edge);
    }
    incoming
}
