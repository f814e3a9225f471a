// IEEE 754 binary64 on integers: round to nearest even, with subnormals, infinities and NaN.
// Every routine takes and gives the bits of its doubles.

const SIGN = 0x8000000000000000lu;
const INFINITY = 0x7ff0000000000000lu;
const NAN = 0x7ff8000000000000lu;
const ONE = 0x3ff0000000000000lu;
const FRACTION = 0x000ffffffffffffflu;
const HALF = 0x3fe0000000000000lu;
const MAGNITUDE = 0x7ffffffffffffffflu;
const ALL_ONES = 0xfffffffffffffffflu;
const BIAS = 1023;
// Far below the exponent of any number or product.
const EXPONENT_OF_ZERO = -0x10000;

fn magnitude(x: u64) -> u64 { return x & MAGNITUDE; }
fn is_negative(x: u64) -> bool { return high(x) >= SIGN_32; }
fn is_nan(x: u64) -> bool { return magnitude(x) > INFINITY; }
fn is_infinite(x: u64) -> bool { return magnitude(x) == INFINITY; }
fn is_zero(x: u64) -> bool { return magnitude(x) == 0; }
fn biased_exponent(x: u64) -> i32 { return i32((high(x) >> 20) & 0x7ff); }
fn is_finite(x: u64) -> bool { return biased_exponent(x) != 0x7ff; }

// The magnitude `significand * 2^(exponent - 63)`.
struct Unpacked { significand: u64, exponent: i32 }

fn split(x: u64) -> Unpacked {
    let biased = biased_exponent(x);
    return Unpacked(((x << 11) & MAGNITUDE) | select(SIGN, 0, biased == 0), max(biased, 1) - BIAS);
}

// Sets bit 63, unless the magnitude is zero.
fn normalized(x: Unpacked) -> Unpacked {
    let zeros = hw_clz_64(x.significand);
    return Unpacked(x.significand << zeros, select(x.exponent - i32(zeros), EXPONENT_OF_ZERO, zeros == 64));
}

fn unpack(x: u64) -> Unpacked { return normalized(split(x)); }

// Rounds a normalised magnitude.
fn pack(x: Unpacked) -> u64 {
    let biased = x.exponent + BIAS;
    let significand = shift_right_jam(x.significand, u32(max(2 - biased, 1)));
    let rounded = (significand + u64(0x1ff + ((low(significand) >> 10) & 1))) >> 10;
    // The leading bit, and any carry out of it, add to the exponent.
    return select(join(u32(max(biased - 1, 0)) << 20, 0) + rounded, INFINITY, biased >= 0x7ff);
}

fn soft_add(x: u64, y: u64) -> u64 {
    let swap = magnitude(x) < magnitude(y);
    let larger = select(x, y, swap);
    let smaller = select(y, x, swap);
    let a = split(larger);
    let b = split(smaller);
    let subtract = is_negative(x ^ y);
    let aligned = shift_right_jam(b.significand >> 1, u32(a.exponent - b.exponent));
    let sum = (a.significand >> 1) + select(aligned, 0 - aligned, subtract);
    let sign = select(larger, x & y, sum == 0) & SIGN;
    let special = select(larger, NAN, subtract & !is_finite(smaller));
    return select(special, sign | pack(normalized(Unpacked(sum, a.exponent + 1))), is_finite(larger));
}

// The product of two doubles of which one is not finite.
fn special_product(x: u64, y: u64) -> u64 {
    return select(INFINITY, NAN, is_nan(x) | is_nan(y) | is_zero(x) | is_zero(y)) | ((x ^ y) & SIGN);
}

fn soft_mul(x: u64, y: u64) -> u64 {
    let a = unpack(x);
    let b = unpack(y);
    let top = hw_mulhi_64(a.significand, b.significand) | u64(a.significand * b.significand != 0);
    let carried = is_negative(top);
    let product = Unpacked(select(top << 1, top, carried), a.exponent + b.exponent + i32(carried));
    return select(special_product(x, y), pack(product) | ((x ^ y) & SIGN), is_finite(x) & is_finite(y));
}

struct U128 { high: u64, low: u64 }

fn add_128(a: U128, b: U128) -> U128 {
    let low = a.low + b.low;
    return U128(a.high + b.high + u64(low < a.low), low);
}

fn negate_128_if(x: U128, condition: bool) -> U128 {
    let mask = select(0lu, ALL_ONES, condition);
    return add_128(U128(x.high ^ mask, x.low ^ mask), U128(0, u64(condition)));
}

fn shift_right_jam_128(x: U128, distance: u32) -> U128 {
    let far = distance >= 64;
    let top = select(x.high, 0, far);
    let bottom = select(x.low, x.high | u64(x.low != 0), far);
    let rest = min(select(distance, distance - 64, far), 63);
    return U128(top >> rest, ((top << 1) << (63 - rest)) | shift_right_jam(bottom, rest));
}

fn soft_fma(x: u64, y: u64, z: u64) -> u64 {
    let a = unpack(x);
    let b = unpack(y);
    let c = unpack(z);
    // Both terms have their point below bit 125, which leaves room for a carry and a sign.
    let factor = b.significand >> 2;
    let product = vec2(hw_mulhi_64(a.significand, factor), a.significand * factor);
    let addend = vec2(c.significand >> 2, 0);
    let product_exponent = a.exponent + b.exponent + 1;
    let swap = product_exponent < c.exponent;
    let larger = select(product, addend, swap);
    let smaller = select(addend, product, swap);
    let aligned = shift_right_jam_128(U128(smaller.x, smaller.y), u32(abs(product_exponent - c.exponent)));
    let subtract = is_negative(x ^ y ^ z);
    let signed_sum = add_128(U128(larger.x, larger.y), negate_128_if(aligned, subtract));
    let sum = negate_128_if(signed_sum, is_negative(signed_sum.high));

    let cancelled = sum.high == 0;
    let top = select(sum.high, sum.low, cancelled);
    let bottom = select(sum.low, 0, cancelled);
    let leading = normalized(Unpacked(top, max(product_exponent, c.exponent) + select(2, -62, cancelled)));
    let significand = leading.significand | shift_right_jam(bottom, 64 - hw_clz_64(top));
    let sign = select(select(x ^ y, z, swap) ^ signed_sum.high, (x ^ y) & z, top == 0) & SIGN;
    let finite = sign | pack(Unpacked(significand, leading.exponent));

    let special = select(special_product(x, y), NAN, is_nan(z) | (is_infinite(z) & subtract));
    return select(special, select(z, finite, is_finite(z)), is_finite(x) & is_finite(y));
}

// `x * 2^-shift`, which must fit in 31 bits.
fn leading_part(x: i64, shift: u32) -> f32 { return f32(i32(x >> shift)); }

// `a * 2^57 / b` to within 1, and the signed remainder. Both have bit 52 as their highest.
fn divide_significands(a: i64, b: i64) -> vec2<i64> {
    let inverse = hw_rcp(leading_part(b, 24)) * 0x1p19;
    var quotient = 0li;
    var remainder = a;
    // Digits of 19 bits, which may be negative.
    for (var turn = 0; turn < 3; turn++) {
        let digit = i64(hw_tosigned(round(leading_part(remainder, 24) * inverse)));
        quotient = (quotient << 19) + digit;
        remainder = (remainder << 19) - digit * b;
    }
    return vec2(quotient, remainder);
}

// Appends a jammed bit to a result that is within 1 of the truth.
fn jam_remainder(near: i64, remainder: i64) -> u64 {
    return u64((near << 1) + i64(select(i32(remainder != 0), -1, remainder < 0)));
}

fn soft_div(x: u64, y: u64) -> u64 {
    let a = unpack(x);
    let b = unpack(y);
    let division = divide_significands(i64(a.significand >> 11), i64(b.significand >> 11));
    let quotient = pack(normalized(Unpacked(jam_remainder(division.x, division.y), a.exponent - b.exponent + 5)));
    let overflows = is_infinite(x) | is_zero(y);
    let vanishes = is_zero(x) | is_infinite(y);
    let result = select(select(quotient, INFINITY, overflows), 0, vanishes) | ((x ^ y) & SIGN);
    return select(result, NAN, is_nan(x) | is_nan(y) | (overflows & vanishes));
}

fn soft_sqrt(x: u64) -> u64 {
    let a = unpack(x);
    let square = i64(a.significand >> u32(11 - (a.exponent & 1)));
    let estimate = sqrt(leading_part(square, 24) * 0x1p24);
    let half_inverse = 0.5 * hw_rcp(estimate);
    // Two Newton steps add 14 and 15 bits. Remainders are small, so the squares may wrap.
    let rough = i64(hw_tosigned(estimate));
    let better = (rough << 14) + i64(hw_tosigned(round(leading_part(square - rough * rough, 6) * half_inverse * 0x1p20)));
    let residue = (square << 28) - better * better;
    let near = (better << 15) + i64(hw_tosigned(round(leading_part(residue, 16) * half_inverse * 0x1p17)));
    let root = pack(normalized(Unpacked(jam_remainder(near, (square << 58) - near * near), (a.exponent >> 1) + 7)));
    return select(select(root, x, is_zero(x) | !is_finite(x)), NAN, x > SIGN);
}

// The bits that hold the fractional part.
fn fraction_mask(x: u64) -> u64 {
    let exponent = biased_exponent(x) - BIAS;
    return select(FRACTION >> u32(min(exponent, 52)), MAGNITUDE, exponent < 0);
}

fn soft_trunc(x: u64) -> u64 { return x & ~fraction_mask(x); }

// Rounds to a whole number, away from zero or towards it.
fn to_whole(x: u64, away: bool) -> u64 {
    let mask = fraction_mask(x);
    let step = select(mask + 1, ONE, mask == MAGNITUDE);
    return (x & ~mask) + select(0, step, away & ((x & mask) != 0));
}

fn soft_floor(x: u64) -> u64 { return to_whole(x, is_negative(x)); }
fn soft_ceil(x: u64) -> u64 { return to_whole(x, !is_negative(x)); }

fn soft_nearest(x: u64) -> u64 {
    let mask = fraction_mask(x);
    let below_one = mask == MAGNITUDE;
    let half = select((mask >> 1) + 1, HALF, below_one);
    let is_odd = !below_one & ((x & (mask + 1)) != 0);
    return to_whole(x, (x & mask) + u64(is_odd) > half);
}

fn soft_from_f32(x: f32) -> u64 {
    let a = unpack_single(x);
    let bits = bitcast<u32>(x);
    let biased = select(select(0x7ff, 0, x == 0.0), a.exponent + BIAS, is_finite_nonzero(x));
    let fraction = a.significand & 0x7fffff;
    return join((bits & SIGN_32) | (u32(biased) << 20) | (fraction >> 3), fraction << 29);
}

fn narrow(x: u64, fraction_bits: u32, bias: i32, sign_bit: u32) -> u32 {
    // Zero and subnormal doubles round to zero even with a leading bit.
    let rounded = round_narrow(jam_high(((x << 11) | SIGN) >> 1), biased_exponent(x) - BIAS, fraction_bits, bias);
    return rounded | (u32(is_nan(x)) << (fraction_bits - 1)) | select(0, sign_bit, is_negative(x));
}

fn soft_to_f32(x: u64) -> f32 { return bitcast<f32>(narrow(x, 23, 127, SIGN_32)); }
fn soft_to_f16(x: u64) -> u32 { return narrow(x, 10, 15, 0x8000); }

fn soft_from_u64(x: u64) -> u64 { return pack(normalized(Unpacked(x, 63))); }

fn soft_to_u64(x: u64) -> u64 {
    let a = split(x);
    let whole = select(a.significand >> u32(63 - a.exponent), ALL_ONES, a.exponent > 63);
    // The comparison takes in NaN and all that is negative.
    return select(whole, 0, (a.exponent < 0) | (x > INFINITY));
}

