//! Branches, barriers and budgets.

use genlift_asm::{Cond, Flag};
use genlift_emu::Rule;

use super::*;

fn below(limit: i16) -> Inst {
    Inst::cmp(Cond::Lt, Flag::F00, 8, d(LANE), Operand::w(limit))
}

fn increment(register: u8) -> Inst {
    Inst::binary(Alu::Add, 8, d(register), d(register), Operand::w(1))
}

#[test]
fn lanes_leave_a_loop_one_by_one() {
    let body = [
        Inst::mov(8, d(OUT), Operand::w(0)),
        increment(OUT),
        Inst::cmp(Cond::Lt, Flag::F00, 8, d(OUT), d(LANE)),
        Inst::goto_back(8, 4, 1).predicated(Flag::F00, false),
        Inst::join(8, 4),
    ];
    assert_eq!(result(&body), [1, 1, 2, 3, 4, 5, 6, 7]);
}

#[test]
fn a_fused_eu_runs_unmasked_instructions_in_a_skipped_block() {
    let body = serialized(&[
        Inst::mov(8, d(OUT), Operand::w(0)),
        Inst::goto(8, 4, 4),
        increment(OUT),
        increment(OUT).unmasked(),
        Inst::join(8, 4),
    ]);
    let run = |fused| launch(&body, 1, Options::new().fused_eus(fused)).unwrap().0;
    assert_eq!((run(false), run(true)), ([0; 8], [1; 8]));
}

#[test]
fn lost_lanes_are_a_fault() {
    let leave = Inst::goto(8, 3, 3).predicated(Flag::F00, false);
    let jumps_over_join = [below(3), leave, Inst::jmpi(4), Inst::join(8, 4), Inst::nop()];
    let has_no_join = [below(3), leave, Inst::mov(8, d(OUT), d(LANE)), Inst::nop()];
    for body in [&jumps_over_join[..], &has_no_join] {
        assert!(matches!(fault(body).rule, Rule::ControlFlow(_)));
    }
}

#[test]
fn an_undefined_condition_is_a_fault() {
    let test = Inst::cmp(Cond::Eq, Flag::F00, 8, d(50), Operand::w(0));
    let body = [test, Inst::goto(8, 2, 2).predicated(Flag::F00, false), Inst::join(8, 2)];
    assert!(matches!(fault(&body).rule, Rule::Undefined(_)));
}

#[test]
fn an_undefined_integer_equals_itself() {
    let body = |operand| {
        [
            Inst::mov(8, d(OUT), Operand::w(0)),
            Inst::cmp(Cond::Eq, Flag::F00, 8, operand, operand),
            Inst::goto(8, 4, 4).predicated(Flag::F00, true),
            increment(OUT),
            Inst::join(8, 4),
        ]
    };
    assert_eq!(result(&body(d(50))), [1; 8]);
    // A float may be a NaN.
    assert!(matches!(fault(&body(f(50))).rule, Rule::Undefined(_)));
}

#[test]
fn an_endless_loop_spends_the_budget() {
    let outcome = launch(&serialized(&[Inst::jmpi(0)]), 2, Options::new().budget(10_000));
    assert_eq!(outcome.unwrap_err().rule, Rule::Budget(10_000));
}

#[test]
fn a_barrier_needs_every_thread() {
    let bytes = |register| Target::Dg2.grf(register, Type::UB);
    let skipping_thread = |thread| {
        let body = [
            Inst::mov(8, d(OUT), d(LANE)),
            Inst::cmp(Cond::Eq, Flag::F00, 1, bytes(0).at(8).scalar(), Operand::w(thread)),
            Inst::jmpi(6).predicated(Flag::F00, false),
            Inst::mov(8, d(20), Operand::w(0)),
            Inst::mov(2, bytes(20).at(10), bytes(0).at(11).scalar()),
            message(1, Message::Barrier, None, 20, None),
            Inst::sync(SyncFn::Barrier),
        ];
        launch(&serialized(&body), 2, Options::new())
            .map(drop)
            .map_err(|fault| (fault.rule, fault.work_item))
    };
    assert_eq!(skipping_thread(9), Ok(()));
    assert_eq!(skipping_thread(1), Err((Rule::Deadlock, [0, 0, 0])));
}

#[test]
fn an_illegal_instruction_is_named() {
    let text = fault(&[Inst::binary(Alu::Mul, 8, d(OUT), d(LANE), d(LANE))]).to_string();
    assert!(text.contains("at most a word") && text.contains("mul (8|M0) r10.0<1>:d"), "{text}");
}
