// `f64` remainders, roots, and taking numbers apart.

struct DoubleAndInteger { value: f64, integer: i32 }

fn is_ordinary(x: f64) -> bool { return is_finite(bits_of(x)) & !is_zero(bits_of(x)); }
fn is_undefined(x: f64) -> bool { return is_nan(bits_of(x)); }
fn nan_if(x: f64, condition: bool) -> f64 { return select(x, double(NAN), condition); }

// For a function that keeps zeros, infinities and NaN.
fn unless_special(x: f64, result: Wide) -> f64 { return select(x, rounded(result), is_ordinary(x)); }

fn frexp_f64(x: f64) -> DoubleAndInteger {
    let a = widen(x);
    let fraction = double((bits_of(x) & SIGN) | HALF | ((a.significand >> 11) & FRACTION));
    return DoubleAndInteger(select(x, fraction, is_ordinary(x)), select(0, a.exponent + 1, is_ordinary(x)));
}

fn ldexp_f64(x: f64, n: i32) -> f64 { return unless_special(x, shifted(widen(x), clamp(n, -3000, 3000))); }

fn ilogb_f64(x: f64) -> i32 { return select(select(I32_MAX, -I32_MAX - 1, x == 0.0), widen(x).exponent, is_ordinary(x)); }

fn logb_f64(x: f64) -> f64 {
    return select(select(abs(x), -double(INFINITY), x == 0.0), rounded(widen_integer(widen(x).exponent)), is_ordinary(x));
}

struct WideAndInteger { value: Wide, integer: i32 }

// |a| modulo |b|, exactly, and the low bits of the quotient.
fn wide_long_division(a: Wide, b: Wide) -> WideAndInteger {
    let divisor = b.significand >> 1;
    var twice_rest = a.significand >> 1;
    var quotient = 0;
    for (var place = select(a.exponent, b.exponent - 1, divisor == 0); place >= b.exponent; place--) {
        let fits = twice_rest >= divisor;
        twice_rest = (twice_rest - select(0, divisor, fits)) << 1;
        quotient = (quotient << 1) + i32(fits);
    }
    return WideAndInteger(pick(make_wide(twice_rest, b.exponent, false), absolute(a), is_smaller(a, b)), quotient);
}

fn has_no_remainder(x: f64, y: f64) -> bool { return !is_finite(bits_of(x)) | is_undefined(y) | (y == 0.0); }

fn fmod_f64(x: f64, y: f64) -> f64 {
    let rest = wide_long_division(widen(x), widen(y)).value;
    return nan_if(rounded(signed_as(rest, is_negative(bits_of(x)))), has_no_remainder(x, y));
}

fn fast_fmod_f64(x: f64, y: f64) -> f64 { return fmod_f64(x, y); }

fn remquo_f64(x: f64, y: f64) -> DoubleAndInteger {
    let b = absolute(widen(y));
    let division = wide_long_division(widen(x), b);
    let twice = shifted(division.value, 1);
    let up = is_finite(bits_of(y)) & select(is_smaller(b, twice), !is_smaller(twice, b), (division.integer & 1) != 0);
    let rest = negated_if(pick(division.value, minus(division.value, b), up), is_negative(bits_of(x)));
    let quotient = select((division.integer + i32(up)) & I32_MAX, 0, has_no_remainder(x, y));
    let is_opposite = is_negative(bits_of(x) ^ bits_of(y));
    return DoubleAndInteger(nan_if(rounded(rest), has_no_remainder(x, y)), select(quotient, -quotient, is_opposite));
}

fn remainder_f64(x: f64, y: f64) -> f64 { return remquo_f64(x, y).value; }

fn rsqrt_f64(x: f64) -> f64 {
    let special = double((bits_of(x) & SIGN) | select(0, INFINITY, x == 0.0));
    return nan_if(select(special, rounded(inverse_root(widen(x))), is_ordinary(x)), !(x >= 0.0));
}

fn wide_sum_of_squares(v: vec4<f64>) -> Wide {
    var sum = WIDE_ZERO;
    for (var axis = 0; axis < 4; axis++) {
        let component = widen(v[axis]);
        sum = plus(sum, times(component, component));
    }
    return sum;
}

fn length_f64(v: vec4<f64>) -> f64 { return nan_if(rounded(square_root(wide_sum_of_squares(v))), !all(v == v)); }

fn hypot_f64(x: f64, y: f64) -> f64 {
    return select(length_f64(vec4(x, y, 0, 0)), double(INFINITY), is_infinite(bits_of(x)) | is_infinite(bits_of(y)));
}

fn normalize_f64(v: vec4<f64>) -> vec4<f64> {
    // Infinite components count as 1, and beside them the others as 0.
    let infinite = abs(v) == vec4(double(INFINITY));
    var result = select(v, select(vec4<f64>(0), sign(v), infinite), any(infinite));
    let factor = inverse_root(wide_sum_of_squares(result));
    for (var axis = 0; axis < 4; axis++) {
        result = vec4(result.yzw, nan_if(rounded(times(widen(result.x), factor)), !all(v == v)));
    }
    return result;
}

