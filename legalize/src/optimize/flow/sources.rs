//! The branches that lead to each block.

use crate::cfg::{edges, target};
use cranelift_codegen::ir::{Block, Function, Inst};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

/// A branch, and the block that it ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Source {
    pub block: Block,
    pub inst: Inst,
}

/// By block. A `SecondaryMap` would clone its empty list for each, which is slow.
pub(crate) struct Sources(Vec<SmallVec<[Source; 2]>>);

impl Sources {
    pub fn new(func: &Function) -> Self {
        let mut this = Self(Vec::new());
        this.0.resize_with(func.dfg.num_blocks(), SmallVec::new);
        func.layout.blocks().for_each(|block| this.add(func, block));
        this
    }

    /// Each once, however many of its edges lead there.
    pub fn of(&self, block: Block) -> &[Source] {
        self.0.get(block.index()).map_or(&[], |sources| sources)
    }

    /// Notes the edges of a new block.
    #[inline]
    pub fn add(&mut self, func: &Function, block: Block) {
        let Some(inst) = func.layout.last_inst(block) else { return };
        edges(func, inst)
            .iter()
            .for_each(|&edge| self.add_edge(Source { block, inst }, target(func, edge)));
    }

    #[inline]
    pub fn add_edge(&mut self, source: Source, to: Block) {
        if self.0.len() <= to.index() {
            self.0.resize_with(to.index() + 1, SmallVec::new);
        }
        let sources = &mut self.0[to.index()];
        if sources.last() != Some(&source) {
            sources.push(source);
        }
    }

    /// Forgets the branches that no longer lead to `block`.
    pub fn refresh(&mut self, func: &Function, block: Block) {
        self.0[block.index()]
            .retain(|from| edges(func, from.inst).iter().any(|&it| target(func, it) == block));
    }
}
