//! What each work-item of each kernel must write. Numbers in brackets are Intel's workaround ids.

/// Work-items in a group, unless a shader declares another size.
pub const GROUP: u32 = 64;
/// The sampled picture's width and height, and its mip levels.
pub const SIDE: u32 = 8;
pub const LEVELS: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Suite {
    /// `shaders.wgsl`
    Shaders,
    /// `pointers.clif`
    Pointers,
}

pub struct Case {
    pub suite: Suite,
    /// The entry point.
    pub name: &'static str,
    pub covers: &'static str,
    pub expected: fn(u32) -> u32,
}

/// The input buffer's elements, and those of the uniforms and the push constants.
pub fn input(index: u32) -> u32 {
    (index + 1).wrapping_mul(0x9e37_79b9).rotate_left(7)
}

fn texel(level: u32, x: u32, y: u32) -> u32 {
    let side = SIDE >> level;
    1000 * level + 32 * (y % side) + 2 * (x % side)
}

pub fn texels() -> Vec<f32> {
    let level = |level| {
        let side = SIDE >> level;
        (0..side * side).map(move |at| texel(level, at, at / side) as f32)
    };
    (0..LEVELS).flat_map(level).collect()
}

/// The item at the other end of this one's group.
fn mirrored(item: u32) -> u32 {
    item ^ (GROUP - 1)
}

fn wide_group_sum(item: u32) -> u64 {
    let first = item / GROUP * GROUP;
    (first..first + GROUP).map(input).map(u64::from).sum()
}

fn group_sum(item: u32) -> u32 {
    wide_group_sum(item) as u32
}

const fn shader(name: &'static str, covers: &'static str, expected: fn(u32) -> u32) -> Case {
    Case { suite: Suite::Shaders, name, covers, expected }
}

const fn pointers(name: &'static str, covers: &'static str, expected: fn(u32) -> u32) -> Case {
    Case { suite: Suite::Pointers, name, covers, expected }
}

#[rustfmt::skip]
pub const ALL: &[Case] = &[
    shader("ids", "a thread's start and end [14015360517, 14013672992, 16013338947]", |i| 1000 * (i / GROUP) + i % GROUP),
    shader("driver_ids", "local ids that the driver makes, in a partial thread", |i| 100 * (i % 15 / 3) + i % 3),
    shader("push_constants", "arguments past the inline data", |_| input(0) ^ input(13) ^ input(31)),
    shader("buffers", "loads from storage and uniform buffers", |i| input(i & !3) ^ input(i | 3) ^ input(6)),
    shader("bounds", "a surface's size, and reading past it", |i| 3 * GROUP + if i < 100 { input(i + 92) >> 1 } else { 0 }),
    shader("multiply", "32-bit and 64-bit products [1604601757, 14010017096]", |i| {
        let product = u64::from(input(i)) * u64::from(input(i ^ 1));
        input(i).wrapping_mul(input(i ^ 2)) ^ (product >> 32) as u32
    }),
    shader("divide", "integer division", |i| (input(i) / (i + 1)) ^ (input(i) as i32 % 1000) as u32),
    shader("bits", "counts, reversal and fields", |i| {
        let x = input(i);
        x.reverse_bits() ^ x.count_ones() ^ (x.leading_zeros() << 8) ^ (x >> 5 & 0x7ff)
    }),
    shader("floats", "conversions, rounding and halves", |i| (input(i) as f32 * 0.25) as u32 ^ (i as f32 * 0.5).round_ties_even() as u32 ^ (3 * i)),
    shader("maths", "the maths unit", |i| i + 1000 * (i % 16) + 100_000 * (1 << (i % 8)) + 500 * (i % 2)),
    shader("divergence", "loops, and unmasked loads in dead blocks [1407528679, 16012061344]", |i| {
        let sum = (0..i % 7).fold(0, |sum: u32, step| sum.wrapping_mul(3) ^ input(step));
        if i % GROUP < 8 { sum ^ input(100 + i / GROUP) } else { sum }
    }),
    shader("private_array", "scratch memory", |i| input(input(i) % 48) ^ i),
    shader("shared_memory", "local memory, its fence and the barrier [14014063774]", |i| input(mirrored(i))),
    shader("shared_atomics", "atomics on local memory", group_sum),
    shader("buffer_atomics", "atomics and fences on buffers [14012437816, 1807084924]", group_sum),
    shader("last_atomic", "a write with no response before the end [22013689345]", input),
    shader("subgroups", "shuffles, ballots and sums", |i| input(i ^ 1) ^ 0xaa ^ (0x100 * (i % 8))),
    shader("fetch", "ld, ld_lz, and an image's size", |i| texel(0, i, i / SIDE) + texel(1, i, 1) + SIDE * LEVELS),
    shader("sample_level", "sample_l, and linear filtering [14013297064]", |i| {
        texel(1, i, 2) + (texel(0, i, 3) + texel(0, i + 1, 3)) / 2
    }),
    shader("sample_offset", "a sampler message with a header", |i| texel(0, i + 2, SIDE - 1)),
    shader("sample_gradient", "sample_d, in SIMD8 halves", |i| texel(i % LEVELS, 0, 0)),
    shader("gather", "gather4", |i| texel(0, i, 1) + 1000 * texel(0, i + 1, 0)),
    shader("storage_image", "typed writes, reads and their fence", |i| input(mirrored(i))),
    shader("image_atomics", "typed atomics", group_sum),
    pointers("copy", "global pointers, and the program's constants", |i| input(i) ^ [0x11, 0x2200, 0x33_0000, 0x4400_0000][i as usize % 4]),
    pointers("vectors", "four words in one message", |i| input(i ^ 3)),
    pointers("narrow", "bytes and words", |i| input(i) >> 24 | input(i) << 16 | (i & 0xff) << 8),
    pointers("local_argument", "a local argument beside the kernel's own", |i| input(mirrored(i)) ^ mirrored(i)),
    pointers("pointer_atomics", "atomics, volatile loads and a device fence", group_sum),
    pointers("subgroup_ids", "the numbering of threads and lanes", |i| i),
    pointers("wide_atomics", "64-bit and float atomics", |i| (wide_group_sum(i) >> 32) as u32 ^ (GROUP as f32).to_bits()),
];
