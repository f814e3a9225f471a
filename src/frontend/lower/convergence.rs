//! Keeps subgroup operations and atomics in the loop whose text holds them.
//!
//! In `loop { if first { work; break; } }` the work is on no cycle, so it would run once, after the
//! loop, for the lanes of all iterations together. Shaders count on each iteration's lanes running
//! it by themselves, to scan by key or to release a lock. An edge back to the loop's header, which
//! no lane takes, makes it part of the loop.
//!
//! OpenCL's SPIR-V does not say where a loop's text ends. There genlift does as IGC does, which
//! keeps a short block on the way out of a loop that has other ways out.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, BlockArg, Function, InstBuilder, InstructionData, Opcode};
use cranelift_codegen::loop_analysis::LoopAnalysis;
use genlift_dialect::{Body, Intrinsic, SubgroupOp, constant_bits};
use genlift_legalize::MAX_LOOP_NESTING;

use super::Lowerer;

/// How far above a block the branch that leads to it is looked for.
const MAX_BREAK_BLOCKS: usize = 8;

/// A block, and the header of a loop that it belongs in.
pub(super) type Membership = (Block, Block);

impl Lowerer<'_, '_> {
    /// Notes that the code just emitted depends on which lanes run it together.
    pub(super) fn note_convergent(&mut self) {
        let Some(block) = self.e.cursor().current_block() else { return };
        if self.module.is_kernel || self.memberships.last().is_some_and(|last| last.0 == block) {
            return;
        }
        let frames = self.callers.iter().chain([&self.frame]).rev();
        let headers = frames.flat_map(|frame| frame.enclosing_loops()).take(MAX_LOOP_NESTING);
        self.memberships.extend(headers.map(|header| (block, header)));
    }
}

fn analyse(func: &Function) -> (ControlFlowGraph, DominatorTree, LoopAnalysis) {
    let cfg = ControlFlowGraph::with_function(func);
    let domtree = DominatorTree::with_function(func, &cfg);
    let mut loops = LoopAnalysis::new();
    loops.compute(func, &cfg, &domtree);
    (cfg, domtree, loops)
}

pub(super) fn keep_in_loops(body: &mut Body, memberships: &[Membership]) {
    if memberships.is_empty() {
        return;
    }
    let (_, domtree, loops) = analyse(&body.func);
    let is_outside = |&&(block, header): &&Membership| {
        domtree.is_reachable(block)
            && domtree.block_dominates(header, block)
            && loops.is_loop_header(header).is_some_and(|lp| !loops.is_in_loop(block, lp))
    };
    // Each edge goes before the last, and the innermost loop's must come first.
    add_back_edges(body, memberships.iter().filter(is_outside).rev().copied());
}

/// The rule for OpenCL.
pub(super) fn keep_short_breaks(body: &mut Body) {
    if !body.intrinsics.iter().any(combines_lanes) {
        return;
    }
    let (cfg, domtree, loops) = analyse(&body.func);
    let (layout, dfg) = (&body.func.layout, &body.func.dfg);
    let only_predecessor = |block| {
        let mut edges = cfg.pred_iter(block);
        edges.next().filter(|_| edges.next().is_none()).map(|edge| edge.block)
    };
    // The nearest block up that has several successors, if no paths join on the way.
    let fork_above = |block| {
        let above = std::iter::successors(Some(block), |&block| only_predecessor(block));
        above.take(MAX_BREAK_BLOCKS).find(|&block| cfg.succ_iter(block).count() > 1)
    };
    let left_loop = |block: Block| {
        let mut calls = layout.block_insts(block).filter_map(|inst| body.intrinsic(inst));
        let is_short = calls.next().is_some_and(combines_lanes)
            && matches!((calls.next(), calls.next()), (None | Some(Intrinsic::Store(_)), None));
        (is_short && domtree.is_reachable(block)).then_some(())?;
        let left = loops.innermost_loop(fork_above(block)?)?;
        let last = layout.last_inst(block)?;
        let InstructionData::Jump { destination, .. } = dfg.insts[last] else { return None };
        let join = destination.block(&dfg.value_lists);
        let is_break = if loops.is_in_loop(join, left) {
            // clang leaves a scope through one block, which is told by a constant where to go on.
            let args = destination.args(&dfg.value_lists).map(|arg| arg.as_value());
            let told = dfg.block_params(join).iter().zip(args);
            let mut told =
                told.filter(|(_, arg)| arg.and_then(|it| constant_bits(dfg, it)).is_some());
            let is_compared = |param| {
                layout.block_insts(join).any(|inst| {
                    dfg.insts[inst].opcode() == Opcode::Icmp
                        && dfg.resolve_aliases(dfg.inst_args(inst)[0]) == param
                })
            };
            told.any(|(&param, _)| is_compared(param))
        } else {
            let leaves_too = |from| fork_above(from).is_some_and(|it| loops.is_in_loop(it, left));
            cfg.pred_iter(join).any(|edge| edge.block != block && leaves_too(edge.block))
        };
        is_break.then(|| (block, loops.loop_header(left)))
    };
    let breaks: Vec<Membership> = layout.blocks().filter_map(left_loop).collect();
    add_back_edges(body, breaks.into_iter());
}

/// These are one instruction to IGC.
fn combines_lanes(call: Intrinsic) -> bool {
    matches!(call, Intrinsic::Subgroup(op) if op == SubgroupOp::Ballot || op.group_op().is_some())
}

fn add_back_edges(body: &mut Body, memberships: impl Iterator<Item = Membership>) {
    for (block, header) in memberships {
        let Some(terminator) = body.func.layout.last_inst(block) else { continue };
        let ballot = Intrinsic::Subgroup(SubgroupOp::Ballot);
        let ballot = body.intrinsics.declare(&mut body.func, ballot, &[I8], &[I32]);
        let rest = body.func.dfg.make_block();
        body.func.layout.split_block(rest, terminator);
        let unchanged: Vec<BlockArg> =
            body.func.dfg.block_params(header).iter().map(|&param| param.into()).collect();
        // A lane's own bit is always in the ballot, but no pass knows that.
        let mut cursor = FuncCursor::new(&mut body.func).at_bottom(block);
        let yes = cursor.ins().iconst(I8, 1);
        let call = cursor.ins().call(ballot, &[yes]);
        let active = cursor.func.dfg.first_result(call);
        cursor.ins().brif(active, rest, &[], header, &unchanged);
    }
}
