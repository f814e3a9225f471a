//! Functions that are called, not inlined.

use genlift::{Module, Options, Specialization, Target};

use crate::assembler::{assemble, elementwise, opencl_text};
use crate::limits::call_chain;
use crate::support::{Float, Kernel, dwords, from_bytes, to_bytes, to_dwords, wgsl};

fn subroutines(module: &Module) -> usize {
    module.lower(None, &Specialization::new()).unwrap().kernels[0].subroutines.len()
}

/// On each target, and with each way of making room.
fn builds(module: &Module) -> impl Iterator<Item = Kernel> {
    let on = |target| Options::new().target(target);
    let all = [Target::Tgl, Target::Dg2, Target::Mtl, Target::Bmg, Target::Ptl].map(on);
    let dg2 = || on(Target::Dg2);
    let odd = [dg2().simd(8), dg2().simd(32), dg2().register_limit(6), dg2().optimize(false)];
    all.into_iter().chain(odd).map(|options| {
        let mut kernel = Kernel::with(module, options.verify(true), &Specialization::new());
        kernel.emulator = kernel.emulator.fused_eus(true);
        kernel
    })
}

#[test]
fn a_deep_call_tree_stays_small() {
    let module = elementwise(&call_chain(14, 2), &["u32"; 2], "FunctionCall %u32 %r %fn14 %x0");
    for kernel in builds(&module) {
        let mut buffers = [dwords([5, 6]), vec![0; 8]];
        kernel.run(2, &mut buffers);
        assert_eq!(buffers[1], dwords([5 + (2 << 14), 6 + (2 << 14)]));
        assert!(kernel.zebin.kernels[0].code_size < 8000);
    }
}

const STEPS: u32 = 100;
const CALLS: u32 = 120;

/// A function of `STEPS` statements around `inner`, called `CALLS` times by `call`.
fn often_called(declarations: &str, inner: &str, call: &str) -> Module {
    let steps: String =
        (0..STEPS).map(|n| format!("x = (x ^ (x >> 7)) * {}u;", 2 * n + 3)).collect();
    let calls: String = (0..CALLS).map(|n| call.replace('#', &format!("{n}u"))).collect();
    wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>; {declarations}
        fn stir(start: u32, id: u32, count: ptr<function, u32>) -> u32 {{ var x = start; {inner} {steps} return x; }}
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) id: u32) {{
            var x = data[id]; var count = 0u; {calls} data[id] = x + count;
        }}"
    ))
}

fn stirred(x: u32) -> u32 {
    (0..STEPS).fold(x, |x, n| (x ^ x >> 7).wrapping_mul(2 * n + 3))
}

fn check(module: &Module, expected: &[u32]) {
    for kernel in builds(module) {
        let mut buffers = [dwords(0..128)];
        kernel.run(64, &mut buffers);
        assert_eq!(to_dwords(&buffers[0])[..64], *expected);
    }
}

#[test]
fn lanes_call_and_return_apart() {
    let inner =
        "if (x & 4) == 0 { return x + 5; } for (var n = x & 3; n > 0; n--) { *count += n; }";
    let module = often_called("", inner, "if ((x + #) & 3) != 0 { x = stir(x + #, id, &count); }");
    assert_eq!(subroutines(&module), 1);
    let expected = (0..64).map(|mut x: u32| {
        let mut count = 0;
        for n in 0..CALLS {
            x = match x.wrapping_add(n) {
                start if start & 3 == 0 => x,
                start if start & 4 == 0 => start.wrapping_add(5),
                start => {
                    count += (1..=start & 3).sum::<u32>();
                    stirred(start)
                }
            };
        }
        x.wrapping_add(count)
    });
    check(&module, &expected.collect::<Vec<_>>());
}

/// Each work-item takes the value of one in another thread.
fn passed_round(module: &Module) {
    let mut values: Vec<u32> = (0..64).collect();
    for _ in 0..CALLS {
        values = (0..64).map(|id| stirred(values[(id + 33) % 64])).collect();
    }
    check(module, &values);
}

#[test]
fn a_barrier_works_inside() {
    let inner =
        "data[64 + id] = x; storageBarrier(); x = data[64 + (id + 33) % 64]; storageBarrier();";
    let module = often_called("", inner, "x = stir(x, id, &count);");
    assert_eq!(subroutines(&module), 1);
    passed_round(&module);
}

#[test]
fn workgroup_variables_are_shared_with_the_kernel() {
    let declarations = "var<workgroup> zero: u32; var<workgroup> held: array<u32, 64>;";
    let inner = "workgroupBarrier(); x = held[(id + 33) % 64] + zero; workgroupBarrier();";
    let module = often_called(declarations, inner, "held[id] = x; x = stir(0u, id, &count);");
    assert_eq!(subroutines(&module), 1);
    passed_round(&module);
}

#[test]
fn private_variables_are_passed_in_and_out() {
    let declarations =
        "var<private> seed = vec2u(7, 0); fn next() -> u32 { seed.y += seed.x; return seed.y; }";
    let call = "if (x & 1) == 0 { x = stir(x, id, &count); } seed.x += #; x += seed.y + 1;";
    let module = often_called(declarations, "x += next();", call);
    assert_eq!(subroutines(&module), 1);
    let expected = (0..64).map(|mut x: u32| {
        let (mut step, mut sum) = (7, 0);
        for n in 0..CALLS {
            if x & 1 == 0 {
                sum += step;
                x = stirred(x.wrapping_add(sum));
            }
            step += n;
            x = x.wrapping_add(sum + 1);
        }
        x
    });
    check(&module, &expected.collect::<Vec<_>>());
}

#[test]
fn a_function_that_names_too_much_to_pass_is_inlined() {
    let of = |count: u32| {
        let table = format!("var<private> sums: array<u32, {count}>;");
        subroutines(&often_called(&table, "sums[1] += x;", "x = stir(x, id, &count) + sums[1];"))
    };
    assert_eq!([13, 14].map(of), [1, 0]);
}

/// Both sides hold more values than there are registers, and an array that stays in memory.
#[test]
fn spills_and_arrays_of_both_sides_stay_apart() {
    let each = |text: &str| (0..60).map(|n| text.replace('#', &n.to_string())).collect::<String>();
    let (loads, sum) = (each("let v# = data[64 + (x + #) % 64];"), each("x = x * 3 + v#;"));
    let crowded = |work: &str| {
        format!(
            "var row: array<u32, 300>; for (var n = 0u; n < 300; n += 1 + (x & 1) + 36) {{ row[n] = x + n; }}
            let was = x; {loads} data[id] = 0; {work} {sum} x += row[(37 + (was & 1)) * 2];"
        )
    };
    let host = |x: u32, work: &dyn Fn(u32) -> u32| {
        let loaded = (0..60).map(|n| 64 + x.wrapping_add(n) % 64);
        let sum = loaded.fold(work(x), |x, value| x.wrapping_mul(3).wrapping_add(value));
        sum.wrapping_add(x).wrapping_add((37 + (x & 1)) * 2)
    };
    let calls = "x = inner(x, id);".repeat(80);
    let module = wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        fn inner(start: u32, id: u32) -> u32 {{ var x = start; {} return x; }}
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) id: u32) {{
            var x = data[id]; {} data[id] = x;
        }}",
        crowded(""),
        crowded(&calls)
    ));
    assert_eq!(subroutines(&module), 1);
    let expected = (0..64).map(|x| host(x, &|x| (0..80).fold(x, |x, _| host(x, &|x| x))));
    check(&module, &expected.collect::<Vec<_>>());
}

#[test]
fn emulated_doubles_share_one_routine() {
    let step = |n: usize| format!("ExtInst %f64 %v{} %cl 26 %v{n} %x1 %x0;", n + 1);
    let steps: String = (0..300).map(step).collect();
    let body = format!("CopyObject %f64 %v0 %x0; {steps} CopyObject %f64 %r %v300");
    let kernel = Kernel::new(&elementwise("", &["f64"; 3], &body));
    let (starts, factors) = ([0.1, -3.5, 1e-310, 7e200], [0.999, -1.01, 1.5, 0.3]);
    let bytes = |values: [f64; 4]| to_bytes(8, values.map(|it| Float::F64.bits(it)));
    let mut buffers = [bytes(starts), bytes(factors), vec![0; 32]];
    kernel.run(4, &mut buffers);
    let expected =
        starts.iter().zip(factors).map(|(&x, by)| (0..300).fold(x, |v, _| v.mul_add(by, x)));
    assert_eq!(from_bytes(8, &buffers[2]), expected.map(f64::to_bits).collect::<Vec<_>>());
    assert!(kernel.zebin.kernels[0].code_size < 100_000);
}

/// With only an image, the driver's ids are tiled, and the kernel makes others from the subgroup's.
#[test]
fn a_function_that_needs_the_kernel_s_own_ids_is_inlined() {
    let lowered = |parameter: &str| {
        let declarations = format!(
            "TypeImage %picture %void 1 0 0 0 0 0 1; TypePointer %in_u32 Input %u32
            Decorate %thread BuiltIn SubgroupId; Variable %in_u32 %thread Input; {}",
            call_chain(14, 2)
                .replace("%v0_0 %1;", "%v0_0 %own;")
                .replace("Label %l0;", "Label %l0; Load %u32 %own %thread;")
        );
        let text = opencl_text(&declarations, &[], "FunctionCall %u32 %r %fn14 %0");
        let text = text
            .replace("Label %start", &format!("FunctionParameter {parameter} %only; Label %start"));
        subroutines(&Module::from_spirv(&assemble(&text)).unwrap())
    };
    assert!(lowered("%u32") > 0);
    assert_eq!(lowered("%picture"), 0);
}
