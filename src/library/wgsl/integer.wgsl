// Integer division, and 64-bit integers to and from `f32`.

const TWO_32 = 0x1p32f;

fn low(x: u64) -> u32 { return u32(x); }
fn high(x: u64) -> u32 { return u32(x >> 32); }
fn join(high: u32, low: u32) -> u64 { return (u64(high) << 32) | u64(low); }

// A reciprocal that is certain to be too small, by about a millionth.
fn reciprocal_below(x: f32) -> f32 { return hw_rcp(x) * (1.0 - 0x1p-20); }

// The quotient and the remainder.
fn divrem_u32(a: u32, b: u32) -> vec2<u32> {
    // One Newton step brings 2^32 / b within 2, and so the quotient within 2.
    let rough = hw_tounsigned(hw_rcp(f32(b)) * (TWO_32 - 0x1p12));
    let inverse = rough + hw_mulhi_32(rough, (0 - b) * rough);
    let quotient = hw_mulhi_32(a, inverse);
    return take_divisor(take_divisor(vec2(quotient, a - quotient * b), b), b);
}

fn take_divisor(division: vec2<u32>, b: u32) -> vec2<u32> {
    return select(division, division + vec2(1, 0 - b), division.y >= b);
}

// Each turn finds about 19 bits of the quotient, so most divisions take one or two.
fn divrem_u64(a: u64, b: u64) -> vec2<u64> {
    let inverse = reciprocal_below(roughly(b));
    var quotient = 0lu;
    var remainder = a;
    // A divisor of zero wraps, and ends the loop at once.
    while remainder > b - 1 {
        let part = whole_part(max(roughly(remainder) * inverse, 1.0));
        quotient += part;
        remainder -= part * b;
    }
    return vec2(quotient, remainder);
}

fn roughly(x: u64) -> f32 { return fma(f32(high(x)), TWO_32, f32(low(x))); }

// For x below 2^64.
fn whole_part(x: f32) -> u64 {
    let top = hw_tounsigned(x * (1.0 / TWO_32));
    return join(top, hw_tounsigned(fma(f32(top), -TWO_32, x)));
}

fn f32_to_u64(x: f32) -> u64 { return select(whole_part(x), ALL_ONES, x >= 0x1p64); }

fn u64_to_f32(x: u64) -> f32 {
    let zeros = hw_clz_32(high(x));
    return f32(jam_high(x << zeros)) * power_of_two(32 - i32(zeros));
}

// The high word, made odd if the low one is not zero. Such a "jammed" bit rounds as all the bits
// that it stands for would.
fn jam_high(x: u64) -> u32 { return high(x) | min(low(x), 1); }

fn shift_right_jam(x: u64, distance: u32) -> u64 {
    let shift = min(distance, 63);
    let kept = x >> shift;
    return kept | u64((kept << shift) != x);
}

