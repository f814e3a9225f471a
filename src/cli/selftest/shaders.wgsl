// The self-test's shaders. Each work-item writes one result, which `cases.rs` knows.

enable f16;

@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> counters: array<atomic<u32>>;
@group(0) @binding(3) var<uniform> uniforms: array<vec4u, 8>;
@group(0) @binding(4) var picture: texture_2d<f32>;
@group(0) @binding(5) var repeating: sampler;
@group(0) @binding(6) var canvas: texture_storage_2d<r32uint, read_write>;
@group(0) @binding(7) var tally: texture_storage_2d<r32uint, atomic>;
var<immediate> pushed: Pushed;

var<workgroup> cells: array<u32, 64>;
var<workgroup> total: atomic<u32>;

struct Pushed { a: vec4u, b: vec4u, c: vec4u, d: vec4u, e: vec4u, f: vec4u, g: vec4u, h: vec4u }

struct At {
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) local: u32,
}

// The middle of a texel of a level that is `side` texels wide.
fn middle(x: u32, y: u32, side: f32) -> vec2f {
    return (vec2f(f32(x), f32(y)) + 0.5) / side;
}

@compute @workgroup_size(64)
fn ids(at: At) {
    out[at.id.x] = 1000 * at.group.x + at.local;
}

// The hardware makes ids only where two of the sizes are powers of two.
@compute @workgroup_size(3, 5)
fn driver_ids(at: At) {
    out[15 * at.group.x + at.local] = 100 * at.id.y + at.id.x % 3;
}

@compute @workgroup_size(64)
fn push_constants(at: At) {
    out[at.id.x] = pushed.a.x ^ pushed.d.y ^ pushed.h.w;
}

@compute @workgroup_size(64)
fn buffers(at: At) {
    let first = at.id.x & ~3u;
    let four = vec4(input[first], input[first + 1], input[first + 2], input[first + 3]);
    out[at.id.x] = four.x ^ four.w ^ uniforms[1].z;
}

@compute @workgroup_size(64)
fn bounds(at: At) {
    out[at.id.x] = arrayLength(&input) + (input[at.id.x + 92] >> 1);
}

@compute @workgroup_size(64)
fn multiply(at: At) {
    let i = at.id.x;
    out[i] = (input[i] * input[i ^ 2]) ^ u32((u64(input[i]) * u64(input[i ^ 1])) >> 32);
}

@compute @workgroup_size(64)
fn divide(at: At) {
    let i = at.id.x;
    out[i] = (input[i] / (i + 1)) ^ u32(i32(input[i]) % 1000);
}

@compute @workgroup_size(64)
fn bits(at: At) {
    let x = input[at.id.x];
    out[at.id.x] = reverseBits(x) ^ countOneBits(x) ^ (countLeadingZeros(x) << 8) ^ extractBits(x, 5, 11);
}

@compute @workgroup_size(64)
fn floats(at: At) {
    let i = at.id.x;
    out[i] = u32(f32(input[i]) * 0.25) ^ u32(round(f32(i) * 0.5)) ^ u32(f16(i) * 3h);
}

@compute @workgroup_size(64)
fn maths(at: At) {
    let i = at.id.x;
    let root = round(sqrt(f32(i * i)));
    let powers = 1000 * round(log2(f32(1u << (i % 16)))) + 100000 * round(exp2(f32(i % 8)));
    out[i] = u32(root + powers + 500 * round(abs(sin(f32(i % 4) * 1.5707964))));
}

@compute @workgroup_size(64)
fn divergence(at: At) {
    var sum = 0u;
    for (var step = 0u; step < at.id.x % 7; step++) {
        sum = (sum * 3) ^ input[step];
    }
    if at.local < 8 {
        sum ^= input[100 + at.group.x];
    }
    out[at.id.x] = sum;
}

@compute @workgroup_size(64)
fn private_array(at: At) {
    var own: array<u32, 48>;
    for (var index = 0; index < 48; index++) {
        own[index] = input[index] ^ at.id.x;
    }
    out[at.id.x] = own[input[at.id.x] % 48];
}

@compute @workgroup_size(64)
fn shared_memory(at: At) {
    cells[at.local] = input[at.id.x];
    workgroupBarrier();
    out[at.id.x] = cells[63 - at.local];
}

@compute @workgroup_size(64)
fn shared_atomics(at: At) {
    atomicAdd(&total, input[at.id.x]);
    workgroupBarrier();
    out[at.id.x] = atomicLoad(&total);
}

@compute @workgroup_size(64)
fn buffer_atomics(at: At) {
    atomicAdd(&counters[at.group.x], input[at.id.x]);
    storageBarrier();
    out[at.id.x] = atomicCompareExchangeWeak(&counters[at.group.x], 1, 2).old_value;
}

@compute @workgroup_size(64)
fn last_atomic(at: At) {
    out[at.id.x] = input[at.id.x];
    atomicMax(&counters[0], at.id.x);
}

@compute @workgroup_size(64)
fn subgroups(at: At) {
    let odd = subgroupBallot(at.local % 2 == 1).x & 0xff;
    let before = subgroupExclusiveAdd(0x100u) & 0x700;
    out[at.id.x] = subgroupShuffleXor(input[at.id.x], 1u) ^ odd ^ before;
}

@compute @workgroup_size(64)
fn fetch(at: At) {
    let i = at.id.x;
    let texels = textureLoad(picture, vec2(i, i / 8) % 8, 0) + textureLoad(picture, vec2(i % 4, 1), 1);
    out[i] = u32(texels.x) + textureDimensions(picture).x * textureNumLevels(picture);
}

@compute @workgroup_size(64)
fn sample_level(at: At) {
    let exact = textureSampleLevel(picture, repeating, middle(at.id.x, 2, 4), 1);
    let between = textureSampleLevel(picture, repeating, middle(at.id.x, 3, 8) + vec2(0.0625, 0), 0);
    out[at.id.x] = u32(round(exact.x + between.x));
}

@compute @workgroup_size(64)
fn sample_offset(at: At) {
    let texel = textureSampleLevel(picture, repeating, middle(at.id.x, 0, 8), 0, vec2(2, -1));
    out[at.id.x] = u32(round(texel.x));
}

@compute @workgroup_size(64)
fn sample_gradient(at: At) {
    let side = f32(8u >> (at.id.x % 3));
    let texel = textureSampleGrad(picture, repeating, middle(0, 0, side), vec2(0.5 / side, 0), vec2(0, 1 / side));
    out[at.id.x] = u32(round(texel.x));
}

@compute @workgroup_size(64)
fn gather(at: At) {
    let four = textureGather(0, picture, repeating, middle(at.id.x, 0, 8) + 0.0625);
    out[at.id.x] = u32(four.x + 1000 * four.z);
}

@compute @workgroup_size(64)
fn storage_image(at: At) {
    textureStore(canvas, vec2(at.local, at.group.x), vec4(input[at.id.x]));
    textureBarrier();
    out[at.id.x] = textureLoad(canvas, vec2(63 - at.local, at.group.x)).x;
}

@compute @workgroup_size(64)
fn image_atomics(at: At) {
    textureAtomicAdd(tally, vec2(0, at.group.x), input[at.id.x]);
    textureBarrier();
    out[at.id.x] = textureLoad(tally, vec2(0, at.group.x)).x;
}
