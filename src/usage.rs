//! How a shader uses its parameters, for the runtime that binds them.
//!
//! This is read before any pass runs, so that every form of a kernel needs the same arguments.

use cranelift_codegen::ir::Block;
use cranelift_entity::SecondaryMap;
use genlift_dialect::{
    Binding, Input, Intrinsic, Kernel, MatrixOp, ParamIndex, ParamKind, Sampler, Stage,
};
use genlift_zebin::Usage;
use rustc_hash::FxHashSet;

/// One for each parameter, or none if the kernel is no shader.
pub(crate) fn of(kernel: &Kernel, distinct_resources: bool) -> Vec<Usage> {
    let params = &kernel.interface.params;
    if params.iter().all(|param| param.binding().is_none()) {
        return Vec::new();
    }
    // The stages of a pipeline share their arguments.
    let is_alone = kernel.interface.stage == Stage::Compute;
    let is_settled = kernel.interface.counts_on_distinct;
    let (mentioned, written) = (mentioned(kernel), written(kernel));
    let (has_promise, is_ordered) = (
        is_settled || distinct_resources,
        is_settled || !kernel.subroutines.is_empty() || follows_a_write(kernel),
    );
    let describe = |(index, param): (u16, &genlift_dialect::Param)| {
        let (counts, is_buffer) = match param.kind {
            ParamKind::Storage(resource) => (is_ordered && !resource.aliased, true),
            // It is taken for constant, so its loads go anywhere.
            ParamKind::Uniform(_) => (!written.is_empty(), true),
            _ => (false, false),
        };
        let mut usage = Usage::default();
        usage.binding = param.binding();
        usage.is_unused = is_alone && !mentioned.contains(&ParamIndex(index));
        usage.is_only_read = is_buffer && !usage.is_unused && !written.contains(&ParamIndex(index));
        usage.is_distinct = has_promise && counts && !usage.is_unused;
        usage
    };
    (0..=u16::MAX).zip(params).map(describe).collect()
}

fn calls(kernel: &Kernel, block: Block) -> impl Iterator<Item = Intrinsic> {
    kernel.body.func.layout.block_insts(block).filter_map(|inst| kernel.body.intrinsic(inst))
}

fn all_calls(kernel: &Kernel) -> impl Iterator<Item = Intrinsic> {
    kernel.functions().flat_map(Kernel::calls).map(|(_, call)| call)
}

fn writes(call: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(call, Store(_) | BlockStore(_) | Atomic(..) | Matrix(MatrixOp::Store(_)))
}

fn written(kernel: &Kernel) -> FxHashSet<ParamIndex> {
    all_calls(kernel)
        .filter(|&call| writes(call))
        .filter_map(Intrinsic::binding)
        .flat_map(Binding::params)
        .collect()
}

fn mentioned(kernel: &Kernel) -> FxHashSet<ParamIndex> {
    let inputs =
        kernel.functions().flat_map(|it| &it.interface.inputs).filter_map(|input| match *input {
            Input::Argument { param, .. } | Input::Image(param, _) | Input::BufferOffset(param) => {
                Some(param)
            }
            _ => None,
        });
    let mut mentioned: FxHashSet<_> = inputs.collect();
    for call in all_calls(kernel) {
        mentioned.extend(call.binding().into_iter().flat_map(Binding::params).chain(call.image()));
        let sampler = match call {
            Intrinsic::Sample(sample) => sample.texture.sampler,
            Intrinsic::Message(message) => message.texture.sampler,
            _ => None,
        };
        if let Some(Sampler::Param(param)) = sampler {
            mentioned.insert(param);
        }
    }
    mentioned
}

/// The buffers that may have been written on the way to some point.
#[derive(Clone, Copy, Default, PartialEq)]
enum Written {
    #[default]
    None,
    One(Binding),
    Several,
}

impl Written {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, only) | (only, Self::None) => only,
            _ if self == other => self,
            _ => Self::Several,
        }
    }
}

/// Whether one buffer may be reached after another is written. If not, the optimiser gains
/// nothing from storage buffers being distinct: it never moves a store up, or such a load down.
fn follows_a_write(kernel: &Kernel) -> bool {
    let func = &kernel.body.func;
    let mut on_entry = SecondaryMap::<Block, Written>::new();
    let mut pending: Vec<_> = func.layout.blocks().collect();
    pending.reverse();
    while let Some(block) = pending.pop() {
        let mut written = on_entry[block];
        for call in calls(kernel, block) {
            let Some(buffer) = call.space().and_then(|space| space.binding()) else { continue };
            let with_this = written.or(Written::One(buffer));
            if with_this == Written::Several {
                return true;
            }
            written = if writes(call) { with_this } else { written };
        }
        for next in func.block_successors(block) {
            let merged = on_entry[next].or(written);
            pending
                .extend((std::mem::replace(&mut on_entry[next], merged) != merged).then_some(next));
        }
    }
    false
}
