// `f32` exponentials, logarithms, powers, and what is made of them. The maths unit's own are not
// used: their error leaves OpenCL's bounds no margin.

// exp(x) is `2^n * (1 + excess)`.
struct Exponential { excess: f32, n: i32 }

fn small_exponential(x: f32, n: f32) -> Exponential {
    return Exponential(fma(x * x, exp_series(x), x), hw_tosigned(n));
}

// Of `x + tail`.
fn exponential(x: f32, tail: f32) -> Exponential {
    let near = bounded(x, -120.0, 120.0);
    let n = round(near * LOG2_E.x);
    return small_exponential(fma(-n, LN_2.x, near) + fma(-n, LN_2.y, tail), n);
}

fn value_of(e: Exponential) -> f32 { return scaled(1.0 + e.excess, e.n); }

fn exp_f32(x: f32) -> f32 { return value_of(exponential(x, 0.0)); }

fn exp2_f32(x: f32) -> f32 {
    let near = bounded(x, -200.0, 200.0);
    return value_of(small_exponential((near - round(near)) * LN_2.x, round(near)));
}

fn exp10_f32(x: f32) -> f32 {
    let near = bounded(x, -50.0, 50.0);
    let n = round(near * LOG2_10.x);
    return value_of(small_exponential(fma(-n, LOG10_2.y, fma(-n, LOG10_2.x, near)) * LN_10.x, n));
}

fn expm1_f32(x: f32) -> f32 {
    let e = exponential(bounded(x, -20.0, 89.0), 0.0);
    // Half of 2^n cannot overflow.
    let half = power_of_two(e.n - 1);
    return select(2.0 * fma(half, e.excess, half - 0.5), x, abs(x) < 0x1p-25);
}

// exp(|x|) / 2, which overflows later than exp does.
fn half_exp(x: f32) -> f32 {
    let e = exponential(abs(x), 0.0);
    return scaled(1.0 + e.excess, e.n - 1);
}

fn cosh_f32(x: f32) -> f32 {
    let half = half_exp(x);
    return fma(0.25, hw_rcp(half), half);
}

fn sinh_f32(x: f32) -> f32 {
    let half = half_exp(x);
    return hw_copysign(select(fma(-0.25, hw_rcp(half), half), fma(x * x * sinh_series(x * x), x, x), abs(x) < 1.0), x);
}

fn tanh_f32(x: f32) -> f32 {
    let far = fma(-2.0, hw_rcp(exp_f32(2.0 * abs(x)) + 1.0), 1.0);
    return hw_copysign(select(far, fma(x * x * tanh_series(x * x), x, x), abs(x) < 0.625), x);
}

// A positive finite x is `2^n * value`, with the value from sqrt(1/2) to sqrt(2).
fn around_one(x: f32) -> SingleAndInteger {
    let is_subnormal = x < 0x1p-126;
    let bits = bitcast<i32>(x * select(1.0, 0x1p24f, is_subnormal));
    let n = (bits - 0x3f3504f3) >> 23;
    return SingleAndInteger(bitcast<f32>(bits - (n << 23)), n - select(0, 24, is_subnormal));
}

fn small_log1p(x: f32) -> f32 { return fma(x * x, log_series(x), x); }

// `finite` if x is positive and finite, else what every logarithm gives.
fn logarithm_or_special(x: f32, finite: f32) -> f32 {
    return select(select(select(nan(), -infinity(), x == 0.0), x, x > 0.0), finite, (x > 0.0) & (x < infinity()));
}

fn log_f32(x: f32) -> f32 {
    let a = around_one(x);
    return logarithm_or_special(x, fma(f32(a.integer), LN_2.x, small_log1p(a.value - 1.0)));
}

fn log2_f32(x: f32) -> f32 {
    let a = around_one(x);
    return logarithm_or_special(x, fma(small_log1p(a.value - 1.0), LOG2_E.x, f32(a.integer)));
}

fn log10_f32(x: f32) -> f32 {
    let a = around_one(x);
    let small = small_log1p(a.value - 1.0);
    let tail = fma(small, LOG10_E.x, fma(small, LOG10_E.y, f32(a.integer) * LOG10_2.y));
    return logarithm_or_special(x, fma(f32(a.integer), LOG10_2.x, tail));
}

fn log1p_f32(x: f32) -> f32 {
    let n = around_one(1.0 + x).integer;
    let scale = power_of_two(2 - n) * 0.25;
    let finite = fma(f32(n), LN_2.x, small_log1p(fma(x, scale, scale - 1.0)));
    return hw_copysign(logarithm_or_special(1.0 + x, finite), x);
}

// Beyond this, x^2 + 1 is x^2.
const LARGE = 0x1p13f;

fn asinh_f32(x: f32) -> f32 {
    let a = abs(x);
    let near = a + good_quotient(a * a, 1.0 + good_root(fma(a, a, 1.0)));
    return hw_copysign(log1p_f32(select(near, a - 1.0, a > LARGE)) + select(0.0, LN_2.x, a > LARGE), x);
}

fn acosh_f32(x: f32) -> f32 {
    let excess = x - 1.0;
    let near = excess + good_root(fma(excess, excess, 2.0 * excess));
    return select(log1p_f32(select(near, excess, x > LARGE)) + select(0.0, LN_2.x, x > LARGE), nan(), x < 1.0);
}

fn atanh_f32(x: f32) -> f32 {
    let ratio = select(good_quotient(2.0 * abs(x), 1.0 - abs(x)), infinity(), abs(x) == 1.0);
    return select(hw_copysign(0.5 * log1p_f32(ratio), x), nan(), abs(x) > 1.0);
}

// The sum and its rounding error, where a is the larger in magnitude or zero.
fn exact_sum(a: f32, b: f32) -> vec2f {
    let sum = a + b;
    return vec2(sum, (a - sum) + b);
}

// log(x) to about 29 bits, as the sum of two floats.
fn long_log(x: f32) -> vec2f {
    let a = around_one(x);
    let excess = a.value - 1.0;
    // log(1 + excess) = 2 atanh(s)
    let inverse = hw_rcp(a.value + 1.0);
    let s = excess * inverse;
    let s_tail = fma(-s, excess, fma(-2.0, s, excess)) * inverse;
    let whole = f32(a.integer) * LN_2.x;
    let whole_tail = fma(f32(a.integer), LN_2.y, fma(f32(a.integer), LN_2.x, -whole));
    let lead = exact_sum(whole, 2.0 * s);
    let series = fma(s * s, fma(s, atanh_series(s * s), s_tail), s_tail);
    let sum = exact_sum(lead.x, fma(2.0, series, lead.y + whole_tail));
    return vec2(logarithm_or_special(x, sum.x), sum.y);
}

// x to the power `y.x + y.y`, where x is not negative.
fn positive_power(x: f32, y: vec2f) -> f32 {
    let l = long_log(x);
    let lead = l.x * y.x;
    let tail = fma(l.x, y.y, fma(l.y, y.x, fma(l.x, y.x, -lead)));
    return value_of(exponential(lead, select(0.0, tail, abs(lead) < 120.0)));
}

fn powr_f32(x: f32, y: f32) -> f32 { return positive_power(x, vec2(y, 0.0)); }

fn pow_f32(x: f32, y: f32) -> f32 {
    let is_whole = trunc(y) == y;
    let is_odd = is_whole & (trunc(0.5 * y) != 0.5 * y);
    let size = select(positive_power(abs(x), vec2(y, 0.0)), 1.0, (y == 0.0) | (x == 1.0) | ((x == -1.0) & is_whole));
    return select(select(size, with_sign_of(size, x), is_odd), nan(), !is_whole & (x < 0.0) & (x > -infinity()));
}

// An integer as the sum of two floats.
fn long_integer(n: i32) -> vec2f { return exact_sum(f32(n & ~0xff), f32(n & 0xff)); }

fn pown_f32(x: f32, n: i32) -> f32 {
    let size = select(positive_power(abs(x), long_integer(n)), 1.0, n == 0);
    return select(size, with_sign_of(size, x), (n & 1) != 0);
}

fn rootn_f32(x: f32, n: i32) -> f32 {
    let degree = long_integer(n);
    let inverse = hw_rcp(degree.x);
    let size = positive_power(abs(x), vec2(inverse, fma(-inverse, degree.y, fma(-inverse, degree.x, 1.0)) * inverse));
    return select(select(size, nan(), (n == 0) | (x < 0.0)), with_sign_of(size, x), (n & 1) != 0);
}

// For |x| from 1 up.
fn erfc_tail(x: f32) -> f32 {
    let a = bounded(abs(x), 1.0, 10.5);
    let ratio = good_quotient(erfc_series(good_quotient(a - 4.0, a + 4.0)), fma(2.0, a, 1.0));
    let e = exponential(-(a * a), fma(-a, a, a * a));
    return scaled(fma(ratio, e.excess, ratio), e.n);
}

fn erf_f32(x: f32) -> f32 { return select(hw_copysign(1.0 - erfc_tail(x), x), x * erf_series(x * x), abs(x) < 1.0); }

fn erfc_f32(x: f32) -> f32 {
    let tail = erfc_tail(x);
    return select(select(tail, 2.0 - tail, x < 0.0), fma(-x, erf_series(x * x), 1.0), abs(x) < 1.0);
}
