//! Moves work down to the branch that needs it. The e-graph does that for opcodes, but a call stays
//! where it is, with all that leads up to it, and the later passes put their work early.

use super::effect;
use super::flow::{Flow, Loop, PostDominance, Sources};
use crate::cfg::{block_of, edges, exits, jump_instead, map_edges, new_edge, target};
use crate::editor::each_value;
use cranelift_codegen::ir::{Block, Function, Inst, Value, ValueDef};
use cranelift_entity::SecondaryMap;
use genlift_dialect::build::fold::bits_of;
use genlift_dialect::{Body, Effect, Space, constant_bits};
use std::cell::OnceCell;

/// How many loops may move, each at the cost of a new analysis.
const MAX_MOVED_LOOPS: usize = 3;

pub(crate) fn sink(body: &mut Body) {
    if body.func.layout.blocks().nth(1).is_none() {
        return;
    }
    for moved in 0.. {
        let (flow, sources) = (Flow::analyse(&body.func), Sources::new(&body.func));
        let mut needed_in = SecondaryMap::new();
        needed_in.resize(body.func.dfg.num_values());
        let mut sinker = Sinker {
            post: PostDominance::new(&body.func, &sources),
            sources,
            body,
            flow: &flow,
            needed_in,
            loops: SecondaryMap::new(),
            needed_after: OnceCell::new(),
        };
        sinker.instructions();
        if moved == MAX_MOVED_LOOPS || !flow.loops.all().any(|lp| sinker.move_loop(lp).is_some()) {
            break;
        }
    }
}

#[derive(Clone, Default)]
struct LoopUse {
    has_effects: bool,
    /// Its ways out, as a branch and an edge's target.
    exits: smallvec::SmallVec<[(Inst, Block); 2]>,
}

struct Sinker<'a> {
    body: &'a mut Body,
    flow: &'a Flow,
    sources: Sources,
    post: PostDominance,
    /// The nearest common dominator of each value's uses.
    needed_in: SecondaryMap<Value, Option<Block>>,
    loops: SecondaryMap<Loop, LoopUse>,
    /// The same for the uses of each loop's values outside it, once a loop might move.
    needed_after: OnceCell<SecondaryMap<Loop, Option<Block>>>,
}

fn meet(flow: &Flow, known: Option<Block>, block: Block) -> Option<Block> {
    flow.dominance.common(known.unwrap_or(block), block)
}

fn needed_after_loops(func: &Function, flow: &Flow) -> SecondaryMap<Loop, Option<Block>> {
    let mut needed = SecondaryMap::new();
    for &block in &flow.dominance.order {
        for inst in func.layout.block_insts(block) {
            each_value(func, inst, |value| {
                let Some(home) = block_of(func, value).filter(|&home| home != block) else {
                    return;
                };
                for lp in
                    flow.loops.around(home).take_while(|&lp| !flow.loops.is_in_loop(block, lp))
                {
                    needed[lp] = meet(flow, needed[lp], block);
                }
            });
        }
    }
    needed
}

impl Sinker<'_> {
    fn is_movable(&self, inst: Inst) -> bool {
        matches!(
            effect(self.body, inst),
            Effect::Pure | Effect::Reads(Space::Constant | Space::Uniform(_))
        )
    }

    /// Whether its operands take no more registers than its result, so that it may as well be late.
    fn is_light(&self, inst: Inst) -> bool {
        let func = &self.body.func;
        let is_free = |arg: Value| match func.dfg.value_def(arg) {
            ValueDef::Param(block, _) => Some(block) == func.layout.entry_block(),
            _ => constant_bits(&func.dfg, arg).is_some(),
        };
        !func.dfg.insts[inst].opcode().is_call()
            && func.dfg.inst_args(inst).iter().filter(|&&arg| !is_free(arg)).count() <= 1
    }

    /// The deepest block above `needed` that runs only after `block`, and at most as often. Only
    /// light work goes to one that always runs.
    fn destination(&self, block: Block, needed: Block, is_light: bool) -> Option<Block> {
        let own_loop = self.flow.loops.innermost(block);
        let mut above = std::iter::successors(Some(needed), |&at| self.flow.dominance.parent(at))
            .take_while(|&at| at != block);
        let found = above.find(|&at| self.flow.loops.innermost(at) == own_loop)?;
        (is_light || !self.post.follows(found, block)).then_some(found)
    }

    fn instructions(&mut self) {
        for &block in self.flow.dominance.order.iter().rev() {
            let mut next = self.body.func.layout.last_inst(block);
            while let Some(inst) = next {
                next = self.body.func.layout.prev_inst(inst);
                if bits_of(self.body.func.dfg.insts[inst]).is_some() {
                    continue;
                }
                let is_movable = self.is_movable(inst);
                let results = self.body.func.dfg.inst_results(inst).iter().filter(|_| is_movable);
                let needed = results
                    .filter_map(|&result| self.needed_in[result])
                    .fold(None, |known, at| meet(self.flow, known, at));
                let needed = needed.filter(|&needed| needed != block);
                let home = needed
                    .and_then(|needed| self.destination(block, needed, self.is_light(inst)))
                    .unwrap_or(block);
                let layout = &mut self.body.func.layout;
                if let Some(first) = layout.first_inst(home).filter(|_| home != block) {
                    layout.remove_inst(inst);
                    layout.insert_inst(inst, first);
                }
                self.note(inst, home, is_movable);
            }
        }
    }

    fn note(&mut self, inst: Inst, home: Block, is_movable: bool) {
        let (func, flow) = (&self.body.func, self.flow);
        each_value(func, inst, |value| {
            self.needed_in[value] = meet(flow, self.needed_in[value], home)
        });
        if flow.loops.innermost(home).is_none() {
            return;
        }
        if !is_movable && edges(func, inst).is_empty() {
            flow.loops.around(home).for_each(|lp| self.loops[lp].has_effects = true);
        }
        for to in edges(func, inst).iter().map(|&edge| target(func, edge)) {
            for lp in flow.loops.around(home).take_while(|&lp| !flow.loops.is_in_loop(to, lp)) {
                self.loops[lp].exits.push((inst, to));
            }
        }
    }

    /// Moves a whole loop that has no effect, if only one branch after it wants its results.
    fn move_loop(&mut self, lp: Loop) -> Option<()> {
        let LoopUse { has_effects: false, exits: ref ways_out } = self.loops[lp] else {
            return None;
        };
        let (&[(branch, after)], before, func) =
            (&ways_out[..], self.flow.preheader(lp)?, &self.body.func)
        else {
            return None;
        };
        let &[into_loop] = exits(func, before) else { return None };
        let is_alone = self.sources.of(after).len() == 1 && func.dfg.num_block_params(after) == 0;
        let is_plain = target(func, into_loop) == self.flow.loops.header(lp)
            && self.flow.loops.innermost(before) == self.flow.loops.innermost(after);
        (is_alone && is_plain).then_some(())?;
        let needed = self.needed_after.get_or_init(|| needed_after_loops(func, self.flow))[lp];
        let needed = needed.filter(|&needed| self.flow.dominance.dominates(after, needed))?;
        let home = self.destination(after, needed, false)?;

        let func = &mut self.body.func;
        let (entry, rest) = (func.layout.last_inst(before)?, func.dfg.make_block());
        let first = func.layout.first_inst(home)?;
        func.layout.split_block(rest, first);
        let moved_entry = func.dfg.clone_inst(entry);
        func.layout.append_inst(moved_entry, home);
        let skip = new_edge(func, after, &[]);
        jump_instead(func, entry, skip);
        map_edges(func, branch, |func, edge| {
            if target(func, edge) == after { new_edge(func, rest, &[]) } else { edge }
        });
        Some(())
    }
}
