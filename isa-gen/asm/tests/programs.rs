//! Whole programs, and messages against the descriptors that IGC uses for them.

use genlift_asm::message::{
    Cache, DataSize, FenceScope, Flush, Legacy, LegacyOp, Lsc, LscOp, Message, Sample, SampleOp,
    Surface,
};
use genlift_asm::{
    Descriptor, Error, Flag, Inst, Operand, Sfid, Target, Type, assemble, disassemble,
};

#[test]
fn branches_follow_compaction() {
    let copy = Inst::mov(16, Target::Dg2.grf(2, Type::F), Target::Dg2.grf(4, Type::F));
    let patched = Inst::mov(1, Target::Dg2.grf(2, Type::UD), Operand::ud(7)).uncompacted();
    let insts =
        [copy, patched, Inst::goto_back(16, 3, 0).predicated(Flag::F10, true), Inst::join(16, 4)];
    let (mut code, mut offsets) = (Vec::new(), Vec::new());
    assemble(Target::Dg2, &insts, &mut code, &mut offsets).unwrap();
    assert_eq!(offsets, [0, 8, 24, 40, 56]);
    assert_eq!(code[(offsets[1] + Inst::IMMEDIATE_OFFSET) as usize], 7);

    code.resize(192, 0);
    let expected = "\
L0:
        mov (16|M0) r2.0<1>:f r4.0<1;1,0>:f {Compacted}
        mov (1|M0) r2.0<1>:ud 0x7:ud
(~f1.0) goto.b (16|M0) L3 L0
L3:
        join (16|M0) L4
L4:
";
    assert_eq!(disassemble(Target::Dg2, &code).unwrap().to_string(), expected);
    assert!(matches!(disassemble(Target::Dg2, &code[..20]), Err(Error::Decode { offset: 8, .. })));
    let stray = assemble(Target::Dg2, &[Inst::jmpi(2)], &mut code, &mut offsets);
    assert!(matches!(stray, Err(Error::Encode { index: 0, .. })));
}

#[test]
fn descriptors_are_those_of_igc() {
    let bound =
        |op, cache| Message::Lsc(Lsc::buffer(op, DataSize::D32, Surface::Binding(1)).cached(cache));
    let cases = [
        (bound(LscOp::Load(1), Cache::Cached), 16, 0x6428_0500),
        (bound(LscOp::LoadBlock(2), Cache::Cached), 1, 0x6218_9500),
        (
            Message::Lsc(Lsc::global(LscOp::Store(1), DataSize::D32).cached(Cache::WriteBack)),
            16,
            0x080E_0584,
        ),
        (
            Message::Fence {
                unit: Sfid::Ugm,
                scope: FenceScope::Tile,
                flush: Flush::NoneKeepingScope,
            },
            1,
            0x0210_651F,
        ),
        (
            Message::Legacy(Legacy::new(LegacyOp::UnalignedBlockRead(4), Legacy::STATELESS)),
            8,
            0x0228_43FD,
        ),
        (Message::Legacy(Legacy::new(LegacyOp::Read(1), 1)), 16, 0x0420_5E01),
        (
            Message::Legacy(Legacy::new(LegacyOp::ScratchWrite { offset: 0, registers: 2 }, 0)),
            16,
            0x020F_1000,
        ),
        (Message::Legacy(Legacy::new(LegacyOp::Fence, Legacy::LOCAL)), 8, 0x0219_E0FE),
        (Message::Sample(Sample::new(SampleOp::SampleL, 0, 0, 3).split(4)), 16, 0x0484_2000),
        (Message::Barrier, 1, 0x0200_0004),
        (Message::EndOfThread, 8, 0x0200_0010),
    ];
    for (message, exec_size, desc) in cases {
        let send = message.encode(Target::Dg2, exec_size, true);
        assert_eq!(send.desc, Descriptor::Imm(desc), "{message}");
        assert_eq!(Message::decode(Target::Dg2, send, exec_size), Some(message));
    }
}
