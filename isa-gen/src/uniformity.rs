//! Which values are the same in every lane, and so are computed once, unmasked.
//!
//! A fused EU can run a block that none of this thread's lanes is in, and its unmasked instructions
//! with it. So a value stays uniform only where such a run cannot change what a lane later reads:
//! not through a merge of branches, and not past the end of the loop that defines it.

use crate::Error;
use crate::flow::Flow;
use cranelift_codegen::ir::{Function, Inst, Value, ValueDef};
use genlift_dialect::value_set::ValueSet;
use genlift_dialect::variance::{self, Causes};
use genlift_dialect::{Intrinsic, Kernel, constant_bits};

pub(crate) struct Uniformity {
    divergent: ValueSet,
    /// Uniform in their loop, and used after it through a per-lane copy.
    escaping: ValueSet,
    demotions: u8,
    /// One lane can load a vector from a 64-bit address.
    has_block_loads: bool,
}

impl Uniformity {
    pub fn analyze(kernel: &Kernel, flow: &Flow, has_block_loads: bool) -> Self {
        let (divergent, escaping) = (ValueSet::new(&kernel.body.func.dfg), ValueSet::default());
        let mut this = Self { divergent, escaping, demotions: 0, has_block_loads };
        this.propagate(kernel, flow);
        this
    }

    pub fn can_demote(&self) -> bool {
        self.demotions < 2
    }

    /// Makes `values` per-lane, or on a second call everything that can be.
    pub fn demote(&mut self, kernel: &Kernel, flow: &Flow, values: &[Value]) -> Result<(), Error> {
        self.demotions += 1;
        let func = &kernel.body.func;
        match self.demotions {
            1 => self.divergent.extend(values.iter().copied()),
            2 => self.divergent.extend(func.dfg.values().filter(|&value| !is_free(func, value))),
            _ => {
                return Err(Error::Internal("temporaries alone fill the uniform registers".into()));
            }
        }
        self.propagate(kernel, flow);
        Ok(())
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        !self.divergent.contains(value)
    }

    pub fn escapes(&self, value: Value) -> bool {
        self.escaping.contains(value) && self.is_uniform(value)
    }

    fn propagate(&mut self, kernel: &Kernel, flow: &Flow) {
        let Self { divergent, escaping, has_block_loads, .. } = self;
        let mut machine = Machine { kernel, flow, escaping, has_block_loads: *has_block_loads };
        variance::find(kernel, &flow.order, &mut machine, divergent);
    }
}

/// What the hardware adds to the dialect's own reasons for a value to vary.
struct Machine<'a> {
    kernel: &'a Kernel,
    flow: &'a Flow,
    escaping: &'a mut ValueSet,
    has_block_loads: bool,
}

impl Causes for Machine<'_> {
    fn keeps_lanes_together(&self, position: usize) -> bool {
        self.flow
            .innermost(position)
            .is_some_and(|lp| !lp.irreducible && lp.blocks.start == position)
    }

    fn varies_in(&mut self, value: Value, position: usize) -> bool {
        let escapes = self.flow.has_loops()
            && has_left_its_loop(&self.kernel.body.func, self.flow, value, position);
        self.escaping.extend(escapes.then_some(value));
        escapes
    }

    fn must_vary(&self, inst: Inst, position: usize) -> bool {
        if self.flow.innermost(position).is_some_and(|lp| lp.irreducible) {
            return true;
        }
        let Some(Intrinsic::Load(access)) = self.kernel.body.intrinsic(inst) else { return false };
        // One lane can load only whole, aligned dwords for the thread.
        let dfg = &self.kernel.body.func.dfg;
        let is_narrow = dfg.value_type(dfg.first_result(inst)).bytes() < 4 || access.align() < 4;
        let needs_block = dfg.inst_args(inst).len() > 1 && dfg.inst_results(inst).len() > 1;
        is_narrow || needs_block && !self.has_block_loads || access.volatile
    }
}

/// Whether the block at `position` is outside the loop that defines `value`.
pub(crate) fn has_left_its_loop(
    func: &Function,
    flow: &Flow,
    value: Value,
    position: usize,
) -> bool {
    let block = match func.dfg.value_def(value) {
        ValueDef::Result(inst, _) => func.layout.inst_block(inst),
        ValueDef::Param(block, _) => Some(block),
        ValueDef::Union(..) => None,
    };
    let around = block.and_then(|block| flow.innermost(flow.position(block)));
    around.is_some_and(|lp| !lp.blocks.contains(&position)) && !is_free(func, value)
}

/// Whether `value` is an immediate or part of the payload, and takes no register of its own.
fn is_free(func: &Function, value: Value) -> bool {
    match func.dfg.value_def(value) {
        ValueDef::Param(block, _) => func.layout.entry_block() == Some(block),
        _ => constant_bits(&func.dfg, value).is_some(),
    }
}
