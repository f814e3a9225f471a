//! Keeps a stack slot in registers when every store to it is at a known place, as after unrolling.

use super::ssa::{Variable, bypass_redundant_params};
use crate::cfg::reverse_postorder;
use crate::editor::{Editor, Values, instructions, resolve_aliases};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{
    Block, DataFlowGraph, Inst, InstructionData, Opcode, StackSlot, Value,
};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Intrinsic, Space, constant_bits};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The most bytes of all promoted slots together. More would only be spilled.
const MAX_BYTES: u32 = 256;
/// The most selects that may stand for the loads at computed places in one slot.
const MAX_SELECTS: u32 = 24;

/// A slot, and a byte offset in it.
type Cell = (StackSlot, i64);

/// A cell, plus a computed number of bytes if there is one.
type Address = (Cell, Option<Value>);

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
    for (inst, block, ((slot, start), computed)) in accesses {
        e.goto(inst);
        let offsets = (start..).step_by(4);
        for (offset, &stored) in offsets.clone().zip(&e.args(inst)[1..]) {
            cells.entry((slot, offset)).or_default().at_end.insert(block, e.bits(stored));
        }
        let mut read = |offset| {
            let History { at_end, wanted } = cells.entry((slot, offset)).or_default();
            let stand_in = || {
                wanted.push((block, e.constant(I32, 0)));
                wanted[wanted.len() - 1].1
            };
            at_end.get(&block).copied().unwrap_or_else(stand_in)
        };
        let size = e.with(|cursor| cursor.func.sized_stack_slots[slot].size);
        let load = |(offset, ty)| {
            let Some(computed) = computed else { return e.bitcast(ty, read(offset)) };
            let first = read(0);
            let pick =
                |other, place: i64| e.select(e.eq(computed, place - offset), read(place), other);
            e.bitcast(ty, (4..size.into()).step_by(4).fold(first, pick))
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
    resolve_aliases(func);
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
fn promotable_accesses(body: &Body) -> Vec<(Inst, Block, Address)> {
    let (func, dfg) = (&body.func, &body.func.dfg);
    let (mut addresses, mut kept, mut accesses) =
        (FxHashMap::<Value, Address>::default(), EntitySet::new(), Vec::new());
    let mut selects = SecondaryMap::<StackSlot, u32>::new();
    let order = reverse_postorder(func);
    for (block, inst) in order
        .iter()
        .flat_map(|&block| func.layout.block_insts(block).map(move |inst| (block, inst)))
    {
        if let Some(address) = derived_address(dfg, dfg.insts[inst], &addresses) {
            addresses.insert(dfg.first_result(inst), address);
            continue;
        }
        let mut others = dfg.inst_values(inst);
        if let Some(Intrinsic::Load(access) | Intrinsic::Store(access)) = body.intrinsic(inst)
            && let Some(&address @ ((slot, start), computed)) =
                addresses.get(&dfg.inst_args(inst)[0])
        {
            let (stored, loaded) = (&dfg.inst_args(inst)[1..], dfg.inst_results(inst));
            let is_dwords = start % 4 == 0
                && stored.iter().chain(loaded).all(|&value| dfg.value_type(value).bytes() == 4);
            let is_selectable = computed.is_none() || stored.is_empty() && access.align() >= 4;
            if access.space == Space::Private && !access.volatile && is_dwords && is_selectable {
                let choices = computed.map_or(0, |_| func.sized_stack_slots[slot].size / 4);
                selects[slot] =
                    selects[slot].saturating_add(choices.saturating_mul(loaded.len() as u32));
                accesses.push((inst, block, address));
                others.next();
            }
        }
        kept.extend(others.filter_map(|value| Some(addresses.get(&value)?.0.0)));
    }
    let mut room = MAX_BYTES;
    for (slot, data) in &func.sized_stack_slots {
        match room.checked_sub(data.size) {
            Some(left) if !kept.contains(slot) && selects[slot] <= MAX_SELECTS => room = left,
            _ => drop(kept.insert(slot)),
        }
    }
    accesses.retain(|&(.., ((slot, _), _))| !kept.contains(slot));
    accesses
}

fn derived_address(
    dfg: &DataFlowGraph,
    data: InstructionData,
    known: &FxHashMap<Value, Address>,
) -> Option<Address> {
    let (((slot, start), computed), step) = match data {
        InstructionData::StackAddr { stack_slot, offset, .. } => {
            return Some(((stack_slot, offset.into()), None));
        }
        InstructionData::Binary { opcode: Opcode::Iadd, args: [x, y] } => {
            match (known.get(&x), known.get(&y)) {
                (Some(&address), None) => (address, y),
                (None, Some(&address)) => (address, x),
                _ => return None,
            }
        }
        _ => return None,
    };
    match constant_bits(dfg, step) {
        Some(bytes) => Some(((slot, start + i64::from(bytes as i32)), computed)),
        None => computed.is_none().then_some(((slot, start), Some(step))),
    }
}
