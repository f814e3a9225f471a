//! Makes room where more values are live than registers can hold them.
//!
//! A value that a few instructions can compute again is computed before each run of uses. Any other
//! is stored after each definition and loaded before each run of uses. The messages are masked,
//! so lanes that define a value at different times each store their own.

use super::MAX_UNIFORMS;
use crate::flow::Flow;
use crate::lifetimes::{Interval, Lifetimes, Load, Point, Scale, peak};
use crate::mir::{
    Arg, Bank, Exit, Flag, Inst, Layout, Memory, Op, Order, Place, Program, Reg, Tables, Tuple,
};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// A value that has been brought back serves uses up to this many instructions apart.
const RUN: usize = 6;
/// A life this short would only be replaced by one as long.
const MIN_LIFE: u32 = 2 * RUN as u32;
/// A message with its address, against one instruction.
const MESSAGE_COST: u64 = 12;
const MAX_STEPS: usize = 4;
/// A value that so many read may be kept longer, for others to be computed from it.
const WIDELY_READ: u32 = 4;

/// Instructions that compute a value, the last first. Each takes at most one source from the next.
type Recipe<'a> = SmallVec<[&'a Inst; MAX_STEPS]>;

fn ingredients(recipe: &Recipe<'_>) -> impl Iterator<Item = Reg> {
    recipe.iter().enumerate().flat_map(|(step, inst)| {
        let computed = recipe.get(step + 1).and_then(|next| next.dst.reg());
        inst.src.iter().filter_map(|arg| arg.reg()).filter(move |&reg| Some(reg) != computed)
    })
}

#[derive(Clone, Copy, Default)]
enum Fate {
    #[default]
    Stays,
    /// It must stay, because another is computed from it.
    Needed,
    /// By the recipe of this index.
    Recomputed(usize),
    Stored(u32),
}

#[derive(Clone, Copy, Default)]
struct Usage {
    /// Its runs of uses and definitions, weighted by their loops.
    weight: u64,
    last_point: u32,
    reads: u32,
    defs: u32,
    /// The block and the index of a definition.
    def: (u32, u32),
}

/// Which ways of making room are allowed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Means {
    Recomputing,
    Any,
}

/// Takes values out of the places that hold more than `budget`, and answers whether it found any.
pub(super) fn make_room(
    program: &mut Program,
    flow: &Flow,
    lifetimes: &Lifetimes,
    pressure: &[Load],
    scale: Scale,
    budget: i32,
    means: Means,
) -> bool {
    let usages = usages(program, flow, lifetimes);
    let (fates, recipes) = Default::default();
    let mut chooser =
        Chooser { program, flow, lifetimes, usages, fates, recipes, spare_uniforms: 0 };
    let Some(slots) = chooser.choose(pressure, scale, budget, means) else { return false };
    let Chooser { fates, recipes, .. } = chooser;
    program.spill_slots += slots;
    leave_tuples(program, &fates);
    let Program { blocks, tables, .. } = program;
    let mut rewriter = Rewriter {
        tables,
        fates: &fates,
        recipes: &recipes,
        insts: Vec::new(),
        recent: Vec::new(),
    };
    for block in blocks {
        rewriter.recent.clear();
        block.insts.iter().for_each(|inst| rewriter.inst(inst));
        if let Exit::Branch(flag, ..) = &mut block.exit {
            rewriter.bring_back_tested(flag);
        }
        block.insts.clear();
        block.insts.append(&mut rewriter.insts);
    }
    if recipes.iter().any(|recipe| recipe.len() > 1) {
        program.remove_unread();
    }
    true
}

fn usages(program: &Program, flow: &Flow, lifetimes: &Lifetimes) -> SecondaryMap<Reg, Usage> {
    let mut usages = SecondaryMap::<Reg, Usage>::new();
    usages.resize(program.tables.regs.len());
    for (position, block) in program.blocks.iter().enumerate() {
        let weight = flow.weight(position);
        let points = lifetimes.insts_of(position);
        for (point, inst) in points.clone().zip(&block.insts) {
            program.tables.each_read(inst, |reg| {
                let last = std::mem::replace(&mut usages[reg].last_point, point);
                usages[reg].reads += 1;
                usages[reg].weight +=
                    if last < points.start || point - last > RUN as u32 { weight } else { 0 };
            });
            program.tables.each_written(inst, |reg| {
                let usage = &mut usages[reg];
                usage.weight += weight;
                usage.defs += 1;
                usage.def = (position as u32, point - points.start);
            });
        }
    }
    usages
}

/// Each slot of scratch memory, after the point at which its last value's life ends.
#[derive(Default)]
struct Slots(BTreeSet<(Point, u32)>);

impl Slots {
    fn take(&mut self, life: Interval) -> u32 {
        let vacant = self.0.range(..(life.start, 0)).next_back().copied();
        let slot = vacant.and_then(|it| self.0.take(&it)).map_or(self.0.len() as u32, |it| it.1);
        self.0.insert((life.end, slot));
        slot
    }
}

struct Chooser<'a> {
    program: &'a Program,
    flow: &'a Flow,
    lifetimes: &'a Lifetimes,
    usages: SecondaryMap<Reg, Usage>,
    fates: SecondaryMap<Reg, Fate>,
    recipes: Vec<Vec<Inst>>,
    /// How many more uniform values may be kept longer, for others to be computed from them.
    spare_uniforms: i32,
}

impl<'a> Chooser<'a> {
    /// How to compute `reg` from what is at hand throughout its life.
    fn recipe(&self, reg: Reg) -> Option<Recipe<'a>> {
        let (tables, end) = (&self.program.tables, self.lifetimes.of(reg).end);
        let (mut recipe, mut wanted) = (Recipe::new(), Some(reg));
        while let Some(usage) = wanted.take().map(|reg| self.usages[reg]) {
            let position = usage.def.0 as usize;
            let inst = self.program.blocks[position].insts.get(usage.def.1 as usize)?;
            let is_cheap =
                matches!(inst.op, Op::Alu(_) | Op::Bfn(_) | Op::LaneIndex | Op::PrivateBase);
            if !is_cheap || usage.defs != 1 || inst.flag != Flag::None || recipe.len() == MAX_STEPS
            {
                return None;
            }
            // Lanes that have left a loop saw other values of what is uniform in it.
            let around = self.flow.innermost(position);
            let escapes = around.is_some_and(|lp| end >= self.lifetimes.block_start(lp.blocks.end));
            for arg in &inst.src {
                let Some(source) = arg.reg() else { continue };
                let Usage { defs, reads, .. } = self.usages[source];
                let is_usable = match arg.place {
                    Place::Uniform(_) => {
                        let fits = self.lifetimes.of(source).end >= end || self.spare_uniforms > 0;
                        fits && !escapes && tables.regs[source].home.is_none()
                    }
                    Place::Lanes(_) => {
                        let lasts = self.lifetimes.of(source).end >= end || reads >= WIDELY_READ;
                        lasts && !is_gone(&self.fates, source)
                            || wanted.replace(source).is_none_or(|other| other == source)
                    }
                    _ => false,
                };
                if !is_usable || defs != 1 {
                    return None;
                }
            }
            recipe.push(inst);
        }
        Some(recipe)
    }

    /// Answers how many slots of scratch memory it has handed out, if it has chosen anything.
    fn choose(
        &mut self,
        pressure: &[Load],
        scale: Scale,
        budget: i32,
        means: Means,
    ) -> Option<u32> {
        let tables = &self.program.tables;
        let is_candidate = |&(reg, life): &(Reg, Interval)| {
            !tables.is_uniform(reg) && (life.len() >= MIN_LIFE || self.lifetimes.crosses_call(life))
        };
        let mut waiting: Vec<(Reg, Interval)> =
            self.lifetimes.iter().filter(is_candidate).collect();
        waiting.sort_by_key(|(_, life)| Reverse(life.start));
        let mut cheapest = BinaryHeap::new();
        // Where the lives end of the values that could be computed from each.
        let mut dependents = SecondaryMap::<Reg, SmallVec<[Point; 4]>>::new();
        dependents.resize(tables.regs.len());
        let mut returned = vec![0; self.lifetimes.points() + 2];
        let (mut freed, mut slots, mut has_chosen) = (0, Slots::default(), false);
        self.spare_uniforms = MAX_UNIFORMS - peak(pressure).uniform;
        for (point, &Load { lanes, .. }) in (0..).zip(pressure) {
            freed -= returned[point as usize];
            while let Some((reg, life)) = waiting.pop_if(|(_, life)| life.start < point) {
                let recipe = self.recipe(reg);
                for source in recipe.iter().flat_map(ingredients) {
                    dependents[source].push(life.end);
                }
                let cost = recipe.map_or(MESSAGE_COST, |recipe| recipe.len() as u64);
                let density = ((cost * self.usages[reg].weight) << 20) / u64::from(life.len());
                cheapest.push((Reverse(density), reg));
            }
            while lanes - freed > budget
                && let Some((_, reg)) = cheapest.pop()
            {
                let life = self.lifetimes.of(reg);
                let served = dependents[reg].iter().filter(|&&end| end > point).count();
                let is_needed = matches!(self.fates[reg], Fate::Needed);
                if life.end <= point || is_needed || served >= WIDELY_READ as usize {
                    continue;
                }
                self.fates[reg] = match self.recipe(reg) {
                    Some(recipe) => {
                        for source in ingredients(&recipe) {
                            let is_new = !matches!(self.fates[source], Fate::Needed);
                            self.spare_uniforms -= i32::from(is_new && tables.is_uniform(source));
                            self.fates[source] = Fate::Needed;
                        }
                        self.recipes.push(recipe.into_iter().copied().collect());
                        Fate::Recomputed(self.recipes.len() - 1)
                    }
                    None if means == Means::Recomputing => continue,
                    None => Fate::Stored(self.program.spill_slots + slots.take(life)),
                };
                has_chosen = true;
                freed += scale.load(tables, reg).lanes;
                returned[life.end as usize + 1] += scale.load(tables, reg).lanes;
            }
        }
        has_chosen.then_some(slots.0.len() as u32)
    }
}

fn is_gone(fates: &SecondaryMap<Reg, Fate>, reg: Reg) -> bool {
    matches!(fates[reg], Fate::Recomputed(_) | Fate::Stored(_))
}

/// Breaks up each tuple that loses a member. Its messages get tuples of copies.
fn leave_tuples(Program { blocks, tables, .. }: &mut Program, fates: &SecondaryMap<Reg, Fate>) {
    let mut is_broken = cranelift_entity::EntitySet::new();
    let gone = tables.regs.iter().filter(|&(reg, _)| is_gone(fates, reg));
    is_broken.extend(gone.filter_map(|(_, data)| Some(data.home?.0)));
    if is_broken.is_empty() {
        return;
    }
    for data in tables.regs.values_mut() {
        data.home.take_if(|(tuple, _)| is_broken.contains(*tuple));
    }
    let is_whole = |tables: &Tables, tuple: Tuple| {
        tables.tuples[tuple].regs().all(|reg| tables.regs[reg].home.is_some())
    };
    let mut after = Vec::new();
    for block in blocks {
        let args = block.insts.iter().flat_map(|inst| inst.src.iter().chain([&inst.dst]));
        if args.filter_map(|arg| arg.tuple()).all(|tuple| is_whole(tables, tuple)) {
            continue;
        }
        let roomier = Vec::with_capacity(2 * block.insts.len());
        for mut inst in std::mem::replace(&mut block.insts, roomier) {
            for (index, arg) in [&mut inst.dst].into_iter().chain(&mut inst.src).enumerate() {
                let Some(tuple) = arg.tuple().filter(|&it| !is_whole(tables, it)) else { continue };
                let mut data = tables.tuples[tuple].clone();
                for member in &mut data.members {
                    let Some(old) = member.reg() else { continue };
                    let new = tables.twin(old);
                    match index {
                        0 => after.push(tables.copy(old, tables.place(new))),
                        _ => block.insts.push(tables.copy(new, *member)),
                    }
                    *member = tables.place(new);
                }
                let tuple = tables.tuples.push(data);
                tables.claim(tuple);
                arg.place = Place::Tuple(tuple);
            }
            block.insts.push(inst);
            block.insts.append(&mut after);
        }
    }
}

struct Rewriter<'a> {
    tables: &'a mut Tables,
    fates: &'a SecondaryMap<Reg, Fate>,
    recipes: &'a [Vec<Inst>],
    insts: Vec<Inst>,
    recent: Vec<Returned>,
}

/// A value that is back in a register.
struct Returned {
    gone: Reg,
    back: Reg,
    /// The index of its last use.
    last: usize,
}

impl Rewriter<'_> {
    fn is_plain(&self, arg: Arg) -> bool {
        arg.lanes().is_some_and(|reg| {
            !is_gone(self.fates, reg)
                && self.tables.layout(reg) == Layout::Plain
                && self.tables.regs[reg].bank == Bank::Dwords
        })
    }

    fn inst(&mut self, inst: &Inst) {
        if inst.clobbered().is_some() {
            self.recent.clear();
        }
        let mut has_lost = false;
        let mut see = |reg| has_lost |= is_gone(self.fates, reg);
        self.tables.each_read(inst, &mut see);
        self.tables.each_written(inst, see);
        if has_lost { self.rewrite(*inst) } else { self.insts.push(*inst) }
    }

    fn rewrite(&mut self, mut inst: Inst) {
        let fate = |arg: Arg| arg.lanes().map_or(Fate::Stays, |reg| self.fates[reg]);
        let (written, read) = (fate(inst.dst), fate(inst.src[0]));
        match (written, read) {
            (Fate::Recomputed(_), _) => return,
            (_, Fate::Stored(slot)) if inst.is_copy() && self.is_plain(inst.dst) => {
                return self.insts.push(fill(inst.dst, slot));
            }
            _ => {}
        }
        inst.src.iter_mut().for_each(|arg| self.bring_back(&mut arg.place));
        self.bring_back_tested(&mut inst.flag);
        let (Fate::Stored(slot), Some(reg)) = (written, inst.dst.reg()) else {
            return self.insts.push(inst);
        };
        let now = self.insts.len();
        self.recent.retain(|it| it.gone != reg && now - it.last <= RUN);
        let mut stored = inst.src[0];
        if !(inst.is_copy() && self.is_plain(stored)) {
            let temporary = self.tables.twin(reg);
            inst.dst.place = Place::Lanes(temporary);
            self.insts.push(inst);
            self.recent.push(Returned { gone: reg, back: temporary, last: self.insts.len() });
            stored = Arg::new(Place::Lanes(self.converted(temporary, Bank::Dwords)));
        }
        let spill = Inst::new(Op::Spill(slot), Arg::NULL, &[stored]);
        self.insts.push(spill.ordered(Order::Writes(Memory::Spills)));
    }

    /// Scratch memory has a dword for each lane, whatever the bank.
    fn converted(&mut self, reg: Reg, bank: Bank) -> Reg {
        if self.tables.regs[reg].bank == bank {
            return reg;
        }
        let converted = self.tables.new_reg(bank, None);
        self.insts.push(self.tables.copy(converted, Place::Lanes(reg)));
        converted
    }

    #[inline]
    fn bring_back(&mut self, place: &mut Place) {
        if let Some(reg) = place.reg_mut().filter(|reg| is_gone(self.fates, **reg)) {
            self.replace_gone(reg);
        }
    }

    fn replace_gone(&mut self, reg: &mut Reg) {
        let now = self.insts.len();
        self.recent.retain(|it| now - it.last <= RUN);
        if let Some(Returned { back, last, .. }) = self.recent.iter_mut().find(|it| it.gone == *reg)
        {
            return (*reg, *last) = (*back, now);
        }
        let back = match self.fates[*reg] {
            Fate::Recomputed(index) => {
                let (mut old, mut new) = (Place::Null, *reg);
                for mut inst in self.recipes[index].iter().rev().copied() {
                    let computed =
                        inst.src.iter_mut().filter(|arg| arg.lanes().is_some() && arg.place == old);
                    computed.for_each(|arg| arg.place = Place::Lanes(new));
                    new = self.tables.twin(inst.dst.reg().unwrap_or(new));
                    old = std::mem::replace(&mut inst.dst.place, Place::Lanes(new));
                    self.insts.push(inst);
                }
                new
            }
            Fate::Stored(slot) => {
                let filled = self.tables.new_reg(Bank::Dwords, None);
                self.insts.push(fill(Arg::new(Place::Lanes(filled)), slot));
                self.converted(filled, self.tables.regs[*reg].bank)
            }
            Fate::Stays | Fate::Needed => return,
        };
        self.recent.push(Returned { gone: *reg, back, last: self.insts.len() });
        *reg = back;
    }

    fn bring_back_tested(&mut self, flag: &mut Flag) {
        let Flag::Virtual(condition) = flag else { return };
        let tests = &self.tables.conditions[*condition];
        let mut sources = tests.iter().flat_map(|test| &test.src).filter_map(|arg| arg.reg());
        if sources.any(|reg| is_gone(self.fates, reg)) {
            let mut tests = tests.clone();
            let sources = tests.iter_mut().flat_map(|test| &mut test.src);
            sources.for_each(|arg| self.bring_back(&mut arg.place));
            *condition = self.tables.conditions.push(tests);
        }
    }
}

fn fill(dst: Arg, slot: u32) -> Inst {
    Inst::new(Op::Fill(slot), dst, &[]).ordered(Order::Reads(Memory::Spills))
}
