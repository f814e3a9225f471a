//! Dominators and natural loops, with a block before each loop to hoist into.

use crate::cfg::{edge_args, exits, map_edges, new_edge, target};
use crate::editor::Values;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::dominator_tree::DominatorTree;
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{Block, Function, InstBuilder, Opcode};
use cranelift_codegen::loop_analysis::{Loop, LoopAnalysis};

pub(crate) struct Flow {
    pub cfg: ControlFlowGraph,
    pub domtree: DominatorTree,
    pub loops: LoopAnalysis,
}

impl Flow {
    pub fn new(func: &mut Function) -> Self {
        let flow = Self::analyse(func);
        let mut added = false;
        for lp in flow.loops.loops() {
            added |= flow.add_preheader(func, lp);
        }
        if added { Self::analyse(func) } else { flow }
    }

    /// Leaves the function as it is, so a loop may have no block of its own before it.
    pub fn analyse(func: &Function) -> Self {
        let cfg = ControlFlowGraph::with_function(func);
        let domtree = DominatorTree::with_function(func, &cfg);
        let mut loops = LoopAnalysis::new();
        loops.compute(func, &cfg, &domtree);
        Self { cfg, domtree, loops }
    }

    fn add_preheader(&self, func: &mut Function, lp: Loop) -> bool {
        let header = self.loops.loop_header(lp);
        let outside =
            self.cfg.pred_iter(header).filter(|from| !self.loops.is_in_loop(from.block, lp));
        let entries: Vec<_> = outside.collect();
        if matches!(entries[..], [ref only] if exits(func, only.block).len() == 1) {
            return false;
        }
        let preheader = func.dfg.make_block();
        func.layout.insert_block(preheader, header);
        let mut args = Values::new();
        let single = matches!(entries[..], [ref only] if exits(func, only.block).iter().filter(|&&edge| target(func, edge) == header).count() == 1);
        if !single {
            for ty in func.dfg.block_param_types(header).collect::<Vec<_>>() {
                args.push(func.dfg.append_block_param(preheader, ty));
            }
        }
        for entry in entries {
            map_edges(func, entry.inst, |func, edge| {
                if target(func, edge) != header {
                    return edge;
                }
                let mut passed = edge_args(func, edge);
                if single {
                    std::mem::swap(&mut args, &mut passed);
                }
                new_edge(func, preheader, &passed)
            });
        }
        let destination = new_edge(func, header, &args);
        FuncCursor::new(func).at_bottom(preheader).ins().Jump(
            Opcode::Jump,
            Default::default(),
            destination,
        );
        true
    }

    /// The block that runs just before `lp` is entered.
    pub fn preheader(&self, lp: Loop) -> Option<Block> {
        self.domtree.idom(self.loops.loop_header(lp))
    }

    /// The loops around `block`, innermost first.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.loops.innermost_loop(block), |&lp| self.loops.loop_parent(lp))
    }

    pub fn common_dominator(&self, a: Block, b: Block) -> Option<Block> {
        let mut dominators = std::iter::successors(Some(a), |&block| self.domtree.idom(block));
        dominators.find(|&block| self.domtree.block_dominates(block, b))
    }
}
