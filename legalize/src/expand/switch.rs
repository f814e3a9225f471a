//! `br_table` as comparisons.

use crate::editor::Editor;
use cranelift_codegen::ir::{BlockCall, InstructionData};
use genlift_dialect::Body;
use genlift_dialect::build::switch::{Destination, Run, branch_among};

pub(crate) fn expand_switches(body: &mut Body) {
    if body.func.dfg.jump_tables.is_empty() {
        return;
    }
    for block in body.func.layout.blocks().collect::<Vec<_>>() {
        let Some(inst) = body.func.layout.last_inst(block) else { continue };
        let dfg = &body.func.dfg;
        let InstructionData::BranchTable { arg, table, .. } = dfg.insts[inst] else { continue };
        let (table, lists) = (&dfg.jump_tables[table], &dfg.value_lists);
        let edges = table.as_slice().iter().copied().chain([table.default_block()]);
        let run = |(first, edge): (u64, BlockCall)| Run {
            first,
            to: Destination { block: edge.block(lists), args: edge.args(lists).collect() },
        };
        let runs = (0..).zip(edges).map(run).collect();
        body.func.layout.remove_inst(inst);
        let e = Editor::new(body);
        e.switch_to(block);
        branch_among(&e, arg, runs);
    }
}
