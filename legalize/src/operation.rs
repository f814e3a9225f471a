//! The key by which a pass finds a value again, instead of making another like it.

use cranelift_codegen::ir::{InstructionData, Opcode, Type, Value, ValueListPool};

/// What a pure instruction computes, in a form that is quick to hash.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Operation(u64, u64);

impl Operation {
    /// `ty` is that of the first result. `None` for the few that do not fit.
    #[inline(always)]
    pub fn of(data: &InstructionData, ty: Type, lists: &ValueListPool) -> Option<Self> {
        use InstructionData::*;
        let (detail, [x, y, z]) = match *data {
            Unary { arg, .. } | LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => {
                (0, [arg.as_u32(), 0, 0])
            }
            Binary { args: [x, y], .. } => (0, [x.as_u32(), y.as_u32(), 0]),
            Ternary { args, .. } => (0, args.map(Value::as_u32)),
            IntCompare { cond, args: [x, y], .. } => (cond as u8, [x.as_u32(), y.as_u32(), 0]),
            FloatCompare { cond, args: [x, y], .. } => (cond as u8, [x.as_u32(), y.as_u32(), 0]),
            Call { func_ref, args, .. } => match *args.as_slice(lists) {
                [x] => (0, [x.as_u32(), 0, func_ref.as_u32()]),
                [x, y] => (0, [x.as_u32(), y.as_u32(), func_ref.as_u32()]),
                _ => return None,
            },
            _ => return None,
        };
        let [ty_low, ty_high, ..] = ty.index().to_le_bytes();
        let head = [data.opcode() as u8, detail, ty_low, ty_high];
        let pair = |low: u32, high: u32| u64::from(high) << u32::BITS | u64::from(low);
        Some(Self(pair(x, u32::from_le_bytes(head)), pair(y, z)))
    }

    pub fn first_arg(self) -> Value {
        Value::from_u32(self.0 as u32)
    }
}
