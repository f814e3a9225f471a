//! Each rule of the validator refuses an instruction that breaks it.

use genlift_asm::message::{AtomicOp, DataSize, Lsc, LscOp, Message, Sample, SampleOp, Surface};
use genlift_asm::{
    Alu, Cond, Flag, Inst, MathFn, Operand, Region, Swsb, Target, Token, Type, WaitPipe,
};

fn r(number: u8, ty: Type) -> Operand {
    Target::Dg2.grf(number, ty)
}

fn send(exec_size: u8, message: Message, dst: Option<u8>, src0: u8, src1: Option<u8>) -> Inst {
    Inst::send(Target::Dg2, exec_size, message, dst, src0, src1)
        .with_swsb(Swsb::token(Token::Set(0)))
}

#[test]
fn broken_rules_are_named() {
    use Type::*;
    let store = Message::Lsc(Lsc::global(LscOp::Store(1), DataSize::D32));
    let lsc = |op, data| Message::Lsc(Lsc::local(op, data));
    let cases = [
        (Inst::mov(8, r(2, Q), r(4, Q)), "no 64-bit"),
        (Inst::mov(32, r(2, D), r(8, D)), "more than two registers"),
        (Inst::mov(16, r(127, D), r(8, D)), "past the end"),
        (Inst::mov(16, r(2, D), r(8, D).with_region(Region::new(16, 16, 1))), "a row cannot cross"),
        (
            Inst::mov(4, r(2, D), r(8, D).with_region(Region::new(8, 8, 1))),
            "wider than the execution",
        ),
        (Inst::mov(8, r(2, W), r(4, D)), "strided to it"),
        (Inst::mov(8, r(2, W).at(1).stride(2), r(4, D)), "aligned to it"),
        (Inst::mov(8, r(2, HF), r(4, D)), "dword-strided"),
        (Inst::mov(8, r(2, F), r(4, F).stride(2)), "its stride and offset"),
        (Inst::mov(8, r(2, F), Operand::per_lane_indirect(0, 0, F)), "address for each lane"),
        (Inst::mov(16, r(2, D), r(2, D).scalar()), "first half"),
        (Inst::mov(8, r(2, W).at(1), Operand::imm(0, V)), "vector immediate"),
        (Inst::mov(16, r(2, D), r(4, D)).at_lane(8), "multiple of the execution size"),
        (
            Inst::mov(16, r(2, D), r(4, D)).at_lane(16).predicated(Flag::F01, false),
            "first half of a flag",
        ),
        (Inst::binary(Alu::Mul, 8, r(2, D), r(3, D), r(4, D)), "at most a word"),
        (
            Inst::binary(Alu::Add, 8, r(2, D), r(3, D), r(4, B)),
            "only the first source can be bytes",
        ),
        (Inst::binary(Alu::Add, 8, r(2, F), r(3, F), r(4, D)), "mix floats and integers"),
        (Inst::binary(Alu::Add, 8, r(2, D), Operand::d(1), r(4, D)), "only the last"),
        (
            Inst::binary(Alu::Addc, 16, r(2, UD), r(4, UD), r(6, UD)).writing_acc(),
            "only a register",
        ),
        (Inst::binary(Alu::Sel, 8, r(2, D), r(3, D), r(4, D)), "sel needs"),
        (Inst::binary(Alu::And, 8, r(2, D), r(3, D).absolute(), r(4, D)), "logic takes no abs"),
        (Inst::ternary(Alu::Mad, 8, r(2, F), [r(3, F), r(4, F), Operand::f(1.0)]), "16-bit"),
        (
            Inst::bfn(1, 8, r(2, UD), [r(3, UD); 3]).with_cond(Cond::Ne, Flag::F00),
            "bfn can only test",
        ),
        (Inst::math(MathFn::Inv, 8, r(2, F), r(3, F)), "must take a token"),
        (Inst::wait(Swsb::distance(WaitPipe::Int, 1).and(Token::Dst(1))), "scoreboard annotation"),
        (Inst::wait(Swsb::distance(WaitPipe::Int, 8)), "scoreboard annotation"),
        (send(8, Message::EndOfThread, None, 5, None), "last 16"),
        (send(16, store, None, 2, Some(5)), "must not overlap"),
        (send(16, store, None, 2, None), "needs a register"),
        (send(8, lsc(LscOp::LoadBlock(8), DataSize::D32), Some(3), 2, None), "SIMD1"),
        (send(8, lsc(LscOp::Load(2), DataSize::D8), Some(3), 2, None), "cannot be vectors"),
        (
            send(8, lsc(LscOp::Atomic(AtomicOp::FAdd), DataSize::D32), None, 2, Some(3)),
            "global memory",
        ),
        (
            send(
                16,
                Message::Lsc(Lsc::typed(LscOp::LoadChannels(1), Surface::Binding(0), 2)),
                Some(9),
                2,
                None,
            ),
            "SIMD8",
        ),
        (
            send(16, Message::Sample(Sample::new(SampleOp::SampleD, 0, 0, 3)), Some(20), 2, None),
            "gradient",
        ),
    ];
    for (inst, expected) in cases {
        let text = inst.display(Target::Dg2);
        let verdict = inst.validate(Target::Dg2).map_err(|rule| rule.to_string());
        assert!(verdict.as_ref().is_err_and(|rule| rule.contains(expected)), "{text}: {verdict:?}");
    }
}

#[test]
fn rules_follow_the_target() {
    let strided = Inst::mov(8, r(2, Type::F), r(4, Type::F).stride(2));
    let add3 = Inst::ternary(Alu::Add3, 8, r(2, Type::D), [r(3, Type::D); 3]);
    for (inst, on_dg2) in [(strided, false), (add3, true)] {
        assert_eq!(inst.validate(Target::Dg2).is_ok(), on_dg2);
        assert_eq!(inst.validate(Target::Tgl).is_ok(), !on_dg2);
    }
}

#[test]
fn each_later_workaround_binds_only_its_targets() {
    use {Target::*, Type::*};
    type Sequence = fn(Target) -> Vec<Inst>;
    let stale: Sequence = |it| {
        let factor = it.grf(6, UW);
        [Alu::Add, Alu::Mul]
            .map(|op| Inst::binary(op, 16, it.grf(2, D), it.grf(4, D), factor))
            .into()
    };
    let packed: Sequence = |it| {
        let later = it.grf(6, W).offset(4).stride(2);
        vec![Inst::binary(Alu::Add, 8, it.grf(2, W), it.grf(4, W), later)]
    };
    let overlapping: Sequence = |it| {
        let load = Message::Lsc(Lsc::local(LscOp::Load(1), DataSize::D32));
        vec![Inst::send(it, 16, load, Some(2), 2, None).with_swsb(Swsb::token(Token::Set(0)))]
    };
    let indirect: Sequence = |it| vec![Inst::mov(1, it.grf(2, D), Operand::indirect(0, 0, D)); 2];
    let cases: [(Sequence, &str, &[Target]); 4] = [
        (stale, "18035690555", &[Bmg, Lnl, Ptl]),
        (packed, "words are packed only", &[Bmg, Lnl, Ptl]),
        (overlapping, "must not overlap its payload", &[Mtl, ArlH]),
        (indirect, "16012061344", &[Dg2]),
    ];
    for (sequence, rule, bound) in cases {
        for target in [Dg2, Mtl, ArlH, Bmg, Lnl, Ptl] {
            match target.mode().validate_strictly(&sequence(target)) {
                Ok(()) => assert!(!bound.contains(&target), "{target:?} takes `{rule}`"),
                Err(broken) => assert!(
                    bound.contains(&target) && broken.to_string().contains(rule),
                    "{target:?}: {broken}"
                ),
            }
        }
    }
}
