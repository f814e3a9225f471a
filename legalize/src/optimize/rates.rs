//! How often a value changes: from lane to lane, and from trip to trip. The back end has the last
//! word on both, so this only steers.

use super::flow::{Flow, Loops};
use crate::cfg::{block_of, may_loop, reverse_postorder};
use crate::editor::Values;
use cranelift_codegen::ir::{Function, Value};
use genlift_dialect::value_set::ValueSet;
use genlift_dialect::variance::{self, Causes};
use genlift_dialect::{Builtin, Input, Kernel};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rate {
    /// Between the lanes of a thread.
    pub varies: bool,
    /// How many loops are around its definition.
    pub depth: u8,
}

impl Rate {
    pub fn join(self, other: Self) -> Self {
        Self { varies: self.varies || other.varies, depth: self.depth.max(other.depth) }
    }
}

pub(crate) struct Rates {
    varying: ValueSet,
    loops: Loops,
    local_ids: Values,
}

/// Whether each block of the order is a loop's head.
struct Heads(Vec<bool>);

impl Causes for Heads {
    fn keeps_lanes_together(&self, position: usize) -> bool {
        self.0[position]
    }
}

impl Rates {
    pub fn new(kernel: &Kernel) -> Self {
        let (func, dfg) = (&kernel.body.func, &kernel.body.func.dfg);
        let (order, loops) = match may_loop(func).then(|| Flow::analyse(func)) {
            Some(flow) => (flow.dominance.order, flow.loops),
            None => (reverse_postorder(func), Loops::default()),
        };
        let heads = order.iter().map(|&block| loops.headed_by(block).is_some()).collect();
        let mut varying = ValueSet::new(dfg);
        variance::find(kernel, &order, &mut Heads(heads), &mut varying);
        let inputs = order.iter().take(1).flat_map(|&entry| dfg.block_params(entry));
        let is_id = |(_, input): &(_, &Input)| matches!(input, Input::Builtin(Builtin::LocalId(_)));
        let local_ids =
            inputs.zip(&kernel.interface.inputs).filter(is_id).map(|it| *it.0).collect();
        Self { varying, loops, local_ids }
    }

    pub fn is_local_id(&self, value: Value) -> bool {
        self.local_ids.contains(&value)
    }

    pub fn of(&self, func: &Function, value: Value) -> Rate {
        let depth = block_of(func, value).map_or(0, |block| self.loops.depth(block) as u8);
        Rate { varies: self.varying.contains(value), depth }
    }
}
