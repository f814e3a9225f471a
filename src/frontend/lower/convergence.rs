//! Keeps subgroup operations and atomics in the loop whose text holds them.
//!
//! In `loop { if first { work; break; } }` the work is on no cycle, so it would run once, after the
//! loop, for the lanes of all iterations together. Shaders count on each iteration's lanes running
//! it by themselves, to scan by key or to release a lock. An edge back to the loop's header, which
//! no lane takes, makes it part of the loop.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::types::{I8, I32};
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder};
use cranelift_codegen::loop_analysis::LoopAnalysis;
use genlift_dialect::{Body, Intrinsic, SubgroupOp};
use genlift_legalize::MAX_LOOP_NESTING;

use super::Lowerer;

/// A block, and the header of a loop that it belongs in.
pub(super) type Membership = (Block, Block);

impl Lowerer<'_, '_> {
    /// Notes that the code just emitted depends on which lanes run it together.
    pub(super) fn note_convergent(&mut self) {
        let Some(block) = self.e.builder().current_block() else { return };
        if self.module.is_kernel || self.memberships.last().is_some_and(|last| last.0 == block) {
            return;
        }
        let frames = self.callers.iter().chain([&self.frame]).rev();
        let headers = frames.flat_map(|frame| frame.enclosing_loops()).take(MAX_LOOP_NESTING);
        self.memberships.extend(headers.map(|header| (block, header)));
    }
}

pub(super) fn keep_in_loops(body: &mut Body, memberships: &[Membership]) {
    if memberships.is_empty() {
        return;
    }
    let cfg = ControlFlowGraph::with_function(&body.func);
    let domtree = DominatorTree::with_function(&body.func, &cfg);
    let mut loops = LoopAnalysis::new();
    loops.compute(&body.func, &cfg, &domtree);
    let is_outside = |&&(block, header): &&Membership| {
        domtree.is_reachable(block)
            && domtree.block_dominates(header, block)
            && loops.is_loop_header(header).is_some_and(|lp| !loops.is_in_loop(block, lp))
    };
    // Each edge goes before the last, and the innermost loop's must come first.
    for &(block, header) in memberships.iter().filter(is_outside).rev() {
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
