//! Signed lane numbers, as in `subgroupBroadcast(x, 0)`, which WGSL allows and naga does not.

use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::{Expression, Function, GatherMode, Handle, Module, Scalar, Statement, TypeInner};
use rustc_hash::FxHashSet;

use super::blocks::each_block;

type Expressions = FxHashSet<Handle<Expression>>;

/// Converts each to `u32`.
pub(super) fn make_unsigned(module: &mut Module) {
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    let functions = module.functions.iter().map(|(_, function)| function).chain(entries);
    let signed: Vec<_> = functions.map(|function| signed_scalars(module, function)).collect();
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    let functions = module.functions.iter_mut().map(|(_, function)| function).chain(entries);
    for (function, signed) in functions.zip(signed).filter(|(_, signed)| !signed.is_empty()) {
        each_block(function, |block, function| {
            for (mut statement, span) in std::mem::take(block).span_into_iter() {
                if let Some(lane) = lane_of(&mut statement).filter(|lane| signed.contains(lane)) {
                    let unsigned = Expression::As { expr: *lane, target: Scalar::U32 };
                    *lane = function.expressions.append(unsigned, span);
                    block.push(Statement::Emit(naga::Range::new_from_bounds(*lane, *lane)), span);
                }
                block.push(statement, span);
            }
        });
    }
}

/// The `i32`s of a function, if it has a subgroup operation. Validation reports what has no type.
fn signed_scalars(module: &Module, function: &Function) -> Expressions {
    let all = &function.expressions;
    let is_result = |it: &Expression| matches!(it, Expression::SubgroupOperationResult { .. });
    if !all.iter().any(|(_, expression)| is_result(expression)) {
        return Expressions::default();
    }
    let context =
        ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut types = Typifier::new();
    let is_typed = |(last, _)| types.grow(last, all, &context).is_ok();
    if !all.iter().next_back().is_some_and(is_typed) {
        return Expressions::default();
    }
    let is_signed = |&it: &_| *types.get(it, &module.types) == TypeInner::Scalar(Scalar::I32);
    all.iter().map(|(handle, _)| handle).filter(is_signed).collect()
}

fn lane_of(statement: &mut Statement) -> Option<&mut Handle<Expression>> {
    use GatherMode::*;
    let Statement::SubgroupGather { mode, .. } = statement else { return None };
    match mode {
        Broadcast(lane) | QuadBroadcast(lane) | Shuffle(lane) => Some(lane),
        // By now naga has made a literal such as `1` signed.
        ShuffleDown(lane) | ShuffleUp(lane) | ShuffleXor(lane) => Some(lane),
        BroadcastFirst | QuadSwap(_) => None,
    }
}
