//! Puts addresses in the form `base + constant`, and narrows those that come from one argument.
//!
//! The driver binds each buffer argument as a surface too. An offset in that is one dword for each
//! lane, where an address is two and a carry.

use crate::cfg::{edge_args, exits, reverse_postorder, target};
use crate::editor::{Editor, instructions, resolve_aliases};
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Value};
use cranelift_entity::SecondaryMap;
use genlift_dialect::{Binding, Input, Intrinsic, Kernel, ParamIndex, ParamKind, Space};

/// Later parameters would not fit in the binding table beside the others.
const MAX_PARAMS: usize = 200;
/// How far into an address's expression to look for constants.
const MAX_DEPTH: u32 = 6;

/// Which pointer argument a 64-bit value is an offset from.
#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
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

type Origins = SecondaryMap<Value, Origin>;

pub(crate) fn simplify_addresses(kernel: &mut Kernel, large_buffers: bool) {
    let narrows = !large_buffers && kernel.interface.params.len() <= MAX_PARAMS;
    let origins = if narrows { trace_pointers(kernel) } else { Origins::new() };
    let accesses = instructions(&kernel.body.func).filter_map(|inst| {
        Some((inst, kernel.body.intrinsic(inst).filter(|call| call.space().is_some())?))
    });
    for (inst, call) in accesses.collect::<Vec<_>>() {
        let e = &Editor::new(&mut kernel.body);
        e.goto(inst);
        let (mut args, results) = (e.args(inst), e.result_types(inst));
        // Not every target has 64-bit atomics on a surface.
        let is_wide_atomic =
            matches!(call, Intrinsic::Atomic(..)) && results[..] != [I32] && results[..] != [F32];
        let surface = match (call.space(), origins[args[0]]) {
            (Some(Space::Global), Origin::Pointer(param, _)) if !is_wide_atomic => {
                Some((param, Space::Storage(Binding::Direct(param))))
            }
            (Some(Space::Constant), Origin::Pointer(param, _)) => {
                Some((param, Space::Uniform(Binding::Direct(param))))
            }
            (Some(space), _) if space.address_type() == I32 => None,
            _ => continue,
        };
        let mut sum = Splitter { e, origins: &origins }.split(args[0], MAX_DEPTH);
        let Some((param, space)) = surface else {
            let address = if sum.constant == 0 { args[0] } else { sum.build(e) };
            e.with(|cursor| cursor.func.dfg.inst_args_mut(inst)[0] = address);
            continue;
        };
        // The surface is the whole allocation, and the driver says how far into it the pointer is.
        let past =
            e.with(|cursor| kernel.interface.input(cursor.func, Input::BufferOffset(param), I32));
        sum.base = [sum.base, past].into_iter().flatten().reduce(|x, y| e.add(x, y));
        args[0] = sum.build(e);
        e.replace(inst, &e.call(call.with_space(space), &args, &results));
    }
    resolve_aliases(&mut kernel.body.func);
}

fn trace_pointers(kernel: &Kernel) -> Origins {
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

/// The low 32 bits of a value, less its pointer argument: `base + constant`.
#[derive(Clone, Copy)]
struct Sum {
    base: Option<Value>,
    constant: i32,
}

impl Sum {
    fn of(base: Value) -> Self {
        Self { base: Some(base), constant: 0 }
    }

    fn build(self, e: &Editor<'_>) -> Value {
        match (self.base, i64::from(self.constant)) {
            (Some(base), 0) => base,
            (Some(base), constant) => e.add(base, constant),
            (None, constant) => e.constant(I32, constant),
        }
    }
}

struct Splitter<'a, 'f> {
    e: &'a Editor<'f>,
    origins: &'a Origins,
}

impl Splitter<'_, '_> {
    fn split(&self, value: Value, depth: u32) -> Sum {
        let e = self.e;
        let (whole, is_narrow) = (Sum { base: None, constant: 0 }, e.ty(value) == I32);
        // A 32-bit value with no constant in it serves as it is.
        let is_unchanged = |parts: &[Sum]| is_narrow && parts.iter().all(|part| part.constant == 0);
        match (e.known(value), e.definition(value).filter(|_| depth > 0), self.origins[value]) {
            (Some(bits), ..) => Sum { constant: bits as i32, ..whole },
            (.., Origin::Pointer(_, pointer)) if pointer == value => whole,
            (
                _,
                Some(InstructionData::Unary { opcode: Opcode::Sextend | Opcode::Uextend, arg }),
                _,
            ) if e.ty(arg) == I32 => self.split(arg, depth),
            (
                _,
                Some(InstructionData::Binary {
                    opcode: opcode @ (Opcode::Iadd | Opcode::Isub),
                    args,
                }),
                _,
            ) => {
                let [x, y] = args.map(|arg| self.split(arg, depth - 1));
                let base = match (x.base, y.base) {
                    _ if is_unchanged(&[x, y]) => Some(value),
                    (Some(x), Some(y)) => Some(e.binary(opcode, x, y)),
                    (None, Some(y)) if opcode == Opcode::Isub => Some(e.neg(y)),
                    (x, y) => x.or(y),
                };
                let constant = if opcode == Opcode::Iadd {
                    x.constant.wrapping_add(y.constant)
                } else {
                    x.constant.wrapping_sub(y.constant)
                };
                Sum { base, constant }
            }
            (
                _,
                Some(InstructionData::Binary {
                    opcode: opcode @ (Opcode::Ishl | Opcode::Imul),
                    args: [x, y],
                }),
                _,
            ) if let Some(by) = e.known(y).filter(|&by| opcode == Opcode::Imul || by < 32) => {
                let (x, factor) = (
                    self.split(x, depth - 1),
                    if opcode == Opcode::Ishl { 1 << by } else { by as i32 },
                );
                let base = if is_unchanged(&[x]) {
                    Some(value)
                } else {
                    x.base.map(|base| e.binary(opcode, base, by as i64))
                };
                Sum { base, constant: x.constant.wrapping_mul(factor) }
            }
            (.., Origin::Pointer(_, pointer)) => {
                Sum::of(e.sub(e.unsigned(I32, value), e.unsigned(I32, pointer)))
            }
            _ => Sum::of(e.unsigned(I32, value)),
        }
    }
}
