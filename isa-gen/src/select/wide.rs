//! The hardware's arithmetic on 64-bit values.

use super::{Form, Held, Selector};
use crate::mir::{Arg, Inst, Layout, Op, TupleData};
use cranelift_codegen::ir::{InstructionData, Opcode, Value};
use genlift_asm::{Alu, Cond, Type};
use genlift_dialect::{WideOp, constant_bits};

const SIGN: u32 = 1 << 31;

impl Selector<'_> {
    pub(super) fn wide(&mut self, op: WideOp, args: &[Value], results: &[Value]) -> Option<()> {
        use WideOp::*;
        let shifts = matches!(op, ShiftLeft | ShiftRight | ShiftRightSigned);
        let capabilities = self.payload.capabilities;
        if shifts { capabilities.long_integers } else { capabilities.doubles }.then_some(())?;
        let mut sources = [Arg::NULL; 3];
        for (source, parts) in sources.iter_mut().zip(args.chunks(2)) {
            *source = match (parts, op) {
                (&[low, high], ShiftRightSigned) => self.joined(low, high).typed(Type::Q),
                (&[low, high], _) if shifts => self.joined(low, high).typed(Type::UQ),
                (&[low, high], _) => self.double_source(low, high),
                (_, Promote) => self.raw(parts[0]).typed(Type::F),
                (_, FromSigned) => self.raw(parts[0]).typed(Type::D),
                _ => self.raw(parts[0]),
            };
        }
        let (alu, ty, cond) = match op {
            Add => (Alu::Add, Type::DF, None),
            Mul => (Alu::Mul, Type::DF, None),
            Fma => {
                sources.rotate_right(1);
                (Alu::Mad, Type::DF, None)
            }
            Equal => (Alu::Cmp, Type::UD, Some(Cond::Eq)),
            Less => (Alu::Cmp, Type::UD, Some(Cond::Lt)),
            LessOrEqual => (Alu::Cmp, Type::UD, Some(Cond::Le)),
            Promote | FromSigned | FromUnsigned => (Alu::Mov, Type::DF, None),
            Demote => (Alu::Mov, Type::F, None),
            ToSigned => (Alu::Mov, Type::D, None),
            ToUnsigned => (Alu::Mov, Type::UD, None),
            ShiftLeft => (Alu::Shl, Type::UQ, None),
            ShiftRight => (Alu::Shr, Type::UQ, None),
            ShiftRightSigned => (Alu::Asr, Type::Q, None),
            _ => return None,
        };
        let inst = Inst {
            cond,
            scalar: self.scalar,
            ..Inst::new(Op::Wide(alu), Arg::NULL.typed(ty), &sources)
        };
        if ty.bytes() == 8 {
            let layout = if self.scalar { Layout::Pair } else { Layout::Qwords };
            self.receive(inst, results, layout, Form::Plain);
        } else {
            let dst = self.new_reg(self.scalar).typed(ty);
            self.insts.push(Inst { dst, ..inst });
            let form = if cond.is_some() { Form::Mask } else { Form::Plain };
            self.define(results[0], Held::with_form(dst, form));
        }
        Some(())
    }

    /// With a negation and an absolute value folded in, which by now are masks on the high half.
    fn double_source(&mut self, low: Value, mut high: Value) -> Arg {
        let [negate, abs] = [(Opcode::Bxor, SIGN), (Opcode::Band, !SIGN)].map(|(wanted, mask)| {
            match self.foldable(high) {
                Some(InstructionData::Binary { opcode, args: [x, y] })
                    if opcode == wanted && constant_bits(self.dfg, y) == Some(mask.into()) =>
                {
                    high = x;
                    true
                }
                _ => false,
            }
        });
        Arg { negate, abs, ..self.joined(low, high).typed(Type::DF) }
    }

    fn joined(&mut self, low: Value, high: Value) -> Arg {
        let halves = [low, high].map(|half| self.raw(half));
        let is_scalar = halves.iter().all(|half| half.lanes().is_none());
        let layout = if is_scalar { Layout::Pair } else { Layout::Qwords };
        let members = halves.iter().map(|half| half.place).collect();
        self.tuple_of(TupleData { members, layout })
    }
}
