//! Generic pointers: resolved where the space can be seen, else dispatched at run time.
//!
//! A generic pointer to global memory is the address itself. One to private or local memory is
//! the offset, under a tag that no global address has.

use crate::Error;
use crate::cfg::{edge_args, edges, reverse_postorder, target};
use crate::editor::{Build, Editor, calls_in_reverse, definition, resolve_aliases, rewrite};
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{
    Input, Intrinsic, Kernel, NULL_OFFSET, ParamKind, Space, constant_bits, generic_tag,
};
use smallvec::smallvec;

/// What is known of where a 64-bit value points.
#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    /// Nowhere: it is null, or has not been visited.
    #[default]
    Nowhere,
    In(Space),
    /// It is no pointer.
    Number,
    /// It is made of arguments and numbers. The host can point only to global memory.
    Host,
    Unknown,
}

impl Origin {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nowhere, origin) | (origin, Self::Nowhere) => origin,
            _ if self == other => self,
            (Self::Number, Self::Host) | (Self::Host, Self::Number) => Self::Host,
            _ => Self::Unknown,
        }
    }
}

fn is_cast(intrinsic: Intrinsic) -> bool {
    matches!(
        intrinsic,
        Intrinsic::ToGeneric(_) | Intrinsic::FromGeneric(_) | Intrinsic::GenericIs(_)
    )
}

pub(crate) fn resolve_generic_pointers(
    kernel: &mut Kernel,
    has_subroutines: bool,
) -> Result<(), Error> {
    let accesses = calls_in_reverse(&kernel.body, |call| call.space() == Some(Space::Generic));
    if accesses.is_empty() && !kernel.body.intrinsics.iter().any(is_cast) {
        return Ok(());
    }
    let origins = origins(kernel);
    // Another function may have memory that this one has not.
    let spaces =
        if has_subroutines { vec![Space::Private, Space::Local] } else { tagged_spaces(kernel) };
    let e = Editor::new(&mut kernel.body);
    for (inst, intrinsic) in accesses {
        let (pointer, types) = (e.args(inst)[0], e.result_types(inst));
        let mut args = e.args(inst);
        let mut access = |space: Space| {
            args[0] = e.resize(space.address_type(), pointer);
            e.call(intrinsic.with_space(space), &args, &types)
        };
        let space = match origins[pointer] {
            Origin::In(space) => space,
            Origin::Host => Space::Global,
            _ if spaces.is_empty() => Space::Global,
            _ => {
                let after = e.open_block_at(inst);
                for &space in &spaces {
                    e.leave_if(is_in(&e, pointer, space), after, || access(space));
                }
                e.jump(after, &access(Space::Global));
                continue;
            }
        };
        e.goto(inst);
        e.replace(inst, &access(space));
    }
    resolve_aliases(&mut kernel.body.func);
    rewrite(&mut kernel.body, |e, inst| Ok(lower_cast(e, inst).map(|value| smallvec![value])))
}

/// The spaces besides global that the kernel has any memory in.
fn tagged_spaces(kernel: &Kernel) -> Vec<Space> {
    let interface = &kernel.interface;
    let has_local = interface.local_bytes > 0
        || interface.params.iter().any(|param| matches!(param.kind, ParamKind::Local { .. }));
    let has_private = !kernel.body.func.sized_stack_slots.is_empty();
    let spaces = [has_private.then_some(Space::Private), has_local.then_some(Space::Local)];
    spaces.into_iter().flatten().collect()
}

/// Follows pointers from their casts through arithmetic, selects and block parameters.
fn origins(kernel: &Kernel) -> SecondaryMap<Value, Origin> {
    let (body, func, dfg) = (&kernel.body, &kernel.body.func, &kernel.body.func.dfg);
    let order = reverse_postorder(func);
    let mut origins = SecondaryMap::<Value, Origin>::new();
    let params = order.first().map_or(&[][..], |&entry| dfg.block_params(entry));
    for (&param, input) in params.iter().zip(&kernel.interface.inputs) {
        let is_argument = matches!(input, Input::Argument { .. });
        origins[param] = if is_argument { Origin::Host } else { Origin::Unknown };
    }
    // Only an index is scaled, unless a pointer is being rounded down.
    let is_index = |value| {
        !matches!(definition(dfg, value), Some(InstructionData::Binary { opcode: Opcode::Ushr | Opcode::Udiv, args })
            if constant_bits(dfg, args[1]).is_some())
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for inst in order.iter().flat_map(|&block| func.layout.block_insts(block)) {
            let origin = match (body.intrinsic(inst), dfg.insts[inst]) {
                (Some(Intrinsic::ToGeneric(space)), _) => Origin::In(space),
                (_, InstructionData::UnaryImm { imm, .. }) if imm.bits() == 0 => Origin::Nowhere,
                (_, InstructionData::UnaryImm { imm, .. }) if i32::try_from(imm.bits()).is_ok() => {
                    Origin::Number
                }
                (_, InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Sextend, .. }) => {
                    Origin::Number
                }
                (
                    _,
                    InstructionData::Binary {
                        opcode: opcode @ (Opcode::Imul | Opcode::Ishl),
                        args: [x, y],
                    },
                ) if let Some(by) = constant_bits(dfg, y)
                    && if opcode == Opcode::Imul {
                        (2..1 << 16).contains(&by)
                    } else {
                        (1..16).contains(&by)
                    }
                    && is_index(x) =>
                {
                    Origin::Number
                }
                (_, InstructionData::Ternary { opcode: Opcode::Select, args: [_, yes, no] }) => {
                    origins[yes].or(origins[no])
                }
                (_, InstructionData::Binary { opcode, args: [x, y] }) => {
                    match (opcode, origins[x], origins[y]) {
                        (_, Origin::In(_), Origin::In(_)) => Origin::Unknown,
                        (Opcode::Iadd, pointer @ Origin::In(_), _)
                        | (Opcode::Iadd, _, pointer @ Origin::In(_)) => pointer,
                        // Anything else that is subtracted may be a pointer, which leaves a distance.
                        (Opcode::Isub, pointer @ Origin::In(_), _)
                            if constant_bits(dfg, y).is_some() =>
                        {
                            pointer
                        }
                        (Opcode::Iadd, x, y) => x.or(y).or(Origin::Number),
                        _ => Origin::Unknown,
                    }
                }
                _ => Origin::Unknown,
            };
            for &result in dfg.inst_results(inst) {
                origins[result] = origins[result].or(origin);
            }
            for &edge in edges(func, inst) {
                for (&param, arg) in
                    dfg.block_params(target(func, edge)).iter().zip(edge_args(func, edge))
                {
                    let merged = origins[param].or(origins[arg]);
                    changed |= std::mem::replace(&mut origins[param], merged) != merged;
                }
            }
        }
    }
    origins
}

fn is_in(e: &Editor<'_>, pointer: Value, space: Space) -> Value {
    match generic_tag(space) {
        Some(tag) => e.eq(e.halves(pointer)[1], i64::from(tag)),
        None => {
            let tagged = e.or(is_in(e, pointer, Space::Private), is_in(e, pointer, Space::Local));
            e.xor(tagged, e.number(I8, 1))
        }
    }
}

fn lower_cast(e: &Editor<'_>, inst: Inst) -> Option<Value> {
    let intrinsic = e.intrinsic(inst).filter(|&intrinsic| is_cast(intrinsic))?;
    let pointer = e.args(inst)[0];
    let null = i64::from(NULL_OFFSET);
    Some(match intrinsic {
        Intrinsic::GenericIs(space) => is_in(e, pointer, space),
        Intrinsic::ToGeneric(space) if let Some(tag) = generic_tag(space) => {
            let tagged = e.or(e.resize(I64, pointer), i64::from(tag) << 32);
            match e.definition(pointer).map(|data| data.opcode()) {
                Some(Opcode::StackAddr) => tagged,
                _ => e.select(e.ne(pointer, null), tagged, 0),
            }
        }
        Intrinsic::FromGeneric(Space::Private | Space::Local) => {
            e.select(pointer, e.resize(I32, pointer), null)
        }
        _ => pointer,
    })
}
