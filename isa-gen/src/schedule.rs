//! Reorders a block that would otherwise hold too many values at once.
//!
//! The e-graph puts each pure operation just before its first use, so all loads come first. That
//! hides their latency, and is kept while registers last. Past that, the operations that use up
//! values are brought forward.

use crate::flow::Flow;
use crate::uniformity::Uniformity;
use cranelift_codegen::ir::{Block, Inst, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Body, Effect};
use smallvec::SmallVec;

/// How many per-lane values a block may add to those that it starts with before it is reordered.
const COMFORTABLE: i32 = 24;
/// Running all users of a value early frees it only if they are few.
const FEW_USERS: usize = 8;

type Indices = SmallVec<[u32; 4]>;

pub(crate) fn relieve_pressure(body: &mut Body, flow: &Flow, uniformity: &Uniformity) {
    let mut uses = None;
    for &block in &flow.order {
        let (layout, dfg) = (&body.func.layout, &body.func.dfg);
        let results = layout.block_insts(block).flat_map(|inst| dfg.inst_results(inst));
        if results
            .filter(|&&value| !uniformity.is_uniform(value))
            .nth(COMFORTABLE as usize)
            .is_none()
        {
            continue;
        }
        let uses = uses.get_or_insert_with(|| crate::select::count_uses(&body.func));
        let original = peak_in_order(body, block, uniformity, uses);
        if original <= COMFORTABLE {
            continue;
        }
        let graph = Graph::new(body, block, uniformity, uses);
        let eager = Run::new(&graph).finish();
        if let (true, Some(terminator)) = (eager.peak < original, body.func.layout.last_inst(block))
        {
            for inst in eager.order.iter().map(|&index| graph.nodes[index as usize].inst) {
                body.func.layout.remove_inst(inst);
                body.func.layout.insert_inst(inst, terminator);
            }
        }
    }
}

/// The most per-lane values that `block` adds as it stands. It leaves `uses` as they were.
fn peak_in_order(
    body: &Body,
    block: Block,
    uniformity: &Uniformity,
    uses: &mut SecondaryMap<Value, u32>,
) -> i32 {
    let (layout, dfg) = (&body.func.layout, &body.func.dfg);
    let is_per_lane = |value: &&Value| !uniformity.is_uniform(**value);
    let (mut live, mut peak) = (0, 0);
    for inst in layout.block_insts(block) {
        for &arg in dfg.inst_args(inst).iter().filter(is_per_lane) {
            uses[arg] -= 1;
            live -= i32::from(uses[arg] == 0);
        }
        live +=
            dfg.inst_results(inst).iter().filter(is_per_lane).filter(|&&it| uses[it] > 0).count()
                as i32;
        peak = peak.max(live);
    }
    let args = layout.block_insts(block).flat_map(|inst| dfg.inst_args(inst));
    args.filter(is_per_lane).for_each(|&arg| uses[arg] += 1);
    peak
}

struct Node {
    inst: Inst,
    needs: Indices,
    needed_by: Indices,
    /// The per-lane values that it reads, as indices into `Graph::values`.
    reads: Indices,
    defines: i32,
    pure: bool,
    /// It depends on nothing per-lane or ordered, and is placed when something needs it.
    lazy: bool,
}

#[derive(Default)]
struct Tracked {
    readers: Indices,
    /// The uses that this block does not account for.
    other_uses: u32,
}

/// The dependences within one block, but for its terminator.
struct Graph {
    nodes: Vec<Node>,
    values: Vec<Tracked>,
}

impl Graph {
    fn new(
        body: &Body,
        block: Block,
        uniformity: &Uniformity,
        uses: &SecondaryMap<Value, u32>,
    ) -> Self {
        let (layout, dfg) = (&body.func.layout, &body.func.dfg);
        let mut graph = Self { nodes: Vec::new(), values: Vec::new() };
        let mut known = rustc_hash::FxHashMap::<Value, (Option<u32>, Option<u32>)>::default();
        let mut last_ordered = None;
        for (index, inst) in (0..).zip(layout.block_insts(block)) {
            if Some(inst) == layout.last_inst(block) {
                break;
            }
            let pure =
                body.intrinsic(inst).is_none_or(|intrinsic| intrinsic.effect() == Effect::Pure);
            let (mut needs, mut reads) = (Indices::new(), Indices::new());
            if !pure {
                needs.extend(last_ordered.replace(index));
            }
            for &arg in dfg.inst_args(inst) {
                let (producer, tracked) = known.entry(arg).or_default();
                needs.extend(producer.filter(|producer| !needs.contains(producer)));
                if uniformity.is_uniform(arg) {
                    continue;
                }
                let value = *tracked.get_or_insert_with(|| {
                    graph.values.push(Tracked { readers: Indices::new(), other_uses: uses[arg] });
                    graph.values.len() as u32 - 1
                });
                graph.values[value as usize].other_uses -= 1;
                if !reads.contains(&value) {
                    reads.push(value);
                    graph.values[value as usize].readers.push(index);
                }
            }
            let results = dfg.inst_results(inst);
            known.extend(results.iter().map(|&result| (result, (Some(index), None))));
            let defines =
                results.iter().filter(|&&it| uses[it] > 0 && !uniformity.is_uniform(it)).count()
                    as i32;
            let lazy =
                pure && defines == 0 && needs.iter().all(|&need| graph.nodes[need as usize].lazy);
            needs.iter().for_each(|&need| graph.nodes[need as usize].needed_by.push(index));
            graph.nodes.push(Node {
                inst,
                needs,
                needed_by: Indices::new(),
                reads,
                defines,
                pure,
                lazy,
            });
        }
        graph
    }
}

/// One way through a graph.
struct Run<'a> {
    graph: &'a Graph,
    order: Vec<u32>,
    placed: Vec<bool>,
    /// For each node, its needs that are neither placed nor lazy.
    waiting: Vec<u32>,
    /// For each value, its readers that are not placed.
    unread: Vec<u32>,
    /// Ready nodes that add nothing to the pressure, and ready nodes that may lead to such.
    freeing: Vec<u32>,
    promising: Vec<u32>,
    live: i32,
    peak: i32,
}

impl<'a> Run<'a> {
    fn new(graph: &'a Graph) -> Self {
        let eager = |node: &Node| {
            node.needs.iter().filter(|&&need| !graph.nodes[need as usize].lazy).count() as u32
        };
        Self {
            graph,
            order: Vec::with_capacity(graph.nodes.len()),
            placed: vec![false; graph.nodes.len()],
            waiting: graph.nodes.iter().map(eager).collect(),
            unread: graph
                .values
                .iter()
                .map(|value| value.readers.len() as u32 + value.other_uses)
                .collect(),
            freeing: Vec::new(),
            promising: Vec::new(),
            live: 0,
            peak: 0,
        }
    }

    /// Keeps the original order while few enough values are live.
    fn finish(mut self) -> Self {
        let mut stack = Vec::new();
        for next in 0..self.graph.nodes.len() as u32 {
            while !self.placed[next as usize] {
                let early = (self.live > COMFORTABLE)
                    .then(|| self.freeing.pop().or_else(|| self.promising.pop()));
                stack.push(early.flatten().unwrap_or(next));
                while let Some(&top) = stack.last() {
                    match self.graph.nodes[top as usize]
                        .needs
                        .iter()
                        .find(|&&need| !self.placed[need as usize])
                    {
                        Some(&need) => stack.push(need),
                        None => self.place(stack.pop().unwrap_or(top)),
                    }
                }
            }
        }
        self
    }

    fn growth(&self, node: &Node) -> i32 {
        node.defines
            - node.reads.iter().filter(|&&value| self.unread[value as usize] == 1).count() as i32
    }

    fn place(&mut self, index: u32) {
        if std::mem::replace(&mut self.placed[index as usize], true) {
            return;
        }
        let graph = self.graph;
        let node = &graph.nodes[index as usize];
        self.order.push(index);
        self.live += self.growth(node);
        self.peak = self.peak.max(self.live);
        for &value in &node.reads {
            self.unread[value as usize] -= 1;
            if self.unread[value as usize] == 1 {
                let readers = graph.values[value as usize].readers.iter();
                readers
                    .rev()
                    .find(|&&reader| !self.placed[reader as usize])
                    .inspect(|&&last| self.offer(last, false));
            }
        }
        for &user in node.needed_by.iter().rev().filter(|_| !node.lazy) {
            self.waiting[user as usize] -= 1;
            self.offer(user, node.needed_by.len() <= FEW_USERS * node.defines.max(1) as usize);
        }
    }

    fn offer(&mut self, index: u32, promising: bool) {
        let node = &self.graph.nodes[index as usize];
        if self.waiting[index as usize] > 0 {
            return;
        }
        if self.growth(node) <= 0 {
            self.freeing.push(index);
        } else if promising && node.pure {
            self.promising.push(index);
        }
    }
}
