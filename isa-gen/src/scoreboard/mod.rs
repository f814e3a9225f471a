//! The waits between instructions. The hardware tracks no register hazard itself.
//!
//! This walks the thread's control flow, not a lane's: from each branch to its `jip`, to a loop's
//! head, and to the next instruction.

mod footprint;
mod state;
mod tokens;

use crate::emit::Code;
use footprint::Footprint;
use genlift_asm::{BranchKind, Inst, Op, Pipe, Swsb, SyncFn, WaitPipe};
use state::{State, Waits};

/// The second entry point must be aligned to this many uncompacted instructions.
const ENTRY_ALIGNMENT: usize = 4;
/// Loops are gone round one at a time until that has cost so many passes over the code.
const EAGER_PASSES: usize = 8;

pub(crate) fn add_waits(code: &mut Code, serialize: bool) {
    let target = code.target;
    let mut footprints: Vec<_> = code.insts.iter().map(|inst| Footprint::of(inst, code)).collect();
    for (index, _) in code.insts.iter().enumerate().filter(|(_, inst)| changes_function(inst)) {
        // The first is the unmasked `sync` before it, which no thread skips.
        footprints[index - 1..=index].iter_mut().for_each(|footprint| footprint.drains = true);
    }
    tokens::hand_out(code, &mut footprints);
    let waits = find_waits(code, &footprints);

    let mut insts = Vec::with_capacity(code.insts.len() * 9 / 8);
    let mut moved = Vec::with_capacity(code.insts.len());
    for (index, (&inst, waits)) in code.insts.iter().zip(waits).enumerate() {
        if code.second_entry == Some(index) {
            insts.resize(insts.len().next_multiple_of(ENTRY_ALIGNMENT), Inst::nop());
            insts.iter_mut().for_each(|inst: &mut Inst| *inst = inst.uncompacted());
        }
        let start = insts.len();
        if serialize && inst.pipe(target) != Pipe::None && !matches!(inst.op, Op::Branch(_)) {
            insts.extend([
                Inst::wait(Swsb::distance(
                    if target.facts().split_pipes { WaitPipe::All } else { WaitPipe::Implied },
                    1,
                )),
                Inst::sync(SyncFn::AllWrite),
            ]);
        }
        waits.attach(target, inst, &mut insts);
        moved.push(start..insts.len());
    }
    for inst in &mut insts {
        if let Op::Branch(branch) = &mut inst.op {
            branch.jip = moved[branch.jip as usize].start as u32;
            branch.uip = moved[branch.uip as usize].start as u32;
        }
    }
    code.second_entry = code.second_entry.map(|index| moved[index].start);
    code.relocations.iter_mut().for_each(|patch| patch.index = moved[patch.index].end - 1);
    code.sources.iter_mut().for_each(|(index, _)| *index = moved[*index].start);
    code.insts = insts;
}

fn changes_function(inst: &Inst) -> bool {
    matches!(inst.op, Op::Branch(branch) if matches!(branch.kind, BranchKind::Call | BranchKind::Ret))
}

fn find_waits(code: &Code, footprints: &[Footprint]) -> Vec<Waits> {
    let mut at_labels: Vec<Option<Box<State>>> = vec![None; code.insts.len()];
    for inst in &code.insts {
        if let Op::Branch(branch) = inst.op {
            at_labels[if branch.control { branch.uip } else { branch.jip } as usize]
                .get_or_insert_default();
        }
    }
    let mut waits = vec![Waits::default(); code.insts.len()];
    let mut state = State::default();
    let (mut index, mut allowance) = (0, EAGER_PASSES * code.insts.len());
    // The first head with news that the rest of this pass will not reach.
    let mut postponed: Option<usize> = None;
    while let Some(inst) = code.insts.get(index) {
        if let Some(known) = &mut at_labels[index] {
            known.merge(&state);
            state.clone_from(known);
        }
        waits[index] = state.step(&footprints[index]);
        index += 1;
        if let Op::Branch(branch) = inst.op {
            let to = if branch.control { branch.uip } else { branch.jip } as usize;
            // Go round a loop until its head has seen every hazard.
            if at_labels[to].as_mut().is_some_and(|known| known.merge(&state)) && branch.control {
                match allowance.checked_sub(index - to) {
                    Some(left) => (index, allowance) = (to, left),
                    None => postponed = Some(postponed.map_or(to, |first| first.min(to))),
                }
            }
        }
        if let Some(head) = postponed.take_if(|_| index == code.insts.len()) {
            (index, state) = (head, State::default());
        }
    }
    waits
}
