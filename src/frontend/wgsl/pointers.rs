//! Pointers to members and elements as arguments, which naga accepts but cannot write.
//!
//! naga is given a copy of the pointee in a marked variable instead, so it writes the access chain.
//! Then the copy is taken out of the SPIR-V, and the call gets the chain.

use naga::{
    AddressSpace, Arena, Block, Expression, Function, GlobalVariable, Handle, LocalVariable, Span,
    Statement, TypeInner,
};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::blocks::each_block;
use crate::frontend::reader::{HEADER_WORDS, Id, instructions, string};

/// No identifier is spelled so.
const MARK: &str = "&";

/// For each function, what each of its parameters points to.
type Pointees = FxHashMap<Handle<Function>, Vec<Option<Pointee>>>;
type Pointee = (Handle<naga::Type>, AddressSpace);

/// Answers whether there was any such argument.
pub(super) fn pass_copies(module: &mut naga::Module) -> bool {
    let pointee = |argument: &naga::FunctionArgument| match module.types[argument.ty].inner {
        TypeInner::Pointer { base, space } => Some((base, space)),
        _ => None,
    };
    let pointees: Pointees = (module.functions.iter())
        .map(|(handle, function)| (handle, function.arguments.iter().map(pointee).collect()))
        .collect();
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    let mut has_changed = false;
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
        each_block(function, |block, function| {
            has_changed |= copy_arguments(block, function, &mut module.global_variables, &pointees);
        });
    }
    has_changed
}

fn copy_arguments(
    block: &mut Block,
    function: &mut Function,
    globals: &mut Arena<GlobalVariable>,
    pointees: &Pointees,
) -> bool {
    let length = block.len();
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        if let Statement::Call { function: callee, arguments, .. } = &mut statement {
            let pointees = pointees.get(callee).into_iter().flatten();
            for (argument, &pointee) in arguments.iter_mut().zip(pointees) {
                let (Some(pointee), Expression::Access { .. } | Expression::AccessIndex { .. }) =
                    (pointee, &function.expressions[*argument])
                else {
                    continue;
                };
                let copy = marked_variable(function, globals, pointee, span);
                let copy = function.expressions.append(copy, span);
                let pointer = std::mem::replace(argument, copy);
                let value = function.expressions.append(Expression::Load { pointer }, span);
                block.push(Statement::Emit(naga::Range::new_from_bounds(value, value)), span);
                block.push(Statement::Store { pointer: copy, value }, span);
            }
        }
        block.push(statement, span);
    }
    block.len() != length
}

fn marked_variable(
    function: &mut Function,
    globals: &mut Arena<GlobalVariable>,
    (ty, space): Pointee,
    span: Span,
) -> Expression {
    let (name, init) = (Some(MARK.into()), None);
    if space == AddressSpace::Function {
        let variable = LocalVariable { name, ty, init };
        return Expression::LocalVariable(function.local_variables.append(variable, span));
    }
    let memory_decorations = Default::default();
    let variable = GlobalVariable { name, space, binding: None, ty, init, memory_decorations };
    Expression::GlobalVariable(globals.append(variable, span))
}

/// The module with each copy replaced by the pointer that it was loaded from.
pub(super) fn remove_copies(words: &[u32]) -> Vec<u32> {
    let (mut copies, mut loads) = (FxHashSet::<Id>::default(), FxHashMap::<Id, Id>::default());
    let (mut sources, mut copied) = (FxHashMap::<Id, Id>::default(), FxHashSet::<Id>::default());
    for inst in instructions(words).flatten() {
        match (inst.op, inst.operands) {
            (Op::Name, [id, name @ ..]) if string(name) == MARK => drop(copies.insert(*id)),
            (Op::Load, &[_, value, pointer, ..]) => drop(loads.insert(value, pointer)),
            (Op::Store, &[copy, value, ..]) if copies.contains(&copy) => {
                sources.extend(loads.get(&value).map(|&pointer| (copy, pointer)));
                copied.insert(value);
            }
            _ => {}
        }
    }
    let mut kept: Vec<u32> = words.iter().copied().take(HEADER_WORDS).collect();
    for inst in instructions(words).flatten() {
        match (inst.op, inst.operands) {
            (Op::Name | Op::Store, [id, ..]) | (Op::Variable, [_, id, ..])
                if sources.contains_key(id) => {}
            (Op::Load, [_, value, ..]) if copied.contains(value) => {}
            (Op::FunctionCall, operands) => {
                kept.push(words[inst.position]);
                kept.extend(operands.iter().map(|id| sources.get(id).unwrap_or(id)));
            }
            _ => kept.extend(&words[inst.position..inst.end()]),
        }
    }
    kept
}
