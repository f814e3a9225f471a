//! Removes unreachable blocks, and the parameters that only ever get one value.
//!
//! Cranelift has both, but they need its flow graph and dominators, and this runs very often.

use super::Flow;
use super::dead_code::drop_params;
use crate::cfg::{exits, reverse_postorder, target};
use crate::editor::{all_values, resolve_aliases, resolve_edges};
use crate::{Error, MAX_LOOP_NESTING};
use cranelift_codegen::ir::{Block, Function, Value, ValueDef};
use cranelift_entity::{EntityRef, EntitySet};
use genlift_dialect::Body;
use genlift_dialect::value_set::ValueSet;
use smallvec::SmallVec;

/// What reaches a parameter, by any chain of others.
#[derive(Clone, Copy, PartialEq)]
enum Reaching {
    Nothing,
    Only(Value),
    Several,
}

impl Reaching {
    /// Answers whether that changed it.
    fn take_in(&mut self, other: Self) -> bool {
        let joined = match (*self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            (own, _) if own == other => own,
            _ => Self::Several,
        };
        std::mem::replace(self, joined) != joined
    }
}

pub(crate) fn prune_and_check_nesting(body: &mut Body) -> Result<(), Error> {
    let func = &mut body.func;
    resolve_edges(func);
    prune_to_aliases(func);
    if all_values(&func.dfg).any(|value| func.dfg.value_is_alias(value)) {
        resolve_aliases(func);
    }
    if func.layout.blocks().nth(MAX_LOOP_NESTING).is_some() {
        let loops = Flow::analyse(func).loops;
        if func.layout.blocks().any(|block| loops.depth(block) > MAX_LOOP_NESTING) {
            return Err(Error::Limit(format!(
                "loops nest deeper than the limit of {MAX_LOOP_NESTING}"
            )));
        }
    }
    Ok(())
}

/// No argument in `func` may be an alias. Answers the blocks that are left, in reverse postorder.
pub(crate) fn prune(func: &mut Function) -> Vec<Block> {
    debug_assert!(!uses_alias(func));
    let Pruned { order, has_aliases } = prune_to_aliases(func);
    if has_aliases {
        resolve_aliases(func);
    }
    order
}

pub(super) struct Pruned {
    pub order: Vec<Block>,
    pub has_aliases: bool,
}

/// For a caller that makes more aliases, and resolves them all at once. No edge may pass one.
pub(super) fn prune_to_aliases(func: &mut Function) -> Pruned {
    let order = reverse_postorder(func);
    if order.len() < func.layout.blocks().count() {
        keep_only(func, &order);
    }
    let fixed = fixed_params(func, &order);
    replace_params(func, &fixed);
    Pruned { order, has_aliases: !fixed.is_empty() }
}

/// Makes each parameter an alias of the value beside it.
pub(super) fn replace_params(func: &mut Function, pairs: &[(Value, Value)]) {
    if !pairs.is_empty() {
        let mut is_replaced = ValueSet::new(&func.dfg);
        is_replaced.extend(pairs.iter().map(|&(param, _)| param));
        drop_params(func, |param| !is_replaced.contains(param));
        pairs.iter().for_each(|&(param, value)| func.dfg.change_to_alias(param, value));
    }
}

pub(crate) fn uses_alias(func: &Function) -> bool {
    let insts =
        reverse_postorder(func).into_iter().flat_map(|block| func.layout.block_insts(block));
    insts.flat_map(|inst| func.dfg.inst_values(inst)).any(|value| func.dfg.value_is_alias(value))
}

fn keep_only(func: &mut Function, blocks: &[Block]) {
    let mut is_kept = EntitySet::new();
    is_kept.extend(blocks.iter().copied());
    for block in func.layout.blocks().filter(|&it| !is_kept.contains(it)).collect::<Vec<_>>() {
        while let Some(inst) = func.layout.first_inst(block) {
            func.layout.remove_inst(inst);
        }
        func.layout.remove_block(block);
    }
}

/// Each such parameter, and its value.
fn fixed_params(func: &Function, order: &[Block]) -> Vec<(Value, Value)> {
    /// Parameters in most functions.
    const USUAL: usize = 32;
    let dfg = &func.dfg;
    if order.iter().skip(1).all(|&block| dfg.num_block_params(block) == 0) {
        return Vec::new();
    }
    let mut params = SmallVec::<[Value; USUAL]>::new();
    let mut first = SmallVec::<[u32; 4 * USUAL]>::from_elem(0, dfg.num_blocks());
    for &block in &order[1..] {
        first[block.index()] = params.len() as u32;
        dfg.block_params(block).iter().for_each(|&param| params.push(param));
    }
    let first = |block: Block| first[block.index()] as usize;
    let mut reaching = SmallVec::<[_; USUAL]>::from_elem(Reaching::Nothing, params.len());
    let mut links = SmallVec::<[_; USUAL]>::new();
    for &edge in order.iter().flat_map(|&block| exits(func, block)) {
        let args = edge.args(&dfg.value_lists).filter_map(|arg| arg.as_value());
        for (to, arg) in (first(target(func, edge))..).zip(args) {
            match dfg.value_def(arg) {
                ValueDef::Param(block, index) if block != order[0] => {
                    links.push([first(block) + index, to])
                }
                _ => _ = reaching[to].take_in(Reaching::Only(arg)),
            }
        }
    }
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &[from, to] in &links {
            let source = reaching[from];
            changed |= reaching[to].take_in(source);
        }
    }
    let only = |(param, reaching)| match reaching {
        Reaching::Only(value) => Some((param, value)),
        _ => None,
    };
    params.into_iter().zip(reaching).filter_map(only).collect()
}
