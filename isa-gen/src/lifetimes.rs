//! Each register's life as one interval of the layout.
//!
//! The thread runs both arms of a branch, and goes round a loop while some lanes wait after it. An
//! interval covers all of that, so its register is its own in every lane, whatever the masks are.

use crate::flow::Flow;
use crate::mir::{Bank, Layout, Program, Reg, Tables, Tuple};
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use std::ops::Range;

/// A block has a point for its start, one for each instruction and one for its exit.
pub(crate) type Point = u32;

/// After so many instructions a response has arrived, whether or not it has been read.
const LONGEST_HOLD: Point = 512;

/// From the point that first writes a register to the last that needs it, both included.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Interval {
    pub start: Point,
    pub end: Point,
}

impl Interval {
    pub const NONE: Self = Self { start: Point::MAX, end: 0 };

    pub fn len(self) -> u32 {
        self.end + 1 - self.start
    }

    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// The room that registers take: per-lane ones in general registers, and uniform ones in dwords.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Load {
    pub lanes: i32,
    pub uniform: i32,
}

impl Load {
    pub fn max(self, other: Self) -> Self {
        Self { lanes: self.lanes.max(other.lanes), uniform: self.uniform.max(other.uniform) }
    }

    pub fn exceeds(self, limit: Self) -> bool {
        self.lanes > limit.lanes || self.uniform > limit.uniform
    }
}

impl std::ops::AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.lanes += other.lanes;
        self.uniform += other.uniform;
    }
}

impl std::ops::SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.lanes -= other.lanes;
        self.uniform -= other.uniform;
    }
}

/// The size of a general register, and the lanes that one instruction serves.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scale {
    pub register_bytes: u16,
    pub lanes: u8,
}

impl Scale {
    pub fn dwords(self) -> u16 {
        self.register_bytes / 4
    }

    /// The general registers of one per-lane value.
    pub fn registers(self, bank: Bank) -> u16 {
        let each = if bank == Bank::Words { 2 } else { 4 };
        self.registers_for(each * u32::from(self.lanes)) as u16
    }

    pub fn registers_for(self, bytes: u32) -> u32 {
        (bytes + u32::from(self.register_bytes) - 1) >> self.register_bytes.trailing_zeros()
    }

    /// The members of a uniform tuple share its whole registers between them.
    #[inline(always)]
    pub fn load(self, tables: &Tables, reg: Reg) -> Load {
        let data = tables.regs[reg];
        match (data.bank, data.home) {
            (Bank::Uniform, None) => Load { lanes: 0, uniform: 1 },
            (Bank::Uniform, _) if tables.layout(reg) == Layout::Pair => {
                Load { lanes: 0, uniform: 1 }
            }
            (Bank::Uniform, Some((tuple, _))) => {
                let members = tables.tuples[tuple].members.len() as u16;
                let share = members.next_multiple_of(self.dwords()).div_ceil(members);
                Load { lanes: 0, uniform: share.into() }
            }
            (bank, _) => Load { lanes: self.registers(bank).into(), uniform: 0 },
        }
    }
}

#[derive(Clone)]
pub(crate) struct Lifetimes {
    intervals: Vec<Interval>,
    /// The first point of each block, and then the end.
    starts: Vec<Point>,
    pub calls: Vec<CallSite>,
    /// The registers that `hold_unread` has given a longer life.
    pub held: EntitySet<Reg>,
}

#[derive(Clone, Copy)]
pub(crate) struct CallSite {
    pub point: Point,
    /// It overwrites the first so many per-lane registers.
    pub registers: u16,
}

impl Lifetimes {
    pub fn new(program: &Program, flow: &Flow) -> Self {
        let tables = &program.tables;
        let mut intervals = vec![Interval::NONE; tables.regs.len()];
        let mut starts = Vec::with_capacity(program.blocks.len() + 1);
        let (mut point, mut calls) = (0, Vec::new());
        for block in &program.blocks {
            starts.push(point);
            let mut touch = |reg: Reg, point: Point| {
                let interval = &mut intervals[reg.index()];
                *interval = Interval { start: interval.start.min(point), end: point };
            };
            block.params.iter().for_each(|&reg| touch(reg, point));
            for inst in &block.insts {
                point += 1;
                calls.extend(inst.clobbered().map(|registers| CallSite { point, registers }));
                tables.each_read(inst, |reg| touch(reg, point));
                tables.each_written(inst, |reg| touch(reg, point));
            }
            tables.each_read_at_exit(&block.exit, |reg| touch(reg, point + 1));
            point += 2;
        }
        starts.push(point);
        if flow.has_loops() {
            let mut positions = Vec::with_capacity(point as usize);
            (0u32..).zip(&starts[1..]).for_each(|(at, &end)| positions.resize(end as usize, at));
            for interval in intervals.iter_mut().filter(|it| **it != Interval::NONE) {
                let [first, last] =
                    [interval.start, interval.end].map(|at| positions[at as usize] as usize);
                if first == last {
                    continue;
                }
                if let Some(lp) = flow.outermost_without(last, first) {
                    interval.end = starts[lp.blocks.end] - 1;
                }
                if let Some(lp) = flow.outermost_without(first, last) {
                    interval.start = starts[lp.blocks.start];
                }
            }
        }
        Self { intervals, starts, calls, held: EntitySet::new() }
    }

    /// Keeps the places of results that nothing reads until another of their response is read, since
    /// to take one sooner is to wait for the message. That is not worth a spill, so it is done only
    /// where `pressure`, which is brought up to date, stays within `budget`.
    pub fn hold_unread(
        &mut self,
        program: &Program,
        pressure: &mut [Load],
        scale: Scale,
        budget: Load,
    ) {
        let tables = &program.tables;
        let mut first_reads = None;
        for (reg, data) in tables.regs.iter() {
            let Interval { start, end } = self.of(reg);
            let Some((tuple, _)) = data.home.filter(|_| start == end) else { continue };
            let read = first_reads.get_or_insert_with(|| self.first_reads(program))[tuple];
            let end = read.clamp(start, start + LONGEST_HOLD);
            let (points, load) =
                (&mut pressure[start as usize + 1..=end as usize], scale.load(tables, reg));
            let mut most = peak(points);
            most += load;
            if end > start && !most.exceeds(budget) {
                points.iter_mut().for_each(|live| *live += load);
                self.intervals[reg.index()].end = end;
                self.held.insert(reg);
            }
        }
    }

    /// Where a member of each tuple is first read, or 0.
    fn first_reads(&self, Program { blocks, tables, .. }: &Program) -> SecondaryMap<Tuple, Point> {
        let mut first_reads = SecondaryMap::new();
        for (position, block) in blocks.iter().enumerate().rev() {
            let points = self.insts_of(position);
            let mut note = |reg: Reg, point| {
                tables.regs[reg].home.into_iter().for_each(|(tuple, _)| first_reads[tuple] = point);
            };
            tables.each_read_at_exit(&block.exit, |reg| note(reg, points.end));
            for (point, inst) in points.zip(&block.insts).rev() {
                tables.each_read(inst, |reg| note(reg, point));
            }
        }
        first_reads
    }

    pub fn of(&self, reg: Reg) -> Interval {
        self.intervals[reg.index()]
    }

    /// The registers that the program names.
    pub fn iter(&self) -> impl Iterator<Item = (Reg, Interval)> + '_ {
        let all = self.intervals.iter().enumerate().map(|(index, &it)| (Reg::new(index), it));
        all.filter(|&(_, it)| it != Interval::NONE)
    }

    pub fn crosses_call(&self, life: Interval) -> bool {
        let next = self.calls.get(self.calls.partition_point(|call| call.point < life.start));
        next.is_some_and(|call| call.point <= life.end)
    }

    pub fn points(&self) -> usize {
        self.starts[self.starts.len() - 1] as usize
    }

    pub fn block_start(&self, position: usize) -> Point {
        self.starts[position]
    }

    /// The points of a block's instructions.
    pub fn insts_of(&self, position: usize) -> Range<Point> {
        self.starts[position] + 1..self.starts[position + 1] - 1
    }

    /// What is live at each point.
    pub fn pressure(&self, tables: &Tables, scale: Scale) -> Vec<Load> {
        let mut loads = vec![Load::default(); self.points() + 1];
        for (reg, interval) in self.iter() {
            let load = scale.load(tables, reg);
            loads[interval.start as usize] += load;
            loads[interval.end as usize + 1] -= load;
        }
        let mut live = Load::default();
        for load in &mut loads {
            live += *load;
            *load = live;
        }
        for &CallSite { point, registers } in &self.calls {
            loads[point as usize].lanes += i32::from(registers);
        }
        loads
    }
}

pub(crate) fn peak(pressure: &[Load]) -> Load {
    pressure.iter().copied().fold(Load::default(), Load::max)
}

#[test]
fn an_unread_result_holds_its_place_until_its_neighbour_is_first_read_if_there_is_room() {
    use crate::mir::{Arg, Block, Inst, Op, Place, TupleData};
    let mut tables = Tables::default();
    let [unread, read, other] = [(); 3].map(|()| tables.new_reg(Bank::Dwords, None));
    let members = [unread, read].map(Place::Lanes).into_iter().collect();
    let tuple = tables.tuples.push(TupleData { members, layout: Layout::Plain });
    tables.claim(tuple);
    let load = Inst::new(Op::Fill(0), Arg::new(Place::Tuple(tuple)), &[]);
    let (idle, user) = (tables.copy(other, Place::Imm(0)), tables.copy(other, Place::Lanes(read)));
    let blocks = vec![Block { insts: vec![load, idle, user, user], ..Block::default() }];
    let program = Program { blocks, tables, ..Program::default() };
    let flow = Flow::normalize(&mut cranelift_codegen::ir::Function::new());
    let scale = Scale { register_bytes: 32, lanes: 8 };
    for (lanes, end) in [(3, 3), (2, 1)] {
        let mut lifetimes = Lifetimes::new(&program, &flow);
        let mut pressure = lifetimes.pressure(&program.tables, scale);
        lifetimes.hold_unread(&program, &mut pressure, scale, Load { lanes, uniform: 0 });
        assert_eq!([unread, read].map(|reg| lifetimes.of(reg).end), [end, 4]);
        assert_eq!(pressure, lifetimes.pressure(&program.tables, scale));
    }
}
