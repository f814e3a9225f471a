//! Which blocks are on every path from the entry to a block, or from it to the end.

use super::Sources;
use crate::cfg::{exits, reverse_postorder, target};
use cranelift_codegen::ir::{Block, Function};
use cranelift_entity::SecondaryMap;
use genlift_dialect::dominators::{Dominators, Edge, sorted};

/// A tree over the blocks that a search has reached.
struct Tree {
    /// Each block's node. One that was not reached has none.
    nodes: SecondaryMap<Block, Option<u32>>,
    links: Dominators,
}

impl Tree {
    #[inline]
    fn is_above(&self, a: Block, b: Block) -> bool {
        a == b || self.nodes[a].zip(self.nodes[b]).is_some_and(|(a, b)| self.links.dominates(a, b))
    }
}

pub(crate) struct Dominance {
    /// In reverse postorder.
    pub order: Vec<Block>,
    tree: Tree,
}

impl Dominance {
    /// Also gives the sorted edges, between positions in the order.
    pub(super) fn new(func: &Function) -> (Self, Vec<Edge>) {
        let order = reverse_postorder(func);
        let (nodes, mut edges) = (number(func, &order, 0), Vec::with_capacity(2 * order.len()));
        for (from, &block) in (0..).zip(&order) {
            let targets = exits(func, block).iter().filter_map(|&edge| nodes[target(func, edge)]);
            targets.for_each(|to| edges.push(Edge { to, from }));
        }
        let edges = sorted(order.len(), &edges);
        (Self { tree: Tree { nodes, links: Dominators::new(order.len(), &edges) }, order }, edges)
    }

    /// How many blocks the function has ever had.
    pub(super) fn blocks(&self) -> usize {
        self.tree.nodes.values().len()
    }

    /// The block just above `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        let node = self.tree.nodes[block].filter(|&node| node != 0)?;
        Some(self.order[self.tree.links.parent(node) as usize])
    }

    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.tree.is_above(a, b)
    }

    /// The deepest block that dominates both.
    #[inline]
    pub fn common(&self, a: Block, b: Block) -> Option<Block> {
        if a == b {
            return Some(a);
        }
        let (a, b) = (self.tree.nodes[a]?, self.tree.nodes[b]?);
        let (mut above, below) = (a.min(b), a.max(b));
        while !self.tree.links.dominates(above, below) {
            above = self.tree.links.parent(above);
        }
        Some(self.order[above as usize])
    }
}

/// The same against the edges, from a node 0 that follows every return.
pub(crate) struct PostDominance(Tree);

impl PostDominance {
    pub fn new(func: &Function, sources: &Sources) -> Self {
        let ends: Vec<_> = func.layout.blocks().filter(|&it| exits(func, it).is_empty()).collect();
        let (mut order, mut stack) = (Vec::with_capacity(func.dfg.num_blocks()), Vec::new());
        let mut is_seen = SecondaryMap::<Block, bool>::new();
        is_seen.resize(func.dfg.num_blocks());
        for &end in &ends {
            stack.push((end, sources.of(end).iter()));
            while let Some((block, rest)) = stack.last_mut() {
                match rest.find(|from| !std::mem::replace(&mut is_seen[from.block], true)) {
                    Some(from) => stack.push((from.block, sources.of(from.block).iter())),
                    None => {
                        order.push(*block);
                        stack.pop();
                    }
                }
            }
        }
        order.reverse();
        let (nodes, mut edges) = (number(func, &order, 1), Vec::with_capacity(2 * order.len()));
        edges.extend(ends.into_iter().filter_map(|end| Some(Edge { to: nodes[end]?, from: 0 })));
        for (from, &block) in (1..).zip(&order) {
            let earlier = sources.of(block).iter().filter_map(|source| nodes[source.block]);
            earlier.for_each(|to| edges.push(Edge { to, from }));
        }
        let edges = sorted(order.len() + 1, &edges);
        Self(Tree { nodes, links: Dominators::new(order.len() + 1, &edges) })
    }

    /// Whether every way from `b` to the end is through `a`.
    pub fn follows(&self, a: Block, b: Block) -> bool {
        self.0.is_above(a, b)
    }
}

fn number(func: &Function, order: &[Block], first: u32) -> SecondaryMap<Block, Option<u32>> {
    let mut nodes = SecondaryMap::new();
    nodes.resize(func.dfg.num_blocks());
    (first..).zip(order).for_each(|(node, &block)| nodes[block] = Some(node));
    nodes
}
