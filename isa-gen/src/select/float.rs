//! Float operations and conversions.

use super::Selector;
use crate::mir::{Arg, Bank, Op};
use cranelift_codegen::ir::types::{F16, F32, I16, I32};
use cranelift_codegen::ir::{InstructionData, Opcode, Value};
use genlift_asm::{Alu, MathFn, Type};
use genlift_dialect::{Intrinsic, MathOp, constant_bits};

impl Selector<'_> {
    /// A half float as a packed vector or a scalar.
    pub(super) fn packed(&mut self, value: Value) -> Arg {
        let arg = self.held(value).arg;
        if arg.lanes().is_none() || self.program.tables.is_packed(arg.place) {
            return arg;
        }
        let part = self.part(value, I16, false).filter(|part| part.lanes().is_some());
        self.rebank(value, Bank::Words, part.unwrap_or(arg.word(0)))
    }

    fn float_type(&self, value: Value) -> Type {
        if self.dfg.value_type(value) == F16 { Type::HF } else { Type::F }
    }

    /// `value` as a source of float arithmetic, with a negation and an absolute value folded in.
    pub(super) fn float_source(&mut self, value: Value) -> Arg {
        let (value, modified) = self.without_modifiers(value);
        let source = if modified.ty == Type::HF { self.packed(value) } else { self.raw(value) };
        Arg { place: source.place, ..modified }
    }

    /// What `value` is made from, and an operand with no place that has its type and modifiers.
    #[inline(always)]
    fn without_modifiers(&self, mut value: Value) -> (Value, Arg) {
        let (ty, mut negate, mut abs) = (self.float_type(value), false, false);
        while !abs
            && let Some(InstructionData::Unary { opcode, arg }) = self.foldable(value)
            && (opcode == Opcode::Fabs || opcode == Opcode::Fneg && !negate)
            && self.held(arg).arg.bits().is_none()
        {
            (value, negate, abs) = (arg, negate || opcode == Opcode::Fneg, opcode == Opcode::Fabs);
        }
        (value, Arg { negate, abs, ..Arg::NULL.typed(ty) })
    }

    pub(super) fn float(&mut self, opcode: Opcode, args: &[Value], result: Value) -> Option<Arg> {
        use Opcode::*;
        let (x, y) = (args[0], args[args.len() - 1]);
        let ty = self.float_type(result);
        let sign = 1u32 << (8 * ty.bytes() - 1);
        let (op, to, sources): (_, _, &[Arg]) =
            match (opcode, self.dfg.value_type(x), self.dfg.value_type(result)) {
                // As integers, so that a NaN keeps its payload.
                (Fneg | Fabs, ..) => {
                    let (op, mask) =
                        if opcode == Fneg { (Alu::Xor, sign) } else { (Alu::And, !sign) };
                    if ty == Type::HF {
                        let sources = [self.packed(x).word(0), Arg::imm(mask).word(0)];
                        return Some(self.alu_in(self.bank_for(F16), op, Type::UW, &sources));
                    }
                    let source = self.raw(x);
                    (op, Type::UD, &[self.in_register(source), Arg::imm(mask)])
                }
                (Fadd, ..) => (Alu::Add, ty, &[self.float_source(x), self.float_source(y)]),
                (Fsub, ..) => {
                    (Alu::Add, ty, &[self.float_source(x), self.float_source(y).negated()])
                }
                (Fmul, ..) if self.held(x).arg.bits().is_some() => {
                    (Alu::Mul, ty, &[self.float_source(y), self.float_source(x)])
                }
                (Fmul, ..) => (Alu::Mul, ty, &[self.float_source(x), self.float_source(y)]),
                (Fma, ..) => (Alu::Mad, ty, &[y, x, args[1]].map(|value| self.float_source(value))),
                (Floor, F32, _) => (Alu::Rndd, ty, &[self.float_source(x)]),
                (Ceil, F32, _) => (Alu::Rndu, ty, &[self.float_source(x)]),
                (Trunc, F32, _) => (Alu::Rndz, ty, &[self.float_source(x)]),
                (Nearest, F32, _) => (Alu::Rnde, ty, &[self.float_source(x)]),
                (Fpromote, ..) => (Alu::Mov, ty, &[self.promoted(x)]),
                (Fdemote, ..) if !self.uses.wanted_packed.contains(result) => {
                    let source = self.float_source(x);
                    return Some(self.alu_in(self.bank_for(F32), Alu::Mov, ty, &[source]));
                }
                (Fdemote, ..) => (Alu::Mov, ty, &[self.float_source(x)]),
                (FcvtToSintSat, F32, I32) => (Alu::Mov, Type::D, &[self.float_source(x)]),
                (FcvtToUintSat, F32, I32) => (Alu::Mov, Type::UD, &[self.float_source(x)]),
                (FcvtFromSint | FcvtFromUint, I32, F32) => {
                    (Alu::Mov, ty, &[self.converted(x, opcode == FcvtFromSint)])
                }
                _ => return None,
            };
        Some(self.alu(op, to, sources))
    }

    /// Whether a move to floats can read `source` where it is.
    fn lines_up(&self, source: &Arg) -> bool {
        source.byte == 0
            || source.lanes().is_none()
            || !self.payload.hardware.facts().aligned_float_regions
    }

    /// A conversion reads a half float in either bank.
    fn promoted(&mut self, value: Value) -> Arg {
        let (value, modified) = self.without_modifiers(value);
        let source = match self.part(value, I16, false) {
            Some(part) if self.lines_up(&part) => part,
            Some(_) => self.packed(value),
            None => self.held(value).arg,
        };
        Arg { place: source.place, byte: source.byte, ..modified }
    }

    fn converted(&mut self, value: Value, signed: bool) -> Arg {
        // Only half floats may come packed.
        let is_packed = |it: &Arg| self.program.tables.is_packed(it.place);
        match self.narrow_source(value).filter(|it| signed || !it.ty.is_signed()) {
            Some(narrow) if self.lines_up(&narrow) && !is_packed(&narrow) => narrow,
            _ => self.raw(value).typed(if signed { Type::D } else { Type::UD }),
        }
    }

    /// The `x` of `min(max(x, 0), 1)`.
    fn clamped_to_unit(&self, op: MathOp, args: &[Value]) -> Option<Value> {
        let beside = |args: &[Value], bound: f32| {
            let is_bound = |value| {
                self.dfg.value_type(value) == F32
                    && constant_bits(self.dfg, value) == Some(bound.to_bits().into())
            };
            [(0, 1), (1, 0)]
                .into_iter()
                .find(|&(_, other)| is_bound(args[other]))
                .map(|(own, _)| args[own])
        };
        let inner = beside(args.get(..2).filter(|_| op == MathOp::Min)?, 1.0)?;
        let inst = self.foldable(inner).and(self.dfg.value_def(inner).inst())?;
        let is_max = self.kernel.body.intrinsic(inst) == Some(Intrinsic::Math(MathOp::Max));
        beside(
            self.dfg.inst_args(inst).get(..2).filter(|_| is_max && self.uses.counts[inner] == 1)?,
            0.0,
        )
    }

    /// The instruction that computes `value` saturates it, if nothing else wants it as it is.
    fn saturated(&mut self, value: Value) -> Option<Arg> {
        const LOOK_BACK: usize = 4;
        let source = self.float_source(value);
        let is_free = self.foldable_once(value).is_some_and(|data| {
            matches!(data.opcode(), Opcode::Fadd | Opcode::Fsub | Opcode::Fmul | Opcode::Fma)
        });
        let mut recent = self.insts.iter_mut().rev().take(LOOK_BACK);
        if let Some(producer) =
            recent.find(|inst| is_free && inst.dst == source && inst.op != Op::Alu(Alu::Mov))
        {
            producer.saturate = true;
            return Some(source);
        }
        let result = self.alu(Alu::Mov, Type::F, &[source]);
        self.last()?.saturate = true;
        Some(result)
    }

    pub(super) fn math(&mut self, op: MathOp, args: &[Value]) -> Option<Arg> {
        if let Some(clamped) = self.clamped_to_unit(op, args) {
            return self.saturated(clamped);
        }
        let x = self.float_source(args[0]);
        let function = match op {
            MathOp::Min | MathOp::Max => {
                let y = self.float_source(args[1]);
                return self.extreme(op == MathOp::Min, x, y);
            }
            _ if x.ty != Type::F => return None,
            MathOp::Rcp => MathFn::Inv,
            MathOp::Rsqrt => MathFn::Rsqrt,
            MathOp::Sqrt => MathFn::Sqrt,
            MathOp::Exp2 => MathFn::Exp,
            MathOp::Log2 => MathFn::Log,
            MathOp::Sin => MathFn::Sin,
            MathOp::Cos => MathFn::Cos,
            _ => return None,
        };
        let x = self.in_register(x);
        Some(self.emit(Op::Math(function), Type::F, &[x]))
    }
}
