//! The instruction of the matrix engines.

use crate::{Inst, Op, Operand, Target, Type, Workaround};

coded_enum! {
    /// The elements of a matrix that `dpas` multiplies. A code is a type of three bits, then two
    /// bits that say how often a byte is halved, then a bit for floats.
    Precision {
        U8 = 0x00, "ub";
        S8 = 0x04, "b";
        U4 = 0x08, "u4";
        S4 = 0x0C, "s4";
        U2 = 0x10, "u2";
        S2 = 0x14, "s2";
        F16 = 0x21, "hf";
        Bf16 = 0x25, "bf";
        /// An `f32` whose lowest 13 bits are ignored.
        Tf32 = 0x26, "tf32";
    }
}

impl Precision {
    /// The size of an element.
    pub const fn bits(self) -> u8 {
        match self {
            Self::U2 | Self::S2 => 2,
            Self::U4 | Self::S4 => 4,
            Self::U8 | Self::S8 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 => 32,
        }
    }

    /// Whether its elements are floats.
    pub const fn is_float(self) -> bool {
        self.bits() > 8
    }

    /// Whether its elements are integers with a sign.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S4 | Self::S2)
    }
}

/// `D = C + A × B`, whose sources are C, B and A in that order. C may be null, for zeros.
///
/// Each lane is a column. A row of C or D is one element for each lane. Lane `n` of each register
/// of B holds the next dword of column `n`. The rows of A are packed, one after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Dpas {
    /// The rows of A, C and D, from 1 to [`Self::MAX_ROWS`].
    pub rows: u8,
    /// The elements of A.
    pub a: Precision,
    /// The elements of B.
    pub b: Precision,
}

impl Dpas {
    /// The most rows that one instruction gives.
    pub const MAX_ROWS: u8 = 8;
    /// The stages of the systolic array. Each takes a dword of the wider factor, or eight elements.
    pub(crate) const STAGES: u8 = 8;

    /// A product of so many rows.
    pub const fn new(rows: u8, a: Precision, b: Precision) -> Self {
        Self { rows, a, b }
    }

    /// The columns of A, and the rows of B.
    pub fn depth(self) -> u8 {
        Self::STAGES * (32 / self.a.bits().max(self.b.bits())).min(8)
    }

    /// The bytes in a row of A.
    pub fn row_bytes(self) -> u16 {
        u16::from(self.depth()) * u16::from(self.a.bits()) / 8
    }

    /// The dwords in a column of B, each of which is in a register of its own.
    pub fn column_dwords(self) -> u16 {
        u16::from(self.depth()) * u16::from(self.b.bits()) / 32
    }
}

impl Inst {
    /// `dpas`, on as many lanes as the engine has columns. Of `b` and `a`, only the places matter.
    pub fn dpas(target: Target, dpas: Dpas, dst: Operand, [c, b, a]: [Operand; 3]) -> Self {
        let [b, a] = [b, a].map(|factor| Operand::new(factor.base, Type::UD));
        let [dst, c] = [dst, c].map(|sums| Operand::new(sums.base, sums.ty));
        Self::new(Op::Dpas(dpas), target.facts().register_lanes(), dst, [c, b, a])
    }

    /// Whether it is IGC's dummy `dpas` for [`Workaround::FreshMatrix`]. That is issued together
    /// with the real one, which reads its C before the dummy's result lands, and then replaces it.
    pub fn is_dummy_product(&self, target: Target) -> bool {
        let [c, b, a] = self.src;
        matches!(self.op, Op::Dpas(_))
            && target.facts().needs(Workaround::FreshMatrix)
            && self.atomic
            && c.is_null()
            && a.base == b.base
    }

    /// The bytes of the result of a `dpas`, and those of C, B and A.
    pub(crate) fn matrix_bytes(&self, dpas: Dpas) -> (u16, [u16; 3]) {
        let (rows, lanes) = (u16::from(dpas.rows), u16::from(self.exec_size));
        let sums = |operand: Operand| rows * lanes * u16::from(operand.ty.bytes());
        let b = dpas.column_dwords() * lanes * 4;
        (sums(self.dst), [sums(self.src[0]), b, rows * dpas.row_bytes()])
    }
}
