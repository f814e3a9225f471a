//! The strict checks that an instruction gets the first time that it runs.
//!
//! Both scoreboards take [`Effects`] on trust. So the instruction runs with every other register
//! spoiled: what it then computes must be what it would have, and those must stay as they are.

use genlift_asm::{Effects, Op, Span, Storage};

use crate::error::Outcome;
use crate::group::Group;
use crate::registers::{ACCUMULATOR, ADDRESS, CHUNK, FLAG_BYTES, FLAGS, Registers};
use crate::step::Step;
use crate::thread::Thread;
use crate::{Rule, alu};

/// The bytes of the register files that `spans` leave out.
fn outside(mut spans: Vec<Span>) -> Vec<std::ops::Range<u16>> {
    let files = [
        (Storage::Grf, 0..ACCUMULATOR),
        (Storage::Accumulator, ACCUMULATOR..FLAGS),
        (Storage::Flag, FLAGS..FLAGS + FLAG_BYTES),
        (Storage::Address, ADDRESS..ADDRESS + CHUNK),
    ];
    spans.sort_by_key(|span| span.start);
    let mut gaps = Vec::new();
    for (storage, file) in files {
        let mut next = file.start;
        for span in spans.iter().filter(|span| span.storage == storage) {
            gaps.push(next..file.start + span.start);
            next = next.max(file.start + span.end);
        }
        gaps.push(next..file.end);
    }
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

impl Thread {
    #[cold]
    pub fn execute_and_audit(&mut self, group: &mut Group, step: &Step) -> Outcome {
        let (program, pc) = (&group.code.program, self.flow.pc);
        group.launch.mode.validate_strictly(&program.insts[pc..]).map_err(Rule::Illegal)?;
        let effects = program.insts[pc].effects(program.target);
        group.unaudited[pc] = self.flow.active == 0;
        let (enabled, predicate) = self.enabled_lanes(step);
        let mut expected = self.registers.clone();
        let computes = matches!(step.inst.op, Op::Alu(_) | Op::Bfn(_) | Op::Math(_));
        let is_repeatable = computes && enabled != 0 && !step.reads_state && !step.is_indirect;
        if is_repeatable {
            alu::execute(&mut expected, step, enabled, predicate, group.options)?;
        }
        let spoiled = spoil(&mut self.registers, &effects);
        self.execute(group, step)?;
        spoiled.restore(&mut self.registers, &effects)?;
        if is_repeatable && !self.registers.agree(&expected, 0..ADDRESS + CHUNK) {
            return Err(Rule::Effects("reads").into());
        }
        Ok(())
    }
}

struct Spoiled {
    original: Registers,
    spoiled: Registers,
    ranges: Vec<std::ops::Range<u16>>,
}

/// An indirect operand may be anywhere among the general registers.
fn spans(listed: &[Span], is_indirect: bool) -> impl Iterator<Item = Span> {
    let all = Span { storage: Storage::Grf, start: 0, end: ACCUMULATOR };
    listed.iter().copied().chain(is_indirect.then_some(all))
}

fn spoil(registers: &mut Registers, effects: &Effects) -> Spoiled {
    let reads = spans(&effects.reads, effects.reads_indirect);
    let ranges = outside(reads.chain(spans(&effects.writes, effects.writes_indirect)).collect());
    let original = registers.clone();
    ranges.iter().for_each(|range| registers.spoil(range.clone()));
    Spoiled { original, spoiled: registers.clone(), ranges }
}

impl Spoiled {
    fn restore(self, registers: &mut Registers, effects: &Effects) -> Result<(), Rule> {
        let unwritten = outside(spans(&effects.writes, effects.writes_indirect).collect());
        if !unwritten.into_iter().all(|range| registers.agree(&self.spoiled, range)) {
            return Err(Rule::Effects("writes"));
        }
        self.ranges.into_iter().for_each(|range| registers.copy_from(&self.original, range));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Options;
    use crate::registers::LaneBits;
    use genlift_asm::{Alu, Inst, Operand, Target, Type};

    fn add(lanes: u8, dst: u8, source: u8) -> Inst {
        let [dst, source] = [dst, source].map(|grf| Target::Dg2.grf(grf, Type::D));
        Inst::binary(Alu::Add, lanes, dst, source, Operand::d(1))
    }

    /// Runs `inst` as though it had the effects of `claimed`, and answers whether its result is right.
    fn audited(inst: Inst, claimed: Inst) -> Result<bool, Rule> {
        let (step, effects) = (Step::new(Target::Dg2.mode(), &inst)?, claimed.effects(Target::Dg2));
        let run = |registers: &mut Registers| {
            alu::execute(registers, &step, step.lanes, LaneBits::default(), Options::new())
                .map_err(|trap| trap.rule)
        };
        let mut registers = Registers::new(Target::Dg2.mode());
        registers.fill(0, &[7; 512]);
        let mut expected = registers.clone();
        run(&mut expected)?;
        let spoiled = spoil(&mut registers, &effects);
        run(&mut registers)?;
        spoiled.restore(&mut registers, &effects)?;
        Ok(registers.agree(&expected, 0..ADDRESS))
    }

    #[test]
    fn effects_that_leave_something_out_are_caught() {
        assert_eq!(audited(add(16, 2, 8), add(16, 2, 8)), Ok(true));
        assert_eq!(audited(add(16, 2, 8), add(16, 2, 7)), Ok(false));
        assert_eq!(audited(add(16, 2, 8), add(8, 2, 8)), Err(Rule::Effects("writes")));
    }
}
