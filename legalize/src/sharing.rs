//! Tables through which a pass uses a value again instead of making another like it.

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, InstructionData, Opcode, Type, Value, ValueListPool};
use genlift_dialect::build::{constant, fold};
use rustc_hash::FxHashMap;

const USUAL_CONSTANTS: usize = 28;

/// One of each constant, in the entry block. The back end makes them immediates wherever they are.
#[derive(Default)]
pub(crate) struct Constants(FxHashMap<(Type, u64), Value>);

impl Constants {
    pub fn get(&mut self, func: &mut Function, ty: Type, bits: u64) -> Value {
        let bits = fold::truncate(ty, bits);
        self.get_or(ty, bits, || {
            let mut cursor = FuncCursor::new(func);
            if let Some(entry) = cursor.func.layout.entry_block() {
                cursor.goto_first_insertion_point(entry);
            }
            constant(cursor.ins(), ty, bits)
        })
    }

    /// What `define` gives must come before every later use.
    pub fn get_or(&mut self, ty: Type, bits: u64, define: impl FnOnce() -> Value) -> Value {
        // Growing to this size step by step would cost more than all the look-ups.
        self.0.reserve(USUAL_CONSTANTS.saturating_sub(self.0.len()));
        *self.0.entry((ty, bits)).or_insert_with(define)
    }
}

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
        let head = [data.opcode() as u8, detail, ty.bytes() as u8, ty.is_float().into()];
        let pair = |low: u32, high: u32| u64::from(high) << u32::BITS | u64::from(low);
        Some(Self(pair(x, u32::from_le_bytes(head)), pair(y, z)))
    }

    pub fn first_arg(self) -> Value {
        Value::from_u32(self.0 as u32)
    }
}
