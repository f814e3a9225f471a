// Operations that WGSL lacks, or would guard. The front end replaces each call by the operation
// that follows `hw_`, so these bodies are never used.

fn hw_clz_32(x: u32) -> u32 { return 0; }
fn hw_clz_64(x: u64) -> u32 { return 0; }

// The high half of the product.
fn hw_mulhi_32(a: u32, b: u32) -> u32 { return 0; }
fn hw_mulhi_64(a: u64, b: u64) -> u64 { return 0; }

fn hw_bits_of_double(x: f64) -> u64 { return 0; }
fn hw_bits_to_double(x: u64) -> f64 { return 0; }

fn hw_copysign(magnitude: f32, sign: f32) -> f32 { return 0; }
fn hw_isnan(x: f32) -> bool { return false; }

// The maths unit's reciprocal. Its users allow it an error of 2 ULP, and `sqrt` one of 3.
fn hw_rcp(x: f32) -> f32 { return 0; }

// These round towards zero and saturate, and turn a NaN into 0.
fn hw_tosigned(x: f32) -> i32 { return 0; }
fn hw_tounsigned(x: f32) -> u32 { return 0; }

