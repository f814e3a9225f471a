//! Runs a [`Plan`], in loops over the lanes that the host's compiler makes vectors of.

use genlift_asm::{Alu, Base, Cond, MathFn, Operand, Type};
use multiversion::multiversion;

use super::float::{Mode, Rounding};
use super::plan::{
    MARKED_VECTORS, Marks, Operation, Order, Plan, RESULT, Source, VECTOR, extended, staging,
    tested,
};
use super::{integer, math, read_lane};
use crate::Rule;
use crate::lanes::{MAX_LANES, blend, compare, each, lanes, map, zip};
use crate::registers::Place;
use crate::registers::{HIGH_BITS, LaneBits, Registers};
use crate::step::Step;

/// Executes instructions in the `active` lanes, and says how many it has. It stops before one that
/// has no plan, or whose data or mode needs the exact way. `seed` is that of the maths unit's errors.
#[multiversion(targets("x86_64+avx2+bmi2+fma"))]
pub fn run_planned(
    registers: &mut Registers,
    plans: &[Plan],
    steps: &[Result<Step, Rule>],
    active: u32,
    seed: Option<u64>,
) -> usize {
    let mode = Mode::of(registers);
    if mode.rounding() != Rounding::NearestEven {
        return 0;
    }
    let flushed = mode.flushed_bits(Type::F);
    for (done, (plan, step)) in plans.iter().zip(steps).enumerate() {
        let mut run = Run { registers, plan, step, flushed, seed, enabled: 0 };
        let outcome = match plan.vectors {
            0 => run.execute::<1>(active),
            _ => run.execute::<VECTOR>(active),
        };
        if outcome.is_none() {
            return done;
        }
    }
    plans.len()
}

/// One instruction. Its step is not looked at in the usual case, and so stays out of the cache.
struct Run<'a> {
    registers: &'a mut Registers,
    plan: &'a Plan,
    step: &'a Result<Step, Rule>,
    /// The bits that a denormal loses.
    flushed: u32,
    seed: Option<u64>,
    enabled: u32,
}

impl Run<'_> {
    #[inline(always)]
    fn undefined(&mut self, Marks { at, bits }: Marks) -> u64 {
        u64::from_le_bytes(*self.registers.marks(at)) & bits
    }

    /// Computes `N` lanes at a time from the sources. `by` is also told the first of them.
    #[inline(always)]
    fn compute<const N: usize, const SOURCES: usize>(
        &mut self,
        mut by: impl FnMut(&mut Registers, [[u32; N]; SOURCES], u32) -> [u32; N],
    ) {
        let (plan, registers) = (self.plan, &mut *self.registers);
        let shared: [u32; SOURCES] = each(|index| {
            let Source { scalar, scalar_mask, flip, .. } = plan.sources[index];
            registers.dword(scalar) & scalar_mask ^ flip
        });
        for vector in 0..if N == 1 { 1 } else { u16::from(plan.vectors) } {
            let (first, mut sources) = (vector * N as u16, [[0; N]; SOURCES]);
            for (index, values) in sources.iter_mut().enumerate() {
                let Source { row, row_mask, add, .. } = plan.sources[index];
                let row = registers.dwords(row + 4 * first);
                *values = map(&row, |it| (it & row_mask ^ shared[index]).wrapping_add(add));
            }
            let values = by(registers, sources, first.into());
            registers.put_dwords(
                plan.dst + 4 * first,
                self.enabled.wrapping_shr(first.into()),
                &values,
            );
        }
    }

    #[inline(always)]
    fn unary<const N: usize>(&mut self, by: impl Fn(u32) -> u32) {
        self.compute::<N, 1>(
            #[inline(always)]
            |_, [a], _| map(&a, &by),
        );
    }

    #[inline(always)]
    fn binary<const N: usize>(&mut self, by: impl Fn(u32, u32) -> u32) {
        self.compute::<N, 2>(
            #[inline(always)]
            |_, [a, b], _| zip(&a, &b, &by),
        );
    }

    #[inline(always)]
    fn ternary<const N: usize>(&mut self, by: impl Fn(u32, u32, u32) -> u32) {
        self.compute::<N, 3>(
            #[inline(always)]
            |_, [a, b, c], _| each(|it| by(a[it], b[it], c[it])),
        );
    }

    #[inline(always)]
    fn on_floats<const N: usize, const SOURCES: usize>(
        &mut self,
        by: impl Fn([f32; SOURCES]) -> f32,
    ) {
        let flushed = self.flushed;
        self.compute::<N, SOURCES>(
            #[inline(always)]
            |_, sources, _| {
                each(|lane| {
                    flush(by(each(|it| flush(sources[it][lane], flushed))).to_bits(), flushed)
                        .to_bits()
                })
            },
        );
    }

    /// A comparison, or with `picks` a minimum or maximum. `holds` gives a bit for each lane.
    #[inline(always)]
    fn test<const N: usize>(
        &mut self,
        picks: bool,
        read: impl Fn(u32) -> u32,
        holds: impl Fn(&[u32; N], &[u32; N]) -> u32,
    ) -> Option<()> {
        let (mut set, kept) = (0, u32::from(picks).wrapping_neg());
        self.compute::<N, 2>(
            #[inline(always)]
            |_, [a, b], first| {
                let (a, b) = (map(&a, &read), map(&b, &read));
                let lanes = holds(&a, &b);
                set |= lanes.wrapping_shl(first);
                blend(lanes, &map(&a, |it| it | !kept), &map(&b, |it| it & kept))
            },
        );
        if !picks
            && let step = self.step.as_ref().ok()?
            && step.writes_flag
        {
            self.registers.write_flag(&step.inst, self.enabled, LaneBits { set, undefined: 0 });
        }
        Some(())
    }

    /// `by` takes the sources and what the accumulator at `place` holds. It gives what that is to
    /// hold, and the result.
    #[inline(always)]
    fn accumulate<const N: usize>(
        &mut self,
        place: &Place,
        by: impl Fn(u32, u32, u64) -> (u64, u32),
    ) {
        let enabled = self.enabled;
        self.compute::<N, 2>(
            #[inline(always)]
            |registers, [a, b], first| {
                let (at, enabled) = (place.start + 4 * first as u16, enabled.wrapping_shr(first));
                let (low, high) =
                    (registers.dwords::<N>(at), registers.dwords::<N>(at + HIGH_BITS));
                let new: [_; N] =
                    each(|it| by(a[it], b[it], u64::from(high[it]) << 32 | u64::from(low[it])));
                registers.put_dwords(at, enabled, &map(&new, |it| it.0 as u32));
                registers.put_dwords(at + HIGH_BITS, enabled, &map(&new, |it| (it.0 >> 32) as u32));
                map(&new, |it| it.1)
            },
        );
        self.registers.define(place, enabled);
    }

    /// It answers `None` with nothing changed.
    #[inline(always)]
    fn execute<const N: usize>(&mut self, active: u32) -> Option<()> {
        use Operation::*;
        let (plan, mut predicate, flushed, seed) = (self.plan, u32::MAX, self.flushed, self.seed);
        self.enabled = plan.lanes & (plan.unmasked | active >> (plan.first_lane % 32));
        let [a, b, c] = plan.read;
        if self.undefined(a) | self.undefined(b) | self.undefined(c) != 0 || plan.needs_care {
            let step = self.step.as_ref().ok()?;
            (self.enabled, predicate) = prepare(self.registers, step, plan, active)?;
        }
        let wide = |it: u32, is_signed| if is_signed { it as i32 as u64 } else { it.into() };
        match plan.operation {
            Other => return None,
            Nothing => return Some(()),
            Move => self.unary::<N>(|it| it),
            Select => self.compute::<N, 2>(
                #[inline(always)]
                |_, [a, b], first| blend(predicate.wrapping_shr(first), &a, &b),
            ),
            Add => self.binary::<N>(u32::wrapping_add),
            Add3 => self.ternary::<N>(|a, b, c| a.wrapping_add(b).wrapping_add(c)),
            Carry { subtracts } => {
                self.accumulate::<N>(&self.step.as_ref().ok()?.accumulator?, |a, b, _| {
                    let (sum, wraps) =
                        if subtracts { a.overflowing_sub(b) } else { a.overflowing_add(b) };
                    (wraps.into(), sum)
                })
            }
            Multiply => self.binary::<N>(u32::wrapping_mul),
            MultiplyLow { is_signed } => {
                self.accumulate::<N>(&self.step.as_ref().ok()?.dst, |a, b, _| {
                    let product = wide(a, is_signed).wrapping_mul(b.into());
                    (product, product as u32)
                })
            }
            MultiplyHigh { is_signed } => {
                let place = self.step.as_ref().ok()?.accumulator?;
                self.registers.is_defined(&place, self.enabled).then_some(())?;
                self.accumulate::<N>(&place, |a, b, low| {
                    let sum = wide(a, is_signed)
                        .wrapping_mul(wide(b & !0xFFFF, is_signed))
                        .wrapping_add(low);
                    (sum, (sum >> 32) as u32)
                });
            }
            MultiplyAdd => self.ternary::<N>(|a, b, c| a.wrapping_add(b.wrapping_mul(c))),
            Not => self.unary::<N>(|it| !it),
            And => self.binary::<N>(|a, b| a & b),
            Or => self.binary::<N>(|a, b| a | b),
            Xor => self.binary::<N>(|a, b| a ^ b),
            Boolean(table) => {
                self.ternary::<N>(|a, b, c| integer::boolean_function(table, [a, b, c]))
            }
            ShiftLeft => self.binary::<N>(u32::wrapping_shl),
            ShiftRight => self.binary::<N>(u32::wrapping_shr),
            ShiftRightSigned => {
                self.binary::<N>(|it, count| (it as i32).wrapping_shr(count) as u32)
            }
            RotateLeft => self.binary::<N>(u32::rotate_left),
            Dot => {
                let [_, b, c] = &self.step.as_ref().ok()?.inst.src;
                let types = [b.ty, c.ty];
                self.ternary::<N>(|a, b, c| {
                    a.wrapping_add(integer::dot_bytes([b.into(), c.into()], types) as u32)
                });
            }
            Compare(cond, order) | Pick(cond, order) => {
                let ordered = |it: u32| (it ^ u32::from(order == Order::Unsigned) << 31) as i32;
                let picks = matches!(plan.operation, Pick(..));
                self.test::<N>(
                    picks,
                    |it| it,
                    #[inline(always)]
                    |a, b| compare(cond, &map(a, ordered), &map(b, ordered)),
                )?;
            }
            FloatCompare(cond) | FloatPick(cond) => {
                let picks = matches!(plan.operation, FloatPick(_));
                self.test::<N>(
                    picks,
                    |it| flush(it, flushed).to_bits(),
                    #[inline(always)]
                    |a, b| {
                        let (a, b) = (map(a, f32::from_bits), map(b, f32::from_bits));
                        compare(cond, &a, &b) | if picks { compare(Cond::Ne, &b, &b) } else { 0 }
                    },
                )?;
            }
            FromSigned => self.unary::<N>(|it| (it as i32 as f32).to_bits()),
            FromUnsigned => self.unary::<N>(|it| (it as f32).to_bits()),
            ToSigned => self.unary::<N>(|it| f32::from_bits(it) as i32 as u32),
            ToUnsigned => self.unary::<N>(|it| f32::from_bits(it) as u32),
            FloatMove => self.on_floats::<N, 1>(|[a]| a),
            FloatAdd => self.on_floats::<N, 2>(|[a, b]| a + b),
            FloatMultiply => self.on_floats::<N, 2>(|[a, b]| a * b),
            FloatMultiplyAdd => self.on_floats::<N, 3>(|[a, b, c]| b.mul_add(c, a)),
            Round(Alu::Rnde) => self.on_floats::<N, 1>(|[a]| a.round_ties_even()),
            Round(Alu::Rndd) => self.on_floats::<N, 1>(|[a]| a.floor()),
            Round(Alu::Rndu) => self.on_floats::<N, 1>(|[a]| a.ceil()),
            Round(Alu::Rndz) => self.on_floats::<N, 1>(|[a]| a.trunc()),
            Round(_) => self.on_floats::<N, 1>(|[a]| a - a.floor()),
            Math(MathFn::Inv) if seed.is_none() => self.on_floats::<N, 1>(|[a]| a.recip()),
            Math(MathFn::Sqrt) if seed.is_none() => self.on_floats::<N, 1>(|[a]| a.sqrt()),
            Math(MathFn::Rsqrt) if seed.is_none() => {
                self.on_floats::<N, 1>(|[a]| f64::from(a).sqrt().recip() as f32)
            }
            Math(function) => {
                let enabled = self.enabled;
                self.compute::<N, 1>(|_, [mut a], first| {
                    evaluate(function, &mut a, enabled.wrapping_shr(first), flushed, seed);
                    a
                });
            }
        }
        if plan.needs_finish {
            finish(self.registers, self.step.as_ref().ok()?, self.enabled);
        } else if self.enabled == plan.lanes && plan.vectors <= MARKED_VECTORS {
            let marks = self.registers.marks(plan.written.at);
            if u64::from_le_bytes(*marks) & plan.written.bits != 0 {
                *marks = (u64::from_le_bytes(*marks) & !plan.written.bits).to_le_bytes();
            }
        } else if self.undefined(plan.written) != 0 || plan.vectors > MARKED_VECTORS {
            self.registers.define(&self.step.as_ref().ok()?.dst, self.enabled);
        }
        Some(())
    }
}

#[inline(always)]
fn flush(bits: u32, flushed: u32) -> f32 {
    let is_denormal = bits & f32::INFINITY.to_bits() == 0;
    f32::from_bits(bits & !(u32::from(is_denormal).wrapping_neg() & flushed))
}

/// The enabled lanes and the predicate, if all that they read is defined.
#[multiversion(targets("x86_64+avx2+bmi2+fma"))]
#[inline(never)]
fn prepare(registers: &mut Registers, step: &Step, plan: &Plan, active: u32) -> Option<(u32, u32)> {
    let (enabled, predicate) = step.enabled_lanes(registers, active);
    (predicate.undefined & enabled == 0).then_some(())?;
    for (index, (operand, place)) in step.inst.sources().iter().zip(&step.src).enumerate() {
        registers.is_defined(place, enabled).then_some(())?;
        if !plan.is_staged(index) {
            continue;
        }
        stage(registers, operand, place, step.inst.exec_size, staging(index));
    }
    Some((enabled, predicate.set))
}

/// Copies a source's lanes to a row of dwords.
#[inline(always)]
fn stage(registers: &mut Registers, operand: &Operand, place: &Place, exec_size: u8, row: u16) {
    for first in (0..u16::from(exec_size)).step_by(VECTOR) {
        let values: [u32; VECTOR] = match (operand.base, place.pitch) {
            (Base::Grf(_), Some(2)) if place.size == 2 => {
                let (words, _) =
                    registers.bytes[(place.start + 2 * first).into()..][..2 * VECTOR].as_chunks();
                each(|lane| u16::from_le_bytes(words[lane]).into())
            }
            (Base::Grf(_), Some(pitch @ ..=8)) => {
                each(|lane| registers.dword(place.start + (first + lane as u16) * u16::from(pitch)))
            }
            _ => each(|lane| {
                let lane = (u32::from(first) + lane as u32) % u32::from(exec_size);
                read_lane(registers, operand, lane).bits as u32
            }),
        };
        registers.put_dwords(
            row + 4 * first,
            u32::MAX,
            &map(&values, |it| extended(it, operand.ty)),
        );
    }
}

/// Saturates the result, tests it, and moves it to its place.
#[inline(never)]
fn finish(registers: &mut Registers, step: &Step, enabled: u32) {
    let (inst, place, mut values) = (&step.inst, &step.dst, registers.dwords::<MAX_LANES>(RESULT));
    if inst.saturate {
        let clamp = |it: f32| if it > 0.0 { if it < 1.0 { it } else { 1.0 } } else { 0.0 };
        values = map(&values, |it| clamp(f32::from_bits(it)).to_bits());
    }
    if let Some(cond) = tested(inst).filter(|_| step.writes_flag) {
        let set = match inst.dst.ty.is_float() {
            true => compare(cond, &map(&values, f32::from_bits), &[0.0; _]),
            false => compare(cond, &integer::extend(&values, inst.dst.ty), &[0; _]),
        };
        registers.write_flag(inst, enabled, LaneBits { set, undefined: 0 });
    }
    if inst.dst.is_null() {
        return;
    }
    let (bytes, pitch) = (&mut registers.bytes[place.start.into()..], place.pitch.unwrap_or(0));
    for lane in lanes(enabled).map(|lane| lane as usize % MAX_LANES) {
        let (to, value) = (&mut bytes[lane * usize::from(pitch)..], values[lane].to_le_bytes());
        match place.size {
            1 => to[0] = value[0],
            2 => to[..2].copy_from_slice(&value[..2]),
            _ => to[..4].copy_from_slice(&value),
        }
    }
    registers.define(place, enabled);
}

#[inline(never)]
fn evaluate(function: MathFn, values: &mut [u32], enabled: u32, flushed: u32, seed: Option<u64>) {
    for (_, value) in (0..).zip(values).filter(|(lane, _)| enabled >> lane & 1 == 1) {
        let result = math::evaluate(function, flush(*value, flushed).into(), seed) as f32;
        *value = flush(result.to_bits(), flushed).to_bits();
    }
}
