//! Copies library routines into their callers.
//!
//! Cranelift's inliner gives the caller a new signature and function reference for each one of each
//! copy, and does not say which is which. A call's meaning is kept by its reference, and the passes
//! count on one reference for each intrinsic, so the copy is made here.

use crate::cfg::{edge_args, edges, reverse_postorder, target};
use crate::editor::{Build, Editor, Types, Values, calls_in_reverse, resolve_aliases};
use crate::{Error, MAX_INSTRUCTIONS};
use cranelift_codegen::ir::{AbiParam, Block, Inst, InstBuilderBase, Opcode, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::ReservedValue;
use genlift_dialect::build::fold::bits_of;
use genlift_dialect::{Body, Intrinsic, RoutineName};
use std::sync::Arc;

/// Inlines every routine call. `find` gives routines that call no other and have no `br_table`.
pub(crate) fn inline_routines(
    body: &mut Body,
    find: impl FnMut(RoutineName) -> Result<Arc<Body>, Error>,
) -> Result<(), Error> {
    inline_some_routines(body, |_| true, find)
}

pub(crate) fn inline_some_routines(
    body: &mut Body,
    wanted: impl Fn(RoutineName) -> bool,
    mut find: impl FnMut(RoutineName) -> Result<Arc<Body>, Error>,
) -> Result<(), Error> {
    let mut calls = Vec::new();
    let mut size = body.func.dfg.num_insts();
    let is_wanted = |call| matches!(call, Intrinsic::Routine(name) if wanted(name));
    for (inst, intrinsic) in calls_in_reverse(body, is_wanted) {
        let Intrinsic::Routine(name) = intrinsic else { continue };
        let routine = find(name)?;
        size += routine.func.dfg.num_insts();
        if size > MAX_INSTRUCTIONS {
            return Err(Error::Limit(format!(
                "with its library routines inlined, the kernel is over the limit of {MAX_INSTRUCTIONS} instructions"
            )));
        }
        calls.push((inst, name, routine));
    }
    // Cranelift numbers what it inserts quickest from first to last. Blocks are split from last to first.
    let (mut straight, branching): (Vec<_>, Vec<_>) =
        calls.into_iter().partition(|(_, _, routine)| is_straight(routine));
    straight.reverse();
    let (e, mut has_aliases) = (Editor::sharing(body), false);
    for (inst, name, routine) in straight.iter().chain(&branching) {
        if signature_of(routine) != (e.types(&e.args(*inst)), e.result_types(*inst)) {
            let signature = &routine.func.signature;
            return Err(Error::invalid(format!("`lib_{name}` has the signature {signature}")));
        }
        has_aliases |= inline(&e, *inst, routine);
    }
    if has_aliases {
        resolve_aliases(&mut body.func);
    }
    Ok(())
}

/// The types of a routine's arguments, and of its results.
pub(crate) fn signature_of(routine: &Body) -> (Types, Types) {
    let types = |abi: &[AbiParam]| abi.iter().map(|param| param.value_type).collect();
    (types(&routine.func.signature.params), types(&routine.func.signature.returns))
}

/// A copy of `routine` with nothing left over from earlier passes, so that its size is its cost.
pub(crate) fn compacted(routine: &Body) -> Body {
    use cranelift_codegen::ir::InstBuilder;
    let mut copy = Body::default();
    let signature = &routine.func.signature;
    copy.func.signature = signature.clone();
    let entry = copy.func.dfg.make_block();
    copy.func.layout.append_block(entry);
    let params = signature.params.iter();
    let args: Values =
        params.map(|abi| copy.func.dfg.append_block_param(entry, abi.value_type)).collect();
    let e = Editor::new(&mut copy);
    e.switch_to(entry);
    let results: Types = signature.returns.iter().map(|abi| abi.value_type).collect();
    let exit = e.with(|cursor| {
        let exit = cursor.func.dfg.make_block();
        cursor.func.layout.append_block(exit);
        exit
    });
    let returned: Values = e.with(|cursor| {
        results.iter().map(|&ty| cursor.func.dfg.append_block_param(exit, ty)).collect()
    });
    copy_blocks(&e, routine, &args, Some(exit));
    e.switch_to(exit);
    e.with(|cursor| cursor.ins().return_(&returned));
    crate::optimize::simplify_branches(&mut copy);
    copy
}

fn is_straight(routine: &Body) -> bool {
    routine.func.layout.entry_block() == routine.func.layout.last_block()
}

/// Answers whether it leaves aliases.
fn inline(e: &Editor<'_>, call: Inst, routine: &Body) -> bool {
    let (args, mark) = (e.args(call), e.mark());
    if !is_straight(routine) {
        copy_blocks(e, routine, &args, Some(e.open_block_at(call)));
        return false;
    }
    e.goto(call);
    e.replace_since(mark, call, &copy_blocks(e, routine, &args, None))
}

/// Copies `routine` to the editor's position. A `return` becomes a jump to `after`; without one,
/// its values are the answer.
fn copy_blocks(e: &Editor<'_>, routine: &Body, args: &[Value], after: Option<Block>) -> Values {
    let (func, dfg) = (&routine.func, &routine.func.dfg);
    let order = reverse_postorder(func);
    let mut values = SecondaryMap::with_default(Value::reserved_value());
    values.resize(dfg.num_values());
    let mut blocks = SecondaryMap::with_default(Block::reserved_value());
    for (index, &block) in order.iter().enumerate() {
        let mut params = Values::from(args);
        if let (1.., Some(after)) = (index, after) {
            (blocks[block], params) =
                e.new_block(after, &dfg.block_param_types(block).collect::<Types>());
        }
        dfg.block_params(block).iter().zip(params).for_each(|(&old, new)| values[old] = new);
    }
    for (index, &block) in order.iter().enumerate() {
        if index > 0 {
            e.switch_to(blocks[block]);
        }
        for inst in func.layout.block_insts(block) {
            let data = dfg.insts[inst];
            if let Some(bits) = bits_of(data) {
                let old = dfg.first_result(inst);
                values[old] = e.constant(dfg.value_type(old), bits);
                continue;
            }
            let map = |old: &[Value]| {
                let mut new = Values::from_slice(old);
                new.iter_mut().for_each(|value| *value = values[*value]);
                new
            };
            let edge = |index: usize| {
                let edge = edges(func, inst)[index];
                (blocks[target(func, edge)], map(&edge_args(func, edge)))
            };
            let (args, results) = (|| map(dfg.inst_args(inst)), dfg.inst_results(inst));
            match (data.opcode(), after) {
                (Opcode::Call, _) if let Some(intrinsic) = routine.intrinsic(inst) => {
                    let types: Types = results.iter().map(|&old| dfg.value_type(old)).collect();
                    let copies = e.call(intrinsic, &args(), &types);
                    results.iter().zip(copies).for_each(|(&old, new)| values[old] = new);
                }
                (Opcode::Return, Some(after)) => e.jump(after, &args()),
                (Opcode::Return, None) => return args(),
                (Opcode::Jump, _) => e.jump(edge(0).0, &edge(0).1),
                (Opcode::Brif, _) => {
                    let (yes, no) = (edge(0), edge(1));
                    e.branch(args()[0], (yes.0, &yes.1), (no.0, &no.1));
                }
                // Its flags are an index into the routine's own table.
                (Opcode::Bitcast, _) => {
                    let copy =
                        e.bitcast(dfg.value_type(results[0]), values[dfg.inst_args(inst)[0]]);
                    values[results[0]] = copy;
                }
                _ => e.with(|cursor| {
                    let mut data = data;
                    let args = data.arguments_mut(&mut cursor.func.dfg.value_lists);
                    args.iter_mut().for_each(|arg| *arg = values[*arg]);
                    let (copy, into) = cursor.ins().build(data, dfg.ctrl_typevar(inst));
                    results
                        .iter()
                        .zip(into.inst_results(copy))
                        .for_each(|(&old, &new)| values[old] = new);
                }),
            }
        }
    }
    Values::new()
}
