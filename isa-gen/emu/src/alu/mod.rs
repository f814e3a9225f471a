//! Arithmetic instructions: gathering their operands and scattering their results.

mod float;
mod integer;
mod long;
mod math;
mod plan;
mod quick;
#[cfg(test)]
mod tests;
mod undefined;

pub use float::{Rounding, narrow_to_half};
pub use plan::Plan;
pub use quick::run_planned;

use std::array::from_fn;

use genlift_asm::{Base, Inst, Operand, Region, Span, Storage, Type};

use crate::error::Outcome;
use crate::lanes::{lanes, select};
use crate::memory::Datum;
use crate::registers::Place;
use crate::registers::{ACCUMULATOR, ADDRESS, FLAGS, HIGH_BITS, LaneBits, Registers, offset_of};
use crate::step::Indirect;
use crate::step::Step;
use crate::{Options, Rule};

/// What an instruction computes, for `N` lanes.
struct Results<const N: usize> {
    /// In the destination's type.
    bits: [u32; N],
    /// The lanes that meet the condition modifier.
    condition: u32,
    /// The lanes in which a selection took its first source.
    picked: u32,
}

impl<const N: usize> Results<N> {
    fn comparison(condition: u32) -> Self {
        Self { bits: select(condition, &[u32::MAX; N], &[0; N]), condition, picked: 0 }
    }
}

/// Any instruction, in any mode, on any data.
pub fn execute(
    registers: &mut Registers,
    step: &Step,
    enabled: u32,
    predicate: LaneBits,
    options: Options,
) -> Outcome {
    match step.inst.exec_size {
        _ if step.is_long => long::execute(registers, step, enabled, predicate),
        1 => execute_lanes::<1>(registers, step, enabled, predicate, options),
        2..=8 => execute_lanes::<8>(registers, step, enabled, predicate, options),
        16 => execute_lanes::<16>(registers, step, enabled, predicate, options),
        _ => execute_lanes::<32>(registers, step, enabled, predicate, options),
    }
}

fn execute_lanes<const N: usize>(
    registers: &mut Registers,
    step: &Step,
    enabled: u32,
    predicate: LaneBits,
    options: Options,
) -> Outcome {
    let inst = &step.inst;
    let mut sources = [[0; N]; 3];
    let mut is_clean = predicate.undefined & enabled == 0 && !step.is_indirect;
    for (index, source) in sources.iter_mut().enumerate().take(step.source_count) {
        let place = &step.src[index];
        gather(registers, &inst.src[index], place, enabled, source);
        is_clean &= registers.is_defined(place, enabled);
    }
    let accumulator = &step.implicit;
    if inst.reads_accumulator() {
        for lane in lanes(enabled) {
            let datum = read_lane(registers, accumulator, lane);
            sources[2][lane as usize] = datum.bits as u32;
            is_clean &= datum.undefined == 0;
        }
    }

    let mut wide = [0; N];
    let results = match inst.src[0].ty.is_float() {
        true => float::execute(registers, inst, &sources, predicate.set, options)?,
        false => integer::execute(registers, step, &sources, predicate.set, &mut wide)?,
    };

    let mut marks = [0; N];
    let mut undefined_lanes = 0;
    if !is_clean {
        for lane in lanes(enabled) {
            let bit = |mask: u32| mask >> lane & 1 == 1;
            let mark = match bit(predicate.undefined) {
                true => u8::MAX,
                false => undefined::of_lane(registers, step, lane, bit(results.picked)),
            };
            marks[lane as usize] = mark;
            undefined_lanes |= u32::from(mark != 0) << lane;
        }
    }
    let place = &step.dst;
    let is_plain = undefined_lanes == 0 && !step.is_indirect && place.start < FLAGS;
    if is_plain && enabled.count_ones() as usize == N && (place.size, place.pitch) == (4, Some(4)) {
        let bytes = &mut registers.bytes[place.start.into()..][..4 * N];
        bytes.copy_from_slice(results.bits.map(u32::to_le_bytes).as_flattened());
        registers.mark(place.start, place.bytes, 0);
    } else if !inst.dst.is_null() {
        scatter(registers, &inst.dst, enabled, &results.bits, &marks);
    }
    if (ACCUMULATOR..FLAGS).contains(&place.start) {
        keep_high_bits(registers, &inst.dst, enabled, &wide);
    }
    if inst.acc_write {
        let low =
            if inst.dst.ty.is_float() { results.bits } else { wide.map(|value| value as u32) };
        scatter(registers, accumulator, enabled, &low, &marks);
        keep_high_bits(registers, accumulator, enabled, &wide);
    }
    if inst.writes_flag() {
        registers.write_flag(
            inst,
            enabled,
            LaneBits { set: results.condition, undefined: undefined_lanes },
        );
    }
    Ok(())
}

/// Where a lane's element is. An indirect one has been checked by [`indirect_spans`].
fn lane_offset(registers: &Registers, operand: &Operand, lane: u32) -> u16 {
    let start = match operand.base {
        Base::Indirect { sub, offset } => (row_address(registers, operand.region, sub, lane).bits
            as u16)
            .wrapping_add_signed(offset),
        base => offset_of(base).unwrap_or(0),
    };
    start.wrapping_add(operand.region.element(lane as u8) * u16::from(operand.ty.bytes()))
}

fn row_address(registers: &Registers, region: Region, sub: u8, lane: u32) -> Datum {
    let row = if region.vstride == Region::PER_ROW { lane as u8 / region.width } else { 0 };
    registers.read(ADDRESS + 2 * u16::from(sub + row), 2)
}

fn read_lane(registers: &Registers, operand: &Operand, lane: u32) -> Datum {
    match operand.base {
        Base::Imm(bits) => {
            Datum::defined(immediate(bits, operand.ty, operand.region.element(lane as u8)).into())
        }
        _ => registers.read(lane_offset(registers, operand, lane), operand.ty.bytes()),
    }
}

fn immediate(bits: u32, ty: Type, element: u16) -> u32 {
    let nibble = bits >> (element % 8 * 4) & 0xF;
    match ty {
        Type::UV => nibble,
        Type::V => ((nibble << 28) as i32 >> 28) as u32 & 0xFFFF,
        // A sign, three bits of exponent biased by 3, and four of fraction.
        Type::VF => match bits >> (element % 4 * 8) & 0xFF {
            zero @ (0 | 0x80) => zero << 24,
            byte => (byte & 0x80) << 24 | ((byte & 0x7F) + ((127 - 3) << 4)) << 19,
        },
        _ => bits,
    }
}

#[inline]
fn gather<const N: usize>(
    registers: &Registers,
    operand: &Operand,
    place: &Place,
    enabled: u32,
    values: &mut [u32; N],
) {
    let element = u32::MAX >> (32 - 8 * place.size);
    match (operand.base, place.pitch) {
        (Base::Imm(bits), _) if !operand.ty.is_vector() => *values = [bits; N],
        (Base::Grf(_) | Base::Arf { .. }, Some(0)) => {
            *values = [registers.dword(place.start) & element; N]
        }
        (Base::Grf(_) | Base::Arf { .. }, Some(4)) => {
            let (dwords, _) = registers.bytes[place.start.into()..][..4 * N].as_chunks();
            *values = from_fn(|lane| u32::from_le_bytes(dwords[lane]) & element);
        }
        (Base::Grf(_) | Base::Arf { .. }, Some(pitch @ ..=8)) => {
            *values = from_fn(|lane| {
                registers.dword(place.start + lane as u16 * u16::from(pitch)) & element
            });
        }
        _ => {
            for lane in lanes(enabled) {
                values[lane as usize] = read_lane(registers, operand, lane).bits as u32;
            }
        }
    }
}

fn scatter(registers: &mut Registers, dst: &Operand, enabled: u32, values: &[u32], marks: &[u8]) {
    let (start, size) = (lane_offset(registers, dst, 0), dst.ty.bytes());
    let pitch = u16::from(dst.region.vstride * size);
    for lane in lanes(enabled) {
        let datum = Datum { bits: values[lane as usize].into(), undefined: marks[lane as usize] };
        registers.write(start.wrapping_add(lane as u16 * pitch), size, datum);
    }
}

fn high_bits(registers: &Registers, accumulator: &Operand, lane: u32) -> u16 {
    (lane_offset(registers, accumulator, lane) & !3) + HIGH_BITS
}

fn keep_high_bits(registers: &mut Registers, accumulator: &Operand, enabled: u32, wide: &[i64]) {
    for lane in lanes(enabled) {
        let at = high_bits(registers, accumulator, lane);
        registers.put_dwords(at, 1, &[(wide[lane as usize] >> 32) as u32]);
    }
}

/// Checks the addresses of an instruction's indirect operands, and finds the bytes that they reach.
pub fn indirect_spans(registers: &Registers, inst: &Inst, enabled: u32) -> Outcome<Indirect> {
    let mut spans = Indirect::NONE;
    let sources = inst.sources().iter().map(|source| (source, false));
    for (operand, is_write) in sources.chain([(&inst.dst, true)]) {
        let Base::Indirect { sub, .. } = operand.base else { continue };
        let size = u16::from(operand.ty.bytes());
        for lane in lanes(enabled) {
            if row_address(registers, operand.region, sub, lane).undefined != 0 {
                return Err(Rule::Undefined("a register address").in_lane(lane));
            }
            let start = lane_offset(registers, operand, lane);
            if start >= registers.file_bytes || !start.is_multiple_of(size) {
                let what =
                    format!("register offset {start} is misaligned or past the last register");
                return Err(Rule::Memory(what).in_lane(lane));
            }
            let span = if is_write { &mut spans.write } else { &mut spans.read };
            let first = if span.end == 0 { start } else { span.start.min(start) };
            *span = Span { storage: Storage::Grf, start: first, end: span.end.max(start + size) };
        }
    }
    Ok(spans)
}
