//! Messages that move rectangles of global memory, which Intel calls 2D blocks.

use super::lsc::{CACHE, DATA_SIZE, LOAD_RECTANGLE, OPCODE, STORE_RECTANGLE, SURFACE, TRANSPOSE};
use super::{Bits, Cache, Lengths};
use crate::{Descriptor, SendOp};

const INTERLEAVE: Bits = Bits(7, 7);
/// Added to the column and to the row that the header holds.
const OFFSETS: [Bits; 2] = [Bits(21, 12), Bits(31, 22)];

/// What a [`Rectangle`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RectangleOp {
    /// Reads row after row. With no response it is a prefetch.
    Load,
    /// Reads so that each dword holds the elements of neighbouring rows, as `dpas` wants its B.
    LoadInterleaved,
    /// Reads column after column.
    LoadTransposed,
    /// Writes row after row.
    Store,
}

/// A message from one lane, whose first payload is a [`RectangleHeader`]. In the registers, each
/// row is padded to a power of two, and each of the rectangles to a register. Elements outside the
/// surface read as zero, and are not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Rectangle {
    /// What it does.
    pub op: RectangleOp,
    /// 1, 2, 4 or 8.
    pub element_bytes: u8,
    /// Those that the data fill.
    pub registers: u8,
    /// The caching policy.
    pub cache: Cache,
    /// Added to the header's column and row: each from -512 to 511.
    pub offset: [i16; 2],
}

/// The dwords of the first payload of a [`Rectangle`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RectangleHeader {
    /// The low half of the surface's address, which is a multiple of 64.
    AddressLow,
    /// The high half.
    AddressHigh,
    /// The surface's width in bytes, less one.
    Width,
    /// Its rows, less one.
    Height,
    /// The bytes from one row to the next, less one.
    Pitch,
    /// The first column, in elements.
    Column,
    /// The first row.
    Row,
    /// A byte each for the width, the height and the number of rectangles side by side, less one.
    Shape,
}

impl Rectangle {
    /// The most registers that one message fills.
    pub const MAX_REGISTERS: u8 = 32;

    /// With the surface's caching policy, and no offset.
    pub const fn new(op: RectangleOp, element_bytes: u8, registers: u8) -> Self {
        Self { op, element_bytes, registers, cache: Cache::Default, offset: [0; 2] }
    }

    pub(super) fn lengths(self) -> Lengths {
        let sent = if self.op == RectangleOp::Store { self.registers } else { 0 };
        Lengths { src0: 1, src1: sent, response: self.registers - sent }
    }

    pub(super) fn function(self) -> u32 {
        let opcode = if self.op == RectangleOp::Store { STORE_RECTANGLE } else { LOAD_RECTANGLE };
        opcode
            | INTERLEAVE.put(self.op == RectangleOp::LoadInterleaved)
            | TRANSPOSE.put(self.op == RectangleOp::LoadTransposed)
            | DATA_SIZE.put(self.element_bytes.trailing_zeros())
            | CACHE.put(self.cache.code())
    }

    pub(super) fn ex_desc(self) -> Descriptor {
        Descriptor::Imm(
            OFFSETS[0].put(self.offset[0] as u32) | OFFSETS[1].put(self.offset[1] as u32),
        )
    }

    pub(super) fn decode(send: SendOp, desc: u32) -> Option<Self> {
        let (Descriptor::Imm(ex_desc), 0) = (send.ex_desc, SURFACE.get(desc)) else { return None };
        let op = match (OPCODE.get(desc), INTERLEAVE.get(desc), TRANSPOSE.get(desc)) {
            (LOAD_RECTANGLE, 0, 0) => RectangleOp::Load,
            (LOAD_RECTANGLE, 1, 0) => RectangleOp::LoadInterleaved,
            (LOAD_RECTANGLE, 0, 1) => RectangleOp::LoadTransposed,
            (STORE_RECTANGLE, 0, 0) => RectangleOp::Store,
            _ => return None,
        };
        let lengths = Lengths::of(desc, send.src1_len?);
        Some(Self {
            op,
            element_bytes: 1 << Some(DATA_SIZE.get(desc)).filter(|&code| code < 4)?,
            registers: if op == RectangleOp::Store { lengths.src1 } else { lengths.response },
            cache: Cache::from_code(CACHE.get(desc))?,
            offset: OFFSETS.map(|field| field.get_signed(ex_desc) as i16),
        })
    }
}
