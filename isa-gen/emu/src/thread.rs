//! A hardware thread, and its instruction loop.

use genlift_asm::{Alu, Op, SyncFn};

use crate::branch::Flow;
use crate::error::Outcome;
use crate::group::Group;
use crate::launch::Launch;
use crate::memory::Block;
use crate::registers::{self, LaneBits, Registers};
use crate::scoreboard::{Indirect, Scoreboard};
use crate::step::Step;
use crate::{Buffer, Rule, alu};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Running,
    AtBarrier,
    Ended,
}

pub struct Thread {
    pub registers: Registers,
    pub flow: Flow,
    pub scoreboard: Scoreboard,
    pub scratch: [Block; 2],
    pub status: Status,
    /// A fence has followed its last write to global memory.
    pub is_fenced: bool,
    /// The images that it has written since it last flushed the sampler's cache.
    pub written_images: Vec<Buffer>,
    /// How often it has signalled the barrier.
    pub signals: u64,
    /// How often it has waited for it.
    waits: u64,
}

impl Thread {
    pub fn new(launch: &Launch) -> Self {
        Self {
            registers: Registers::new(launch.mode),
            flow: Flow::new(0, 0),
            scoreboard: Scoreboard::new(launch.target),
            scratch: launch.scratch_bytes.map(|size| Block::new("scratch", vec![0; size as usize])),
            status: Status::Ended,
            is_fenced: false,
            written_images: Vec::new(),
            signals: 0,
            waits: 0,
        }
    }

    pub fn restart(&mut self, launch: &Launch, pc: usize, lanes: u32) {
        self.registers = Registers::new(launch.mode);
        self.flow = Flow::new(pc, lanes);
        self.scoreboard = Scoreboard::new(launch.target);
        self.scratch[0].reset(launch.kernel.env.spill_size as usize);
        self.scratch[1].reset(0);
        self.is_fenced = false;
        self.written_images.clear();
        (self.status, self.signals, self.waits) = (Status::Running, 0, 0);
    }

    pub fn is_blocked(&self, group: &Group) -> bool {
        self.status == Status::AtBarrier && group.openings < self.waits
    }

    /// Executes up to `count` instructions.
    pub fn run(&mut self, group: &mut Group, count: u64) -> Outcome {
        let code = group.code;
        self.status = Status::Running;
        for _ in 0..count {
            match code.steps.get(self.flow.pc) {
                Some(Ok(step)) if group.unaudited.get(self.flow.pc) == Some(&true) => {
                    self.execute_and_audit(group, step)?
                }
                Some(Ok(step)) => self.execute(group, step)?,
                Some(Err(rule)) => return Err(rule.clone().into()),
                None => {
                    return Err(Rule::ControlFlow("the thread ran past the end of its code").into());
                }
            }
            if self.status != Status::Running {
                break;
            }
        }
        if self.status == Status::Ended {
            group.stats.cycles += self.scoreboard.clock;
        }
        Ok(())
    }

    /// The lanes that an instruction acts in, or may, and its predicate. Both count from its first.
    #[inline]
    pub fn enabled_lanes(&self, step: &Step) -> (u32, LaneBits) {
        let inst = &step.inst;
        let unmasked = if inst.no_mask { u32::MAX } else { self.flow.active >> inst.first_lane };
        let predicate = self.registers.predicate(inst);
        // The predicate of `sel` picks a source, and masks nothing.
        let is_select = matches!(inst.op, Op::Alu(Alu::Sel));
        let passing = if is_select { u32::MAX } else { predicate.set | predicate.undefined };
        (unmasked & step.lanes & passing, predicate)
    }

    pub fn execute(&mut self, group: &mut Group, step: &Step) -> Outcome {
        let inst = &step.inst;
        if let Op::Send(send) = inst.op
            && let Some(resolved) = self.resolve_descriptors(group, inst, send)?
        {
            return self.execute(group, &resolved);
        }
        group.stats.instructions += 1;
        group.stats.slots += u64::from(step.slots);

        let (enabled, predicate) = self.enabled_lanes(step);
        let indirect = match step.is_indirect {
            true => alu::indirect_spans(&self.registers, inst, enabled)?,
            false => Indirect::NONE,
        };
        let is_dead = self.flow.active == 0 && !inst.no_mask && !matches!(inst.op, Op::Sync(_));
        let live = if is_dead {
            0
        } else if inst.no_mask || group.options.fused_eus || self.flow.active == 0 {
            u32::MAX
        } else {
            self.flow.active
        };
        self.scoreboard.issue(group.code, self.flow.pc, step, indirect, live)?;

        match inst.op {
            Op::Branch(branch) => {
                let next = self.flow.pc + 1;
                self.flow.branch(group, &mut self.registers, inst, branch, predicate)?;
                // IGC relies on a jump taking longer than any in-order instruction. Mesa does not, and nor does the stricter mode.
                if self.flow.pc != next && !group.options.fused_eus {
                    self.scoreboard.drain();
                }
                return Ok(());
            }
            Op::Send(send) => {
                group.stats.sends += 1;
                if let Some(lane) = registers::lanes(predicate.undefined & enabled).next() {
                    return Err(Rule::Undefined("a message's predicate").in_lane(lane));
                }
                self.send(group, step, send, enabled)?;
            }
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) if enabled != 0 => {
                if step.reads_state {
                    self.registers.fill(registers::CHANNEL_ENABLE, &self.flow.active.to_le_bytes());
                    self.registers.fill(registers::TIMESTAMP, &self.scoreboard.clock.to_le_bytes());
                }
                alu::execute(&mut self.registers, step, enabled, predicate, group.options)?;
            }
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
