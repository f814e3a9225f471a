//! Instructions with a 64-bit operand, and the steps of a division, one lane at a time.

use genlift_asm::{Alu, Base, Cond, Inst, MathFn, Op, Operand, Type};
use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, Round};

use super::float::{Mode, Rounding, narrow_to_single};
use super::{lane_offset, read_lane};
use crate::Rule;
use crate::error::Outcome;
use crate::lanes::{MAX_LANES, compare, lanes};
use crate::memory::Datum;
use crate::registers::{LaneBits, Registers};
use crate::step::Step;

/// One lane's result, and whether it meets the condition.
type Computed = Option<(u64, bool)>;

pub fn execute(
    registers: &mut Registers,
    step: &Step,
    enabled: u32,
    predicate: LaneBits,
) -> Outcome {
    let (inst, mode) = (&step.inst, Mode::of(registers));
    let (mut results, mut flag) = ([Datum::default(); MAX_LANES], LaneBits::default());
    for lane in lanes(enabled) {
        let mut sources = [Datum::default(); 3];
        for (datum, operand) in sources.iter_mut().zip(inst.sources()) {
            *datum = read_lane(registers, operand, lane);
            if matches!(operand.base, Base::Imm(_)) && operand.ty.bytes() == 8 {
                datum.bits |= u64::from(inst.immediate_high) << 32;
            }
        }
        if inst.reads_accumulator() {
            sources[2] = read_lane(registers, &step.implicit, lane);
        }
        let (bits, passes) = (sources.map(|it| it.bits), predicate.set >> lane & 1 == 1);
        let computed = match inst.src[0].ty.is_float() {
            true => on_floats(inst, mode, bits, passes),
            false => on_integers(inst, mode, bits),
        };
        let (bits, holds) = computed.ok_or(Rule::Unsupported("this operation on 64 bits"))?;
        let undefined = match predicate.undefined >> lane & 1 {
            0 => undefined_bytes(inst, sources.map(|it| it.undefined), passes),
            _ => u8::MAX,
        };
        results[lane as usize] = Datum { bits, undefined };
        flag.set |= u32::from(holds) << lane;
        flag.undefined |= u32::from(undefined != 0) << lane;
    }
    for dst in [Some(&inst.dst), inst.acc_write.then_some(&step.implicit)].into_iter().flatten() {
        let (start, size) = (lane_offset(registers, dst, 0), dst.ty.bytes());
        for lane in lanes(enabled).filter(|_| !dst.is_null()) {
            let at = start + lane as u16 * u16::from(dst.region.vstride * size);
            registers.write(at, size, results[lane as usize]);
        }
    }
    if step.writes_flag {
        registers.write_flag(inst, enabled, flag);
    }
    Ok(())
}

fn undefined_bytes(inst: &Inst, [a, b, c]: [u8; 3], passes: bool) -> u8 {
    let (from, is_plain) = (inst.src[0], !inst.saturate && inst.cond.is_none());
    let copies = is_plain && !from.negate && !from.abs && from.ty.bytes() == 8;
    let is_integer = !from.ty.is_float() && !inst.dst.ty.is_float();
    match inst.op {
        Op::Alu(Alu::Mov) if copies && (is_integer || from.ty == inst.dst.ty) => a,
        Op::Alu(Alu::Sel) if is_plain => if passes { a } else { b }.min(1).wrapping_neg(),
        Op::Alu(Alu::Add) if is_plain && is_integer => (a | b) | (a | b).wrapping_neg(),
        _ => (a | b | c).min(1).wrapping_neg(),
    }
}

fn round(mode: Mode) -> Round {
    match mode.rounding() {
        Rounding::NearestEven => Round::NearestTiesToEven,
        Rounding::Up => Round::TowardPositive,
        Rounding::Down => Round::TowardNegative,
        Rounding::Zero => Round::TowardZero,
    }
}

fn holds<T: PartialOrd + Copy>(cond: Option<Cond>, a: T, b: T) -> bool {
    cond.is_some_and(|cond| compare(cond, &[a], &[b]) != 0)
}

fn extend(bits: u64, ty: Type) -> i128 {
    let unused = 64 - 8 * u32::from(ty.bytes());
    match ty.is_signed() {
        true => ((bits << unused) as i64 >> unused).into(),
        false => (bits << unused >> unused).into(),
    }
}

fn clamp(value: i128, ty: Type) -> i128 {
    let count = 1i128 << (8 * ty.bytes());
    if ty.is_signed() { value.clamp(-count / 2, count / 2 - 1) } else { value.clamp(0, count - 1) }
}

fn on_integers(inst: &Inst, mode: Mode, bits: [u64; 3]) -> Computed {
    let source = |index: usize| {
        let Operand { ty, abs, negate, .. } = inst.src[index];
        let value = extend(bits[index], ty);
        let value = if abs { value.abs() } else { value };
        if negate { -value } else { value }
    };
    let (a, b, ty) = (source(0), source(1), inst.dst.ty);
    let value = match inst.op {
        Op::Alu(Alu::Mov) => a,
        Op::Alu(Alu::Add) => a + b,
        Op::Alu(Alu::Shl) => a << (b & 63),
        Op::Alu(Alu::Shr) if inst.src[0].ty.bytes() < 8 => (a as u32 as i128) >> (b & 63),
        Op::Alu(Alu::Shr) => (a as u64 as i128) >> (b & 63),
        Op::Alu(Alu::Asr) => a >> (b & 63),
        Op::Alu(Alu::Rol) => (a as u64).rotate_left(b as u32).into(),
        Op::Alu(Alu::Ror) => (a as u64).rotate_right(b as u32).into(),
        _ => return None,
    };
    let bits = match ty {
        Type::DF => Double::from_i128_r(value, round(mode)).value.to_bits() as u64,
        Type::F => Single::from_i128_r(value, round(mode)).value.to_bits() as u64,
        Type::HF => return None,
        _ if inst.saturate => clamp(value, ty) as u64,
        _ => value as u64,
    };
    Some((bits, holds(inst.cond, extend(bits, ty), 0)))
}

fn flush(value: f64, mode: Mode) -> f64 {
    if value.is_subnormal() && !mode.keeps_double_denormals() {
        0f64.copysign(value)
    } else {
        value
    }
}

/// `a * b + c`, rounded once.
fn fused(a: f64, b: f64, c: f64, mode: Mode) -> f64 {
    if mode.rounding() == Rounding::NearestEven {
        return a.mul_add(b, c);
    }
    let [a, b, c] = [a, b, c].map(|it| Double::from_bits(it.to_bits().into()));
    f64::from_bits(a.mul_add_r(b, c, round(mode)).value.to_bits() as u64)
}

fn on_floats(inst: &Inst, mode: Mode, bits: [u64; 3], passes: bool) -> Computed {
    let ty = inst.dst.ty;
    let modified = |index: usize| {
        let Operand { ty, abs, negate, .. } = inst.src[index];
        let sign = 1 << (8 * ty.bytes() - 1);
        bits[index] & !(u64::from(abs) * sign) ^ (u64::from(negate) * sign)
    };
    let source = |index: usize| match inst.src[index].ty {
        Type::DF => flush(f64::from_bits(modified(index)), mode),
        _ => f32::from_bits(mode.flush(Type::F, [modified(index) as u32])[0]).into(),
    };
    let copies = inst.cond.is_none() && !inst.saturate && inst.src[0].ty == ty;
    let (a, b) = (source(0), source(1));
    let zero = if mode.rounding() == Rounding::Down { 0.0 } else { -0.0 };
    let value = match inst.op {
        Op::Alu(Alu::Mov) if copies => return Some((modified(0), false)),
        Op::Alu(Alu::Sel) if copies => return Some((modified(usize::from(!passes)), false)),
        Op::Alu(Alu::Cmp) => return Some(comparison(holds(inst.cond, a, b))),
        Op::Alu(Alu::Cmpn) if b.is_nan() => return Some(comparison(inst.cond != Some(Cond::Ne))),
        Op::Alu(Alu::Cmpn) => return Some(comparison(holds(inst.cond, a, b))),
        Op::Alu(Alu::Mov) => a,
        Op::Alu(Alu::Sel) if inst.cond.is_none() => [b, a][usize::from(passes)],
        Op::Alu(Alu::Sel) => [b, a][usize::from(b.is_nan() || holds(inst.cond, a, b))],
        Op::Alu(Alu::Add) => fused(a, 1.0, b, mode),
        Op::Alu(Alu::Mul) => fused(a, b, zero, mode),
        Op::Alu(Alu::Mad) => fused(b, source(2), a, mode),
        Op::Alu(Alu::Mac) => fused(a, b, f64::from_bits(bits[2]), mode),
        // The hardware does only special cases at once. Here every case is one, so that the steps
        // that follow, whose extra bits are not documented, never have a lane.
        Op::Math(MathFn::DivideFirst) => a / b,
        Op::Math(MathFn::SqrtFirst) => a.sqrt(),
        _ => return None,
    };
    if !ty.is_float() {
        let value = clamp(value as i128, ty);
        return Some((value as u64, holds(inst.cond, value, 0)));
    }
    let value = match inst.saturate {
        true if value > 0.0 => value.min(1.0),
        true => 0.0,
        false => value,
    };
    let (bits, value) = match ty {
        Type::DF => (flush(value, mode).to_bits(), flush(value, mode)),
        _ => {
            let [bits] = mode.flush(ty, [narrow_to_single(value, mode.rounding())]);
            (bits.into(), f32::from_bits(bits).into())
        }
    };
    Some((bits, inst.is_macro() || holds(inst.cond, value, 0.0)))
}

fn comparison(holds: bool) -> (u64, bool) {
    (u64::from(holds).wrapping_neg(), holds)
}
