//! Traces addresses back to pointer arguments.

use crate::cfg::{edge_args, exits, reverse_postorder, target};
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Input, Kernel, ParamIndex, ParamKind};

/// Which pointer argument a 64-bit value is an offset from.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Origin {
    #[default]
    Unvisited,
    /// It owes nothing to any.
    Number,
    /// It was loaded or passed whole, so it may be a number of bytes or a pointer to anywhere.
    Opaque,
    /// The argument, and the entry parameter that holds it.
    Pointer(ParamIndex, Value),
    Mixed,
}

impl Origin {
    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unvisited, only) | (only, Self::Unvisited) => only,
            _ if self == other => self,
            (Self::Number, Self::Opaque) | (Self::Opaque, Self::Number) => Self::Opaque,
            _ => Self::Mixed,
        }
    }
}

pub(super) type Origins = SecondaryMap<Value, Origin>;

pub(super) fn trace_pointers(kernel: &Kernel) -> Origins {
    let (func, mut origins) = (&kernel.body.func, Origins::new());
    let (order, mut has_pointer) = (reverse_postorder(func), false);
    for (&value, &input) in order
        .first()
        .map_or(&[][..], |&entry| func.dfg.block_params(entry))
        .iter()
        .zip(&kernel.interface.inputs)
    {
        origins[value] = match input {
            Input::Argument { param, .. }
                if func.dfg.value_type(value) == I64
                    && matches!(
                        kernel.interface.params[param.index()].kind,
                        ParamKind::Global | ParamKind::Constant
                    ) =>
            {
                has_pointer = true;
                Origin::Pointer(param, value)
            }
            Input::Argument { .. } => Origin::Opaque,
            _ => Origin::Mixed,
        };
    }
    let mut again = has_pointer;
    while std::mem::take(&mut again) {
        for &block in &order {
            for inst in func.layout.block_insts(block) {
                for &result in func
                    .dfg
                    .inst_results(inst)
                    .iter()
                    .filter(|&&result| func.dfg.value_type(result) == I64)
                {
                    origins[result] = origin_of(func, func.dfg.insts[inst], &origins);
                }
            }
            for &edge in exits(func, block) {
                for (arg, &param) in
                    edge_args(func, edge).into_iter().zip(func.dfg.block_params(target(func, edge)))
                {
                    let (known, merged) = (origins[param], origins[param].merge(origins[arg]));
                    origins[param] = merged;
                    again |= known != merged && known != Origin::Unvisited;
                }
            }
        }
    }
    origins
}

fn origin_of(func: &Function, data: InstructionData, origins: &Origins) -> Origin {
    use Origin::*;
    let of =
        |&value: &Value| if func.dfg.value_type(value) == I64 { origins[value] } else { Number };
    match (data.opcode(), data.arguments(&func.dfg.value_lists)) {
        (Opcode::Iadd | Opcode::Isub, [x, y]) if of(y) == Number => of(x),
        (Opcode::Iadd, [x, y]) => match (of(x), of(y)) {
            (Number, other) | (Opaque, other @ (Opaque | Pointer(..))) => other,
            (pointer @ Pointer(..), Opaque) => pointer,
            _ => Mixed,
        },
        (Opcode::Select, [_, x, y]) => of(x).merge(of(y)),
        (Opcode::Call, _) => Opaque,
        (_, args) if args.iter().all(|arg| of(arg) == Number) => Number,
        // An index, since no pointer is scaled. Anything else may be the way to another buffer.
        (Opcode::Imul | Opcode::Ishl, _) => Number,
        _ => Mixed,
    }
}
