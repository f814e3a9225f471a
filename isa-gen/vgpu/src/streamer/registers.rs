//! The streamer's registers, and its arithmetic on them.

use std::collections::BTreeMap;

use super::Hang;
use super::command::{Dwords, Field};
use crate::clock;

/// Each engine has the same registers at a base of its own: the render and the compute engine's.
const ENGINE_BASES: [u32; 2] = [0x2000, 0x1_A000];
const ENGINE_BYTES: u32 = 0x800;
const OFFSET_MASK: u32 = 0x7F_FFFC;

/// The global clock and the context's.
const TIMESTAMPS: [u32; 2] = [0x358, 0x3A8];
pub const PREDICATE_SOURCES: [u32; 2] = [0x400, 0x408];
pub const PREDICATE_RESULT: u32 = 0x418;
pub const SECOND_PREDICATE_RESULT: u32 = 0x3BC;
pub const GROUP_COUNTS: [u32; 3] = [0x500, 0x504, 0x508];
const GENERAL: u32 = 0x600;

const OPERATION: Field = Field(0, 20, 29);
const INVERTS: Field = Field::bit(0, 30);
const FIRST: Field = Field(0, 10, 19);
const SECOND: Field = Field(0, 0, 9);
const NOOP: u32 = 0x000;
const LOAD: u32 = 0x080;
const LOAD_ZERO: u32 = 0x081;
const ADD: u32 = 0x100;
const SUBTRACT: u32 = 0x101;
const AND: u32 = 0x102;
const OR: u32 = 0x103;
const XOR: u32 = 0x104;
const SHIFT_LEFT: u32 = 0x105;
const SHIFT_RIGHT: u32 = 0x106;
const STORE: u32 = 0x180;
const GENERAL_COUNT: u32 = 16;
const SOURCE_A: u32 = 0x20;
const ACCUMULATOR: u32 = 0x31;
const ZERO_FLAG: u32 = 0x32;
const CARRY_FLAG: u32 = 0x33;

pub const fn general(number: u32) -> u32 {
    GENERAL + 8 * number
}

#[derive(Default)]
pub struct Registers(BTreeMap<u32, u32>);

fn within_engine(offset: u32) -> u32 {
    let offset = offset & OFFSET_MASK;
    let mut relative = ENGINE_BASES.into_iter().map(|base| offset.wrapping_sub(base));
    relative.find(|&it| it < ENGINE_BYTES).unwrap_or(offset)
}

impl Registers {
    pub fn get(&self, offset: u32) -> u32 {
        match within_engine(offset) {
            at if TIMESTAMPS.contains(&(at & !4)) => (clock::ticks() >> (at % 8 * 8)) as u32,
            at => self.0.get(&at).copied().unwrap_or(0),
        }
    }

    pub fn set(&mut self, offset: u32, value: u32) {
        self.0.insert(within_engine(offset), value);
    }

    pub fn get_qword(&self, offset: u32) -> u64 {
        u64::from(self.get(offset)) | u64::from(self.get(offset + 4)) << 32
    }

    pub fn set_qword(&mut self, offset: u32, value: u64) {
        self.set(offset, value as u32);
        self.set(offset + 4, (value >> 32) as u32);
    }

    /// The instructions of an `MI_MATH`.
    pub fn compute(&mut self, instructions: &[u32]) -> Result<(), Hang> {
        let ([mut a, mut b, mut accumulator], mut carry) = ([0u64; 3], false);
        for instruction in instructions.chunks(1).map(Dwords) {
            let (first, all) =
                (instruction.get(FIRST), |is_set: bool| u64::from(is_set).wrapping_neg());
            let operation = instruction.get(OPERATION);
            let moved = all(instruction.has(INVERTS))
                ^ match instruction.get(SECOND) {
                    _ if operation == LOAD_ZERO => 0,
                    number @ ..GENERAL_COUNT => self.get_qword(general(number)),
                    ACCUMULATOR => accumulator,
                    ZERO_FLAG => all(accumulator == 0),
                    CARRY_FLAG => all(carry),
                    _ => 0,
                };
            let count = b.min(u64::BITS.into()) as u32;
            match operation {
                NOOP => {}
                LOAD | LOAD_ZERO if first == SOURCE_A => a = moved,
                LOAD | LOAD_ZERO => b = moved,
                STORE if first < GENERAL_COUNT => self.set_qword(general(first), moved),
                ADD => (accumulator, carry) = a.overflowing_add(b),
                SUBTRACT => (accumulator, carry) = a.overflowing_sub(b),
                AND => accumulator = a & b,
                OR => accumulator = a | b,
                XOR => accumulator = a ^ b,
                SHIFT_LEFT => accumulator = a.unbounded_shl(count),
                SHIFT_RIGHT => accumulator = a.unbounded_shr(count),
                other => return Err(Hang::Lacks(format!("operation {other:#x} of MI_MATH"))),
            }
        }
        Ok(())
    }
}
