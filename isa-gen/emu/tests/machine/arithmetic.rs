//! Arithmetic that IGC's code for piglit leaves untested.

use genlift_asm::MathFn;

use super::*;

const KEEP_DENORMALS: u16 = 0x4C0;

/// `a + b * c` with these bits set in `cr0`.
fn mad(mode: u16, [a, b, c]: [f32; 3]) -> f32 {
    let body = [
        Inst::binary(Alu::Or, 1, Operand::control(), Operand::control(), Operand::uw(mode)),
        Inst::mov(8, f(20), Operand::f(a)),
        Inst::mov(8, f(21), Operand::f(b)),
        Inst::mov(8, f(22), Operand::f(c)),
        Inst::ternary(Alu::Mad, 8, f(OUT), [f(20), f(21), f(22)]),
    ];
    f32::from_bits(result(&body)[0])
}

#[test]
fn rounding_follows_cr0() {
    let modes = |operands| [0x00, 0x10, 0x20, 0x30].map(|mode| mad(mode, operands));
    assert_eq!(modes([1.0, 1e-20, 1e-18]), [1.0, 1f32.next_up(), 1.0, 1.0]);
    assert_eq!(modes([-1.0, 1e-20, 1e-18]), [-1.0, -1f32.next_down(), -1.0, -1f32.next_down()]);
    assert_eq!(modes([0.0, 1e30, 1e30]), [f32::INFINITY, f32::INFINITY, f32::MAX, f32::MAX]);
    assert_eq!(modes([-1.0, 1.0, 1.0]).map(f32::is_sign_negative), [false, false, true, false]);
}

#[test]
fn mad_rounds_once() {
    let mut bits = 1u32;
    let mut next = || {
        bits = bits.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        f32::from_bits(bits & 0x83FF_FFFF | 0x3E00_0000)
    };
    for _ in 0..100 {
        let (b, c) = (next(), next());
        for a in [next(), -(b * c)] {
            assert_eq!(mad(KEEP_DENORMALS, [a, b, c]), b.mul_add(c, a));
        }
    }
}

#[test]
fn denormals_follow_cr0() {
    let operands = [0.0, f32::MIN_POSITIVE, 0.5];
    assert_eq!([0, KEEP_DENORMALS].map(|mode| mad(mode, operands)), [0.0, f32::MIN_POSITIVE / 2.0]);
}

#[test]
fn each_lane_has_its_own_register_address() {
    let reversed = Operand::d(i32::from(LANE) * 32 + 28);
    let body = [
        Inst::binary(Alu::Add, 8, d(20), d(OFFSET).negated(), reversed),
        Inst::mov(8, Operand::address(Type::UW), Target::Dg2.grf(20, Type::UW).stride(2)),
        Inst::mov(8, d(OUT), Operand::per_lane_indirect(0, 0, Type::D)),
    ];
    assert_eq!(result(&body), [7, 6, 5, 4, 3, 2, 1, 0]);
}

#[test]
fn bit_fields() {
    let with = |op, [a, b, c]: [i32; 3]| {
        let sources = [20, 21, 22].map(d);
        let loads = sources
            .into_iter()
            .zip([a, b, c])
            .map(|(to, value)| Inst::mov(8, to, Operand::d(value)));
        result(&loads.chain([Inst::ternary(op, 8, d(OUT), sources)]).collect::<Vec<_>>())[0] as i32
    };
    assert_eq!(with(Alu::Bfe, [4, 8, 0x0E00]), -2);
    assert_eq!(with(Alu::Bfe, [0, 8, -1]), 0);
    assert_eq!(with(Alu::Bfi2, [0xF0, 0x1A, 0x333]), 0x3A3);
    assert_eq!(with(Alu::Dp4a, [1, 0x02FF, 0x0304]), 1 - 4 + 6);
}

#[test]
fn a_perturbed_maths_unit_stays_within_its_bound() {
    let body = serialized(&[
        Inst::binary(Alu::Add, 8, d(20), d(LANE), Operand::w(1000)),
        Inst::mov(8, f(20), d(20)),
        Inst::math(MathFn::Sqrt, 8, f(OUT), f(20)).with_swsb(Swsb::token(Token::Set(1))),
    ]);
    let run = |options| launch(&body, 1, options).unwrap().0;
    let (exact, perturbed) = (run(Options::new()), run(Options::new().perturb_math(1)));
    assert_eq!(exact[3], 1003f32.sqrt().to_bits());
    assert_ne!(exact, perturbed);
    assert!(exact.iter().zip(perturbed).all(|(exact, perturbed)| exact.abs_diff(perturbed) <= 2));
}
