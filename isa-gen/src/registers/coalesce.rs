//! Leaves SSA form: a block parameter shares a register with its arguments wherever it can.
//!
//! Writes are masked, so per-lane values conflict only if they are live at once on one lane's
//! path. Uniform values conflict if they are on the thread's.

use crate::flow::{Flow, Regions};
use crate::mir::{Exit, Inst, Layout, Op, Place, Program, Reg, Tables};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// An instruction has two moments: it reads in the first, and writes in the second.
type Moment = u32;

/// Where a set of registers is live, in order. No two touch.
#[derive(Clone, Default)]
struct Ranges(SmallVec<[[Moment; 2]; 2]>);

impl Ranges {
    fn add(&mut self, [start, end]: [Moment; 2]) {
        let first = self.0.partition_point(|&[_, other_end]| other_end < start);
        let touched = self.0[first..].iter().take_while(|&&[other, _]| other <= end).count();
        if touched == 0 {
            return self.0.insert(first, [start, end]);
        }
        self.0[first] = [start.min(self.0[first][0]), end.max(self.0[first + touched - 1][1])];
        if touched > 1 {
            self.0.drain(first + 1..first + touched);
        }
    }

    fn meets(&self, [start, end]: [Moment; 2]) -> bool {
        let next = self.0.partition_point(|&[_, other_end]| other_end <= start);
        self.0.get(next).is_some_and(|&[other, _]| other < end)
    }
}

pub(crate) fn leave_ssa(program: &mut Program, flow: &Flow) {
    let mut wishes = Vec::new();
    for (position, block) in program.blocks.iter().enumerate() {
        if let Exit::Jump(to, args) = &block.exit {
            let pairs = program.blocks[*to].params.iter().zip(args);
            let whole = pairs.filter_map(|(&param, &arg)| {
                arg.reg().filter(|&reg| program.tables.place(reg) == arg).map(|reg| (param, reg))
            });
            wishes.extend(whole.map(|pair| (flow.depth(position), pair)));
        }
        let updates = block.insts.iter().filter(|inst| inst.op.updates());
        let pairs = updates.filter_map(|inst| inst.dst.reg().zip(inst.src[2].reg()));
        wishes.extend(pairs.map(|pair| (flow.depth(position), pair)));
    }
    if !wishes.is_empty() || program.has_products() {
        // The copies that would run most often go first.
        wishes.reverse();
        wishes.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
        let mut classes = Classes::new(program, flow);
        let Program { blocks, tables, .. } = program;
        for inst in blocks.iter().flat_map(|block| &block.insts) {
            classes.accumulate_in_place(tables, inst);
        }
        wishes.into_iter().for_each(|(_, (x, y))| classes.try_join(tables, x, y));
        for inst in blocks.iter().flat_map(|block| &block.insts) {
            classes.fill_gap(tables, inst);
        }
        let roots: Vec<_> = tables.regs.keys().map(|reg| classes.root(reg)).collect();
        rename(program, |reg| roots[reg.index()]);
    }
    for position in 0..program.blocks.len() {
        let Exit::Jump(to, args) = &mut program.blocks[position].exit else { continue };
        let (to, args) = (*to, std::mem::take(args));
        let pairs = program.blocks[to].params.iter().copied().zip(args);
        let moves = pairs.filter(|&(to, from)| program.tables.place(to) != from).collect();
        copy_at_once(&mut program.tables, moves, &mut program.blocks[position].insts);
    }
    program.blocks.iter_mut().for_each(|block| block.params.clear());
}

fn rename(Program { blocks, tables, .. }: &mut Program, mut name: impl FnMut(Reg) -> Reg) {
    let mut place =
        |place: &mut Place| place.reg_mut().into_iter().for_each(|reg| *reg = name(*reg));
    tables.tuples.values_mut().flat_map(|tuple| &mut tuple.members).for_each(&mut place);
    let tests = tables.conditions.values_mut().flatten();
    for inst in blocks.iter_mut().flat_map(|block| &mut block.insts).chain(tests) {
        inst.src.iter_mut().for_each(|arg| place(&mut arg.place));
        place(&mut inst.dst.place);
    }
    for block in blocks.iter_mut() {
        if let Exit::Jump(_, args) = &mut block.exit {
            args.iter_mut().for_each(&mut place);
        }
    }
    blocks.iter_mut().flat_map(|block| &mut block.params).for_each(|reg| *reg = name(*reg));
}

/// Appends copies that act as if all read before any wrote.
fn copy_at_once(tables: &mut Tables, moves: SmallVec<[(Reg, Place); 8]>, insts: &mut Vec<Inst>) {
    if moves.iter().all(|(_, from)| from.reg().is_none()) || moves.len() == 1 {
        return insts.extend(moves.into_iter().map(|(to, from)| tables.copy(to, from)));
    }
    let mut readers = FxHashMap::<Reg, u32>::default();
    let sources = moves.iter().filter_map(|(_, from)| from.reg());
    sources.for_each(|reg| *readers.entry(reg).or_default() += 1);
    let mut pending: FxHashMap<Reg, Place> = moves.iter().copied().collect();
    // Each copy may free its source to be written. What is left after the first round is cycles.
    for breaks_cycles in [false, true] {
        for &(first, _) in &moves {
            if !pending.contains_key(&first) {
                continue;
            }
            let mut saved = None;
            if readers.get(&first).is_some_and(|&count| count > 0) {
                if !breaks_cycles {
                    continue;
                }
                let spare = *saved.insert(tables.twin(first));
                insts.push(tables.copy(spare, tables.place(first)));
            }
            let mut next = Some(first);
            while let Some((to, mut from)) = next.and_then(|to| pending.remove_entry(&to)) {
                next = from.reg().filter(|reg| {
                    readers.get_mut(reg).is_some_and(|count| {
                        *count -= 1;
                        *count == 0
                    })
                });
                if let Some(reg) = from.reg_mut().filter(|reg| **reg == first) {
                    *reg = saved.unwrap_or(first);
                }
                insts.push(tables.copy(to, from));
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Mention {
    block: u32,
    moment: Moment,
}

/// Sets of registers that will be one.
struct Classes<'a> {
    flow: &'a Flow,
    regions: Regions,
    parents: Vec<Reg>,
    /// For the root of each class that has been asked about. The others have none.
    ranges: Vec<Ranges>,
    pending: Vec<Mention>,
    found: Vec<[Moment; 2]>,
    /// The root of a class with more than one register.
    is_joined: SecondaryMap<Reg, bool>,
    defs: SecondaryMap<Reg, Mention>,
    /// Lists of reads, latest first, linked by one more than an index.
    last_reads: SecondaryMap<Reg, u32>,
    reads: Vec<(Mention, u32)>,
    block_starts: Vec<Moment>,
    predecessors: Vec<SmallVec<[u32; 2]>>,
    /// The latest of the searches that has found its register live at the end of each block.
    live_out: Vec<u32>,
    searches: u32,
}

impl<'a> Classes<'a> {
    fn new(Program { blocks, tables, .. }: &Program, flow: &'a Flow) -> Self {
        let mut this = Self {
            flow,
            regions: Regions::new(flow, blocks.iter().map(|block| block.exit.targets())),
            parents: tables.regs.keys().collect(),
            ranges: vec![Ranges::default(); tables.regs.len()],
            pending: Vec::new(),
            found: Vec::new(),
            is_joined: SecondaryMap::new(),
            defs: SecondaryMap::new(),
            last_reads: SecondaryMap::new(),
            reads: Vec::with_capacity(2 * tables.regs.len()),
            block_starts: Vec::new(),
            predecessors: vec![SmallVec::new(); blocks.len()],
            live_out: vec![0; blocks.len()],
            searches: 0,
        };
        this.defs.resize(tables.regs.len());
        this.last_reads.resize(tables.regs.len());
        let mut moment = 0;
        for (position, block) in (0..).zip(blocks) {
            let at = |moment| Mention { block: position, moment };
            this.block_starts.push(moment);
            block.params.iter().for_each(|&param| this.defs[param] = at(moment));
            for inst in &block.insts {
                moment += 2;
                tables.each_read(inst, |reg| this.read(reg, at(moment)));
                // Some sources are still needed after part of the result is written.
                for (index, arg) in inst.src.iter().enumerate() {
                    let is_late = matches!(arg.place, Place::Lane(..))
                        || inst.op.updates() && index < 2 && arg.place != inst.src[2].place;
                    arg.reg()
                        .filter(|_| is_late)
                        .into_iter()
                        .for_each(|reg| this.read(reg, at(moment + 1)));
                }
                let written = moment + Moment::from(inst.is_lanewise() || inst.op.updates());
                tables.each_written(inst, |reg| this.defs[reg] = at(written));
            }
            tables.each_read_at_exit(&block.exit, |reg| this.read(reg, at(moment + 2)));
            block.exit.targets().iter().for_each(|&to| this.predecessors[to].push(position));
            moment += 4;
        }
        this.block_starts.push(moment);
        this
    }

    fn read(&mut self, reg: Reg, at: Mention) {
        self.reads.push((at, self.last_reads[reg]));
        self.last_reads[reg] = self.reads.len() as u32;
    }

    fn root(&mut self, mut reg: Reg) -> Reg {
        while self.parents[reg.index()] != reg {
            let parent = self.parents[reg.index()];
            self.parents[reg.index()] = self.parents[parent.index()];
            reg = parent;
        }
        reg
    }

    fn ranges_of(&mut self, reg: Reg, is_uniform: bool) -> Ranges {
        self.searches += 1;
        let def = self.defs[reg];
        let link = |link: u32| link.checked_sub(1).map(|index| self.reads[index as usize]);
        let reads = std::iter::successors(link(self.last_reads[reg]), |&(_, next)| link(next));
        self.pending.extend(reads.map(|(at, _)| at));
        self.found.push([def.moment, def.moment + 1]);
        let mut extend = |start: Moment, end: Moment| self.found.push([start, end]);
        while let Some(at) = self.pending.pop() {
            if is_uniform {
                let around = self.flow.outermost_without(at.block as usize, def.block as usize);
                extend(
                    def.moment,
                    around.map_or(at.moment + 1, |lp| self.block_starts[lp.blocks.end]),
                );
            } else if at.block == def.block {
                extend(def.moment, at.moment + 1);
            } else {
                // It is live throughout the way from there, so those blocks need no visit.
                let first = self.regions.first_after(at.block as usize, def.block as usize);
                extend(self.block_starts[first], at.moment + 1);
                for &block in &self.predecessors[first] {
                    if std::mem::replace(&mut self.live_out[block as usize], self.searches)
                        != self.searches
                    {
                        let moment = self.block_starts[block as usize + 1] - 1;
                        self.pending.push(Mention { block, moment });
                    }
                }
            }
        }
        self.found.sort_unstable_by_key(|&[start, _]| start);
        let mut ranges = Ranges::default();
        for [start, end] in self.found.drain(..) {
            match ranges.0.last_mut() {
                Some([_, last]) if start <= *last => *last = end.max(*last),
                _ => ranges.0.push([start, end.max(start + 1)]),
            }
        }
        ranges
    }

    /// Whether two roots can share a register.
    fn are_apart(&mut self, tables: &Tables, x: Reg, y: Reg) -> bool {
        for root in [x, y] {
            if self.ranges[root.index()].0.is_empty() {
                self.ranges[root.index()] = self.ranges_of(root, tables.is_uniform(root));
            }
        }
        let [x, y] = [x, y].map(|root| &self.ranges[root.index()]);
        let (few, many) = if x.0.len() < y.0.len() { (x, y) } else { (y, x) };
        !few.0.iter().any(|&range| many.meets(range))
    }

    /// `kept` stays the root.
    fn join(&mut self, tables: &mut Tables, kept: Reg, other: Reg) {
        let mut few = std::mem::take(&mut self.ranges[other.index()]);
        let many = &mut self.ranges[kept.index()];
        if many.0.len() < few.0.len() {
            std::mem::swap(many, &mut few);
        }
        few.0.into_iter().for_each(|range| many.add(range));
        self.parents[other.index()] = kept;
        self.is_joined[kept] = true;
        let tolerates = tables.regs[other].tolerates.min(tables.regs[kept].tolerates);
        tables.regs[kept].tolerates = tolerates;
    }

    fn try_join(&mut self, tables: &mut Tables, x: Reg, y: Reg) {
        let (x, y) = (self.root(x), self.root(y));
        if x == y || tables.regs[x].bank != tables.regs[y].bank {
            return;
        }
        let pairs: SmallVec<[(Reg, Reg); 4]> = match (tables.regs[x].home, tables.regs[y].home) {
            (None, None) => smallvec![(x, y)],
            // A uniform tuple has whole registers to itself, so it should not live long.
            _ if tables.is_uniform(x) => return,
            (_, None) if tables.regs[y].tolerates >= tables.layout(x) => smallvec![(x, y)],
            (None, _) if tables.regs[x].tolerates >= tables.layout(y) => smallvec![(y, x)],
            (Some(first), Some(second)) if first.0 != second.0 => {
                // The shorter tuple moves into the longer one, member by member.
                let mut homes =
                    [first, second].map(|(tuple, index)| (&tables.tuples[tuple], index));
                homes.sort_by_key(|(tuple, _)| tuple.members.len());
                let [(short, from), (long, to)] = homes;
                let Some(skipped) = to.checked_sub(from).map(usize::from) else { return };
                if short.layout != long.layout
                    || skipped + short.members.len() > long.members.len()
                    || matches!(short.layout, Layout::Qwords | Layout::Pair) && skipped % 2 == 1
                {
                    return;
                }
                let pairs = long.regs().skip(skipped).zip(short.regs());
                pairs.map(|(kept, other)| (self.root(kept), self.root(other))).collect()
            }
            _ => return,
        };
        if pairs.iter().all(|&(kept, other)| self.are_apart(tables, kept, other)) {
            pairs.into_iter().for_each(|(kept, other)| self.join(tables, kept, other));
        }
    }

    /// The result of a product may have just the registers of C, but no other overlap with a source.
    fn accumulate_in_place(&mut self, tables: &mut Tables, inst: &Inst) {
        let tuples = [inst.dst, inst.src[0], inst.src[1], inst.src[2]].map(|arg| arg.tuple());
        let (Op::Product(_), [Some(result), Some(c), Some(b), Some(a)]) = (inst.op, tuples) else {
            return;
        };
        let [result, c, b, a] =
            [result, c, b, a].map(|it| tables.tuples[it].regs().collect::<Vec<_>>());
        let is_own_home = tables.regs[result[0]]
            .home
            .is_some_and(|(home, _)| tables.tuples[home].members.len() == result.len());
        if !is_own_home || c.iter().any(|reg| b.contains(reg) || a.contains(reg)) {
            return;
        }
        result.iter().for_each(|&reg| self.defs[reg].moment += 1);
        self.try_join(tables, c[0], result[0]);
        if self.root(c[0]) != self.root(result[0]) {
            for reg in result {
                self.defs[reg].moment -= 1;
                self.ranges[reg.index()].0.clear();
            }
        }
    }

    /// An accumulator keeps its register between its last read and its next write. What is
    /// computed from it meanwhile can be there too.
    fn fill_gap(&mut self, tables: &mut Tables, inst: &Inst) {
        let Some(dst) = inst.dst.lanes().filter(|_| inst.is_lanewise()) else { return };
        for source in inst.src.iter().filter_map(|arg| arg.lanes()) {
            let source = self.root(source);
            if !self.is_joined[source] || tables.regs[dst].home.is_some() {
                continue;
            }
            let Some(last_read) = self.last_reads[dst].checked_sub(1) else { return };
            let end = self.ranges[source.index()].0.last().map_or(0, |&[_, end]| end);
            let is_alone = self.root(dst) == dst && !self.is_joined[dst];
            if is_alone && self.reads[last_read as usize].0.moment < end {
                self.try_join(tables, source, dst);
            }
        }
    }
}
