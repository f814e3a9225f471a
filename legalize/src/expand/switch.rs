//! `br_table` as a binary search: lanes branch one way or the other, never through a table.

use crate::editor::{Build, Editor, Values};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{Block, InstructionData, Value};
use genlift_dialect::Body;

/// The indices from `first` up to the next run's all go to one place.
struct Run {
    first: usize,
    block: Block,
    args: Values,
}

pub(crate) fn expand_switches(body: &mut Body) {
    if body.func.dfg.jump_tables.is_empty() {
        return;
    }
    for block in body.func.layout.blocks().collect::<Vec<_>>() {
        let Some(inst) = body.func.layout.last_inst(block) else { continue };
        let dfg = &body.func.dfg;
        let InstructionData::BranchTable { arg, table, .. } = dfg.insts[inst] else { continue };
        let table = &dfg.jump_tables[table];
        let targets = table.as_slice().iter().copied().chain([table.default_block()]);
        let mut runs: Vec<Run> = (targets.enumerate())
            .map(|(first, call)| Run {
                first,
                block: call.block(&dfg.value_lists),
                args: call.args(&dfg.value_lists).filter_map(|arg| arg.as_value()).collect(),
            })
            .collect();
        runs.dedup_by(|next, run| (next.block, &next.args) == (run.block, &run.args));
        body.func.layout.remove_inst(inst);
        search(&Editor::new(body), block, arg, &runs);
    }
}

/// Ends `block` with the branches that find `index` among `runs`. Each level halves them.
fn search(e: &Editor<'_>, block: Block, index: Value, runs: &[Run]) {
    e.switch_to(block);
    if let [run] = runs {
        return e.jump(run.block, &run.args);
    }
    let (low, high) = runs.split_at(runs.len() / 2);
    let [above, below] = [(); 2].map(|()| {
        e.with(|cursor| {
            let half = cursor.func.dfg.make_block();
            cursor.layout_mut().insert_block_after(half, block);
            half
        })
    });
    e.branch(e.ult(index, high[0].first as i64), (below, &[]), (above, &[]));
    search(e, below, index, low);
    search(e, above, index, high);
}
