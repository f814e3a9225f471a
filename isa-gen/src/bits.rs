//! A set of registers, or of the dwords of the uniform pool.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitOrAssign, Not, Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bits<const WORDS: usize = 4>([u64; WORDS]);

/// The members that any set can have.
pub(crate) const MAX_MEMBERS: u16 = <Bits>::CAPACITY;

const WORD: u16 = u64::BITS as u16;

impl Bits {
    pub fn of_halves([low, high]: [u128; 2]) -> Self {
        Self([low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64])
    }
}

impl<const WORDS: usize> Bits<WORDS> {
    pub const CAPACITY: u16 = WORDS as u16 * WORD;
    pub const NONE: Self = Self([0; WORDS]);
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    fn from(start: u16) -> Self {
        Self(from_fn(|at| u64::MAX.unbounded_shl(start.saturating_sub(at as u16 * WORD).into())))
    }

    pub const fn only(member: u16) -> Self {
        let mut words = [0; WORDS];
        words[(member / WORD) as usize] = 1 << (member % WORD);
        Self(words)
    }

    pub fn range(range: Range<u16>) -> Self {
        Self::from(range.start) & !Self::from(range.end)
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
        Self([EVERY[step.ilog2() as usize]; WORDS])
    }

    /// Each member less `by`.
    #[inline]
    pub fn lowered(self, by: u16) -> Self {
        let (skipped, shift) = (usize::from(by / WORD), u32::from(by % WORD));
        let word = |at: usize| self.0.get(at + skipped).copied().unwrap_or(0);
        Self(from_fn(|at| word(at) >> shift | word(at + 1).unbounded_shl(u64::BITS - shift)))
    }

    /// Each word and `mask`.
    pub fn masked(self, mask: u64) -> Self {
        Self(self.0.map(|word| word & mask))
    }

    /// The members modulo 64.
    pub fn folded(self) -> u64 {
        self.0.into_iter().fold(0, BitOr::bitor)
    }

    pub fn meets(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self.folded() == 0
    }

    pub fn each(&self, mut visit: impl FnMut(u16)) {
        for (start, &word) in (0..).step_by(WORD.into()).zip(&self.0) {
            ones(word).for_each(|bit| visit(start + bit as u16));
        }
    }

    pub fn first(self) -> Option<u16> {
        let at = self.0.iter().position(|&word| word != 0)?;
        Some(at as u16 * WORD + self.0[at].trailing_zeros() as u16)
    }

    pub fn last(self) -> Option<u16> {
        let at = self.0.iter().rposition(|&word| word != 0)?;
        Some(at as u16 * WORD + self.0[at].ilog2() as u16)
    }
}

impl<const WORDS: usize> Default for Bits<WORDS> {
    fn default() -> Self {
        Self::NONE
    }
}

impl<const WORDS: usize> BitOr for Bits<WORDS> {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(from_fn(|at| self.0[at] | other.0[at]))
    }
}

impl<const WORDS: usize> BitOrAssign for Bits<WORDS> {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<const WORDS: usize> BitAnd for Bits<WORDS> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|at| self.0[at] & other.0[at]))
    }
}

impl<const WORDS: usize> Not for Bits<WORDS> {
    type Output = Self;

    fn not(self) -> Self {
        Self(from_fn(|at| !self.0[at]))
    }
}

/// The positions of the ones in `mask`, the lowest first.
pub(crate) fn ones(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask: u64 = mask.into();
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

#[test]
fn members_cross_words() {
    let set = <Bits>::range(126..131);
    assert_eq!((set.first(), set.last()), (Some(126), Some(130)));
    assert_eq!(set.lowered(5), Bits::range(121..126));
    assert_eq!(set.lowered(65), Bits::range(61..66));
    assert_eq!(set.lowered(0), set);
    assert_eq!((set & Bits::multiples(8)).last(), Some(128));
    assert_eq!((<Bits>::NONE.first(), <Bits>::NONE.last()), (None, None));
    assert_eq!(Bits::<1>::range(0..64), Bits::ALL);
}
