// `f64` exponentials, logarithms, powers, and what is made of them.

fn wide_exp2(x: Wide) -> Wide {
    // Beyond 2^13 the result is far out of range, even after a product with any other here.
    let exponent = min(x.exponent, 13);
    let whole = i32(shift_out(x.significand, 63 - exponent));
    let part = select(shift_out(x.significand, -1 - exponent), x.significand << u32(exponent + 1), exponent >= 0);
    let borrows = x.negative & (part != 0);
    let n = select(whole, -whole - i32(borrows), x.negative);
    return shifted(wide_exp2_series(Wide(select(part, 0 - part, borrows), -1, false)), n);
}

fn wide_exp(x: Wide) -> Wide { return wide_exp2(times(x, WIDE_LOG2_E)); }

fn wide_expm1(x: Wide) -> Wide {
    if x.exponent < -4 {
        return times(x, wide_expm1_series(x));
    }
    return minus(wide_exp(x), WIDE_ONE);
}

// For a function whose only special case is NaN.
fn unless_nan(x: f64, result: Wide) -> f64 { return nan_if(rounded(result), is_undefined(x)); }

fn exp_f64(x: f64) -> f64 { return unless_nan(x, wide_exp(widen(x))); }
fn exp2_f64(x: f64) -> f64 { return unless_nan(x, wide_exp2(widen(x))); }
fn exp10_f64(x: f64) -> f64 { return unless_nan(x, wide_exp2(times(widen(x), WIDE_LOG2_10))); }
fn expm1_f64(x: f64) -> f64 { return unless_nan(x, wide_expm1(widen(x))); }

fn cosh_f64(x: f64) -> f64 {
    let e = wide_exp(absolute(widen(x)));
    return unless_nan(x, shifted(plus(e, over(WIDE_ONE, e)), -1));
}

fn sinh_f64(x: f64) -> f64 {
    let e = wide_expm1(absolute(widen(x)));
    return unless_special(x, signed_as(shifted(plus(e, over(e, plus(e, WIDE_ONE))), -1), x < 0.0));
}

fn tanh_f64(x: f64) -> f64 {
    let e = wide_expm1(shifted(absolute(widen(x)), 1));
    return unless_nan(x, signed_as(over(e, plus(e, WIDE_TWO)), is_negative(bits_of(x))));
}

// The n for which |x| / 2^n lies between sqrt(1/2) and sqrt(2).
fn nearest_exponent(x: Wide) -> i32 { return x.exponent + i32(high(x.significand) > 0xb504f333); }

// log2(2^n * (1 + excess))
fn log2_of_parts(n: i32, excess: Wide) -> Wide {
    // log(1 + excess) = 2 atanh(s)
    let s = over(excess, plus(excess, WIDE_TWO));
    return plus(widen_integer(n), times(times(s, wide_atanh_series(times(s, s))), shifted(WIDE_LOG2_E, 1)));
}

// Of the magnitude.
fn wide_log2(x: Wide) -> Wide {
    let n = nearest_exponent(x);
    return log2_of_parts(n, minus(shifted(absolute(x), -n), WIDE_ONE));
}

fn wide_log(x: Wide) -> Wide { return times(wide_log2(x), WIDE_LN_2); }

fn wide_log1p(x: Wide) -> Wide {
    let sum = plus(x, WIDE_ONE);
    let n = nearest_exponent(sum);
    return times(log2_of_parts(n, pick(minus(shifted(sum, -n), WIDE_ONE), x, n == 0)), WIDE_LN_2);
}

fn logarithm(x: f64, result: Wide) -> f64 {
    let finite = rounded(signed_as(result, x < 1.0));
    return nan_if(select(select(x, -double(INFINITY), x == 0.0), finite, is_ordinary(x)), x < 0.0);
}

fn log_f64(x: f64) -> f64 { return logarithm(x, wide_log(widen(x))); }
fn log2_f64(x: f64) -> f64 { return logarithm(x, wide_log2(widen(x))); }
fn log10_f64(x: f64) -> f64 { return logarithm(x, times(wide_log2(widen(x)), WIDE_LOG10_2)); }

fn log1p_f64(x: f64) -> f64 {
    return nan_if(select(unless_special(x, wide_log1p(widen(x))), -double(INFINITY), x == -1.0), x < -1.0);
}

fn asinh_f64(x: f64) -> f64 {
    let a = absolute(widen(x));
    let square = times(a, a);
    let excess = plus(a, over(square, plus(WIDE_ONE, square_root(plus(square, WIDE_ONE)))));
    return unless_special(x, signed_as(wide_log1p(excess), x < 0.0));
}

fn acosh_f64(x: f64) -> f64 {
    let excess = minus(widen(x), WIDE_ONE);
    let result = wide_log1p(plus(excess, square_root(times(excess, plus(excess, WIDE_TWO)))));
    return nan_if(unless_special(x, absolute(result)), x < 1.0);
}

fn atanh_f64(x: f64) -> f64 {
    let a = absolute(widen(x));
    let result = shifted(wide_log1p(over(shifted(a, 1), minus(WIDE_ONE, a))), select(-1, 0x1000, abs(x) == 1.0));
    return nan_if(unless_special(x, signed_as(result, x < 0.0)), abs(x) > 1.0);
}

// |x| to the power y, which is not zero.
fn wide_power(x: f64, y: Wide) -> Wide {
    let endless = Wide(SIGN, 0x2000, x == 0.0);
    let power = wide_exp2(times(pick(endless, wide_log2(widen(x)), is_ordinary(x)), y));
    // The least error would take the largest number's first power to infinity.
    let is_first = (y.significand == SIGN) & (y.exponent == 0) & !y.negative;
    return pick(power, absolute(widen(x)), is_first & is_ordinary(x));
}

fn powr_f64(x: f64, y: f64) -> f64 {
    let is_indeterminate = (!is_ordinary(x) & (y == 0.0)) | ((x == 1.0) & is_infinite(bits_of(y)));
    return nan_if(rounded(wide_power(x, widen(y))), !(x >= 0.0) | is_undefined(y) | is_indeterminate);
}

fn pow_f64(x: f64, y: f64) -> f64 {
    let mask = fraction_mask(bits_of(y));
    let is_whole = (bits_of(y) & mask) == 0;
    let is_odd = is_whole & (abs(y) >= 1.0) & (abs(y) < 0x1p53) & ((bits_of(y) & (mask + 1)) != 0);
    let power = rounded(signed_as(wide_power(x, widen(y)), is_odd & is_negative(bits_of(x))));
    let is_invalid = is_undefined(x) | is_undefined(y) | (!is_whole & is_ordinary(x) & (x < 0.0));
    return select(nan_if(power, is_invalid), 1.0, (x == 1.0) | (y == 0.0));
}

fn pown_f64(x: f64, n: i32) -> f64 {
    let power = signed_as(wide_power(x, widen_integer(n)), ((n & 1) != 0) & is_negative(bits_of(x)));
    return select(unless_nan(x, power), 1.0, n == 0);
}

fn rootn_f64(x: f64, n: i32) -> f64 {
    let is_odd = (n & 1) != 0;
    let root = signed_as(wide_power(x, over(WIDE_ONE, widen_integer(n))), is_odd & is_negative(bits_of(x)));
    return nan_if(unless_nan(x, root), (n == 0) | (!is_odd & (x < 0.0)));
}

fn cbrt_f64(x: f64) -> f64 {
    let third = Wide(0xaaaaaaaaaaaaaaablu, -2, false);
    return unless_special(x, signed_as(wide_power(x, third), x < 0.0));
}

// erf(|x|) below 1, and from there erfc(|x|).
fn folded_erf(x: f64) -> Wide {
    let a = absolute(widen(min(abs(x), 28.0)));
    let square = times(a, a);
    if a.exponent < 0 {
        return times(a, wide_erf_series(square));
    }
    let series = wide_erfc_series(over(minus(a, WIDE_FOUR), plus(a, WIDE_FOUR)));
    return over(times(wide_exp(signed_as(square, true)), series), plus(shifted(a, 1), WIDE_ONE));
}

fn erf_f64(x: f64) -> f64 {
    let folded = folded_erf(x);
    return unless_nan(x, signed_as(pick(minus(WIDE_ONE, folded), folded, abs(x) < 1.0), is_negative(bits_of(x))));
}

fn erfc_f64(x: f64) -> f64 {
    let is_near = abs(x) < 1.0;
    let start = pick(pick(WIDE_ZERO, WIDE_TWO, x < 0.0), WIDE_ONE, is_near);
    return unless_nan(x, plus(start, signed_as(folded_erf(x), is_near != (x < 0.0))));
}

// gamma(x) is `exp(log) * factor`.
struct Gamma { log: Wide, factor: Wide }

fn wide_gamma(x: f64) -> Gamma {
    // The recurrence takes |x| to where Stirling's series is good.
    let a = absolute(widen(x));
    var z = a;
    var product = WIDE_ONE;
    while is_smaller(z, Wide(0xc000000000000000lu, 3, false)) {
        product = times(product, z);
        z = plus(z, WIDE_ONE);
    }
    let inverse = over(WIDE_ONE, z);
    let tail = plus(times(inverse, wide_stirling_series(times(inverse, inverse))), WIDE_HALF_LN_2PI);
    let log = plus(minus(times(minus(z, WIDE_HALF), wide_log(z)), z), tail);
    // gamma(-a) = -pi / (a sin(pi a) gamma(a))
    let reflected = x < 0.0;
    let divisor = pick(product, negated_if(times(a, wide_sine(wide_half_turns(x))), true), reflected);
    return Gamma(negated_if(log, reflected), over(pick(WIDE_ONE, times(WIDE_PI, product), reflected), divisor));
}

fn is_pole(x: f64) -> bool { return (x <= 0.0) & (trunc(x) == x); }

fn tgamma_f64(x: f64) -> f64 {
    let gamma = wide_gamma(x);
    let finite = unless_special(x, times(wide_exp(gamma.log), gamma.factor));
    return select(nan_if(finite, is_pole(x)), double(bits_of(x) | INFINITY), x == 0.0);
}

fn lgamma_r_f64(x: f64) -> DoubleAndInteger {
    let gamma = wide_gamma(x);
    let finite = select(unless_special(x, plus(gamma.log, wide_log(gamma.factor))), 0.0, (x == 1.0) | (x == 2.0));
    let sign = select(select(1, -1, gamma.factor.negative), 0, is_pole(x) | is_undefined(x));
    return DoubleAndInteger(select(finite, double(INFINITY), is_pole(x)), sign);
}

fn lgamma_f64(x: f64) -> f64 { return lgamma_r_f64(x).value; }

// Those for `f32` are rare, and need more than 24 bits on the way.
fn tgamma_f32(x: f32) -> f32 { return f32(tgamma_f64(f64(x))); }
fn lgamma_f32(x: f32) -> f32 { return lgamma_r_f32(x).value; }

fn lgamma_r_f32(x: f32) -> SingleAndInteger {
    let result = lgamma_r_f64(f64(x));
    return SingleAndInteger(f32(result.value), result.integer);
}
