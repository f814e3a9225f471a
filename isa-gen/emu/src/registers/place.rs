//! The bytes of the register files that an operand names.

use genlift_asm::{Base, Operand};

use crate::Rule;

/// Where the lanes of a directly named operand lie.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub start: u16,
    /// The size of an element.
    pub size: u8,
    /// Bytes from lane to lane, if they are evenly spaced.
    pub pitch: Option<u8>,
    /// A bit for each byte that a lane touches, from `start` on.
    pub bytes: u128,
}

impl Place {
    pub fn new(operand: &Operand, exec_size: u8) -> Result<Self, Rule> {
        let start = super::offset_of(operand.base);
        let start = start.ok_or(Rule::Unsupported("this architecture register"))?;
        let size = operand.ty.bytes();
        let element = |lane| {
            let offset = u32::from(operand.region.element(lane)) * u32::from(size);
            ((1u128 << size) - 1).unbounded_shl(offset)
        };
        let is_register = matches!(operand.base, Base::Grf(_) | Base::Arf { .. });
        Ok(Self {
            start,
            size,
            pitch: operand
                .region
                .linear_stride(exec_size)
                .map(|stride| stride.saturating_mul(size)),
            bytes: (0..exec_size)
                .filter(|_| is_register)
                .map(element)
                .fold(0, |all, one| all | one),
        })
    }

    pub fn is_dwords(&self, exec_size: u8) -> bool {
        self.size == 4 && (self.pitch == Some(4) || exec_size == 1)
    }

    /// A row of `count` packed elements, of 128 bytes at most.
    #[inline(always)]
    pub fn row(start: u16, size: u8, count: usize) -> Self {
        let bytes = !u128::MAX.unbounded_shl(u32::from(size) * count as u32);
        Self { start, size, pitch: Some(size), bytes }
    }

    /// Those of `bytes` that belong to `lanes`, or all of them if the lanes are irregular.
    #[inline(always)]
    pub fn bytes_of(&self, lanes: u32) -> u128 {
        self.bytes
            & match self.pitch {
                Some(4) => spread::<4>(lanes),
                Some(1) => lanes.into(),
                Some(2) => spread::<2>(lanes),
                Some(8) => spread::<8>(lanes),
                _ => u128::MAX,
            }
    }
}

/// Each bit, `PITCH` times.
#[inline(always)]
fn spread<const PITCH: usize>(lanes: u32) -> u128 {
    let (table, mut bits) = (&SPREAD[PITCH.ilog2() as usize], 0);
    for (index, byte) in lanes.to_le_bytes().into_iter().enumerate() {
        bits |= u128::from(table[usize::from(byte)]).unbounded_shl((8 * PITCH * index) as u32);
    }
    bits
}

/// For pitches of 1, 2, 4 and 8, each bit of a byte repeated so often.
static SPREAD: [[u64; 256]; 4] = {
    let (mut table, mut index) = ([[0; 256]; 4], 0);
    while index < 4 * 256 * 8 {
        let (log, byte, bit) = (index >> 11, index >> 3 & 255, index & 7);
        table[log][byte] |= ((byte as u64 >> bit & 1) * ((1 << (1 << log)) - 1)) << (bit << log);
        index += 1;
    }
    table
};
