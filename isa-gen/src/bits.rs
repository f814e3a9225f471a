//! A set of registers, or of the dwords of the uniform pool.

use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Range};

/// Its words are of a size that the host's vector instructions take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(align(16))]
pub(crate) struct Bits([u64; 4]);

impl Bits {
    pub const CAPACITY: u16 = 256;
    pub const NONE: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

    fn of_halves([low, high]: [u128; 2]) -> Self {
        Self([low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64])
    }

    fn halves(self) -> [u128; 2] {
        [0, 2].map(|at| u128::from(self.0[at]) | u128::from(self.0[at + 1]) << 64)
    }

    fn below(end: u16) -> Self {
        let part = |count: u16| u128::MAX.unbounded_shr(128 - u32::from(count.min(128)));
        Self::of_halves([part(end), part(end.saturating_sub(128))])
    }

    pub fn range(range: Range<u16>) -> Self {
        Self::below(range.end) & !Self::below(range.start)
    }

    /// The multiples of `step`, which is a power of two below 128.
    pub fn multiples(step: u16) -> Self {
        const EVERY: [u64; 7] = {
            let (mut table, mut log) = ([1; 7], 0);
            while log < 6 {
                table[log] = u64::MAX / ((1 << (1 << log)) - 1);
                log += 1;
            }
            table
        };
        Self([EVERY[step.ilog2() as usize]; 4])
    }

    /// Each member less `by`, which is below 128.
    pub fn lowered(self, by: u16) -> Self {
        let [low, high] = self.halves();
        Self::of_halves([low >> by | high.unbounded_shl(128 - u32::from(by)), high >> by])
    }

    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self.0.into_iter().fold(0, BitOr::bitor) == 0
    }

    pub fn first(self) -> Option<u16> {
        let [low, high] = self.halves();
        let index = if low != 0 { low.trailing_zeros() } else { 128 + high.trailing_zeros() };
        (self != Self::NONE).then_some(index as u16)
    }

    pub fn last(self) -> Option<u16> {
        let [low, high] = self.halves();
        high.checked_ilog2().map(|index| 128 + index).or(low.checked_ilog2()).map(|it| it as u16)
    }
}

impl BitOr for Bits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl BitOrAssign for Bits {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Bits {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] & other.0[at]))
    }
}

impl Not for Bits {
    type Output = Self;

    fn not(self) -> Self {
        Self(self.0.map(Not::not))
    }
}

#[test]
fn members_cross_the_middle() {
    let set = Bits::range(126..131);
    assert_eq!((set.first(), set.last()), (Some(126), Some(130)));
    assert_eq!(set.lowered(5), Bits::range(121..126));
    assert_eq!(set.lowered(0), set);
    assert_eq!((set & Bits::multiples(8)).last(), Some(128));
    assert_eq!((Bits::NONE.first(), Bits::NONE.last()), (None, None));
}
