//! Unrolls the loops whose trip count is known, so that their indices become constants.

mod copy;
mod partial;

pub(crate) use partial::unroll_partly;

use super::flow::{Flow, Sources};
use super::fold::fold_function;
use super::shape::{Count, Shape, shapes};
use super::ssa::Variables;
use super::tables::read_constant_tables;
use super::{effect, prune, remove_dead_code, run_egraph, thread_jumps};
use crate::MAX_INSTRUCTIONS;
use crate::cfg::{block_of, edges, jump_instead, may_loop};
use crate::editor::{each_value, instructions, resolve_aliases};
use copy::{Copier, Tables};
use cranelift_codegen::ir::{Block, Function, Inst, InstructionData, Opcode, Value};
use cranelift_entity::EntitySet;
use genlift_dialect::build::fold::is_evaluable;
use genlift_dialect::{
    Body, Data, Effect, Input, Intrinsic, Kernel, Section, Space, UnrollHint, constant_bits,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The most instructions that a loop may become.
const PLAIN_LIMIT: usize = 400;
/// The same if its counter indexes private memory, which can then be registers.
const TILE_LIMIT: usize = 2400;
/// A private array with more elements than this does not fit in registers.
const MAX_TILE_TRIPS: usize = 256;
/// The same if the source asks for it.
const HINTED_LIMIT: usize = 24_000;
/// The instructions that may be copied in any kernel, unasked and asked.
const MAX_COPIED: [usize; 2] = [16_000, 120_000];
/// A long kernel may copy so many times its own, so that its last loops fare as its first do.
const MAX_GROWTH: usize = 3;
/// What a call to the library is taken to cost once it is inlined.
const ROUTINE_SIZE: usize = 12;
/// Each round unrolls one more level of a nest.
const ROUNDS: usize = 8;

pub(crate) fn unroll_loops(kernel: &mut Kernel, data: Option<&Data>) {
    let size = kernel.body.func.dfg.num_insts();
    let share = (MAX_GROWTH * size).min((MAX_INSTRUCTIONS / 4).saturating_sub(size));
    let (mut allowances, mut changed) = (MAX_COPIED.map(|least| least.max(share)), false);
    let tables = data.filter(|_| kernel.interface.inputs.contains(&Input::Data(Section::Constant)));
    for _ in 0..ROUNDS {
        let body = &mut kernel.body;
        let plans = plan(body, &mut allowances);
        if plans.is_empty() {
            break;
        }
        let mut copies = Tables::default();
        plans.iter().for_each(|(shape, count)| unroll(&mut body.func, &mut copies, shape, count));
        prune(&mut body.func);
        // A table may hold the bounds of another loop.
        if let Some(data) = tables {
            tidy(body);
            if read_constant_tables(kernel, data) {
                resolve_aliases(&mut kernel.body.func);
                tidy(&mut kernel.body);
            }
        }
        changed = true;
    }
    if !changed {
        return;
    }
    if tables.is_none() {
        tidy(&mut kernel.body);
    }
    // Only the e-graph can turn such a division into a product.
    if divides_by_constant(&kernel.body.func) {
        run_egraph(&mut kernel.body);
    }
    remove_dead_code(&mut kernel.body);
}

/// Joins the last trip, which is the loop itself, to its copies.
fn tidy(body: &mut Body) {
    thread_jumps(body);
    if fold_function(&mut body.func) {
        prune(&mut body.func);
        thread_jumps(body);
    }
}

fn divides_by_constant(func: &Function) -> bool {
    use Opcode::*;
    instructions(func).any(|inst| {
        matches!(func.dfg.insts[inst], InstructionData::Binary { opcode: Udiv | Sdiv | Urem | Srem | Fdiv, args }
            if constant_bits(&func.dfg, args[1]).is_some())
    })
}

/// Picks loops of which none is inside another.
fn plan(body: &mut Body, allowances: &mut [usize; 2]) -> Vec<(Shape, Count)> {
    if !may_loop(&body.func) {
        return Vec::new();
    }
    let flow = Flow::new(&mut body.func);
    let (func, mut plans, mut excluded) = (&body.func, Vec::new(), EntitySet::new());
    for (lp, shape) in shapes(body, &flow, ROUNDS) {
        let hint = shape.hint.map(|(_, hint)| hint);
        if excluded.contains(lp) || hint == Some(UnrollHint::By(1)) {
            continue;
        }
        let (allowance, length) =
            (&mut allowances[usize::from(hint.is_some())], shape.insts(func).count());
        let most = match hint {
            Some(UnrollHint::By(count)) => count.into(),
            Some(_) => HINTED_LIMIT,
            None => MAX_TILE_TRIPS,
        };
        let Some(count) = shape.count(func, most.min(*allowance / length)) else { continue };
        let (size, is_tile) = measure(body, &shape, &count.counters);
        let limit = match hint {
            Some(_) => HINTED_LIMIT,
            None if is_tile => TILE_LIMIT,
            None => PLAIN_LIMIT,
        };
        // With several exits, the uses of the loop's values are sought in the whole function.
        let search = if shape.exit_count > 1 { func.dfg.num_insts() / 32 } else { 0 };
        if size * count.repeats <= limit
            && let Some(left) = allowance.checked_sub(length * count.repeats + search)
        {
            *allowance = left;
            excluded.extend(flow.loops.around(shape.header()));
            plans.push((shape, count));
        }
    }
    plans
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    /// The same on each trip, so its copies become one again.
    None,
    /// A constant or an invariant, give or take what the counters decide.
    Counted,
    Any,
}

/// The instructions that a trip leaves once it is folded, and whether a counter indexes private
/// memory.
fn measure(body: &Body, shape: &Shape, counters: &[Value]) -> (usize, bool) {
    let (dfg, mut size, mut is_tile) = (&body.func.dfg, 1, false);
    let params = shape.blocks.iter().flat_map(|&block| dfg.block_params(block));
    let mut changes = FxHashMap::default();
    changes.reserve(shape.insts(&body.func).count());
    changes.extend(params.map(|&param| (param, Change::Any)));
    changes.extend(counters.iter().map(|&counter| (counter, Change::Counted)));
    for inst in shape.insts(&body.func) {
        let of = |arg: &Value| changes.get(arg).copied().unwrap_or(Change::None);
        let (args, opcode) = (dfg.inst_args(inst), dfg.insts[inst].opcode());
        let most = args.iter().map(of).max().unwrap_or(Change::None);
        let is_linear = matches!(opcode, Opcode::Iadd | Opcode::Isub | Opcode::Imul);
        let is_fixed = |arg: &Value| {
            is_linear || of(arg) != Change::None || constant_bits(dfg, *arg).is_some()
        };
        let change = match effect(body, inst) {
            Effect::Pure if most == Change::None => most,
            Effect::Pure if is_evaluable(opcode) && args.iter().all(is_fixed) => most,
            _ => Change::Any,
        };
        let call = body.intrinsic(inst);
        is_tile |= call.and_then(Intrinsic::space) == Some(Space::Private)
            && of(&args[0]) == Change::Counted;
        size += match call {
            _ if change != Change::Any || opcode == Opcode::Jump => 0,
            Some(Intrinsic::Routine(_)) => ROUTINE_SIZE,
            // Its address takes an addition.
            Some(call) if call.space().is_some_and(|space| space != Space::Private) => 2,
            _ => 1,
        };
        changes.extend(dfg.inst_results(inst).iter().map(|&result| (result, change)));
    }
    (size, is_tile)
}

/// Puts a copy for each trip before the loop. That stays as the last, so with one exit what uses
/// its values need not change.
fn unroll(func: &mut Function, tables: &mut Tables, shape: &Shape, count: &Count) {
    if let Some((marker, _)) = shape.hint {
        func.layout.remove_inst(marker);
    }
    let mut escapes = if shape.exit_count > 1 { escapes(func, shape) } else { BTreeMap::new() };
    let mut copier = Copier::new(shape, tables, (shape.entry, 0), count.exit);
    for _ in 0..count.repeats {
        copier.copy_trip(func);
        for (&(block, value), escape) in &mut escapes {
            escape.at_end.extend(copier.latest(block, value));
        }
    }
    copier.finish(func);
    let (branch, side) = count.exit;
    jump_instead(func, branch, edges(func, branch)[side]);
    if escapes.is_empty() {
        return;
    }
    let (sources, mut variables) = (Sources::new(func), Variables::default());
    for ((block, value), Escape { users, at_end }) in escapes {
        let mut variable =
            variables.next(&sources, value, at_end.into_iter().chain([(block, value)]));
        for (at, inst) in users {
            let merged = variable.on_entry(func, at);
            func.dfg.map_inst_values(inst, |arg| if arg == value { merged } else { arg });
        }
        variable.finish(func, |_, _| {});
    }
}

/// A value of a loop that is used after it.
#[derive(Default)]
struct Escape {
    users: Vec<(Block, Inst)>,
    /// Its copies.
    at_end: Vec<(Block, Value)>,
}

/// By the block that defines each.
fn escapes(func: &Function, shape: &Shape) -> BTreeMap<(Block, Value), Escape> {
    let mut inside = EntitySet::new();
    inside.extend(shape.blocks.iter().copied());
    let mut escapes = BTreeMap::<_, Escape>::new();
    for block in func.layout.blocks().filter(|&block| !inside.contains(block)) {
        for inst in func.layout.block_insts(block) {
            each_value(func, inst, |value| {
                if let Some(home) = block_of(func, value).filter(|&home| inside.contains(home)) {
                    escapes.entry((home, value)).or_default().users.push((block, inst));
                }
            });
        }
    }
    escapes
}
