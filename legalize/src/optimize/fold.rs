//! The few rewrites that turn a known counter into known indices and branches. They cost little
//! beside a run of the e-graph, which comes later.

use super::ssa::incoming_edges;
use crate::cfg::{edges, jump_instead, reverse_postorder};
use crate::editor::{definition, replace_inst, resolve_arguments, resolve_edges};
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, BlockCall, Function, InstBuilder, InstructionData, Opcode, Type, Value,
};
use genlift_dialect::build::fold::{apply, is_evaluable};
use genlift_dialect::constant_bits;
use rustc_hash::FxHashMap;

pub(super) enum Folded {
    Value(Value),
    /// To be computed by this instruction, which may be the same.
    Instruction(InstructionData),
}

#[derive(Default)]
pub(super) struct Folder {
    constants: FxHashMap<(Type, u64), Value>,
}

impl Folder {
    /// It is defined in the entry block.
    pub fn constant(&mut self, func: &mut Function, ty: Type, bits: u64) -> Value {
        let bits = bits & u64::MAX >> 64u32.saturating_sub(ty.bits());
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            let mut cursor = FuncCursor::new(func);
            if let Some(entry) = cursor.func.layout.entry_block() {
                cursor.goto_first_insertion_point(entry);
            }
            cursor.ins().iconst(ty, bits as i64)
        })
    }

    /// Simplifies an instruction whose one result is a `ty`, and whose arguments are no aliases.
    pub fn fold(&mut self, func: &mut Function, data: InstructionData, ty: Type) -> Folded {
        let known = |value| constant_bits(&func.dfg, value);
        let (x, y) = match data {
            InstructionData::UnaryImm { imm, .. } => {
                return Folded::Value(self.constant(func, ty, imm.bits() as u64));
            }
            InstructionData::Ternary { opcode: Opcode::Select, args: [cond, yes, no] }
                if let Some(cond) = known(cond) =>
            {
                return Folded::Value(if cond == 0 { no } else { yes });
            }
            InstructionData::Unary { opcode: Opcode::Ireduce, arg }
                if let Some(InstructionData::Unary {
                    opcode: Opcode::Uextend | Opcode::Sextend,
                    arg,
                }) = definition(&func.dfg, arg)
                    && func.dfg.value_type(arg) == ty =>
            {
                return Folded::Value(func.dfg.resolve_aliases(arg));
            }
            _ if !is_evaluable(data.opcode()) || ty.bits() > 64 => {
                return Folded::Instruction(data);
            }
            InstructionData::Unary { arg, .. } => (arg, arg),
            InstructionData::Binary { args: [x, y], .. }
            | InstructionData::IntCompare { args: [x, y], .. } => (x, y),
            _ => return Folded::Instruction(data),
        };
        let commutes = matches!(data.opcode(), Opcode::Iadd | Opcode::Imul | Opcode::Bor);
        match (known(x), known(y)) {
            (Some(a), Some(b))
                if let Some(bits) = apply(data, [func.dfg.value_type(x), ty], a, b) =>
            {
                Folded::Value(self.constant(func, ty, bits))
            }
            (None, Some(b)) => self.with_constant(func, data, x, b),
            (Some(a), None) if commutes => self.with_constant(func, data, y, a),
            _ => Folded::Instruction(data),
        }
    }

    fn with_constant(
        &mut self,
        func: &mut Function,
        data: InstructionData,
        x: Value,
        bits: u64,
    ) -> Folded {
        use Opcode::*;
        let ty = func.dfg.value_type(x);
        match (data.opcode(), bits) {
            (Bor | Bxor | Ishl | Ushr | Sshr, 0) | (Imul | Udiv | Sdiv, 1) => Folded::Value(x),
            (Imul | Band, 0) => Folded::Value(self.constant(func, ty, 0)),
            (opcode @ (Iadd | Isub), _) => {
                let (base, first) = plus_constant(func, x);
                let sum = if opcode == Iadd {
                    first.wrapping_add(bits)
                } else {
                    first.wrapping_sub(bits)
                };
                match self.constant(func, ty, sum) {
                    zero if constant_bits(&func.dfg, zero) == Some(0) => Folded::Value(base),
                    sum => Folded::Instruction(InstructionData::Binary {
                        opcode: Iadd,
                        args: [base, sum],
                    }),
                }
            }
            _ => Folded::Instruction(data),
        }
    }
}

/// `value` as another plus a constant, which may be 0.
pub(crate) fn plus_constant(func: &Function, value: Value) -> (Value, u64) {
    let dfg = &func.dfg;
    let value = dfg.resolve_aliases(value);
    let Some(InstructionData::Binary { opcode, args }) = definition(dfg, value) else {
        return (value, 0);
    };
    let [x, y] = args.map(|arg| dfg.resolve_aliases(arg));
    match (opcode, constant_bits(dfg, x), constant_bits(dfg, y)) {
        (Opcode::Iadd, _, Some(bits)) => (x, bits),
        (Opcode::Iadd, Some(bits), _) => (y, bits),
        (Opcode::Isub, _, Some(bits)) => (x, bits.wrapping_neg()),
        _ => (value, 0),
    }
}

/// Folds every instruction and branch. Answers whether a branch went, which can leave blocks
/// unreachable.
pub(super) fn fold_function(func: &mut Function) -> bool {
    let (mut folder, mut lost_edge) = (Folder::default(), false);
    let order = reverse_postorder(func);
    let incoming = incoming_edges(func, &order);
    for block in order {
        fold_params(func, block, &incoming[block]);
        let mut next = func.layout.first_inst(block);
        while let Some(inst) = next {
            next = func.layout.next_inst(inst);
            resolve_arguments(&mut func.dfg, inst);
            match (func.dfg.insts[inst], func.dfg.inst_results(inst)) {
                (InstructionData::UnaryImm { .. }, _) => {}
                (InstructionData::Brif { arg, .. }, _) => {
                    if let Some(bits) = constant_bits(&func.dfg, arg) {
                        jump_instead(func, inst, edges(func, inst)[usize::from(bits == 0)]);
                        lost_edge = true;
                    }
                }
                (data, &[result]) => match folder.fold(func, data, func.dfg.value_type(result)) {
                    Folded::Value(value) => replace_inst(func, inst, &[value]),
                    Folded::Instruction(data) => func.dfg.insts[inst] = data,
                },
                _ => {}
            }
        }
    }
    resolve_edges(func);
    lost_edge
}

/// Replaces each parameter that gets the same constant on every edge, as a counter does that both
/// arms of a branch step. The e-graph does not look through parameters.
fn fold_params(func: &mut Function, block: Block, incoming: &[BlockCall]) {
    for index in 0..func.dfg.num_block_params(block) {
        let (dfg, param) = (&func.dfg, func.dfg.block_params(block)[index]);
        let mut args = incoming.iter().map(|edge| {
            let arg = edge.args(&dfg.value_lists).nth(index)?.as_value()?;
            constant_bits(dfg, dfg.resolve_aliases(arg))
        });
        let ty = dfg.value_type(param);
        if ty.is_int()
            && let Some(bits) = args.next().flatten()
            && args.all(|other| other == Some(bits))
        {
            func.dfg.replace_block_param(param, ty);
            let mut cursor = FuncCursor::new(func).at_first_insertion_point(block);
            cursor.ins().with_result(param).iconst(ty, bits as i64);
        }
    }
}
