//! The matrix engine.
//!
//! Intel does not document how it rounds. Here each stage adds its products to the sum exactly,
//! and rounds once, to the nearest `f32`.

use genlift_asm::{Dpas, Precision, Type};
use half::{bf16, f16};

use crate::lanes::lanes;
use crate::memory::Datum;
use crate::registers::Registers;
use crate::step::Step;

const STAGES: usize = 8;
const MAX_DEPTH: usize = 64;
const TF32_BITS: u32 = !0 << 13;

/// A row of A or a column of B.
struct Line {
    elements: [f64; MAX_DEPTH],
    is_defined: bool,
}

impl Line {
    /// Its dwords are `pitch` bytes apart.
    fn read(registers: &Registers, start: u16, pitch: u16, of: Precision, depth: u8) -> Self {
        let (bits, mut line) = (of.bits(), Self { elements: [0.0; _], is_defined: true });
        let dwords = line.elements[..depth.into()].chunks_mut((32 / bits).into());
        for (elements, at) in dwords.zip((start..).step_by(pitch.into())) {
            let dword = registers.read(at, 4);
            line.is_defined &= dword.undefined == 0;
            for (element, low) in elements.iter_mut().zip((0..32).step_by(bits.into())) {
                *element = factor((dword.bits >> low) as u32, of);
            }
        }
        line
    }
}

fn factor(bits: u32, precision: Precision) -> f64 {
    let unused = 32 - precision.bits();
    match precision {
        Precision::F16 => f16::from_bits(bits as u16).into(),
        Precision::Bf16 => bf16::from_bits(bits as u16).into(),
        Precision::Tf32 => f32::from_bits(bits & TF32_BITS).into(),
        _ if precision.is_signed() => ((bits << unused) as i32 >> unused).into(),
        _ => (bits << unused >> unused).into(),
    }
}

/// `c` plus the product of a row and a column, as the bits of `to`.
fn accumulate((c, from): (u32, Type), row: &[f64], column: &[f64], to: Type) -> u32 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let start = match from {
        Type::F => f32::from_bits(c),
        Type::HF => f16::from_bits(c as u16).into(),
        Type::BF => bf16::from_bits(c as u16).into(),
        _ => return c.wrapping_add_signed(dot(row, column) as i32),
    };
    let stages = row.chunks(row.len() / STAGES).zip(column.chunks(row.len() / STAGES));
    let sum = stages.fold(start, |sum, (a, b)| (f64::from(sum) + dot(a, b)) as f32);
    match to {
        Type::HF => f16::from_f32(sum).to_bits().into(),
        Type::BF => bf16::from_f32(sum).to_bits().into(),
        _ => sum.to_bits(),
    }
}

/// Only the columns of the `enabled` lanes are written. All of A is read, whatever the mask.
pub fn execute(registers: &mut Registers, step: &Step, dpas: Dpas, enabled: u32) {
    let (inst, depth, [c, b, a]) = (&step.inst, dpas.depth(), &step.src);
    let columns = u16::from(inst.exec_size);
    let column =
        |lane| Line::read(registers, b.start + 4 * lane as u16, 4 * columns, dpas.b, depth);
    let b: Vec<_> = lanes(enabled).map(|lane| (lane as u16, column(lane))).collect();
    let mut results = Vec::with_capacity(usize::from(dpas.rows) * b.len());
    for index in 0..u16::from(dpas.rows) {
        let row = Line::read(registers, a.start + index * dpas.row_bytes(), 4, dpas.a, depth);
        for (lane, column) in &b {
            let element = index * columns + lane;
            let old = match inst.src[0].is_null() {
                true => Datum::default(),
                false => registers.read(c.start + element * u16::from(c.size), c.size),
            };
            let [ours, theirs] = [&row, column].map(|line| &line.elements[..depth.into()]);
            let bits = accumulate((old.bits as u32, inst.src[0].ty), ours, theirs, inst.dst.ty);
            let is_defined = row.is_defined && column.is_defined && old.undefined == 0;
            let undefined = if is_defined { 0 } else { u8::MAX };
            results.push((element, Datum { bits: bits.into(), undefined }));
        }
    }
    for (element, datum) in results {
        registers.write(step.dst.start + element * u16::from(step.dst.size), step.dst.size, datum);
    }
}
