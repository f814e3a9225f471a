//! Spills, schedules and packs a program at one width, with a wider margin each time that it does not fit.

use super::packing::Strategy;
use super::place::Tenants;
use super::spill::Means;
use super::{Measured, RegisterFile, flags, room, spills_heavily, width};
use crate::Isa;
use crate::bits::MAX_MEMBERS;
use crate::flow::Flow;
use crate::lifetimes::{Load, Scale};
use crate::mir::Program;
use crate::payload::ThreadPayload;
use crate::schedule::{self, Machine, Schedule};
use cranelift_codegen::ir::Value;
use genlift_asm::Mode;

/// What the scheduler may add to the uniform values that are live.
const UNIFORM_HEADROOM: i32 = 16;
/// In dwords. Whole registers would cost a chain of calls one for each level.
const SUBROUTINE_POOL_STEP: u16 = 4;
/// The registers that are left unused, for the gaps between tuples, at each attempt.
const MARGINS: [i32; 7] = [2, 6, 12, 20, 32, 56, 256];
/// The scheduler fills what is spare with responses, which leave about one register in so many as a gap.
const REGISTERS_FOR_A_GAP: i32 = 8;
/// Making room needs registers of its own, so it can take several rounds.
const MAX_ROUNDS: usize = 6;
/// Where values are computed again anyway, one register in so many is freed for loads in flight.
const LOADS_SHARE: i32 = 6;
/// From this margin on, a schedule that is no heavier than the unscheduled code is not made again.
const WIDE_MARGIN: i32 = 12;
/// A file with fewer registers to spare than this has held the scheduler back.
const CROWDED: i32 = 8;
/// What it costs to start a thread and to load its payload.
const THREAD_CYCLES: u64 = 250;

/// The code for one width.
pub(super) struct Candidate {
    pub program: Program,
    pub file: RegisterFile,
    pub mode: Mode,
}

/// The cycles for 32 work-items, from those for a thread.
fn cost(cycles: u64, lanes: u8) -> u64 {
    (THREAD_CYCLES + cycles) * u64::from(32 / lanes)
}

/// The cost below which a narrower width is preferred to this one.
fn to_beat(cycles: u64, lanes: u8) -> u64 {
    cost(cycles, lanes) * 7 / 8
}

/// One width's try.
pub(super) struct Attempt<'a> {
    pub isa: &'a Isa,
    pub flow: &'a Flow,
    pub payload: &'a mut ThreadPayload,
    pub base: &'a Measured,
    /// The widths to fall back on.
    pub narrower: &'a [u8],
    /// Uniform values can still become per-lane, if this fails.
    pub can_demote: bool,
    /// A wider one has been scheduled, and stays unless this costs less.
    pub to_beat: Option<u64>,
}

impl Attempt<'_> {
    /// The error is the values to make per-lane.
    pub fn run(&mut self, mut file: RegisterFile) -> Result<Option<Candidate>, Vec<Value>> {
        let (base, flow, scale) = (self.base, self.flow, file.scale);
        let means = if file.issues() > 1 && !self.narrower.is_empty() {
            Means::Recomputing
        } else {
            Means::Any
        };
        let stacked = i32::from(base.program.callees.pool_dwords);
        file.pool_registers = pool_registers(stacked + base.peak.uniform + UNIFORM_HEADROOM, scale);
        let room = room(self.isa, &file, &base.program);
        if self.is_hopeless(room, means, &file) {
            return Ok(None);
        }
        // The schedule gives way first, and only then are more values spilled.
        let spill_margins = [0, 0].into_iter().chain(MARGINS);
        let (mut roomier, mut failed_with) = (None::<Measured>, i32::MAX);
        let margins = MARGINS.into_iter().chain([room; 2]).zip(spill_margins);
        let gaps = (room - base.peak.lanes) / REGISTERS_FOR_A_GAP;
        for (margin, spill_margin) in margins.skip_while(|&(margin, _)| margin < gaps) {
            let budget = room - spill_margin;
            let least = roomier.as_ref().unwrap_or(base).peak.lanes;
            if least > budget {
                roomier = Some(self.fit(budget, means, &file));
            } else if margin < room
                && (failed_with <= room - margin || failed_with <= least && margin >= WIDE_MARGIN)
            {
                // The schedule that has just failed is as light as this one would be.
                continue;
            }
            let fitted = roomier.as_ref().unwrap_or(base);
            if !self.narrower.is_empty()
                && (fitted.peak.lanes > budget || spills_heavily(&fitted.program, flow))
            {
                return Ok(None);
            }
            let budget =
                Load { lanes: room - margin, uniform: fitted.peak.uniform + UNIFORM_HEADROOM };
            let program = &fitted.program;
            let (lifetimes, pressure) =
                (&mut fitted.lifetimes.clone(), &mut fitted.pressure.clone());
            lifetimes.hold_unread(program, pressure, scale, budget);
            let (machine, loses) = (machine(&file), self.loses(program, &file));
            let Some(Schedule { order, cycles, least_if_halved }) =
                schedule::hide_latency(program, lifetimes, pressure, flow, machine, budget, loses)
            else {
                return Ok(None);
            };
            let mut done = Measured::new(flags::assign(program, &order, file.lanes), flow, scale);
            done.hold_unread(budget);
            failed_with = done.peak.lanes;
            // A crowded file keeps few loads in flight, so half the lanes may be faster.
            let to_beat = to_beat(cycles, file.lanes);
            if file.issues() > 1
                && done.peak.lanes + CROWDED > budget.lanes
                && cost(least_if_halved, file.lanes / 2) < to_beat
                && let Some(rival) = self.rival(to_beat)?
            {
                return Ok(Some(rival));
            }
            let is_last_resort = !self.can_demote && Some(&spill_margin) == MARGINS.last();
            if let Some(mode) = self.place(&done, room, is_last_resort, &mut file)? {
                return Ok(Some(Candidate { program: done.program, file, mode }));
            }
        }
        Ok(None)
    }

    /// The program with at most `budget` registers live, if `means` can bring that about.
    fn fit(&self, budget: i32, means: Means, file: &RegisterFile) -> Measured {
        let fitted = self.base.clone().make_room(self.flow, budget, means, MAX_ROUNDS);
        // Half a file is too small to give any away, and code that spills has no cheap values left.
        if file.issues() > 1 || fitted.program.spill_slots > self.base.program.spill_slots {
            return fitted;
        }
        fitted
            .make_room(self.flow, budget - budget / LOADS_SHARE, Means::Recomputing, 1)
            .make_room(self.flow, budget, means, MAX_ROUNDS)
    }

    /// The code for the next width, which has the same scale, if it costs less than `to_beat`.
    fn rival(&mut self, to_beat: u64) -> Result<Option<Candidate>, Vec<Value>> {
        let Some((&lanes, narrower)) = self.narrower.split_first() else { return Ok(None) };
        let own = std::mem::replace(&mut self.payload.lanes, lanes);
        let file = RegisterFile::new(self.payload, &self.base.program);
        let rival =
            Attempt { payload: self.payload, narrower, to_beat: Some(to_beat), ..*self }.run(file);
        self.payload.lanes = own;
        rival
    }

    /// Whether the width can be given up before any work is done for it.
    fn is_hopeless(&self, room: i32, means: Means, file: &RegisterFile) -> bool {
        let most = if means == Means::Recomputing { room * 4 / 3 } else { room * 2 };
        !self.narrower.is_empty() && self.base.peak.lanes > most
            || self.loses(&self.base.program, file)(0)
    }

    /// Tells whether the wider one stays, if a thread of `program` stalls for so many cycles.
    fn loses(&self, program: &Program, file: &RegisterFile) -> impl Fn(u64) -> bool + use<> {
        let issuing = || schedule::issue_cycles(program, self.flow, machine(file));
        let (race, lanes) = (self.to_beat.map(|to_beat| (issuing(), to_beat)), file.lanes);
        move |stalled| {
            race.is_some_and(|(issuing, to_beat)| cost(issuing + stalled, lanes) >= to_beat)
        }
    }

    /// Packs a scheduled program into `file`, and answers the smallest mode that holds it.
    fn place(
        &self,
        done: &Measured,
        room: i32,
        is_last_resort: bool,
        file: &mut RegisterFile,
    ) -> Result<Option<Mode>, Vec<Value>> {
        let Measured { program, lifetimes, scale, peak, .. } = done;
        let alignment = self.payload.hardware.facts().ternary_dst_alignment;
        let [uniform, lanes] = Tenants::new(program, lifetimes, *scale, alignment);
        let strategies = if self.narrower.is_empty() { Strategy::ALL } else { Strategy::USUAL };
        file.seats.resize(program.tables.regs.len());
        let fits =
            |&dwords: &u16| strategies.iter().any(|&it| uniform.place(dwords, it, &mut file.seats));
        let dwords = pool_sizes(done, room).find(fits).ok_or_else(|| done.homeless())?;
        let start = program.callees.pool_dwords.next_multiple_of(uniform.alignment());
        file.own_pool = start..start + dwords;
        file.pool_registers = pool_registers(file.own_pool.end.into(), *scale);
        // A smaller file lets an EU hold more threads.
        let (staging, all) = (file.staging, self.payload.mode);
        for mode in width::smaller_modes(self.isa, self.payload).chain([all]) {
            file.staging = staging.saturating_sub((all.registers - mode.registers) as u8);
            let capacity = file.capacity(program);
            let comfortable = (peak.lanes + CROWDED) as u16;
            // A subroutine leaves its callers what it can.
            let least = if program.is_subroutine { comfortable } else { capacity };
            let usual = (least..capacity).step_by(CROWDED as usize).chain([capacity]);
            // One message can need more than a subroutine's share, and its callers may do with less.
            let most = if is_last_resort { file.lane_registers() } else { capacity };
            let mut windows = usual.chain(capacity + 1..=most);
            let fits = |&window: &u16| {
                peak.lanes <= window.into()
                    && strategies.iter().any(|&it| lanes.place(window, it, &mut file.seats))
            };
            if (mode == all || comfortable <= capacity)
                && let Some(window) = windows.find(fits)
            {
                file.window = window;
                return Ok(Some(mode));
            }
        }
        Ok(None)
    }
}

fn machine(file: &RegisterFile) -> Machine {
    Machine { scale: file.scale, issues: file.issues() }
}

/// The dwords to try for a function's own part of the pool, the best first.
fn pool_sizes(done: &Measured, room: i32) -> impl Iterator<Item = u16> {
    let Measured { program, scale, peak, .. } = done;
    let (least, step) = if program.is_subroutine {
        ((peak.uniform as u16).next_multiple_of(SUBROUTINE_POOL_STEP), SUBROUTINE_POOL_STEP)
    } else {
        let registers = pool_registers(peak.uniform, *scale);
        let spare = (room - peak.lanes).clamp(0, 2 * i32::from(registers)) as u16 / 2;
        ((registers + spare) * scale.dwords(), scale.dwords())
    };
    (least..=MAX_MEMBERS).step_by(step.into())
}

fn pool_registers(dwords: i32, scale: Scale) -> u16 {
    (dwords as u16).div_ceil(scale.dwords())
}
