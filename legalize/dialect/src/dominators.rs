//! The dominators of any graph, for the front end and the passes. It is no part of the public interface.

use smallvec::SmallVec;
use std::ops::Range;

/// Nodes are numbers, in reverse postorder. Edges sort by their targets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: u32,
    pub from: u32,
}

/// Sorts edges that are in the order of their sources, among `count` nodes.
pub fn sorted(count: usize, edges: &[Edge]) -> Vec<Edge> {
    counting_sort(edges, count, |edge| edge.to as usize)
}

/// A stable sort in linear time, for keys below `count`.
#[inline]
pub fn counting_sort<T: Copy>(items: &[T], count: usize, key: impl Fn(T) -> usize) -> Vec<T> {
    let mut places = SmallVec::<[u32; 64]>::from_elem(0, count + 1);
    let (places, mut sorted) = (places.as_mut_slice(), items.to_vec());
    items.iter().for_each(|&item| places[key(item) + 1] += 1);
    (1..count).for_each(|key| places[key] += places[key - 1]);
    for &item in items {
        let place = &mut places[key(item)];
        sorted[*place as usize] = item;
        *place += 1;
    }
    sorted
}

#[derive(Clone, Default)]
struct Node {
    parent: u32,
    /// The interval that its subtree takes in a pre-order of the tree.
    subtree: Range<u32>,
    /// Where the next child's starts.
    next: u32,
    /// The latest search that has climbed past it.
    search: u64,
}

#[derive(Default)]
pub struct Dominators {
    nodes: Vec<Node>,
    searches: u64,
    /// Every cycle has one way in.
    pub is_reducible: bool,
}

impl Dominators {
    /// Cooper, Harvey and Kennedy's iteration, on sorted `edges`. Without irreducible cycles, one
    /// pass over the forward edges does.
    pub fn new(count: usize, edges: &[Edge]) -> Self {
        let mut this =
            Self { nodes: vec![Node::default(); count], searches: 0, is_reducible: true };
        this.narrow(edges, |edge| edge.from < edge.to);
        this.number();
        if !edges.iter().all(|it| it.from < it.to || this.dominates(it.to, it.from)) {
            while this.narrow(edges, |_| true) {}
            this.number();
            this.is_reducible = false;
        }
        this
    }

    /// Answers whether any parent changed.
    fn narrow(&mut self, edges: &[Edge], counts: impl Fn(&&Edge) -> bool) -> bool {
        let mut changed = false;
        for edges in edges.chunk_by(|a, b| a.to == b.to).filter(|edges| edges[0].to != 0) {
            self.searches += 1;
            let sources = edges.iter().rev().filter(&counts).map(|edge| edge.from);
            let common = sources.reduce(|mut a, mut b| {
                while a != b {
                    let node = &mut self.nodes[a.max(b) as usize];
                    let is_known =
                        std::mem::replace(&mut node.search, self.searches) == self.searches;
                    match a > b {
                        true => a = node.parent,
                        // What this search has passed is below `a`, so no chain is climbed twice.
                        false if is_known => break,
                        false => b = node.parent,
                    }
                }
                a
            });
            let (parent, common) =
                (&mut self.nodes[edges[0].to as usize].parent, common.unwrap_or(0));
            changed |= std::mem::replace(parent, common) != common;
        }
        changed
    }

    fn number(&mut self) {
        let nodes = &mut self.nodes;
        nodes.iter_mut().for_each(|node| (node.subtree, node.next) = (0..1, 1));
        for node in (1..nodes.len()).rev() {
            let parent = nodes[node].parent as usize;
            nodes[parent].subtree.end += nodes[node].subtree.end;
        }
        for node in 1..nodes.len() {
            let (parent, size) = (nodes[node].parent as usize, nodes[node].subtree.end);
            let start = nodes[parent].next;
            nodes[parent].next += size;
            (nodes[node].subtree, nodes[node].next) = (start..start + size, start + 1);
        }
    }

    /// The first node is its own.
    #[inline]
    pub fn parent(&self, node: u32) -> u32 {
        self.nodes[node as usize].parent
    }

    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        self.nodes[a as usize].subtree.contains(&self.nodes[b as usize].subtree.start)
    }
}

#[test]
fn a_second_way_into_a_cycle_leaves_its_nodes_to_the_fork() {
    let of = |pairs: &[(u32, u32)]| {
        let mut edges: Vec<_> = pairs.iter().map(|&(from, to)| Edge { to, from }).collect();
        edges.sort();
        let tree = Dominators::new(5, &edges);
        ([1, 2, 3, 4].map(|node| tree.parent(node)), tree.dominates(1, 4), tree.is_reducible)
    };
    assert_eq!(of(&[(0, 1), (1, 2), (2, 3), (3, 2), (3, 4)]), ([0, 1, 2, 3], true, true));
    assert_eq!(of(&[(0, 1), (1, 2), (2, 3), (3, 2), (2, 4), (0, 3)]), ([0, 0, 0, 2], false, false));
}
