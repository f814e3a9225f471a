//! How undefined bytes spread from sources to results.

use genlift_asm::{Alu, Op, Operand};

use super::read_lane;
use crate::registers::Registers;
use crate::step::Step;

const ALL: u8 = 0xF;

/// A source's value, and its undefined bytes once it is extended to a dword.
fn source(registers: &Registers, operand: &Operand, lane: u32) -> (u32, u8) {
    let datum = read_lane(registers, operand, lane);
    let size = operand.ty.bytes();
    let mut undefined = datum.undefined;
    if operand.ty.is_signed() && undefined >> (size - 1) != 0 {
        undefined |= ALL << size;
    }
    if undefined != 0 && (operand.abs || operand.negate) {
        undefined = ALL;
    }
    (datum.bits as u32, undefined & ALL)
}

/// A carry spoils every byte above the lowest undefined one.
fn upwards(undefined: u8) -> u8 {
    undefined | undefined.wrapping_neg()
}

/// The undefined bytes of one lane's result. `picked` says that a selection took the first source.
pub fn of_lane(registers: &Registers, step: &Step, lane: u32, picked: bool) -> u8 {
    let (inst, mut sources) = (&step.inst, [(0, 0); 3]);
    for (value, operand) in sources.iter_mut().zip(inst.sources()) {
        *value = source(registers, operand, lane);
    }
    if inst.reads_accumulator() {
        sources[2] = source(registers, &step.implicit, lane);
    }
    let [(a_bits, a), (b_bits, b), (_, c)] = sources;
    // The bytes in which a defined source alone settles the result.
    let settled = |by: u8| {
        let bytes = |bits: u32, undefined: u8, operand: &Operand| {
            let known = (0..operand.ty.bytes()).filter(|&byte| (bits >> (8 * byte)) as u8 == by);
            let extension =
                if by == 0 && !operand.ty.is_signed() { ALL << operand.ty.bytes() } else { 0 };
            let known = known.fold(extension, |mask, byte| mask | 1 << byte);
            if operand.negate { 0 } else { known & !undefined }
        };
        bytes(a_bits, a, &inst.src[0]) | bytes(b_bits, b, &inst.src[1])
    };
    let (from, to) = (inst.src[0].ty, inst.dst.ty);
    let is_bytewise = !inst.saturate && (from == to || !(from.is_float() || to.is_float()));
    let is_integer = is_bytewise && !from.is_float();
    let (whole_bytes, spills) = (b_bits % 32 / 8, u32::from(!b_bits.is_multiple_of(8)));
    let undefined = match inst.op {
        // IGC finds the live lanes by comparing any register with itself.
        Op::Alu(Alu::Cmp) if !from.is_float() && inst.src[0] == inst.src[1] => 0,
        Op::Alu(Alu::Sel) if inst.cond.is_some() => ALL * u8::from(a | b != 0),
        Op::Alu(Alu::Sel | Alu::Csel) if c == 0 => match if picked { a } else { b } {
            chosen if is_bytewise || chosen == 0 => chosen,
            _ => ALL,
        },
        Op::Alu(Alu::Mov) if is_bytewise => a,
        Op::Alu(Alu::And) => (a | b) & !settled(0),
        Op::Alu(Alu::Or) => (a | b) & !settled(0xFF),
        Op::Alu(Alu::Not | Alu::Xor) | Op::Bfn(_) => a | b | c,
        Op::Alu(Alu::Shl) if is_integer && b & 1 == 0 => (a | a << spills) << whole_bytes,
        Op::Alu(Alu::Shr) if is_integer && b & 1 == 0 => (a | a >> spills) >> whole_bytes,
        Op::Alu(Alu::Add | Alu::Add3 | Alu::Mul | Alu::Mad) if is_integer => upwards(a | b | c),
        _ if a | b | c != 0 => ALL,
        _ => 0,
    };
    undefined & !(u8::MAX << to.bytes())
}
