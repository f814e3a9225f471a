//! Finds every cycle of a function, irreducible ones too, as a forest of nested loops.

use cranelift_codegen::ir::{Block, Function};
use cranelift_entity::SecondaryMap;
use genlift_dialect::edges::successors;
use smallvec::SmallVec;

pub(super) type Blocks = SmallVec<[Block; 2]>;

#[derive(Clone, Default)]
pub(super) struct Node {
    /// The preorder numbers of this block and its descendants in the depth-first tree.
    subtree: std::ops::Range<u32>,
    /// The sources of edges that close a cycle here, once for each edge. A header has some.
    pub back_edges: Blocks,
    /// The sources of the other edges.
    pub entries: Blocks,
    /// The header of the innermost loop around this block, other than its own.
    pub parent: Option<Block>,
    /// For a header: its loop can be entered elsewhere too.
    pub irreducible: bool,
}

pub(super) struct Forest {
    pub nodes: SecondaryMap<Block, Node>,
    pub reverse_postorder: Vec<Block>,
}

impl Forest {
    pub fn new(func: &Function) -> Self {
        let mut forest = Self { nodes: SecondaryMap::new(), reverse_postorder: Vec::new() };
        forest.nodes.resize(func.dfg.num_blocks());
        let preorder = forest.search(func);
        for &block in &preorder {
            for to in successors(func, block) {
                match forest.is_ancestor(to, block) {
                    true => forest.nodes[to].back_edges.push(block),
                    false => forest.nodes[to].entries.push(block),
                }
            }
        }
        forest.collapse_loops(&preorder);
        forest
    }

    pub fn is_header(&self, block: Block) -> bool {
        !self.nodes[block].back_edges.is_empty()
    }

    fn is_ancestor(&self, ancestor: Block, block: Block) -> bool {
        self.nodes[ancestor].subtree.contains(&self.nodes[block].subtree.start)
    }

    fn search(&mut self, func: &Function) -> Vec<Block> {
        let mut preorder = Vec::with_capacity(func.dfg.num_blocks());
        let mut stack = Vec::with_capacity(func.dfg.num_blocks());
        self.reverse_postorder.reserve(func.dfg.num_blocks());
        let mut next = func.layout.entry_block();
        loop {
            if let Some(block) = next.filter(|&block| self.nodes[block].subtree.is_empty()) {
                self.nodes[block].subtree = preorder.len() as u32..u32::MAX;
                preorder.push(block);
                stack.push((block, successors(func, block)));
            }
            let Some((block, remaining)) = stack.last_mut() else { break };
            // The last successor is searched first, so that the first comes first in the layout.
            next = remaining.next_back();
            if next.is_none() {
                self.nodes[*block].subtree.end = preorder.len() as u32;
                self.reverse_postorder.push(*block);
                stack.pop();
            }
        }
        self.reverse_postorder.reverse();
        preorder
    }

    /// Havlak's algorithm: innermost first, a loop is what reaches its back edges from within the
    /// header's subtree, and then stands as one node.
    fn collapse_loops(&mut self, preorder: &[Block]) {
        let mut collapsed = SecondaryMap::<Block, Option<Block>>::new();
        let mut side_entries = SecondaryMap::<Block, Blocks>::new();
        for &header in preorder.iter().rev() {
            let mut work = self.nodes[header].back_edges.to_vec();
            while let Some(block) = work.pop() {
                let member = representative(&mut collapsed, block);
                if !self.is_ancestor(header, member) {
                    self.nodes[header].irreducible = true;
                    side_entries[header].push(member);
                } else if member != header {
                    collapsed[member] = Some(header);
                    self.nodes[member].parent = Some(header);
                    work.extend(&self.nodes[member].entries);
                    work.extend(std::mem::take(&mut side_entries[member]));
                }
            }
        }
    }
}

fn representative(collapsed: &mut SecondaryMap<Block, Option<Block>>, mut block: Block) -> Block {
    while let Some(outer) = collapsed[block] {
        collapsed[block] = collapsed[outer].or(Some(outer));
        block = outer;
    }
    block
}
