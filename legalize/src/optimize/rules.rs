//! The rewrites that pay after the e-graph has run: where unrolling, inlining or splitting has made
//! operands constant or equal, and where branches have become selects.
//!
//! Each gives one instruction at most, and none makes a legal instruction illegal.

use crate::editor::definition;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::types::{F32, I8, I32};
use cranelift_codegen::ir::{DataFlowGraph, Function, InstructionData, Opcode, Type, Value};
use genlift_dialect::build::Constants;
use genlift_dialect::build::fold::{self, apply, truncate};
use genlift_dialect::constant_bits;

pub(super) enum Folded {
    Same,
    Value(Value),
    /// To be computed by this instruction.
    Instruction(InstructionData),
}

/// What a rule makes of an instruction.
enum Rewrite {
    Value(Value),
    Constant(u64),
    Instruction(InstructionData),
    /// An operation on a value and a constant of its type.
    WithConstant(Opcode, Value, u64),
}

/// A rewritten instruction is offered to the rules again, so many times.
const MAX_STEPS: usize = 3;

/// Simplifies an instruction whose one result is a `ty`, and whose arguments are no aliases.
#[inline(always)]
pub(super) fn simplify(
    func: &mut Function,
    constants: &mut Constants,
    data: InstructionData,
    ty: Type,
) -> Folded {
    use InstructionData::*;
    // These are half of all, and fold only if every operand is a constant.
    let operand = match data {
        Call { .. } => return Folded::Same,
        Binary { args: [x, _], .. } if ty == F32 => Some(x),
        Ternary { opcode: Opcode::Fma, args: [x, ..] } | FloatCompare { args: [x, _], .. } => {
            Some(x)
        }
        _ => None,
    };
    if operand.is_some_and(|it| constant_bits(&func.dfg, it).is_none()) {
        debug_assert!(rewrite(&func.dfg, data, ty).is_none(), "a rule for {data:?} is skipped");
        return Folded::Same;
    }
    apply_rules(func, constants, data, ty)
}

fn apply_rules(
    func: &mut Function,
    constants: &mut Constants,
    mut data: InstructionData,
    ty: Type,
) -> Folded {
    for step in 0..MAX_STEPS {
        data = match rewrite(&func.dfg, data, ty) {
            None if step == 0 => return Folded::Same,
            None => break,
            Some(Rewrite::Value(value)) => return Folded::Value(func.dfg.resolve_aliases(value)),
            Some(Rewrite::Constant(bits)) => return Folded::Value(constants.get(func, ty, bits)),
            Some(Rewrite::Instruction(data)) => data,
            Some(Rewrite::WithConstant(opcode, x, bits)) => {
                InstructionData::Binary { opcode, args: [x, constants.get(func, ty, bits)] }
            }
        };
    }
    Folded::Instruction(data)
}

#[inline]
fn rewrite(dfg: &DataFlowGraph, data: InstructionData, ty: Type) -> Option<Rewrite> {
    use InstructionData::*;
    let bits = |value| constant_bits(dfg, value);
    match data {
        _ if ty.bits() > 64 || ty.is_vector() => None,
        UnaryImm { imm, .. } => Some(Rewrite::Constant(imm.bits() as u64)),
        UnaryIeee32 { imm, .. } => Some(Rewrite::Constant(imm.bits().into())),
        Unary { opcode, arg } => match definition(dfg, arg)? {
            Unary { opcode: inner, arg: source } => {
                of_unary(dfg, [opcode, inner], dfg.resolve_aliases(source), ty)
            }
            other => {
                let x = fold::bits_of(other)?;
                fold::unary(opcode, [dfg.value_type(arg), ty], x).map(Rewrite::Constant)
            }
        },
        LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => match definition(dfg, arg)? {
            LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } if dfg.value_type(arg) == ty => {
                Some(Rewrite::Value(arg))
            }
            other => fold::bits_of(other).map(Rewrite::Constant),
        },
        Binary { opcode, args: [x, y] } if ty.is_float() => {
            let (x, y) = (bits(x).filter(|_| ty == F32)?, bits(y)?);
            fold::float_binary(opcode, x, y).map(Rewrite::Constant)
        }
        Binary { opcode, args: [x, y] } => match (bits(x), bits(y)) {
            (Some(a), Some(b)) => apply(data, [dfg.value_type(x), ty], a, b).map(Rewrite::Constant),
            (None, Some(b)) => with_constant(dfg, opcode, x, b, ty),
            (Some(_), None) if commutes(opcode) => {
                Some(Rewrite::Instruction(Binary { opcode, args: [y, x] }))
            }
            (Some(0), None) if matches!(opcode, Opcode::Ishl | Opcode::Ushr | Opcode::Sshr) => {
                Some(Rewrite::Value(x))
            }
            _ if x == y => with_itself(opcode, x),
            _ => None,
        },
        IntCompare { opcode, cond, args: [x, y] } => match (bits(x), bits(y)) {
            (Some(a), Some(b)) => apply(data, [dfg.value_type(x), ty], a, b).map(Rewrite::Constant),
            (Some(_), None) => Some(Rewrite::Instruction(IntCompare {
                opcode,
                cond: cond.swap_args(),
                args: [y, x],
            })),
            (None, Some(0)) => with_zero(dfg, cond, x),
            _ => (x == y).then(|| Rewrite::Constant(fold::compare(cond, I8, 0, 0).into())),
        },
        FloatCompare { cond, args: [x, y], .. } => {
            let value = |it| Some(fold::float_value(dfg.value_type(it), bits(it)?));
            let (y, x) = (value(y)?, value(x)?);
            fold::float_compare(cond, x, y).map(|holds| Rewrite::Constant(holds.into()))
        }
        Ternary { opcode: Opcode::Select, args } => of_select(dfg, args, ty),
        Ternary { opcode: Opcode::Bitselect, args: [mask, ones, zeros] } => {
            let (ones, zeros, mask) = (bits(ones)?, bits(zeros)?, bits(mask)?);
            Some(Rewrite::Constant(mask & ones | !mask & zeros))
        }
        Ternary { opcode: Opcode::Fma, args: [x, y, z] } if ty == F32 => {
            fold::fused(bits(x)?, bits(y)?, bits(z)?).map(Rewrite::Constant)
        }
        _ => None,
    }
}

fn commutes(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, Iadd | Imul | Band | Bor | Bxor | Umin | Umax | Smin | Smax | Umulhi | Smulhi)
}

/// `opcode` of `inner` of `source`.
fn of_unary(
    dfg: &DataFlowGraph,
    [opcode, inner]: [Opcode; 2],
    source: Value,
    ty: Type,
) -> Option<Rewrite> {
    use Opcode::*;
    let from = dfg.value_type(source);
    let opcode = match (opcode, inner) {
        (Ineg, Ineg) | (Bnot, Bnot) | (Fneg, Fneg) => return Some(Rewrite::Value(source)),
        (Ireduce, Uextend | Sextend) if from == ty => return Some(Rewrite::Value(source)),
        (Ireduce, Uextend | Sextend) if from.bits() < ty.bits() => inner,
        (Ireduce, Uextend | Sextend | Ireduce) if from.bits() <= 64 => Ireduce,
        (Uextend | Sextend, Uextend) | (Sextend, Sextend) => inner,
        _ => return None,
    };
    Some(Rewrite::Instruction(InstructionData::Unary { opcode, arg: source }))
}

fn with_itself(opcode: Opcode, x: Value) -> Option<Rewrite> {
    use Opcode::*;
    match opcode {
        Isub | Bxor => Some(Rewrite::Constant(0)),
        Band | Bor | Umin | Umax | Smin | Smax => Some(Rewrite::Value(x)),
        _ => None,
    }
}

fn with_constant(
    dfg: &DataFlowGraph,
    opcode: Opcode,
    x: Value,
    bits: u64,
    ty: Type,
) -> Option<Rewrite> {
    use Opcode::*;
    let (ones, width) = (truncate(ty, u64::MAX), u64::from(ty.bits()));
    // `x`, if it is the same operation with another constant.
    let nested = || match definition(dfg, x)? {
        InstructionData::Binary { opcode: inner, args: [x, y] } if inner == opcode => {
            Some((dfg.resolve_aliases(x), constant_bits(dfg, y)?))
        }
        _ => None,
    };
    Some(match (opcode, bits) {
        (Iadd | Isub | Bor | Bxor | Umax, 0) | (Imul | Udiv | Sdiv, 1) => Rewrite::Value(x),
        (Ishl | Ushr | Sshr | Rotl | Rotr, _) if bits.is_multiple_of(width) => Rewrite::Value(x),
        (Band | Umin, _) if bits == ones => Rewrite::Value(x),
        (Imul | Band | Umin | Umulhi | Smulhi, 0) => Rewrite::Constant(0),
        (Bor, _) if bits == ones => Rewrite::Constant(ones),
        (Imul, _) if bits.is_power_of_two() && width >= 32 => {
            Rewrite::WithConstant(Ishl, x, bits.ilog2().into())
        }
        (Iadd | Isub, _) => {
            let (base, first) = plus_constant(dfg, x);
            let own = if opcode == Iadd { bits } else { bits.wrapping_neg() };
            (base != x || opcode == Isub).then_some(Rewrite::WithConstant(
                Iadd,
                base,
                first.wrapping_add(own),
            ))?
        }
        (Imul | Band | Bor | Bxor, _) => {
            let (base, first) = nested()?;
            Rewrite::WithConstant(opcode, base, fold::binary(opcode, ty, first, bits)?)
        }
        (Ishl | Ushr | Sshr, _) => {
            match nested().map(|(base, by)| (base, by % width + bits % width))? {
                (base, by) if by < width || opcode == Sshr => {
                    Rewrite::WithConstant(opcode, base, by.min(width - 1))
                }
                _ => Rewrite::Constant(0),
            }
        }
        _ => return None,
    })
}

pub(super) fn is_comparison(dfg: &DataFlowGraph, value: Value) -> bool {
    definition(dfg, value).is_some_and(|it| matches!(it.opcode(), Opcode::Icmp | Opcode::Fcmp))
}

fn with_zero(dfg: &DataFlowGraph, cond: IntCC, x: Value) -> Option<Rewrite> {
    match cond {
        IntCC::UnsignedLessThan => Some(Rewrite::Constant(0)),
        IntCC::UnsignedGreaterThanOrEqual => Some(Rewrite::Constant(1)),
        IntCC::NotEqual => {
            let tested = tested(dfg, x).unwrap_or(x);
            is_comparison(dfg, tested).then_some(Rewrite::Value(tested))
        }
        _ => None,
    }
}

/// A simpler value that is zero just when `condition` is.
pub(super) fn tested(dfg: &DataFlowGraph, condition: Value) -> Option<Value> {
    let simpler = match definition(dfg, condition)? {
        InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Sextend, arg } => arg,
        InstructionData::Ternary { opcode: Opcode::Select, args: [inner, yes, no] }
            if constant_bits(dfg, no)? == 0 && constant_bits(dfg, yes)? != 0 =>
        {
            inner
        }
        _ => return None,
    };
    Some(dfg.resolve_aliases(simpler))
}

fn of_select(dfg: &DataFlowGraph, [cond, yes, no]: [Value; 3], ty: Type) -> Option<Rewrite> {
    if let Some(bits) = constant_bits(dfg, cond).or((yes == no).then_some(0)) {
        return Some(Rewrite::Value(if bits == 0 { no } else { yes }));
    }
    let decided = |arm: Value, side: usize| match definition(dfg, arm) {
        Some(InstructionData::Ternary { opcode: Opcode::Select, args }) if args[0] == cond => {
            dfg.resolve_aliases(args[side])
        }
        _ => arm,
    };
    let args = [tested(dfg, cond).unwrap_or(cond), decided(yes, 1), decided(no, 2)];
    if args != [cond, yes, no] {
        return Some(Rewrite::Instruction(InstructionData::Ternary {
            opcode: Opcode::Select,
            args,
        }));
    }
    let InstructionData::IntCompare { cond: order, args, .. } = definition(dfg, cond)? else {
        return None;
    };
    if ty.is_int() && [yes, no].map(|arm| constant_bits(dfg, arm)) == [Some(1), Some(0)] {
        let widened = InstructionData::Unary { opcode: Opcode::Uextend, arg: cond };
        return Some(if ty == I8 { Rewrite::Value(cond) } else { Rewrite::Instruction(widened) });
    }
    let order = [([yes, no], order), ([no, yes], order.swap_args())];
    let opcode = match order.into_iter().find(|&(arms, _)| arms == args && ty == I32)?.1 {
        IntCC::Equal => return Some(Rewrite::Value(no)),
        IntCC::NotEqual => return Some(Rewrite::Value(yes)),
        IntCC::SignedLessThan | IntCC::SignedLessThanOrEqual => Opcode::Smin,
        IntCC::SignedGreaterThan | IntCC::SignedGreaterThanOrEqual => Opcode::Smax,
        IntCC::UnsignedLessThan | IntCC::UnsignedLessThanOrEqual => Opcode::Umin,
        IntCC::UnsignedGreaterThan | IntCC::UnsignedGreaterThanOrEqual => Opcode::Umax,
    };
    Some(Rewrite::Instruction(InstructionData::Binary { opcode, args }))
}

/// `value` as another plus a constant, which may be 0.
pub(crate) fn plus_constant(dfg: &DataFlowGraph, value: Value) -> (Value, u64) {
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
