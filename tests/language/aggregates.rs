//! Large arrays and structures as values: right whatever is written meanwhile, and small as code.

use genlift::runtime::{Device, Grid};
use genlift::{Module, Options};

use crate::assembler::assemble;
use crate::support::{Kernel, dwords, to_dwords, wgsl};

const LEN: u32 = 2701;
/// A copy that is spelt out takes a hundred times as much.
const LOOP_BYTES: usize = 6000;

/// `a` and `b` are arrays of `LEN`. One work-item runs `body`, with `i` = 5.
fn shader(declarations: &str, body: &str) -> Module {
    wgsl(&format!(
        "alias Row = array<u32, {LEN}>;
        @group(0) @binding(0) var<storage, read_write> a: Row;
        @group(0) @binding(1) var<storage, read_write> b: Row; {declarations}
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {{
            let i = id.x + 5u; _ = &a; _ = &b; {body} }}"
    ))
}

#[track_caller]
fn check(declarations: &str, body: &str, model: impl Fn(&mut Vec<u32>, &mut Vec<u32>)) -> usize {
    let [mut a, mut b] = [1000, 50_000].map(|first| Vec::from_iter(first..first + LEN));
    let mut buffers = [&a, &b].map(|it| dwords(it.iter().copied()));
    let kernel = Kernel::new(&shader(declarations, body));
    kernel.run(1, &mut buffers);
    model(&mut a, &mut b);
    assert!(buffers.map(|it| to_dwords(&it)) == [a, b], "{body}");
    kernel.zebin.kernels[0].code.len()
}

#[track_caller]
fn check_small(declarations: &str, body: &str, model: impl Fn(&mut Vec<u32>, &mut Vec<u32>)) {
    let bytes = check(declarations, body, model);
    assert!(bytes < LOOP_BYTES, "{bytes} bytes for {body}");
}

#[test]
fn copies_and_zeros_are_loops() {
    check_small("", "var t = a; t[i] = 1u; a = t;", |a, _| a[5] = 1);
    check_small("", "b = a;", |a, b| b.clone_from(a));
    check_small("", "b = Row();", |_, b| b.fill(0));
    let zeroed = |_: &mut Vec<u32>, b: &mut Vec<u32>| {
        b.fill(0);
        b[5] = 1;
    };
    check_small("", "var t: Row; t[i] = 1u; b = t;", zeroed);
    check_small("var<private> t: Row;", "t[i] = 1u; b = t;", zeroed);
    check_small("var<workgroup> t: Row;", "t = a; t[i] = 1u; b = t;", |a, b| {
        b.clone_from(a);
        b[5] = 1;
    });
}

#[test]
fn indexing_a_value_reads_one_element() {
    let direct = check("", "b[0] = a[i];", |a, b| b[0] = a[5]);
    let pick =
        "fn pick(row: Row, at: u32) -> u32 { return row[at]; } fn whole() -> Row { return a; }";
    for body in ["let t = a; b[0] = t[i];", "b[0] = pick(a, i);", "b[0] = whole()[i];"] {
        assert_eq!(check(pick, body, |a, b| b[0] = a[5]), direct, "{body}");
    }
    let sum = "let t = a; var s = 0u; for (var j = 0u; j < i; j++) { s += t[j]; } b[0] = s;";
    check_small("", sum, |a, b| b[0] = a[..5].iter().sum());
}

#[test]
fn a_write_to_another_buffer_leaves_a_value_where_it_is() {
    let model = |a: &mut Vec<u32>, b: &mut Vec<u32>| b[..2].copy_from_slice(&a[5..7]);
    let direct = check("", "b[0] = a[i]; b[1] = a[i + 1u];", model);
    assert_eq!(check("", "let t = a; b[0] = t[i]; b[1] = t[i + 1u];", model), direct);
}

#[test]
fn a_value_that_is_built_from_large_parts_is_not_taken_apart() {
    let pair = "struct Pair { n: u32, row: Row } var<workgroup> held: Pair;
        fn make(n: u32) -> Pair { return Pair(n, a); }";
    check_small(pair, "held = make(i); b = held.row; b[0] = held.n;", |a, b| {
        b.clone_from(a);
        b[0] = 5;
    });
    check_small(pair, "held = Pair(i, Row()); b = held.row;", |_, b| b.fill(0));
    check_small(pair, "let p = make(i); b[p.n] = p.row[i + 1u];", |a, b| b[5] = a[6]);
    check_small(pair, "let p = make(i); a[i] = 0u; b[0] = p.row[i];", |a, b| {
        (b[0], a[5]) = (a[5], 0);
    });
    let swap = "v = array(a, b); v = array(v[1], v[0]); a = v[0]; b = v[1];";
    // It has twice the copies of any other.
    assert!(check("var<workgroup> v: array<Row, 2>;", swap, std::mem::swap) < 2 * LOOP_BYTES);
}

/// A uniform buffer that is the storage buffer too.
#[test]
fn a_uniform_value_is_read_late_only_if_resources_are_distinct() {
    let module = wgsl(
        "@group(0) @binding(0) var<uniform> u: array<vec4u, 40>;
        @group(0) @binding(1) var<storage, read_write> s: array<vec4u, 40>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {
            let t = u; s[id.x + 1u] = t[id.x]; storageBarrier(); s[id.x + 2u] = t[id.x + 1u]; }",
    );
    let device = Device::builder().emulator();
    let kernel = device.program(&module, Options::new()).kernel("main").unwrap();
    assert!(Kernel::new(&module).zebin.kernels[0].code.len() < 1500);
    let mut expected = Vec::from_iter(0..160u32);
    let both = device.buffer(&expected).unwrap();
    kernel.dispatch(&Grid::groups([1]), &[both.arg(), both.arg()]).unwrap();
    expected.copy_within(..8, 4);
    assert_eq!(both.read().unwrap(), expected);
}

/// As glslang writes `S p = u;` and `f(u)`, from a stride of 16 to one of 4. `%data` has an index and
/// then `count` values, `%p` is a copy of it, and `%picked` takes the index's place.
fn with_logical_copy(count: u32, body: &str) -> Vec<u32> {
    let pick = |of: &str| {
        format!(
            "AccessChain %to_cell %{of}_first %{of} %0; Load %u32 %{of}_index %{of}_first; AccessChain %to_row %{of}_row %{of} %1
            AccessChain %to_cell %{of}_cell %{of}_row %{of}_index; Load %u32 %{of}_picked %{of}_cell"
        )
    };
    let text = format!(
        r#"Capability Shader; MemoryModel 0 1; EntryPoint GLCompute %main "main"; ExecutionMode %main LocalSize 1 1 1
        Decorate %padded ArrayStride 16; MemberDecorate %outer 0 Offset 0; MemberDecorate %outer 1 Offset 32; Decorate %data Binding 0
        TypeVoid %void; TypeFunction %signature %void; TypeInt %u32 32 0; Constant %u32 %count {count}; Constant %u32 %0 0; Constant %u32 %1 1
        TypeArray %padded %u32 %count; TypeStruct %outer %u32 %padded; TypeArray %packed %u32 %count; TypeStruct %own %u32 %packed
        TypePointer %to_outer StorageBuffer %outer; TypePointer %to_word StorageBuffer %u32; Variable %to_outer %data StorageBuffer
        TypePointer %to_own Function %own; TypePointer %to_row Function %packed; TypePointer %to_cell Function %u32; TypeFunction %picker %u32 %to_own
        Function %u32 %read 0 %picker; FunctionParameter %to_own %q; Label %read_start; {}; ReturnValue %q_picked; FunctionEnd
        Function %u32 %write 0 %picker; FunctionParameter %to_own %r; Label %write_start; {}; Store %r_cell %1; Load %u32 %new %r_cell; ReturnValue %new; FunctionEnd
        Function %void %main 0 %signature; Label %start; Variable %to_own %p Function
        Load %outer %value %data; CopyLogical %own %same %value; Store %p %same; {}
        AccessChain %to_word %out %data %0; Store %out %p_picked; Return; FunctionEnd"#,
        pick("q"),
        pick("r"),
        body.replace("pick;", &pick("p"))
    );
    let mut buffers = [dwords(3..3 + 8 + 4 * count)];
    Kernel::new(&Module::from_spirv(&assemble(&text)).unwrap()).run(1, &mut buffers);
    to_dwords(&buffers[0])
}

/// A copy of this size would be refused.
#[test]
fn a_variable_that_holds_a_logical_copy_keeps_the_source_s_layout() {
    for body in ["pick;", "FunctionCall %u32 %p_picked %read %p"] {
        assert_eq!(with_logical_copy(20_000, body)[0], 3 + 8 + 4 * 3, "{body}");
    }
}

#[test]
fn a_callee_that_writes_its_argument_has_a_copy() {
    let data = with_logical_copy(500, "FunctionCall %u32 %p_picked %write %p");
    assert_eq!(data[0], 1);
    assert!(data[1..].iter().copied().eq(4..3 + 8 + 4 * 500));
}

#[test]
fn a_value_is_what_memory_held_at_its_load() {
    check_small("", "let t = a; a[i] = 0u; b[0] = t[i];", |a, b| (b[0], a[5]) = (a[5], 0));
    check_small("", "let t = a; a[i] = 0u; b[0] = t[5];", |a, b| (b[0], a[5]) = (a[5], 0));
    check_small("", "let t = a; a = b; b = t;", std::mem::swap);
    check_small("", "var v = a; let t = v; v[i] = 0u; b[0] = t[i] + v[i];", |a, b| b[0] = a[5]);
    let shift = "let t = a; for (var j = 0u; j < i; j++) { let x = t[j]; a[j + 1u] = x; }";
    check_small("", shift, |a, _| a.copy_within(..5, 1));
    let again = "let t = a; for (var j = 0u; j < i; j++) { let x = t[3]; a[3] = x + 1u; }";
    check_small("", again, |a, _| a[3] += 1);
}

#[test]
fn each_call_returns_its_own_value() {
    let take = "fn take(at: u32) -> Row { let t = a; a[at] = t[at + 1u]; return t; }";
    check(take, "let s = take(i); let t = take(i + 1u); b[0] = s[5]; b[1] = t[5];", |a, b| {
        b[..2].copy_from_slice(&a[5..7]);
        a.copy_within(6..8, 5);
    });
}

#[test]
fn many_swaps_and_calls_do_not_each_keep_a_copy() {
    let module = wgsl(&format!(
        "alias Row = array<u32, 200>; struct Pair {{ row: Row, n: u32 }}
        @group(0) @binding(0) var<storage, read_write> rows: array<array<u32, 200>, 2>;
        @group(0) @binding(1) var<storage, read_write> pair: Pair;
        fn big(i: u32) -> array<u32, 1024> {{ var r: array<u32, 1024>; r[i] = i; let t = r; r[i] = 0; return t; }}
        @compute @workgroup_size(1) fn main() {{ var n = pair.n; {} {} pair = Pair(rows[1], n); }}",
        "{ let t = rows[0]; rows[0] = rows[1]; rows[1] = t; n += rows[0][n & 1]; }".repeat(49),
        "n += big(n & 1)[1];".repeat(10)
    ));
    let mut buffers = [dwords(0..400), dwords([1; 201])];
    Kernel::new(&module).run(1, &mut buffers);
    let swapped = (0..49).fold(1, |n, turn| n + [200, 0][turn % 2] + (n & 1));
    let called = (0..10).fold(swapped, |n, _| n + (n & 1));
    assert_eq!(to_dwords(&buffers[1]), Vec::from_iter((0..200).chain([called])));
}

#[test]
fn views_that_overlap_are_copied_as_if_at_once() {
    let device = Device::builder().emulator();
    let kernel = device.program(&shader("", "b = a;"), Options::new()).kernel("main").unwrap();
    let (len, gap) = (LEN as usize, Device::BINDING_ALIGNMENT / 4);
    let mut expected = Vec::from_iter(0..(len + gap) as u32);
    let all = device.buffer(&expected).unwrap();
    let [a, b] = [all.view(..len).unwrap(), all.view(gap..).unwrap()];
    kernel.dispatch(&Grid::groups([1]), &[a.arg(), b.arg()]).unwrap();
    expected.copy_within(..len, gap);
    assert!(all.read().unwrap() == expected);
}

/// From padded row-major matrices to packed columns, after a scalar.
#[test]
fn a_copy_changes_the_layout() {
    let layouts =
        [("from", 32, "MatrixStride 16", "RowMajor"), ("to", 16, "MatrixStride 8", "ColMajor")];
    let decorations = layouts.iter().zip(0..).map(|((name, stride, inner, major), binding)| {
        format!(
            "Decorate %{name}_all ArrayStride {stride}; MemberDecorate %{name}_block 0 Offset 0
            MemberDecorate %{name}_block 1 Offset {stride}; MemberDecorate %{name}_block 1 {inner}
            MemberDecorate %{name}_block 1 {major}; Decorate %{name} Binding {binding};"
        )
    });
    let types = layouts.map(|(name, ..)| {
        format!(
            "TypeArray %{name}_all %matrix %count; TypeStruct %{name}_block %u32 %{name}_all
            TypePointer %{name}_pointer StorageBuffer %{name}_block; Variable %{name}_pointer %{name} StorageBuffer;"
        )
    });
    let text = format!(
        r#"Capability Shader; MemoryModel 0 1; EntryPoint GLCompute %main "main"; ExecutionMode %main LocalSize 1 1 1
        {} TypeVoid %void; TypeFunction %signature %void; TypeInt %u32 32 0; TypeFloat %f32 32
        TypeVector %column %f32 2; TypeMatrix %matrix %column 2; Constant %u32 %count 103; {}
        Function %void %main 0 %signature; Label %start; Load %from_block %value %from
        CopyLogical %to_block %same %value; Store %to %same; Return; FunctionEnd"#,
        decorations.collect::<String>(),
        types.concat()
    );
    let mut buffers = [dwords(7..7 + 8 * 104), dwords([1; 4 * 104])];
    Kernel::new(&Module::from_spirv(&assemble(&text)).unwrap()).run(1, &mut buffers);
    let matrices = (1..104).flat_map(|index| [0, 4, 1, 5].map(|at| 7 + 8 * index + at));
    assert_eq!(to_dwords(&buffers[1]), Vec::from_iter([7, 1, 1, 1].into_iter().chain(matrices)));
}
