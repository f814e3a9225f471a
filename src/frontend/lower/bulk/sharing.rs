//! Lets joins whose values are never live together have one stack slot.
//!
//! Time is counted in arrivals, since only those write such a slot. The walk takes a block after its
//! dominators, so a life is one interval. Only a loop that begins within it can come back to a
//! read, and then the life lasts until an arrival that is outside all loops.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_codegen::ir::{Function, InstructionData, StackSlot, StackSlotData};
use rustc_hash::FxHashMap;

/// The first and last arrivals during which a slot holds a value.
struct Life {
    first: usize,
    last: usize,
}

#[derive(Default)]
pub(super) struct Lives {
    now: usize,
    /// Slots are made in the order of their first arrivals.
    lives: BTreeMap<StackSlot, Life>,
    /// Read in a loop that began after their arrival, and so again in its next trip.
    repeated: Vec<StackSlot>,
}

impl Lives {
    pub fn write(&mut self, slot: StackSlot, is_in_loop: bool) {
        if !is_in_loop {
            self.end_loops();
        }
        self.now += 1;
        let life = Life { first: self.now, last: self.now };
        self.lives.entry(slot).and_modify(|life| life.last = self.now).or_insert(life);
    }

    pub fn read(&mut self, slot: StackSlot, is_repeated: bool) {
        self.lives.entry(slot).and_modify(|life| life.last = self.now);
        self.repeated.extend(is_repeated.then_some(slot));
    }

    fn end_loops(&mut self) {
        while let Some(slot) = self.repeated.pop() {
            self.read(slot, false);
        }
    }

    /// Points `func` at the shared slots.
    pub fn share(mut self, func: &mut Function) {
        self.end_loops();
        // By the ends of their lives, and by their sizes.
        let (mut busy, mut free) = (BTreeSet::<(usize, StackSlot)>::new(), BTreeSet::new());
        let (slots, mut homes) = (&mut func.sized_stack_slots, FxHashMap::default());
        for (slot, life) in self.lives {
            while let Some(&(_, ended)) = busy.first().filter(|it| it.0 < life.first) {
                busy.pop_first();
                free.insert((slots[ended].size, ended));
            }
            let StackSlotData { size, align_shift, .. } = slots[slot];
            let roomy = free.range((size, StackSlot::from_u32(0))..).next();
            let Some(&(room, home)) = roomy.or(free.last()) else {
                busy.insert((life.last, slot));
                continue;
            };
            free.remove(&(room, home));
            busy.insert((life.last, home));
            homes.insert(slot, home);
            slots[slot].size = 0;
            slots[home].size = room.max(size);
            slots[home].align_shift = slots[home].align_shift.max(align_shift);
        }
        let insts = func.layout.blocks().flat_map(|block| func.layout.block_insts(block));
        for inst in insts.collect::<Vec<_>>() {
            if let InstructionData::StackAddr { stack_slot, .. } = &mut func.dfg.insts[inst] {
                *stack_slot = homes.get(stack_slot).copied().unwrap_or(*stack_slot);
            }
        }
    }
}
