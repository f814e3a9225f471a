//! Which ray queries can stay on the lane's one synchronous stack.

use crate::editor::{definition, instructions};
use cranelift_codegen::flowgraph::ControlFlowGraph;
use cranelift_codegen::ir::{
    Block, DataFlowGraph, Inst, InstructionData, Opcode, StackSlot, Value,
};
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_dialect::{Body, Intrinsic, QueryOp, RayOp};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
struct Event {
    inst: Inst,
    query: Option<StackSlot>,
    starts: bool,
    /// It leaves other contents on the stack. So does a call, after which another thread goes on,
    /// and a report, which may become one.
    takes_stack: bool,
}

/// The stack slot that starts at `address`.
fn slot_at(dfg: &DataFlowGraph, mut address: Value) -> Option<StackSlot> {
    loop {
        match definition(dfg, address)? {
            InstructionData::StackAddr { stack_slot, offset, .. } if i32::from(offset) == 0 => {
                return Some(stack_slot);
            }
            InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Ireduce, arg } => {
                address = arg
            }
            _ => return None,
        }
    }
}

/// For each operation on a query that nothing else needs the stack from while it lives, that query.
pub(super) fn residents(body: &Body) -> FxHashMap<Inst, StackSlot> {
    let (func, mut events) = (&body.func, SecondaryMap::<Block, Vec<Event>>::new());
    let (mut started, mut has_unknown) = (EntitySet::new(), false);
    let mut uses: FxHashMap<Option<StackSlot>, Vec<(Block, usize)>> = FxHashMap::default();
    for inst in instructions(func) {
        let (Some(Intrinsic::Ray(op)), Some(block)) =
            (body.intrinsic(inst), func.layout.inst_block(inst))
        else {
            continue;
        };
        if let RayOp::Query(op) = op {
            let (query, starts) =
                (slot_at(&func.dfg, func.dfg.inst_args(inst)[0]), op == QueryOp::Start);
            match query {
                None if starts => return FxHashMap::default(),
                None => has_unknown = true,
                Some(slot) => started.extend(starts.then_some(slot)),
            }
            uses.entry(query).or_default().push((block, events[block].len()));
            events[block].push(Event {
                inst,
                query,
                starts,
                takes_stack: starts || op == QueryOp::Proceed,
            });
        } else if op.is_call() || op == RayOp::Report {
            events[block].push(Event { inst, query: None, starts: false, takes_stack: true });
        }
    }
    // A handle that has been through memory can only be the one query that there is.
    if has_unknown {
        let (Some(only), None) = (started.iter().next(), started.iter().nth(1)) else {
            return FxHashMap::default();
        };
        let places: Vec<_> = uses.drain().flat_map(|(_, places)| places).collect();
        places.iter().for_each(|&(block, index)| events[block][index].query = Some(only));
        uses.insert(Some(only), places);
    }
    let (cfg, mut residents) = (ControlFlowGraph::with_function(func), FxHashMap::default());
    for (query, places) in uses {
        if let Some(slot) = query.filter(|_| !is_disturbed(&cfg, &events, query, &places)) {
            residents
                .extend(places.iter().map(|&(block, index)| (events[block][index].inst, slot)));
        }
    }
    residents
}

/// Whether something else takes the stack on a path from a query's start to one of its `uses`.
fn is_disturbed(
    cfg: &ControlFlowGraph,
    events: &SecondaryMap<Block, Vec<Event>>,
    query: Option<StackSlot>,
    uses: &[(Block, usize)],
) -> bool {
    let (mut pending, mut seen) = (uses.to_vec(), EntitySet::new());
    pending.retain(|&(block, index)| !events[block][index].starts);
    while let Some((block, end)) = pending.pop() {
        // An earlier use has a walk of its own.
        match events[block][..end].iter().rfind(|it| it.query == query || it.takes_stack) {
            Some(event) if event.query != query => return true,
            Some(_) => {}
            None => {
                let before =
                    cfg.pred_iter(block).map(|from| from.block).filter(|&it| seen.insert(it));
                pending.extend(before.map(|block| (block, events[block].len())));
            }
        }
    }
    false
}
