//! Removes what nothing needs. Cranelift keeps every call, load and division.

use super::effect;
use crate::cfg::{edge_args, edges, map_edges, new_edge, target};
use crate::editor::{Build, Editor, Values, instructions, resolve_aliases};
use cranelift_codegen::ir::{Block, BlockCall, Function, Inst, Value, ValueDef};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Effect, Intrinsic, Kernel};
use smallvec::SmallVec;

fn must_stay(body: &Body, inst: Inst) -> bool {
    matches!(effect(body, inst), Effect::Writes(_) | Effect::Ordered | Effect::Marker)
}

pub(crate) fn remove_dead_code(body: &mut Body) {
    keep_only(body, &live_values(body));
}

/// Also drops the inputs that no instruction reads, so that the driver need not supply them.
pub(crate) fn remove_dead_code_and_inputs(kernel: &mut Kernel) {
    let live = live_values(&kernel.body);
    keep_only(&mut kernel.body, &live);
    let func = &mut kernel.body.func;
    let Some(entry) = func.layout.entry_block() else { return };
    let params = func.dfg.block_params(entry).to_vec();
    let mut keep = params.iter().map(|&param| live.contains(param)).cycle();
    kernel.interface.inputs.retain(|_| keep.next() == Some(true));
    func.signature.params.retain(|_| keep.next() == Some(true));
    retain_params(func, entry, |param| live.contains(param));
}

fn keep_only(body: &mut Body, live: &EntitySet<Value>) {
    let mut aliased = false;
    let mut next_block = body.func.layout.entry_block();
    while let Some(block) = next_block {
        let mut next = body.func.layout.first_inst(block);
        while let Some(inst) = next {
            next = body.func.layout.next_inst(inst);
            let results = body.func.dfg.inst_results(inst);
            if results.last().is_some_and(|&last| live.contains(last)) || must_stay(body, inst) {
                continue;
            } else if results.iter().any(|&result| live.contains(result)) {
                aliased |= shorten_load(body, inst, live);
            } else {
                body.func.layout.remove_inst(inst);
            }
        }
        next_block = body.func.layout.next_block(block);
    }
    let func = &mut body.func;
    drop_params(func, |param| live.contains(param));
    if aliased {
        resolve_aliases(func);
    }
}

/// Removes the parameters that `keep` refuses, but for the entry block's, with their arguments.
pub(super) fn drop_params(func: &mut Function, keep: impl Fn(Value) -> bool) {
    let blocks: Vec<_> = func.layout.blocks().collect();
    for &block in &blocks {
        if let Some(branch) = func.layout.last_inst(block) {
            drop_arguments(func, branch, &keep);
        }
    }
    blocks.into_iter().skip(1).for_each(|block| retain_params(func, block, &keep));
}

fn retain_params(func: &mut Function, block: Block, keep: impl Fn(Value) -> bool) {
    if !func.dfg.block_params(block).iter().all(|&param| keep(param)) {
        let params = Values::from(func.dfg.block_params(block));
        func.dfg.detach_block_params(block);
        for param in params.into_iter().filter(|&param| keep(param)) {
            func.dfg.attach_block_param(block, param);
        }
    }
}

fn live_values(body: &Body) -> EntitySet<Value> {
    let (func, dfg) = (&body.func, &body.func.dfg);
    let mut incoming = SecondaryMap::<Block, SmallVec<[BlockCall; 2]>>::new();
    let mut needed = Vec::new();
    for inst in instructions(func).filter(|&inst| must_stay(body, inst)) {
        needed.extend_from_slice(dfg.inst_args(inst));
        edges(func, inst).iter().for_each(|&edge| incoming[target(func, edge)].push(edge));
    }
    let mut live = EntitySet::with_capacity(dfg.num_values());
    while let Some(value) = needed.pop() {
        if !live.insert(value) {
            continue;
        }
        match dfg.value_def(value) {
            ValueDef::Result(inst, _) => needed.extend_from_slice(dfg.inst_args(inst)),
            ValueDef::Param(block, position) => {
                let arg = |edge: &BlockCall| edge.args(&dfg.value_lists).nth(position)?.as_value();
                needed.extend(incoming[block].iter().filter_map(arg));
            }
            ValueDef::Union(..) => {}
        }
    }
    live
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
fn shorten_load(body: &mut Body, inst: Inst, live: &EntitySet<Value>) -> bool {
    let Some(load @ Intrinsic::Load(_)) = body.intrinsic(inst) else { return false };
    let e = Editor::new(body);
    let used = e.results(inst).iter().rposition(|&result| live.contains(result)).unwrap_or(0) + 1;
    e.goto(inst);
    e.replace(inst, &e.call(load, &e.args(inst), &e.result_types(inst)[..used]));
    true
}
