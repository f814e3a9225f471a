//! What may still be in flight at a point, and what an instruction must therefore wait for.
//!
//! A masked instruction with no live lane may be dropped along with its wait. So its wait counts
//! only for later masked instructions on the same lanes, which no lane can reach unless one passed
//! through it or came by a path whose state is merged in.

use super::footprint::{Footprint, Octets, Sketch, Touched};
use super::pipes::Pipes;
use super::waits::Waits;
use crate::bits::{Bits, ones};
use crate::hardware::TOKENS;

/// The holders of one token that may not be complete.
#[derive(Clone, Copy, Default, PartialEq)]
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

    /// What a masked instruction on `octets` has to respect.
    fn pending(&self, octets: Octets) -> Touched {
        let only =
            |set: Bits, lanes: Octets| set.masked(if lanes & octets == 0 { 0 } else { u64::MAX });
        let (own, earlier) = (self.for_masked, self.earlier);
        Touched {
            reads: only(own.reads, self.unread) | only(earlier.reads, self.unaware),
            writes: only(own.writes, self.unwritten) | only(earlier.writes, self.unaware),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.unread |= other.unread;
        self.unwritten |= other.unwritten;
        self.unaware |= other.unaware;
        self.unmasked |= other.unmasked;
        self.for_masked.merge(&other.for_masked);
        self.for_unmasked.merge(&other.for_unmasked);
        self.earlier.merge(&other.earlier);
    }
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct State {
    pipes: Pipes,
    holders: [Holder; TOKENS],
    /// A bit for each holder that may not be complete.
    held: u32,
    /// What each may hold up of unmasked instructions, and of masked ones.
    for_unmasked: Sketches,
    for_masked: Sketches,
}

#[derive(Clone, Default, PartialEq)]
struct Sketches {
    each: [Sketch; TOKENS],
    /// Most instructions meet none of it.
    all: Sketch,
}

impl Sketches {
    fn merge(&mut self, other: &Self) {
        self.each.iter_mut().zip(&other.each).for_each(|(mine, &theirs)| *mine = mine.with(theirs));
        self.all = self.all.with(other.all);
    }

    fn sum_up(&mut self) {
        self.all = self.each.iter().fold(Sketch::default(), |all, &it| all.with(it));
    }

    /// A bit for each token whose sketch it meets.
    fn met_by(&self, sketch: Sketch) -> u32 {
        if sketch.meets(self.all) { sketch.met_among(&self.each) } else { 0 }
    }
}

impl State {
    /// Takes in another path's state. Both have just passed a branch or a label.
    pub fn merge(&mut self, other: &Self) {
        self.pipes.merge(&other.pipes);
        for token in ones(other.held) {
            self.holders[token].merge(&other.holders[token]);
        }
        self.held |= other.held;
        self.for_unmasked.merge(&other.for_unmasked);
        self.for_masked.merge(&other.for_masked);
    }

    /// Forgets what holds only while no other lanes can have joined.
    pub fn pass_label(&mut self) {
        self.pipes.pass_label();
        self.pass_branch();
    }

    fn pass_branch(&mut self) {
        ones(self.held).for_each(|token| self.holders[token].fresh = 0);
    }

    pub fn step(&mut self, inst: &Footprint) -> Waits {
        if inst.is_branch {
            self.pass_branch();
        }
        let distance = self.pipes.step(inst);
        let waits = Waits { distance, ..self.await_tokens(inst) };
        if inst.is_branch {
            self.pipes.rewind();
        }
        if let Some(token) = inst.token.map(usize::from) {
            let holder = &mut self.holders[token];
            // Taking a token waits for its last holder.
            if inst.mask == 0 || holder.is_settled_by(inst) {
                *holder = Holder::default();
            }
            if holder.unaware & !inst.mask == 0 {
                holder.earlier = Touched::default();
            }
            if holder.unwritten & !inst.mask != 0 {
                holder.earlier.merge(&holder.for_masked);
            }
            holder.unaware = (holder.unaware | holder.unwritten) & !inst.mask;
            holder.fresh = if holder.for_unmasked == Touched::default() { inst.mask } else { 0 };
            holder.for_masked = inst.touched;
            (holder.unread, holder.unwritten) = (inst.all, inst.all);
            holder.for_unmasked.merge(&inst.touched);
            holder.unmasked = inst.mask == 0;
            self.held |= 1 << token;
        }
        let changed = inst.token.map_or(0, |token| 1 << token) | waits.results | waits.sources;
        if changed != 0 {
            for token in ones(changed) {
                self.for_unmasked.each[token] = self.holders[token].for_unmasked.sketch();
                self.for_masked.each[token] = self.holders[token].pending(Octets::MAX).sketch();
            }
            self.for_unmasked.sum_up();
            self.for_masked.sum_up();
        }
        waits
    }

    #[inline(always)]
    fn await_tokens(&mut self, inst: &Footprint) -> Waits {
        let mut waits = Waits::default();
        if inst.waits_for_all_tokens {
            *self = Self { pipes: std::mem::take(&mut self.pipes), ..Self::default() };
        }
        let Sketch { reads, writes } = inst.sketch;
        let sketch = Sketch { reads: writes, writes: reads | writes };
        let taken = inst.token.map_or(0, |token| 1 << token);
        let met = if inst.mask == 0 { &self.for_unmasked } else { &self.for_masked }.met_by(sketch);
        for token in ones(met | taken & self.held) {
            let Touched { reads, writes } = inst.touched;
            let hazards = Touched { reads: writes, writes: reads | writes };
            let (holder, is_taken) = (&mut self.holders[token], taken == 1 << token);
            if !is_taken && !holder.for_unmasked.meets(&hazards) {
                continue;
            }
            let pending =
                if inst.mask == 0 { holder.for_unmasked } else { holder.pending(inst.mask) };
            let may_outlive_us = holder.unmasked && inst.mask != 0;
            let result = pending.writes.meets(reads | writes) || may_outlive_us && is_taken;
            if !result && !pending.reads.meets(writes) {
                continue;
            }
            *(if result { &mut waits.results } else { &mut waits.sources }) |= 1 << token;
            waits.unmasked |= u16::from(may_outlive_us) << token;
            if inst.mask != 0 && !may_outlive_us && !holder.is_settled_by(inst) {
                holder.unread &= !inst.mask;
                if result {
                    holder.unwritten &= !inst.mask;
                    holder.unaware &= !inst.mask;
                }
            } else if result {
                *holder = Holder::default();
                self.held &= !(1 << token);
            } else {
                holder.for_unmasked.reads = Bits::NONE;
                holder.unread &= !inst.all;
            }
        }
        waits
    }
}

#[test]
fn every_target_has_the_tokens() {
    assert!(genlift_asm::Target::ALL.iter().all(|it| usize::from(it.facts().tokens) >= TOKENS));
}
