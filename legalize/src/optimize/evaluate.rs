//! Integer arithmetic at compile time, on what would be known along one path.

use crate::editor::definition;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{DataFlowGraph, InstructionData, Opcode, StackSlot, Type, Value};
use genlift_dialect::build::fold::{apply, is_evaluable};
use genlift_dialect::constant_bits;

const MAX_DEPTH: u32 = 5;
/// More than any thread has of private memory.
const NEAR: u32 = 1 << 30;

/// An integer, or that plus the address of a stack slot, which is not placed yet.
#[derive(Clone, Copy)]
pub(super) struct Known {
    slot: Option<StackSlot>,
    /// Zero-extended.
    bits: u64,
}

impl Known {
    fn of(bits: u64) -> Self {
        Self { slot: None, bits }
    }

    pub fn number(self) -> Option<u64> {
        self.slot.is_none().then_some(self.bits)
    }

    /// Whether an address's lower dword, and so that with a slot's address added, is far from a carry.
    fn is_near(self) -> bool {
        (self.bits as u32) < NEAR
    }
}

/// The bits of `value`, zero-extended, given those of some block parameters.
pub(crate) fn evaluate(
    dfg: &DataFlowGraph,
    value: Value,
    params: &[(Value, Option<u64>)],
) -> Option<u64> {
    let param = |value| params.iter().find(|&&(param, _)| param == value)?.1.map(Known::of);
    within(dfg, value, &param, MAX_DEPTH)?.number()
}

/// The same for pointers into private memory too, with the steps that a generic one takes.
pub(super) fn evaluate_address(
    dfg: &DataFlowGraph,
    value: Value,
    params: &[(Value, Option<Known>)],
) -> Option<Known> {
    let param = |value| params.iter().find(|&&(param, _)| param == value)?.1;
    within(dfg, value, &param, MAX_DEPTH + 3)
}

fn within(
    dfg: &DataFlowGraph,
    value: Value,
    param: &impl Fn(Value) -> Option<Known>,
    depth: u32,
) -> Option<Known> {
    let value = dfg.resolve_aliases(value);
    let Some(data) = definition(dfg, value) else { return param(value) };
    let of = |arg| within(dfg, arg, param, depth.checked_sub(1)?);
    match data {
        InstructionData::Ternary { opcode: Opcode::Select, args: [cond, yes, no] } => {
            return of(if of(cond)?.number()? == 0 { no } else { yes });
        }
        InstructionData::StackAddr { stack_slot, offset, .. } => {
            return Some(Known {
                slot: Some(stack_slot),
                bits: u64::try_from(i64::from(offset)).ok()?,
            });
        }
        _ if !is_evaluable(data.opcode()) => return constant_bits(dfg, value).map(Known::of),
        _ => {}
    }
    let (args, to) = (data.arguments(&dfg.value_lists), dfg.value_type(value));
    let (x, y) = (of(args[0])?, args.get(1).map_or(Some(Known::of(0)), |&y| of(y))?);
    let bits = apply(data, [dfg.value_type(args[0]), to], x.bits, y.bits)?;
    Some(Known { slot: slot_of_result(data, to, x, y)?, bits })
}

/// The slot that the result is relative to, or `None` if it would depend on where a slot is.
fn slot_of_result(
    data: InstructionData,
    to: Type,
    x: Known,
    y: Known,
) -> Option<Option<StackSlot>> {
    use Opcode::*;
    let is_equality = matches!(data.cond_code(), Some(IntCC::Equal | IntCC::NotEqual));
    match (data.opcode(), x.slot, y.slot) {
        (_, None, None) => Some(None),
        (Iadd | Isub, slot, None) | (Iadd, None, slot) => Some(slot),
        (Ireduce, slot, _) if to.bits() == 32 => Some(slot),
        (Uextend, slot, _) if x.is_near() => Some(slot),
        (Bor, slot, None) if x.is_near() && y.bits as u32 == 0 => Some(slot),
        (Isub | Icmp, a, b) if a == b && x.is_near() && y.is_near() => Some(None),
        // With a null pointer.
        (Icmp, _, None) if is_equality && x.is_near() && (x.bits ^ y.bits) >> 31 != 0 => Some(None),
        _ => None,
    }
}

/// How many low bits of the integer `value` are certainly zero.
pub(crate) fn trailing_zeros(dfg: &DataFlowGraph, value: Value) -> u32 {
    zeros_within(dfg, value, MAX_DEPTH + 2)
}

fn zeros_within(dfg: &DataFlowGraph, value: Value, depth: u32) -> u32 {
    use Opcode::*;
    let value = dfg.resolve_aliases(value);
    let (bits, of) = (dfg.value_type(value).bits(), |arg| zeros_within(dfg, arg, depth - 1));
    let zeros = match definition(dfg, value) {
        Some(InstructionData::UnaryImm { imm, .. }) => imm.bits().trailing_zeros(),
        _ if depth == 0 => 0,
        Some(InstructionData::Unary { opcode: Uextend | Sextend | Ireduce | Ineg, arg }) => of(arg),
        Some(InstructionData::Binary { opcode, args: [x, y] }) => match opcode {
            Iadd | Isub | Bor | Bxor | Umin | Umax | Smin | Smax => of(x).min(of(y)),
            Band => of(x).max(of(y)),
            Imul => of(x) + of(y),
            Ishl => of(x) + constant_bits(dfg, y).map_or(0, |by| by as u32 % bits),
            _ => 0,
        },
        Some(InstructionData::Ternary { opcode: Select, args: [_, x, y] }) => of(x).min(of(y)),
        _ => 0,
    };
    zeros.min(bits)
}
