//! Runs a [`Plan`], in loops over the lanes that the host's compiler makes vectors of.

use std::array::from_fn;

use genlift_asm::{Alu, MathFn};

use super::float::{Mode, Rounding};
use super::plan::{Fetch, FloatOperation, Operation, Plan};
use super::{compare, integer, math, select};
use crate::registers::{LaneBits, Registers, lanes};
use crate::step::{Place, Step};

/// From here on every `f32` is a whole number.
const WHOLE: f32 = (1 << 23) as f32;

#[inline(always)]
fn source<const N: usize>(
    registers: &Registers,
    step: &Step,
    plan: &Plan,
    index: usize,
) -> [u32; N] {
    let ((fetch, adjustment), start) = (&plan.sources[index], step.src[index].start);
    let bytes = &registers.bytes[start.into()..];
    let values = match *fetch {
        Fetch::Constant(bits) => return [bits; N],
        Fetch::Dwords => {
            let (dwords, _) = bytes[..4 * N].as_chunks();
            from_fn(|lane| u32::from_le_bytes(dwords[lane]))
        }
        Fetch::Scalar => [registers.dword(start); N],
        Fetch::Words => {
            let (words, _) = bytes[..2 * N].as_chunks();
            from_fn(|lane| u16::from_le_bytes(words[lane]).into())
        }
        Fetch::Strided(pitch) => {
            from_fn(|lane| registers.dword(start + lane as u16 * u16::from(pitch)))
        }
        Fetch::Vector(values) => from_fn(|lane| values[lane % 8]),
    };
    adjustment.map_or(values, |adjustment| adjustment.apply(values))
}

#[inline(always)]
fn store<const N: usize>(
    registers: &mut Registers,
    place: &Place,
    enabled: u32,
    values: &[u32; N],
) {
    let (bytes, is_whole) =
        (&mut registers.bytes[place.start.into()..], enabled == u32::MAX >> (32 - N));
    let pitch = usize::from(place.pitch.unwrap_or(0));
    if place.size == 4 && (pitch == 4 || N == 1) {
        let (dwords, _) = bytes[..4 * N].as_chunks_mut();
        let new: [u32; N] = match is_whole {
            true => *values,
            false => select(enabled, values, &from_fn(|lane| u32::from_le_bytes(dwords[lane]))),
        };
        dwords.iter_mut().zip(new).for_each(|(to, value)| *to = value.to_le_bytes());
    } else {
        for lane in lanes(enabled).map(|lane| lane as usize % N) {
            let (to, value) = (&mut bytes[lane * pitch..], values[lane].to_le_bytes());
            match place.size {
                1 => to[0] = value[0],
                2 => to[..2].copy_from_slice(&value[..2]),
                _ => to[..4].copy_from_slice(&value),
            }
        }
    }
    if registers.undefined_from(place.start) & place.bytes != 0 {
        registers.define(place, enabled);
    }
}

#[inline(always)]
fn zip<T: Copy, R, const N: usize>(a: &[T; N], b: &[T; N], each: impl Fn(T, T) -> R) -> [R; N] {
    from_fn(|lane| each(a[lane], b[lane]))
}

/// One count for all lanes is a vector shift on any host.
#[inline(always)]
fn shift<const N: usize>(
    plan: &Plan,
    a: &[u32; N],
    b: &[u32; N],
    by: impl Fn(u32, u32) -> u32,
) -> [u32; N] {
    match plan.sources[1].0 {
        Fetch::Constant(_) | Fetch::Scalar => a.map(|it| by(it, b[0] & 31)),
        _ => zip(a, b, |it, count| by(it, count & 31)),
    }
}

pub fn execute<const N: usize>(
    registers: &mut Registers,
    step: &Step,
    plan: &Plan,
    (enabled, predicate): (u32, u32),
    seed: Option<u64>,
) -> Option<()> {
    use Operation::*;
    if !step.src[..step.source_count].iter().all(|place| registers.is_defined(place, enabled)) {
        return None;
    }
    let (inst, mut condition) = (&step.inst, 0);
    let a = source::<N>(registers, step, plan, 0);
    let b = source::<N>(registers, step, plan, 1);
    let third = || source::<N>(registers, step, plan, 2);
    let ordered = |values: &[u32; N], flip: u32| values.map(|it| (it ^ flip) as i32);
    let is_nearest = || Mode::of(registers).rounding() == Rounding::NearestEven;
    let values = match plan.operation {
        Float(operation) => {
            let values;
            (values, condition) =
                on_floats(Mode::of(registers), step, plan, operation, [a, b, third()], seed)?;
            values
        }
        Move => a,
        Select => select(predicate, &a, &b),
        Add => zip(&a, &b, u32::wrapping_add),
        Add3 => zip(&zip(&a, &b, u32::wrapping_add), &third(), u32::wrapping_add),
        Carry { subtracts } => {
            let values = zip(&a, &b, if subtracts { u32::wrapping_sub } else { u32::wrapping_add });
            let wraps = if subtracts {
                zip(&a, &b, |a, b| a < b)
            } else {
                zip(&values, &a, |sum, a| sum < a)
            };
            store(registers, &step.accumulator?, enabled, &wraps.map(u32::from));
            registers.clear_high_bits(&step.accumulator?, enabled);
            values
        }
        Multiply => zip(&a, &b, u32::wrapping_mul),
        MultiplyAdd => zip(&a, &zip(&b, &third(), u32::wrapping_mul), u32::wrapping_add),
        Not => a.map(|it| !it),
        And => zip(&a, &b, |a, b| a & b),
        Or => zip(&a, &b, |a, b| a | b),
        Xor => zip(&a, &b, |a, b| a ^ b),
        Boolean(table) => {
            let c = third();
            from_fn(|lane| integer::boolean_function(table, [a[lane], b[lane], c[lane]]))
        }
        ShiftLeft => shift(plan, &a, &b, |it, count| it << count),
        ShiftRight => shift(plan, &a, &b, |it, count| it >> count),
        ShiftRightSigned => shift(plan, &a, &b, |it, count| (it as i32 >> count) as u32),
        RotateLeft => shift(plan, &a, &b, u32::rotate_left),
        Dot => {
            let types = [inst.src[1].ty, inst.src[2].ty];
            let dots =
                zip(&b, &third(), |b, c| integer::dot_bytes([b.into(), c.into()], types) as u32);
            zip(&a, &dots, u32::wrapping_add)
        }
        Compare(cond, flip) => {
            condition = compare(cond, &ordered(&a, flip), &ordered(&b, flip));
            select(condition, &[u32::MAX; N], &[0; N])
        }
        Pick(cond, flip) => select(compare(cond, &ordered(&a, flip), &ordered(&b, flip)), &a, &b),
        FromSigned if is_nearest() => a.map(|it| (it as i32 as f32).to_bits()),
        FromUnsigned if is_nearest() => a.map(|it| (it as f32).to_bits()),
        FromSigned | FromUnsigned => return None,
    };
    if let (Some(cond), false) = (plan.test, inst.dst.ty.is_float()) {
        condition = compare(cond, &integer::extend(&values, inst.dst.ty), &[0; N]);
    }
    if !inst.dst.is_null() {
        store(registers, &step.dst, enabled, &values);
    }
    if step.writes_flag {
        registers.write_flag(inst, enabled, LaneBits { set: condition, undefined: 0 });
    }
    Some(())
}

/// The results, and the lanes that meet the condition.
#[inline(always)]
fn on_floats<const N: usize>(
    mode: Mode,
    step: &Step,
    plan: &Plan,
    operation: FloatOperation,
    sources: [[u32; N]; 3],
    seed: Option<u64>,
) -> Option<([u32; N], u32)> {
    use FloatOperation::*;
    use genlift_asm::Type::F;
    if mode.rounding() != Rounding::NearestEven {
        return None;
    }
    let source = |index: usize| mode.flush(F, sources[index]).map(f32::from_bits);
    let a = source(0);
    let mut values = match operation {
        Move => a,
        Add => zip(&a, &source(1), |a, b| a + b),
        Multiply => zip(&a, &source(1), |a, b| a * b),
        MultiplyAdd => multiply_add(&a, &source(1), &source(2)),
        Compare(cond) => {
            let condition = compare(cond, &a, &source(1));
            return Some((select(condition, &[u32::MAX; N], &[0; N]), condition));
        }
        Pick(cond) => {
            let b = source(1);
            select(compare(cond, &a, &b) | compare(genlift_asm::Cond::Ne, &b, &b), &a, &b)
        }
        Round(Alu::Rnde) => a.map(nearest),
        Round(Alu::Rndd) => a.map(floor),
        Round(Alu::Rndu) => a.map(|it| -floor(-it)),
        Round(Alu::Rndz) => a.map(|it| floor(it.abs()).copysign(it)),
        Round(_) => a.map(|it| it - floor(it)),
        Math(MathFn::Inv) if seed.is_none() => a.map(f32::recip),
        Math(MathFn::Sqrt) if seed.is_none() => a.map(f32::sqrt),
        Math(MathFn::Rsqrt) if seed.is_none() => a.map(|it| f64::from(it).sqrt().recip() as f32),
        Math(function) => a.map(|it| math::evaluate(function, it.into(), seed) as f32),
        ToSigned => return Some((a.map(|it| it as i32 as u32), 0)),
        ToUnsigned => return Some((a.map(|it| it as u32), 0)),
    };
    if step.inst.saturate {
        values = values.map(|it| if it > 0.0 { if it < 1.0 { it } else { 1.0 } } else { 0.0 });
    }
    let bits = mode.flush(F, values.map(f32::to_bits));
    Some((bits, plan.test.map_or(0, |cond| compare(cond, &bits.map(f32::from_bits), &[0.0; N]))))
}

/// The standard library's would be a call for each lane.
#[inline(always)]
fn nearest(value: f32) -> f32 {
    if value.abs() < WHOLE { (value.abs() + WHOLE - WHOLE).copysign(value) } else { value }
}

#[inline(always)]
fn floor(value: f32) -> f32 {
    let nearest = nearest(value);
    if nearest > value { nearest - 1.0 } else { nearest }
}

/// `a + b * c`. The product is exact in `f64`. Rounding the sum twice errs only if the first result
/// is halfway between two `f32`, or is a denormal one.
#[inline(always)]
fn multiply_add<const N: usize>(a: &[f32; N], b: &[f32; N], c: &[f32; N]) -> [f32; N] {
    const DROPPED_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    let sums: [f64; N] = from_fn(|it| f64::from(a[it]) + f64::from(b[it]) * f64::from(c[it]));
    let values = sums.map(|sum| sum as f32);
    let is_doubtful = (0..N).fold(false, |any, lane| {
        let is_halfway = (sums[lane].to_bits() as u32) << (32 - DROPPED_BITS) == 1 << 31;
        any | is_halfway | (values[lane].abs() <= f32::MIN_POSITIVE) & (sums[lane] != 0.0)
    });
    if is_doubtful { fused(a, b, c) } else { values }
}

#[cold]
fn fused<const N: usize>(a: &[f32; N], b: &[f32; N], c: &[f32; N]) -> [f32; N] {
    from_fn(|lane| b[lane].mul_add(c[lane], a[lane]))
}
