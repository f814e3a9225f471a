// `f32` division. Nearly every program divides, and should not have to read other routines for that.

// A power of two takes `b` halfway to 1, so that its reciprocal is normal. It never takes it further
// than 1, so the scaled `a` overflows or underflows only if the quotient does.
fn divide_f32(a: f32, b: f32) -> f32 {
    let even_exponent = bitcast<u32>(b) & (254u << 23);
    let scale = bitcast<f32>((190u << 23) - (even_exponent >> 1));
    return a * scale * hw_rcp(b * scale);
}
