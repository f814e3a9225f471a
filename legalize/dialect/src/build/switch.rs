//! A switch as a binary search: lanes branch one way or the other, never through a table.

use super::Build;
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, Value};
use smallvec::SmallVec;

#[derive(Clone, PartialEq)]
pub struct Destination {
    pub block: Block,
    pub args: SmallVec<[BlockArg; 2]>,
}

impl From<Block> for Destination {
    fn from(block: Block) -> Self {
        Self { block, args: SmallVec::new() }
    }
}

/// The selectors from `first` up to the next run's all go to one place.
pub struct Run {
    pub first: u64,
    pub to: Destination,
}

/// Ends the block at hand with the branches that find `selector` among `runs`, which are in order
/// and start at 0. The blocks of the search follow it in the layout.
pub fn branch_among(b: &impl Build, selector: Value, mut runs: Vec<Run>) {
    runs.dedup_by(|next, run| next.to == run.to);
    search(b, selector, &runs);
}

/// Each level halves the runs.
fn search(b: &impl Build, selector: Value, runs: &[Run]) {
    let (condition, sides) = match runs {
        [] => return,
        [Run { to, .. }] => return b.at_cursor(|at, _| _ = at.ins().jump(to.block, &to.args)),
        [below, one, above] if below.to == above.to && above.first - one.first == 1 => {
            (b.eq(selector, one.first as i64), [&runs[1..2], &runs[..1]])
        }
        _ => {
            let (low, high) = runs.split_at(runs.len() / 2);
            (b.ult(selector, high[0].first as i64), [low, high])
        }
    };
    let [yes, no] = sides.map(|side| match side {
        [run] => run.to.clone(),
        _ => b.at_cursor(|at, _| at.func.dfg.make_block().into()),
    });
    b.at_cursor(|at, _| at.ins().brif(condition, yes.block, &yes.args, no.block, &no.args));
    for (side, block) in sides.into_iter().zip([yes.block, no.block]) {
        if side.len() > 1 {
            b.at_cursor(|at, _| at.insert_block(block));
            search(b, selector, side);
        }
    }
}
