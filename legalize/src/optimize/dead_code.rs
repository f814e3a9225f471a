//! Removes what nothing needs. Cranelift keeps every call, load and division.

use super::effect;
use crate::cfg::{Incoming, edge_args, exits, map_edges, new_edge, target};
use crate::editor::{Build, Editor, Values, resolve_aliases};
use cranelift_codegen::ir::{Block, Function, Inst, Value, ValueDef};
use genlift_dialect::operands::each_arg;
use genlift_dialect::value_set::ValueSet;
use genlift_dialect::{Body, Effect, Intrinsic, Kernel};

fn must_stay(body: &Body, inst: Inst) -> bool {
    matches!(effect(body, inst), Effect::Writes(_) | Effect::Ordered | Effect::Marker)
}

pub(crate) fn remove_dead_code(body: &mut Body) {
    sweep(body);
}

/// Also drops the inputs that no instruction reads, so that the driver need not supply them.
pub(crate) fn remove_dead_code_and_inputs(kernel: &mut Kernel) {
    let live = sweep(&mut kernel.body);
    let func = &mut kernel.body.func;
    let Some(entry) = func.layout.entry_block() else { return };
    let params = func.dfg.block_params(entry).to_vec();
    let mut keep = params.iter().map(|&param| live.contains(param)).cycle();
    kernel.interface.inputs.retain(|_| keep.next() == Some(true));
    func.signature.params.retain(|_| keep.next() == Some(true));
    retain_params(func, entry, |param| live.contains(param));
}

/// Answers which values are left.
fn sweep(body: &mut Body) -> ValueSet {
    let (live, removable) = live_values(body);
    let mut aliased = false;
    for inst in removable.into_iter().rev() {
        let results = body.func.dfg.inst_results(inst);
        if results.last().is_some_and(|&last| live.contains(last)) {
            continue;
        } else if results.iter().any(|&result| live.contains(result)) {
            aliased |= shorten_load(body, inst, &live);
        } else {
            body.func.layout.remove_inst(inst);
        }
    }
    let func = &mut body.func;
    drop_params(func, |param| live.contains(param));
    if aliased {
        resolve_aliases(func);
    }
    live
}

/// Removes the parameters that `keep` refuses, but for the entry block's, with their arguments.
pub(super) fn drop_params(func: &mut Function, keep: impl Fn(Value) -> bool) {
    let loses_one = |&block: &Block| !func.dfg.block_params(block).iter().all(|&it| keep(it));
    let losers: Vec<_> = func.layout.blocks().skip(1).filter(loses_one).collect();
    let mut next = func.layout.entry_block().filter(|_| !losers.is_empty());
    while let Some(block) = next {
        next = func.layout.next_block(block);
        if let Some(branch) = func.layout.last_inst(block) {
            drop_arguments(func, branch, &keep);
        }
    }
    losers.into_iter().for_each(|block| retain_params(func, block, &keep));
}

fn retain_params(func: &mut Function, block: Block, keep: impl Fn(Value) -> bool) {
    if !func.dfg.block_params(block).iter().all(|&param| keep(param)) {
        let params = Values::from_slice(func.dfg.block_params(block));
        func.dfg.detach_block_params(block);
        for param in params.into_iter().filter(|&param| keep(param)) {
            func.dfg.attach_block_param(block, param);
        }
    }
}

/// Also lists, last first, the instructions that may have to go or to be shortened.
fn live_values(body: &Body) -> (ValueSet, Vec<Inst>) {
    let (func, dfg) = (&body.func, &body.func.dfg);
    let (mut live, mut removable) = (ValueSet::new(dfg), Vec::new());
    // Most uses come after their definitions, so one walk backwards finds nearly all.
    for block in std::iter::successors(func.layout.last_block(), |&it| func.layout.prev_block(it)) {
        mark_passed(func, block, &mut live, |_| {});
        for inst in func.layout.block_insts(block).rev() {
            let is_used = dfg.inst_results(inst).last().is_some_and(|&last| live.contains(last));
            match is_used || must_stay(body, inst) {
                true => each_arg(dfg, inst, |arg| _ = live.insert(arg)),
                false => removable.push(inst),
            }
        }
    }
    let mut late = Vec::new();
    func.layout.blocks().for_each(|block| mark_passed(func, block, &mut live, |it| late.push(it)));
    let results = removable.iter().flat_map(|&inst| dfg.inst_results(inst));
    late.extend(results.filter(|&&result| live.contains(result)));
    let mut incoming = None;
    while let Some(value) = late.pop() {
        let args = match dfg.value_def(value) {
            ValueDef::Result(inst, _) => dfg.inst_args(inst),
            ValueDef::Param(block, index) => incoming
                .get_or_insert_with(|| Incoming::new(func, func.layout.blocks()))
                .of(block, index),
            ValueDef::Union(..) => &[],
        };
        late.extend(args.iter().filter(|&&arg| live.insert(arg)));
    }
    (live, removable)
}

/// Marks what `block` passes to live parameters, and tells `found` of each that was not marked.
#[inline]
fn mark_passed(func: &Function, block: Block, live: &mut ValueSet, mut found: impl FnMut(Value)) {
    for &edge in exits(func, block) {
        let args = edge.args(&func.dfg.value_lists).filter_map(|arg| arg.as_value());
        for (arg, &param) in args.zip(func.dfg.block_params(target(func, edge))) {
            if live.contains(param) && live.insert(arg) {
                found(arg);
            }
        }
    }
}

fn drop_arguments(func: &mut Function, branch: Inst, keep: impl Fn(Value) -> bool) {
    map_edges(func, branch, |func, edge| {
        let block = target(func, edge);
        let params = func.dfg.block_params(block);
        if params.iter().all(|&param| keep(param)) {
            return edge;
        }
        let pairs = edge_args(func, edge).into_iter().zip(params);
        let args: Values = pairs.filter(|&(_, &param)| keep(param)).map(|(arg, _)| arg).collect();
        new_edge(func, block, &args)
    });
}

/// Stops a vector load at its last used component.
fn shorten_load(body: &mut Body, inst: Inst, live: &ValueSet) -> bool {
    let Some(load @ Intrinsic::Load(_)) = body.intrinsic(inst) else { return false };
    let e = Editor::new(body);
    let used = e.results(inst).iter().rposition(|&result| live.contains(result)).unwrap_or(0) + 1;
    e.goto(inst);
    e.replace(inst, &e.call(load, &e.args(inst), &e.result_types(inst)[..used]));
    true
}
