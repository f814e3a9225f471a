//! Integer arithmetic at compile time, on what would be known along one path.

use crate::editor::definition;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{DataFlowGraph, InstructionData, Opcode, Value};
use genlift_dialect::constant_bits;

const MAX_DEPTH: u32 = 5;

/// The bits of `value`, zero-extended, given those of some block parameters.
pub(crate) fn evaluate(
    dfg: &DataFlowGraph,
    value: Value,
    params: &[(Value, Option<u64>)],
) -> Option<u64> {
    within(dfg, value, params, MAX_DEPTH)
}

fn within(
    dfg: &DataFlowGraph,
    value: Value,
    params: &[(Value, Option<u64>)],
    depth: u32,
) -> Option<u64> {
    use Opcode::*;
    let value = dfg.resolve_aliases(value);
    let Some(data) = definition(dfg, value) else {
        return params.iter().find(|&&(param, _)| param == value)?.1;
    };
    if let InstructionData::Ternary { opcode: Select, args: [cond, yes, no] } = data {
        let chosen = if within(dfg, cond, params, depth.checked_sub(1)?)? == 0 { no } else { yes };
        return within(dfg, chosen, params, depth - 1);
    }
    if !matches!(
        data.opcode(),
        Ineg | Iadd
            | Isub
            | Imul
            | Band
            | Bor
            | Bxor
            | Ishl
            | Ushr
            | Sshr
            | Uextend
            | Sextend
            | Ireduce
            | Icmp
    ) {
        return constant_bits(dfg, value);
    }
    let args = data.arguments(&dfg.value_lists);
    let x = within(dfg, args[0], params, depth.checked_sub(1)?)?;
    let y = args.get(1).map_or(Some(0), |&y| within(dfg, y, params, depth - 1))?;
    let bits = dfg.value_type(args[0]).bits();
    let (signed, amount) =
        (|value: u64| (value as i64) << (64 - bits) >> (64 - bits), y as u32 % bits);
    let result = match data.opcode() {
        Ineg => x.wrapping_neg(),
        Iadd => x.wrapping_add(y),
        Isub => x.wrapping_sub(y),
        Imul => x.wrapping_mul(y),
        Band => x & y,
        Bor => x | y,
        Bxor => x ^ y,
        Ishl => x << amount,
        Ushr => x >> amount,
        Sshr => (signed(x) >> amount) as u64,
        Sextend => signed(x) as u64,
        Icmp => {
            let cond = data.cond_code()?;
            let order = if cond.unsigned() == cond { x.cmp(&y) } else { signed(x).cmp(&signed(y)) };
            u64::from(match cond.unsigned() {
                IntCC::Equal => order.is_eq(),
                IntCC::NotEqual => order.is_ne(),
                IntCC::UnsignedLessThan => order.is_lt(),
                IntCC::UnsignedLessThanOrEqual => order.is_le(),
                IntCC::UnsignedGreaterThan => order.is_gt(),
                _ => order.is_ge(),
            })
        }
        _ => x,
    };
    Some(result & u64::MAX >> 64u32.checked_sub(dfg.value_type(value).bits())?)
}
