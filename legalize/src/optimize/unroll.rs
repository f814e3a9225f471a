//! Unrolls the small loops whose trip count is known, so that their indices become constants.

use super::evaluate::evaluate;
use super::loops::Flow;
use super::ssa::fold_constant_params;
use super::tables::read_constant_tables;
use super::{effect, remove_dead_code, run_egraph, thread_jumps};
use crate::cfg::{edge_args, edges, exits, jump_instead, map_edges, may_loop, new_edge, target};
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, Opcode, Value};
use cranelift_codegen::loop_analysis::Loop;
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Data, Effect, Intrinsic, Kernel, Space};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The most instructions that a loop may become.
const MAX_UNROLLED: usize = 400;
/// A loop may be larger if it indexes private memory, which can then be registers.
const PRIVATE_FACTOR: usize = 3;
const MAX_TRIPS: usize = 32;
/// The most instructions that a kernel may gain.
const MAX_GROWTH: usize = 4000;
/// What a call to the library is taken to cost once it is inlined.
const ROUTINE_SIZE: usize = 12;
/// Each round unrolls one more level of a nest.
const ROUNDS: usize = 3;

struct Plan {
    /// In reverse postorder, so the header is first.
    blocks: Vec<Block>,
    /// The jump into the loop.
    entry: Inst,
    /// The one branch that leaves it, and by which of its edges.
    exit: (Inst, usize),
    /// How often it goes back to its head.
    repeats: usize,
}

pub(crate) fn unroll_loops(kernel: &mut Kernel, data: Option<&Data>) {
    let mut allowance = MAX_GROWTH;
    for _ in 0..ROUNDS {
        let body = &mut kernel.body;
        let plans = plan(body, &mut allowance);
        if plans.is_empty() {
            return;
        }
        plans.iter().for_each(|plan| unroll(&mut body.func, plan));
        thread_jumps(body);
        fold_constant_params(&mut body.func);
        run_egraph(body);
        if data.is_some_and(|data| read_constant_tables(kernel, data)) {
            run_egraph(&mut kernel.body);
        }
        remove_dead_code(&mut kernel.body);
    }
}

/// Picks loops of which none is inside another, inner ones first.
fn plan(body: &mut Body, allowance: &mut usize) -> Vec<Plan> {
    if !may_loop(&body.func) {
        return Vec::new();
    }
    let flow = Flow::new(&mut body.func);
    let mut members = SecondaryMap::<Loop, Vec<Block>>::new();
    for &block in flow.domtree.cfg_rpo() {
        for lp in flow.around(block).take(ROUNDS) {
            members[lp].push(block);
        }
    }
    let mut loops: Vec<Loop> = flow.loops.loops().collect();
    loops.sort_by_key(|&lp| {
        std::cmp::Reverse(flow.loops.loop_level(flow.loops.loop_header(lp)).level())
    });
    let (mut plans, mut excluded) = (Vec::new(), EntitySet::new());
    for lp in loops {
        // Its list of blocks lacks those that are nested more deeply.
        excluded.extend(flow.around(flow.loops.loop_header(lp)).skip(ROUNDS));
        let Some(plan) = count_trips(&body.func, &flow, lp, std::mem::take(&mut members[lp]))
            .filter(|_| !excluded.contains(lp))
        else {
            continue;
        };
        let (size, limit) = measure(body, &plan.blocks);
        if size * plan.repeats <= limit.min(*allowance) {
            *allowance -= size * plan.repeats;
            excluded.extend(flow.around(plan.blocks[0]));
            plans.push(plan);
        }
    }
    plans
}

/// The size of `blocks`, and the most that they may become.
fn measure(body: &Body, blocks: &[Block]) -> (usize, usize) {
    let (mut size, mut limit, dfg) = (0, MAX_UNROLLED, &body.func.dfg);
    let mut changing: FxHashSet<Value> =
        blocks.iter().flat_map(|&block| dfg.block_params(block)).copied().collect();
    for inst in blocks.iter().flat_map(|&block| body.func.layout.block_insts(block)) {
        // The copies of anything else become one again.
        if effect(body, inst) != Effect::Pure
            || dfg.inst_args(inst).iter().any(|arg| changing.contains(arg))
        {
            changing.extend(dfg.inst_results(inst));
            size += if matches!(body.intrinsic(inst), Some(Intrinsic::Routine(_))) {
                ROUTINE_SIZE
            } else {
                1
            };
        }
        if body.intrinsic(inst).and_then(Intrinsic::space) == Some(Space::Private) {
            limit = PRIVATE_FACTOR * MAX_UNROLLED;
        }
    }
    (size, limit)
}

/// Runs the loop's counters, if it has one way round and one way out that each trip comes to.
fn count_trips(func: &Function, flow: &Flow, lp: Loop, blocks: Vec<Block>) -> Option<Plan> {
    let header = *blocks.first()?;
    let (mut back, mut out) = (SmallVec::<[_; 2]>::new(), SmallVec::<[_; 2]>::new());
    for &block in &blocks {
        for (index, &edge) in exits(func, block).iter().enumerate() {
            match target(func, edge) {
                // A copy would share the table.
                _ if func.dfg.insts[func.layout.last_inst(block)?].opcode() == Opcode::BrTable => {
                    return None;
                }
                to if to == header => back.push((block, edge)),
                to if !flow.loops.is_in_loop(to, lp) => out.push((block, index)),
                _ => {}
            }
        }
    }
    let (&[(latch, back)], &[(tester, side)]) = (&back[..], &out[..]) else { return None };
    if flow.loops.innermost_loop(tester) != Some(lp) || !flow.domtree.block_dominates(tester, latch)
    {
        return None;
    }
    let (entry, branch) =
        (func.layout.last_inst(flow.preheader(lp)?)?, func.layout.last_inst(tester)?);
    let pass = |edge: BlockCall, known: &[(Value, Option<u64>)]| -> Vec<_> {
        let args = edge_args(func, edge).into_iter().map(|arg| evaluate(&func.dfg, arg, known));
        func.dfg.block_params(header).iter().copied().zip(args).collect()
    };
    let mut known = pass(*edges(func, entry).first()?, &[]);
    for repeats in 0..=MAX_TRIPS {
        if usize::from(evaluate(&func.dfg, *func.dfg.inst_args(branch).first()?, &known)? == 0)
            == side
        {
            return Some(Plan { blocks, entry, exit: (branch, side), repeats });
        }
        known = pass(back, &known);
    }
    None
}

/// Puts a copy for each trip before the loop. That stays as the last, so what uses it need not change.
fn unroll(func: &mut Function, plan: &Plan) {
    let (header, (branch, side)) = (plan.blocks[0], plan.exit);
    let mut into_header = plan.entry;
    for _ in 0..plan.repeats {
        let (mut values, mut copies) = (FxHashMap::default(), FxHashMap::default());
        for &block in &plan.blocks {
            let copy = func.dfg.make_block();
            func.layout.insert_block(copy, header);
            for index in 0..func.dfg.num_block_params(block) {
                let param = func.dfg.block_params(block)[index];
                let ty = func.dfg.value_type(param);
                values.insert(param, func.dfg.append_block_param(copy, ty));
            }
            copies.insert(block, copy);
        }
        let redirect = |func: &mut Function, inst, is_entry: bool| {
            map_edges(func, inst, |func, edge| match copies.get(&target(func, edge)) {
                Some(&copy) if is_entry == (target(func, edge) == header) => {
                    new_edge(func, copy, &edge_args(func, edge))
                }
                _ => edge,
            });
        };
        redirect(func, into_header, true);
        for block in &plan.blocks {
            let mut next = func.layout.first_inst(*block);
            while let Some(inst) = next {
                next = func.layout.next_inst(inst);
                let clone = func.dfg.clone_inst(inst);
                func.layout.append_inst(clone, copies[block]);
                func.dfg.map_inst_values(clone, |arg| values.get(&arg).copied().unwrap_or(arg));
                values.extend(
                    func.dfg
                        .inst_results(inst)
                        .iter()
                        .copied()
                        .zip(func.dfg.inst_results(clone).iter().copied()),
                );
                if inst == branch {
                    jump_instead(func, clone, edges(func, clone)[1 - side]);
                }
                if edges(func, clone).iter().any(|&edge| target(func, edge) == header) {
                    into_header = clone;
                }
                redirect(func, clone, false);
            }
        }
    }
    let leaving = edges(func, branch)[side];
    jump_instead(func, branch, leaving);
}
