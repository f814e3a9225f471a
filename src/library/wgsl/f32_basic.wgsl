// `f32` remainders, roots, and taking numbers apart.

const I32_MAX = 0x7fffffffi;

fn is_infinite_single(x: f32) -> bool { return abs(x) == infinity(); }
fn with_sign_of(x: f32, other: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ (bitcast<u32>(other) & SIGN_32)); }

// Like `clamp`, but a NaN stays.
fn bounded(x: f32, low: f32, high: f32) -> f32 { return select(select(x, low, x < low), high, x > high); }

// `x * 2^n`, rounded once, for x near 1 and n from -250 to 250.
fn scaled(x: f32, n: i32) -> f32 { return x * power_of_two(n >> 1) * power_of_two(n - (n >> 1)); }

// Nearly correctly rounded, while the divisor's reciprocal is normal.
fn good_quotient(a: f32, b: f32) -> f32 {
    let inverse = hw_rcp(b);
    let rough = a * inverse;
    return fma(fma(-rough, b, a), inverse, rough);
}

// Nearly correctly rounded, for zero and for finite normal numbers.
fn good_root(x: f32) -> f32 {
    let inverse = inverseSqrt(max(x, 0x1p-126));
    let rough = x * inverse;
    return fma(fma(-rough, rough, x), 0.5 * inverse, rough);
}

fn fence_f32(x: f32) -> f32 { return x; }

fn sqrt_f32(x: f32) -> f32 { return sqrt(x); }

struct SingleAndInteger { value: f32, integer: i32 }

fn frexp_f32(x: f32) -> SingleAndInteger {
    let a = unpack_single(x);
    let fraction = hw_copysign(bitcast<f32>(a.significand + (125u << 23)), x);
    return SingleAndInteger(select(x, fraction, is_finite_nonzero(x)), select(0, a.exponent + 1, is_finite_nonzero(x)));
}

fn ldexp_f32(x: f32, n: i32) -> f32 {
    let parts = frexp_f32(x);
    return scaled(parts.value, clamp(parts.integer + clamp(n, -500, 500), -250, 250));
}

fn ilogb_f32(x: f32) -> i32 {
    return select(select(I32_MAX, -I32_MAX - 1, x == 0.0), unpack_single(x).exponent, is_finite_nonzero(x));
}

fn logb_f32(x: f32) -> f32 {
    return select(select(abs(x), -infinity(), x == 0.0), f32(unpack_single(x).exponent), is_finite_nonzero(x));
}

// |x| modulo |y|, exactly, and the low bits of the quotient.
fn long_division(x: f32, y: f32) -> SingleAndInteger {
    let a = unpack_single(x);
    let b = unpack_single(y);
    var twice_rest = a.significand;
    var quotient = 0;
    for (var place = a.exponent; place >= b.exponent; place--) {
        let fits = twice_rest >= b.significand;
        twice_rest = (twice_rest - select(0, b.significand, fits)) << 1;
        quotient = (quotient << 1) + i32(fits);
    }
    let rest = select(scaled(f32(twice_rest) * 0x1p-24, b.exponent), abs(x), abs(x) < abs(y));
    let is_defined = (abs(x) < infinity()) & (abs(y) > 0.0);
    return SingleAndInteger(select(nan(), rest, is_defined), select(0, quotient, is_defined));
}

fn fmod_f32(x: f32, y: f32) -> f32 { return with_sign_of(long_division(x, y).value, x); }

fn remquo_f32(x: f32, y: f32) -> SingleAndInteger {
    let division = long_division(x, y);
    let twice = 2.0 * division.value;
    let up = (twice > abs(y)) | ((twice == abs(y)) & ((division.integer & 1) != 0) & (abs(y) < infinity()));
    let quotient = (division.integer + i32(up)) & I32_MAX;
    let rest = with_sign_of(division.value - select(0.0, abs(y), up), x);
    return SingleAndInteger(rest, select(quotient, -quotient, (x < 0.0) != (y < 0.0)));
}

fn remainder_f32(x: f32, y: f32) -> f32 { return remquo_f32(x, y).value; }

// The shading languages' remainder, which is exact while the quotient is below 2^21.
fn fast_fmod_f32(x: f32, y: f32) -> f32 {
    let rest = fma(-round(abs(x) * hw_rcp(abs(y))), abs(y), abs(x));
    return select(hw_copysign(select(rest, rest + abs(y), rest < 0.0), x), x, abs(x) < abs(y));
}

fn cbrt_f32(x: f32) -> f32 {
    let a = unpack_single(x);
    let third = hw_tosigned(round(f32(a.exponent) * (1.0 / 3.0)));
    let cube = f32(a.significand) * power_of_two(a.exponent - 3 * third - 23);
    let rough = exp2(log2(cube) * (1.0 / 3.0));
    let root = fma(fma(-rough * rough, rough, cube), hw_rcp(3.0 * rough * rough), rough);
    return select(x, hw_copysign(root * power_of_two(third), x), is_finite_nonzero(x));
}

// A power of two that keeps the square of the largest component within range, and its inverse.
fn range_scale(v: vec4f) -> vec2f {
    let largest = max(max(abs(v.x), abs(v.y)), max(abs(v.z), abs(v.w)));
    return select(select(vec2(1.0), vec2(0x1p100f, 0x1p-100f), largest < 0x1p-40), vec2(0x1p-80f, 0x1p80f), largest > 0x1p40);
}

fn sum_of_squares(v: vec4f) -> f32 { return fma(v.x, v.x, fma(v.y, v.y, fma(v.z, v.z, v.w * v.w))); }

fn length_f32(v: vec4f) -> f32 {
    let scale = range_scale(v);
    return sqrt(sum_of_squares(v * scale.x)) * scale.y;
}

fn hypot_f32(x: f32, y: f32) -> f32 {
    let scale = range_scale(vec4(x, y, x, y));
    let v = vec2(x, y) * scale.x;
    return select(sqrt(fma(v.x, v.x, v.y * v.y)) * scale.y, infinity(), is_infinite_single(x) | is_infinite_single(y));
}

fn normalize_f32(v: vec4f) -> vec4f {
    // Infinite components count as 1, and beside them the others as 0.
    let infinite = abs(v) == vec4(infinity());
    let finite = select(v, select(v * 0.0, sign(v), infinite), any(infinite));
    let scale = range_scale(finite).x;
    let squared = sum_of_squares(finite * scale);
    // A small component is scaled down last, or it would lose its bits as a subnormal.
    return finite * max(scale, 1.0) * select(inverseSqrt(squared), 1.0, squared == 0.0) * min(scale, 1.0);
}
