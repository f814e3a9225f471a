//! Where each field lies in a 128-bit instruction, and the codes of small values.

use crate::{Cond, PredMode, Target, Type, WaitPipe};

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
pub const PRED_INVERT: Field = bit(28);
pub const COMPACTED: Field = bit(29);
pub const NO_MASK: Field = bit(31);
pub const ATOMIC: Field = bit(32);
pub const ACC_WRITE: Field = bit(33);
pub const SATURATE: Field = bit(34);
/// The condition modifier, the maths or sync function, or the shared function.
pub const FUNCTION: Field = bits(95, 92);
pub const IMM32: Field = bits(127, 96);
/// The upper half of a 64-bit immediate.
pub const IMM_HIGH: Field = bits(95, 64);

pub const BRANCH_CONTROL: Field = bit(33);
pub const JIP: Field = bits(127, 96);
pub const UIP: Field = bits(95, 64);

pub const BFN_TABLE: [Field; 2] = [bits(87, 84), bits(95, 92)];
pub const BFN_COND: Field = bits(45, 44);
pub const BFN_CONDS: [Option<Cond>; 4] = [None, Some(Cond::Eq), Some(Cond::Gt), Some(Cond::Lt)];

/// Less one.
pub const DPAS_ROWS: Field = bits(45, 43);
/// Its logarithm.
pub const DPAS_STAGES: Field = bits(49, 48);
/// The code of the precision of B, and that of A.
pub const DPAS_PRECISIONS: [[Field; 3]; 2] = [
    [bits(90, 88), bits(87, 86), TERNARY_IS_FLOAT],
    [bits(82, 80), bits(85, 84), TERNARY_IS_FLOAT],
];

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
/// The bits of it whose place is taken by the number of a dword of `a0`, or by `ExBSO`.
pub const EX_DESC_UNDER_DWORD: u32 = 7 << 16;
pub const EX_DESC_UNDER_BSO: u32 = 1 << 15;

/// Opcodes that no enum holds.
pub mod opcode {
    pub const ILLEGAL: u32 = 0;
    pub const SYNC: u32 = 1;
    pub const SEND: u32 = 49;
    pub const MATH: u32 = 56;
    pub const DPAS: u32 = 89;
    pub const NOP: u32 = 96;
    pub const BFN: u32 = 107;
}

/// What has moved between the two generations of the encoding.
pub struct Generation {
    pub swsb: Field,
    pub exec_size: Field,
    /// It counts in units of `lane_step`.
    pub first_lane: Field,
    pub lane_step: u8,
    pub flag: Field,
    pub predicate: Field,
    /// The mode of each code from 1 on.
    pub predicates: &'static [PredMode],
    /// Subregisters and indirect offsets count words. Some operands have a bit for an odd byte.
    pub counts_words: bool,
    /// The bits of a vertical stride. All ones stand for an address for each row.
    pub vstride_bits: u8,
    /// A scoreboard annotation is a base plus a distance, or plus a token of so many bits.
    /// The pipes are in the order of their enum.
    pub pipes: &'static [(WaitPipe, u32)],
    pub token_bits: u32,
    /// The bases for `Set`, `Dst` and `Src`.
    pub tokens: [u32; 3],
}

const XE: Generation = Generation {
    swsb: bits(15, 8),
    exec_size: bits(18, 16),
    first_lane: bits(21, 19),
    lane_step: 4,
    flag: bits(23, 22),
    predicate: bits(27, 24),
    predicates: PredMode::ALL.split_at(PredMode::All32.code() as usize).0,
    counts_words: false,
    vstride_bits: 4,
    pipes: &[
        (WaitPipe::Implied, 0x00),
        (WaitPipe::All, 0x08),
        (WaitPipe::Float, 0x10),
        (WaitPipe::Int, 0x18),
        (WaitPipe::Long, 0x50),
    ],
    token_bits: 4,
    tokens: [0x40, 0x20, 0x30],
};

const XE2: Generation = Generation {
    swsb: bits(17, 8),
    exec_size: bits(20, 18),
    first_lane: bits(25, 24),
    lane_step: 8,
    flag: bits(23, 21),
    predicate: bits(27, 26),
    predicates: &[PredMode::Lane, PredMode::Any, PredMode::All],
    counts_words: true,
    vstride_bits: 3,
    pipes: &[
        (WaitPipe::Implied, 0x00),
        (WaitPipe::All, 0x08),
        (WaitPipe::Float, 0x10),
        (WaitPipe::Int, 0x18),
        (WaitPipe::Long, 0x20),
        (WaitPipe::Math, 0x28),
        (WaitPipe::Scalar, 0x30),
    ],
    token_bits: 5,
    tokens: [0xC0, 0x80, 0xA0],
};

/// An annotation with both is a token, a distance of so many bits, and a pairing counted from 1.
pub const DISTANCE_BITS: u32 = 3;

impl Generation {
    #[inline(always)]
    pub const fn of(target: Target) -> &'static Self {
        Self::pick(target.facts().xe2_encoding)
    }

    pub const fn pick(is_xe2: bool) -> &'static Self {
        if is_xe2 { &XE2 } else { &XE }
    }

    pub const fn vstride(&self, source: &Source) -> Field {
        Field { width: self.vstride_bits, ..source.vstride }
    }

    pub const fn per_row(&self) -> u32 {
        (1 << self.vstride_bits) - 1
    }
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
pub const DST_ODD_BYTE: Field = bit(33);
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
    pub odd_byte: Option<Field>,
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
        odd_byte: Some(bit(87)),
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
        odd_byte: None,
    },
];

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
const BFLOAT_TYPE: u32 = 13;

pub const fn type_code(ty: Type) -> u32 {
    match ty {
        Type::UB | Type::UV => 0,
        Type::UW => 1,
        Type::UD => 2,
        Type::UQ => 3,
        Type::B | Type::V => 4,
        Type::W => 5,
        Type::D => 6,
        Type::Q => 7,
        Type::VF => 8,
        Type::HF => 9,
        Type::F => 10,
        Type::DF => 11,
        Type::BF => BFLOAT_TYPE,
    }
}

/// Immediates cannot be bytes, and use those codes for vectors.
pub const fn type_from_code(code: u32, is_imm: bool) -> Option<Type> {
    Some(match (code, is_imm) {
        (0, false) => Type::UB,
        (0, true) => Type::UV,
        (1, _) => Type::UW,
        (2, _) => Type::UD,
        (3, _) => Type::UQ,
        (4, false) => Type::B,
        (4, true) => Type::V,
        (5, _) => Type::W,
        (6, _) => Type::D,
        (7, _) => Type::Q,
        (8, true) => Type::VF,
        (9, _) => Type::HF,
        (10, _) => Type::F,
        (11, _) => Type::DF,
        (BFLOAT_TYPE, false) => Type::BF,
        _ => return None,
    })
}

#[test]
fn pipes_are_in_the_order_of_their_enum() {
    for pipes in [XE.pipes, XE2.pipes] {
        assert!(pipes.iter().enumerate().all(|(index, &(pipe, _))| pipe as usize == index));
    }
}
