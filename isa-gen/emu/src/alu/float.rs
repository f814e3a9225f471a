//! Operations on float sources.
//!
//! They are computed in `f64` and rounded to odd, which leaves enough to round once more, to a
//! narrower type in any mode, as if from the exact result.

use std::array::from_fn;

use genlift_asm::{Alu, Cond, Inst, Op, Operand, Type};
use half::{bf16, f16};

use super::{Results, integer, math};
use crate::error::Outcome;
use crate::lanes::{compare, map, mask_of, select};
use crate::registers::{CONTROL, Registers};
use crate::{Options, Rule};

const ROUNDING_SHIFT: u32 = 4;
const KEEP_DOUBLE_DENORMALS: u32 = 1 << 6;
const KEEP_SINGLE_DENORMALS: u32 = 1 << 7;
const KEEP_HALF_DENORMALS: u32 = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    Up,
    Down,
    Zero,
}

/// `cr0.0`.
#[derive(Clone, Copy)]
pub struct Mode(u32);

impl Mode {
    #[inline(always)]
    pub fn of(registers: &Registers) -> Self {
        Self(registers.dword(CONTROL))
    }

    #[inline(always)]
    pub fn rounding(self) -> Rounding {
        match self.0 >> ROUNDING_SHIFT & 3 {
            0 => Rounding::NearestEven,
            1 => Rounding::Up,
            2 => Rounding::Down,
            _ => Rounding::Zero,
        }
    }

    pub fn keeps_double_denormals(self) -> bool {
        self.0 & KEEP_DOUBLE_DENORMALS != 0
    }

    /// The bits that a denormal loses.
    #[inline(always)]
    pub fn flushed_bits(self, ty: Type) -> u32 {
        let (keep, fraction) = match ty {
            Type::BF => return 0,
            Type::HF => (KEEP_HALF_DENORMALS, 0x3FF),
            _ => (KEEP_SINGLE_DENORMALS, 0x7F_FFFF),
        };
        if self.0 & keep == 0 { fraction } else { 0 }
    }

    #[inline(always)]
    pub fn flush<const N: usize>(self, ty: Type, bits: [u32; N]) -> [u32; N] {
        let exponent = if ty == Type::HF { 0x7C00 } else { 0x7F80_0000 };
        map(&bits, |bits| if bits & exponent == 0 { bits & !self.flushed_bits(ty) } else { bits })
    }
}

/// Corrects the bits of the nearest value, which is `nearest`, to a directed rounding of `exact`.
fn direct(bits: u32, nearest: f64, exact: f64, rounding: Rounding) -> u32 {
    let away_from_zero = match rounding {
        Rounding::NearestEven => return bits,
        Rounding::Up => exact > 0.0,
        Rounding::Down => exact < 0.0,
        Rounding::Zero => false,
    };
    match nearest.abs().partial_cmp(&exact.abs()) {
        Some(std::cmp::Ordering::Less) if away_from_zero => bits + 1,
        Some(std::cmp::Ordering::Greater) if !away_from_zero => bits - 1,
        _ => bits,
    }
}

pub fn narrow_to_single(exact: f64, rounding: Rounding) -> u32 {
    let nearest = exact as f32;
    direct(nearest.to_bits(), nearest.into(), exact, rounding)
}

fn narrow_to_odd_single(exact: f64) -> f32 {
    let truncated = narrow_to_single(exact, Rounding::Zero);
    f32::from_bits(truncated | u32::from(f64::from(f32::from_bits(truncated)).abs() < exact.abs()))
}

pub fn narrow_to_half(exact: f64, rounding: Rounding) -> u32 {
    let nearest = f16::from_f32(narrow_to_odd_single(exact));
    direct(nearest.to_bits().into(), nearest.to_f64(), exact, rounding)
}

fn narrow_to_bfloat(exact: f64, rounding: Rounding) -> u32 {
    let nearest = bf16::from_f32(narrow_to_odd_single(exact));
    direct(nearest.to_bits().into(), nearest.to_f64(), exact, rounding)
}

/// `a + b`, rounded to odd.
#[inline]
fn sum(a: f64, b: f64, rounding: Rounding) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    if error.abs() > 0.0 {
        let is_too_large = (error < 0.0) != (sum < 0.0);
        return f64::from_bits((sum.to_bits() - u64::from(is_too_large)) | 1);
    }
    // An exact zero is negative when rounding down, unless both terms are +0.
    if rounding == Rounding::Down && sum == 0.0 { -(-a - b) } else { sum }
}

#[inline]
fn widen<const N: usize>(bits: [u32; N], ty: Type) -> [f64; N] {
    match ty {
        Type::HF => bits.map(|bits| f16::from_bits(bits as u16).to_f64()),
        Type::BF => bits.map(|bits| bf16::from_bits(bits as u16).to_f64()),
        _ => bits.map(|bits| f32::from_bits(bits).into()),
    }
}

#[inline]
fn modified<const N: usize>(bits: &[u32; N], operand: &Operand) -> [u32; N] {
    let sign = 1 << (8 * operand.ty.bytes() - 1);
    let (clear, flip) = (u32::from(operand.abs) * sign, u32::from(operand.negate) * sign);
    bits.map(|bits| bits & !clear ^ flip)
}

pub fn execute<const N: usize>(
    registers: &Registers,
    inst: &Inst,
    sources: &[[u32; N]; 3],
    predicate: u32,
    options: Options,
) -> Outcome<Results<N>> {
    let mode = Mode::of(registers);
    let rounding = mode.rounding();
    let bits = |index: usize| modified(&sources[index], &inst.src[index]);
    // Moves and selections within one type copy bits, denormals and signalling NaNs included.
    let keeps_type = |index: usize| inst.src[index].ty == inst.dst.ty;
    if inst.cond.is_none() && !inst.saturate && keeps_type(0) {
        let copy = |bits| Ok(Results { bits, condition: 0, picked: predicate });
        match inst.op {
            Op::Alu(Alu::Mov) => return copy(bits(0)),
            Op::Alu(Alu::Sel) if keeps_type(1) => {
                return copy(select(predicate, &bits(0), &bits(1)));
            }
            _ => {}
        }
    }

    let source =
        |index: usize| widen(mode.flush(inst.src[index].ty, bits(index)), inst.src[index].ty);
    let a = source(0);
    let op = match inst.op {
        Op::Alu(op) => op,
        Op::Math(function) => {
            let values = a.map(|x| math::evaluate(function, x, options.math_seed));
            return Ok(finish(inst, mode, &values, 0));
        }
        _ => return Err(Rule::Unsupported("this operation on floats").into()),
    };
    let is_nan = |values: &[f64; N]| mask_of::<N>(|lane| values[lane].is_nan());
    let mut picked = 0;
    let values: [f64; N] = match op {
        Alu::Mov => a,
        Alu::Frc => a.map(|x| sum(x, -x.floor(), rounding)),
        Alu::Rndd => a.map(f64::floor),
        Alu::Rndu => a.map(f64::ceil),
        Alu::Rnde => a.map(f64::round_ties_even),
        Alu::Rndz => a.map(f64::trunc),
        Alu::Add => {
            let b = source(1);
            from_fn(|lane| sum(a[lane], b[lane], rounding))
        }
        Alu::Mul => {
            let b = source(1);
            from_fn(|lane| a[lane] * b[lane])
        }
        Alu::Mad => {
            let (b, c) = (source(1), source(2));
            from_fn(|lane| sum(a[lane], b[lane] * c[lane], rounding))
        }
        Alu::Mac => {
            let (b, accumulated) = (source(1), widen(sources[2], inst.dst.ty));
            from_fn(|lane| sum(accumulated[lane], a[lane] * b[lane], rounding))
        }
        Alu::Cmp | Alu::Cmpn => {
            let b = source(1);
            let holds = inst.cond.map_or(0, |cond| compare(cond, &a, &b));
            return Ok(Results::comparison(match (op, inst.cond) {
                (Alu::Cmp, _) => holds,
                (_, Some(Cond::Ne)) => holds & !is_nan(&b),
                _ => holds | is_nan(&b),
            }));
        }
        Alu::Sel | Alu::Csel => {
            let b = source(1);
            picked = match inst.cond {
                Some(cond) if op == Alu::Csel => compare(cond, &source(2), &[0.0; N]),
                Some(cond) => compare(cond, &a, &b) | is_nan(&b),
                None => predicate,
            };
            select(picked, &a, &b)
        }
        _ => return Err(Rule::Unsupported("this operation on floats").into()),
    };
    Ok(finish(inst, mode, &values, picked))
}

/// Saturates, converts to the destination's type, and tests the condition.
#[inline]
pub fn finish<const N: usize>(
    inst: &Inst,
    mode: Mode,
    values: &[f64; N],
    picked: u32,
) -> Results<N> {
    let ty = inst.dst.ty;
    if !ty.is_float() {
        let (least, greatest) = integer::range(ty);
        let integers = values.map(|value| (value as i64).clamp(least, greatest));
        let condition = inst.cond.map_or(0, |cond| compare(cond, &integers, &[0; N]));
        return Results { bits: integers.map(|value| value as u32), condition, picked };
    }
    let values = match inst.saturate {
        true => values.map(|value| if value > 0.0 { value.min(1.0) } else { 0.0 }),
        false => *values,
    };
    let bits = match (ty, mode.rounding()) {
        (Type::HF, rounding) => values.map(|value| narrow_to_half(value, rounding)),
        (Type::BF, rounding) => values.map(|value| narrow_to_bfloat(value, rounding)),
        (_, Rounding::NearestEven) => values.map(|value| (value as f32).to_bits()),
        (_, rounding) => values.map(|value| narrow_to_single(value, rounding)),
    };
    let bits = mode.flush(ty, bits);
    let condition = inst.cond.map_or(0, |cond| compare(cond, &widen(bits, ty), &[0.0; N]));
    Results { bits, condition, picked }
}
