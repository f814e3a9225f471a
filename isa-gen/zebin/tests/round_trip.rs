//! What is written is read back, and damage is an error.

use genlift_zebin::*;

fn program() -> Zebin {
    let mut kernel = Kernel::new("blur", 16, vec![0; 192]);
    kernel.code_size = 48;
    kernel.source_hash = Some(u64::MAX - 1);
    kernel.env.barrier_count = 1;
    kernel.env.required_work_group_size = Some([8, 4, 1]);
    kernel.env.has_global_atomics = true;
    kernel.local_ids = Some(LocalIds { size: 96, packed: false });
    let (addressing, access) = (Addressing::Stateful, AccessType::ReadOnly);
    kernel.push_payload(0, 12, Payload::Implicit(Implicit::GlobalIdOffset));
    kernel.push_payload(
        0,
        0,
        Payload::Pointer { arg: 0, addressing, space: AddressSpace::Constant, access },
    );
    kernel.push_payload(16, 8, Payload::Property { arg: 0, property: ArgProperty::BufferAddress });
    kernel.push_payload(24, 4, Payload::LocalPointer { arg: 1, alignment: 8 });
    kernel.push_payload(28, 4, Payload::ByValue { arg: 2, source_offset: 4 });
    kernel.push_payload(0, 0, Payload::Image { arg: 3, addressing, ty: ImageType::Cube, access });
    kernel.push_payload(
        0,
        0,
        Payload::Sampler { arg: 4, addressing, ty: SamplerType::Vme, index: 1 },
    );
    kernel.push_payload(
        32,
        4,
        Payload::Property { arg: 4, property: ArgProperty::VmeSubpixelMode },
    );
    kernel.binding_table =
        vec![BindingTableEntry { bti: 0, arg: 0 }, BindingTableEntry { bti: 1, arg: 3 }];
    let (allocation, usage) = (AllocationType::Scratch, MemoryUsage::SpillFill);
    kernel.memory_buffers.push(MemoryBuffer {
        allocation,
        usage,
        size: 1024,
        slot: 0,
        is_simt_thread: false,
    });
    let (address, filter) = (AddressMode::Mirror, FilterMode::Linear);
    kernel.inline_samplers.push(InlineSampler { index: 0, address, filter, normalized: true });
    kernel.args.push(ArgInfo::new(0, "taps", "float*", 8));
    for (offset, kind) in [(12, RelocationKind::Low32), (28, RelocationKind::High32)] {
        kernel.relocations.push(Relocation {
            offset,
            kind,
            target: RelocationTarget::Data(Segment::Strings, 2),
        });
    }

    let mut program = Zebin::new(Product::DG2);
    program.kernels = vec![kernel, Kernel::new("second", 8, vec![1; 64])];
    program.constants.bytes = vec![7; 12];
    program.globals.bytes = vec![0; 16];
    let target = RelocationTarget::Data(Segment::Constants, 4);
    program.globals.relocations.push(Relocation {
        offset: 8,
        kind: RelocationKind::Address64,
        target,
    });
    program.strings.bytes = b"a\0%d\0".to_vec();
    program.symbols.push(Symbol {
        name: "table".into(),
        segment: Segment::Constants,
        offset: 0,
        size: 12,
    });
    program
}

#[test]
fn every_feature_survives() {
    let program = program();
    assert_eq!(Zebin::parse(&program.to_bytes().unwrap()).unwrap(), program);
    assert_eq!((program.kernels[0].arg_count(), program.kernels[0].cross_thread_size()), (5, 64));
}

#[test]
fn names_stay_text() {
    let mut program = program();
    for name in ["null", "true", "12", "a: b", "it's", "# x", "[x", "größe", " x ", "*a", "~"] {
        program.kernels[0].name = name.into();
        program.kernels[0].args[0].name = format!("{name}\n  - \"\\\u{2028}");
        program.kernels[0].args[0].type_name = format!("{name};4");
        assert_eq!(Zebin::parse(&program.to_bytes().unwrap()).unwrap(), program);
    }
}

#[test]
fn a_kernel_name_that_the_drivers_would_misread_is_refused() {
    let mut program = program();
    for name in ["", "a\nb", "a\"b", "a\\"] {
        program.kernels[0].name = name.into();
        assert!(program.to_bytes().unwrap_err().to_string().contains("kernel name"), "{name:?}");
    }
}

#[test]
fn truncation_is_an_error_and_no_changed_byte_panics() {
    let mut bytes = program().to_bytes().unwrap();
    for position in 0..bytes.len() {
        assert!(Zebin::parse(&bytes[..position]).is_err());
        bytes[position] ^= 0xff;
        _ = Zebin::parse(&bytes);
        bytes[position] ^= 0xff;
    }
}
