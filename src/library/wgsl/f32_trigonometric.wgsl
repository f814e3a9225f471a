// `f32` trigonometry. The maths unit's sine has only an absolute bound, so it is not used.

// An angle is `quadrant * pi / 2 + rest`, with the rest within about pi / 4 of zero.
struct Angle { rest: f32, quadrant: i32 }

fn times_pi(x: f32) -> f32 { return fma(x, PI.x, x * PI.y); }
fn over_pi(x: f32) -> f32 { return hw_copysign(fma(x, INVERSE_PI.x, x * INVERSE_PI.y), x); }

// Reduces |x| radians.
fn reduce(x: f32) -> Angle {
    let a = abs(x);
    if a >= 0x1p14 {
        return reduce_large(a);
    }
    let n = round(a * (2.0 * INVERSE_PI.x));
    return Angle(fma(-n, 0.5 * PI.z, fma(-n, 0.5 * PI.y, fma(-n, 0.5 * PI.x, a))), hw_tosigned(n));
}

// Payne and Hanek's method: only the 96 bits of 2 / pi that reach the last two whole bits of the
// product, and the 62 after them, are multiplied.
fn reduce_large(a: f32) -> Angle {
    let bits = bitcast<u32>(a);
    let first_bit = (bits >> 23) - 120;
    var digits = vec4(TWO_OVER_PI_32[0], TWO_OVER_PI_32[1], TWO_OVER_PI_32[2], TWO_OVER_PI_32[3]);
    var later = vec4(TWO_OVER_PI_32[4], TWO_OVER_PI_32[5], TWO_OVER_PI_32[6], TWO_OVER_PI_32[7]);
    for (var skipped = 32u; skipped <= first_bit; skipped += 32) {
        digits = vec4(digits.yzw, later.x);
        later = later.yzww;
    }
    let window = (digits.xyz << vec3(first_bit & 31)) | ((digits.yzw >> vec3(1)) >> vec3(~first_bit & 31));
    let significand = (bits & 0x7fffff) | 0x800000;
    let top = significand * window.x + hw_mulhi_32(significand, window.y);
    let quarters = join(top, significand * window.y) + u64(hw_mulhi_32(significand, window.z));
    // Adding `a - a` turns infinity into NaN.
    return Angle(times_pi(f32(i64(quarters << 2)) * 0x1p-65) + (a - a), i32((high(quarters) + 0x20000000) >> 30));
}

// Reduces |x| half turns.
fn reduce_half_turns(x: f32) -> Angle {
    let a = fma(-2.0, trunc(0.5 * abs(x)), abs(x));
    let n = round(2.0 * a);
    return Angle(times_pi(fma(-0.5, n, a)), hw_tosigned(n));
}

fn sine(angle: Angle) -> f32 {
    let x = angle.rest;
    let value = select(fma(x * x * sin_series(x * x), x, x), fma(x * x, cos_series(x * x), 1.0), (angle.quadrant & 1) != 0);
    return select(value, 0.0 - value, (angle.quadrant & 2) != 0);
}

fn cosine(angle: Angle) -> f32 { return sine(Angle(angle.rest, angle.quadrant + 1)); }

fn tangent(angle: Angle) -> f32 {
    let x = angle.rest;
    let value = fma(x * x * tan_series(x * x), x, x);
    return select(value, good_quotient(-1.0, value), (angle.quadrant & 1) != 0);
}

fn sin_f32(x: f32) -> f32 { return with_sign_of(sine(reduce(x)), x); }
fn cos_f32(x: f32) -> f32 { return cosine(reduce(x)); }
fn tan_f32(x: f32) -> f32 { return with_sign_of(tangent(reduce(x)), x); }

fn sincos_f32(x: f32) -> vec2f {
    let angle = reduce(x);
    return vec2(with_sign_of(sine(angle), x), cosine(angle));
}

fn sinpi_f32(x: f32) -> f32 { return with_sign_of(sine(reduce_half_turns(x)), x); }
fn cospi_f32(x: f32) -> f32 { return cosine(reduce_half_turns(x)); }

fn tanpi_f32(x: f32) -> f32 {
    let angle = reduce_half_turns(x);
    let on_axis = select(0.0, infinity(), (angle.quadrant & 1) != 0);
    let value = select(tangent(angle), select(on_axis, -on_axis, (angle.quadrant & 2) != 0), angle.rest == 0.0);
    return with_sign_of(value, x);
}

// asin(|x|) up to 1/2, and from there acos(|x|) / 2.
fn folded_asin(x: f32) -> f32 {
    let is_far = abs(x) > 0.5;
    let square = select(x * x, fma(-0.5, abs(x), 0.5), is_far);
    let root = select(abs(x), good_root(square), is_far);
    return select(fma(square * asin_series(square), root, root), nan(), abs(x) > 1.0);
}

// `turns * pi + x`
fn plus_half_turns(x: f32, turns: f32) -> f32 { return fma(turns, PI.x, fma(turns, PI.y, x)); }

fn asin_f32(x: f32) -> f32 {
    let folded = folded_asin(x);
    return hw_copysign(select(folded, plus_half_turns(-2.0 * folded, 0.5), abs(x) > 0.5), x);
}

fn acos_f32(x: f32) -> f32 {
    let folded = hw_copysign(folded_asin(x), x);
    let is_far = abs(x) > 0.5;
    return plus_half_turns(select(-folded, 2.0 * folded, is_far), select(0.5, f32(x < 0.0), is_far));
}

fn small_atan(x: f32) -> f32 { return fma(x * x * atan_series(x * x), x, x); }

fn atan_f32(x: f32) -> f32 {
    let is_steep = abs(x) > 1.0;
    let angle = small_atan(select(abs(x), hw_rcp(abs(x)), is_steep));
    return hw_copysign(select(angle, plus_half_turns(-angle, 0.5), is_steep), x);
}

fn atan2_f32(y: f32, x: f32) -> f32 {
    let is_steep = abs(y) > abs(x);
    let sides = select(vec2(abs(y), abs(x)), vec2(abs(x), abs(y)), is_steep);
    // Two zeros, or two infinities.
    let slope = select(divide_f32(sides.x, sides.y), f32(x != 0.0), sides.x == sides.y);
    let angle = small_atan(slope);
    let is_left = bitcast<i32>(x) < 0;
    return hw_copysign(plus_half_turns(select(angle, -angle, is_steep != is_left), select(f32(is_left), 0.5, is_steep)), y);
}

fn asinpi_f32(x: f32) -> f32 { return over_pi(asin_f32(x)); }
fn acospi_f32(x: f32) -> f32 { return over_pi(acos_f32(x)); }
fn atanpi_f32(x: f32) -> f32 { return over_pi(atan_f32(x)); }
fn atan2pi_f32(y: f32, x: f32) -> f32 { return over_pi(atan2_f32(y, x)); }

