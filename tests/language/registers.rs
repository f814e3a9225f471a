//! How many registers a thread gets.

use genlift::{Compiler, Module, Options, Specialization, Target};

use crate::support::{Kernel, assert_contains, dwords, to_dwords, wgsl};

/// More than 128 registers hold, even in SIMD8.
const VALUES: usize = 160;
const ROUNDS: u32 = 3;

/// Each round adds every value's neighbour to it, so all are live throughout.
fn ring(group: usize) -> Module {
    let each = |line: &dyn Fn(usize) -> String| (0..VALUES).map(line).collect::<String>();
    let load = each(&|n| format!("var v{n} = data[{VALUES} * id.x + {n}];"));
    let add = each(&|n| format!("v{n} += v{};", (n + 1) % VALUES));
    let store = each(&|n| format!("data[{VALUES} * id.x + {n}] = v{n};"));
    wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @group(0) @binding(1) var<storage> rounds: u32;
        @compute @workgroup_size({group}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            {load} for (var round = 0u; round < rounds; round++) {{ {add} }} {store}
        }}"
    ))
}

/// Checks the results, and answers with the registers in a thread and whether it spills.
fn run(group: usize, options: Options) -> (u32, bool) {
    let kernel = Kernel::with(&ring(group), options.verify(true), &Specialization::new());
    let mut expected: Vec<u32> = (0..(group * VALUES) as u32).map(|n| n * 7).collect();
    let mut buffers = [dwords(expected.clone()), dwords([ROUNDS])];
    kernel.run(group, &mut buffers);
    for values in expected.chunks_mut(VALUES) {
        for n in (0..ROUNDS).flat_map(|_| 0..VALUES) {
            values[n] += values[(n + 1) % VALUES];
        }
    }
    assert_eq!(to_dwords(&buffers[0]), expected);
    let env = &kernel.zebin.kernels[0].env;
    (env.grf_count, env.spill_size > 0)
}

#[test]
fn heavy_spilling_brings_more_registers_if_the_group_fits() {
    assert_eq!(run(32, Options::new()), (256, false));
    assert_eq!(run(32, Options::new().registers(128)), (128, true));
    assert_eq!(run(32, Options::new().target(Target::Tgl)), (128, true));
    assert_eq!(run(512, Options::new()), (128, true));
}

#[test]
fn a_count_that_is_asked_for_is_given_or_refused() {
    assert_eq!(run(1024, Options::new().registers(256)), (256, true));
    let built = Options::new().build(&"-cl-intel-256-GRF-per-thread".parse().unwrap());
    assert_eq!(run(512, built.clone()).0, 256);
    assert_eq!(run(32, built.target(Target::Tgl)).0, 128);
    let refusal = |options| Compiler::new(options).compile(&ring(512)).unwrap_err().to_string();
    assert_contains(&refusal(Options::new().registers(192)), "has 128 or 256 registers, not 192");
    assert_contains(&refusal(Options::new().registers(256).target(Target::Tgl)), "128 registers");
    assert_contains(&refusal(Options::new().registers(256).simd(8)), "64 SIMD8 threads");
}
