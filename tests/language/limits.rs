//! The limits of `docs/limits.md`, and depth that must not reach the stack.

use genlift::{Compiler, Module};

use crate::assembler::{assemble, elementwise, opencl, opencl_text};
use crate::support::{Kernel, assert_contains, dwords, refusal};

#[track_caller]
fn exceeds(declarations: &str, body: &str, what: &str) {
    assert_contains(
        &refusal(&opencl_text(declarations, &["u32"], body)),
        &format!("{what} exceeds the limit of"),
    );
}

/// `%fn0` adds 1 to its argument, and each later function is `calls` calls of the one before.
pub fn call_chain(depth: usize, calls: usize) -> String {
    let function = |n: usize| {
        let step = |call: usize| match n {
            0 => format!("IAdd %u32 %v{n}_{} %v{n}_{call} %1;", call + 1),
            _ => format!("FunctionCall %u32 %v{n}_{} %fn{} %v{n}_{call};", call + 1, n - 1),
        };
        let steps: String = (0..calls).map(step).collect();
        format!(
            "Function %u32 %fn{n} 0 %signature; FunctionParameter %u32 %v{n}_0; Label %l{n}; {steps} ReturnValue %v{n}_{calls}; FunctionEnd;"
        )
    };
    (0..=depth).map(function).collect()
}

#[test]
fn header_and_type_limits() {
    let mut bytes = assemble(&opencl_text("", &["u32"], ""));
    bytes[12..16].fill(0xff);
    assert_contains(
        &Module::from_spirv(&bytes).unwrap_err().to_string(),
        "the id bound 4294967295 exceeds the limit",
    );
    bytes.resize((256 << 20) + 4, 0);
    assert_contains(
        &Module::from_spirv(&bytes).unwrap_err().to_string(),
        "size in bytes exceeds the limit",
    );

    let nested: String = (1..300).map(|n| format!("TypeStruct %t{n} %t{};", n - 1)).collect();
    exceeds(&format!("TypeStruct %t0; {nested}"), "", "the nesting of types");
    exceeds("Constant %u32 %n -1; TypeArray %row %u64 %n", "", "the type's size in bytes");
}

#[test]
fn memory_limits() {
    let row = |class| {
        format!(
            "Constant %u32 %n 100000000; TypeArray %row %u32 %n; TypePointer %p_row {class} %row;"
        )
    };
    let global = |class| format!("{} Variable %p_row %v {class}", row(class));
    exceeds(&global("CrossWorkgroup"), "", "program-scope variables");
    exceeds(&global("Workgroup"), "CopyObject %p_row %p %v", "local memory");
    exceeds(&row("Function"), "Variable %p_row %v Function", "private memory");
    exceeds(
        &row("CrossWorkgroup"),
        "Bitcast %p_row %p %a0; Load %row %all %p",
        "scalars in a value",
    );
}

#[test]
fn parameter_limits() {
    assert_contains(
        &refusal(&opencl_text("", &["u32"; 1025], "")),
        "the number of parameters exceeds the limit",
    );
    let text = opencl_text("Constant %u32 %n 2000; TypeArray %row %u32 %n", &["u32"], "");
    let text = text.replace("Label %start", "FunctionParameter %row %large; Label %start");
    assert_contains(&refusal(&text), "an argument exceeds the limit");
}

#[test]
fn exponential_inlining_is_refused_before_it_starts() {
    // Calls nest only so deep, and the levels above those are inlined.
    exceeds(&call_chain(90, 2), "FunctionCall %u32 %y %fn90 %0", "instructions after inlining");
}

/// Test threads have 2 MB of stack.
#[test]
fn deep_call_chains_and_long_block_chains_compile() {
    let mut buffers = [dwords([5]), vec![0; 4]];
    Kernel::new(&elementwise(
        &call_chain(20_000, 1),
        &["u32"; 2],
        "FunctionCall %u32 %r %fn20000 %x0",
    ))
    .run(1, &mut buffers);
    assert_eq!(buffers[1], dwords([6]));

    let link = |n: usize| format!("Constant %u32 %c{n} {n};");
    let block = |n: usize| {
        format!("IEqual %bool %is{n} %x0 %c{n}; BranchConditional %is{n} %end %b{n}; Label %b{n};")
    };
    let (constants, blocks): (String, String) = (100..8100).map(|n| (link(n), block(n))).unzip();
    let body = format!(
        "Variable %p_u32 %v Function %1; {blocks} Store %v %2; Branch %end; Label %end; Load %u32 %r %v"
    );
    let mut buffers = [dwords([5, 8099]), vec![0; 8]];
    Kernel::new(&elementwise(&constants, &["u32"; 2], &body)).run(2, &mut buffers);
    assert_eq!(buffers[1], dwords([2, 1]));
}

#[test]
fn deep_wgsl_is_compiled_or_refused() {
    let compile = |body: String| {
        let source = format!(
            "@group(0) @binding(0) var<storage, read_write> x: u32; @compute @workgroup_size(1) fn main() {{ let y = x; {body} }}"
        );
        Compiler::default().compile(&Module::from_wgsl(&source, "deep.wgsl")?).map(drop)
    };
    compile(format!("x = y{};", " + y".repeat(2000))).unwrap();
    let refusals = [
        (
            format!("x = y{};", " + y".repeat(100_000)),
            "operators in an expression exceeds the limit",
        ),
        (format!("x = {}y{};", "(".repeat(100_000), ")".repeat(100_000)), "limit"),
        (format!("{}{}", "{".repeat(100_000), "}".repeat(100_000)), "limit"),
        (format!("{} {{}}", "if y == 0 {} else ".repeat(100_000)), "limit"),
    ];
    for (body, message) in refusals {
        let refusal = compile(body).unwrap_err().to_string();
        assert!(refusal.contains(message) && refusal.len() < 2000, "{refusal:.300}");
    }
}

/// Each jump has a load in flight, and the loops overlap.
#[test]
fn a_tangle_of_jumps_waits_for_its_loads() {
    const LABELS: usize = 400;
    const FUEL: u32 = 900;
    let mut rng = fastrand::Rng::with_seed(1);
    let targets: Vec<_> = (0..LABELS).map(|_| rng.usize(..LABELS)).collect();
    let block = |n: usize| {
        format!(
            "Label %l{n}; Load %u32 %x{n} %x; Load %u32 %p{n} %p; IMul %u32 %m{n} %x{n} %3; IAdd %u32 %y{n} %m{n} %p{n}
            Store %x %y{n}; BitwiseAnd %u32 %i{n} %y{n} %15; InBoundsPtrAccessChain %g_u32 %at{n} %a0 %i{n}
            Load %u32 %q{n} %at{n}; Store %p %q{n}; Load %u32 %s{n} %steps; IAdd %u32 %t{n} %s{n} %1; Store %steps %t{n}
            ULessThan %bool %early{n} %t{n} %fuel; ULessThan %bool %low{n} %i{n} %3; LogicalAnd %bool %go{n} %early{n} %low{n}
            BranchConditional %go{n} %l{} %l{};",
            targets[n],
            n + 1
        )
    };
    let declarations = format!("Constant %u32 %fuel {FUEL}");
    let body = format!(
        "Variable %p_u32 %x Function; Variable %p_u32 %p Function %0; Variable %p_u32 %steps Function %0
        Load %u32 %first %e0; Store %x %first; Branch %l0; {} Label %l{LABELS}; Load %u32 %r %x; Store %e1 %r",
        (0..LABELS).map(block).collect::<String>()
    );
    let table: Vec<_> = (0..16).map(|_| rng.u32(..)).collect();
    let expected = table.iter().map(|&first| {
        let (mut x, mut p, mut steps, mut label) = (first, 0, 0, 0);
        while label < LABELS {
            x = x.wrapping_mul(3).wrapping_add(p);
            (p, steps) = (table[x as usize & 15], steps + 1);
            label = if steps < FUEL && x & 15 < 3 { targets[label] } else { label + 1 };
        }
        x
    });
    let mut buffers = [dwords(table.iter().copied()), dwords([0; 16])];
    Kernel::new(&opencl(&declarations, &["u32"; 2], &body)).run(16, &mut buffers);
    assert_eq!(buffers[1], dwords(expected));
}
