//! Sends an edge past a branch that the edge's own arguments decide.
//!
//! Short-circuit operators make such branches, and so does clang for each way out of a scope.

use super::evaluate::evaluate;
use super::loops::Flow;
use super::ssa::Variable;
use super::{effect, prune, simplify_branches};
use crate::cfg::{block_of, edge_args, edges, jump_instead, map_edges, new_edge, target};
use crate::editor::Values;
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, InstructionData, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Effect, Intrinsic, TexelOp, constant_bits};
use smallvec::SmallVec;

/// The most instructions that are copied for an edge.
const MAX_COPIED: usize = 6;
/// How many blocks the repairs may visit for each block of the function, which keeps this linear.
const VISITS_A_BLOCK: usize = 32;

/// For each value, the instructions of other blocks that use it.
type Users = SecondaryMap<Value, SmallVec<[Inst; 2]>>;

pub(crate) fn thread_jumps(body: &mut Body) {
    if body.func.layout.blocks().skip(1).any(|block| is_small_test(body, block)) {
        prune(&mut body.func);
        thread_edges(body);
    }
    simplify_branches(body);
}

fn thread_edges(body: &mut Body) {
    let mut flow = Flow::analyse(&body.func);
    let (pinned, mut users) = (pinned_blocks(body, &flow), distant_users(&body.func));
    let order: Vec<Block> = flow.domtree.cfg_rpo().copied().collect();
    let mut budget = VISITS_A_BLOCK * order.len();
    for block in order {
        if budget == 0 || pinned.contains(block) || !is_small_test(body, block) {
            continue;
        }
        let func = &mut body.func;
        let mut copies = Vec::new();
        for from in flow.cfg.pred_iter(block).collect::<Vec<_>>() {
            if edges(func, from.inst).len() > 2 {
                continue;
            }
            let known = copies.len();
            map_edges(func, from.inst, |func, edge| match bypass(func, edge, block, &mut users) {
                Some(copy) => {
                    let shortcut = new_edge(func, copy.0, &[]);
                    copies.push(copy);
                    shortcut
                }
                None => edge,
            });
            for changed in copies[known..].iter().map(|copy| copy.0).chain([from.block]) {
                flow.cfg.recompute_block(func, changed);
            }
        }
        for (index, value) in
            defined_in(func, block).into_iter().enumerate().filter(|_| !copies.is_empty())
        {
            let mut variable = Variable::new(&flow.cfg, value);
            variable.at_end.extend(
                copies.iter().map(|(copy, values)| (*copy, values[index])).chain([(block, value)]),
            );
            for inst in std::mem::take(&mut users[value]) {
                let Some(at) = func.layout.inst_block(inst).filter(|&at| at != block) else {
                    continue;
                };
                let merged = variable.on_entry(func, at);
                func.dfg.map_inst_values(inst, |arg| if arg == value { merged } else { arg });
                users[merged].push(inst);
            }
            budget =
                budget.saturating_sub(variable.finish(func, |value, inst| users[value].push(inst)));
        }
    }
}

/// Whether `block` takes parameters, does little, and branches.
fn is_small_test(body: &Body, block: Block) -> bool {
    let mut insts = body.func.layout.block_insts(block).rev();
    body.func.dfg.num_block_params(block) > 0
        && insts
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
fn pinned_blocks(body: &Body, flow: &Flow) -> EntitySet<Block> {
    let (mut seen, mut pinned, mut waiting) =
        (EntitySet::new(), EntitySet::new(), EntitySet::new());
    for &block in flow.domtree.cfg_rpo() {
        if flow.cfg.pred_iter(block).any(|from| !seen.contains(from.block)) {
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
        if flow.loops.innermost_loop(block).is_some() && calls.any(meets) {
            waiting.extend(flow.around(block));
        }
    }
    pinned.extend(seen.iter().filter(|&block| flow.around(block).any(|lp| waiting.contains(lp))));
    pinned
}

fn distant_users(func: &Function) -> Users {
    let mut users = Users::with_capacity(func.dfg.num_values());
    for block in func.layout.blocks() {
        for inst in func.layout.block_insts(block) {
            for value in
                func.dfg.inst_values(inst).filter(|&value| block_of(func, value) != Some(block))
            {
                users[value].push(inst);
            }
        }
    }
    users
}

fn defined_in(func: &Function, block: Block) -> Values {
    let results = func.layout.block_insts(block).flat_map(|inst| func.dfg.inst_results(inst));
    func.dfg.block_params(block).iter().chain(results).copied().collect()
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
    let mut values = edge_args(func, edge);
    let params = func.dfg.block_params(block).iter().zip(&values);
    let known: SmallVec<[_; 8]> =
        params.map(|(&param, &arg)| (param, constant_bits(&func.dfg, arg))).collect();
    let taken = usize::from(evaluate(&func.dfg, func.dfg.inst_args(branch)[0], &known)? == 0);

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
        func.dfg.inst_values(clone).for_each(|arg| users[arg].push(clone));
        values.extend_from_slice(func.dfg.inst_results(clone));
    }
    Some((copy, values))
}
