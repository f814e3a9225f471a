//! The opcodes that Cranelift's interpreter cannot do for a kernel: those on memory, on `f16`, and
//! on the halves of anything but an `i128`.

use super::intrinsics::{Target, update};
use super::item::Item;
use super::memory::Memory;
use super::values::{from_float, signed, to_float};
use crate::Failure;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F16, I8, I16, I32, I64};
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Type};
use genlift_dialect::{Access, AtomicOp, Space};
use std::cmp::Ordering;

/// `None` leaves the instruction to the interpreter.
pub(super) fn execute(
    item: &mut Item<'_>,
    memory: &mut Memory<'_>,
    inst: Inst,
) -> Result<Option<Vec<u64>>, Failure> {
    let dfg = item.dfg();
    let data = dfg.insts[inst];
    let opcode = data.opcode();
    let types = || {
        dfg.inst_args(inst).iter().chain(dfg.inst_results(inst)).map(|&value| dfg.value_type(value))
    };
    let bitwise = matches!(
        opcode,
        Opcode::Band | Opcode::Bor | Opcode::Bxor | Opcode::Bnot | Opcode::Bitselect
    );
    let on_floats = types().any(|ty| ty == F16 || bitwise && ty.is_float());
    Ok(Some(match data {
        InstructionData::StackAddr { stack_slot, offset, .. } => {
            vec![item.slot_offset(Some(stack_slot)).wrapping_add_signed(offset.into())]
        }
        _ if opcode == Opcode::Fence => Vec::new(),
        _ if opcode.can_load() || opcode.can_store() => access(item, memory, inst)?,
        _ if types().any(|ty| ty.bits() > 64) => return Ok(None),
        _ if matches!(opcode, Opcode::Isplit | Opcode::Iconcat) => match item.args(inst)[..] {
            [(ty, low), (_, high)] => vec![high << ty.bits() | low],
            [(ty, whole), ..] => vec![whole, whole >> (ty.bits() / 2)],
            [] => return Ok(None),
        },
        _ if on_floats && !opcode.is_branch() => {
            return Ok(
                float(data, &item.args(inst), item.result_types(inst)[0]).map(|bits| vec![bits])
            );
        }
        _ => return Ok(None),
    }))
}

fn access(item: &mut Item<'_>, memory: &mut Memory<'_>, inst: Inst) -> Result<Vec<u64>, Failure> {
    use Opcode::*;
    let (data, args, results) = (item.dfg().insts[inst], item.args(inst), item.result_types(inst));
    let (address_type, address) = args[usize::from(results.is_empty())];
    let address = address.wrapping_add_signed(data.load_store_offset().unwrap_or(0).into());
    let space = if address_type == I64 { Space::Global } else { Space::Private };
    let ty = match data.opcode() {
        Uload8 | Sload8 | Istore8 => I8,
        Uload16 | Sload16 | Istore16 => I16,
        Uload32 | Sload32 | Istore32 => I32,
        _ => results.first().copied().unwrap_or(args[0].0),
    };
    let mut target = Target { item, memory, access: Access::new(space, 1), at: (address, 0), ty };
    let op = match data {
        InstructionData::AtomicCas { .. } => Some(AtomicOp::CompareExchange),
        InstructionData::AtomicRmw { op, .. } => {
            Some(AtomicOp::from_name(&op.to_string()).ok_or("no such atomic")?)
        }
        _ => None,
    };
    if results.is_empty() {
        return target.write(0, args[0].1).map(|()| Vec::new());
    }
    let old = target.read(0)?;
    if let Some(op) = op {
        target.write(
            0,
            update(op, ty, old, &args[1..].iter().map(|arg| arg.1).collect::<Vec<_>>()),
        )?;
    }
    Ok(vec![if matches!(data.opcode(), Sload8 | Sload16 | Sload32) {
        signed(ty, old) as u64
    } else {
        old
    }])
}

/// An `f64` holds every sum and product of half floats closely enough to round once more.
fn float(data: InstructionData, args: &[(Type, u64)], result: Type) -> Option<u64> {
    use Opcode::*;
    let bits = |index: usize| args[index].1;
    let value = |index: usize| to_float(args[index].0, bits(index));
    let sign = 1 << (result.bits() - 1);
    let number = match data.opcode() {
        Bitcast => return Some(bits(0)),
        Band => return Some(bits(0) & bits(1)),
        Bor => return Some(bits(0) | bits(1)),
        Bxor => return Some(bits(0) ^ bits(1)),
        Bnot => return Some(!bits(0)),
        Bitselect => return Some(bits(0) & bits(1) | !bits(0) & bits(2)),
        Fneg => return Some(bits(0) ^ sign),
        Fabs => return Some(bits(0) & !sign),
        Fcopysign => return Some(bits(0) & !sign | bits(1) & sign),
        Fcmp => return Some(holds(data.fp_cond_code()?, value(0).partial_cmp(&value(1))).into()),
        FcvtToUint | FcvtToUintSat => return Some((value(0) as u64).min(sign | (sign - 1))),
        FcvtToSint | FcvtToSintSat => {
            return Some((value(0) as i64).clamp(signed(result, sign), (sign - 1) as i64) as u64);
        }
        FcvtFromUint => bits(0) as f64,
        FcvtFromSint => signed(args[0].0, bits(0)) as f64,
        Fpromote | Fdemote => value(0),
        Fadd => value(0) + value(1),
        Fsub => value(0) - value(1),
        Fmul => value(0) * value(1),
        Fdiv => value(0) / value(1),
        Fma => value(0).mul_add(value(1), value(2)),
        Sqrt => value(0).sqrt(),
        Ceil => value(0).ceil(),
        Floor => value(0).floor(),
        Trunc => value(0).trunc(),
        Nearest => value(0).round_ties_even(),
        Fmin | Fmax if value(0).is_nan() || value(1).is_nan() => f64::NAN,
        Fmin => std::cmp::min_by(value(0), value(1), f64::total_cmp),
        Fmax => std::cmp::max_by(value(0), value(1), f64::total_cmp),
        _ => return None,
    };
    Some(from_float(result, number))
}

fn holds(cond: FloatCC, order: Option<Ordering>) -> bool {
    use FloatCC::*;
    match (cond, order) {
        (
            Ordered | Equal | OrderedNotEqual | LessThan | LessThanOrEqual | GreaterThan
            | GreaterThanOrEqual,
            None,
        ) => false,
        (_, None) | (Ordered, _) => true,
        (Unordered, _) => false,
        (Equal | UnorderedOrEqual, Some(order)) => order.is_eq(),
        (NotEqual | OrderedNotEqual, Some(order)) => order.is_ne(),
        (LessThan | UnorderedOrLessThan, Some(order)) => order.is_lt(),
        (LessThanOrEqual | UnorderedOrLessThanOrEqual, Some(order)) => order.is_le(),
        (GreaterThan | UnorderedOrGreaterThan, Some(order)) => order.is_gt(),
        (GreaterThanOrEqual | UnorderedOrGreaterThanOrEqual, Some(order)) => order.is_ge(),
    }
}
