//! Remembers what each run of instructions does to each state of the scoreboard.
//!
//! Threads, groups and loops meet the same few states again and again, so nearly every run costs
//! one lookup.

use std::rc::Rc;

use genlift_asm::Op;
use genlift_asm::message::Message;
use rustc_hash::FxHashMap;

use super::{Hazard, Indirect, Scoreboard};
use crate::step::Step;
use crate::{Code, Stats};

/// With this many remembered, all are forgotten.
const CAPACITY: usize = 1 << 15;

const RECENT: usize = 1 << 9;

/// A scoreboard between two runs.
#[derive(Clone, Default)]
pub struct State {
    /// Equal numbers mean equal boards.
    number: u64,
    board: Rc<Scoreboard>,
}

impl State {
    pub fn messages_in_flight(&self, code: &Code) -> impl Iterator<Item = Message> {
        self.board.messages_in_flight(code)
    }
}

/// How a thread enters a run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub pc: u32,
    pub has_lanes: bool,
    pub has_jumped: bool,
    /// What `a0` says of the first instruction: its descriptors, or its registers.
    pub descriptors: [u32; 2],
    pub indirect: Option<Indirect>,
}

/// A state's number, and the place and flags of an entry.
type Key = (u64, u64);

pub struct Transition {
    pub next: State,
    pub stats: Stats,
    /// In the order of their instructions.
    pub hazards: Vec<Hazard>,
}

pub struct Transitions {
    is_fused: bool,
    states: FxHashMap<Rc<Scoreboard>, u64>,
    last_number: u64,
    known: FxHashMap<(u64, Entry), Rc<Transition>>,
    /// The last that had each hash of its state and its place, where `a0` had no say.
    recent: Vec<(Key, Option<Rc<Transition>>)>,
}

impl Transitions {
    pub fn new(is_fused: bool) -> Self {
        let (states, known) = Default::default();
        Self { is_fused, states, last_number: 0, known, recent: vec![Default::default(); RECENT] }
    }

    /// `first` is the run's first instruction, with its descriptors resolved.
    #[inline(always)]
    pub fn take(&mut self, code: &Code, from: &State, entry: Entry, first: &Step) -> &Transition {
        let place = u64::from(entry.pc) << 2
            | u64::from(entry.has_lanes) << 1
            | u64::from(entry.has_jumped);
        let is_plain = entry.descriptors == [0; 2] && entry.indirect.is_none();
        // No entry has the last place.
        let key = (from.number, if is_plain { place } else { u64::MAX });
        let index = (31 * key.0).wrapping_add(key.1) as usize % RECENT;
        if !is_plain || self.recent[index].0 != key {
            self.recent[index] = (key, None);
        }
        let Self { is_fused, states, last_number, known, recent } = self;
        recent[index].1.get_or_insert_with(|| {
            if known.len() == CAPACITY {
                known.clear();
                states.clear();
            }
            let new = || {
                let (board, stats, hazards) = issue_run(code, from, entry, first, *is_fused);
                let board = Rc::new(board);
                *last_number += 1;
                let number = *states.entry(board.clone()).or_insert(*last_number);
                Rc::new(Transition { next: State { number, board }, stats, hazards })
            };
            known.entry((from.number, entry)).or_insert_with(new).clone()
        })
    }
}

#[cold]
fn issue_run(
    code: &Code,
    from: &State,
    entry: Entry,
    first: &Step,
    is_fused: bool,
) -> (Scoreboard, Stats, Vec<Hazard>) {
    let (mut board, mut stats, mut hazards) =
        (Scoreboard::clone(&from.board), Stats::default(), Vec::new());
    // IGC relies on a jump taking longer than any in-order instruction. Mesa does not, and nor
    // does the stricter mode.
    if entry.has_jumped && !is_fused {
        board.pipes.iter_mut().for_each(Vec::clear);
    }
    let (start, run) = (entry.pc as usize, Some(entry.pc).filter(|_| entry.has_lanes && !is_fused));
    let rest = code.steps[start + 1..code.run_ends[start] as usize].iter().flatten();
    for (pc, step) in (start..).zip([first].into_iter().chain(rest)) {
        let is_dead =
            !entry.has_lanes && !step.inst.no_mask && !matches!(step.inst.op, Op::Sync(_));
        let indirect = entry.indirect.unwrap_or(Indirect::NONE);
        board.issue(code, (pc, run), (step, indirect, is_dead), &mut hazards);
        stats.instructions += 1;
        stats.slots += u64::from(step.slots);
        stats.sends += u64::from(matches!(step.inst.op, Op::Send(_)));
    }
    stats.cycles = board.rewind().into();
    (board, stats, hazards)
}
