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

#[derive(Clone, Copy)]
struct State {
    timing: Timing,
    /// When it must start for the present order to run without a stall.
    deadline: i32,
    /// When its sources arrive.
    ready_at: i32,
    /// What it takes, less what it would give back if it ran now.
    added: Load,
    waiting_for: u32,
    first_user: u32,
    feeds_load: bool,
    is_done: bool,
}

/// The nodes that have yet to touch a value, as in [`Value`].
#[derive(Clone, Copy)]
struct Remaining {
    touches: u32,
    touchers: u32,
}

/// A deadline above a node, so that the more urgent is less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Candidate(i64);

impl Candidate {
    fn node(self) -> usize {
        self.0 as u32 as usize
    }
}

pub(super) struct Scheduler {
    machine: Machine,
    budget: Load,
    states: Vec<State>,
    users: Vec<Edge>,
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
            users: Vec::with_capacity(2 * most),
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
    ) -> i32 {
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
                let Remaining { touches, touchers } = &mut self.remaining[value];
                (*touches, *touchers) = (*touches - 1, *touchers ^ node as u32);
                self.credit_last_toucher(graph, value);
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
            for user in self.states[node].first_user..self.states[node + 1].first_user {
                let Edge { node: user, is_data } = self.users[user as usize];
                let state = &mut self.states[user as usize];
                state.ready_at =
                    state.ready_at.max(if is_data { start + timing.latency } else { 0 });
                state.waiting_for -= 1;
                if state.waiting_for == 0 && (user as usize) < admitted {
                    self.offer(user as usize);
                }
            }
            self.states[node].is_done = true;
            self.order.push(node as u32);
            while self.states[first].is_done {
                first += 1;
            }
        }
        clock.max(results_at)
    }

    fn prepare(&mut self, graph: &Graph, program: &Program, position: usize, pressure: &[Load]) {
        let states = &mut self.states;
        let state = |timing, deadline, added, waiting_for| State {
            added,
            timing,
            deadline,
            ready_at: 0,
            waiting_for,
            first_user: 0,
            feeds_load: false,
            is_done: false,
        };
        states.clear();
        let mut end = 0;
        for (node, inst) in program.blocks[position].insts.iter().enumerate() {
            let timing = Timing::of(inst, &program.tables, self.machine);
            states.push(state(timing, end, graph.node(node).born, graph.needs(node).len() as u32));
            end += timing.issue;
            graph.needs(node).iter().for_each(|need| states[need.node as usize].first_user += 1);
        }
        states.push(state(Timing { issue: 0, latency: 0, tokens: 0 }, end, Load::default(), 0));
        let mut edges = 0;
        for state in states.iter_mut() {
            edges += state.first_user;
            state.first_user = edges;
        }
        self.users.resize(edges as usize, Edge { node: 0, is_data: false });
        for node in (0..graph.len()).rev() {
            // A result that leaves the block is wanted soon after.
            let wanted =
                if graph.node(node).is_store { end } else { end - states[node].timing.latency };
            let deadline = states[node].deadline.min(wanted);
            states[node].deadline = deadline;
            states[node].feeds_load |= graph.node(node).is_load;
            let feeds_load = states[node].feeds_load;
            for need in graph.needs(node) {
                let earlier = &mut states[need.node as usize];
                let lead = if need.is_data { earlier.timing.latency } else { earlier.timing.issue };
                earlier.deadline = earlier.deadline.min(deadline - lead);
                earlier.feeds_load |= feeds_load;
                earlier.first_user -= 1;
                self.users[earlier.first_user as usize] = Edge { node: node as u32, ..*need };
            }
        }
        self.room.clear();
        self.room.extend(pressure[1..=graph.len()].iter().map(|&live| {
            let mut room = self.budget;
            room -= live;
            room.max(Load::default())
        }));
        self.remaining.clear();
        let remaining = |it: &Value| Remaining { touches: it.touches, touchers: it.touchers };
        self.remaining.extend(graph.values.iter().map(remaining));
        (0..graph.values.len()).for_each(|value| self.credit_last_toucher(graph, value));
        self.tokens.fill(0);
    }

    #[inline]
    fn credit_last_toucher(&mut self, graph: &Graph, value: usize) {
        let Remaining { touches, touchers } = self.remaining[value];
        if touches == 1 && graph.values[value].dies_here {
            self.states[touchers as usize].added -= graph.values[value].load;
        }
    }

    fn candidate(&self, node: usize) -> Candidate {
        Candidate(i64::from(self.states[node].deadline) << u32::BITS | node as i64)
    }

    fn place_of(&self, candidate: Candidate) -> usize {
        self.candidates.partition_point(|&other| other > candidate)
    }

    /// Most are urgent, and so belong at the end.
    fn offer(&mut self, node: usize) {
        let candidate = self.candidate(node);
        match self.candidates.last() {
            Some(&last) if last < candidate => {
                self.candidates.insert(self.place_of(candidate), candidate)
            }
            _ => self.candidates.push(candidate),
        }
    }

    /// Most are last, and `remove` would call `memmove` even for those.
    fn take(&mut self, index: usize) -> usize {
        let last = index + 1 == self.candidates.len();
        if last { self.candidates.swap_remove(index) } else { self.candidates.remove(index) }.node()
    }

    fn start_of(&self, node: usize, clock: i32) -> i32 {
        let state = &self.states[node];
        let token = if state.timing.tokens > 0 { self.tokens[0] } else { 0 };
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
        if added.lanes > 0 && passed.len() > NEAR && !graph.node(node).is_load {
            needed.lanes += RESERVE;
            start += if self.states[node].feeds_load { 0 } else { SHORT_STALL };
        }
        let lacks_room = || {
            added.exceeds(Load::default()) && self.room[passed].iter().any(|&it| needed.exceeds(it))
        };
        (start < limit && !lacks_room()).then_some((added, start))
    }
}
