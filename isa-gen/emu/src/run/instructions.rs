//! A thread's instruction loop.

use genlift_asm::{Op, SyncFn};

use crate::error::Outcome;
use crate::group::Group;
use crate::scoreboard::Entry;
use crate::step::{Indirect, Listed, Step};
use crate::thread::{Status, Thread};
use crate::{Rule, alu, dpas, registers};

impl Thread {
    pub fn is_blocked(&self, group: &Group) -> bool {
        self.status == Status::AtBarrier && group.openings < self.waits
    }

    /// Executes runs until it has executed `count` instructions, or cannot go on.
    pub fn run(&mut self, group: &mut Group, count: u64) -> Outcome {
        let limit = group.stats.instructions.saturating_add(count);
        self.status = Status::Running;
        while self.status == Status::Running && group.stats.instructions < limit {
            let resolved;
            let (descriptors, step) = match group.code.steps.get(self.flow.pc) {
                Some(Ok(step)) if step.is_unresolved() => {
                    resolved = self.resolve_descriptors(group, step)?;
                    (resolved.0, &*resolved.1)
                }
                Some(Ok(step)) => ([0; 2], step),
                Some(Err(rule)) => return Err(rule.clone().into()),
                None => {
                    return Err(Rule::ControlFlow("the thread ran past the end of its code").into());
                }
            };
            self.execute_run(group, step, descriptors)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn execute_run(&mut self, group: &mut Group, first: &Step, descriptors: [u32; 2]) -> Outcome {
        let (code, start, lanes) = (group.code, self.flow.pc, self.flow.active);
        let spans = || match first.inst.gathers_payload() {
            true => Ok(Indirect { listed: Listed::of(&self.registers, first)?, ..Indirect::NONE }),
            false => alu::indirect_spans(&self.registers, &first.inst, self.enabled_lanes(first).0),
        };
        let indirect = first.is_indirect.then(spans).transpose()?;
        let (pc, has_jumped) = (start as u32, self.has_jumped);
        let entry = Entry { pc, has_lanes: lanes != 0, has_jumped, descriptors, indirect };
        let transition = group.transitions.take(code, &self.scoreboard, entry, first);
        self.run_lanes[start] = lanes;
        let broken = transition.hazards.iter().find(|hazard| {
            hazard.unless_apart_from.is_none_or(|run| self.run_lanes[run as usize] & lanes != 0)
        });
        let broken = broken.map(|hazard| Box::new((hazard.pc, hazard.rule.clone())));
        self.scoreboard = transition.next.clone();
        self.clock += transition.stats.cycles;
        group.stats += transition.stats;

        let end = broken.as_ref().map_or(code.run_ends[start] as usize, |it| it.0);
        let (mut pc, seed) = (start, group.options.math_seed);
        while pc < end {
            let is_audited = group.unaudited.get(pc).is_none_or(|&it| !it);
            if is_audited && code.plans[pc].exists() {
                // What follows in its run has been audited with it.
                let (plans, steps) = (&code.plans[pc..end], &code.steps[pc..end]);
                pc += alu::run_planned(&mut self.registers, plans, steps, lanes, seed);
                self.flow.pc = pc;
            }
            let Some(Ok(step)) = code.steps[..end].get(pc) else { break };
            let step = if pc == start { first } else { step };
            match group.unaudited.get(pc) {
                Some(true) => self.execute_and_audit(group, step)?,
                _ => self.execute(group, step)?,
            }
            pc += 1;
        }
        self.has_jumped = self.flow.pc != end;
        broken.map_or(Ok(()), |it| Err(it.1.into()))
    }

    #[inline(always)]
    pub fn execute(&mut self, group: &mut Group, step: &Step) -> Outcome {
        let (inst, (enabled, predicate)) = (&step.inst, self.enabled_lanes(step));
        match inst.op {
            Op::Branch(branch) => {
                return self.flow.branch(
                    group.launch,
                    &mut self.registers,
                    inst,
                    branch,
                    predicate,
                );
            }
            Op::Send(send) => {
                if let Some(lane) = crate::lanes::lanes(predicate.undefined & enabled).next() {
                    return Err(Rule::Undefined("a message's predicate").in_lane(lane));
                }
                self.send(group, step, send, enabled)?;
            }
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) if enabled != 0 => {
                if step.reads_state {
                    self.registers.fill(registers::CHANNEL_ENABLE, &self.flow.active.to_le_bytes());
                    self.registers.fill(registers::TIMESTAMP, &self.clock.to_le_bytes());
                }
                alu::execute(&mut self.registers, step, enabled, predicate, group.options)?;
            }
            Op::Dpas(product) => dpas::execute(&mut self.registers, step, product, enabled),
            Op::Sync(SyncFn::Barrier) if self.flow.active != 0 => {
                self.waits += 1;
                if group.openings < self.waits {
                    self.status = Status::AtBarrier;
                }
            }
            _ => {}
        }
        self.flow.pc += 1;
        Ok(())
    }
}
