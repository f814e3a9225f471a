//! Moves a loop's test from its head to its end, and puts a copy before the loop.
//!
//! A trip then has one branch, and its body is certain to run, so that loads can leave it.

use super::dead_code::drop_params;
use super::effect;
use super::evaluate::evaluate;
use super::flow::Flow;
use super::shape::{Shape, shapes};
use crate::cfg::{defined_in, edge_args, edges, jump_instead, may_loop, target};
use crate::editor::{Editor, Values};
use cranelift_codegen::ir::function::FunctionStencil;
use cranelift_codegen::ir::{Block, Function, Inst, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Body, Effect};

/// The most instructions in a test, with its constants and its branch.
const MAX_TEST: usize = 12;
/// Outer loops branch too seldom to matter.
const LEVELS: usize = 3;

pub(crate) fn rotate_loops(body: &mut Body) {
    if !may_loop(&body.func) {
        return;
    }
    let flow = Flow::new(&mut body.func);
    let mut loops = shapes(body, &flow, LEVELS);
    loops.retain(|(_, shape)| is_tested_first(body, shape));
    if loops.is_empty() {
        return;
    }
    // After its loop, each value of a header is a parameter of a new block.
    let (func, mut renamed, mut afters) = (&mut body.func, SecondaryMap::new(), Vec::new());
    let mut is_unused = SecondaryMap::<Value, bool>::new();
    for (lp, shape) in &loops {
        shape.hint.into_iter().for_each(|(marker, _)| func.layout.remove_inst(marker));
        let after = *afters.push_mut(func.dfg.make_block());
        for value in defined_in(func, shape.header()) {
            let ty = func.dfg.value_type(value);
            let param = func.dfg.append_block_param(after, ty);
            renamed[value] = Some((*lp, param));
            is_unused[param] = true;
        }
    }
    let FunctionStencil { layout, dfg, .. } = &mut func.stencil;
    for block in layout.blocks() {
        for inst in layout.block_insts(block) {
            dfg.map_inst_values(inst, |value| match renamed[value] {
                Some((lp, param)) if !flow.loops.is_in_loop(block, lp) => {
                    is_unused[param] = false;
                    param
                }
                _ => value,
            });
        }
    }
    let e = Editor::new(body);
    for ((lp, shape), after) in loops.iter().zip(afters) {
        rotate(&e, shape, after, |value| match renamed[value] {
            Some((home, param)) if home == *lp => {
                is_unused[param] = false;
                param
            }
            _ => value,
        });
    }
    drop_params(&mut body.func, |param| !is_unused[param]);
    // Later passes hoist into the block before each loop.
    Flow::new(&mut body.func);
}

fn is_tested_first(body: &Body, shape: &Shape) -> bool {
    let (func, header) = (&body.func, shape.header());
    let mut insts = func.layout.block_insts(header).rev();
    let is_plain = |inst| match effect(body, inst) {
        Effect::Pure => body.intrinsic(inst).is_none(),
        other => other == Effect::Marker && shape.hint.is_some_and(|hint| hint.0 == inst),
    };
    shape.exit_count == 1
        && edges(func, shape.latch).len() == 1
        && shape.tests.first().map(|exit| exit.0) == insts.next()
        && insts.by_ref().take(MAX_TEST).all(is_plain)
        && insts.next().is_none()
}

fn rotate(e: &Editor<'_>, shape: &Shape, after: Block, rename: impl FnMut(Value) -> Value) {
    let (header, (test, side)) = (shape.header(), shape.tests[0]);
    let (exit, args) = e.with(|cursor| {
        let edge = edges(cursor.func, test)[side];
        let exit = target(cursor.func, edge);
        cursor.func.layout.insert_block(after, exit);
        (exit, edge_args(cursor.func, edge))
    });
    e.switch_to(after);
    e.jump(exit, &args.into_iter().map(rename).collect::<Values>());
    for jump in [shape.entry, shape.latch] {
        let CopiedTest { args, values, cond } =
            e.with(|cursor| copy_test(cursor.func, header, test, jump));
        let mut ways = [(header, &args[..]); 2];
        ways[side] = (after, &values);
        // A known number of trips needs no test before the first.
        let known = e.with(|cursor| evaluate(&cursor.func.dfg, cond, &[]));
        if jump != shape.entry || known.map(|bits| usize::from(bits == 0)) != Some(1 - side) {
            e.goto(jump);
            e.branch(cond, ways[0], ways[1]);
            e.replace(jump, &[]);
        }
    }
    e.with(|cursor| jump_instead(cursor.func, test, edges(cursor.func, test)[1 - side]));
}

struct CopiedTest {
    /// The jump's.
    args: Values,
    /// The copy of each of the header's values.
    values: Values,
    cond: Value,
}

/// Copies the instructions of `header` before a jump to it.
fn copy_test(func: &mut Function, header: Block, test: Inst, jump: Inst) -> CopiedTest {
    let (args, originals) = (edge_args(func, edges(func, jump)[0]), defined_in(func, header));
    let copy_of = |copies: &Values, value| {
        originals.iter().position(|&it| it == value).map_or(value, |index| copies[index])
    };
    let mut copies = args.clone();
    for inst in func.layout.block_insts(header).filter(|&it| it != test).collect::<Vec<_>>() {
        let clone = func.dfg.clone_inst(inst);
        func.dfg.map_inst_values(clone, |value| copy_of(&copies, value));
        func.layout.insert_inst(clone, jump);
        copies.extend_from_slice(func.dfg.inst_results(clone));
    }
    let cond = copy_of(&copies, func.dfg.inst_args(test)[0]);
    CopiedTest { args, values: copies, cond }
}
