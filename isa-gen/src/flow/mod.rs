//! The order in which a thread meets the blocks.
//!
//! `goto` and `join` keep an instruction pointer for each lane, and the thread runs the lowest. So
//! any graph works if its blocks are in reverse postorder, with each loop contiguous and closed by
//! one latch at its end. All lanes in a loop are then in the same iteration.

mod forest;
mod regions;

pub(crate) use regions::Regions;

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, BlockArg, BlockCall, Function, InstBuilder, Opcode};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use forest::{Blocks, Forest};
use genlift_dialect::edges::{exits, successors};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Loop(u32);
entity_impl!(Loop);

pub(crate) struct LoopData {
    /// The positions of its blocks. The first is the header, and the last the latch.
    pub blocks: Range<usize>,
    pub parent: Option<Loop>,
    /// It, or a loop around it, has more than one way in, so lanes can be in different iterations.
    pub irreducible: bool,
    depth: u32,
}

/// A function's blocks in layout order. A block is known by its position in it.
pub(crate) struct Flow {
    pub order: Vec<Block>,
    positions: SecondaryMap<Block, u32>,
    loops: PrimaryMap<Loop, LoopData>,
    innermost: Vec<Option<Loop>>,
}

impl Flow {
    /// Gives `func` one exit, each loop a preheader and a latch, and each edge that may need moves
    /// a block for them. Then only jumps have arguments.
    pub fn normalize(func: &mut Function) -> Self {
        let exit = merge_returns(func);
        split_edges(func);
        let (forest, blocks) = (Forest::new(func), func.dfg.num_blocks());
        for &header in forest.reverse_postorder.iter().filter(|&&block| forest.is_header(block)) {
            let node = &forest.nodes[header];
            if node.entries.len() > 1 {
                funnel(func, &node.entries, header);
            }
            if node.back_edges.len() > 1 {
                funnel(func, &node.back_edges, header);
            }
        }
        // Most functions need no funnel, and their forest still holds.
        let forest = if func.dfg.num_blocks() == blocks { forest } else { Forest::new(func) };
        Self::lay_out(&forest, exit)
    }

    fn lay_out(forest: &Forest, exit: Option<Block>) -> Self {
        let blocks = &forest.reverse_postorder;
        let mut sizes = SecondaryMap::<Block, usize>::with_default(1);
        for &block in blocks.iter().rev() {
            if let Some(header) = forest.nodes[block].parent {
                sizes[header] += sizes[block];
            }
        }
        let mut flow = Self {
            order: blocks.clone(),
            positions: SecondaryMap::new(),
            loops: PrimaryMap::new(),
            innermost: vec![None; blocks.len()],
        };
        // For each header, its loop and the next free position in it.
        let mut open = SecondaryMap::<Block, (Option<Loop>, usize)>::new();
        let mut outermost = (None, 0);
        let (last, others): (Vec<Block>, Vec<Block>) =
            blocks.iter().partition(|&&block| Some(block) == exit);
        for block in others.into_iter().chain(last) {
            let node = &forest.nodes[block];
            let around = node.parent.map_or(&mut outermost, |header| &mut open[header]);
            let (mut innermost, position) = *around;
            around.1 += sizes[block];
            if forest.is_header(block) {
                let irreducible =
                    node.irreducible || innermost.is_some_and(|lp| flow.loops[lp].irreducible);
                let blocks = position..position + sizes[block];
                let depth = 1 + innermost.map_or(0, |lp| flow.loops[lp].depth);
                let data = LoopData { blocks, parent: innermost, irreducible, depth };
                innermost = Some(flow.loops.push(data));
                open[block] = (innermost, position + 1);
            }
            flow.order[position] = block;
            flow.positions[block] = position as u32;
            flow.innermost[position] = innermost;
        }
        flow
    }

    pub fn position(&self, block: Block) -> usize {
        self.positions[block] as usize
    }

    pub fn innermost(&self, position: usize) -> Option<&LoopData> {
        self.innermost[position].map(|lp| &self.loops[lp])
    }

    pub fn has_loops(&self) -> bool {
        !self.loops.is_empty()
    }

    /// How many loops hold the block at `position`.
    pub fn depth(&self, position: usize) -> u32 {
        self.innermost(position).map_or(0, |lp| lp.depth)
    }

    /// How often the block at `position` is taken to run.
    pub fn weight(&self, position: usize) -> u64 {
        const TRIPS: u64 = 8;
        const DEEPEST: u32 = 6;
        TRIPS.pow(self.depth(position).min(DEEPEST))
    }

    /// The outermost loop that holds the block at `inside` but not the one at `outside`.
    pub fn outermost_without(&self, inside: usize, outside: usize) -> Option<&LoopData> {
        let around =
            std::iter::successors(self.innermost(inside), |lp| Some(&self.loops[lp.parent?]));
        around.take_while(|lp| !lp.blocks.contains(&outside)).last()
    }
}

fn new_block(func: &mut Function) -> Block {
    let block = func.dfg.make_block();
    func.layout.append_block(block);
    block
}

fn jump(func: &mut Function, from: Block, edge: BlockCall) {
    FuncCursor::new(func).at_bottom(from).ins().Jump(Opcode::Jump, Default::default(), edge);
}

fn set_exit(func: &mut Function, block: Block, index: usize, edge: BlockCall) {
    if let Some(inst) = func.layout.last_inst(block) {
        let dfg = &mut func.dfg;
        dfg.insts[inst].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
            [index] = edge;
    }
}

fn merge_returns(func: &mut Function) -> Option<Block> {
    let returning = |block| {
        func.layout.last_inst(block).filter(|&inst| func.dfg.insts[inst].opcode() == Opcode::Return)
    };
    let returns: Vec<_> = func.layout.blocks().filter_map(returning).collect();
    if returns.len() <= 1 {
        return func.layout.inst_block(*returns.first()?);
    }
    let exit = new_block(func);
    FuncCursor::new(func).at_bottom(exit).ins().return_(&[]);
    for inst in returns {
        func.replace(inst).jump(exit, &[]);
    }
    Some(exit)
}

/// Sends the edges from `sources` to `header` through one new block.
fn funnel(func: &mut Function, sources: &Blocks, header: Block) {
    let funnel = new_block(func);
    let types: Vec<_> = func.dfg.block_param_types(header).collect();
    let params: Vec<BlockArg> =
        types.into_iter().map(|ty| func.dfg.append_block_param(funnel, ty).into()).collect();
    for &source in sources {
        for mut edge in SmallVec::<[BlockCall; 2]>::from(exits(func, source)) {
            if edge.block(&func.dfg.value_lists) == header {
                edge.set_block(funnel, &mut func.dfg.value_lists);
            }
        }
    }
    let onward = func.dfg.block_call(header, &params);
    jump(func, funnel, onward);
}

fn split_edges(func: &mut Function) {
    let blocks: Vec<_> = func.layout.blocks().collect();
    let mut edges_to = SecondaryMap::<Block, u32>::new();
    blocks.iter().flat_map(|&block| successors(func, block)).for_each(|to| edges_to[to] += 1);
    for block in blocks {
        let &[yes, no] = exits(func, block) else { continue };
        for (index, edge) in [yes, no].into_iter().enumerate() {
            let to = edge.block(&func.dfg.value_lists);
            if edges_to[to] > 1 || func.dfg.num_block_params(to) > 0 {
                let between = new_block(func);
                jump(func, between, edge);
                let shortened = func.dfg.block_call(between, &[]);
                set_exit(func, block, index, shortened);
            }
        }
    }
}
