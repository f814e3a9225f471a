//! Operations on integer sources. They are computed exactly, then cut or saturated.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, Not};

use genlift_asm::{Alu, Cond, MathFn, Op, Operand, Type};

use super::float::{self, Mode};
use super::{Results, high_bits};
use crate::Rule;
use crate::error::Outcome;
use crate::lanes::{compare, mask_of, select};
use crate::registers::Registers;
use crate::step::Step;

#[inline]
pub fn extend<const N: usize>(bits: &[u32; N], ty: Type) -> [i64; N] {
    let unused = 32 - 8 * u32::from(ty.bytes());
    match ty.is_signed() {
        true => bits.map(|bits| i64::from((bits << unused) as i32 >> unused)),
        false => bits.map(|bits| i64::from(bits << unused >> unused)),
    }
}

/// The least and greatest values of a type.
pub fn range(ty: Type) -> (i64, i64) {
    let count = 1i64 << (8 * ty.bytes());
    if ty.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
}

#[inline]
fn source<const N: usize>(bits: &[u32; N], operand: &Operand, is_logic: bool) -> [i64; N] {
    let mut values = extend(bits, operand.ty);
    if operand.abs {
        values = values.map(i64::wrapping_abs);
    }
    if operand.negate {
        values = values.map(|value| if is_logic { !value } else { value.wrapping_neg() });
    }
    values
}

/// `wide` receives what the accumulator would.
pub fn execute<const N: usize>(
    registers: &Registers,
    step: &Step,
    sources: &[[u32; N]; 3],
    predicate: u32,
    wide: &mut [i64; N],
) -> Outcome<Results<N>> {
    let inst = &step.inst;
    let is_logic = matches!(inst.op, Op::Alu(op) if op.is_logic());
    let a = source(&sources[0], &inst.src[0], is_logic);
    let b = source(&sources[1], &inst.src[1], is_logic);
    let c = || source(&sources[2], &inst.src[2], false);
    macro_rules! each {
        (|$x:ident, $y:pat_param| $value:expr) => {
            from_fn(|lane| {
                let ($x, $y) = (a[lane], b[lane]);
                $value
            })
        };
        (|$x:ident, $y:ident, $z:ident| $value:expr) => {{
            let c = c();
            from_fn(|lane| {
                let ($x, $y, $z) = (a[lane], b[lane], c[lane]);
                $value
            })
        }};
    }
    let accumulated = |lane: usize| {
        let at = high_bits(registers, &step.implicit, lane as u32);
        i64::from(registers.dword(at)) << 32 | i64::from(sources[2][lane])
    };
    let width = 8 * u32::from(inst.src[0].ty.bytes());
    let rotate_left = |x: i64, by: i64| {
        let (x, by) = (x & ((1 << width) - 1), by as u32 % width);
        x << by | x >> (width - by)
    };
    let mut picked = 0;
    let op = match inst.op {
        Op::Alu(op) => op,
        _ => Alu::Mov,
    };
    let mut values: [i64; N] = match (inst.op, op) {
        (Op::Bfn(table), _) => each!(|x, y, z| boolean_function(table, [x, y, z])),
        (Op::Math(MathFn::Quotient), _) => each!(|x, y| x.checked_div(y).unwrap_or(-1)),
        (Op::Math(_), _) => each!(|x, y| x.checked_rem(y).unwrap_or(-1)),
        (_, Alu::Mov) => a,
        (_, Alu::Add | Alu::Addc) => each!(|x, y| x.wrapping_add(y)),
        (_, Alu::Subb) => each!(|x, y| x.wrapping_sub(y)),
        (_, Alu::Add3) => each!(|x, y, z| x.wrapping_add(y).wrapping_add(z)),
        (_, Alu::Mul) => each!(|x, y| x.wrapping_mul(y)),
        (_, Alu::Mad) => each!(|x, y, z| x.wrapping_add(y.wrapping_mul(z))),
        (_, Alu::Mac) => from_fn(|lane| accumulated(lane).wrapping_add(a[lane] * b[lane])),
        (_, Alu::Mach | Alu::Macl) => {
            from_fn(|lane| accumulated(lane).wrapping_add((a[lane] * (b[lane] >> 16)) << 16))
        }
        (_, Alu::Avg) => each!(|x, y| (x + y + 1) >> 1),
        (_, Alu::Not) => each!(|x, _| !x),
        (_, Alu::And) => each!(|x, y| x & y),
        (_, Alu::Or) => each!(|x, y| x | y),
        (_, Alu::Xor) => each!(|x, y| x ^ y),
        (_, Alu::Shl) => each!(|x, y| x << (y & 31)),
        (_, Alu::Shr) => each!(|x, y| i64::from(x as u32 >> (y & 31))),
        (_, Alu::Asr) => each!(|x, y| x >> (y & 31)),
        (_, Alu::Rol) => each!(|x, y| rotate_left(x, y)),
        (_, Alu::Ror) => each!(|x, y| rotate_left(x, -y)),
        (_, Alu::Lzd) => each!(|x, _| (x as u32).leading_zeros().into()),
        (_, Alu::Fbh) => each!(|x, _| found(((x ^ x >> 63) as u32).leading_zeros())),
        (_, Alu::Fbl) => each!(|x, _| found((x as u32).trailing_zeros())),
        (_, Alu::Cbit) => each!(|x, _| (x & ((1 << width) - 1)).count_ones().into()),
        (_, Alu::Bfrev) => each!(|x, _| (x as u32).reverse_bits().into()),
        (_, Alu::Bfe) => each!(|x, y, z| extract(z, y & 31, x & 31, inst.dst.ty.is_signed())),
        (_, Alu::Bfi1) => each!(|x, y| ((1 << (x & 31)) - 1) << (y & 31)),
        (_, Alu::Bfi2) => each!(|x, y, z| (y << ((x as u32).trailing_zeros() % 32)) & x | z & !x),
        (_, Alu::Dp4a) => each!(|x, y, z| x + dot_bytes([y, z], [inst.src[1].ty, inst.src[2].ty])),
        (_, Alu::Cmp | Alu::Cmpn) => {
            return Ok(Results::comparison(inst.cond.map_or(0, |cond| compare(cond, &a, &b))));
        }
        (_, Alu::Sel | Alu::Csel) => {
            picked = match inst.cond {
                Some(cond) if op == Alu::Csel => compare(cond, &c(), &[0; N]),
                Some(cond) => compare(cond, &a, &b),
                None => predicate,
            };
            select(picked, &a, &b)
        }
        _ => return Err(Rule::Unsupported("this operation on integers").into()),
    };
    *wide = values;
    match op {
        Alu::Addc | Alu::Subb => *wide = values.map(|value| value >> 32 & 1),
        Alu::Mach if inst.acc_write => values = values.map(|value| value >> 32),
        _ => {}
    }

    if inst.dst.ty.is_float() {
        let exact = values.map(|value| value as f64);
        return Ok(float::finish(inst, Mode::of(registers), &exact, picked));
    }
    let (least, greatest) = range(inst.dst.ty);
    let bits = match inst.saturate {
        true => values.map(|value| value.clamp(least, greatest) as u32),
        false => values.map(|value| value as u32),
    };
    let condition = match inst.cond {
        None => 0,
        Some(Cond::Overflow) => mask_of::<N>(|lane| !(least..=greatest).contains(&values[lane])),
        Some(cond) => compare(cond, &extend(&bits, inst.dst.ty), &[0; N]),
    };
    Ok(Results { bits, condition, picked })
}

/// A bit position, or -1 for none.
fn found(position: u32) -> i64 {
    if position == 32 { -1 } else { position.into() }
}

#[inline]
pub fn boolean_function<T>(table: u8, [a, b, c]: [T; 3]) -> T
where
    T: Copy + Default + Not<Output = T> + BitAnd<Output = T> + BitOr<Output = T>,
{
    let row = |index: u8| if table >> index & 1 == 1 { !T::default() } else { T::default() };
    let choose = |by: T, clear: T, set: T| clear & !by | set & by;
    let half = |base: u8| {
        choose(b, choose(a, row(base), row(base + 1)), choose(a, row(base + 2), row(base + 3)))
    };
    choose(c, half(0), half(4))
}

fn extract(value: i64, offset: i64, width: i64, is_signed: bool) -> i64 {
    let width = width.min(32 - offset);
    let field = value >> offset & ((1 << width) - 1);
    if is_signed && width > 0 { field << (64 - width) >> (64 - width) } else { field }
}

#[inline]
pub fn dot_bytes(values: [i64; 2], types: [Type; 2]) -> i64 {
    let byte = |side: usize, index: u32| {
        let byte = (values[side] >> (8 * index)) as u8;
        if types[side].is_signed() { i64::from(byte as i8) } else { byte.into() }
    };
    (0..4).map(|index| byte(0, index) * byte(1, index)).sum()
}
