//! A dword for each uniform value, by linear scan.

use super::Lifetimes;
use crate::mir::{Program, Reg};
use cranelift_codegen::ir::Value;
use cranelift_entity::{EntitySet, SecondaryMap};
use genlift_asm::GRF_BYTES;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// More live uniform values than this, and the longest-lived become per-lane.
const CAPACITY: usize = 96;
const DWORDS_A_REGISTER: usize = GRF_BYTES as usize / 4;

#[derive(Default)]
pub(crate) struct UniformPool {
    dwords: SecondaryMap<Reg, u16>,
    size: usize,
}

impl UniformPool {
    /// The values to make per-lane so that the rest fit.
    pub fn overflow(program: &Program, lifetimes: &Lifetimes) -> Vec<Value> {
        if lifetimes.pressure(program, true) as usize <= CAPACITY {
            return Vec::new();
        }
        // Leave a margin: demoting a value also lengthens its operands' lives.
        let kept = CAPACITY * 3 / 4;
        let mut live = Vec::new();
        let mut homeless = Vec::new();
        for interval in lifetimes.of_kind(program, true) {
            live.retain(|&(end, _)| end > interval.start);
            live.extend(program.regs[interval.reg].origin.map(|value| (interval.end, value)));
            if let Some(longest) =
                (0..live.len()).max_by_key(|&index| live[index].0).filter(|_| live.len() > kept)
            {
                homeless.push(live.swap_remove(longest).1);
            }
        }
        homeless
    }

    pub fn new(program: &Program, lifetimes: &Lifetimes) -> Self {
        // A three-source instruction can write only at a multiple of 8 bytes.
        let mut aligned = EntitySet::new();
        let ternary = program.insts().filter(|inst| inst.is_ternary());
        aligned.extend(ternary.filter_map(|inst| inst.dst.reg()));

        let mut pool = Self::default();
        let mut taken = Vec::<bool>::new();
        let mut ends = BinaryHeap::new();
        for interval in lifetimes.of_kind(program, true) {
            while let Some(&Reverse((_, dword))) =
                ends.peek().filter(|Reverse((end, _))| *end <= interval.start)
            {
                taken[dword] = false;
                ends.pop();
            }
            let step = if aligned.contains(interval.reg) { 2 } else { 1 };
            let dword =
                (0..).step_by(step).find(|&dword| taken.get(dword) != Some(&true)).unwrap_or(0);
            taken.resize(taken.len().max(dword + 1), false);
            taken[dword] = true;
            ends.push(Reverse((interval.end, dword)));
            pool.dwords[interval.reg] = dword as u16;
        }
        pool.size = taken.len();
        pool
    }

    pub fn registers_for(dwords: u32) -> u32 {
        dwords.div_ceil(DWORDS_A_REGISTER as u32)
    }

    pub fn registers(&self) -> u32 {
        Self::registers_for(self.size as u32)
    }

    /// The byte offset of `reg` in the pool.
    pub fn offset(&self, reg: Reg) -> u16 {
        4 * self.dwords[reg]
    }
}
