//! What OpenCL kernels do with pointers, vectors, imports and `printf`.

use genlift::dialect::Kernel as Lowered;
use genlift::{Module, Specialization};
use genlift_emu::{Accelerator, Arg};

use crate::assembler::{assemble, elementwise, opencl, opencl_text};
use crate::support::{Float, Kernel, dwords, from_bytes, to_bytes, to_dwords};

fn lowered(module: &Module) -> Lowered {
    module.lower(None, &Specialization::new()).unwrap().kernels.remove(0)
}

/// Maps 0 to 15 through a kernel. Also returns its number of stack slots.
fn map(declarations: &str, body: &str) -> (Vec<u32>, usize) {
    let (module, mut buffers) =
        (elementwise(declarations, &["u32"; 2], body), [dwords(0..16), vec![0; 64]]);
    Kernel::new(&module).run(16, &mut buffers);
    (to_dwords(&buffers[1]), lowered(&module).body.func.sized_stack_slots.len())
}

fn each(expected: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..16).map(expected).collect()
}

/// `*p += 5`, as `clang -O0` has it: the parameter goes through a variable.
const BUMP: &str = "TypePointer %pp Function %p_u32; TypeFunction %bump_type %void %p_u32
    Function %void %bump 0 %bump_type; FunctionParameter %p_u32 %p; Label %b; Variable %pp %home Function; Store %home %p
    Load %p_u32 %q %home; Load %u32 %old %q; IAdd %u32 %new %old %5; Store %q %new; Return; FunctionEnd";

#[test]
fn a_pointer_held_in_a_variable_does_not_force_memory() {
    let body = "Variable %p_u32 %v Function; Store %v %x0; FunctionCall %void %c1 %bump %v; FunctionCall %void %c2 %bump %v; Load %u32 %r %v";
    assert_eq!(map(BUMP, body), (each(|x| x + 10), 0));
}

#[test]
fn a_pointer_that_may_be_either_of_two_forces_both() {
    let body = "Variable %p_u32 %u Function %0; Variable %p_u32 %v Function %1; Variable %pp %which Function; Store %which %u
        ULessThan %bool %small %x0 %4; BranchConditional %small %then %end; Label %then; Store %which %v; Branch %end
        Label %end; Load %p_u32 %picked %which; FunctionCall %void %call %bump %picked; Load %u32 %r %v";
    assert_eq!(map(BUMP, body), (each(|x| if x < 4 { 6 } else { 1 }), 2));
}

#[test]
fn a_promoted_variable_can_be_reached_as_other_types() {
    // The second byte is padding, which a union's other member would use.
    let declarations = "TypeStruct %s %u8 %u16 %u32; TypePointer %p_s Function %s; Constant %u32 %pattern 16909060";
    let body = "Variable %p_s %v Function; Bitcast %p_u32x2 %words %v; CompositeConstruct %u32x2 %both %pattern %x0; Store %words %both
        Bitcast %p_u8 %bytes %v; InBoundsPtrAccessChain %p_u8 %second %bytes %1; Bitcast %p_u32 %across %second; Load %u32 %r %across 2 1";
    assert_eq!(map(declarations, body), (each(|x| x << 24 | 0x01_0203), 0));
}

#[test]
fn a_computed_index_selects_among_few_elements_and_addresses_many() {
    for (length, slots) in [(4, 0), (16, 1)] {
        let declarations = format!(
            "TypeArray %row %u32 %{length}; TypePointer %p_row Function %row; ConstantNull %row %zeros"
        );
        let body = format!(
            "Variable %p_row %v Function %zeros; UMod %u32 %index %x0 %{length}; AccessChain %p_u32 %chosen %v %index
            Store %chosen %x0; AccessChain %p_u32 %third %v %2; Load %u32 %r %third"
        );
        assert_eq!(
            map(&declarations, &body),
            (each(|x| if x % length == 2 { x } else { 0 }), slots)
        );
    }
}

#[test]
fn a_by_value_parameter_is_a_copy() {
    let body = "Variable %p_u32 %v Function; Store %v %x0; FunctionCall %void %call %bump %v; Load %u32 %r %v";
    assert_eq!(map(&format!("Decorate %p FuncParamAttr ByVal; {BUMP}"), body).0, each(|x| x));
}

#[test]
fn an_irreducible_loop_keeps_a_block_that_a_constant_branch_skips() {
    let body = "IEqual %bool %never %0 %1; BranchConditional %never %left %right
        Label %left; Phi %u32 %l %x0 %start %m %right; IAdd %u32 %n %l %3; Branch %right
        Label %right; Phi %u32 %m %x0 %start %n %left; ULessThan %bool %more %m %10; BranchConditional %more %left %end
        Label %end; CopyObject %u32 %r %m";
    assert_eq!(map("", body).0, each(|x| (x..).step_by(3).find(|&m| m >= 10).unwrap()));
}

#[test]
fn a_dimension_out_of_range_has_size_1_and_id_0() {
    let declarations = "Decorate %sizes BuiltIn GlobalSize; Variable %input %sizes Input";
    let body = "Load %u64x3 %all %sizes; VectorExtractDynamic %u64 %size %all %x0; VectorExtractDynamic %u64 %at %xyz %x0
        CompositeExtract %u64 %fourth %all 3; IAdd %u64 %both %size %at; IAdd %u64 %sum %both %fourth; UConvert %u32 %r %sum";
    assert_eq!(map(declarations, body).0, each(|x| if x == 0 { 17 } else { 2 }));
}

#[test]
fn a_routine_on_a_wide_vector_is_one_copy_in_a_loop() {
    let module = opencl(
        "",
        &["f32x16", "u32x16"],
        "Load %f32x16 %x %e0; ExtInst %f32x16 %r %cl frexp %x %e1; Store %e0 %r",
    );
    let body = lowered(&module).body;
    let calls = body
        .func
        .layout
        .blocks()
        .flat_map(|block| body.func.layout.block_insts(block))
        .filter_map(|inst| body.intrinsic(inst));
    assert_eq!(
        calls.filter(|call| matches!(call, genlift::dialect::Intrinsic::Routine(_))).count(),
        1
    );
    let mut buffers = [dwords((1..=16).map(|n| (n as f32).to_bits())), vec![0; 64]];
    Kernel::new(&module).run(1, &mut buffers);
    assert_eq!(buffers[0], dwords((1..=16).map(|n| libm::frexpf(n as f32).0.to_bits())));
    assert_eq!(buffers[1], dwords((1..=16u32).map(|n| n.ilog2() + 1)));
}

#[test]
fn normalize_keeps_a_small_component_beside_a_large_one() {
    let body = "Load %f32x2 %x %e0; ExtInst %f32x2 %n %cl normalize %x; Store %e0 %n";
    let small = f64::from(1.234_567_8f32) * 2f64.powi(-80);
    let mut buffers = [to_bytes(4, [small, 2f64.powi(41)].map(|x| Float::F32.bits(x)))];
    Kernel::new(&opencl("", &["f32x2"], body)).run(1, &mut buffers);
    let got = from_bytes(4, &buffers[0])[0];
    assert!(got.abs_diff(Float::F32.bits(small * 2f64.powi(-41))) <= 2, "{got:#x}");
}

#[test]
fn length_and_normalize_survive_the_ends_of_the_range() {
    for (float, scales) in [
        (Float::F32, [1.0, 2f64.powi(120), 2f64.powi(-140)]),
        (Float::F64, [1.0, 2f64.powi(1000), 2f64.powi(-1000)]),
    ] {
        let (ty, size) = (float.name(), float.size());
        let body = format!(
            "Load %{ty}x2 %x %e0; ExtInst %{ty}x2 %n %cl normalize %x; ExtInst %{ty} %l %cl length %x; Store %e0 %n; Store %e1 %l"
        );
        let inputs = scales
            .iter()
            .flat_map(|scale| [3.0 * scale, -4.0 * scale])
            .chain([f64::NEG_INFINITY, 1.0]);
        let mut buffers = [to_bytes(size, inputs.map(|x| float.bits(x))), vec![0; 4 * size]];
        Kernel::new(&opencl("", &[&format!("{ty}x2"), ty], &body)).run(4, &mut buffers);
        let expected = [0.6, -0.8, 0.6, -0.8, 0.6, -0.8, -1.0, 0.0]
            .into_iter()
            .chain(scales.map(|scale| 5.0 * scale))
            .chain([f64::INFINITY]);
        for (got, want) in from_bytes(size, &buffers.concat()).into_iter().zip(expected) {
            assert!(
                got.abs_diff(float.bits(want)) <= 2,
                "{ty}: {} is not {want}",
                float.value(got)
            );
        }
    }
}

#[test]
fn an_async_copy_gathers_with_a_stride() {
    let declarations = "TypeEvent %event; ConstantNull %event %none; TypeArray %row %u32 %5; TypePointer %l_row Workgroup %row
        TypePointer %l_u32 Workgroup %u32; Variable %l_row %tile Workgroup; TypePointer %p_event Function %event";
    let body = "Variable %p_event %events Function; AccessChain %l_u32 %first %tile %0
        GroupAsyncCopy %event %done %2 %first %a0 %5 %3 %none; Store %events %done; GroupWaitEvents %2 %1 %events
        UMod %u32 %index %x0 %5; AccessChain %l_u32 %chosen %tile %index; Load %u32 %r %chosen";
    assert_eq!(map(declarations, body).0, each(|x| x % 5 * 3));
}

/// Declares `%NAME`, a pointer to a string in constant memory.
fn string(name: &str, text: &str) -> String {
    let bytes = text.bytes().chain([0]);
    let constants: String = bytes
        .clone()
        .enumerate()
        .map(|(n, byte)| format!("Constant %u8 %{name}_{n} {byte};"))
        .collect();
    let parts: String = (0..bytes.count()).map(|n| format!(" %{name}_{n}")).collect();
    format!(
        "{constants} Constant %u32 %{name}_length {}; TypeArray %{name}_type %u8 %{name}_length
        ConstantComposite %{name}_type %{name}_text {parts}; TypePointer %{name}_pointer UniformConstant %{name}_type
        Variable %{name}_pointer %{name} UniformConstant %{name}_text;",
        text.len() + 1
    )
}

#[test]
fn printf_writes_what_the_driver_reads() {
    let declarations = string("format", "%s %d %v3hhu %.1f %lu\n")
        + &string("word", "item")
        + "Constant %f32 %half 0.5";
    let body = "Load %u32 %x %e0; UConvert %u8 %byte %x; CompositeConstruct %u8x3 %bytes %byte %byte %byte; FConvert %f64 %wide %half
        ExtInst %u32 %status %cl printf %format %word %x %bytes %wide %id; Store %e0 %status";
    let mut buffers = [dwords([7, 300])];
    let printed =
        Kernel::new(&opencl(&declarations, &["u32"], body)).run_with(2, &mut buffers, &[]);
    assert_eq!(
        (printed.as_str(), &buffers[0]),
        ("item 7 7,7,7 0.5 0\nitem 300 44,44,44 0.5 1\n", &dwords([0, 0]))
    );
}

#[test]
fn motion_estimation_imports_read_the_accelerator_and_carry_handles_round_a_loop() {
    let import = |id, name, result, param: &str| {
        let param = if param.is_empty() {
            String::new()
        } else {
            format!("FunctionParameter {param} %{id}_arg")
        };
        format!(
            "Decorate %{id} LinkageAttributes \"__builtin_IB_vme_{name}\" Import; Function {result} %{id} 0 %signature; {param}; FunctionEnd;"
        )
    };
    let declarations = String::from(
        "TypeSampler %sampler; TypeOpaque %payload \"payload\"; TypePointer %handle Function %payload;",
    ) + &import("mode", "subpixel_mode", "%u32", "")
        + &import("wrap", "helper_get_as_payload", "%handle", "%u32")
        + &import("unwrap", "helper_get_handle_payload", "%u32", "%handle");
    // The result is the handle from the turn before last.
    let body = "FunctionCall %u32 %m %mode; FunctionCall %handle %h0 %wrap %m; Branch %loop
        Label %loop; Phi %handle %newer %h0 %start %h1 %loop; Phi %handle %older %h0 %start %newer %loop
        FunctionCall %u32 %n %unwrap %newer; IAdd %u32 %next %n %1; FunctionCall %handle %h1 %wrap %next
        ULessThan %bool %more %next %9; BranchConditional %more %loop %end
        Label %end; FunctionCall %u32 %r %unwrap %older; Store %e0 %r";
    let text = opencl_text(&declarations, &["u32"], body)
        .replace("Label %start", "FunctionParameter %sampler %accelerator; Label %start");
    let kernel = Kernel::new(&Module::from_spirv(&assemble(&text)).unwrap());
    for (subpixel_mode, expected) in [(2, 7), (20, 20)] {
        let mut buffers = [vec![0; 4]];
        kernel.run_with(
            1,
            &mut buffers,
            &[Arg::Accelerator(Accelerator { subpixel_mode, ..Accelerator::default() })],
        );
        assert_eq!(buffers[0], dwords([expected]));
    }
}

#[test]
fn wide_atomic_loads_and_stores_are_not_split() {
    let module = opencl("", &["u64"; 2], "AtomicLoad %u64 %x %e0 %1 %0; AtomicStore %e1 %1 %0 %x");
    assert!(
        lowered(&module)
            .body
            .intrinsics
            .iter()
            .all(|call| matches!(call, genlift::dialect::Intrinsic::Atomic(..)))
    );
    let mut buffers = [dwords([1, 2]), dwords([7, 7])];
    Kernel::new(&module).run(1, &mut buffers);
    assert_eq!(buffers, [dwords([1, 2]), dwords([1, 2])]);
}

#[test]
fn a_choice_by_masks_is_a_select_only_if_they_are_each_others_inverse() {
    let declarations = "Constant %u32 %ones -1; Constant %u32 %most -2";
    // As clang has `x < 5 ? (float)x : -(float)x`, were `x` a vector.
    let body = |set: &str, flipped: &str| {
        format!(
            "ULessThan %bool %small %x0 %5; Select %u32 %wide %small {set} %0
            SLessThan %bool %sign %wide %0; Select %u32 %mask %sign {set} %0
            ConvertUToF %f32 %yes %x0; FNegate %f32 %no %yes; Bitcast %u32 %y %yes; Bitcast %u32 %n %no
            BitwiseXor %u32 %inverse %mask {flipped}; BitwiseAnd %u32 %left %n %inverse
            BitwiseAnd %u32 %right %y %mask; BitwiseOr %u32 %r %left %right"
        )
    };
    let (ones, most) = (("%ones", u32::MAX), ("%most", u32::MAX - 1));
    for (set, flipped) in [(ones, ones), (most, ones), (ones, most), (ones, ("%1", 1))] {
        let expected = |x: u32| {
            let mask = if x < 5 { set.1 } else { 0 };
            (-(x as f32)).to_bits() & (mask ^ flipped.1) | (x as f32).to_bits() & mask
        };
        let body = body(set.0, flipped.0);
        assert_eq!(map(declarations, &body).0, each(expected));
        let clif = lowered(&elementwise(declarations, &["u32"; 2], &body)).body.func.to_string();
        assert_eq!(clif.contains("bor"), (set, flipped) != (ones, ones), "{clif}");
    }
}

#[test]
fn a_built_in_that_is_stored_to_goes_to_memory() {
    let body = "ULessThan %bool %small %x0 %4; BranchConditional %small %then %end
        Label %then; CompositeInsert %u64x3 %moved %id %xyz 1; Store %ids %moved; Branch %end
        Label %end; Load %u64x3 %now %ids; CompositeExtract %u64 %y %now 1; UConvert %u32 %r %y";
    assert_eq!(map("", body), (each(|x| if x < 4 { x } else { 0 }), 1));
}
