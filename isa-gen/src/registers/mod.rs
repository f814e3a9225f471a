//! From virtual registers to the register file, at the widest SIMD width that suits the kernel.

mod attempt;
mod check;
mod coalesce;
mod file;
mod flags;
mod packing;
mod place;
mod spill;
mod width;

pub(crate) use check::check;
pub(crate) use coalesce::leave_ssa;
pub(crate) use file::{RegisterFile, View};
pub(crate) use flags::SPARE_FLAG;
pub(crate) use width::fixed_for_calls;

use crate::flow::Flow;
use crate::lifetimes::{Lifetimes, Load, Scale, peak};
use crate::mir::{Bank, Inst, Op, Program};
use crate::payload::ThreadPayload;
use crate::schedule;
use crate::{Error, Isa};
use attempt::{Attempt, Candidate};
use cranelift_codegen::ir::Value;
use genlift_dialect::Interface;
use spill::Means;

/// More live uniform values than this, and the longest-lived become per-lane.
const MAX_UNIFORMS: i32 = 160;
/// Subroutines' pools lie side by side, so each is kept small while it has values to give up.
const MAX_SUBROUTINE_UNIFORMS: i32 = 24;
/// The most values that one instruction needs: three sources and a separate destination.
const MIN_VALUES: u32 = 4;
/// Half the lanes cost more than one spill or fill in this many instructions.
const INSTS_FOR_A_SPILL: u64 = 48;

pub(crate) enum Outcome {
    Placed(Program, RegisterFile),
    /// The uniform pool is too large, unless these become per-lane.
    Homeless(Vec<Value>),
}

/// A program, and what is live where in it.
#[derive(Clone)]
struct Measured {
    program: Program,
    lifetimes: Lifetimes,
    scale: Scale,
    pressure: Vec<Load>,
    peak: Load,
}

impl Measured {
    fn new(program: Program, flow: &Flow, scale: Scale) -> Self {
        let lifetimes = Lifetimes::new(&program, flow);
        let pressure = lifetimes.pressure(&program.tables, scale);
        Self { peak: peak(&pressure), program, lifetimes, scale, pressure }
    }

    fn hold_unread(&mut self, budget: Load) {
        self.lifetimes.hold_unread(&self.program, &mut self.pressure, self.scale, budget);
        if !self.lifetimes.held.is_empty() {
            self.peak = peak(&self.pressure);
        }
    }

    fn make_room(mut self, flow: &Flow, budget: i32, means: Means, rounds: usize) -> Self {
        for _ in 0..rounds {
            let Self { program, lifetimes, scale, pressure, peak } = &mut self;
            if peak.lanes <= budget
                || !spill::make_room(program, flow, lifetimes, pressure, *scale, budget, means)
            {
                break;
            }
            self = Self::new(self.program, flow, self.scale);
        }
        self
    }

    /// The values to make per-lane so that the other uniform ones fit.
    fn homeless(&self) -> Vec<Value> {
        // Leave a margin: demoting a value also lengthens its operands' lives.
        let kept = max_uniforms(&self.program) as usize / 2;
        let tables = &self.program.tables;
        let mut uniforms: Vec<_> =
            self.lifetimes.iter().filter(|&(reg, _)| tables.is_uniform(reg)).collect();
        uniforms.sort_by_key(|(_, life)| life.start);
        let (mut live, mut homeless) = (Vec::new(), Vec::new());
        for (reg, life) in uniforms {
            live.retain(|&(end, _)| end > life.start);
            live.extend(tables.regs[reg].origin.map(|value| (life.end, value)));
            let longest = (0..live.len()).max_by_key(|&index| live[index].0);
            homeless.extend(longest.filter(|_| live.len() > kept).map(|it| live.swap_remove(it).1));
        }
        homeless
    }
}

fn max_uniforms(program: &Program) -> i32 {
    if program.is_subroutine { MAX_SUBROUTINE_UNIFORMS } else { MAX_UNIFORMS }
}

/// How often the instructions that pass `test` are taken to run.
fn weigh(program: &Program, flow: &Flow, test: impl Fn(&Inst) -> bool) -> u64 {
    let counts =
        program.blocks.iter().map(|block| block.insts.iter().filter(|it| test(it)).count());
    counts.enumerate().map(|(position, count)| flow.weight(position) * count as u64).sum()
}

fn spills(program: &Program, flow: &Flow) -> u64 {
    if program.spill_slots == 0 {
        return 0;
    }
    weigh(program, flow, |inst| matches!(inst.op, Op::Spill(_) | Op::Fill(_)))
}

fn spills_heavily(program: &Program, flow: &Flow) -> bool {
    spills(program, flow) * INSTS_FOR_A_SPILL > weigh(program, flow, |_| true)
}

/// The registers that per-lane values may take.
fn room(isa: &Isa, file: &RegisterFile, program: &Program) -> i32 {
    let value = u32::from(file.scale.registers(Bank::Dwords));
    let limit = isa.register_limit.map(|it| it.clamp(MIN_VALUES, 256) * value);
    i32::from(file.capacity(program)).min(limit.map_or(i32::MAX, |it| it as i32))
}

pub(crate) fn allocate(
    isa: &Isa,
    interface: &Interface,
    payload: &mut ThreadPayload,
    program: Program,
    flow: &Flow,
    can_demote: bool,
) -> Result<Outcome, Error> {
    payload.mode = width::first_mode(isa, payload)?;
    let widths = width::candidates(isa, interface, payload, &program)?;
    payload.lanes = widths[0];
    let file = RegisterFile::new(payload, &program);
    let mut base = Measured::new(program, flow, file.scale);
    let comfortable =
        Load { lanes: room(isa, &file, &base.program) * 3 / 4, uniform: MAX_UNIFORMS / 4 };
    let Measured { program, lifetimes, pressure, scale, .. } = &mut base;
    if schedule::hoist(program, flow, lifetimes, pressure, *scale, comfortable) {
        base = Measured::new(base.program, flow, file.scale);
    }
    let Measured { program, lifetimes, pressure, scale, .. } = &mut base;
    if schedule::relieve_pressure(program, lifetimes, pressure, *scale, comfortable) {
        base = Measured::new(base.program, flow, file.scale);
    }
    if can_demote && base.peak.uniform > max_uniforms(&base.program) {
        return Ok(Outcome::Homeless(base.homeless()));
    }
    let mut search = Search { isa, flow, base, can_demote };
    let mut best = match search.best_of(&widths, payload) {
        Ok(best) => best,
        Err(homeless) => return Ok(Outcome::Homeless(homeless)),
    };
    for larger in width::larger_modes(isa, payload) {
        if best.as_ref().is_some_and(|best| !spills_heavily(&best.program, flow)) {
            break;
        }
        let smaller = std::mem::replace(&mut payload.mode, larger);
        let widths = width::candidates(isa, interface, payload, &search.base.program);
        // It costs up to half the threads, so it must at least halve the spills.
        let most = best.as_ref().map_or(u64::MAX, |best| spills(&best.program, flow) / 2);
        match search.best_of(&widths.unwrap_or_default(), payload) {
            Ok(Some(roomier)) if spills(&roomier.program, flow) <= most => best = Some(roomier),
            _ => payload.mode = smaller,
        }
    }
    let Some(Candidate { program, file, mode }) = best else {
        // Per-lane values can be spilled, and the pool cannot.
        if can_demote {
            return Ok(Outcome::Homeless(search.base.homeless()));
        }
        return Err(Error::Limit(format!(
            "the arguments and messages leave too few registers for SIMD{}",
            payload.lanes
        )));
    };
    (payload.lanes, payload.mode) = (file.lanes, mode);
    Ok(Outcome::Placed(program, file))
}

struct Search<'a> {
    isa: &'a Isa,
    flow: &'a Flow,
    base: Measured,
    can_demote: bool,
}

impl Search<'_> {
    /// The error is the values to make per-lane.
    fn best_of(
        &mut self,
        widths: &[u8],
        payload: &mut ThreadPayload,
    ) -> Result<Option<Candidate>, Vec<Value>> {
        let Self { isa, flow, ref mut base, can_demote } = *self;
        for (index, &lanes) in widths.iter().enumerate() {
            payload.lanes = lanes;
            let file = RegisterFile::new(payload, &base.program);
            if base.scale != file.scale {
                *base = Measured::new(std::mem::take(&mut base.program), flow, file.scale);
            }
            let narrower = &widths[index + 1..];
            let mut attempt =
                Attempt { isa, flow, payload, base, narrower, can_demote, to_beat: None };
            if let Some(candidate) = attempt.run(file)? {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }
}
