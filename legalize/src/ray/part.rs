//! One bindless thread of a stage: from its start or from one call, up to its next calls.

use super::Region;
use super::built_ins::read_built_in;
use super::calls::{hand_on, spawn};
use super::continuations::{Call, Plan};
use super::layout::{frame, globals, hot_zone};
use crate::Error;
use crate::cfg::{block_of, edge_args, map_edges, new_edge, target};
use crate::editor::{Build, Editor, Values, instructions, resolve_aliases, rewrite};
use crate::optimize::{evaluate, prune, remove_dead_code};
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{Block, Function, InstBuilder, InstructionData, Opcode, Value};
use cranelift_entity::EntitySet;
use genlift_dialect::{Axis, Builtin, Input, Intrinsic, Kernel, RayOp, Space, StackPointer, Stage};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

/// What stands for the whole stage's values in a part.
type Renamed = FxHashMap<Value, Value>;

#[derive(Clone, Copy)]
struct Frame {
    /// From the start of the software stack.
    offset: Value,
    region: Region,
}

impl Frame {
    fn at(e: &Editor<'_>, offset: Value) -> Self {
        let stack = Region::stack(e, StackPointer::Software);
        Self { offset, region: stack.after(e, offset, 1) }
    }

    /// The address of what is private to the stage.
    fn locate(self, e: &Editor<'_>, address: Value) -> Value {
        if e.ty(address) == I64 {
            return address;
        }
        match e.with(|cursor| evaluate(&cursor.func.dfg, address, &[])) {
            Some(offset) => self.region.address(e, offset as u32),
            None => e.iadd(self.region.start, e.resize(I64, address)),
        }
    }
}

pub(super) fn build_part(
    plan: &Plan,
    name: String,
    resumed: Option<&Call>,
) -> Result<Kernel, Error> {
    let mut part = Kernel::new(name, plan.whole.interface.clone(), plan.whole.body.clone());
    let stage = std::mem::replace(&mut part.interface.stage, Stage::Bindless);
    let is_root = stage == Stage::RayGeneration && resumed.is_none();
    let launch = is_root.then(|| launch_inputs(&mut part)).flatten();
    let returns: Vec<_> = instructions(&part.body.func)
        .filter(|&inst| part.body.func.dfg.insts[inst].opcode() == Opcode::Return)
        .collect();
    let Some(start) = part.body.func.layout.entry_block() else { return Ok(part) };

    let e = &Editor::new(&mut part.body);
    let inputs: Values = e.with(|cursor| cursor.func.dfg.block_params(start).into());
    let (entry, params) = e.new_block(start, &e.types(&inputs));
    let mut renamed: Renamed = inputs.iter().copied().zip(params.iter().copied()).collect();
    e.switch_to(entry);
    let zone = Region::stack(e, StackPointer::HotZone);
    let mut own = match (launch, resumed) {
        (Some(launch), _) => {
            let [group, y, z, lanes, lane] = launch.map(|input| renamed[&input]);
            let offset = e.number(I32, 0);
            zone.store(
                e,
                hot_zone::FRAME_OFFSET,
                &[offset, e.iadd(e.imul(group, lanes), lane), y, z],
            );
            Frame::at(e, offset)
        }
        (_, None) => Frame::at(e, zone.dword(e, hot_zone::FRAME_OFFSET)),
        (_, Some(call)) => {
            Frame::at(e, e.isub(zone.dword(e, hot_zone::FRAME_OFFSET), i64::from(call.frame_bytes)))
        }
    };
    if let Some(call) = resumed {
        own.region.start = signpost(e, plan, call, own);
    }
    // Read once, since no pass can tell that a store through it leaves the header alone.
    let payload = (stage != Stage::RayGeneration).then(|| {
        let marked = [own.region.qword(e, frame::PAYLOAD), own.region.start];
        e.call_for(I64, Intrinsic::Ray(RayOp::PayloadPointer), &marked)
    });
    if let Some(call) = resumed {
        restore(e, plan, call, own, &mut renamed);
        e.jump(call.resume, &[]);
    } else {
        e.jump(start, &params);
    }

    let reached = plan.blocks_reached(resumed.map_or(start, |call| call.resume));
    let is_reached = |inst| {
        e.with(|cursor| cursor.func.layout.inst_block(inst))
            .is_some_and(|block| reached.contains(block))
    };
    for call in plan.calls.iter().filter(|call| is_reached(call.inst)) {
        suspend(e, plan, call, own);
    }
    for inst in returns.into_iter().filter(|&inst| is_reached(inst)) {
        // A stage that has decided on a candidate hands the ray on by itself.
        let hands_on = |&last: &_| {
            matches!(e.intrinsic(last), Some(Intrinsic::Ray(RayOp::Resume | RayOp::Spawn)))
        };
        let message = e.with(|cursor| cursor.func.layout.prev_inst(inst)).filter(hands_on);
        e.goto(message.unwrap_or(inst));
        if stage == Stage::RayGeneration {
            e.call(Intrinsic::Ray(RayOp::Release), &[], &[]);
            continue;
        }
        if resumed.is_some() {
            zone.store(e, hot_zone::FRAME_OFFSET, &[own.offset]);
        }
        if message.is_none() {
            spawn(e, own.region.qword(e, frame::RESUME_RECORD));
        }
    }
    if let Some(call) = resumed {
        use_restored(&mut part.body.func, plan, call.resume, &reached, renamed);
    }
    resolve_aliases(&mut part.body.func);
    prune(&mut part.body.func);
    rewrite(&mut part.body, |e, inst| {
        Ok::<_, Error>(match (e.intrinsic(inst), e.data(inst)) {
            (Some(Intrinsic::Ray(RayOp::Value(value))), _) => Some(
                read_built_in(e, value, (plan.pipeline, stage), payload)
                    .ok_or_else(|| e.unsupported(inst))?,
            ),
            _ if plan.calls.is_empty() => None,
            (_, InstructionData::StackAddr { stack_slot, offset, .. }) => Some(smallvec![
                e.number(I32, i64::from(plan.slot_offsets[stack_slot]) + i64::from(offset))
            ]),
            (Some(access), _) if access.space() == Some(Space::Private) => {
                let mut args = e.args(inst);
                args[0] = own.locate(e, args[0]);
                Some(e.call(access.with_space(own.region.space), &args, &e.result_types(inst)))
            }
            _ => None,
        })
    })?;
    remove_dead_code(&mut part.body);
    Ok(part)
}

/// Ray generation runs in rows, and a work-group is one thread.
fn launch_inputs(part: &mut Kernel) -> Option<[Value; 5]> {
    let mut input =
        |built_in| part.interface.input(&mut part.body.func, Input::Builtin(built_in), I32);
    let [x, y, z] = [Axis::X, Axis::Y, Axis::Z].map(|axis| input(Builtin::GroupId(axis)));
    Some([x?, y?, z?, input(Builtin::SubgroupSize)?, input(Builtin::SubgroupLane)?])
}

/// The frame's address, marked with the place of `call`'s payload, or with 0 if that is elsewhere.
fn signpost(e: &Editor<'_>, plan: &Plan, call: &Call, own: Frame) -> Value {
    let offset = match e.args(call.inst).last().and_then(|&payload| e.definition(payload)) {
        Some(InstructionData::StackAddr { stack_slot, .. }) => plan.slot_offsets[stack_slot],
        _ => 0,
    };
    e.call_for(
        I64,
        Intrinsic::Ray(RayOp::Signpost),
        &[own.region.start, e.number(I32, offset.into())],
    )
}

/// Saves what is live and ends the thread with the call.
fn suspend(e: &Editor<'_>, plan: &Plan, call: &Call, own: Frame) {
    let mut args = e.args(call.inst);
    let Some(payload) = args.pop() else { return };
    e.goto(call.inst);
    let mut dwords = Values::new();
    for bits in call.saved.iter().map(|&value| e.as_int(value)) {
        if e.ty(bits) == I64 {
            dwords.extend(e.halves(bits))
        } else {
            dwords.push(e.resize(I32, bits))
        }
    }
    own.region.store(e, plan.saved_offset, &dwords);

    let table = Region::globals(e).qword(e, globals::RESUME_TABLE);
    let header =
        [e.iadd(table, call.continuation as i64 * globals::RECORD_BYTES), own.locate(e, payload)];
    own.region.store(e, call.frame_bytes, header.map(|pointer| e.halves(pointer)).as_flattened());
    let callee = e.iadd(own.offset, i64::from(call.frame_bytes));
    Region::stack(e, StackPointer::HotZone).store(e, hot_zone::FRAME_OFFSET, &[callee]);
    hand_on(e, &args, plan.pipeline.is_wide);
    e.with(|cursor| {
        let jump = cursor.func.layout.next_inst(call.inst)?;
        cursor.func.layout.remove_inst(call.inst);
        Some(cursor.func.replace(jump).return_(&[]))
    });
}

/// Gives a new definition to each value that is live after `call`.
fn restore(e: &Editor<'_>, plan: &Plan, call: &Call, own: Frame, renamed: &mut Renamed) {
    let count: u32 = e.types(&call.saved).iter().map(|ty| ty.bytes().div_ceil(4)).sum();
    let load = |first: u32| {
        own.region.load(
            e,
            plan.saved_offset + 4 * first,
            &[I32; 4][..4.min(count - first) as usize],
        )
    };
    let mut dwords = (0..count).step_by(4).flat_map(load);
    for &value in &call.saved {
        let ty = e.ty(value);
        let bits = match dwords.next() {
            Some(low) if ty.bits() == 64 => dwords.next().map(|high| e.concat(low, high)),
            low => low.map(|low| e.resize(ty.as_int(), low)),
        };
        renamed.extend(bits.map(|bits| (value, e.bitcast(ty, bits))));
    }

    let mut pending = plan.live_in[call.resume].clone();
    while let Some(&value) = pending.last() {
        let inst = e.with(|cursor| cursor.func.dfg.value_def(value).inst());
        let Some(inst) = inst.filter(|_| !renamed.contains_key(&value)) else {
            pending.pop();
            continue;
        };
        if let Some(&missing) = e.args(inst).iter().find(|arg| !renamed.contains_key(arg)) {
            pending.push(missing);
            continue;
        }
        let copy = e.with(|cursor| {
            use cranelift_codegen::cursor::Cursor;
            let copy = cursor.func.dfg.clone_inst(inst);
            cursor.func.dfg.inst_args_mut(copy).iter_mut().for_each(|arg| *arg = renamed[arg]);
            cursor.insert_inst(copy);
            copy
        });
        // A saved component of the same load keeps its saved value.
        for (original, new) in e.results(inst).into_iter().zip(e.results(copy)) {
            renamed.entry(original).or_insert(new);
        }
    }
}

/// Makes the blocks from `resume` on use the restored values. In a loop, a value's own definition
/// can reach a use too, so such a value is passed to every block where it is live.
fn use_restored(
    func: &mut Function,
    plan: &Plan,
    resume: Block,
    reached: &EntitySet<Block>,
    restored: Renamed,
) {
    let mut redefined = plan.live_in[resume].clone();
    redefined.retain(|&value| block_of(func, value).is_some_and(|block| reached.contains(block)));
    let carried = |block: Block| {
        redefined
            .iter()
            .copied()
            .filter(move |value| plan.live_in[block].binary_search(value).is_ok())
    };
    let mut renamed = restored;
    renamed.retain(|value, _| plan.live_in[resume].binary_search(value).is_ok());
    for block in func.layout.entry_block().into_iter().chain(reached.iter()) {
        if reached.contains(block) {
            renamed.extend(redefined.iter().map(|&value| (value, value)));
            let dfg = &mut func.dfg;
            let param = |value| (value, dfg.append_block_param(block, dfg.value_type(value)));
            renamed.extend(carried(block).map(param));
        }
        let rename = |value| renamed.get(&value).copied().unwrap_or(value);
        for inst in func.layout.block_insts(block).collect::<Vec<_>>() {
            func.dfg.inst_args_mut(inst).iter_mut().for_each(|arg| *arg = rename(*arg));
            map_edges(func, inst, |func, edge| {
                let to = target(func, edge);
                let args: Values =
                    edge_args(func, edge).into_iter().chain(carried(to)).map(rename).collect();
                new_edge(func, to, &args)
            });
        }
    }
}
