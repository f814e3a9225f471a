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
