//! The check that software has ordered what the hardware does not.
//!
//! Results appear at once, but each instruction stays "in flight" until a wait, or the depth of
//! its pipe, proves it complete. Touching the registers of one in flight is a fault.

mod transitions;

use genlift_asm::message::Message;
use genlift_asm::{Effects, Op, Pipe, Span, Storage, Token};

pub use transitions::{Entry, State, Transitions};

use crate::registers::ACCUMULATOR;
use crate::step::needs::{Dependencies, Queue, Touched, latency};
use crate::step::{Indirect, Listed, Step};
use crate::{Code, Rule};

/// Times count from the start of the current run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct InFlight {
    pc: u32,
    /// The run in whose lanes it acts, if it does not act in all.
    run: Option<u32>,
    /// Emptied as waits cover it.
    touched: Touched,
    /// Registers named by `a0`; for a message, its payloads and response.
    extra: [Span; 3],
    listed: Listed,
    is_dead: bool,
    no_mask: bool,
    queue: Option<Queue>,
    /// When its sources have been read.
    read_at: u32,
    ready_at: u32,
}

impl InFlight {
    /// What it reads, that the code does not name.
    fn extra_reads(&self, code: &Code) -> Vec<Span> {
        self.listed.spans(code.mode.target).chain(self.extra[..2].iter().copied()).collect()
    }

    fn shares_queue(&self, other: &Self) -> bool {
        self.queue.is_some() && self.queue == other.queue
    }
}

/// Two instructions that no wait orders.
pub struct Hazard {
    /// The later one.
    pub pc: usize,
    /// It is no fault if the lanes of this run, in which the earlier one was, are elsewhere.
    pub unless_apart_from: Option<u32>,
    pub rule: Rule,
}

/// The instructions in flight, the oldest first.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Scoreboard {
    pipes: [Vec<InFlight>; Pipe::IN_ORDER.len()],
    /// An `Atomic` product has no token until the last of its run gives it one.
    tokens: Vec<(Option<u8>, InFlight)>,
    clock: u32,
}

impl Scoreboard {
    /// Applies an instruction's waits, checks it, and puts it in flight. One that is dead touches
    /// nothing, and may lose its waits for unmasked instructions.
    fn issue(
        &mut self,
        code: &Code,
        (pc, run): (usize, Option<u32>),
        (step, indirect, is_dead): (&Step, Indirect, bool),
        hazards: &mut Vec<Hazard>,
    ) {
        let (needs, no_mask) = (&step.dependencies, step.inst.no_mask);
        self.wait(needs, is_dead);
        self.clock += step.slots;
        let mut entry = InFlight {
            pc: pc as u32,
            run: run.filter(|_| !no_mask),
            touched: Touched::default(),
            extra: [Indirect::EMPTY; 3],
            listed: Listed::NONE,
            is_dead,
            no_mask,
            queue: None,
            read_at: self.clock + latency::PAYLOAD,
            ready_at: self.clock + needs.latency,
        };
        if !is_dead {
            (entry.touched, entry.queue) = (needs.touched, needs.queue);
            if step.is_indirect {
                entry.extra = [indirect.read, Indirect::EMPTY, indirect.write];
                entry.listed = indirect.listed;
                entry.touched.reads |= Touched::set(&entry.extra_reads(code));
                entry.touched.writes |= Touched::set(&[indirect.write]);
            } else if let Op::Send(_) = step.inst.op {
                // Its descriptors may have come from `a0`, so the code does not tell.
                let grf = |spans: &[Span], index: usize| {
                    spans.get(index).copied().filter(|span| span.storage == Storage::Grf)
                };
                let Effects { reads, writes, .. } = &needs.effects;
                entry.extra = [grf(reads, 0), grf(reads, 1), grf(writes, 0)]
                    .map(|span| span.unwrap_or(Indirect::EMPTY));
            }
            let in_flight = self.pipes.iter().flatten().chain(self.tokens.iter().map(|it| &it.1));
            let near = in_flight.filter(|earlier| earlier.touched.may_conflict(entry.touched));
            hazards.extend(near.filter_map(|earlier| hazard(code, earlier, &entry)));
        }

        if let Some(index) = Pipe::IN_ORDER.iter().position(|it| it.0 == needs.effects.pipe) {
            let pipe = &mut self.pipes[index];
            if pipe.len() == needs.effects.pipe.depth(code.mode.target).into() {
                pipe.remove(0);
            }
            pipe.push(entry);
        } else if let Some(Token::Set(id)) = step.inst.swsb.token {
            // A dead instruction leaves the token to a holder whose wait it lost.
            if self.tokens.iter().all(|held| held.0 != Some(id)) {
                self.tokens.push((Some(id), entry));
            }
            if let Op::Dpas(_) = step.inst.op {
                self.tokens.iter_mut().for_each(|held| held.0 = held.0.or(Some(id)));
            }
        } else if let Op::Dpas(_) = step.inst.op {
            self.tokens.push((None, entry));
        }
    }

    fn wait(&mut self, needs: &Dependencies, is_dead: bool) {
        for (pipe, distance) in self.pipes.iter_mut().zip(needs.distances) {
            let Some(last) = pipe.len().checked_sub(distance.into()).filter(|_| distance > 0)
            else {
                continue;
            };
            self.clock = self.clock.max(pipe[last].ready_at);
            if is_dead {
                let masked = pipe[..=last].iter_mut().filter(|entry| !entry.no_mask);
                masked.for_each(|entry| entry.touched = Touched::default());
            } else {
                pipe.drain(..=last);
            }
        }
        for index in (0..self.tokens.len()).rev() {
            let (Some(id), holder) = self.tokens[index] else { continue };
            if (needs.source_waits | needs.result_waits) & 1 << id == 0 || is_dead && holder.no_mask
            {
                continue;
            }
            self.tokens[index].1.touched.reads = 0;
            for (_, earlier) in &mut self.tokens[..index] {
                if earlier.shares_queue(&holder) {
                    earlier.touched.reads = 0;
                }
            }
            self.clock = self.clock.max(holder.read_at);
            if needs.result_waits & 1 << id != 0 {
                self.clock = self.clock.max(holder.ready_at);
                self.tokens.remove(index);
            }
        }
    }

    /// Makes the present time 0, and returns what it was.
    fn rewind(&mut self) -> u32 {
        let now = std::mem::take(&mut self.clock);
        for entry in
            self.pipes.iter_mut().flatten().chain(self.tokens.iter_mut().map(|it| &mut it.1))
        {
            entry.read_at = entry.read_at.saturating_sub(now);
            entry.ready_at = entry.ready_at.saturating_sub(now);
        }
        now
    }

    fn messages_in_flight(&self, code: &Code) -> impl Iterator<Item = Message> {
        let holders = self.tokens.iter().map(|held| held.1).filter(|holder| !holder.is_dead);
        holders.filter_map(|holder| code.steps[holder.pc as usize].as_ref().ok()?.message)
    }
}

fn hazard(code: &Code, earlier: &InFlight, later: &InFlight) -> Option<Hazard> {
    let [first, second] = [earlier, later].map(|it| code.steps[it.pc as usize].as_ref().ok());
    let (first, second) = (first?, second?);
    let (old, new) = (&first.dependencies.effects, &second.dependencies.effects);
    let hazard = |what: String, unless_apart_from| {
        let (offset, text) =
            (code.program.offsets[earlier.pc as usize], first.inst.display(code.program.target));
        let rule = Rule::MissingWait(format!("{what} the instruction at {offset:#x}, `{text}`"));
        Some(Hazard { pc: later.pc as usize, unless_apart_from, rule })
    };
    if (old.serializes && new.pipe != Pipe::None)
        || (new.serializes && old.pipe != Pipe::OutOfOrder)
    {
        return hazard("use of a control register must not overlap".into(), None);
    }
    // Lanes on different sides of a branch keep to their own bytes. IGC relies on it.
    let missing = |what| hazard(what, later.run.and(earlier.run));
    // One pipe reads and writes in order, and forwards its accumulator.
    let same_pipe = old.pipe == new.pipe && old.pipe != Pipe::OutOfOrder;
    let clash = |old: [&[Span]; 2], new: [&[Span]; 2]| {
        let is_tracked = |span: &&Span| match span.storage {
            Storage::Grf => span.start < ACCUMULATOR,
            Storage::Accumulator => !same_pipe,
            _ => false,
        };
        old.into_iter().flatten().filter(is_tracked).find_map(|old| {
            let new = new.into_iter().flatten().find(|new| old.overlaps(**new))?;
            let name = if old.storage == Storage::Grf { "r" } else { "acc" };
            Some(format!(
                "{name}{}",
                old.start.max(new.start) / code.program.target.facts().register_bytes
            ))
        })
    };
    let (old_writes, new_writes) =
        ([&*old.writes, &earlier.extra[2..]], [&*new.writes, &later.extra[2..]]);
    if let Some(register) = clash(old_writes, [&new.reads, &later.extra_reads(code)]) {
        return missing(format!("{register} is read before it is written by"));
    }
    if same_pipe || [first, second].iter().all(|it| matches!(it.inst.op, Op::Dpas(_))) {
        return None;
    }
    if let Some(register) = clash(old_writes, new_writes) {
        return missing(format!("{register} is written before it is written by"));
    }
    if earlier.touched.reads != 0
        && !earlier.shares_queue(later)
        && let Some(register) = clash([&old.reads, &earlier.extra_reads(code)], new_writes)
    {
        return missing(format!("{register} is written before it is read by"));
    }
    None
}
