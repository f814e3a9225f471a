//! Finds an order of a block that holds fewer values at once.
//!
//! The e-graph puts each pure operation just before its first use, so loads tend to come first. Here
//! an instruction that gives back more than it takes runs as soon as its loads allow, and any
//! other only when something needs it.

use super::graph::Graph;
use crate::lifetimes::Load;

/// When loads run.
#[derive(Clone, Copy, PartialEq)]
enum Loads {
    /// In their order, which suits a tile whose accumulators each take in every load.
    InOrder,
    /// When their results are needed, which suits code that loads everything ahead.
    OnDemand,
}

/// Its tables are reused from block to block.
#[derive(Default)]
pub(super) struct Sorter {
    order: Vec<u32>,
    best: Vec<u32>,
    /// For a node that waits until it is needed: what running it then adds, with all that it needs.
    deferred: Vec<f32>,
    /// The last node with a place of its own among each node's ancestors.
    levels: Vec<u32>,
    roots: Vec<u32>,
    is_seen: Vec<bool>,
    /// Nodes, and how many of their needs have been met.
    stack: Vec<(u32, usize)>,
    remaining: Vec<u32>,
}

fn weight(load: Load) -> f32 {
    load.lanes as f32 + load.uniform as f32 / 8.0
}

impl Sorter {
    /// An order that goes less far past `comfortable` than the present one, which holds `present`.
    pub fn lighter_order(
        &mut self,
        graph: &Graph,
        at_start: Load,
        present: Load,
        comfortable: Load,
    ) -> Option<&[u32]> {
        // A general register holds at least this many uniform values.
        const UNIFORMS_IN_REGISTER: i32 = 8;
        let excess = |load: Load| {
            UNIFORMS_IN_REGISTER * (load.lanes - comfortable.lanes).max(0)
                + (load.uniform - comfortable.uniform).max(0)
        };
        let mut least = excess(present);
        for loads in [Loads::InOrder, Loads::OnDemand] {
            self.find_roots(graph, loads);
            self.follow_needs(graph);
            let excess = excess(self.peak(graph, at_start));
            if excess < least {
                least = excess;
                std::mem::swap(&mut self.best, &mut self.order);
            }
            if least == 0 {
                break;
            }
        }
        (least < excess(present)).then_some(&self.best)
    }

    fn peak(&mut self, graph: &Graph, mut live: Load) -> Load {
        let Self { order, remaining, .. } = self;
        remaining.clear();
        remaining.extend(graph.values.iter().map(|value| value.touches));
        let mut most = live;
        for node in order.iter().map(|&node| node as usize) {
            live += graph.node(node).born;
            most = most.max(live);
            live -= graph.freed_by(node, remaining);
            graph.touches(node).for_each(|value| remaining[value] -= 1);
        }
        most
    }

    /// Lists the nodes that run without waiting to be needed.
    fn find_roots(&mut self, graph: &Graph, loads: Loads) {
        let Self { deferred, levels, roots, .. } = self;
        roots.clear();
        deferred.clear();
        deferred.resize(graph.len(), 0.0);
        levels.resize(graph.len(), 0);
        for index in 0..graph.len() {
            let node = graph.node(index);
            let mut gain = weight(node.born);
            for value in graph.touches(index).map(|value| &graph.values[value]) {
                let birth = value.birth.map(|birth| birth as usize);
                if birth == Some(index) {
                    continue;
                }
                let share = birth.map_or(0.0, |birth| {
                    deferred[birth] * weight(value.load) / weight(graph.node(birth).born)
                });
                let freed = if value.dies_here { weight(value.load) } else { 0.0 };
                gain += (share - freed) / (value.touches - u32::from(birth.is_some())) as f32;
            }
            let is_fixed = node.is_store || node.is_load && loads == Loads::InOrder;
            let inherited = graph.needs(index).iter().map(|need| levels[need.node as usize]).max();
            levels[index] = if is_fixed { index as u32 + 1 } else { inherited.unwrap_or(0) };
            if is_fixed || gain < -f32::EPSILON.sqrt() {
                roots.push(index as u32);
            } else {
                deferred[index] = gain;
            }
        }
        if loads == Loads::InOrder {
            roots.sort_by_key(|&root| levels[root as usize]);
        }
    }

    /// Orders each root after what it needs, and then the rest.
    fn follow_needs(&mut self, graph: &Graph) {
        let Self { order, roots, is_seen, stack, .. } = self;
        order.clear();
        is_seen.clear();
        is_seen.resize(graph.len(), false);
        for root in roots.iter().copied().chain(0..graph.len() as u32) {
            if !std::mem::replace(&mut is_seen[root as usize], true) {
                stack.push((root, 0));
            }
            while let Some((node, met)) = stack.pop() {
                let needs = &graph.needs(node as usize)[met..];
                match needs.iter().position(|need| !is_seen[need.node as usize]) {
                    Some(next) => {
                        is_seen[needs[next].node as usize] = true;
                        stack.extend([(node, met + next + 1), (needs[next].node, 0)]);
                    }
                    None => order.push(node),
                }
            }
        }
    }
}
