// The forms that OpenCL's relaxed rules allow. In WGSL these functions are the maths unit's.

fn relaxed_divide_f32(a: f32, b: f32) -> f32 { return a * hw_rcp(b); }

fn relaxed_sin_f32(x: f32) -> f32 { return sin(x); }
fn relaxed_cos_f32(x: f32) -> f32 { return cos(x); }
fn relaxed_tan_f32(x: f32) -> f32 { return tan(x); }
fn relaxed_sincos_f32(x: f32) -> vec2f { return vec2(sin(x), cos(x)); }
fn relaxed_sinpi_f32(x: f32) -> f32 { return sin(x * radians(180.0)); }
fn relaxed_cospi_f32(x: f32) -> f32 { return cos(x * radians(180.0)); }

fn relaxed_exp_f32(x: f32) -> f32 { return exp(x); }
fn relaxed_exp2_f32(x: f32) -> f32 { return exp2(x); }
fn relaxed_exp10_f32(x: f32) -> f32 { return exp2(x * log2(10.0)); }

fn relaxed_log_f32(x: f32) -> f32 { return log(x); }
fn relaxed_log2_f32(x: f32) -> f32 { return log2(x); }
fn relaxed_log10_f32(x: f32) -> f32 { return log2(x) * (1.0 / log2(10.0)); }

fn relaxed_powr_f32(x: f32, y: f32) -> f32 { return pow(x, y); }

// An odd power keeps the sign.
fn signed_power(x: f32, y: f32, whole: i32) -> f32 {
    return bitcast<f32>(bitcast<i32>(pow(abs(x), y)) | (bitcast<i32>(x) & (whole << 31)));
}

// A large power is even, and saturates to an odd integer unless it is bounded first.
fn relaxed_pow_f32(x: f32, y: f32) -> f32 { return signed_power(x, y, hw_tosigned(min(y, 0x1p24))); }
fn relaxed_pown_f32(x: f32, n: i32) -> f32 { return signed_power(x, f32(n), n); }
