//! A list scheduler that follows a clock, and never runs into a spill.
//!
//! The block's present order fits. A node may leave it only by moving up, and only if every
//! instruction that it passes has room for what it adds. So the first node left can always run.

use super::Machine;
use super::graph::{Edge, Graph, Value};
use super::timing::Timing;
use crate::hardware::TOKENS;
use crate::lifetimes::Load;
use crate::mir::Program;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, entity_impl};
use std::hint::select_unpredictable;
use std::ops::Range;

/// How far a node may move up. It bounds the work for each node.
const WINDOW: usize = 384;
/// Arithmetic that moves further than this leaves `RESERVE` registers for the loads.
const NEAR: usize = 16;
const RESERVE: i32 = 4;
/// If no load needs it, it moves that far only to fill a stall longer than this.
const SHORT_STALL: i32 = 24;
/// Once so many candidates cannot move up, the less urgent are not asked.
const MAX_REFUSALS: u32 = 48;
/// Most candidates come and go near the end of the list, where a loop is quicker than `memmove`.
const SHORT_SHIFT: usize = 16;

/// An edge of the graph, by its index.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Use(u32);
entity_impl!(Use);

#[derive(Clone, Copy, Default)]
struct State {
    timing: Timing,
    /// When it must start for the present order to run without a stall.
    deadline: i32,
    /// The longest chain of latencies from its start to that of a later node.
    height: i32,
    /// When its sources arrive.
    ready_at: i32,
    /// What it takes, less what it would give back if it ran now.
    added: Load,
    waiting_for: u32,
    first_use: PackedOption<Use>,
    feeds_load: bool,
    is_done: bool,
}

/// The nodes that have yet to touch a value, as in [`Value`].
#[derive(Clone, Copy)]
struct Remaining {
    touches: u32,
    touchers: u32,
    /// What the last of them gives back.
    freed: Load,
}

impl Remaining {
    fn all(&Value { touches, touchers, load, dies_here, .. }: &Value) -> Self {
        Self { touches, touchers, freed: select_unpredictable(dies_here, load, Load::default()) }
    }

    /// Unless just one is left, the credit goes to `done`, which will not run. That spares a branch.
    #[inline]
    fn credit_last(self, states: &mut [State], done: usize) {
        let node = select_unpredictable(self.touches == 1, self.touchers as usize, done);
        states[node].added -= self.freed;
    }
}

/// A deadline above a node, so that the more urgent is less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Candidate(i64);

impl Candidate {
    fn node(self) -> usize {
        self.0 as u32 as usize
    }
}

pub(super) struct Cycles {
    pub issuing: i32,
    pub stalled: i32,
    /// The longest chain of latencies, which no order hides.
    pub chained: i32,
}

pub(super) struct Scheduler {
    machine: Machine,
    budget: Load,
    /// One for each node, and one for the end of the block.
    states: Vec<State>,
    /// For each edge, the next from the same node.
    next_uses: Vec<PackedOption<Use>>,
    /// What is left of the budget at each node of the present order.
    room: Vec<Load>,
    remaining: Vec<Remaining>,
    /// The nodes in the window whose needs are met, the most urgent last.
    candidates: Vec<Candidate>,
    /// When each token is free, the soonest first.
    tokens: [i32; TOKENS],
    /// Of all the blocks so far.
    pub order: Vec<u32>,
}

impl Scheduler {
    /// No block has more than `most` instructions.
    pub fn new(machine: Machine, budget: Load, most: usize) -> Self {
        Self {
            machine,
            budget,
            states: Vec::with_capacity(most + 1),
            next_uses: Vec::with_capacity(2 * most),
            room: Vec::with_capacity(most),
            remaining: Vec::with_capacity(2 * most),
            candidates: Vec::with_capacity(most.min(WINDOW)),
            tokens: [0; TOKENS],
            order: Vec::new(),
        }
    }

    /// Answers how many cycles the block should take. `pressure` starts at its first point.
    pub fn run(
        &mut self,
        graph: &Graph,
        program: &Program,
        position: usize,
        pressure: &[Load],
    ) -> Cycles {
        self.prepare(graph, program, position, pressure);
        let (mut clock, mut results_at, mut first, mut admitted) = (0, 0, 0, 0);
        while first < graph.len() {
            while admitted < graph.len().min(first + WINDOW) {
                if self.states[admitted].waiting_for == 0 {
                    self.offer(admitted);
                }
                admitted += 1;
            }
            let (index, added) = self.choose(graph, first, clock);
            let node = self.take(index);
            if added != Load::default() {
                self.room[first..node].iter_mut().for_each(|room| *room -= added);
            }
            for value in graph.touches(node) {
                let remaining = &mut self.remaining[value];
                remaining.touches -= 1;
                remaining.touchers ^= node as u32;
                remaining.credit_last(&mut self.states, node);
            }
            let (start, timing) = (self.start_of(node, clock), self.states[node].timing);
            for _ in 0..timing.tokens {
                // The soonest is taken, and moves back to where its new time belongs.
                let (old, until) = (self.tokens, start + timing.latency);
                for (index, free) in self.tokens.iter_mut().enumerate() {
                    let floor = if index == 0 { until } else { until.max(old[index]) };
                    *free = old.get(index + 1).map_or(floor, |&next| next.min(floor));
                }
            }
            clock = start + timing.issue;
            if graph.node(node).is_load {
                results_at = results_at.max(start + timing.latency);
            }
            let mut next = self.states[node].first_use;
            while let Some(edge) = next.map(Use::index) {
                let Edge { user, is_data, .. } = graph.edges()[edge];
                next = self.next_uses[edge];
                let state = &mut self.states[user as usize];
                state.ready_at =
                    state.ready_at.max(if is_data { start + timing.latency } else { 0 });
                state.waiting_for -= 1;
                if (state.waiting_for == 0) & ((user as usize) < admitted) {
                    self.offer(user as usize);
                }
            }
            self.states[node].is_done = true;
            self.order.push(node as u32);
            while self.states[first].is_done {
                first += 1;
            }
        }
        let issuing = self.states[graph.len()].deadline;
        let chained = self.states.iter().map(|state| state.height).fold(0, i32::max);
        Cycles { issuing, stalled: clock.max(results_at) - issuing, chained }
    }

    fn prepare(&mut self, graph: &Graph, program: &Program, position: usize, pressure: &[Load]) {
        let states = &mut self.states;
        states.clear();
        let mut end = 0;
        states.extend(program.blocks[position].insts.iter().enumerate().map(|(node, inst)| {
            let (timing, deadline) = (Timing::of(inst, &program.tables, self.machine), end);
            end += timing.issue;
            State {
                timing,
                deadline,
                added: graph.node(node).born,
                waiting_for: graph.needs(node).len() as u32,
                feeds_load: graph.node(node).is_load,
                ..State::default()
            }
        }));
        for (node, state) in states.iter_mut().enumerate() {
            // A result that leaves the block is wanted soon after.
            let lead = if graph.node(node).is_store { 0 } else { state.timing.latency };
            state.deadline = state.deadline.min(end - lead);
        }
        states.push(State { deadline: end, ..State::default() });
        self.next_uses.resize(graph.edges().len(), None.into());
        // One loop over all the edges, since the length of one for each node cannot be foreseen.
        for (index, edge) in graph.edges().iter().enumerate().rev() {
            let State { deadline, height, feeds_load, .. } = states[edge.user as usize];
            let earlier = &mut states[edge.node as usize];
            let lead = if edge.is_data { earlier.timing.latency } else { earlier.timing.issue };
            earlier.deadline = earlier.deadline.min(deadline - lead);
            earlier.height = earlier.height.max(height + if edge.is_data { lead } else { 0 });
            earlier.feeds_load |= feeds_load;
            self.next_uses[index] =
                std::mem::replace(&mut earlier.first_use, Use::new(index).into());
        }
        self.room.clear();
        self.room.extend(pressure[1..=graph.len()].iter().map(|&live| {
            let mut room = self.budget;
            room -= live;
            room.max(Load::default())
        }));
        self.remaining.clear();
        self.remaining.extend(graph.values.iter().map(Remaining::all));
        self.remaining.iter().for_each(|remaining| remaining.credit_last(states, graph.len()));
        self.tokens.fill(0);
    }

    fn candidate(&self, node: usize) -> Candidate {
        Candidate(i64::from(self.states[node].deadline) << u32::BITS | node as i64)
    }

    fn place_of(&self, candidate: Candidate) -> usize {
        self.candidates.partition_point(|&other| other > candidate)
    }

    fn offer(&mut self, node: usize) {
        let (candidate, mut index) = (self.candidate(node), self.candidates.len());
        if index > SHORT_SHIFT && self.candidates[index - SHORT_SHIFT] < candidate {
            return self.candidates.insert(self.place_of(candidate), candidate);
        }
        self.candidates.push(candidate);
        while index > 0 && self.candidates[index - 1] < candidate {
            self.candidates.swap(index - 1, index);
            index -= 1;
        }
    }

    fn take(&mut self, index: usize) -> usize {
        let (taken, later) = (self.candidates[index], index + 1..self.candidates.len());
        if later.len() > SHORT_SHIFT {
            return self.candidates.remove(index).node();
        }
        later.for_each(|later| self.candidates.swap(later - 1, later));
        self.candidates.pop();
        taken.node()
    }

    fn start_of(&self, node: usize, clock: i32) -> i32 {
        let state = &self.states[node];
        let token = select_unpredictable(state.timing.tokens > 0, self.tokens[0], 0);
        clock.max(state.ready_at).max(token)
    }

    /// The most urgent of the candidates that can start soonest, and what running it adds.
    fn choose(&self, graph: &Graph, first: usize, clock: i32) -> (usize, Load) {
        let (mut best, mut soonest, mut refusals) = ((0, Load::default()), i32::MAX, 0);
        for (index, node) in self.candidates.iter().map(|it| it.node()).enumerate().rev() {
            if refusals == MAX_REFUSALS {
                let is_sooner = self.start_of(first, clock) < soonest;
                return if is_sooner {
                    (self.place_of(self.candidate(first)), Load::default())
                } else {
                    best
                };
            }
            let start = self.start_of(node, clock);
            if start >= soonest {
                continue;
            }
            let (added, start) = match node == first {
                // It passes nothing, so it takes no room from any.
                true => (Load::default(), start),
                false => match self.moving_up(graph, first..node, start, soonest) {
                    Some(terms) => terms,
                    None => {
                        refusals += 1;
                        continue;
                    }
                },
            };
            (best, soonest) = ((index, added), start);
            if start == clock {
                break;
            }
        }
        best
    }

    /// What the node after `passed` adds by moving up, and when it is taken to start. `None` if it
    /// has no room, or would start no sooner than `limit`.
    #[inline]
    fn moving_up(
        &self,
        graph: &Graph,
        passed: Range<usize>,
        mut start: i32,
        limit: i32,
    ) -> Option<(Load, i32)> {
        let node = passed.end;
        let added = self.states[node].added;
        let mut needed = added;
        let is_far = (added.lanes > 0) & (passed.len() > NEAR) & !graph.node(node).is_load;
        needed.lanes += i32::from(is_far) * RESERVE;
        start += i32::from(is_far & !self.states[node].feeds_load) * SHORT_STALL;
        let lacks_room = || {
            added.exceeds(Load::default()) && self.room[passed].iter().any(|&it| needed.exceeds(it))
        };
        (start < limit && !lacks_room()).then_some((added, start))
    }
}
