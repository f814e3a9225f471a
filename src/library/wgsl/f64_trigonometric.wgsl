// `f64` trigonometry.

// An angle of `quadrant + rest` quarter turns, with the rest at most 1/2 in magnitude.
struct WideAngle { rest: Wide, quadrant: u32 }

// From quarter turns with 126 bits after the point. A `small` angle has bits beyond those, so it
// is taken as it is.
fn wide_angle(quarters: U128, small: Wide) -> WideAngle {
    let fraction = U128((quarters.high << 2) | (quarters.low >> 62), quarters.low << 2);
    let size = negate_128_if(fraction, is_negative(fraction.high));
    let zeros = min(hw_clz_64(size.high), 63);
    let significand = (size.high << zeros) | ((size.low >> 1) >> (63 - zeros));
    let rest = make_wide(significand, -1 - i32(zeros), is_negative(fraction.high));
    let is_small = small.exponent < -1;
    return WideAngle(pick(rest, absolute(small), is_small), select((high(quarters.high) + 0x20000000) >> 30, 0, is_small));
}

// Reduces |x| radians by Payne and Hanek's method, with 192 bits of 2 / pi.
fn wide_radians(x: f64) -> WideAngle {
    let a = widen(x);
    let significand = a.significand >> 11;
    let first_bit = u32(max(a.exponent + 10, 0));
    var previous = 0lu;
    var quarters = U128(0, 0);
    for (var word = 0u; word < 4; word++) {
        let next = TWO_OVER_PI_64[(first_bit >> 6) + word];
        let digit = (previous << (first_bit & 63)) | ((next >> 1) >> (~first_bit & 63));
        let product = U128(hw_mulhi_64(significand, digit), significand * digit);
        // Earlier products move up and out. Only the high half of the last one counts.
        if word < 3 {
            quarters = U128(quarters.low + product.high, product.low);
        } else {
            quarters = add_128(quarters, U128(0, product.high));
        }
        previous = next;
    }
    return wide_angle(quarters, times(a, shifted(WIDE_INVERSE_PI, 1)));
}

// Reduces |x| half turns.
fn wide_half_turns(x: f64) -> WideAngle {
    let a = widen(x);
    let quarters = select((a.significand >> 11) << u32(a.exponent + 11), 0, a.exponent > 52);
    return wide_angle(U128(quarters, 0), shifted(a, 1));
}

fn wide_sine(angle: WideAngle) -> Wide {
    let square = times(angle.rest, angle.rest);
    var value: Wide;
    if (angle.quadrant & 1) == 0 {
        value = times(angle.rest, wide_sin_series(square));
    } else {
        value = wide_cos_series(square);
    }
    // An exact zero is positive.
    return signed_as(value, (value.negative != ((angle.quadrant & 2) != 0)) & (value.significand != 0));
}

fn wide_cosine(angle: WideAngle) -> Wide { return wide_sine(WideAngle(angle.rest, angle.quadrant + 1)); }

fn wide_tangent(angle: WideAngle) -> Wide {
    let sine = wide_sine(angle);
    let cosine = wide_cosine(angle);
    return signed_as(over(sine, cosine), sine.negative != cosine.negative);
}

fn even_function(x: f64, result: Wide) -> f64 { return nan_if(rounded(result), !is_finite(bits_of(x))); }
fn odd_function(x: f64, result: Wide) -> f64 { return even_function(x, negated_if(result, is_negative(bits_of(x)))); }

fn sin_f64(x: f64) -> f64 { return odd_function(x, wide_sine(wide_radians(x))); }
fn cos_f64(x: f64) -> f64 { return even_function(x, wide_cosine(wide_radians(x))); }
fn tan_f64(x: f64) -> f64 { return odd_function(x, wide_tangent(wide_radians(x))); }
fn sinpi_f64(x: f64) -> f64 { return odd_function(x, wide_sine(wide_half_turns(x))); }
fn cospi_f64(x: f64) -> f64 { return even_function(x, wide_cosine(wide_half_turns(x))); }
fn tanpi_f64(x: f64) -> f64 { return odd_function(x, wide_tangent(wide_half_turns(x))); }

fn sincos_f64(x: f64) -> vec2<f64> {
    let angle = wide_radians(x);
    return vec2(odd_function(x, wide_sine(angle)), even_function(x, wide_cosine(angle)));
}

// The angle of (x, y), in half turns.
fn wide_atan2pi(y: Wide, x: Wide) -> Wide {
    let is_steep = is_smaller(x, y);
    let rise = absolute(pick(y, x, is_steep));
    let run = absolute(pick(x, y, is_steep));
    // Above tan(pi / 8), measure from the diagonal.
    let is_high = is_smaller(times(run, Wide(0xd413cccf00000000lu, -2, false)), rise);
    let slope = over(pick(rise, minus(rise, run), is_high), pick(run, plus(rise, run), is_high));
    let small = times(times(slope, wide_atan_series(times(slope, slope))), WIDE_INVERSE_PI);
    let eighths = select(i32(is_high), 2 - i32(is_high), is_steep);
    let start = shifted(widen_integer(select(eighths, 4 - eighths, x.negative)), -2);
    return signed_as(plus(start, negated_if(small, is_steep != x.negative)), y.negative);
}

// Infinity must dwarf every finite number.
fn widen_endless(x: f64) -> Wide { return shifted(widen(x), select(0x2000, 0, is_finite(bits_of(x)))); }

// sqrt(1 - x^2)
fn other_side(x: f64) -> Wide { return square_root(times(minus(WIDE_ONE, widen(x)), plus(WIDE_ONE, widen(x)))); }

fn in_radians(half_turns: Wide) -> Wide { return times(half_turns, WIDE_PI); }
fn within_one(x: f64, result: Wide) -> f64 { return nan_if(rounded(result), !(abs(x) <= 1.0)); }

fn asinpi_f64(x: f64) -> f64 { return within_one(x, wide_atan2pi(widen(x), other_side(x))); }
fn acospi_f64(x: f64) -> f64 { return within_one(x, wide_atan2pi(other_side(x), widen(x))); }
fn asin_f64(x: f64) -> f64 { return within_one(x, in_radians(wide_atan2pi(widen(x), other_side(x)))); }
fn acos_f64(x: f64) -> f64 { return within_one(x, in_radians(wide_atan2pi(other_side(x), widen(x)))); }
fn atanpi_f64(x: f64) -> f64 { return unless_nan(x, wide_atan2pi(widen(x), WIDE_ONE)); }
fn atan_f64(x: f64) -> f64 { return unless_nan(x, in_radians(wide_atan2pi(widen(x), WIDE_ONE))); }

fn atan2pi_f64(y: f64, x: f64) -> f64 {
    return nan_if(unless_nan(x, wide_atan2pi(widen_endless(y), widen_endless(x))), is_undefined(y));
}

fn atan2_f64(y: f64, x: f64) -> f64 {
    return nan_if(unless_nan(x, in_radians(wide_atan2pi(widen_endless(y), widen_endless(x)))), is_undefined(y));
}

