//! Fewer blocks: straight lines are joined, empty blocks are passed, short pure arms become selects,
//! and short-circuit tests become one. A divergent thread runs both arms anyway.

use super::effect;
use super::prune::{Pruned, prune_to_aliases, uses_alias};
use super::rules::is_comparison;
use super::ssa::remove_redundant_params;
use crate::cfg::{edge_args, edges, exits, map_edges, new_edge, set_edge, successors, target};
use crate::editor::{Build, Editor, Values, definition, resolve_aliases, resolve_edges};
use cranelift_codegen::ir::condcodes::CondCode;
use cranelift_codegen::ir::types::F64;
use cranelift_codegen::ir::{
    Block, BlockCall, DataFlowGraph, Function, Inst, InstructionData, Opcode, Value, ValueDef,
};
use cranelift_entity::SecondaryMap;
use genlift_dialect::build::fold::bits_of;
use genlift_dialect::{Body, Effect, Intrinsic};

/// The most instructions in an arm that is worth running on every lane.
const MAX_SPECULATED: usize = 6;
const MAX_SELECTS: usize = 6;
/// The most instructions in a test that is worth joining to the one before it.
const MAX_TEST_SIZE: usize = 2;
/// So many comparisons can set one flag.
const MAX_JOINED_TESTS: usize = 4;
/// Each round flattens one more level of nested branches.
const ROUNDS: usize = 3;

pub(crate) fn simplify_branches(body: &mut Body) {
    if body.func.layout.blocks().nth(1).is_none() {
        return;
    }
    debug_assert!(!uses_alias(&body.func));
    // The arguments of instructions stay aliases until the end. Those of edges are compared, and cannot.
    let Pruned { order, mut has_aliases } = prune_to_aliases(&mut body.func);
    if has_aliases {
        resolve_edges(&mut body.func);
    }
    if remove_redundant_params(&mut body.func, &order) {
        resolve_edges(&mut body.func);
        has_aliases = true;
    }
    let arrivals = arrivals(&body.func, &order);
    let mut simplifier = Simplifier { body, arrivals, has_aliases };
    for _ in 0..ROUNDS {
        let mut changed = false;
        for &block in &order {
            while simplifier.body.func.layout.is_block_inserted(block) && simplifier.step(block) {
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
    // Backwards, so that an edge passes a whole chain at once.
    order.iter().rev().for_each(|&block| simplifier.skip_empty_joins(block));
    if simplifier.has_aliases {
        resolve_aliases(&mut body.func);
    }
}

#[derive(Clone, Copy, Default)]
struct Arrivals {
    edges: u32,
    /// In reverse postorder.
    position: u32,
    /// One of the edges comes from no earlier block.
    is_header: bool,
    /// It lies between a header and a block that leads back to that.
    may_repeat: bool,
}

fn arrivals(func: &Function, order: &[Block]) -> SecondaryMap<Block, Arrivals> {
    let mut arrivals = SecondaryMap::<Block, Arrivals>::new();
    arrivals.resize(func.dfg.num_blocks());
    order.iter().zip(0..).for_each(|(&block, position)| arrivals[block].position = position);
    let mut earliest_target = u32::MAX;
    for &block in order.iter().rev() {
        let own = arrivals[block].position;
        for to in successors(func, block) {
            let Arrivals { edges, position, is_header, .. } = &mut arrivals[to];
            *edges += 1;
            *is_header |= *position <= own;
            earliest_target = earliest_target.min(*position);
        }
        arrivals[block].may_repeat = earliest_target <= own;
    }
    arrivals
}

struct Simplifier<'a> {
    body: &'a mut Body,
    arrivals: SecondaryMap<Block, Arrivals>,
    has_aliases: bool,
}

impl Simplifier<'_> {
    fn step(&mut self, block: Block) -> bool {
        let Some(last) = self.body.func.layout.last_inst(block) else { return false };
        match self.body.func.dfg.insts[last] {
            InstructionData::Jump { destination, .. } => self.absorb(block, last, destination),
            InstructionData::Brif { blocks, .. } => {
                self.flatten(last, blocks)
                    || self.skip_empty_arms(last)
                    || (0..2).any(|side| self.join_tests(last, blocks, side).is_some())
            }
            _ => false,
        }
    }

    /// Appends the target of `jump` to `block` if nothing else reaches it.
    fn absorb(&mut self, block: Block, jump: Inst, edge: BlockCall) -> bool {
        let func = &mut self.body.func;
        let next = target(func, edge);
        if self.arrivals[next].edges != 1 || next == block {
            return false;
        }
        let params = Values::from_slice(func.dfg.block_params(next));
        func.dfg.detach_block_params(next);
        self.has_aliases |= !params.is_empty();
        for (param, arg) in params.into_iter().zip(edge_args(func, edge)) {
            func.dfg.change_to_alias(param, arg);
        }
        func.layout.remove_inst(jump);
        while let Some(inst) = func.layout.first_inst(next) {
            func.layout.remove_inst(inst);
            func.layout.append_inst(inst, block);
        }
        func.layout.remove_block(next);
        true
    }

    /// Whether `block` has one way in, no parameters, and at most `limit` cheap instructions before its last.
    fn is_short_arm(&self, block: Block, limit: usize) -> bool {
        let func = &self.body.func;
        let work = || func.layout.block_insts(block).rev().skip(1);
        let costs = |&inst: &Inst| limit == 0 || bits_of(func.dfg.insts[inst]).is_none();
        self.arrivals[block].edges == 1
            && func.dfg.num_block_params(block) == 0
            && work().filter(costs).nth(limit).is_none()
            && work().all(|inst| is_cheap(self.body, inst))
    }

    /// If `edge` leads to a short arm that ends in a jump: that jump's edge.
    fn past_arm(&self, edge: BlockCall, limit: usize) -> Option<BlockCall> {
        let arm = target(&self.body.func, edge);
        let &[onward] = exits(&self.body.func, arm) else { return None };
        self.is_short_arm(arm, limit).then_some(onward)
    }

    /// Makes one branch of two, if edge `side` of the first leads to the second, and their other
    /// edges are the same. In a loop they stay apart: one may be the test that counts its trips.
    fn join_tests(&mut self, first: Inst, edges: [BlockCall; 2], side: usize) -> Option<()> {
        let (func, dfg) = (&self.body.func, &self.body.func.dfg);
        let (between, out) = (target(func, edges[side]), edges[1 - side]);
        let second =
            func.layout.last_inst(between).filter(|_| !self.arrivals[between].may_repeat)?;
        let InstructionData::Brif { arg: later, blocks, .. } = dfg.insts[second] else {
            return None;
        };
        let is_out = |&edge: &BlockCall| {
            target(func, edge) == target(func, out) && edge_args(func, edge) == edge_args(func, out)
        };
        let (onward, earlier) = (1 - blocks.iter().position(is_out)?, dfg.inst_args(first)[0]);
        let inverse = match definition(dfg, later)? {
            _ if onward == side && is_comparison(dfg, later) => None,
            InstructionData::IntCompare { cond, args, .. } => Some((cond.complement(), args)),
            _ => return None,
        };
        (is_chain(dfg, earlier, MAX_JOINED_TESTS - 1) && self.is_short_arm(between, MAX_TEST_SIZE))
            .then_some(())?;
        self.arrivals[target(func, out)].edges -= 1;
        dissolve(&mut self.body.func, between, first);
        set_edge(&mut self.body.func, first, side, blocks[onward]);
        let e = Editor::new(self.body);
        e.goto(first);
        let later = inverse.map_or(later, |(cond, [x, y])| e.icmp(cond, x, y));
        let both = if side == 0 { e.and(earlier, later) } else { e.or(earlier, later) };
        self.body.func.dfg.inst_args_mut(first)[0] = both;
        Some(())
    }

    fn skip_empty_arms(&mut self, branch: Inst) -> bool {
        let InstructionData::Brif { blocks, .. } = self.body.func.dfg.insts[branch] else {
            return false;
        };
        let onward = blocks.map(|edge| self.past_arm(edge, 0));
        if onward == [None; 2] {
            return false;
        }
        let mut each = onward.into_iter();
        map_edges(&mut self.body.func, branch, |func, edge| match each.next().flatten() {
            Some(onward) => {
                dissolve(func, target(func, edge), branch);
                onward.deep_clone(&mut func.dfg.value_lists)
            }
            None => edge,
        });
        true
    }

    /// If `join` only hands its parameters on to where other ways meet too: that edge. A loop keeps
    /// its one way in and its one way round.
    fn past_join(&self, join: Block) -> Option<BlockCall> {
        let (func, dfg) = (&self.body.func, &self.body.func.dfg);
        let InstructionData::Jump { destination, .. } = dfg.insts[func.layout.first_inst(join)?]
        else {
            return None;
        };
        let (own, next) = (self.arrivals[join], self.arrivals[target(func, destination)]);
        let is_param = |arg| param_index(func, join, arg).is_some();
        (!own.is_header
            && !next.is_header
            && next.edges > 1
            && destination.len(&dfg.value_lists) <= dfg.num_block_params(join)
            && edge_args(func, destination).into_iter().all(is_param))
        .then_some(destination)
    }

    fn skip_empty_joins(&mut self, block: Block) {
        let Some(branch) = self.body.func.layout.last_inst(block) else { return };
        for side in 0..edges(&self.body.func, branch).len() {
            let edge = edges(&self.body.func, branch)[side];
            let join = target(&self.body.func, edge);
            let Some(onward) = self.past_join(join) else { continue };
            let func = &mut self.body.func;
            let (next, passed) = (target(func, onward), edge_args(func, edge));
            let args = edge_args(func, onward).into_iter();
            let args: Values =
                args.filter_map(|arg| Some(passed[param_index(func, join, arg)?])).collect();
            let shortcut = new_edge(func, next, &args);
            set_edge(func, branch, side, shortcut);
            self.arrivals[join].edges -= 1;
            match self.arrivals[join].edges {
                0 => dissolve(func, join, branch),
                _ => self.arrivals[next].edges += 1,
            }
        }
    }

    /// Turns a branch whose arms meet at once into selects.
    fn flatten(&mut self, branch: Inst, edges: [BlockCall; 2]) -> bool {
        let func = &self.body.func;
        let [yes, no] = edges.map(|edge| target(func, edge));
        let [past_yes, past_no] = [yes, no].map(|arm| successors(func, arm).next());
        if yes != no && past_yes != past_no && past_yes != Some(no) && past_no != Some(yes) {
            return false;
        }
        let onward = edges.map(|edge| self.past_arm(edge, MAX_SPECULATED));
        let func = &mut self.body.func;
        let [yes, no] = [0, 1].map(|side| onward[side].unwrap_or(edges[side]));
        let join = target(func, yes);
        if target(func, no) != join {
            return false;
        }
        let pairs: Vec<_> = edge_args(func, yes).into_iter().zip(edge_args(func, no)).collect();
        if pairs.iter().filter(|(x, y)| x != y).count() > MAX_SELECTS {
            return false;
        }
        for side in (0..2).filter(|&side| onward[side].is_some()) {
            dissolve(func, target(func, edges[side]), branch);
        }
        let e = Editor::new(self.body);
        let cond = e.args(branch)[0];
        e.goto(branch);
        let is_boolean = e.inspect(|dfg| is_comparison(dfg, cond));
        let pick = |(x, y)| match (e.bits_of(x), e.bits_of(y)) {
            _ if x == y => x,
            (Some(1), Some(0)) if is_boolean && e.ty(x).is_int() => e.resize(e.ty(x), cond),
            _ => e.select(cond, x, y),
        };
        e.jump(join, &pairs.into_iter().map(pick).collect::<Values>());
        e.replace(branch, &[]);
        self.arrivals[join].edges -= 1;
        true
    }
}

/// Whether `value` joins up to `length` comparisons, one after another.
fn is_chain(dfg: &DataFlowGraph, value: Value, length: usize) -> bool {
    match definition(dfg, value) {
        Some(InstructionData::Binary { opcode: Opcode::Band | Opcode::Bor, args: [x, y] }) => {
            length > 1 && is_comparison(dfg, y) && is_chain(dfg, x, length - 1)
        }
        _ => is_comparison(dfg, value),
    }
}

fn param_index(func: &Function, block: Block, value: Value) -> Option<usize> {
    match func.dfg.value_def(value) {
        ValueDef::Param(home, index) if home == block => Some(index),
        _ => None,
    }
}

/// Removes `arm`, and puts all but its jump before `branch`.
fn dissolve(func: &mut Function, arm: Block, branch: Inst) {
    while let Some(inst) = func.layout.first_inst(arm) {
        func.layout.remove_inst(inst);
        if !func.dfg.insts[inst].opcode().is_terminator() {
            func.layout.insert_inst(inst, branch);
        }
    }
    func.layout.remove_block(arm);
}

/// Pure, and not a message, nor a library routine now or after expansion.
fn is_cheap(body: &Body, inst: Inst) -> bool {
    use Opcode::*;
    let dfg = &body.func.dfg;
    let opcode = dfg.insts[inst].opcode();
    let mut values = dfg.inst_args(inst).iter().chain(dfg.inst_results(inst));
    effect(body, inst) == Effect::Pure
        && dfg.has_results(inst)
        && !matches!(opcode, Udiv | Sdiv | Urem | Srem | Fdiv | Sqrt)
        && !matches!(
            body.intrinsic(inst),
            Some(Intrinsic::Routine(_) | Intrinsic::Sample(_) | Intrinsic::Message(_))
        )
        && (opcode == F64const || values.all(|&value| dfg.value_type(value) != F64))
}
