//! How often a value changes: from lane to lane, and from trip to trip. The back end has the last
//! word on both, so this only steers.

use super::loops::Flow;
use crate::cfg::{block_of, edge_args, exits, may_loop, reverse_postorder, target};
use crate::editor::Values;
use cranelift_codegen::ir::{Block, Function, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Builtin, Input, Intrinsic, Kernel, RayInput, Space, SubgroupOp};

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
    varying: EntitySet<Value>,
    depths: SecondaryMap<Block, u8>,
    local_ids: Values,
}

pub(super) fn is_per_lane(input: &Input) -> bool {
    matches!(
        input,
        Input::Builtin(Builtin::LocalId(_) | Builtin::GlobalId(_) | Builtin::SubgroupLane)
            | Input::Ray(RayInput::StackId)
    )
}

impl Rates {
    pub fn new(kernel: &Kernel) -> Self {
        let (func, dfg) = (&kernel.body.func, &kernel.body.func.dfg);
        let (flow, order) = (may_loop(func).then(|| Flow::analyse(func)), reverse_postorder(func));
        let mut varying = EntitySet::with_capacity(dfg.num_values());
        let mut depths = SecondaryMap::new();
        for (position, &block) in order.iter().enumerate() {
            let (params, loops) = (dfg.block_params(block), flow.as_ref().map(|flow| &flow.loops));
            depths[block] = loops.map_or(0, |loops| loops.loop_level(block).level() as u8);
            if position == 0 {
                let inputs = params.iter().zip(&kernel.interface.inputs);
                varying.extend(inputs.filter(|(_, input)| is_per_lane(input)).map(|it| *it.0));
            } else if loops.is_none_or(|loops| loops.is_loop_header(block).is_none()) {
                varying.extend(params.iter().copied());
            }
        }
        // The second round sees what comes back to a loop's head.
        for _ in 0..=usize::from(flow.is_some()) {
            for &block in &order {
                for inst in func.layout.block_insts(block) {
                    let any = |args: &[Value]| args.iter().any(|&arg| varying.contains(arg));
                    let args = dfg.inst_args(inst);
                    let varies = match kernel.body.intrinsic(inst) {
                        Some(Intrinsic::Subgroup(SubgroupOp::Shuffle)) => any(&args[1..]),
                        Some(Intrinsic::Subgroup(op)) => !matches!(
                            op,
                            SubgroupOp::Ballot | SubgroupOp::BroadcastFirst | SubgroupOp::Reduce(_)
                        ),
                        Some(Intrinsic::Load(access)) => {
                            access.space == Space::Private || any(args)
                        }
                        Some(
                            Intrinsic::Atomic(..)
                            | Intrinsic::BlockLoad(_)
                            | Intrinsic::Matrix(_)
                            | Intrinsic::Sample(_)
                            | Intrinsic::Subroutine(_)
                            | Intrinsic::Texel(..),
                        ) => true,
                        _ => any(args),
                    };
                    varying.extend(dfg.inst_results(inst).iter().copied().filter(|_| varies));
                }
                for &edge in exits(func, block) {
                    let params = dfg.block_params(target(func, edge));
                    for (arg, &param) in edge_args(func, edge).into_iter().zip(params) {
                        varying.extend(varying.contains(arg).then_some(param));
                    }
                }
            }
        }
        let inputs = order.iter().take(1).flat_map(|&entry| dfg.block_params(entry));
        let is_id = |(_, input): &(_, &Input)| matches!(input, Input::Builtin(Builtin::LocalId(_)));
        let local_ids =
            inputs.zip(&kernel.interface.inputs).filter(is_id).map(|it| *it.0).collect();
        Self { varying, depths, local_ids }
    }

    pub fn is_local_id(&self, value: Value) -> bool {
        self.local_ids.contains(&value)
    }

    pub fn of(&self, func: &Function, value: Value) -> Rate {
        let depth = block_of(func, value).map_or(0, |block| self.depths[block]);
        Rate { varies: self.varying.contains(value), depth }
    }
}
