//! Finds an order of a block that holds fewer values at once.
//!
//! The e-graph puts each pure operation just before its first use, so all loads come first. Here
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

/// An order that goes less far past `comfortable` than the present one, which holds `present`.
pub(super) fn lighter_order(
    graph: &Graph,
    at_start: Load,
    present: Load,
    comfortable: Load,
) -> Option<Vec<u32>> {
    // A general register holds at least this many uniform values.
    const UNIFORMS_IN_REGISTER: i32 = 8;
    let excess = |load: Load| {
        UNIFORMS_IN_REGISTER * (load.lanes - comfortable.lanes).max(0)
            + (load.uniform - comfortable.uniform).max(0)
    };
    let (mut least, mut best) = (excess(present), None);
    for loads in [Loads::InOrder, Loads::OnDemand] {
        let order = eager_order(graph, loads);
        let excess = excess(peak(graph, &order, at_start));
        if excess < least {
            (least, best) = (excess, Some(order));
        }
        if least == 0 {
            break;
        }
    }
    best
}

fn peak(graph: &Graph, order: &[u32], mut live: Load) -> Load {
    let mut remaining: Vec<u32> = graph.values.iter().map(|value| value.touches).collect();
    let mut most = live;
    for node in order.iter().map(|&node| node as usize) {
        live += graph.node(node).born;
        most = most.max(live);
        live -= graph.freed_by(node, &remaining);
        graph.touches(node).for_each(|value| remaining[value] -= 1);
    }
    most
}

fn weight(load: Load) -> f32 {
    load.lanes as f32 + load.uniform as f32 / 8.0
}

fn eager_order(graph: &Graph, loads: Loads) -> Vec<u32> {
    // For a node that waits until it is needed: what running it then adds, with all that it needs.
    let mut deferred = vec![0f32; graph.len()];
    // The last node with a place of its own among each node's ancestors.
    let mut levels = vec![0u32; graph.len()];
    let mut roots = Vec::new();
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
    let mut order = Vec::with_capacity(graph.len());
    let mut is_seen = vec![false; graph.len()];
    let mut stack = Vec::new();
    for root in roots.into_iter().chain(0..graph.len() as u32) {
        if !std::mem::replace(&mut is_seen[root as usize], true) {
            stack.push((root, graph.needs(root as usize).iter()));
        }
        while let Some((node, needs)) = stack.last_mut() {
            match needs.find(|need| !std::mem::replace(&mut is_seen[need.node as usize], true)) {
                Some(need) => stack.push((need.node, graph.needs(need.node as usize).iter())),
                None => {
                    order.push(*node);
                    stack.pop();
                }
            }
        }
    }
    order
}
