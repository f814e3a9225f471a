//! The scoreboard.

use genlift_asm::MathFn;
use genlift_emu::Rule;

use super::*;

fn outcome(body: &[Inst]) -> Result<(), Rule> {
    let body = [&serialized(&[Inst::mov(8, d(OUT), d(LANE))]), body].concat();
    launch(&body, 1, Options::new()).map(drop).map_err(|fault| fault.rule)
}

#[test]
fn each_hazard_needs_its_own_wait() {
    let (int, float) = (Inst::mov(8, d(20), d(LANE)), Inst::mov(8, f(20), f(LANE)));
    let load = send(8, buffer(LscOp::Load(1)), Some(20), OFFSET, None);
    let math = Inst::math(MathFn::Inv, 8, f(20), f(LANE)).with_swsb(Swsb::token(Token::Set(0)));
    let read = Inst::mov(8, d(21), d(20));
    let control =
        Inst::binary(Alu::Or, 1, Operand::control(), Operand::control(), Operand::uw(0x80));
    let [in_int, in_float] = [WaitPipe::Int, WaitPipe::Float].map(|pipe| Swsb::distance(pipe, 1));
    let [result, sources] = [Token::Dst(0), Token::Src(0)].map(Swsb::token);
    // The earlier instruction, the later, a wait that suffices and one that does not.
    let cases = [
        (int, read, in_int, in_float),
        (int, read, in_int, Swsb::distance(WaitPipe::Int, 2)),
        (float, read, in_float, Swsb::distance(WaitPipe::Implied, 1)),
        (float, int, in_float, in_int),
        (read, float, in_int, in_float),
        (load, read, result, sources),
        (load, int, result, Swsb::token(Token::Dst(1))),
        (load, Inst::binary(Alu::Shl, 8, d(OFFSET), d(LANE), Operand::w(2)), sources, in_int),
        (math, read, result, in_float),
        (
            Inst::mov(8, Operand::acc(Type::F), f(LANE)),
            Inst::mov(8, d(21), Operand::acc(Type::D)),
            in_float,
            in_int,
        ),
        (control, int, in_int, in_float),
    ];
    for (earlier, later, enough, too_little) in cases {
        let text = format!("{} then {}", earlier.display(Target::Dg2), later.display(Target::Dg2));
        assert_eq!(outcome(&[earlier, later.with_swsb(enough)]), Ok(()), "{text}");
        for swsb in [too_little, Swsb::NONE] {
            assert!(
                matches!(outcome(&[earlier, later.with_swsb(swsb)]), Err(Rule::MissingWait(_))),
                "{text} {swsb}"
            );
        }
    }
}

#[test]
fn a_pipe_is_ten_deep() {
    let after = |count| {
        let others = vec![Inst::mov(8, d(30), d(LANE)); count];
        outcome(
            &[&[Inst::mov(8, d(20), d(LANE))], &others[..], &[Inst::mov(8, d(21), d(20))]].concat(),
        )
    };
    assert!(matches!(after(9), Err(Rule::MissingWait(_))));
    assert_eq!(after(10), Ok(()));
}

#[test]
fn indirect_operands_are_tracked() {
    let point = Inst::mov(1, Operand::address(Type::UW), Operand::uw(20 * 32));
    let body = [
        point,
        Inst::mov(8, d(20), d(LANE)),
        Inst::mov(8, d(21), Operand::indirect(0, 0, Type::D)),
    ];
    assert!(matches!(outcome(&body), Err(Rule::MissingWait(_))));
}
