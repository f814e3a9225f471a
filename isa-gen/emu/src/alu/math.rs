//! The maths unit.

use genlift_asm::MathFn;

/// The absolute error of `sin` and `cos`.
const TRIG_ERROR: f64 = 6e-5;
/// The absolute error of `log` from 0.5 to 2.
const LOG_ERROR_NEAR_ONE: f64 = 1.0 / (1 << 21) as f64;

/// The function's value, before rounding; with a seed, off by as much as the hardware may be.
pub fn evaluate(function: MathFn, a: f64, seed: Option<u64>) -> f64 {
    let (exact, ulps) = match function {
        MathFn::Inv => (a.recip(), 1.0),
        MathFn::Sqrt => (a.sqrt(), 2.0),
        MathFn::Rsqrt => (a.sqrt().recip(), 2.0),
        MathFn::Log => (a.log2(), 2.0),
        MathFn::Exp => (a.exp2(), 2.0),
        MathFn::Sin => (a.sin(), 0.5),
        MathFn::Cos => (a.cos(), 0.5),
        _ => (f64::NAN, 0.0),
    };
    let Some(seed) = seed else { return exact };
    let is_power_of_two = |value: f64| value.to_bits() << 12 == 0;
    let is_table_entry = match function {
        MathFn::Log => is_power_of_two(a),
        MathFn::Sin | MathFn::Cos => a == 0.0,
        _ => is_power_of_two(exact),
    };
    if is_table_entry || !(exact as f32).is_normal() {
        return exact;
    }
    let ulp = f64::from_bits(exact.to_bits() & 0x7FF << 52) * f64::from(f32::EPSILON);
    // Rounding adds another half.
    let error = match function {
        MathFn::Sin | MathFn::Cos => TRIG_ERROR,
        MathFn::Log if (0.5..=2.0).contains(&a) => LOG_ERROR_NEAR_ONE - 0.5 * ulp,
        _ => (ulps - 0.5) * ulp,
    };
    let perturbed = exact + error * noise(a.to_bits() ^ seed);
    if (perturbed as f32).is_finite() { perturbed } else { exact }
}

/// A hash, from -1 to 1.
fn noise(key: u64) -> f64 {
    const GOLDEN_RATIO: u64 = 0x9E37_79B9_7F4A_7C15;
    let mixed = (0..3).fold(key, |key, _| (key ^ key >> 32).wrapping_mul(GOLDEN_RATIO));
    mixed as i64 as f64 / i64::MAX as f64
}
