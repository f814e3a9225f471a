//! Loops over lanes, in the form that the host's compiler makes vectors of.
//!
//! The standard library's `map` and `from_fn` stay calls, which copy their arrays.

use genlift_asm::Cond;

/// The most lanes of an instruction.
pub const MAX_LANES: usize = 32;

/// The positions of the bits that are set.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(lane)
    })
}

#[inline(always)]
pub fn each<T: Copy + Default, const N: usize>(of_lane: impl Fn(usize) -> T) -> [T; N] {
    let mut values = [T::default(); N];
    for (lane, value) in values.iter_mut().enumerate() {
        *value = of_lane(lane);
    }
    values
}

#[inline(always)]
pub fn map<T: Copy, R: Copy + Default, const N: usize>(a: &[T; N], by: impl Fn(T) -> R) -> [R; N] {
    each(|lane| by(a[lane]))
}

#[inline(always)]
pub fn zip<T: Copy, R: Copy + Default, const N: usize>(
    a: &[T; N],
    b: &[T; N],
    by: impl Fn(T, T) -> R,
) -> [R; N] {
    each(|lane| by(a[lane], b[lane]))
}

#[inline(always)]
pub fn mask_of<const N: usize>(holds: impl Fn(usize) -> bool) -> u32 {
    let mut mask = 0;
    for lane in 0..N {
        mask |= u32::from(holds(lane)).wrapping_neg() & 1 << lane;
    }
    mask
}

/// The lanes in which `a` and `b` meet a condition.
#[inline(always)]
pub fn compare<T: PartialOrd + Copy, const N: usize>(cond: Cond, a: &[T; N], b: &[T; N]) -> u32 {
    match cond {
        Cond::Eq => mask_of::<N>(|i| a[i] == b[i]),
        Cond::Ne => mask_of::<N>(|i| a[i] != b[i]),
        Cond::Gt => mask_of::<N>(|i| a[i] > b[i]),
        Cond::Ge => mask_of::<N>(|i| a[i] >= b[i]),
        Cond::Lt => mask_of::<N>(|i| a[i] < b[i]),
        Cond::Le => mask_of::<N>(|i| a[i] <= b[i]),
        _ => mask_of::<N>(|i| a[i].partial_cmp(&b[i]).is_none()),
    }
}

/// `a` in the lanes that are picked, and `b` in the others.
#[inline(always)]
pub fn select<T: Copy + Default, const N: usize>(picked: u32, a: &[T; N], b: &[T; N]) -> [T; N] {
    each(|lane| {
        let (a, b) = (a[lane], b[lane]);
        if picked & 1 << lane != 0 { a } else { b }
    })
}

/// The same for dwords, with no branch whatever the optimiser thinks of it.
#[inline(always)]
pub fn blend<const N: usize>(picked: u32, a: &[u32; N], b: &[u32; N]) -> [u32; N] {
    each(|lane| b[lane] ^ (a[lane] ^ b[lane]) & (picked >> lane & 1).wrapping_neg())
}
