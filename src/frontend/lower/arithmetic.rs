//! The core instruction set's arithmetic, bit operations and comparisons.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::I32;
use genlift_dialect::build::Build;
use genlift_dialect::{ByteSigns, Intrinsic};
use spirv::{FPFastMathMode, Op};

use super::emit::{Emitter, Values};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::opcodes;
use crate::frontend::problem::{Problem, Result, well_typed};

fn float_condition(op: Op) -> Option<FloatCC> {
    Some(match op {
        Op::FOrdEqual => FloatCC::Equal,
        Op::FUnordEqual => FloatCC::UnorderedOrEqual,
        Op::FOrdNotEqual | Op::LessOrGreater => FloatCC::OrderedNotEqual,
        Op::FUnordNotEqual => FloatCC::NotEqual,
        Op::FOrdLessThan => FloatCC::LessThan,
        Op::FUnordLessThan => FloatCC::UnorderedOrLessThan,
        Op::FOrdGreaterThan => FloatCC::GreaterThan,
        Op::FUnordGreaterThan => FloatCC::UnorderedOrGreaterThan,
        Op::FOrdLessThanEqual => FloatCC::LessThanOrEqual,
        Op::FUnordLessThanEqual => FloatCC::UnorderedOrLessThanOrEqual,
        Op::FOrdGreaterThanEqual => FloatCC::GreaterThanOrEqual,
        Op::FUnordGreaterThanEqual => FloatCC::UnorderedOrGreaterThanOrEqual,
        Op::Ordered => FloatCC::Ordered,
        Op::Unordered => FloatCC::Unordered,
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    pub(super) fn arithmetic(&mut self, operation: Operation) -> Result<Val> {
        let (e, op) = (self.e, operation.op);
        if op == Op::BitwiseOr {
            return self.map(operation, |[a, b]| e.or_masked(a, b));
        } else if let Some(opcode) = opcodes::integer_opcode(op) {
            return self.map(operation, |[a, b]| e.integer_binary(opcode, a, b));
        }
        if let Some(condition) = opcodes::integer_condition(op) {
            return self.map(operation, |[a, b]| e.icmp(condition, a, b));
        }
        if let Some(condition) = float_condition(op) {
            return self.map(operation, |[a, b]| e.fcmp(condition, a, b));
        }
        let is_kernel = self.module.is_kernel;
        let remainder = if is_kernel { "fmod" } else { "fast_fmod" };
        if matches!(op, Op::FAdd | Op::FSub | Op::FMul) {
            self.note_sum_or_product(operation.id);
        }
        match op {
            Op::FAdd => self.map(operation, |[a, b]| e.fadd(a, b)),
            Op::FSub => self.map(operation, |[a, b]| e.fsub(a, b)),
            Op::FMul => self.map(operation, |[a, b]| e.fmul(a, b)),
            Op::FDiv if is_kernel => {
                let by_reciprocal = self.allows(operation.id, FPFastMathMode::ALLOW_RECIP);
                self.map(operation, |[a, b]| e.div(a, b, by_reciprocal))
            }
            Op::FDiv => self.map(operation, |[a, b]| e.fast_div(a, b)),
            Op::FmaKHR => self.map(operation, |[a, b, c]| e.fma(a, b, c)),
            Op::FRem => self.map_routine::<2>(remainder, operation),
            Op::FMod => self.map(operation, |[a, b]| {
                let rest = e.library(remainder, &[a, b]);
                let wrong_sign = e.ne(e.is_negative(rest), e.is_negative(b));
                let is_zero = e.feq(rest, e.float(rest, 0.0));
                e.select(e.and(wrong_sign, e.not(is_zero)), e.fadd(rest, b), e.copysign(rest, b))
            }),
            Op::FNegate => self.map(operation, |[a]| e.fneg(a)),
            Op::SNegate => self.map(operation, |[a]| e.ineg(a)),
            Op::SMod => self.map(operation, |[a, b]| {
                let rest = e.srem(a, b);
                let wrong_sign = e.and(e.is_negative(e.xor(rest, b)), e.ne(rest, e.int(rest, 0)));
                e.select(wrong_sign, e.iadd(rest, b), rest)
            }),
            Op::Not => self.map(operation, |[a]| e.bnot(a)),
            Op::LogicalNot => self.map(operation, |[a]| e.not(a)),
            Op::Any | Op::All => {
                let [parts] = self.operands(operation.args)?;
                let combine = |a, &b| if op == Op::Any { e.or(a, b) } else { e.and(a, b) };
                Ok(self.add(&[parts[1..].iter().fold(parts[0], combine)]))
            }
            Op::IsNan => self.map(operation, |[a]| e.is_nan(a)),
            Op::IsInf => self.map(operation, |[a]| e.feq(e.fabs(a), e.float(a, f64::INFINITY))),
            Op::IsFinite => self.map(operation, |[a]| e.is_finite(a)),
            Op::IsNormal => self.map(operation, |[a]| {
                let exponent = e.and(e.as_int(a), e.as_int(e.float(a, f64::INFINITY)));
                e.and(e.is_finite(a), e.ne(exponent, e.int(exponent, 0)))
            }),
            Op::SignBitSet => self.map(operation, |[a]| e.is_negative(a)),
            Op::BitReverse => self.map(operation, |[a]| e.bitrev(a)),
            Op::BitCount => {
                let ty = self.ty(operation.ty).element()?;
                self.map(operation, |[a]| e.resize(ty, e.popcnt(a)))
            }
            Op::BitFieldInsert => self.map(operation, |[base, new, offset, count]| {
                let field = e.shl(e.low_bits(base, count), offset);
                e.bit_select(field, e.shl(new, offset), base)
            }),
            Op::BitFieldUExtract => self.map(operation, |[a, offset, count]| {
                e.and(e.ushr(a, offset), e.low_bits(a, count))
            }),
            Op::BitFieldSExtract => self.map(operation, |[a, offset, count]| {
                let spare = e.isub(e.int(count, e.ty(a).bits().into()), count);
                e.select(e.not(count), e.int(a, 0), e.sshr(e.shl(e.ushr(a, offset), spare), spare))
            }),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let pair = self.map_to_pair(operation, |[a, b]| match op {
                    Op::IAddCarry => (e.iadd(a, b), e.resize(e.ty(a), e.ult(e.iadd(a, b), a))),
                    Op::ISubBorrow => (e.isub(a, b), e.resize(e.ty(a), e.ult(a, b))),
                    _ => (e.imul(a, b), e.mul_high(a, b, op == Op::SMulExtended)),
                })?;
                Ok(self.add_pair(pair))
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(operation)
            }
            _ => Err(Problem::unsupported("the instruction")),
        }
    }

    pub(super) fn integer_dot(&mut self, operation: Operation) -> Result<Val> {
        let (e, ty) = (self.e, self.ty(operation.ty).element()?);
        let signs = match operation.op {
            Op::SDot | Op::SDotAccSat => ByteSigns::Signed,
            Op::SUDot | Op::SUDotAccSat => ByteSigns::Mixed,
            _ => ByteSigns::Unsigned,
        };
        let ([a_signed, b_signed], [a, b]) = (signs.each(), self.operands(operation.args)?);
        let mut sum = if a.len() == 1 {
            well_typed(e.ty(a[0]) == I32 && e.ty(b[0]) == I32)?;
            e.resize_as(ty, e.call_for(I32, Intrinsic::DotBytes(signs), &[a[0], b[0]]), a_signed)
        } else {
            let product =
                |(&a, &b)| e.imul(e.resize_as(ty, a, a_signed), e.resize_as(ty, b, b_signed));
            let products: Values = a.iter().zip(&b).map(product).collect();
            products[1..].iter().fold(products[0], |sum, &next| e.iadd(sum, next))
        };
        if matches!(operation.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.scalar(*operation.args.get(2).ok_or_else(Problem::mistyped)?)?;
            sum = e.add_saturating(sum, accumulator, a_signed);
        }
        Ok(self.add(&[sum]))
    }
}

impl Emitter<'_> {
    fn is_finite(&self, a: Value) -> Value {
        self.flt(self.fabs(a), self.float(a, f64::INFINITY))
    }

    /// `count` ones, which may be none or all, in the type of `like`.
    fn low_bits(&self, like: Value, count: Value) -> Value {
        let is_partial = self.ult(count, self.int(count, self.ty(like).bits().into()));
        self.bnot(self.select(is_partial, self.shl(self.int(like, -1), count), self.int(like, 0)))
    }

    pub fn bit_select(&self, mask: Value, ones: Value, zeros: Value) -> Value {
        self.xor(zeros, self.and(mask, self.xor(ones, zeros)))
    }

    pub fn mul_high(&self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.smulhi(a, b) } else { self.umulhi(a, b) }
    }

    pub fn min(&self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.smin(a, b) } else { self.umin(a, b) }
    }

    pub fn max(&self, a: Value, b: Value, signed: bool) -> Value {
        if signed { self.smax(a, b) } else { self.umax(a, b) }
    }

    /// The largest or the smallest signed integer, whichever has the sign of `a`.
    pub fn signed_extreme(&self, a: Value) -> Value {
        let bits = self.ty(a).bits();
        self.xor(self.sshr(a, self.i32(bits - 1)), self.int(a, i64::MAX >> (64 - bits)))
    }

    pub fn add_saturating(&self, a: Value, b: Value, signed: bool) -> Value {
        if !signed {
            return self.iadd(self.umin(a, self.bnot(b)), b);
        }
        let sum = self.iadd(a, b);
        let overflowed = self.is_negative(self.and(self.xor(sum, a), self.xor(sum, b)));
        self.select(overflowed, self.signed_extreme(a), sum)
    }

    pub fn sub_saturating(&self, a: Value, b: Value, signed: bool) -> Value {
        if !signed {
            return self.isub(self.umax(a, b), b);
        }
        let difference = self.isub(a, b);
        let overflowed = self.is_negative(self.and(self.xor(a, b), self.xor(difference, a)));
        self.select(overflowed, self.signed_extreme(a), difference)
    }
}
