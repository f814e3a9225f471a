//! Sends an edge past a branch that the edge's own arguments decide.
//!
//! Short-circuit operators make such branches, and so does clang for each way out of a scope.

use super::evaluate::evaluate;
use super::flow::{Flow, Source, Sources};
use super::ssa::Variables;
use super::{effect, simplify_branches};
use crate::cfg::{defined_in, edge_args, edges, exits, jump_instead, map_edges, new_edge, target};
use crate::editor::{Values, each_value};
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, InstructionData, Value};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Effect, Intrinsic, TexelOp, constant_bits};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most instructions that are copied for an edge.
const MAX_COPIED: usize = 6;
/// How many blocks the repairs may visit for each block of the function, which keeps this linear.
const VISITS_A_BLOCK: usize = 32;

/// For each value of a small block, the instructions of other blocks that use it.
type Users = FxHashMap<Value, SmallVec<[Inst; 2]>>;

/// No block may be unreachable.
pub(crate) fn thread_jumps(body: &mut Body) {
    let func = &body.func;
    let mut all_edges = func.layout.blocks().flat_map(|block| exits(func, block));
    if all_edges.any(|&it| is_small_test(body, target(func, it)) && taken(func, it).is_some()) {
        thread_edges(body);
    }
    simplify_branches(body);
}

fn thread_edges(body: &mut Body) {
    let (flow, mut sources) = (Flow::analyse(&body.func), Sources::new(&body.func));
    let (pinned, mut variables) = (pinned_blocks(body, &flow, &sources), Variables::default());
    let mut users = None;
    let order = flow.dominance.order;
    debug_assert_eq!(order.len(), body.func.layout.blocks().count());
    let mut budget = VISITS_A_BLOCK * order.len();
    for block in order {
        if budget == 0 || pinned.contains(block) || !is_small_test(body, block) {
            continue;
        }
        let is_decided =
            |edge| target(&body.func, edge) == block && taken(&body.func, edge).is_some();
        let decided = sources.of(block).iter().copied().filter(|from| {
            let edges = edges(&body.func, from.inst);
            edges.len() <= 2 && edges.iter().copied().any(is_decided)
        });
        let decided: SmallVec<[Source; 4]> = decided.collect();
        if decided.is_empty() {
            continue;
        }
        let users = users.get_or_insert_with(|| distant_users(body));
        let (func, mut copies) = (&mut body.func, SmallVec::<[_; 4]>::new());
        for from in decided {
            map_edges(func, from.inst, |func, edge| match bypass(func, edge, block, users) {
                Some(copy) => {
                    let shortcut = new_edge(func, copy.0, &[]);
                    sources.add_edge(from, copy.0);
                    sources.add(func, copy.0);
                    copies.push(copy);
                    shortcut
                }
                None => edge,
            });
        }
        sources.refresh(func, block);
        for (index, value) in defined_in(func, block).into_iter().enumerate() {
            let Some(own_users) = users.remove(&value) else { continue };
            let sets = copies.iter().map(|(copy, values)| (*copy, values[index]));
            let mut variable = variables.next(&sources, value, sets.chain([(block, value)]));
            for inst in own_users {
                let Some(at) = func.layout.inst_block(inst).filter(|&at| at != block) else {
                    continue;
                };
                let merged = variable.on_entry(func, at);
                func.dfg.map_inst_values(inst, |arg| if arg == value { merged } else { arg });
                users.entry(merged).or_default().push(inst);
            }
            budget = budget.saturating_sub(
                variable.finish(func, |value, inst| users.entry(value).or_default().push(inst)),
            );
        }
    }
}

/// Whether `block` takes parameters, does little, and branches.
fn is_small_test(body: &Body, block: Block) -> bool {
    body.func.dfg.num_block_params(block) > 0 && is_small(body, block)
}

fn is_small(body: &Body, block: Block) -> bool {
    let mut insts = body.func.layout.block_insts(block).rev();
    insts
        .next()
        .is_some_and(|last| matches!(body.func.dfg.insts[last], InstructionData::Brif { .. }))
        && insts
            .by_ref()
            .take(MAX_COPIED)
            .all(|inst| body.intrinsic(inst).is_none() && effect(body, inst) == Effect::Pure)
        && insts.next().is_none()
}

/// Going past a loop's head would give the loop a second way in. And where lanes wait for each
/// other, as on a lock, a block must not become one that runs after its loop.
fn pinned_blocks(body: &Body, flow: &Flow, sources: &Sources) -> EntitySet<Block> {
    let (mut seen, mut pinned, mut waiting) =
        (EntitySet::new(), EntitySet::new(), EntitySet::new());
    for &block in &flow.dominance.order {
        if sources.of(block).iter().any(|from| !seen.contains(from.block)) {
            pinned.insert(block);
        }
        seen.insert(block);
        let mut calls = body.func.layout.block_insts(block).filter_map(|inst| body.intrinsic(inst));
        let meets = |call: Intrinsic| match call {
            Intrinsic::Texel(op, _) => op != TexelOp::Write,
            Intrinsic::Subroutine(_) => true,
            _ if call.effect() == Effect::Ordered => call.space().is_some(),
            _ => call.effect() == Effect::Convergent,
        };
        if flow.loops.innermost(block).is_some() && calls.any(meets) {
            waiting.extend(flow.loops.around(block));
        }
    }
    pinned.extend(
        seen.iter().filter(|&block| flow.loops.around(block).any(|lp| waiting.contains(lp))),
    );
    pinned
}

fn distant_users(body: &Body) -> Users {
    let (func, mut users) = (&body.func, Users::default());
    let mut homes = SecondaryMap::<Value, PackedOption<Block>>::new();
    homes.resize(func.dfg.num_values());
    for block in func.layout.blocks().filter(|&block| is_small(body, block)) {
        defined_in(func, block).into_iter().for_each(|value| homes[value] = block.into());
    }
    for block in func.layout.blocks() {
        for inst in func.layout.block_insts(block) {
            each_value(func, inst, |value| {
                if homes[value].is_some() && homes[value] != block.into() {
                    users.entry(value).or_default().push(inst);
                }
            });
        }
    }
    users
}

/// Which way the branch at the end of the target of `edge` goes, if the edge decides that.
fn taken(func: &Function, edge: BlockCall) -> Option<usize> {
    let (dfg, block) = (&func.dfg, target(func, edge));
    let params = dfg.block_params(block).iter().zip(edge_args(func, edge));
    let known: SmallVec<[_; 8]> =
        params.map(|(&param, arg)| (param, constant_bits(dfg, arg))).collect();
    let condition = *dfg.inst_args(func.layout.last_inst(block)?).first()?;
    Some(usize::from(evaluate(dfg, condition, &known)? == 0))
}

/// If `edge` leads to `block` and decides its branch: a copy that jumps instead, and what stands
/// there for each value of `block`.
fn bypass(
    func: &mut Function,
    edge: BlockCall,
    block: Block,
    users: &mut Users,
) -> Option<(Block, Values)> {
    let branch = func.layout.last_inst(block).filter(|_| target(func, edge) == block)?;
    let (taken, mut values) = (taken(func, edge)?, edge_args(func, edge));
    let (originals, copy) = (defined_in(func, block), func.dfg.make_block());
    func.layout.insert_block(copy, block);
    for inst in func.layout.block_insts(block).collect::<SmallVec<[_; 8]>>() {
        let clone = func.dfg.clone_inst(inst);
        func.layout.append_inst(clone, copy);
        if inst == branch {
            jump_instead(func, clone, edges(func, clone)[taken]);
        }
        func.dfg.map_inst_values(clone, |arg| match originals.iter().position(|&own| own == arg) {
            Some(index) => values[index],
            None => arg,
        });
        each_value(func, clone, |arg| users.entry(arg).or_default().push(clone));
        values.extend_from_slice(func.dfg.inst_results(clone));
    }
    Some((copy, values))
}
