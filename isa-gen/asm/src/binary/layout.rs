//! Where each field lies in a 128-bit instruction, and the codes of small values.

use crate::{Cond, Type};

/// A range of bits.
#[derive(Clone, Copy)]
pub struct Field {
    pub low: u8,
    pub width: u8,
}

pub const fn bits(high: u8, low: u8) -> Field {
    Field { low, width: high - low + 1 }
}

pub const fn bit(at: u8) -> Field {
    bits(at, at)
}

impl Field {
    pub const fn mask(self) -> u128 {
        ((1 << self.width) - 1) << self.low
    }

    pub const fn get(self, word: u128) -> u32 {
        ((word & self.mask()) >> self.low) as u32
    }

    pub const fn put(self, value: u64) -> u128 {
        (value as u128) << self.low & self.mask()
    }
}

/// Spreads a value over fields, lowest bits first.
pub const fn scatter(fields: &[Field], mut value: u64) -> u128 {
    let (mut word, mut index) = (0, 0);
    while index < fields.len() {
        word |= fields[index].put(value);
        value >>= fields[index].width;
        index += 1;
    }
    word
}

/// The inverse of [`scatter`].
pub fn gather(fields: &[Field], word: u128) -> u32 {
    fields.iter().rev().fold(0, |value, field| value << field.width | field.get(word))
}

pub const OPCODE: Field = bits(6, 0);
pub const SWSB: Field = bits(15, 8);
pub const EXEC_SIZE: Field = bits(18, 16);
pub const FIRST_QUAD: Field = bits(21, 19);
pub const FLAG: Field = bits(23, 22);
pub const PRED_MODE: Field = bits(27, 24);
pub const PRED_INVERT: Field = bit(28);
pub const COMPACTED: Field = bit(29);
pub const NO_MASK: Field = bit(31);
pub const ATOMIC: Field = bit(32);
pub const ACC_WRITE: Field = bit(33);
pub const SATURATE: Field = bit(34);
/// The condition modifier, the maths or sync function, or the shared function.
pub const FUNCTION: Field = bits(95, 92);
pub const IMM32: Field = bits(127, 96);

pub const BRANCH_CONTROL: Field = bit(33);
pub const JIP: Field = bits(127, 96);
pub const UIP: Field = bits(95, 64);

pub const BFN_TABLE: [Field; 2] = [bits(87, 84), bits(95, 92)];
pub const BFN_COND: Field = bits(45, 44);
pub const BFN_CONDS: [Option<Cond>; 4] = [None, Some(Cond::Eq), Some(Cond::Gt), Some(Cond::Lt)];

pub const SERIALIZE: Field = bit(33);
pub const EOT: Field = bit(34);
pub const EX_BSO: Field = bit(39);
pub const EX_DESC_DWORD: Field = bits(42, 40);
pub const DESC_IN_ADDRESS: Field = bit(48);
pub const EX_DESC_IN_ADDRESS: Field = bit(49);
pub const SRC1_LEN: Field = bits(103, 99);
pub const DESC: [Field; 5] =
    [bits(91, 81), bits(121, 113), bits(55, 51), bits(71, 67), bits(123, 122)];
/// The extended descriptor, from bit [`EX_DESC_SHIFT`] on.
pub const EX_DESC: [Field; 4] = [bits(47, 35), bits(65, 64), bits(97, 96), bits(127, 124)];
pub const EX_DESC_SHIFT: u32 = 11;

/// Opcodes that no enum holds.
pub mod opcode {
    pub const ILLEGAL: u32 = 0;
    pub const SYNC: u32 = 1;
    pub const SEND: u32 = 49;
    pub const MATH: u32 = 56;
    pub const NOP: u32 = 96;
    pub const BFN: u32 = 107;
}

/// The scoreboard byte: a base, plus a distance or a token.
pub mod swsb {
    use crate::WaitPipe;

    pub const PIPES: [(WaitPipe, u32); 5] = [
        (WaitPipe::Implied, 0x00),
        (WaitPipe::All, 0x08),
        (WaitPipe::Float, 0x10),
        (WaitPipe::Int, 0x18),
        (WaitPipe::Long, 0x50),
    ];
    pub const DST: u32 = 0x20;
    pub const SRC: u32 = 0x30;
    pub const SET: u32 = 0x40;
    /// Followed by three bits of distance and four of token.
    pub const BOTH: u32 = 0x80;
}

/// The fields that name a register. They start at the same relative bits in every operand.
#[derive(Clone, Copy)]
pub struct Place {
    pub hstride: Field,
    pub is_grf: Field,
    pub byte: Field,
    pub number: Field,
    pub indirect_offset: Field,
    pub indirect_sub: Field,
    /// A three-source immediate, which covers all of the above.
    pub imm16: Field,
}

const fn place(low: u8) -> Place {
    Place {
        hstride: bits(low + 1, low),
        is_grf: bit(low + 2),
        byte: bits(low + 7, low + 3),
        number: bits(low + 15, low + 8),
        indirect_offset: bits(low + 11, low + 2),
        indirect_sub: bits(low + 15, low + 12),
        imm16: bits(low + 15, low),
    }
}

pub const DST: Place = place(48);
pub const DST_INDIRECT: Field = bit(35);
pub const DST_TYPE: Field = bits(39, 36);

/// A source of a one- or two-source instruction.
pub struct Source {
    pub place: Place,
    pub ty: Field,
    pub is_imm: Field,
    pub abs: Field,
    pub negate: Field,
    pub indirect: Field,
    pub width: Field,
    pub vstride: Field,
}

pub const SOURCES: [Source; 2] = [
    Source {
        place: place(64),
        ty: bits(43, 40),
        is_imm: bit(46),
        abs: bit(44),
        negate: bit(45),
        indirect: bit(80),
        width: bits(83, 81),
        vstride: bits(87, 84),
    },
    Source {
        place: place(96),
        ty: bits(91, 88),
        is_imm: bit(47),
        abs: bit(120),
        negate: bit(121),
        indirect: bit(112),
        width: bits(115, 113),
        vstride: bits(119, 116),
    },
];
pub const PER_ROW_VSTRIDE: u32 = 15;

/// A source of a three-source instruction.
pub struct TernarySource {
    pub place: Place,
    pub ty: Field,
    pub is_imm: Option<Field>,
    pub abs: Field,
    pub negate: Field,
    pub vstride: Option<[Field; 2]>,
}

pub const TERNARY_SOURCES: [TernarySource; 3] = [
    TernarySource {
        place: place(64),
        ty: bits(42, 40),
        is_imm: Some(bit(46)),
        abs: bit(44),
        negate: bit(45),
        vstride: Some([bit(35), bit(43)]),
    },
    TernarySource {
        place: place(96),
        ty: bits(90, 88),
        is_imm: None,
        abs: bit(86),
        negate: bit(87),
        vstride: Some([bit(83), bit(91)]),
    },
    TernarySource {
        place: place(112),
        ty: bits(82, 80),
        is_imm: Some(bit(47)),
        abs: bit(84),
        negate: bit(85),
        vstride: None,
    },
];
/// The top bit of every type code of a three-source instruction.
pub const TERNARY_IS_FLOAT: Field = bit(39);
pub const TERNARY_DST_STRIDE: Field = bit(48);
pub const TERNARY_VSTRIDES: [u8; 4] = [0, 1, 4, 8];
pub const FLOAT_TYPE: u32 = 8;

pub const fn type_code(ty: Type) -> u32 {
    let size = if ty.is_vector() { 0 } else { ty.bytes().trailing_zeros() };
    size | if ty.is_float() { FLOAT_TYPE } else { (ty.is_signed() as u32) << 2 }
}

/// Immediates cannot be bytes, and use those codes for vectors.
pub const fn type_from_code(code: u32, is_imm: bool) -> Option<Type> {
    Some(match (code, is_imm) {
        (0, false) => Type::UB,
        (0, true) => Type::UV,
        (1, _) => Type::UW,
        (2, _) => Type::UD,
        (3, false) => Type::UQ,
        (4, false) => Type::B,
        (4, true) => Type::V,
        (5, _) => Type::W,
        (6, _) => Type::D,
        (7, false) => Type::Q,
        (8, true) => Type::VF,
        (9, _) => Type::HF,
        (10, _) => Type::F,
        (11, false) => Type::DF,
        _ => return None,
    })
}
