//! A kernel's code, cut into the runs that the scoreboard checks as one.

use genlift_asm::message::{LegacyOp, LscOp, Message};
use genlift_asm::{Mode, Op, Program, Sfid, SyncFn, disassemble};

use crate::alu::Plan;
use crate::step::Step;
use crate::{Error, Rule};

/// A thread can yield, or meet its budget, only between runs.
const MAX_RUN: usize = 256;

/// Machine code, ready to run.
#[derive(Debug)]
pub struct Code {
    pub(crate) mode: Mode,
    pub(crate) program: Program,
    /// Each instruction, or the rule that executing it would break.
    pub(crate) steps: Vec<Result<Step, Rule>>,
    /// How to compute each quickly.
    pub(crate) plans: Vec<Plan>,
    /// For each instruction, where a run from it ends. All of a run executes in the same lanes,
    /// and only its first instruction depends on more than the code says.
    pub(crate) run_ends: Vec<u32>,
    /// It may have an atomic on memory that groups share.
    pub(crate) has_atomics: bool,
}

impl Code {
    /// Decodes a kernel for threads with the registers of `mode`.
    pub fn new(mode: Mode, bytes: &[u8]) -> Result<Self, Error> {
        let program =
            disassemble(mode.target, bytes).map_err(|error| Error::Program(error.to_string()))?;
        let steps: Vec<_> = program.insts.iter().map(|inst| Step::new(mode, inst)).collect();
        let (mut run_ends, mut end) = (vec![0; steps.len()], steps.len());
        for (pc, step) in steps.iter().enumerate().rev() {
            if step.as_ref().map_or(true, ends_run) || end - pc > MAX_RUN {
                end = pc + 1;
            }
            run_ends[pc] = end as u32;
            if step.as_ref().map_or(true, starts_run) {
                end = pc;
            }
        }
        let has_atomics = steps.iter().flatten().any(may_be_global_atomic);
        let plan = |step: &Result<Step, _>| Plan::new(step.as_ref().ok()?);
        let plans = steps.iter().map(|step| plan(step).unwrap_or(Plan::OTHER)).collect();
        Ok(Self { mode, program, steps, plans, run_ends, has_atomics })
    }
}

/// It looks at the scoreboard.
fn observes(step: &Step) -> bool {
    step.reads_state || matches!(step.message, Some(Message::Fence { .. }))
}

fn starts_run(step: &Step) -> bool {
    step.is_indirect || step.is_unresolved() || observes(step)
}

fn ends_run(step: &Step) -> bool {
    match step.inst.op {
        Op::Branch(_) | Op::Sync(SyncFn::Barrier) => true,
        Op::Send(send) if send.eot => true,
        _ => observes(step),
    }
}

fn may_be_global_atomic(step: &Step) -> bool {
    use LegacyOp::{Atomic, QwordAtomic, TypedAtomic};
    match (step.inst.op, step.message) {
        (_, Some(Message::Lsc(lsc))) => matches!(lsc.op, LscOp::Atomic(_)) && lsc.unit != Sfid::Slm,
        (_, Some(Message::Legacy(legacy))) => {
            matches!(legacy.op, Atomic(_) | QwordAtomic(_) | TypedAtomic(_)) && !legacy.is_local()
        }
        (Op::Send(send), None) => send.sfid != Sfid::Sampler,
        _ => false,
    }
}
