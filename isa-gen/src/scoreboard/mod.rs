//! The waits between instructions. The hardware tracks no register hazard itself.
//!
//! This walks the thread's control flow, not a lane's: from each branch to its `jip`, to a loop's
//! head, and to the next instruction.

mod footprint;
mod pipes;
mod state;
mod tokens;
mod waits;

use crate::emit::Code;
use footprint::{Footprint, Grid};
use genlift_asm::{Inst, Op, Pipe, Swsb, SyncFn, WaitPipe};
use state::State;
use std::ops::Range;
use tokens::Tokens;
use waits::Waits;

/// The second entry point must be aligned to this many uncompacted instructions.
const ENTRY_ALIGNMENT: usize = 4;
/// Footprints are made ahead of the walk, so that its unforeseen branches do not wait for them.
const FOOTPRINT_BATCH: usize = 64;

pub(crate) fn add_waits(code: &mut Code, serialize: bool) {
    let target = code.target;
    let waits = assign_tokens_and_find_waits(code);
    // Where each instruction will be, with the `sync`s that go before it.
    let mut moved = Vec::with_capacity(code.insts.len());
    let mut added = Vec::with_capacity(code.insts.len() / 4);
    for (index, (inst, waits)) in code.insts.iter_mut().zip(waits).enumerate() {
        if code.second_entry == Some(index) {
            added.resize(
                (index + added.len()).next_multiple_of(ENTRY_ALIGNMENT) - index,
                Inst::nop(),
            );
        }
        let start = (index + added.len()) as u32;
        if serialize && inst.pipe(target) != Pipe::None && !matches!(inst.op, Op::Branch(_)) {
            added.extend([
                Inst::wait(Swsb::distance(
                    if target.facts().split_pipes { WaitPipe::All } else { WaitPipe::Implied },
                    1,
                )),
                Inst::sync(SyncFn::AllWrite),
            ]);
        }
        waits.attach(target, inst, &mut added);
        moved.push(start..(index + added.len() + 1) as u32);
    }
    weave_in(&mut code.insts, &added, &moved);
    code.second_entry = code.second_entry.map(|index| moved[index].start as usize);
    let first_entry = &mut code.insts[..code.second_entry.unwrap_or(0)];
    first_entry.iter_mut().for_each(|inst| *inst = inst.uncompacted());
    code.relocations.iter_mut().for_each(|patch| patch.index = moved[patch.index].end as usize - 1);
    code.sources.iter_mut().flatten().for_each(|(index, _)| *index = moved[*index].start as usize);
}

/// Moves each instruction to the end of its range, and fills the gaps with `added`. It works in
/// place, since the code is the largest table of a compilation.
fn weave_in(insts: &mut Vec<Inst>, added: &[Inst], moved: &[Range<u32>]) {
    insts.extend_from_slice(added);
    for (index, place) in moved.iter().map(|range| range.end as usize - 1).enumerate().rev() {
        insts.copy_within(index..=index, place);
        if let Op::Branch(branch) = &mut insts[place].op {
            branch.jip = moved[branch.jip as usize].start;
            branch.uip = moved[branch.uip as usize].start;
        }
        let gap = index.checked_sub(1).map_or(0, |previous| moved[previous].end as usize)..place;
        gap.for_each(|at| insts[at] = added[at - index]);
    }
}

/// Where `inst` may send the thread, and whether that is back to a loop's head.
fn destination(inst: &Inst) -> Option<(usize, bool)> {
    let Op::Branch(branch) = inst.op else { return None };
    Some((if branch.control { branch.uip } else { branch.jip } as usize, branch.control))
}

/// An instruction that branches lead to.
#[derive(Default)]
struct Label {
    /// What they have brought.
    known: Option<Box<State>>,
    /// The last that leads back to it.
    latch: Option<usize>,
}

impl Label {
    fn take_in(&mut self, state: &State) {
        match &mut self.known {
            Some(known) => known.merge(state),
            unknown => *unknown = Some(Box::new(state.clone())),
        }
    }

    /// Does the same, and answers whether `state` was news.
    fn learns_from(&mut self, state: &State) -> bool {
        let before = self.known.clone();
        self.take_in(state);
        self.known != before
    }
}

fn assign_tokens_and_find_waits(code: &mut Code) -> Vec<Waits> {
    let (mut labels, mut label_at) = (Vec::<Label>::new(), vec![None; code.insts.len()]);
    for (index, inst) in code.insts.iter().enumerate() {
        let Some((to, is_backward)) = destination(inst) else { continue };
        let label = *label_at[to].get_or_insert(labels.len() as u32) as usize;
        labels.resize_with(labels.len().max(label + 1), Label::default);
        labels[label].latch = is_backward.then_some(index).or(labels[label].latch);
    }
    let mut waits = vec![Waits::default(); code.insts.len()];
    let mut state = State::default();
    let mut index = 0;
    // The first head that has learnt of a hazard since the walk passed it.
    let mut unsettled: Option<usize> = None;
    // The end of the loops that have begun. No walk comes to a later label twice.
    let mut horizon = 0;
    // Those from the instruction `first` on, which is as far as the walk can go back.
    let (mut footprints, mut first, mut tokens) = (Vec::new(), 0, Tokens::default());
    let grid = Grid::new(&code.pool, code.target.facts().register_bytes);
    while index < code.insts.len() {
        if index == first + footprints.len() {
            if index > horizon {
                footprints.clear();
                first = index;
            }
            let batch = index..code.insts.len().min(index + FOOTPRINT_BATCH);
            footprints.extend(batch.clone().map(|index| Footprint::of(code, index, &grid)));
            for (inst, footprint) in
                code.insts[batch].iter_mut().zip(&mut footprints[index - first..])
            {
                tokens.hand_out(code.target, inst, footprint);
            }
        }
        let footprint = &footprints[index - first];
        if let Some(label) = label_at[index].map(|label| &mut labels[label as usize]) {
            state.pass_label();
            if let Some(known) = &label.known {
                state.merge(known);
            }
            if let Some(latch) = label.latch {
                label.take_in(&state);
                horizon = horizon.max(latch);
            } else if index > horizon {
                label.known = None;
            }
        }
        waits[index] = state.step(footprint);
        index += 1;
        if footprint.is_branch
            && let Some((to, is_backward)) = destination(&code.insts[index - 1])
            && let Some(label) = label_at[to].map(|label| &mut labels[label as usize])
        {
            if !is_backward {
                label.take_in(&state);
            } else {
                if label.learns_from(&state) {
                    unsettled = Some(unsettled.map_or(to, |first| first.min(to)));
                }
                // Lanes that left on earlier trips rejoin here, and a fused thread's last trip may have had none.
                state.pass_label();
            }
        }
        // A nest of loops is walked as a whole, until each head has seen every hazard.
        if let Some(head) = unsettled.take_if(|_| index > horizon) {
            (index, state) = (head, State::default());
        }
    }
    waits
}

#[test]
fn lanes_that_left_a_loop_early_have_not_passed_its_last_waits() {
    use genlift_asm::{Alu, Target, Type};
    let target = Target::Dg2;
    let [shared, uniform, first, second] = [10, 12, 14, 16].map(|it| target.grf(it, Type::UD));
    let float = target.grf(10, Type::F);
    let insts = vec![
        Inst::mov(8, uniform, shared).unmasked(),
        Inst::mov(8, first, second),
        // Its wait covers the first instruction too, but only on a trip that has lanes.
        Inst::mov(8, second, first),
        Inst::goto_back(8, 4, 0),
        Inst::join(8, 6),
        Inst::binary(Alu::Add, 8, float, float, float),
        Inst::nop(),
    ];
    let mut code = Code {
        target,
        insts,
        second_entry: None,
        relocations: Vec::new(),
        sources: None,
        lanes: 8,
        pool: 0..0,
        spill_bytes: 0,
        scratch_bytes: 0,
    };
    let waits = assign_tokens_and_find_waits(&mut code);
    assert_eq!(waits[5].distance.map(|it| (it.pipe, it.count)), Some((WaitPipe::Int, 3)));
}
