//! Shaders' resources: layouts, specialisation, and WGSL's safety.

use genlift::{Module, Options, Specialization};

use crate::assembler::assemble;
use crate::support::{Kernel, dwords, to_dwords, wgsl};

/// A Vulkan shader with one work-item in a group. `%out` is its first buffer, an array of `%u32`.
fn vulkan(decorations: &str, declarations: &str, body: &str) -> Module {
    let constants: String = (0..8).map(|n| format!("Constant %u32 %{n} {n};")).collect();
    let text = format!(
        r#"Capability Shader; MemoryModel 0 1; EntryPoint GLCompute %main "main"; ExecutionMode %main LocalSize 1 1 1
        Decorate %dwords ArrayStride 4; MemberDecorate %block 0 Offset 0; Decorate %out Binding 0; {decorations}
        TypeVoid %void; TypeFunction %signature %void; TypeInt %u32 32 0; TypeFloat %f32 32; {constants}
        TypeRuntimeArray %dwords %u32; TypeStruct %block %dwords; TypePointer %s_block StorageBuffer %block
        TypePointer %s_u32 StorageBuffer %u32; Variable %s_block %out StorageBuffer; {declarations}
        Function %void %main 0 %signature; Label %start; AccessChain %s_u32 %out0 %out %0 %0; {body}; Return; FunctionEnd"#
    );
    Module::from_spirv(&assemble(&text)).unwrap()
}

fn run(module: &Module, buffers: &[&[u32]]) -> Vec<Vec<u32>> {
    let mut buffers: Vec<_> = buffers.iter().map(|buffer| dwords(buffer.iter().copied())).collect();
    Kernel::new(module).run(1, &mut buffers);
    buffers.iter().map(|bytes| to_dwords(bytes)).collect()
}

#[test]
fn matrices_follow_their_stride_and_majorness() {
    // Two columns of three, at dword 1. Element (column 1, row 2) is read whole, by column and alone.
    for (layout, expected) in [("ColMajor", 1 + 5 + 2), ("RowMajor", 1 + 2 * 5 + 1)] {
        let decorations = format!(
            "MemberDecorate %holder 0 Offset 4; MemberDecorate %holder 0 MatrixStride 20; MemberDecorate %holder 0 {layout}; Decorate %in Binding 1"
        );
        let declarations = "TypeVector %column %f32 3; TypeMatrix %matrix %column 2; TypeStruct %holder %matrix
            TypePointer %u_holder Uniform %holder; TypePointer %u_column Uniform %column; TypePointer %u_f32 Uniform %f32; Variable %u_holder %in Uniform";
        let reads = [
            "Load %holder %all %in; CompositeExtract %f32 %x %all 0 1 2",
            "AccessChain %u_column %p %in %0 %one; Load %column %c %p; CompositeExtract %f32 %x %c 2",
            "AccessChain %u_f32 %p %in %0 %one %2; Load %f32 %x %p",
        ];
        for read in reads {
            let module = vulkan(
                &decorations,
                declarations,
                &format!("Load %u32 %one %out0; {read}; Bitcast %u32 %r %x; Store %out0 %r"),
            );
            assert_eq!(
                run(&module, &[&[1], &Vec::from_iter(0..16)])[0],
                [expected],
                "{layout}: {read}"
            );
        }
    }
}

#[test]
fn matrix_products() {
    let module = wgsl(
        "@group(0) @binding(0) var<storage, read_write> v: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let a = mat2x3f(f32(v[0]), 2, 3, 4, 5, 6);
            let product = transpose(a) * (a * 2.0);
            let row = vec3f(1, 10, 100) * a;
            v[0] = u32(product[0][0]); v[1] = u32(product[1][0]); v[2] = u32(row.x); v[3] = u32(row.y);
        }",
    );
    assert_eq!(run(&module, &[&[1, 0, 0, 0]])[0], [28, 64, 321, 654]);
}

#[test]
fn an_array_of_buffers_is_one_parameter_each() {
    let declarations = "TypeArray %blocks %block %3; TypePointer %s_blocks StorageBuffer %blocks; Variable %s_blocks %many StorageBuffer";
    let body = "Load %u32 %which %out0; AccessChain %s_block %chosen %many %which; ArrayLength %u32 %length %chosen 0
        AccessChain %s_u32 %p %chosen %0 %0; AtomicIAdd %u32 %old %p %1 %0 %length; AccessChain %s_u32 %q %many %0 %0 %0; Store %q %old";
    let after = run(
        &vulkan("Decorate %many Binding 4", declarations, body),
        &[&[2], &[10], &[20, 0], &[30, 0, 0]],
    );
    assert_eq!(after, [vec![2], vec![30], vec![20, 0], vec![33, 0, 0]]);
}

#[test]
fn views_of_one_binding_are_one_buffer_with_narrow_elements() {
    let decorations = "Decorate %bytes ArrayStride 1; MemberDecorate %narrow 0 Offset 0; MemberDecorate %narrow 1 Offset 2; Decorate %view Binding 0";
    let declarations = "TypeInt %u8 8 0; TypeInt %u16 16 0; TypeRuntimeArray %bytes %u8; TypeStruct %narrow %u16 %bytes
        TypePointer %s_narrow StorageBuffer %narrow; TypePointer %s_u8 StorageBuffer %u8; TypePointer %s_u16 StorageBuffer %u16; Variable %s_narrow %view StorageBuffer";
    let body = "Store %out0 %7; AccessChain %s_u16 %low %view %0; Load %u16 %x %low; UConvert %u8 %y %x; AccessChain %s_u8 %p %view %1 %3; Store %p %y";
    assert_eq!(run(&vulkan(decorations, declarations, body), &[&[0, !0]])[0], [7, 0xffff_07ff]);
}

#[test]
fn a_device_address_is_a_global_pointer() {
    let declarations = "TypeForwardPointer %link PhysicalStorageBuffer; TypeStruct %node %link %u32; TypePointer %link PhysicalStorageBuffer %node
        TypePointer %d_link PhysicalStorageBuffer %link; TypePointer %d_u32 PhysicalStorageBuffer %u32; TypePointer %s_link StorageBuffer %link
        TypeStruct %root %link; TypePointer %s_root StorageBuffer %root; Variable %s_root %view StorageBuffer";
    let body = "AccessChain %s_link %p %view %0; Load %link %first %p; AccessChain %d_link %q %first %0; Load %link %second %q 2 8
        AccessChain %d_u32 %field %second %1; Store %field %7 2 4";
    let kernel = Kernel::new(&vulkan("Decorate %view Binding 0", declarations, body));
    let mut device = genlift_emu::Device::default();
    let last = device.alloc(16).unwrap();
    let root = (0..2).fold(last, |next, _| device.upload(&next.address().to_le_bytes()).unwrap());
    let (program, grid) =
        (device.load(&kernel.zebin).unwrap(), genlift_emu::Grid::new([1; 3], [1; 3]));
    device.dispatch(&program, "main", grid, &[genlift_emu::Arg::Buffer(root)]).unwrap();
    assert_eq!(to_dwords(device.bytes(last).unwrap()), [0, 0, 7, 0]);
}

#[test]
fn specialisation_sizes_arrays_and_groups() {
    let decorations = "Name %n \"n\"; Decorate %n SpecId 5; Decorate %size BuiltIn WorkgroupSize";
    let declarations = "SpecConstant %u32 %n 2; SpecConstantOp %u32 %twice IMul %n %2; TypeVector %u32x3 %u32 3; SpecConstantComposite %u32x3 %size %n %1 %1
        TypeArray %row %u32 %twice; TypePointer %l_row Workgroup %row; TypePointer %l_u32 Workgroup %u32; Variable %l_row %tile Workgroup";
    let module = vulkan(
        decorations,
        declarations,
        "AccessChain %l_u32 %p %tile %0; Store %p %1; Store %out0 %twice",
    );
    for (constants, n) in [
        (Specialization::new(), 2),
        (Specialization::new().set(5, 8), 8),
        (Specialization::new().set("n", 3), 3),
        (Specialization::new().set("n", 3).set(6, 1), 3),
    ] {
        let interface = module.lower(None, &constants).unwrap().kernels.remove(0).interface;
        assert_eq!((interface.local_size, interface.local_bytes), (Some([n, 1, 1]), 8 * n));
        let mut buffers = [vec![0; 4]];
        Kernel::with(&module, Options::new(), &constants).run(n as usize, &mut buffers);
        assert_eq!(buffers[0], dwords([2 * n]));
    }
    let refusal = |constants| module.lower(None, &constants).map(drop).unwrap_err().to_string();
    assert!(
        refusal(Specialization::new().set(5, 1.5))
            .ends_with("constant 5 is a uint, and cannot be 1.5")
    );
    assert!(refusal(Specialization::new().set("m", 1)).ends_with("the module has `5`, `n`"));
}

#[test]
fn an_unused_buffer_keeps_its_place_when_overrides_are_set() {
    let module = wgsl(
        "@group(0) @binding(0) var<uniform> unused: u32; @group(1) @binding(0) var<storage, read_write> out: u32;
        override n = 4u; @compute @workgroup_size(1) fn main() { out = n; }",
    );
    assert_eq!(run(&module, &[&[1], &[2]]), [[1], [4]]);
}

#[test]
fn an_index_out_of_range_touches_nothing_else() {
    let module = wgsl(
        "struct Data { index: u32, fixed: array<u32, 2>, canary: u32, open: array<u32> }
        @group(0) @binding(0) var<storage, read_write> data: Data;
        @group(0) @binding(1) var<storage, read_write> seen: array<u32>;
        var<workgroup> before: u32; var<workgroup> tile: array<u32, 4>; var<workgroup> after: u32;
        struct Own { row: array<u32, 20>, canary: u32 }
        @compute @workgroup_size(1) fn main() {
            let i = data.index;
            var own: Own;
            seen[0] = before; tile[i] = 9; own.row[i] = 9; data.fixed[i] = 9; data.open[i] = 9;
            seen[1] = before + after + own.canary + tile[0] + own.row[0]; seen[2] = data.open[i + 1]; seen[3] = arrayLength(&data.open);
        }",
    );
    for index in [20, 0x3fff_fffc, 0x4000_0000, 0x8000_0000, u32::MAX - 1] {
        let after = run(&module, &[&[index, 1, 2, 3, 4, 5], &[7; 4]]);
        assert_eq!(after, [&[index, 1, 9, 3, 4, 5][..], &[0, 0, 0, 2]], "index {index:#x}");
    }
}

#[test]
fn division_by_zero_and_remainders_are_defined() {
    let module = wgsl(
        "@group(0) @binding(0) var<storage, read_write> v: array<u32>;
        @compute @workgroup_size(1) fn main() {
            let zero = v[0]; let least = i32(v[1]); let minus_one = i32(v[2]); let seven = f32(v[3]);
            v[0] = 7 / zero; v[1] = u32(least / minus_one); v[2] = 7 % zero; v[3] = u32((3 * seven) % seven + (-23 % seven) * -10);
        }",
    );
    assert_eq!(run(&module, &[&[0, 1 << 31, u32::MAX, 7]])[0], [7, 1 << 31, 0, 20]);
}

#[test]
fn workgroup_memory_starts_as_zero_and_floats_add_atomically() {
    let module = wgsl(
        "@group(0) @binding(0) var<storage, read_write> total: atomic<f32>; var<workgroup> tile: array<u32, 100>;
        @compute @workgroup_size(24) fn main(@builtin(local_invocation_index) i: u32) { atomicAdd(&total, f32(tile[99 - 4 * i] + i)); }",
    );
    let (mut kernel, mut buffers) = (Kernel::new(&module), [vec![0; 4]]);
    kernel.emulator = kernel.emulator.check_stored_values(true);
    kernel.run(48, &mut buffers);
    assert_eq!(buffers[0], 552f32.to_le_bytes());
}

/// Gives how many bytes of constant data the shader has, and `v` after `body` ran on 3, 99 and 0.
fn look_up(declaration: &str, body: &str) -> (usize, Vec<u32>) {
    let squares: String = (0..12u32).map(|n| format!("{}u, ", n * n)).collect();
    let module = wgsl(&format!(
        "@group(0) @binding(0) var<storage, read_write> v: array<u32>;
        {declaration} = array({squares});
        fn change(table: ptr<function, array<u32, 12>>) {{ (*table)[3] = 1; }}
        @compute @workgroup_size(1) fn main() {{ {body} }}"
    ));
    let data = module.lower(None, &Specialization::new()).unwrap().data.constant.len();
    (data, run(&module, &[&[3, 99, 0]]).remove(0))
}

#[test]
fn a_table_that_never_changes_is_constant_data_once() {
    for declaration in ["const table", "var<private> table"] {
        let body = "v[0] = table[v[0]]; v[1] = table[v[1]]; v[2] = table[5];";
        assert_eq!(look_up(declaration, body), (48, vec![9, 121, 25]), "{declaration}");
    }
}

#[test]
fn a_table_that_may_change_stays_a_variable() {
    for (declaration, body) in [
        ("var<private> table", "table[v[2] + 3] = 1; v[0] = table[v[0]];"),
        ("const table", "var own = table; own[3] = 1; v[0] = own[v[0]];"),
        ("const table", "var own = table; change(&own); v[0] = own[v[0]];"),
        ("const table", "var own = table; own = array<u32, 12>(); v[0] = own[v[0]] + 1;"),
    ] {
        assert_eq!(look_up(declaration, body), (0, vec![1, 99, 0]), "{body}");
    }
}
