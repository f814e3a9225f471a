// The numbers that the `f64` functions compute with.
//
// A `Wide` has 11 more bits than a double and no limit on its exponent, and its operations
// truncate and know no special values. That makes them smaller than soft doubles, and leaves
// enough slack that textbook formulas meet OpenCL's bounds. Infinity and NaN become numbers of
// 2^1024 or more.

// `significand * 2^(exponent - 63)`. Bit 63 is set, unless it is zero.
struct Wide { significand: u64, exponent: i32, negative: bool }

const WIDE_ZERO = Wide(0, EXPONENT_OF_ZERO, false);
const WIDE_HALF = Wide(SIGN, -1, false);
const WIDE_ONE = Wide(SIGN, 0, false);
const WIDE_TWO = Wide(SIGN, 1, false);
const WIDE_FOUR = Wide(SIGN, 2, false);

fn bits_of(x: f64) -> u64 { return hw_bits_of_double(x); }
fn double(bits: u64) -> f64 { return hw_bits_to_double(bits); }

fn make_wide(significand: u64, exponent: i32, negative: bool) -> Wide {
    let x = normalized(Unpacked(significand, exponent));
    return Wide(x.significand, x.exponent, negative);
}

fn widen(x: f64) -> Wide {
    let parts = split(bits_of(x));
    return make_wide(parts.significand, parts.exponent, is_negative(bits_of(x)));
}

fn widen_integer(n: i32) -> Wide { return make_wide(join(u32(abs(n)), 0), 31, n < 0); }

fn rounded(x: Wide) -> f64 { return double(pack(Unpacked(x.significand, x.exponent)) | select(0, SIGN, x.negative)); }

fn pick(no: Wide, yes: Wide, condition: bool) -> Wide {
    return Wide(
        select(no.significand, yes.significand, condition),
        select(no.exponent, yes.exponent, condition),
        select(no.negative, yes.negative, condition),
    );
}

fn signed_as(x: Wide, negative: bool) -> Wide { return Wide(x.significand, x.exponent, negative); }
fn negated_if(x: Wide, condition: bool) -> Wide { return signed_as(x, x.negative != condition); }
fn absolute(x: Wide) -> Wide { return signed_as(x, false); }
fn shifted(x: Wide, n: i32) -> Wide { return Wide(x.significand, x.exponent + n, x.negative); }

// Compares magnitudes.
fn is_smaller(a: Wide, b: Wide) -> bool {
    return (a.exponent < b.exponent) | ((a.exponent == b.exponent) & (a.significand < b.significand));
}

// `x * 2^-distance`, for any distance that is not negative.
fn shift_out(x: u64, distance: i32) -> u64 { return select(x >> u32(distance), 0, distance > 63); }

fn plus(a: Wide, b: Wide) -> Wide {
    let swap = is_smaller(a, b);
    let larger = pick(a, b, swap);
    let aligned = shift_out(select(b.significand, a.significand, swap), abs(a.exponent - b.exponent));
    let subtract = a.negative != b.negative;
    let sum = larger.significand + select(aligned, 0 - aligned, subtract);
    let carried = !subtract & (sum < aligned);
    return make_wide(select(sum, (sum >> 1) | SIGN, carried), larger.exponent + i32(carried), larger.negative);
}

fn minus(a: Wide, b: Wide) -> Wide { return plus(a, negated_if(b, true)); }

fn times(a: Wide, b: Wide) -> Wide {
    let top = hw_mulhi_64(a.significand, b.significand);
    let carried = is_negative(top);
    // Setting the bit that is shifted in evens out the truncation.
    let significand = select((top << 1) | u64(top != 0), top, carried);
    return Wide(significand, select(a.exponent + b.exponent + i32(carried), EXPONENT_OF_ZERO, top == 0), a.negative != b.negative);
}

// `estimate * 2^n`
fn widen_estimate(estimate: f32, n: i32) -> Wide {
    let bits = bitcast<u32>(estimate);
    return Wide(join((bits << 8) | SIGN_32, 0), i32(bits >> 23) - 127 + n, false);
}

// The leading bits, from 1 to 2.
fn leading(x: Wide) -> f32 { return f32(high(x.significand) | SIGN_32) * 0x1p-31; }

// Dividing by zero gives a huge number.
fn over(a: Wide, b: Wide) -> Wide {
    let inverse = signed_as(widen_estimate(hw_rcp(leading(b)), -b.exponent), b.negative);
    var quotient = times(a, inverse);
    // Each correction adds 21 bits.
    for (var turn = 0; turn < 3; turn++) {
        quotient = plus(quotient, times(minus(a, times(quotient, b)), inverse));
    }
    return quotient;
}

// Of the magnitude.
fn inverse_root(x: Wide) -> Wide {
    var root = widen_estimate(inverseSqrt(leading(x) * f32(1 + (x.exponent & 1))), -(x.exponent >> 1));
    for (var turn = 0; turn < 2; turn++) {
        root = plus(root, times(shifted(root, -1), minus(WIDE_ONE, times(times(absolute(x), root), root))));
    }
    return root;
}

fn square_root(x: Wide) -> Wide { return times(absolute(x), inverse_root(x)); }

// Polynomials are summed in fixed point, with 62 bits after the point in the sum and 64 in the
// argument, whose magnitude is below 1.
struct FixedArgument { size: u64, negative: bool }

fn fixed_argument(x: Wide) -> FixedArgument { return FixedArgument(shift_out(x.significand, -1 - x.exponent), x.negative); }

fn horner_step(sum: i64, x: FixedArgument, term: i64) -> i64 {
    let product = i64(hw_mulhi_64(u64(sum), x.size) - select(0, x.size, sum < 0));
    return term + select(product, -product, x.negative);
}

// Every series is positive.
fn from_fixed(sum: i64) -> Wide { return make_wide(u64(sum), 1, false); }

