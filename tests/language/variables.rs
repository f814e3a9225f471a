//! A shader's variables, as SSA values.

use cranelift_codegen::ir::Function;
use genlift::{Compiler, Module, Specialization};

use crate::assembler::assemble;
use crate::support::{Kernel, dwords, to_dwords, wgsl};

fn shader(functions: &str, body: &str) -> Module {
    wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> a: array<u32>; {functions}
        @compute @workgroup_size(1) fn main() {{ let n = a[0]; var x = 0u; {body} a[0] = x; }}"
    ))
}

/// `line` so many times, with its number for each `#`.
fn numbered(line: &str, count: usize) -> String {
    (0..count).map(|n| line.replace('#', &n.to_string())).collect()
}

fn legalized(body: &str) -> Function {
    let lowered = shader("", body).lower(None, &Specialization::new()).unwrap();
    Compiler::default().legalize(lowered).unwrap().kernels.remove(0).body.func
}

fn run(functions: &str, body: &str) -> u32 {
    let mut buffers = [dwords([3, 10, 100])];
    Kernel::new(&shader(functions, body)).run(1, &mut buffers);
    to_dwords(&buffers[0])[0]
}

#[test]
fn a_thousand_loops_have_variables_of_their_own() {
    let each = "{ var s = vec4u(); for (var j = 0u; j < n; j++) { s += vec4(a[j]); } x += s.x; }\n";
    assert_eq!(run("", &each.repeat(1000)), 113_000);
}

#[test]
fn short_loops_are_unrolled_however_many_there_are() {
    let body = "x = n;".to_owned()
        + &numbered("for (var j = 0u; j < 3u; j++) { x = x * 3u + (x >> j) + #u; }", 1000);
    assert_eq!(legalized(&body).layout.blocks().count(), 1);
    let trip =
        |x: u32, step: u32| x.wrapping_mul(3).wrapping_add(x >> (step % 3)).wrapping_add(step / 3);
    assert_eq!(run("", &body), (0..3000).fold(3, trip));
}

#[test]
fn a_nest_of_short_loops_is_not_multiplied_out() {
    let body = numbered("for (var j# = 0u; j# < 4u; j#++) {", 6)
        + "var t = n;"
        + &numbered("t = t * n + j#;", 6)
        + &"t = t * t + n;".repeat(50)
        + "x ^= t; }}}}}}";
    assert!(legalized(&body).dfg.num_insts() < 20_000);
}

#[test]
fn a_variable_keeps_its_value_from_trip_to_trip() {
    // `kept` is used in one block of the loop, and the callee's variable could take its place.
    let twice = "fn twice(v: u32) -> u32 { var t = v; if v > 1u { t += v; } return t; }";
    let body = "var kept = 7u; if n > 5u { x = 1u; }
        for (var j = 0u; j < n; j++) { if j != 1u { kept += 1u; x += kept; } x += twice(a[j]); }
        var later = 2u; if n == 3u { later += x; } x = later;";
    assert_eq!(run(twice, body), 2 + 8 + 9 + 2 * 113);
}

#[test]
fn thousands_of_variables_are_each_set_in_a_branch() {
    let each = |line| numbered(line, 3000);
    let body =
        each("var v# = #u;") + &each("if (n + #u) % 3u == 0u { v# = a[1]; }") + &each("x += v#;");
    let lowered = shader("", &body).lower(None, &Specialization::new()).unwrap();
    assert!(lowered.kernels[0].body.func.dfg.num_values() < 100_000);
    assert_eq!(run("", &body), (0..3000).map(|n| if n % 3 == 0 { 10 } else { n }).sum());
}

const VARIABLES: usize = 6;
/// How many branches a work-item may take by choice. After that it only goes forward.
const FUEL: u32 = 40;

/// `v[to] = 3 * v[from] + 1` for each pair, and then a branch on whether `v[tested]` is odd.
struct Block {
    assignments: Vec<[usize; 2]>,
    tested: usize,
    anywhere: usize,
    onward: usize,
}

impl Block {
    fn text(&self, n: usize) -> String {
        let assign = |(k, [to, from]): (usize, &[usize; 2])| {
            format!(
                "Load %u32 %a{n}_{k} %v{from}; IMul %u32 %b{n}_{k} %a{n}_{k} %3; IAdd %u32 %c{n}_{k} %b{n}_{k} %1; Store %v{to} %c{n}_{k};"
            )
        };
        let Self { tested, anywhere, onward, .. } = self;
        format!(
            "Label %block{n}; {} Load %u32 %t{n} %v{tested}; Load %u32 %f{n} %fuel; BitwiseAnd %u32 %odd{n} %t{n} %1
            ULessThan %bool %left{n} %0 %f{n}; Select %u32 %spent{n} %left{n} %odd{n} %0; ISub %u32 %g{n} %f{n} %spent{n}
            Store %fuel %g{n}; IEqual %bool %go{n} %spent{n} %1; BranchConditional %go{n} %block{anywhere} %block{onward};",
            self.assignments.iter().enumerate().map(assign).collect::<String>()
        )
    }
}

/// With loops that overlap, have several ways in, or are left before their text ends.
#[test]
fn any_graph_carries_each_write_to_its_reads() {
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (count, reach, back) = (rng.usize(2..24), rng.usize(1..6), rng.u8(2..9));
        let block = |n: usize| Block {
            assignments: (0..rng.usize(..3))
                .map(|_| [(); 2].map(|()| rng.usize(..VARIABLES)))
                .collect(),
            tested: rng.usize(..VARIABLES),
            anywhere: match rng.u8(..back) {
                0 => rng.usize(n.saturating_sub(reach)..=n),
                _ => rng.usize(n + 1..=count.min(n + 2 * reach)),
            },
            onward: rng.usize(n + 1..=count.min(n + 2)),
        };
        let blocks: Vec<_> = (0..count).map(block).collect();
        let each = |line| numbered(line, VARIABLES);
        let text = format!(
            r#"Capability Shader; MemoryModel 0 1; EntryPoint GLCompute %main "main"; ExecutionMode %main LocalSize 1 1 1
            Decorate %row ArrayStride 4; MemberDecorate %outer 0 Offset 0; Decorate %data Binding 0
            TypeVoid %void; TypeFunction %signature %void; TypeBool %bool; TypeInt %u32 32 0; {} Constant %u32 %full {FUEL}
            TypeRuntimeArray %row %u32; TypeStruct %outer %row; TypePointer %to_outer StorageBuffer %outer
            TypePointer %to_word StorageBuffer %u32; TypePointer %own Function %u32; Variable %to_outer %data StorageBuffer
            Function %void %main 0 %signature; Label %start; Variable %own %fuel Function %full; {} {} Branch %block0
            {} Label %block{count}; {} Return; FunctionEnd"#,
            each("Constant %u32 %# #;"),
            each("Variable %own %v# Function;"),
            each("AccessChain %to_word %p# %data %0 %#; Load %u32 %in# %p#; Store %v# %in#;"),
            blocks.iter().enumerate().map(|(n, block)| block.text(n)).collect::<String>(),
            each("Load %u32 %out# %v#; Store %p# %out#;"),
        );
        let kernel = Kernel::new(&Module::from_spirv(&assemble(&text)).unwrap());
        for _ in 0..6 {
            let mut values = [(); VARIABLES].map(|()| rng.u32(..));
            let mut buffers = [dwords(values)];
            kernel.run(1, &mut buffers);
            let (mut at, mut fuel) = (0, FUEL);
            while let Some(block) = blocks.get(at) {
                for &[to, from] in &block.assignments {
                    values[to] = values[from].wrapping_mul(3).wrapping_add(1);
                }
                let spent = values[block.tested] & u32::from(fuel > 0);
                (at, fuel) = (if spent == 1 { block.anywhere } else { block.onward }, fuel - spent);
            }
            assert_eq!(to_dwords(&buffers[0]), values, "seed {seed}");
        }
    }
}
