//! Which values are the same in every lane, and so are computed once, unmasked.
//!
//! A fused EU can run a block that none of this thread's lanes is in, and its unmasked instructions
//! with it. So a value stays uniform only where such a run cannot change what a lane later reads:
//! not through a merge of branches, and not past the end of the loop that defines it.

use crate::Error;
use crate::flow::{Flow, exits};
use cranelift_codegen::ir::{Function, Inst, Value, ValueDef};
use cranelift_entity::EntitySet;
use genlift_dialect::{
    Builtin, Input, Intrinsic, Kernel, RayInput, Space, SubgroupOp, constant_bits,
};

pub(crate) struct Uniformity {
    divergent: EntitySet<Value>,
    /// Uniform in their loop, and used after it through a per-lane copy.
    escaping: EntitySet<Value>,
    demotions: u8,
    /// One lane can load a vector from a 64-bit address.
    has_block_loads: bool,
}

impl Uniformity {
    pub fn analyze(kernel: &Kernel, flow: &Flow, has_block_loads: bool) -> Self {
        let dfg = &kernel.body.func.dfg;
        let mut this = Self {
            divergent: EntitySet::new(),
            escaping: EntitySet::new(),
            demotions: 0,
            has_block_loads,
        };
        for (position, &block) in flow.order.iter().enumerate() {
            let params = dfg.block_params(block).iter().copied();
            if position == 0 {
                let per_lane = |input| {
                    matches!(
                        input,
                        &Input::Builtin(Builtin::LocalId(_) | Builtin::SubgroupLane)
                            | &Input::Ray(RayInput::StackId)
                    )
                };
                let inputs = params.zip(&kernel.interface.inputs);
                this.divergent
                    .extend(inputs.filter(|(_, input)| per_lane(input)).map(|(param, _)| param));
            } else if flow
                .innermost(position)
                .is_none_or(|lp| lp.irreducible || lp.blocks.start != position)
            {
                this.divergent.extend(params);
            }
        }
        this.propagate(kernel, flow);
        this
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
        let (func, dfg) = (&kernel.body.func, &kernel.body.func.dfg);
        let mut again = true;
        while std::mem::take(&mut again) {
            for (position, &block) in flow.order.iter().enumerate() {
                let irreducible = flow.innermost(position).is_some_and(|lp| lp.irreducible);
                for inst in func.layout.block_insts(block) {
                    let mut varies = [false; 2];
                    for (index, &arg) in dfg.inst_args(inst).iter().enumerate() {
                        varies[index.min(1)] |= self.varies_at(func, flow, arg, position);
                    }
                    let results = dfg.inst_results(inst);
                    if (irreducible || result_varies(kernel, inst, varies, self.has_block_loads))
                        && results.first().is_some_and(|&result| !is_free(func, result))
                        || results.iter().any(|&result| !self.is_uniform(result))
                    {
                        self.divergent.extend(results.iter().copied());
                    }
                }
                for edge in exits(func, block) {
                    let to = edge.block(&dfg.value_lists);
                    let args = edge.args(&dfg.value_lists).filter_map(|arg| arg.as_value());
                    for (arg, &param) in args.zip(dfg.block_params(to)) {
                        if self.varies_at(func, flow, arg, position) && self.divergent.insert(param)
                        {
                            again |= flow.position(to) <= position;
                        }
                    }
                }
            }
        }
    }

    fn varies_at(&mut self, func: &Function, flow: &Flow, value: Value, position: usize) -> bool {
        if self.divergent.contains(value) {
            return true;
        }
        let escapes = has_left_its_loop(func, flow, value, position);
        if escapes {
            self.escaping.insert(value);
        }
        escapes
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

/// `first` says whether the first argument varies, and `others` whether any other does.
fn result_varies(
    kernel: &Kernel,
    inst: Inst,
    [first, others]: [bool; 2],
    has_block_loads: bool,
) -> bool {
    let dfg = &kernel.body.func.dfg;
    match kernel.body.intrinsic(inst) {
        // One lane can load only whole, aligned dwords for the thread.
        Some(Intrinsic::Load(access)) => {
            let narrow = dfg.value_type(dfg.first_result(inst)).bytes() < 4 || access.align() < 4;
            let needs_block = dfg.inst_args(inst).len() > 1 && dfg.inst_results(inst).len() > 1;
            first
                || others
                || narrow
                || needs_block && !has_block_loads
                || access.volatile
                || access.space == Space::Private
        }
        Some(
            Intrinsic::Atomic(..)
            | Intrinsic::BlockLoad(_)
            | Intrinsic::Matrix(_)
            | Intrinsic::Message(_)
            | Intrinsic::Subroutine(_)
            | Intrinsic::Texel(..),
        ) => true,
        Some(Intrinsic::Subgroup(op)) => match op {
            SubgroupOp::Ballot | SubgroupOp::BroadcastFirst | SubgroupOp::Reduce(_) => false,
            SubgroupOp::Shuffle => others,
            _ => true,
        },
        _ => first || others,
    }
}
