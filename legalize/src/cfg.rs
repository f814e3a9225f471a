//! Small questions about control flow.

use cranelift_codegen::ir::{
    Block, BlockCall, Function, Inst, InstructionData, Opcode, Value, ValueDef,
};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

use crate::editor::Values;

pub(crate) use genlift_dialect::edges::{edges, exits, successors, target};

/// The reachable blocks, each after its dominators.
pub(crate) fn reverse_postorder(func: &Function) -> Vec<Block> {
    let mut order = Vec::with_capacity(func.dfg.num_blocks());
    let mut is_seen: SmallVec<[bool; 256]> = SmallVec::from_elem(false, func.dfg.num_blocks());
    let Some(mut block) = func.layout.entry_block() else { return order };
    let (is_seen, mut stack) = (is_seen.as_mut_slice(), SmallVec::<[_; 64]>::new());
    let mut edges = exits(func, block).iter();
    is_seen[block.index()] = true;
    loop {
        let mut targets = edges.by_ref().map(|&edge| target(func, edge));
        if let Some(next) = targets.find(|to| !std::mem::replace(&mut is_seen[to.index()], true)) {
            stack.push((block, edges));
            (block, edges) = (next, exits(func, next).iter());
            continue;
        }
        order.push(block);
        let Some(earlier) = stack.pop() else { break };
        (block, edges) = earlier;
    }
    order.reverse();
    order
}

pub(crate) fn edge_args(func: &Function, edge: BlockCall) -> Values {
    let mut args = Values::new();
    edge.args(&func.dfg.value_lists)
        .filter_map(|arg| arg.as_value())
        .for_each(|arg| args.push(arg));
    args
}

/// Replaces each edge of `inst` by what `change` makes of it.
pub(crate) fn map_edges(
    func: &mut Function,
    inst: Inst,
    mut change: impl FnMut(&mut Function, BlockCall) -> BlockCall,
) {
    for index in 0..edges(func, inst).len() {
        let edge = change(func, edges(func, inst)[index]);
        set_edge(func, inst, index, edge);
    }
}

pub(crate) fn set_edge(func: &mut Function, branch: Inst, side: usize, edge: BlockCall) {
    let dfg = &mut func.dfg;
    dfg.insts[branch].branch_destination_mut(&mut dfg.jump_tables, &mut dfg.exception_tables)
        [side] = edge;
}

/// A new edge to `block`.
pub(crate) fn new_edge(func: &mut Function, block: Block, args: &[Value]) -> BlockCall {
    func.dfg.block_call(block, &crate::editor::block_args(args))
}

/// The block that defines `value`.
#[inline]
pub(crate) fn block_of(func: &Function, value: Value) -> Option<Block> {
    match func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => func.layout.inst_block(inst),
        ValueDef::Param(block, _) => Some(block),
        ValueDef::Union(..) => None,
    }
}

/// The parameters of `block`, and then the results of its instructions.
pub(crate) fn defined_in(func: &Function, block: Block) -> Values {
    let results = func.layout.block_insts(block).flat_map(|inst| func.dfg.inst_results(inst));
    func.dfg.block_params(block).iter().chain(results).copied().collect()
}

/// Makes the terminator `branch` a jump along `edge`.
pub(crate) fn jump_instead(func: &mut Function, branch: Inst, edge: BlockCall) {
    func.dfg.insts[branch] = InstructionData::Jump { opcode: Opcode::Jump, destination: edge };
}

/// `false` is certain: every edge goes forward in the layout.
pub(crate) fn may_loop(func: &Function) -> bool {
    let mut is_seen: SmallVec<[bool; 256]> = SmallVec::from_elem(false, func.dfg.num_blocks());
    let is_seen = is_seen.as_mut_slice();
    func.layout.blocks().any(|block| {
        is_seen[block.index()] = true;
        successors(func, block).any(|to| is_seen[to.index()])
    })
}

/// The arguments that each block parameter gets, as they were when this was made.
pub(crate) struct Incoming {
    blocks: Vec<Arrivals>,
    /// Parameter after parameter, with one for each edge.
    args: Vec<Value>,
}

#[derive(Clone, Copy, Default)]
struct Arrivals {
    start: u32,
    edges: u32,
    filled: u32,
}

impl Incoming {
    /// Of the edges that leave `sources`.
    pub fn new(func: &Function, sources: impl Iterator<Item = Block>) -> Self {
        let (lists, mut total) = (&func.dfg.value_lists, 0);
        let mut edges = SmallVec::<[BlockCall; 32]>::new();
        for &edge in sources.flat_map(|from| exits(func, from)) {
            if edge.len(lists) > 0 {
                edges.push(edge);
            }
        }
        let count = if edges.is_empty() { 0 } else { func.dfg.num_blocks() };
        let mut blocks = vec![Arrivals::default(); count];
        edges.iter().for_each(|&edge| blocks[target(func, edge).index()].edges += 1);
        let mut args = vec![Value::new(0); edges.iter().map(|edge| edge.len(lists)).sum()];
        for edge in edges {
            let Arrivals { start, edges, filled } = &mut blocks[target(func, edge).index()];
            if *filled == 0 {
                (*start, total) = (total, total + *edges * edge.len(lists) as u32);
            }
            for (index, arg) in (0..).zip(edge.args(lists).filter_map(|arg| arg.as_value())) {
                args[(*start + index * *edges + *filled) as usize] = arg;
            }
            *filled += 1;
        }
        Self { blocks, args }
    }

    pub fn is_empty(&self) -> bool {
        self.args.is_empty()
    }

    /// What parameter `index` of `block` gets.
    pub fn of(&self, block: Block, index: usize) -> &[Value] {
        let Arrivals { start, edges, .. } =
            self.blocks.get(block.index()).copied().unwrap_or_default();
        &self.args[start as usize + index * edges as usize..][..edges as usize]
    }
}
