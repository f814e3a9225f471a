//! Natural loops: a header, and the blocks that it dominates and that lead back to it.

use cranelift_codegen::ir::Block;
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use genlift_dialect::dominators::Edge;

use super::Dominance;

/// They are numbered in the order of their headers, so each after those around it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Loop(u32);
entity_impl!(Loop);

struct Data {
    header: Block,
    parent: PackedOption<Loop>,
    depth: usize,
}

#[derive(Default)]
pub(crate) struct Loops {
    loops: PrimaryMap<Loop, Data>,
    innermost: SecondaryMap<Block, PackedOption<Loop>>,
}

impl Loops {
    pub(super) fn new(dominance: &Dominance, edges: &[Edge]) -> Self {
        let block = |node: u32| dominance.order[node as usize];
        let is_back =
            |it: &&Edge| it.from >= it.to && dominance.dominates(block(it.to), block(it.from));
        let back: Vec<Edge> = edges.iter().filter(is_back).copied().collect();
        let mut this = Self::default();
        if back.is_empty() {
            return this;
        }
        this.innermost.resize(dominance.blocks());
        let latches: Vec<_> = back.chunk_by(|a, b| a.to == b.to).collect();
        for header in latches.iter().map(|edges| block(edges[0].to)) {
            this.innermost[header] =
                this.loops.push(Data { header, parent: None.into(), depth: 1 }).into();
        }
        let mut sources = vec![&[][..]; dominance.order.len()];
        edges.chunk_by(|a, b| a.to == b.to).for_each(|edges| sources[edges[0].to as usize] = edges);
        // Inner loops first. Each node then stands for the outermost header so far that it is under.
        let (mut absorbed_by, mut work): (Vec<u32>, _) =
            ((0..sources.len() as u32).collect(), Vec::with_capacity(edges.len()));
        for (lp, latches) in this.loops.keys().zip(latches).rev() {
            work.extend(latches.iter().map(|edge| edge.from));
            while let Some(mut node) = work.pop() {
                while absorbed_by[node as usize] != node {
                    let outer = absorbed_by[node as usize];
                    (absorbed_by[node as usize], node) = (absorbed_by[outer as usize], outer);
                }
                if node != latches[0].to {
                    absorbed_by[node as usize] = latches[0].to;
                    match this.innermost[block(node)].expand() {
                        Some(inner) => this.loops[inner].parent = lp.into(),
                        None => this.innermost[block(node)] = lp.into(),
                    }
                    work.extend(sources[node as usize].iter().map(|edge| edge.from));
                }
            }
        }
        for lp in this.loops.keys() {
            this.loops[lp].depth += this.parent(lp).map_or(0, |parent| this.loops[parent].depth);
        }
        this
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    pub fn header(&self, lp: Loop) -> Block {
        self.loops[lp].header
    }

    pub fn parent(&self, lp: Loop) -> Option<Loop> {
        self.loops[lp].parent.expand()
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].expand()
    }

    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&lp| self.header(lp) == block)
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> usize {
        self.innermost(block).map_or(0, |lp| self.loops[lp].depth)
    }

    /// The loops that hold `block`, innermost first.
    #[inline]
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.innermost(block), |&lp| self.parent(lp))
    }

    #[inline]
    pub fn is_in_loop(&self, block: Block, lp: Loop) -> bool {
        self.around(block).find(|&own| own <= lp) == Some(lp)
    }
}
