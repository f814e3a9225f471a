// Correctly rounded `f32` division and square root, which CLIF promises and the hardware lacks.

const SIGN_32 = 0x80000000u;
const INFINITY_32 = 0x7f800000u;
const NAN_32 = 0x7fc00000u;

// WGSL allows no constant to be infinite or a NaN.
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return from_bits(INFINITY_32); }
fn nan() -> f32 { return from_bits(NAN_32); }

fn is_finite_nonzero(x: f32) -> bool { return (bitcast<u32>(x) << 1) - 1 < (INFINITY_32 << 1) - 1; }

// For n from -126 to 127.
fn power_of_two(n: i32) -> f32 { return bitcast<f32>((n + 127) << 23); }

// The magnitude `significand * 2^(exponent - 23)`, with bit 23 of the significand set.
struct Single { significand: u32, exponent: i32 }

fn unpack_single(x: f32) -> Single {
    let is_subnormal = abs(x) < 0x1p-126;
    let bits = bitcast<u32>(abs(x) * select(1.0, 0x1p24f, is_subnormal));
    return Single((bits & 0x7fffff) | 0x800000, i32(bits >> 23) - select(127, 151, is_subnormal));
}

// Rounds `significand * 2^(exponent - 30)`, which has bit 30 set, to the bits of a format with so
// many fraction bits and that bias.
fn round_narrow(significand: u32, exponent: i32, fraction_bits: u32, bias: i32) -> u32 {
    let biased = min(exponent + bias, 2 * bias + 1);
    let shift = 30 - fraction_bits + u32(max(1 - biased, 0));
    let rounded = (significand + (1u << (shift - 1)) - 1 + ((significand >> shift) & 1)) >> shift;
    // The leading bit, and any carry out of it, add to the exponent.
    let bits = (u32(max(biased - 1, 0)) << fraction_bits) + select(rounded, 0, shift > 31);
    return min(bits, u32(2 * bias + 1) << fraction_bits);
}

fn exact_div_f32(x: f32, y: f32) -> f32 {
    let a = unpack_single(x);
    let b = unpack_single(y);
    let doubled = u32(a.significand < b.significand);
    let dividend = i32(a.significand << doubled);
    let divisor = i32(b.significand);

    // Remainders are small, so the products may wrap.
    let inverse = hw_rcp(f32(divisor));
    let rough = hw_tosigned(f32(dividend) * inverse * 0x1p24);
    let near = rough + hw_tosigned(round(f32((dividend << 24) - rough * divisor) * inverse));
    let remainder = (dividend << 24) - near * divisor;
    let jammed = (near << 6) + sign(remainder);

    let magnitude = round_narrow(u32(jammed), a.exponent - b.exponent - i32(doubled), 23, 127);
    let quotient = bitcast<f32>(magnitude | ((bitcast<u32>(x) ^ bitcast<u32>(y)) & SIGN_32));
    let special = x * hw_rcp(select(y, hw_copysign(1.0, y), is_finite_nonzero(y)));
    return select(special, quotient, is_finite_nonzero(x) & is_finite_nonzero(y));
}

fn exact_sqrt_f32(x: f32) -> f32 {
    let a = unpack_single(x);
    let square = i32(a.significand << u32(a.exponent & 1));
    let estimate = sqrt(f32(square) * 0x1p25);
    let rough = hw_tosigned(estimate);
    let near = rough + hw_tosigned(round(f32((square << 25) - rough * rough) * 0.5 * hw_rcp(estimate)));
    let jammed = (near << 6) + sign((square << 25) - near * near);
    let root = bitcast<f32>(round_narrow(u32(jammed), a.exponent >> 1, 23, 127));
    return select(select(x, root, is_finite_nonzero(x)), nan(), x < 0.0);
}

