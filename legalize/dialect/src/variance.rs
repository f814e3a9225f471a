//! Which values differ between the lanes of a thread. The passes steer by this and the back end
//! relies on it, each with its own view of the loops. It is no part of the public interface.

use crate::operands::each_arg;
use crate::value_set::ValueSet;
use crate::{Builtin, Input, Intrinsic, Kernel, RayInput, Space, SubgroupOp, constant_bits};
use cranelift_codegen::ir::{Block, Inst, Value};
use cranelift_entity::EntitySet;
use cranelift_entity::packed_option::PackedOption;

/// What makes a value vary, besides its operation and its arguments. A block is known by its
/// position in the order.
pub trait Causes {
    /// Whether all the lanes that enter the block do so by the same edge, as at the head of a loop.
    fn keeps_lanes_together(&self, position: usize) -> bool;

    /// Whether a value that is uniform where it is made varies where this block reads it.
    fn varies_in(&mut self, _value: Value, _position: usize) -> bool {
        false
    }

    fn must_vary(&self, _inst: Inst, _position: usize) -> bool {
        false
    }
}

pub fn is_per_lane(input: &Input) -> bool {
    matches!(
        input,
        Input::Builtin(Builtin::LocalId(_) | Builtin::GlobalId(_) | Builtin::SubgroupLane)
            | Input::Ray(RayInput::StackId)
    )
}

/// Adds to `varying` all that varies. `order` has each block after its dominators.
pub fn find(kernel: &Kernel, order: &[Block], causes: &mut impl Causes, varying: &mut ValueSet) {
    let (layout, dfg) = (&kernel.body.func.layout, &kernel.body.func.dfg);
    for (position, &block) in order.iter().enumerate() {
        let params = dfg.block_params(block).iter().copied();
        if position == 0 {
            let inputs = params.zip(&kernel.interface.inputs);
            varying.extend(inputs.filter(|(_, input)| is_per_lane(input)).map(|(param, _)| param));
        } else if !causes.keeps_lanes_together(position) {
            varying.extend(params);
        }
    }
    // The instructions whose results do not vary so far, block after block.
    let (mut uniform, mut ends) =
        (Vec::with_capacity(dfg.num_insts()), Vec::with_capacity(order.len()));
    for &block in order {
        uniform.extend(layout.block_insts(block).map(PackedOption::from));
        ends.push(uniform.len());
    }
    let (mut again, mut passed) = (true, EntitySet::<Block>::new());
    while std::mem::take(&mut again) {
        passed.clear();
        let mut start = 0;
        for (position, (&block, &end)) in order.iter().zip(&ends).enumerate() {
            passed.insert(block);
            for entry in &mut uniform[std::mem::replace(&mut start, end)..end] {
                let Some(inst) = entry.take() else { continue };
                let (mut varies, mut place) = ([false; 2], 0);
                each_arg(dfg, inst, |arg| {
                    varies[std::mem::replace(&mut place, 1)] |=
                        varying.contains(arg) || causes.varies_in(arg, position);
                });
                let results = dfg.inst_results(inst);
                let Some(&first) = results.first() else { continue };
                if result_varies(kernel.body.intrinsic(inst), varies)
                    || causes.must_vary(inst, position) && constant_bits(dfg, first).is_none()
                    || results.iter().any(|&result| varying.contains(result))
                {
                    results.iter().for_each(|&result| _ = varying.insert(result));
                } else {
                    *entry = inst.into();
                }
            }
            let Some(last) = layout.last_inst(block) else { continue };
            for edge in dfg.insts[last].branch_destination(&dfg.jump_tables, &dfg.exception_tables)
            {
                let to = edge.block(&dfg.value_lists);
                let args = edge.args(&dfg.value_lists).filter_map(|arg| arg.as_value());
                for (arg, &param) in args.zip(dfg.block_params(to)) {
                    if (varying.contains(arg) || causes.varies_in(arg, position))
                        && varying.insert(param)
                    {
                        again |= passed.contains(to);
                    }
                }
            }
        }
    }
}

/// `first` says whether the first argument varies, and `others` whether any other does.
#[inline]
fn result_varies(call: Option<Intrinsic>, [first, others]: [bool; 2]) -> bool {
    use Intrinsic::*;
    match call {
        Some(Load(access)) => first || others || access.space == Space::Private,
        Some(Atomic(..) | BlockLoad(_) | Matrix(_) | Subroutine(_)) => true,
        Some(Sample(_) | Message(_) | Texel(..)) => true,
        Some(Subgroup(op)) => match op {
            SubgroupOp::Ballot | SubgroupOp::BroadcastFirst | SubgroupOp::Reduce(_) => false,
            SubgroupOp::Shuffle => others,
            _ => true,
        },
        _ => first || others,
    }
}
