//! Dominators and natural loops, with a block before each loop to hoist into.
//!
//! Cranelift has these analyses too, on B-trees that are made to be updated. The passes start afresh
//! many times for each kernel, and flat tables are quicker to build.

mod dominance;
mod loops;
mod sources;

pub(crate) use dominance::{Dominance, PostDominance};
pub(crate) use loops::{Loop, Loops};
pub(crate) use sources::{Source, Sources};

use crate::cfg::{edge_args, exits, map_edges, new_edge, target};
use crate::editor::Values;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Block, Function, InstBuilder, Opcode};
use smallvec::SmallVec;

pub(crate) struct Flow {
    pub dominance: Dominance,
    pub loops: Loops,
}

impl Flow {
    pub fn new(func: &mut Function) -> Self {
        let (dominance, edges) = Dominance::new(func);
        let flow = Self { loops: Loops::new(&dominance, &edges), dominance };
        let (order, mut added) = (&flow.dominance.order, false);
        for edges in edges.chunk_by(|a, b| a.to == b.to) {
            let Some(lp) = flow.loops.headed_by(order[edges[0].to as usize]) else { continue };
            let sources = edges.iter().map(|edge| order[edge.from as usize]);
            let entries: SmallVec<[_; 2]> =
                sources.filter(|&it| !flow.loops.is_in_loop(it, lp)).collect();
            if !matches!(entries[..], [only] if exits(func, only).len() == 1) {
                add_preheader(func, flow.loops.header(lp), &entries);
                added = true;
            }
        }
        if added { Self::analyse(func) } else { flow }
    }

    /// Leaves the function as it is, so a loop may have no block of its own before it.
    pub fn analyse(func: &Function) -> Self {
        let (dominance, edges) = Dominance::new(func);
        Self { loops: Loops::new(&dominance, &edges), dominance }
    }

    /// The block that runs just before `lp` is entered.
    pub fn preheader(&self, lp: Loop) -> Option<Block> {
        self.dominance.parent(self.loops.header(lp))
    }
}

/// `entries` has the source of each edge into the loop.
fn add_preheader(func: &mut Function, header: Block, entries: &[Block]) {
    let preheader = func.dfg.make_block();
    func.layout.insert_block(preheader, header);
    let mut args = Values::new();
    let single = entries.len() == 1;
    if !single {
        for ty in func.dfg.block_param_types(header).collect::<Vec<_>>() {
            args.push(func.dfg.append_block_param(preheader, ty));
        }
    }
    for &entry in entries {
        let Some(branch) = func.layout.last_inst(entry) else { continue };
        map_edges(func, branch, |func, edge| {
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
}
