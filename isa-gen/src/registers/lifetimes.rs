//! Each register's life as one interval of the layout.

use crate::flow::Flow;
use crate::mir::{Program, Reg};
use cranelift_entity::SecondaryMap;

/// From the instruction that first writes a register to the last that needs it.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    pub reg: Reg,
    pub start: u32,
    pub end: u32,
}

pub(crate) struct Lifetimes {
    /// In the order of their starts.
    intervals: Vec<Interval>,
    length: usize,
}

impl Lifetimes {
    pub fn new(program: &Program, flow: &Flow) -> Self {
        // A block takes a point for its parameters, one for each instruction and one for its exit.
        let sizes = program.blocks.iter().map(|block| block.insts.len() as u32 + 2);
        let ends: Vec<u32> = sizes
            .scan(0, |end, size| {
                *end += size;
                Some(*end)
            })
            .collect();
        let mut intervals = Vec::<Interval>::with_capacity(program.regs.len());
        let mut first_seen = SecondaryMap::<Reg, Option<(u32, u32)>>::new();
        first_seen.resize(program.regs.len());
        let mut point = 0;
        for (position, block) in program.blocks.iter().enumerate() {
            let mut touch = |reg: Reg, point: u32| match first_seen[reg] {
                None => {
                    first_seen[reg] = Some((intervals.len() as u32, position as u32));
                    intervals.push(Interval { reg, start: point, end: point });
                }
                Some((index, defined_in)) => {
                    // What a loop uses from outside it is needed again in the next iteration.
                    let around = flow.outermost_without(position, defined_in as usize);
                    let end = &mut intervals[index as usize].end;
                    *end = around.map_or(point, |lp| ends[lp.blocks.end - 1] - 1).max(*end);
                }
            };
            block.params.iter().for_each(|&reg| touch(reg, point));
            for inst in &block.insts {
                point += 1;
                inst.src
                    .iter()
                    .chain([&inst.dst])
                    .filter_map(|arg| arg.reg())
                    .for_each(|reg| touch(reg, point));
            }
            block.exit.args().iter().for_each(|&reg| touch(reg, point + 1));
            point += 2;
        }
        Self { intervals, length: point as usize }
    }

    pub fn of_kind<'a>(
        &'a self,
        program: &'a Program,
        uniform: bool,
    ) -> impl Iterator<Item = Interval> + 'a {
        self.intervals
            .iter()
            .copied()
            .filter(move |interval| program.regs[interval.reg].uniform == uniform)
    }

    /// The most registers of a kind that are live at once.
    pub fn pressure(&self, program: &Program, uniform: bool) -> u32 {
        let mut changes = vec![0i32; self.length + 1];
        for interval in self.of_kind(program, uniform) {
            changes[interval.start as usize] += 1;
            changes[interval.end as usize] -= 1;
        }
        let live = changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live)
        });
        live.max().unwrap_or(0) as u32
    }
}
