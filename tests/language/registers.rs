//! How many registers a thread gets.

use genlift::runtime::{Device, Grid};
use genlift::{Compiler, Module, Options, Specialization, Target};

use crate::assembler::{assemble, opencl_text};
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

#[test]
fn each_pointer_has_a_place_for_its_address_which_costs_no_register() {
    use genlift_zebin::{ArgProperty, Payload, Zebin};
    let text = opencl_text("", &["u32"; 2], "Load %u32 %x %e0; Store %e1 %x");
    let module = Module::from_spirv(&assemble(&text)).unwrap();
    let zebin = Zebin::parse(&Compiler::default().compile(&module).unwrap()).unwrap();
    let payload = &zebin.kernels[0].payload;
    let last = payload.iter().map(|entry| entry.offset).max().unwrap();
    for arg in 0..2 {
        let address = Payload::Property { arg, property: ArgProperty::BufferAddress };
        assert!(
            payload.iter().any(|it| it.value == address && (it.offset, it.size) == (last, 8)),
            "{payload:?}"
        );
    }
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
fn xe3_gets_the_smallest_file_that_holds_the_kernel() {
    let on = |target| Options::new().target(target);
    assert_eq!(run(32, on(Target::Ptl)), (192, false));
    assert_eq!(run(32, on(Target::Bmg)), (256, false));
    assert_eq!(run(32, on(Target::Ptl).registers(96)), (96, true));
    let empty = wgsl("@compute @workgroup_size(32) fn main() {}");
    let kernel = Kernel::with(&empty, on(Target::Ptl), &Specialization::new());
    assert_eq!(kernel.zebin.kernels[0].env.grf_count, 32);
}

#[test]
fn values_that_never_meet_share_their_spill_slots() {
    let spill_bytes = |phases: usize| {
        let each = |line: &dyn Fn(usize) -> String| (0..VALUES).map(line).collect::<String>();
        let load = each(&|n| format!("let v{n} = data[{VALUES} * id.x + {n}];"));
        let store = each(&|n| format!("data[{VALUES} * id.x + {n}] = v{};", VALUES - 1 - n));
        let phase = format!("{{ {load} storageBarrier(); {store} storageBarrier(); }}");
        let module = wgsl(&format!(
            "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
            @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ {} }}",
            phase.repeat(phases)
        ));
        let kernel = Kernel::with(&module, Options::new().registers(128), &Specialization::new());
        let mut expected: Vec<u32> = (0..8 * VALUES as u32).collect();
        let mut buffers = [dwords(expected.clone())];
        kernel.run(8, &mut buffers);
        expected.chunks_mut(VALUES).for_each(<[u32]>::reverse);
        assert_eq!(to_dwords(&buffers[0]), expected);
        kernel.zebin.kernels[0].env.spill_size
    };
    let (once, five_times) = (spill_bytes(1), spill_bytes(5));
    assert!(once > 0 && five_times < 2 * once, "{once} and {five_times} bytes");
}

#[test]
fn a_tile_that_is_indexed_by_a_quotient_stays_in_registers() {
    for ty in ["i32", "u32"] {
        let module = wgsl(&format!(
            "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
            @compute @workgroup_size(1) fn main() {{
                var tile: array<array<u32, 12>, 6>;
                for (var i = 0; i < 6; i++) {{
                    for (var j = 0; j < 12; j++) {{ tile[i][j] = data[6 * j + i]; }}
                }}
                for (var i: {ty} = 0; i < 72; i++) {{ data[i] = tile[i / 12][i % 12]; }}
            }}"
        ));
        let (kernel, mut buffers) = (Kernel::new(&module), [dwords(0..72)]);
        kernel.run(1, &mut buffers);
        assert_eq!(buffers[0], dwords((0..72).map(|i| i % 12 * 6 + i / 12)));
        assert_eq!(kernel.zebin.kernels[0].memory_buffers.len(), 0, "{ty}");
    }
}

#[test]
fn a_large_array_is_copied_with_room_in_the_uniform_pool() {
    let module = wgsl(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32, 1000>;
        @compute @workgroup_size(1) fn main() { var own = data; own[data[7]] = 1234; data = own; }",
    );
    let mut buffers = [dwords((0..1000).map(|i| 3 * i))];
    Kernel::new(&module).run(1, &mut buffers);
    assert_eq!(buffers[0], dwords((0..1000).map(|i| if i == 21 { 1234 } else { 3 * i })));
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

#[test]
fn a_group_too_large_for_them_gets_a_form_with_fewer() {
    let each = |line: &dyn Fn(usize) -> String| (0..VALUES).map(line).collect::<String>();
    let declarations = each(&|n| format!("Constant %u32 %at{n} {};", 512 * n));
    let load = each(&|n| {
        format!("InBoundsPtrAccessChain %g_u32 %p{n} %e0 %at{n}; Load %u32 %v{n} %p{n};")
    });
    let store = each(&|n| format!("Store %p{} %v{n};", VALUES - 1 - n));
    let body = format!("{load} ControlBarrier %group %group %global; {store}");
    let declarations = declarations + "Constant %u32 %group 2; Constant %u32 %global 528;";
    let module = Module::from_spirv(&assemble(&opencl_text(&declarations, &["u32"], &body)));
    let device = Device::builder().strict(true).emulator();
    let kernel = device.program(&module.unwrap(), Options::new()).kernel("main").unwrap();
    assert_eq!((kernel.info().registers, kernel.info().max_group_size()), (256, 256));

    let before: Vec<u32> = (0..512 * VALUES as u32).collect();
    let data = device.buffer(&before).unwrap();
    kernel.dispatch(&Grid::new([512]).local([512]), &[data.arg()]).unwrap();
    assert!(data.read().unwrap().chunks(512).eq(before.chunks(512).rev()));
}

#[test]
fn a_sum_is_not_left_until_after_a_branch() {
    let terms: Vec<_> = (0..VALUES).map(|n| format!("data[id.x + {n}] * {n}.5")).collect();
    let sums: String = terms.iter().map(|term| format!("sum += {term};")).collect();
    let module = wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<f32>;
        @compute @workgroup_size(32) fn main(@builtin(global_invocation_id) id: vec3u) {{
            var sum = 0.0; {sums}
            if id.x == 3 {{ data[1000] = 1.0; }}
            data[id.x + 500] = sum;
        }}"
    ));
    let env = &Kernel::new(&module).zebin.kernels[0].env;
    assert_eq!((env.simd_size >= 16, env.grf_count, env.spill_size), (true, 128, 0));
}
