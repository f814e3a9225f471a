//! Control flow, with an instruction pointer for each lane.

use genlift_asm::{Base, Branch, BranchKind, Inst};

use crate::Rule;
use crate::error::Outcome;
use crate::lanes::lanes;
use crate::launch::Launch;
use crate::memory::Datum;
use crate::registers::{LaneBits, Registers};

const MAX_CALL_DEPTH: usize = 1024;

/// Lanes that wait for the thread to reach a place.
#[derive(Clone, Copy)]
struct Parked {
    at: usize,
    lanes: u32,
}

/// The lanes of a caller.
struct Frame {
    active: u32,
    parked: Vec<Parked>,
}

#[derive(Default)]
pub struct Flow {
    pub pc: usize,
    pub active: u32,
    /// Those of this subroutine. Each entry has a lane, and a place of its own.
    parked: Vec<Parked>,
    callers: Vec<Frame>,
}

impl Flow {
    pub fn restart(&mut self, pc: usize, active: u32) {
        (self.pc, self.active) = (pc, active);
        self.parked.clear();
        self.callers.clear();
    }

    pub fn has_parked_lanes(&self) -> bool {
        !self.parked.is_empty()
    }

    #[inline]
    fn park(&mut self, lanes: u32, at: usize) {
        if lanes == 0 {
            return;
        }
        match self.parked.iter_mut().find(|it| it.at == at) {
            Some(parked) => parked.lanes |= lanes,
            None => self.parked.push(Parked { at, lanes }),
        }
        self.active &= !lanes;
    }

    #[inline]
    fn resume(&mut self, among: u32, at: usize) {
        let Some(index) = self.parked.iter().position(|it| it.at == at) else { return };
        self.active |= self.parked[index].lanes & among;
        self.parked[index].lanes &= !among;
        if self.parked[index].lanes == 0 {
            self.parked.swap_remove(index);
        }
    }

    #[inline]
    fn jump(&mut self, to: usize) -> Outcome {
        if self.parked.iter().any(|parked| (self.pc..to).contains(&parked.at)) {
            return Err(Rule::ControlFlow("the thread skips a place where lanes wait").into());
        }
        self.pc = to;
        Ok(())
    }

    /// Goes on, or to `jip` if no lane is live.
    fn advance(&mut self, jip: usize, is_fused: bool) -> Outcome {
        if self.active == 0 && !is_fused {
            return self.jump(jip);
        }
        self.pc += 1;
        Ok(())
    }

    /// Ends an iteration of a loop.
    fn repeat(&mut self, taken: u32, head: usize, is_fused: bool) {
        // A fused partner may need one more.
        if taken != 0 || (is_fused && self.active != 0) {
            self.park(self.active & !taken, self.pc + 1);
            self.pc = head;
        } else {
            self.pc += 1;
            self.resume(u32::MAX, self.pc);
        }
    }

    pub fn branch(
        &mut self,
        launch: &Launch,
        registers: &mut Registers,
        inst: &Inst,
        branch: Branch,
        predicate: LaneBits,
    ) -> Outcome {
        // A branch of one lane decides for all.
        let spread = |bits: u32| match inst.exec_size {
            1 => (bits & 1).wrapping_neg(),
            size => (bits & u32::MAX >> (32 - size)) << inst.first_lane,
        };
        let deciding = if branch.kind == BranchKind::Jmpi { u32::MAX } else { self.active };
        if let Some(lane) = lanes(spread(predicate.undefined) & deciding).next() {
            let lane = lane.saturating_sub(inst.first_lane.into());
            return Err(Rule::Undefined("a branch's condition").in_lane(lane));
        }
        let taken = spread(predicate.set) & deciding;
        let (next, jip, uip) = (self.pc + 1, branch.jip as usize, branch.uip as usize);
        let is_fused = launch.options.fused_eus && launch.target.facts().fused_eus;
        match branch.kind {
            BranchKind::Goto if branch.control != (uip <= self.pc) => {
                return Err(
                    Rule::ControlFlow("a goto has .b exactly when it goes backwards").into()
                );
            }
            BranchKind::Goto if branch.control => {
                self.repeat(taken, uip, is_fused);
                return Ok(());
            }
            BranchKind::While => {
                self.resume(u32::MAX, self.pc);
                self.repeat(spread(predicate.set) & self.active, jip, is_fused);
                return Ok(());
            }
            BranchKind::Goto | BranchKind::Continue => {
                self.park(taken, uip);
                return self.advance(jip, is_fused);
            }
            BranchKind::Join => {
                self.resume(spread(u32::MAX), self.pc);
                return self.advance(jip, is_fused);
            }
            BranchKind::If
            | BranchKind::Else
            | BranchKind::Endif
            | BranchKind::Break
            | BranchKind::Halt => {
                match branch.kind {
                    BranchKind::If => self.park(self.active & !taken, jip),
                    BranchKind::Else => self.park(self.active, uip),
                    // Its UIP is the `while`.
                    BranchKind::Break => self.park(taken, uip + 1),
                    BranchKind::Halt => self.park(taken, uip),
                    _ => self.resume(u32::MAX, self.pc),
                }
                // Structured flow has no `join`: lanes resume wherever they wait.
                if branch.kind == BranchKind::Else {
                    self.resume(u32::MAX, next);
                }
                self.advance(jip, is_fused)?;
                self.resume(u32::MAX, self.pc);
                return Ok(());
            }
            BranchKind::Jmpi | BranchKind::Call | BranchKind::Calla if taken == 0 => {}
            BranchKind::Jmpi => return self.jump(self.target(launch, registers, inst, branch)?),
            BranchKind::Call | BranchKind::Calla => {
                if self.callers.len() == MAX_CALL_DEPTH {
                    return Err(Rule::ControlFlow("calls are nested too deeply").into());
                }
                let target = self.target(launch, registers, inst, branch)?;
                if let Base::Grf(at) = inst.dst.base {
                    let link =
                        u64::from(launch.code.program.offsets[next]) | u64::from(taken) << 32;
                    registers.write(at, 8, Datum::defined(link));
                }
                let parked = std::mem::take(&mut self.parked);
                self.callers.push(Frame { active: self.active, parked });
                (self.pc, self.active) = (target, taken);
                return Ok(());
            }
            BranchKind::Ret => {
                self.active &= !taken;
                if self.active == 0 && !self.has_parked_lanes() {
                    let target = self.target(launch, registers, inst, branch)?;
                    let caller =
                        self.callers.pop().ok_or(Rule::ControlFlow("ret without a call"))?;
                    (self.pc, self.active, self.parked) = (target, caller.active, caller.parked);
                    return Ok(());
                }
            }
            _ => return Err(Rule::Unsupported("this branch").into()),
        }
        self.pc = next;
        Ok(())
    }

    fn target(
        &self,
        launch: &Launch,
        registers: &Registers,
        inst: &Inst,
        branch: Branch,
    ) -> Outcome<usize> {
        let value = match inst.src[0].base {
            Base::Grf(at) if registers.read(at, 4).undefined != 0 => {
                return Err(Rule::Undefined("a branch's target").into());
            }
            Base::Grf(at) => registers.dword(at),
            Base::Imm(address) => address,
            _ => return Ok(branch.jip as usize),
        };
        let program = &launch.code.program;
        let is_relative = matches!(branch.kind, BranchKind::Jmpi | BranchKind::Call);
        let origin = if is_relative { program.offsets[self.pc] } else { 0 };
        let index = program.index_at(origin.wrapping_add(value));
        index.ok_or_else(|| Rule::ControlFlow("the target is not an instruction").into())
    }
}
