//! Orders the instructions of each block: first so that its values fit, and then, with the
//! registers that are left, so that it waits least.

mod graph;
mod hoist;
mod latency;
mod pressure;
mod timing;

pub(crate) use hoist::hoist;

use crate::flow::Flow;
use crate::lifetimes::{Lifetimes, Load, Scale, peak};
use crate::mir::Program;
use graph::Graph;

/// Reorders the blocks that hold more than `comfortable`, and answers whether any changed.
pub(crate) fn relieve_pressure(
    program: &mut Program,
    lifetimes: &Lifetimes,
    pressure: &[Load],
    scale: Scale,
    comfortable: Load,
) -> bool {
    let (mut graph, mut sorter) = (Graph::default(), pressure::Sorter::default());
    let mut changed = false;
    for position in 0..program.blocks.len() {
        let points = lifetimes.insts_of(position);
        let most = peak(&pressure[points.start as usize..points.end as usize]);
        if !most.exceeds(comfortable) {
            continue;
        }
        graph.build(program, position, lifetimes, scale);
        let at_start = pressure[lifetimes.block_start(position) as usize];
        if let Some(order) = sorter.lighter_order(&graph, at_start, most, comfortable) {
            let insts = &mut program.blocks[position].insts;
            *insts = order.iter().map(|&index| insts[index as usize]).collect();
            changed = true;
        }
    }
    changed
}

pub(crate) struct Schedule {
    /// The instructions' indices, block after block.
    pub order: Vec<u32>,
    /// How many a thread should take, with each loop at its weight.
    pub cycles: u64,
    /// The fewest that the same instructions could take with half the lanes, however many registers that frees.
    pub least_if_halved: u64,
}

/// Moves instructions up past those that wait, wherever that keeps within `budget`. It gives up once
/// the cycles of stalls so far are `too_many`.
pub(crate) fn hide_latency(
    program: &Program,
    lifetimes: &Lifetimes,
    pressure: &[Load],
    flow: &Flow,
    machine: Machine,
    budget: Load,
    too_many: impl Fn(u64) -> bool,
) -> Option<Schedule> {
    let (mut issuing, mut stalled, mut least_if_halved) = (0, 0, 0);
    let mut graph = Graph::default();
    let mut scheduler = latency::Scheduler::new(machine, budget, program.largest_block());
    scheduler.order.reserve(lifetimes.points());
    for position in 0..program.blocks.len() {
        if program.blocks[position].insts.is_empty() {
            continue;
        }
        graph.build(program, position, lifetimes, machine.scale);
        let first = lifetimes.block_start(position) as usize;
        let cycles = scheduler.run(&graph, program, position, &pressure[first..]);
        issuing += flow.weight(position) * cycles.issuing as u64;
        stalled += flow.weight(position) * cycles.stalled as u64;
        least_if_halved += flow.weight(position) * cycles.chained.max(cycles.issuing / 2) as u64;
        if too_many(stalled) {
            return None;
        }
    }
    Some(Schedule { order: scheduler.order, cycles: issuing + stalled, least_if_halved })
}

/// The cycles that a thread would take if it never waited.
pub(crate) fn issue_cycles(program: &Program, flow: &Flow, machine: Machine) -> u64 {
    let issue = |inst| timing::Timing::of(inst, &program.tables, machine).issue as u64;
    let blocks = program.blocks.iter().map(|block| block.insts.iter().map(issue).sum::<u64>());
    blocks.enumerate().map(|(position, cycles)| flow.weight(position) * cycles).sum()
}

/// What the cost of an instruction depends on.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub scale: Scale,
    /// How many times a per-lane instruction is issued.
    pub issues: u8,
}
