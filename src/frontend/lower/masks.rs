//! clang spells `?:` on vectors as `a & !mask | b & mask`, on the bits of floats too. A lane's
//! share of that is one `select`.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstructionData, Opcode, Value};
use genlift_dialect::build::{Build, fold};

use super::emit::Emitter;

impl Emitter<'_> {
    /// `a | b`.
    pub fn or_masked(&self, a: Value, b: Value) -> Value {
        self.as_select(a, b).unwrap_or_else(|| self.or(a, b))
    }

    fn as_select(&self, a: Value, b: Value) -> Option<Value> {
        let ([no, inverse], [yes, mask]) =
            (self.operands_of(Opcode::Band, a)?, self.operands_of(Opcode::Band, b)?);
        let [inverted, ones] = self.operands_of(Opcode::Bxor, inverse)?;
        let condition =
            self.behind_mask(mask).filter(|_| inverted == mask && self.is_ones(ones))?;
        let is_negative = match self.definition(condition) {
            Some(InstructionData::IntCompare { cond: IntCC::SignedLessThan, args, .. }) => {
                Some(args)
            }
            _ => None,
        };
        let sign = is_negative.filter(|&[_, zero]| self.bits_of(zero) == Some(0));
        let condition = sign.and_then(|[inner, _]| self.behind_mask(inner)).unwrap_or(condition);
        let ty = [yes, no].into_iter().find_map(|side| match self.definition(side)? {
            InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => {
                Some(self.ty(arg))
            }
            _ => None,
        });
        let [yes, no] = [yes, no].map(|side| self.bitcast(ty.unwrap_or(self.ty(a)), side));
        Some(self.bitcast(self.ty(a), self.select(condition, yes, no)))
    }

    fn is_ones(&self, value: Value) -> bool {
        self.bits_of(value) == Some(fold::truncate(self.ty(value), u64::MAX))
    }

    /// The condition under which `mask` is all ones, if it is otherwise zero.
    fn behind_mask(&self, mask: Value) -> Option<Value> {
        match self.definition(mask)? {
            InstructionData::Ternary { opcode: Opcode::Select, args: [condition, yes, no] }
                if self.is_ones(yes) && self.bits_of(no) == Some(0) =>
            {
                Some(condition)
            }
            _ => None,
        }
    }
}
