//! Large arrays and structures as values: right whatever is written meanwhile, and small as code.

use genlift::runtime::{Device, Grid};
use genlift::{Module, Options, Specialization};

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

const EITHER: &str =
    "fn either(n: u32) -> Row { if n == 5u { return a; } if n == 6u { return b; } return Row(); }
    fn outer(n: u32) -> Row { if n == 4u { return b; } return either(n); }";

#[test]
fn several_returns_copy_in_loops() {
    check_small(EITHER, "b[0] = either(i)[i];", |a, b| b[0] = a[5]);
    check_small(EITHER, "a = either(i + 1u);", |a, b| a.clone_from(b));
    check_small(EITHER, "a = either(i + 2u);", |a, _| a.fill(0));
    check_small(EITHER, "let t = either(i); a[i] = 0u; b[0] = t[i];", |a, b| {
        (b[0], a[5]) = (a[5], 0);
    });
    let trips = "for (var j = i; j < i + 3u; j++) { let t = either(j); a[j] = t[j + 9u]; }";
    check_small(EITHER, trips, |a, b| (a[5], a[6], a[7]) = (a[14], b[15], 0));
}

#[test]
fn joins_that_follow_each_other_share_a_slot() {
    let calls = "a[0] = either(i)[i]; a[1] = either(i + 1u)[i]; a[2] = either(i + 2u)[i];";
    let bytes = check(EITHER, calls, |a, b| (a[0], a[1], a[2]) = (a[5], b[5], 0));
    assert!(bytes < 3 * LOOP_BYTES, "{bytes} bytes");
    // The next trip reads `s` again, after the other call.
    let trips = "let s = either(i);
        for (var j = 0u; j < i; j++) { let x = s[j + 9u]; a[j] = x + either(i + 1u)[j]; }";
    check(EITHER, trips, |a, b| (0..5).for_each(|j| a[j] = a[j + 9] + b[j]));
}

/// A slot for each size would not fit in SIMD16, and a slot for each call is past the front end's limit.
#[test]
fn many_joins_of_two_sizes_take_the_room_of_one() {
    let module = wgsl(&format!(
        "alias Long = array<u32, 2700>; alias Short = array<u32, 2600>;
        @group(0) @binding(0) var<storage, read_write> longs: array<Long, 3>;
        @group(0) @binding(1) var<storage, read_write> shorts: array<Short, 3>;
        fn pick_long(n: u32) -> Long {{ if n == 1u {{ return longs[1]; }} return longs[0]; }}
        fn pick_short(n: u32) -> Short {{ if n == 1u {{ return shorts[1]; }} return shorts[0]; }}
        @compute @workgroup_size(1) fn main() {{ if longs[0][0] == 9u {{ {} }}
            shorts[2] = pick_short(longs[0][1]); longs[2] = pick_long(shorts[0][0]); }}",
        "shorts[2] = pick_short(longs[0][1]);".repeat(110)
    ));
    let options = Options::new().simd(16).verify(true);
    let mut buffers = [dwords(0..3 * 2700), dwords(0..3 * 2600)];
    Kernel::with(&module, options, &Specialization::new()).run(1, &mut buffers);
    assert!(to_dwords(&buffers[0]).into_iter().eq((0..2 * 2700).chain(0..2700)));
    assert!(to_dwords(&buffers[1]).into_iter().eq((0..2 * 2600).chain(2600..2 * 2600)));
}

#[test]
fn a_small_variable_that_is_indexed_gets_a_join_in_a_loop() {
    let pick = "alias Short = array<u32, 1000>; var<workgroup> rows: array<Short, 2>;
        fn pick(n: u32) -> Short { if n == 5u { return rows[0]; } return rows[1]; }";
    let body = "rows[0][6] = 9u; var t = pick(i); t[i] = 1u; b[0] = t[i + 1u] + t[a[0] - 995u];";
    check_small(pick, body, |_, b| b[0] = 10);
}

#[test]
fn a_small_part_of_a_join_is_not_copied_with_the_rest() {
    let joins =
        "struct Pair { few: array<u32, 80>, row: Row } var<workgroup> pairs: array<Pair, 2>;
        fn pair(n: u32) -> Pair { if n == 5u { return pairs[0]; } return pairs[1]; }";
    let body = "pairs[0].few[5] = 4u; b[0] = pair(i).few[i];";
    check(joins, body, |_, b| b[0] = 4);
    let kernel = Kernel::new(&shader(joins, body));
    let scratch: u32 = kernel.zebin.kernels[0].memory_buffers.iter().map(|it| it.size).sum();
    assert!(scratch < 8 * 4 * LEN, "{scratch} bytes hold a row for each lane");
}

/// Any copy, even in a loop, takes more.
const PICK_BYTES: usize = 1000;

#[test]
fn a_constant_picks_from_several_returns_without_a_copy() {
    for body in ["b[0] = either(i)[7];", "b[0] = outer(i)[7];"] {
        let bytes = check(EITHER, body, |a, b| b[0] = a[7]);
        assert!(bytes < PICK_BYTES, "{bytes} bytes for {body}");
    }
}

#[test]
fn results_that_are_live_together_stay_apart() {
    let len: u32 = 300;
    let module = wgsl(&format!(
        "alias Row = array<u32, {len}>;
            @group(0) @binding(0) var<storage, read_write> rows: array<Row, 3>;
            fn pick(n: u32) -> Row {{ if n % 2u == 0u {{ return rows[0]; }} return rows[1]; }}
            fn wrap(n: u32) -> Row {{ return pick(n); }}
            @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {{
                let s = wrap(i); let t = wrap(i + 1u); let u = pick(i / 2u);
                rows[2][i] = s[i] + 3u * t[i + 1u] + 7u * u[i + 2u]; }}"
    ));
    let mut buffers = [dwords(0..3 * len)];
    Kernel::new(&module).run(8, &mut buffers);
    let pick = |n: u32, at: u32| n % 2 * len + at;
    let sums = (0..8).map(|i| pick(i, i) + 3 * pick(i + 1, i + 1) + 7 * pick(i / 2, i + 2));
    assert_eq!(to_dwords(&buffers[0])[2 * len as usize..][..8], Vec::from_iter(sums));
}

/// `%data` has two rows, which `%first` and `%second` hold, and a third for the results. After `body`,
/// each lane picks its own element of the value `indexed`.
fn with_phis(len: u32, body: &str, indexed: &str) -> (Vec<u32>, usize) {
    let text = format!(
        r#"Capability Shader; MemoryModel 0 1; EntryPoint GLCompute %main "main" %id; ExecutionMode %main LocalSize 8 1 1
        Decorate %row ArrayStride 4; Decorate %rows ArrayStride {}; MemberDecorate %block 0 Offset 0; Decorate %data Binding 0; Decorate %id BuiltIn 29
        TypeVoid %void; TypeFunction %signature %void; TypeInt %u32 32 0; TypeBool %bool; Constant %u32 %len {len}
        Constant %u32 %0 0; Constant %u32 %1 1; Constant %u32 %2 2; Constant %u32 %3 3
        TypeArray %row %u32 %len; TypeArray %rows %row %3; TypeStruct %block %rows; ConstantNull %row %zeros
        TypePointer %to_block StorageBuffer %block; TypePointer %to_row StorageBuffer %row; TypePointer %to_word StorageBuffer %u32
        TypePointer %to_own Function %row; TypePointer %to_cell Function %u32; TypePointer %to_id Input %u32
        Variable %to_block %data StorageBuffer; Variable %to_id %id Input
        Function %void %main 0 %signature; Label %start; Variable %to_own %own Function; Load %u32 %lane %id
        AccessChain %to_row %at_first %data %0 %0; Load %row %first %at_first; AccessChain %to_row %at_second %data %0 %1; Load %row %second %at_second
        {body}; Store %own {indexed}; AccessChain %to_cell %cell %own %lane; Load %u32 %picked %cell
        AccessChain %to_word %out %data %0 %2 %lane; Store %out %picked; Return; FunctionEnd"#,
        4 * len
    );
    let kernel = Kernel::new(&Module::from_spirv(&assemble(&text)).unwrap());
    let mut buffers = [dwords(1..=3 * len)];
    kernel.run(8, &mut buffers);
    (to_dwords(&buffers[0])[2 * len as usize..][..8].to_vec(), kernel.zebin.kernels[0].code.len())
}

#[test]
fn a_phi_copies_in_loops() {
    let (picked, bytes) = with_phis(
        LEN,
        "ULessThan %bool %low %lane %3; BranchConditional %low %join %arm
        Label %arm; IEqual %bool %is_3 %lane %3; BranchConditional %is_3 %join %last; Label %last; Branch %join
        Label %join; Phi %row %chosen %first %start %zeros %arm %second %last",
        "%chosen",
    );
    assert_eq!(picked, [1, 2, 3, 0, LEN + 5, LEN + 6, LEN + 7, LEN + 8]);
    assert!(bytes < LOOP_BYTES, "{bytes} bytes");
}

/// Each lane leaves after its own number of trips, with what the trip before had chosen.
#[test]
fn a_loop_carries_a_joined_value_past_the_next_join() {
    let (picked, _) = with_phis(
        300,
        "Branch %head; Label %head; Phi %u32 %trip %0 %start %next %join; Phi %row %earlier %zeros %start %chosen %join
        BitwiseAnd %u32 %bit %trip %1; IEqual %bool %is_even %bit %0; BranchConditional %is_even %join %arm; Label %arm; Branch %join
        Label %join; Phi %row %chosen %first %head %second %arm; AccessChain %to_row %at_third %data %0 %2; Store %at_third %chosen
        IAdd %u32 %next %trip %1; ULessThan %bool %more %trip %lane; BranchConditional %more %head %end
        Label %end",
        "%earlier",
    );
    assert_eq!(picked, [0, 2, 303, 4, 305, 6, 307, 8]);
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
