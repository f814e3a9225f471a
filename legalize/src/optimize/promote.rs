//! Keeps a stack slot in registers when every access to it is at a known place, as after unrolling.

use super::ssa::{Variable, bypass_redundant_params};
use crate::editor::{Editor, Values, instructions};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Block, Inst, InstructionData, Opcode, StackSlot, Value};
use cranelift_entity::EntitySet;
use genlift_dialect::{Body, Intrinsic, Space, constant_bits};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A larger slot would only be spilled.
const MAX_BYTES: u32 = 256;
/// The most dwords times blocks, which bounds the work.
const MAX_WORK: usize = 1 << 20;

/// A slot, and a byte offset in it.
type Cell = (StackSlot, i64);

#[derive(Default)]
struct History {
    /// What each block leaves in the cell.
    at_end: FxHashMap<Block, Value>,
    /// Stand-ins for what a block finds in it.
    wanted: Vec<(Block, Value)>,
}

pub(crate) fn promote_stack_slots(body: &mut Body) {
    if body.func.sized_stack_slots.is_empty() {
        return;
    }
    let accesses = promotable_accesses(body);
    let first = body.func.layout.entry_block().and_then(|entry| body.func.layout.first_inst(entry));
    let Some(first) = first.filter(|_| !accesses.is_empty()) else { return };
    let e = Editor::new(body);
    e.goto(first);
    let initial = e.constant(I32, 0);
    let mut cells = BTreeMap::<Cell, History>::new();
    for (inst, block, (slot, start)) in accesses {
        e.goto(inst);
        let offsets = (start..).step_by(4);
        for (offset, &stored) in offsets.clone().zip(&e.args(inst)[1..]) {
            cells.entry((slot, offset)).or_default().at_end.insert(block, e.bits(stored));
        }
        let load = |(offset, ty)| {
            let History { at_end, wanted } = cells.entry((slot, offset)).or_default();
            let stand_in = || {
                wanted.push((block, e.constant(I32, 0)));
                wanted[wanted.len() - 1].1
            };
            e.bitcast(ty, at_end.get(&block).copied().unwrap_or_else(stand_in))
        };
        e.replace(inst, &offsets.zip(e.result_types(inst)).map(load).collect::<Values>());
    }

    let func = &mut body.func;
    let (cfg, mut found) = (ControlFlowGraph::with_function(func), FxHashMap::default());
    for History { at_end, wanted } in cells.into_values() {
        let mut variable = Variable::new(&cfg, initial);
        variable.at_end = at_end;
        found.extend(
            wanted.into_iter().map(|(block, stand_in)| (stand_in, variable.on_entry(func, block))),
        );
        variable.finish(func, |_, _| {});
    }
    func.dfg.resolve_all_aliases();
    // What a block finds can itself be what an earlier block found.
    let resolve = |value| {
        std::iter::successors(Some(value), |value| found.get(value).copied())
            .last()
            .unwrap_or(value)
    };
    for inst in instructions(func).collect::<Vec<_>>() {
        func.dfg.map_inst_values(inst, resolve);
    }
    bypass_redundant_params(func);
}

/// The loads and stores of the slots whose addresses are used for nothing else, in order.
fn promotable_accesses(body: &Body) -> Vec<(Inst, Block, Cell)> {
    let (func, dfg) = (&body.func, &body.func.dfg);
    let (mut addresses, mut kept, mut accesses) =
        (FxHashMap::<Value, Cell>::default(), EntitySet::new(), Vec::new());
    let order = crate::cfg::reverse_postorder(func);
    for (block, inst) in order
        .iter()
        .flat_map(|&block| func.layout.block_insts(block).map(move |inst| (block, inst)))
    {
        let mut others = dfg.inst_values(inst);
        let first = dfg.inst_args(inst).first().and_then(|arg| addresses.get(arg).copied());
        match (dfg.insts[inst], body.intrinsic(inst), first) {
            (InstructionData::StackAddr { stack_slot, offset, .. }, ..) => {
                addresses.insert(dfg.first_result(inst), (stack_slot, offset.into()));
            }
            (
                InstructionData::Binary { opcode: Opcode::Iadd, args: [_, y] },
                _,
                Some((slot, start)),
            ) if let Some(step) = constant_bits(dfg, y) => {
                addresses.insert(dfg.first_result(inst), (slot, start + i64::from(step as i32)));
                continue;
            }
            (_, Some(Intrinsic::Load(access) | Intrinsic::Store(access)), Some((slot, start))) => {
                let mut moved = dfg.inst_args(inst)[1..].iter().chain(dfg.inst_results(inst));
                if access.space == Space::Private
                    && !access.volatile
                    && start % 4 == 0
                    && moved.all(|&value| dfg.value_type(value).bytes() == 4)
                {
                    accesses.push((inst, block, (slot, start)));
                    others.next();
                }
            }
            _ => {}
        }
        kept.extend(others.filter_map(|value| Some(addresses.get(&value)?.0)));
    }
    let mut work = 0;
    for (slot, data) in &func.sized_stack_slots {
        work += if kept.contains(slot) { 0 } else { data.size as usize / 4 * order.len() };
        if data.size > MAX_BYTES || work > MAX_WORK {
            kept.insert(slot);
        }
    }
    accesses.retain(|&(.., (slot, _))| !kept.contains(slot));
    accesses
}
