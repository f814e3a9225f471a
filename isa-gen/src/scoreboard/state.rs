//! What may still be in flight at a point, and what an instruction must therefore wait for.
//!
//! A masked instruction with no live lane may be dropped along with its wait. So its wait counts
//! only for later masked instructions on the same lanes, which no lane can reach unless one passed
//! through it or came by a path whose state is merged in.

use super::footprint::{Footprint, OCTETS, Octets, Touched};
use crate::bits::Bits;
use crate::hardware::TOKENS;
use genlift_asm::{Distance, Inst, Op, Operand, Pipe, Swsb, SyncFn, Target, Token, WaitPipe};
use std::ops::Range;

/// Each in-order pipe that is used, and its part of `State::recent`, which is as long as it is deep.
const PIPES: [(Pipe, WaitPipe, Range<usize>); 4] = [
    (Pipe::Float, WaitPipe::Float, 0..10),
    (Pipe::Int, WaitPipe::Int, 10..20),
    (Pipe::Math, WaitPipe::Math, 20..37),
    (Pipe::Long, WaitPipe::Long, 37..51),
];
/// The first so many are in use from the start.
const COMMON_PIPES: usize = 2;

/// The holders of one token that may not be complete.
#[derive(Clone, Copy, Default)]
struct Holder {
    for_masked: Touched,
    /// The lanes that have yet to wait for its sources to be read, and for its result.
    unread: Octets,
    unwritten: Octets,
    /// What earlier holders touched, and the lanes that have neither awaited them nor taken over.
    earlier: Touched,
    unaware: Octets,
    /// The lanes of the only holder, if no branch has come since. An instruction on all of those
    /// is dropped only if the holder was, so its wait counts for everything.
    fresh: Octets,
    for_unmasked: Touched,
    /// It ran even in a block with no lane, so only an unmasked wait is sure to see it out.
    unmasked: bool,
}

impl Holder {
    fn is_settled_by(&self, inst: &Footprint) -> bool {
        self.fresh != 0 && self.fresh & !inst.mask == 0
    }
}

#[derive(Clone)]
pub(super) struct State {
    /// For each pipe that is in use, its latest instructions, newest first.
    recent: Vec<Touched>,
    /// For each pipe and octet, how many of the oldest of those a masked instruction of this block
    /// has awaited.
    settled: [[u8; OCTETS]; PIPES.len()],
    holders: [Holder; TOKENS],
    /// At least what any of them touches. Most instructions meet none of it.
    in_flight: Touched,
    must_drain: bool,
}

/// What one instruction waits for. Tokens are bits.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    distance: Option<Distance>,
    results: u16,
    sources: u16,
    /// The token waits that must be on an unmasked instruction.
    unmasked: u16,
}

impl Default for State {
    fn default() -> Self {
        let recent = vec![Touched::default(); PIPES[COMMON_PIPES].2.start];
        let (settled, holders, in_flight) = Default::default();
        Self { recent, settled, holders, in_flight, must_drain: false }
    }
}

impl State {
    /// Takes in another path's state, and answers whether that added anything.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut changed = other.must_drain && !std::mem::replace(&mut self.must_drain, true);
        self.recent.resize(self.recent.len().max(other.recent.len()), Touched::default());
        for (mine, &theirs) in self.recent.iter_mut().zip(&other.recent) {
            changed |= mine.merge(theirs);
        }
        self.in_flight.merge(other.in_flight);
        for (mine, theirs) in self.holders.iter_mut().zip(&other.holders) {
            changed |= mine.for_masked.merge(theirs.for_masked)
                | mine.for_unmasked.merge(theirs.for_unmasked);
            changed |= theirs.unread & !mine.unread | theirs.unwritten & !mine.unwritten != 0;
            changed |= mine.earlier.merge(theirs.earlier) | (theirs.unaware & !mine.unaware != 0);
            mine.unaware |= theirs.unaware;
            mine.unread |= theirs.unread;
            mine.unwritten |= theirs.unwritten;
            changed |= theirs.unmasked && !std::mem::replace(&mut mine.unmasked, true);
        }
        changed
    }

    pub fn step(&mut self, inst: &Footprint) -> Waits {
        if inst.is_branch {
            self.holders.iter_mut().for_each(|holder| holder.fresh = 0);
        }
        let mut waits = self.await_tokens(inst);
        waits.distance = self.await_pipes(inst);
        if let Some(token) = inst.token {
            let holder = &mut self.holders[token];
            // Taking a token waits for its last holder.
            if inst.mask == 0 || holder.is_settled_by(inst) {
                *holder = Holder::default();
            }
            if holder.unaware & !inst.mask == 0 {
                holder.earlier = Touched::default();
            }
            if holder.unwritten & !inst.mask != 0 {
                holder.earlier.merge(holder.for_masked);
            }
            holder.unaware = (holder.unaware | holder.unwritten) & !inst.mask;
            holder.fresh = if holder.for_unmasked == Touched::default() { inst.mask } else { 0 };
            holder.for_masked = inst.touched;
            (holder.unread, holder.unwritten) = (inst.all, inst.all);
            holder.for_unmasked.merge(inst.touched);
            holder.unmasked = inst.mask == 0;
            self.in_flight.merge(inst.touched);
        }
        if let Some(pipe) = PIPES.iter().position(|it| it.0 == inst.pipe) {
            let Range { start, end } = PIPES[pipe].2;
            self.recent.resize(self.recent.len().max(end), Touched::default());
            self.recent.copy_within(start..end - 1, start + 1);
            self.recent[start] = inst.touched;
            self.settled[pipe] = self.settled[pipe].map(|count| count.saturating_sub(1));
        }
        waits
    }

    fn await_tokens(&mut self, inst: &Footprint) -> Waits {
        let mut waits = Waits::default();
        if inst.waits_for_all_tokens {
            self.holders = Default::default();
        }
        let Touched { reads, writes } = inst.touched;
        let hazards = Touched { reads: writes, writes: reads | writes };
        if inst.token.is_none() && !self.in_flight.meets(&hazards) {
            return waits;
        }
        for (token, holder) in self.holders.iter_mut().enumerate() {
            if !holder.for_unmasked.meets(&hazards) && inst.token != Some(token) {
                continue;
            }
            let for_lanes = |registers, lanes: Octets| {
                if lanes & inst.mask == 0 { Bits::NONE } else { registers }
            };
            let mut pending = match inst.mask {
                0 => holder.for_unmasked,
                _ => Touched {
                    reads: for_lanes(holder.for_masked.reads, holder.unread),
                    writes: for_lanes(holder.for_masked.writes, holder.unwritten),
                },
            };
            if holder.unaware & inst.mask != 0 {
                pending.merge(holder.earlier);
            }
            let may_outlive_us = holder.unmasked && inst.mask != 0;
            let result =
                pending.writes.meets(reads | writes) || may_outlive_us && inst.token == Some(token);
            if !result && !pending.reads.meets(writes) {
                continue;
            }
            *(if result { &mut waits.results } else { &mut waits.sources }) |= 1 << token;
            waits.unmasked |= u16::from(may_outlive_us) << token;
            let left = |touched: Touched| Touched {
                reads: Bits::NONE,
                writes: if result { Bits::NONE } else { touched.writes },
            };
            let is_sure = inst.mask == 0 || may_outlive_us || holder.is_settled_by(inst);
            if is_sure {
                holder.for_unmasked = left(holder.for_unmasked);
                holder.unmasked &= !result;
            }
            let served = if is_sure { inst.all } else { inst.mask };
            holder.unread &= !served;
            if result {
                holder.unwritten &= !served;
                holder.unaware &= !served;
            }
        }
        if inst.token.is_some() || waits.results != 0 {
            self.in_flight = Touched::default();
            self.holders.iter().for_each(|holder| _ = self.in_flight.merge(holder.for_unmasked));
        }
        waits
    }

    fn await_pipes(&mut self, inst: &Footprint) -> Option<Distance> {
        let drains = std::mem::replace(&mut self.must_drain, inst.drains_next) || inst.drains;
        let Touched { reads, writes } = inst.touched;
        let mut distance: Option<Distance> = None;
        for (index, (pipe, name, part)) in PIPES.into_iter().enumerate() {
            let depth = part.len();
            let Some(recent) = self.recent.get_mut(part) else { break };
            let own = || (0..OCTETS).filter(|octet| inst.mask >> octet & 1 == 1);
            let visible = depth
                - usize::from(own().map(|octet| self.settled[index][octet]).min().unwrap_or(0));
            // Within a pipe, reads and writes are each done in order.
            let overwritten = if pipe == inst.pipe { Bits::NONE } else { writes };
            let hazards = Touched { reads: overwritten, writes: reads | overwritten };
            let conflicts = |earlier: &Touched| earlier.meets(&hazards);
            let age = if drains { Some(0) } else { recent[..visible].iter().position(conflicts) };
            let Some(age) = age else { continue };
            if inst.mask == 0 {
                recent[age..].fill(Touched::default());
            }
            for octet in own() {
                self.settled[index][octet] = self.settled[index][octet].max((depth - age) as u8);
            }
            let count = Distance::MAX.min(age as u8 + 1);
            distance = Some(match distance {
                None => Distance { pipe: name, count },
                Some(other) => Distance { pipe: WaitPipe::All, count: count.min(other.count) },
            });
        }
        distance
    }
}

impl Waits {
    /// Appends `inst` with as many of the waits as it can carry, after `sync`s for the rest.
    pub fn attach(self, target: Target, mut inst: Inst, out: &mut Vec<Inst>) {
        let has_one_pipe = !target.facts().split_pipes;
        let mut distance = self.distance.map(|distance| {
            if has_one_pipe { Distance { pipe: WaitPipe::Implied, ..distance } } else { distance }
        });
        let paired = inst.paired_wait_pipe(target);
        // The distance as it must be written beside a token, if it then still covers the same.
        let beside_token = |distance: Distance| {
            let can_share = |it: &Distance| {
                let token = inst.swsb.token.or(inst.is_eot().then_some(Token::Set(0)));
                inst.can_carry(
                    target,
                    Swsb { distance: Some(*it), token: token.or(Some(Token::Dst(0))) },
                )
            };
            let same = has_one_pipe
                || paired == WaitPipe::All
                || inst.implied_wait_pipe(target) == distance.pipe;
            // The pipe that a bare distance on `dpas` counts in is not documented.
            let same = same && !matches!(inst.op, Op::Dpas(_));
            [Some(distance), same.then_some(Distance { pipe: paired, ..distance })]
                .into_iter()
                .flatten()
                .find(can_share)
        };
        let shared = distance.map(beside_token);
        if inst.swsb.token.is_some() || inst.is_eot() {
            match shared {
                Some(None) => out.push(Inst::wait(Swsb { distance: distance.take(), token: None })),
                _ => distance = shared.flatten(),
            }
        }
        let (mut results, mut sources) = (self.results, self.sources);
        if let Some(Token::Set(own)) = inst.swsb.token {
            // Taking a token waits for its holder.
            let implied = 1 << own & !self.unmasked;
            (results, sources) = (results & !implied, sources & !implied);
        } else if !inst.is_eot() && shared != Some(None) {
            // The rarer kind goes on the instruction, since one `sync` serves all of the other.
            let mut kinds = [(&mut results, Token::Dst as fn(_) -> _), (&mut sources, Token::Src)];
            kinds.sort_by_key(|(tokens, _)| tokens.count_ones());
            for (tokens, kind) in kinds {
                let Some(number) = (*tokens & !self.unmasked).checked_ilog2() else { continue };
                let swsb = Swsb { distance: shared.flatten(), token: Some(kind(number as u8)) };
                if inst.can_carry(target, swsb) {
                    (inst.swsb.token, distance) = (swsb.token, swsb.distance);
                    *tokens &= !(1 << number);
                    break;
                }
            }
        }
        let syncs = [
            wait_for(sources, Token::Src, SyncFn::AllRead),
            wait_for(results, Token::Dst, SyncFn::AllWrite),
        ];
        for mut sync in syncs.into_iter().flatten() {
            // After an indirect source, only a `sync.nop` may come before the wait for it.
            if sync.op != Op::Sync(SyncFn::Nop) {
                sync.swsb.distance =
                    distance.take_if(|it| has_one_pipe || it.pipe == WaitPipe::All);
            }
            out.push(sync);
        }
        inst.swsb.distance = distance;
        out.push(inst);
    }
}

fn wait_for(tokens: u16, one: fn(u8) -> Token, several: SyncFn) -> Option<Inst> {
    let last = tokens.checked_ilog2()?;
    if tokens.is_power_of_two() {
        return Some(Inst::wait(Swsb::token(one(last as u8))));
    }
    let mut sync = Inst::sync(several).unmasked();
    sync.src[0] = Operand::ud(tokens.into());
    Some(sync)
}

#[test]
fn the_state_has_room_for_every_target() {
    for &target in Target::ALL {
        assert!(usize::from(target.facts().tokens) >= TOKENS);
        assert!(PIPES.iter().all(|(pipe, _, part)| usize::from(pipe.depth(target)) <= part.len()));
    }
}
