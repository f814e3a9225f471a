//! The planned way and the exact way must agree on every instruction that has a plan.

use fastrand::Rng;
use genlift_asm::{Alu, Cond, Flag, Inst, MathFn, Op, Operand, PredMode, Predicate, Target, Type};

use super::{Plan, execute, run_planned};
use crate::Options;
use crate::memory::Datum;
use crate::registers::{ACCUMULATOR, ADDRESS, CONTROL, FLAGS, HIGH_BITS, Registers};
use crate::step::Step;

const TARGET: Target = Target::Dg2;
const INTEGERS: [Type; 8] =
    [Type::D, Type::UD, Type::D, Type::UD, Type::W, Type::UW, Type::B, Type::UB];
const CONDITIONS: [Cond; 6] = [Cond::Eq, Cond::Ne, Cond::Gt, Cond::Ge, Cond::Lt, Cond::Le];
/// No NaN: the two ways may give it different payloads.
const FLOATS: [f32; 10] = [0.0, -0.0, 1.0, -2.5, 0.5, 1e-40, -1e-38, 3e9, -7e20, 1.000_000_1];

fn pick<T: Copy>(random: &mut Rng, among: &[T]) -> T {
    among[random.usize(..among.len())]
}

fn operand(random: &mut Rng, ty: Type) -> Operand {
    let mut operand = match random.u8(..8) {
        0 if ty == Type::F => Operand::f(pick(random, &FLOATS)),
        0 if ty.is_signed() => Operand::d(random.i32(..)),
        0 => Operand::uw(random.u16(..)),
        1 => TARGET.grf(random.u8(..6), ty).offset(4 * random.u16(..8)).scalar(),
        2 => TARGET.grf(random.u8(..6), ty).stride(4 / ty.bytes()),
        _ => TARGET.grf(random.u8(..6), ty),
    };
    (operand.negate, operand.abs) = (random.u8(..6) == 0, random.u8(..12) == 0);
    operand
}

fn instruction(random: &mut Rng, is_float: bool) -> Inst {
    use Alu::*;
    let integer = pick(random, &INTEGERS);
    let ty = |random: &mut Rng| match (is_float, random.bool()) {
        (true, _) => Type::F,
        (_, true) => integer,
        _ => pick(random, &INTEGERS),
    };
    let op = match is_float {
        true => pick(random, &[Mov, Sel, Add, Mul, Mad, Cmp, Rndd, Rndu, Rnde, Rndz, Frc]),
        false => pick(
            random,
            &[
                Mov, Sel, Add, Add3, Addc, Subb, Mul, Mach, Mad, Not, And, Or, Xor, Shl, Shr, Asr,
                Rol, Dp4a, Cmp,
            ],
        ),
    };
    let result =
        if random.u8(..6) == 0 { pick(random, &[Type::F, Type::D, Type::UD]) } else { ty(random) };
    let dst = match random.u8(..8) {
        0 => Operand::acc(result),
        1 => TARGET.grf(random.u8(..6), result).stride(4 / result.bytes()),
        _ => TARGET.grf(random.u8(..6), result),
    };
    let sources =
        [(); 3].map(|()| (ty(random), random.fork())).map(|(ty, mut it)| operand(&mut it, ty));
    let mut inst = Inst::new(Op::Alu(op), pick(random, &[1, 4, 8, 16]), dst, sources);
    if is_float && random.u8(..8) == 0 {
        inst.op = Op::Math(pick(random, &[MathFn::Inv, MathFn::Exp, MathFn::Sin]));
    }
    let count = inst.sources().len();
    inst.src[count..].fill(Operand::NONE);
    inst.cond = (op == Cmp || random.u8(..4) == 0).then(|| pick(random, &CONDITIONS));
    inst.predicate =
        (random.u8(..4) == 0).then(|| Predicate { mode: PredMode::Lane, invert: random.bool() });
    (inst.flag, inst.no_mask, inst.saturate) = (Flag::F10, random.bool(), random.u8(..8) == 0);
    inst.acc_write = matches!(op, Addc | Subb | Mach);
    inst
}

fn registers(random: &mut Rng, is_float: bool) -> Registers {
    let mut registers = Registers::new(TARGET.mode());
    for at in (0..256).chain(ACCUMULATOR..ACCUMULATOR + 64).chain(FLAGS..FLAGS + 8).step_by(4) {
        let bits = match is_float && at < FLAGS {
            true => pick(random, &FLOATS).to_bits(),
            false => random.u32(..) >> pick(random, &[0, 0, 27, 31]),
        };
        let undefined = if random.u8(..64) == 0 { 0xF } else { 0 };
        registers.write(at, 4, Datum { bits: bits.into(), undefined });
    }
    registers.fill(CONTROL, &[pick(random, &[0, 0x80])]);
    registers
}

#[test]
fn a_plan_computes_what_the_exact_way_does() {
    let (mut random, mut compared) = (Rng::with_seed(1), 0);
    for _ in 0..200_000 {
        let is_float = random.bool();
        let inst = instruction(&mut random, is_float);
        let Ok(step) = Step::new(TARGET.mode(), &inst) else { continue };
        let Some(plan) = Plan::new(&step) else { continue };
        let (mut exact, some) = (registers(&mut random, is_float), random.u32(..));
        let (mut planned, active) = (exact.clone(), pick(&mut random, &[u32::MAX, some]));
        let (enabled, predicate) = step.enabled_lanes(&exact, active);
        let steps = [Ok(step)];
        if run_planned(&mut planned, &[plan], &steps, active, None) == 1 {
            let step = steps[0].as_ref().unwrap();
            assert!(execute(&mut exact, step, enabled, predicate, Options::new()).is_ok());
            compared += 1;
        }
        let high_bits = ACCUMULATOR + HIGH_BITS..ACCUMULATOR + HIGH_BITS + 64;
        let mut places = (0..512).chain(ACCUMULATOR..ADDRESS).step_by(64);
        assert!(
            planned.agree(&exact, 0..ADDRESS)
                && (inst.dst.ty.is_float() || planned.agree(&exact, high_bits))
                && places.all(|at| planned.undefined_from(at) == exact.undefined_from(at)),
            "{} in lanes {active:#x}",
            inst.display(TARGET)
        );
    }
    assert!(compared > 20_000, "only {compared} were compared");
}
