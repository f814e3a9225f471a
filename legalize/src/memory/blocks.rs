//! The block accesses that no block message can make, as an access for each lane and value.

use crate::editor::{Build, Editor, Values, calls_in_reverse, resolve_aliases};
use cranelift_codegen::ir::types::I32;
use genlift_dialect::{Builtin, Capabilities, Input, Intrinsic, Kernel, Space};

pub(crate) fn lower_block_accesses(kernel: &mut Kernel, capabilities: Capabilities) {
    let is_block = |call| matches!(call, Intrinsic::BlockLoad(_) | Intrinsic::BlockStore(_));
    let (calls, mut changed) = (calls_in_reverse(&kernel.body, is_block), false);
    let e = &Editor::new(&mut kernel.body);
    for (inst, call) in calls {
        let (Intrinsic::BlockLoad(access) | Intrinsic::BlockStore(access)) = call else { continue };
        let (args, types) = (e.args(inst), e.result_types(inst));
        let ty = types.first().copied().unwrap_or_else(|| e.ty(args[args.len() - 1]));
        let is_pointed_to = match access.space {
            Space::Storage(_) => !kernel.interface.is_bounded(access.space),
            space => space == Space::Global,
        };
        let has_message = ty.bytes() == 4
            && access.align() >= 4
            && !access.volatile
            && (capabilities.block_stores || !types.is_empty());
        if is_pointed_to && has_message || e.ty(args[0]) != access.space.address_type() {
            continue;
        }
        let mut input = |builtin| {
            e.with(|cursor| kernel.interface.input(cursor.func, Input::Builtin(builtin), I32))
        };
        let (Some(lane), Some(lanes)) =
            (input(Builtin::SubgroupLane), input(Builtin::SubgroupSize))
        else {
            continue;
        };
        e.goto(inst);
        let access = access.at_offset(ty.bytes());
        let place = |index: usize| {
            let offset = e.imul(e.iadd(e.imul(lanes, index as i64), lane), i64::from(ty.bytes()));
            e.iadd(args[0], e.resize(e.ty(args[0]), offset))
        };
        for (index, &value) in args[1..].iter().enumerate() {
            e.call(Intrinsic::Store(access), &[place(index), value], &[]);
        }
        let load = |index| e.call_for(ty, Intrinsic::Load(access), &[place(index)]);
        e.replace(inst, &(0..types.len()).map(load).collect::<Values>());
        changed = true;
    }
    if changed {
        resolve_aliases(&mut kernel.body.func);
    }
}
