//! Turns the product of a loop's counter and a stride into a counter of its own.
//!
//! A product of dwords is three instructions, and one of 64 bits about ten.

use super::flow::Flow;
use super::shape::{Shape, shapes};
use crate::cfg::{block_of, edge_args, edges, map_edges, may_loop, target};
use crate::editor::{Build, Editor, definition, resolve_aliases};
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value};
use genlift_dialect::{Body, constant_bits};

/// Each holds a register throughout its loop.
const MAX_COUNTERS: usize = 6;

/// `(counter + offset) * stride`, where the counter goes from `first` by `step`.
struct Product {
    first: Value,
    step: Value,
    offset: Option<Value>,
    stride: Value,
}

pub(crate) fn step_products(body: &mut Body) {
    if !may_loop(&body.func) {
        return;
    }
    let (flow, mut changed) = (Flow::new(&mut body.func), false);
    for (lp, shape) in shapes(body, &flow, 1) {
        let func = &body.func;
        let is_invariant =
            |value| block_of(func, value).is_some_and(|block| !flow.loops.is_in_loop(block, lp));
        let products = shape.insts(func).filter_map(|inst| {
            Some((inst, as_product(func, &shape, func.dfg.insts[inst], &is_invariant)?))
        });
        let products: Vec<_> = products.take(MAX_COUNTERS).collect();
        let e = Editor::new(body);
        for (inst, Product { first, step, offset, stride }) in products {
            e.goto(shape.entry);
            let start = e.imul(offset.map_or(first, |offset| e.iadd(first, offset)), stride);
            let (step, ty) = (e.imul(step, stride), e.ty(stride));
            let counter = e.with(|cursor| cursor.func.dfg.append_block_param(shape.header(), ty));
            e.goto(shape.latch);
            for (branch, value) in [(shape.entry, start), (shape.latch, e.iadd(counter, step))] {
                e.with(|cursor| {
                    map_edges(cursor.func, branch, |func, mut edge| {
                        if target(func, edge) == shape.header() {
                            edge.append_argument(value, &mut func.dfg.value_lists);
                        }
                        edge
                    });
                });
            }
            e.replace(inst, &[counter]);
            changed = true;
        }
    }
    if changed {
        resolve_aliases(&mut body.func);
    }
}

fn as_product(
    func: &Function,
    shape: &Shape,
    data: InstructionData,
    is_invariant: &impl Fn(Value) -> bool,
) -> Option<Product> {
    // The operand that changes, and the one that does not.
    let operands = |data, wanted| match data {
        InstructionData::Binary { opcode, args: [x, y] } if opcode == wanted => {
            [(x, y), (y, x)].into_iter().find(|&(_, fixed)| is_invariant(fixed))
        }
        _ => None,
    };
    let addends = |value| operands(definition(&func.dfg, value)?, Opcode::Iadd);
    let (index, stride) = operands(data, Opcode::Imul)?;
    if constant_bits(&func.dfg, stride).is_some() {
        return None;
    }
    let (counter, offset) = addends(index).map_or((index, None), |(x, y)| (x, Some(y)));
    let position = func.dfg.block_params(shape.header()).iter().position(|&it| it == counter)?;
    let (stepped, step) = addends(edge_args(func, shape.back)[position])?;
    let first = edge_args(func, *edges(func, shape.entry).first()?)[position];
    (stepped == counter).then_some(Product { first, step, offset, stride })
}
