//! The check that software has ordered what the hardware does not.
//!
//! Results appear at once, but each instruction stays "in flight" until a wait, or the depth of
//! its pipe, proves it complete. Touching the registers of one in flight is a fault.

use genlift_asm::message::Message;
use genlift_asm::{
    Base, Effects, Flag, Inst, Op, Pipe, Sfid, Span, Storage, SyncFn, Target, Token, WaitPipe,
};

use crate::Rule;
use crate::error::Outcome;
use crate::registers::{ACCUMULATOR, CHUNK, lanes};
use crate::step::{Code, Step};

/// Cycles from the end of an instruction's issue to its result.
mod latency {
    pub const IN_ORDER: u64 = 10;
    pub const MATH: u64 = 20;
    pub const LOCAL: u64 = 30;
    pub const MEMORY: u64 = 200;
    pub const SAMPLER: u64 = 300;
    /// Until a message's payload has been read.
    pub const PAYLOAD: u64 = 10;
}

const RING: usize = 16;
const TOKENS: usize = 16;
const IN_ORDER_PIPES: [Pipe; 2] = [Pipe::Float, Pipe::Int];

/// Sets of registers, for a quick first test. Registers 64 apart share a bit, and the accumulators
/// share those of the last registers.
#[derive(Clone, Copy, Debug, Default)]
struct Touched {
    reads: u64,
    writes: u64,
}

impl Touched {
    fn set(spans: &[Span]) -> u64 {
        let bits = |span: &Span| match span.storage {
            Storage::Grf => (span.start / CHUNK..span.end.div_ceil(CHUNK))
                .fold(0, |set, register| set | 1 << (register % 64)),
            Storage::Accumulator => 1 << 63,
            _ => 0,
        };
        spans.iter().map(bits).fold(0, |all, bits| all | bits)
    }

    fn may_conflict(self, other: Self) -> bool {
        self.writes & (other.reads | other.writes) | self.reads & other.writes != 0
    }
}

/// Requests to one unit, for the same lanes, have their sources read in order. IGC relies on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Queue {
    /// `None` is the maths unit.
    unit: Option<Sfid>,
    exec_size: u8,
    first_lane: u8,
    no_mask: bool,
    predicate: Option<Flag>,
}

impl Queue {
    fn of(inst: &Inst) -> Option<Self> {
        let unit = match inst.op {
            Op::Send(send) => Some(send.sfid),
            Op::Math(_) => None,
            _ => return None,
        };
        let &Inst { exec_size, first_lane, no_mask, .. } = inst;
        Some(Self {
            unit,
            exec_size,
            first_lane,
            no_mask,
            predicate: inst.predicate.map(|_| inst.flag),
        })
    }
}

/// What the scoreboard needs to know of an instruction.
#[derive(Debug)]
pub struct Dependencies {
    effects: Effects,
    touched: Touched,
    /// For each in-order pipe, the distance waited for, or 0.
    distances: [u8; 2],
    /// The tokens whose sources are waited for, and those whose results are.
    source_waits: u32,
    result_waits: u32,
    latency: u64,
    queue: Option<Queue>,
}

impl Dependencies {
    pub fn new(target: Target, inst: &Inst) -> Self {
        let effects = inst.effects(target);
        let distances = match inst.swsb.distance.map(|distance| match distance.pipe {
            WaitPipe::Implied => (inst.implied_wait_pipe(target), distance.count),
            named => (named, distance.count),
        }) {
            Some((WaitPipe::All, count)) => [count, count],
            Some((WaitPipe::Float, count)) => [count, 0],
            Some((WaitPipe::Int, count)) => [0, count],
            _ => [0, 0],
        };
        let listed = if let Base::Imm(mask) = inst.src[0].base { mask } else { u32::MAX };
        let (mut source_waits, mut result_waits) = match inst.op {
            Op::Sync(SyncFn::AllRead) => (listed, 0),
            Op::Sync(SyncFn::AllWrite) => (0, listed),
            _ => (0, 0),
        };
        match inst.swsb.token {
            Some(Token::Src(id)) => source_waits |= 1 << id,
            Some(Token::Dst(id) | Token::Set(id)) => result_waits |= 1 << id,
            None => {}
        }
        let latency = match inst.op {
            Op::Math(_) => latency::MATH,
            Op::Send(send) => match (send.sfid, Message::decode(target, send, inst.exec_size)) {
                (Sfid::Sampler, _) => latency::SAMPLER,
                (Sfid::Slm | Sfid::Gateway, _) => latency::LOCAL,
                (_, Some(Message::Legacy(legacy))) if legacy.is_local() => latency::LOCAL,
                _ => latency::MEMORY,
            },
            _ => latency::IN_ORDER,
        };
        let touched = match effects.serializes {
            true => Touched { reads: u64::MAX, writes: u64::MAX },
            false => Touched {
                reads: Touched::set(&effects.reads),
                writes: Touched::set(&effects.writes),
            },
        };
        Self {
            effects,
            touched,
            distances,
            source_waits,
            result_waits,
            latency,
            queue: Queue::of(inst),
        }
    }
}

/// The registers that an instruction reaches through `a0`, this time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Indirect {
    pub read: Span,
    pub write: Span,
}

impl Indirect {
    pub const EMPTY: Span = Span { storage: Storage::Grf, start: 0, end: 0 };
    pub const NONE: Self = Self { read: Self::EMPTY, write: Self::EMPTY };
}

#[derive(Clone, Copy)]
struct InFlight {
    pc: u32,
    /// Emptied as waits cover it.
    touched: Touched,
    /// Registers named by `a0`; for a message, its payloads and response.
    extra: [Span; 3],
    live: u32,
    no_mask: bool,
    queue: Option<Queue>,
    issued_at: u64,
    ready_at: u64,
}

impl InFlight {
    fn shares_queue(&self, other: &Self) -> bool {
        self.queue.is_some() && self.queue == other.queue
    }
}

const IDLE: InFlight = InFlight {
    pc: 0,
    touched: Touched { reads: 0, writes: 0 },
    extra: [Indirect::EMPTY; 3],
    live: 0,
    no_mask: false,
    queue: None,
    issued_at: 0,
    ready_at: 0,
};

struct InOrder {
    ring: [InFlight; RING],
    issued: usize,
    /// All before this are complete.
    complete: usize,
}

pub struct Scoreboard {
    depth: usize,
    pipes: [InOrder; 2],
    tokens: [InFlight; TOKENS],
    busy_tokens: u32,
    pub clock: u64,
}

impl Scoreboard {
    pub fn new(target: Target) -> Self {
        Self {
            depth: target.facts().pipe_depth.into(),
            pipes: [(); 2].map(|()| InOrder { ring: [IDLE; RING], issued: 0, complete: 0 }),
            tokens: [IDLE; TOKENS],
            busy_tokens: 0,
            clock: 0,
        }
    }

    /// Applies an instruction's waits, checks it, and puts it in flight. `live` is the thread's lanes for which it runs. With none it
    /// touches nothing, and may lose its waits for unmasked instructions.
    #[inline]
    pub fn issue(
        &mut self,
        code: &Code,
        pc: usize,
        step: &Step,
        indirect: Indirect,
        live: u32,
    ) -> Outcome {
        let (needs, is_dead) = (&step.dependencies, live == 0);
        self.wait(needs, is_dead);
        let mut entry = InFlight { pc: pc as u32, live, no_mask: step.inst.no_mask, ..IDLE };
        if !is_dead {
            (entry.touched, entry.queue) = (needs.touched, needs.queue);
            if step.is_indirect {
                entry.extra = [indirect.read, Indirect::EMPTY, indirect.write];
                entry.touched.reads |= Touched::set(&[indirect.read]);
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
            self.check(code, &entry)?;
        }

        self.clock += u64::from(step.slots);
        (entry.issued_at, entry.ready_at) = (self.clock, self.clock + needs.latency);
        if let Some(index) = IN_ORDER_PIPES.iter().position(|&pipe| pipe == needs.effects.pipe) {
            let pipe = &mut self.pipes[index];
            pipe.ring[pipe.issued % RING] = entry;
            pipe.issued += 1;
            pipe.complete = pipe.complete.max(pipe.issued.saturating_sub(self.depth));
        } else if let Some(Token::Set(id)) = step.inst.swsb.token {
            // A dead instruction leaves the token to a holder whose wait it lost.
            if self.busy_tokens & 1 << id == 0 {
                self.tokens[usize::from(id)] = entry;
                self.busy_tokens |= 1 << id;
            }
        }
        Ok(())
    }

    pub fn messages_in_flight(&self, code: &Code) -> impl Iterator<Item = Message> {
        let holders = lanes(self.busy_tokens).map(|id| self.tokens[id as usize]);
        let steps = holders.filter(|holder| holder.live != 0).map(|it| &code.steps[it.pc as usize]);
        steps.filter_map(|step| step.as_ref().ok()?.message)
    }

    /// Completes every in-order instruction.
    pub fn drain(&mut self) {
        self.pipes.iter_mut().for_each(|pipe| pipe.complete = pipe.issued);
    }

    #[inline]
    fn wait(&mut self, needs: &Dependencies, is_dead: bool) {
        for (pipe, distance) in self.pipes.iter_mut().zip(needs.distances) {
            let upto = (pipe.issued + 1).saturating_sub(distance.into());
            if distance == 0 || upto <= pipe.complete {
                continue;
            }
            self.clock = self.clock.max(pipe.ring[(upto - 1) % RING].ready_at);
            if !is_dead {
                pipe.complete = upto;
                continue;
            }
            for index in pipe.complete..upto {
                let entry = &mut pipe.ring[index % RING];
                if !entry.no_mask {
                    entry.touched = Touched::default();
                }
            }
        }
        for id in lanes((needs.source_waits | needs.result_waits) & self.busy_tokens) {
            let holder = self.tokens[id as usize];
            if is_dead && holder.no_mask {
                continue;
            }
            for other in lanes(self.busy_tokens) {
                let other = &mut self.tokens[other as usize];
                if other.shares_queue(&holder) && other.issued_at <= holder.issued_at {
                    other.touched.reads = 0;
                }
            }
            self.clock = self.clock.max(holder.issued_at + latency::PAYLOAD);
            if needs.result_waits & 1 << id != 0 {
                self.clock = self.clock.max(holder.ready_at);
                self.busy_tokens &= !(1 << id);
            }
        }
    }

    #[inline]
    fn check(&self, code: &Code, later: &InFlight) -> Outcome {
        for pipe in &self.pipes {
            for index in pipe.complete..pipe.issued {
                let earlier = &pipe.ring[index % RING];
                if earlier.touched.may_conflict(later.touched) {
                    check_pair(code, earlier, later)?;
                }
            }
        }
        for id in lanes(self.busy_tokens) {
            let earlier = &self.tokens[id as usize];
            if earlier.touched.may_conflict(later.touched) {
                check_pair(code, earlier, later)?;
            }
        }
        Ok(())
    }
}

fn check_pair(code: &Code, earlier: &InFlight, later: &InFlight) -> Outcome {
    let (Ok(first), Ok(second)) =
        (&code.steps[earlier.pc as usize], &code.steps[later.pc as usize])
    else {
        return Ok(());
    };
    let (old, new) = (&first.dependencies.effects, &second.dependencies.effects);
    let missing = |what: String| {
        let (offset, text) =
            (code.program.offsets[earlier.pc as usize], first.inst.display(code.program.target));
        Err(Rule::MissingWait(format!("{what} the instruction at {offset:#x}, `{text}`")).into())
    };
    if (old.serializes && new.pipe != Pipe::None)
        || (new.serializes && old.pipe != Pipe::OutOfOrder)
    {
        return missing("use of a control register must not overlap".into());
    }
    // Lanes on different sides of a branch keep to their own bytes. IGC relies on it.
    if earlier.live & later.live == 0 {
        return Ok(());
    }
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
    if let Some(register) = clash(old_writes, [&new.reads, &later.extra[..2]]) {
        return missing(format!("{register} is read before it is written by"));
    }
    if same_pipe {
        return Ok(());
    }
    if let Some(register) = clash(old_writes, new_writes) {
        return missing(format!("{register} is written before it is written by"));
    }
    if earlier.touched.reads != 0
        && !earlier.shares_queue(later)
        && let Some(register) = clash([&old.reads, &earlier.extra[..2]], new_writes)
    {
        return missing(format!("{register} is written before it is read by"));
    }
    Ok(())
}
