//! Makes the members of each message's operands neighbours, with as few copies as it can.
//!
//! A register has one home. The first tuple to want it claims it, so it is computed or loaded
//! where the message needs it. Later tuples share a run of that home, or take copies. In SSA form
//! each place in a tuple holds one value, so no claim can conflict with a lifetime.

use crate::mir::{Bank, Inst, Layout, Op, Place, Program, Reg, Tables, Tuple, TupleData};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// How many payloads made of copies are remembered for the block's later messages.
const REMEMBERED: usize = 4;
/// A smaller result would waste most of its register for as long as it lived.
const MIN_KEPT_UNIFORMS: usize = 4;

pub(crate) fn form(program: &mut Program) {
    if program.tables.tuples.values().any(|tuple| tuple.layout > Layout::Plain) {
        find_tolerated_layouts(program);
    }
    let survey = survey(program);
    let Program { blocks, tables, .. } = program;
    for (position, block) in (0..).zip(blocks) {
        if !block.insts.iter().any(has_tuple) {
            continue;
        }
        let insts = Vec::with_capacity(block.insts.len() * 5 / 4);
        let mut former = Former { tables, survey: &survey, position, insts, made: SmallVec::new() };
        block.insts.iter().for_each(|&inst| former.inst(inst));
        block.insts = former.insts;
    }
}

fn has_tuple(inst: &Inst) -> bool {
    inst.src.iter().chain([&inst.dst]).any(|arg| arg.tuple().is_some())
}

/// The blocks that name a register.
#[derive(Clone, Copy, PartialEq)]
struct Span {
    first: u32,
    last: u32,
}

type Survey = SecondaryMap<Reg, Span>;

fn find_tolerated_layouts(Program { blocks, tables, .. }: &mut Program) {
    for data in tables.regs.values_mut().filter(|data| data.bank == Bank::Dwords) {
        data.tolerates = Layout::Qwords;
    }
    let tests = tables.conditions.values().flatten();
    for inst in blocks.iter().flat_map(|block| &block.insts).chain(tests) {
        let limit = match inst.op {
            _ if !inst.is_lanewise() => Layout::Plain,
            // The float pipe cannot change a stride, and the accumulator mirrors one.
            Op::MulHigh => Layout::Eights,
            _ if inst.computes_floats() => Layout::Eights,
            _ => Layout::Qwords,
        };
        for arg in inst.src.iter().chain([&inst.dst]) {
            if let Some(reg) = arg.lanes() {
                // No region steps from a byte to the next qword.
                let limit = if arg.ty.bytes() == 1 { limit.min(Layout::Eights) } else { limit };
                let tolerates = &mut tables.regs[reg].tolerates;
                *tolerates = limit.min(*tolerates);
            }
        }
    }
}

/// Only the uniform members of tuples are asked about, so without any it is empty.
fn survey(Program { blocks, tables, .. }: &Program) -> Survey {
    let mut survey = Survey::with_default(Span { first: u32::MAX, last: 0 });
    let is_uniform = |tuple: &TupleData| tuple.regs().any(|reg| tables.is_uniform(reg));
    if !tables.tuples.values().any(is_uniform) {
        return survey;
    }
    survey.resize(tables.regs.len());
    for (position, block) in (0..).zip(blocks) {
        let mut see = |reg: Reg| {
            survey[reg] = Span { first: survey[reg].first.min(position), last: position }
        };
        block.params.iter().copied().for_each(&mut see);
        for inst in &block.insts {
            tables.each_read(inst, &mut see);
            tables.each_written(inst, &mut see);
        }
        tables.each_read_at_exit(&block.exit, &mut see);
    }
    survey
}

struct Former<'a> {
    tables: &'a mut Tables,
    survey: &'a Survey,
    position: u32,
    insts: Vec<Inst>,
    /// What recent payloads were made from.
    made: SmallVec<[(TupleData, Tuple); REMEMBERED]>,
}

impl Former<'_> {
    fn inst(&mut self, mut inst: Inst) {
        let first_copy = self.insts.len();
        for index in 0..inst.src.len() {
            if let Some(tuple) = inst.src[index].tuple() {
                let is_arithmetic = matches!(inst.op, Op::Wide(_) | Op::Product(_));
                let other = if is_arithmetic { Place::Null } else { inst.src[1 - index].place };
                let is_header = index == 0 && matches!(inst.op, Op::Rectangle(_));
                let tuple =
                    self.payload(tuple, &Inst { scalar: inst.scalar || is_header, ..inst }, other);
                inst.src[index].place = Place::Tuple(tuple);
            }
        }
        self.insts.push(inst);
        if let Some(tuple) = inst.dst.tuple() {
            self.results(tuple);
        }
        self.insts[first_copy..].iter_mut().for_each(|copy| copy.source = inst.source);
    }

    fn is_local(&self, reg: Reg) -> bool {
        self.survey[reg] == Span { first: self.position, last: self.position }
    }

    /// Whether the members already lie as `wanted` has them.
    fn is_in_place(&self, wanted: &TupleData) -> bool {
        let home = wanted.members[0].reg().and_then(|reg| self.tables.regs[reg].home);
        home.is_some_and(|(tuple, index)| {
            let home = &self.tables.tuples[tuple];
            let is_aligned = match wanted.members[0] {
                Place::Uniform(_) => index == 0,
                _ => wanted.layout != Layout::Qwords || index % 2 == 0,
            };
            is_aligned
                && home.layout == wanted.layout
                && home.members[index.into()..].starts_with(&wanted.members)
        })
    }

    /// `other` is the message's other payload, which must not overlap this one.
    fn payload(&mut self, tuple: Tuple, inst: &Inst, other: Place) -> Tuple {
        let wanted = self.tables.tuples[tuple].clone();
        let is_shared = |tables: &Tables, member: &Place| match other {
            Place::Tuple(other) => tables.tuples[other].members.contains(member),
            _ => other == *member,
        };
        let is_apart = |tables: &Tables, tuple: Tuple| {
            !tables.tuples[tuple].members.iter().any(|member| is_shared(tables, member))
        };
        let is_pair = wanted.layout == Layout::Pair;
        let bank = if inst.scalar || is_pair { Bank::Uniform } else { Bank::Dwords };
        let is_whole = |tables: &Tables, member: Place| {
            member.reg().filter(|&reg| tables.regs[reg].bank == bank && tables.place(reg) == member)
        };
        if is_whole(self.tables, wanted.members[0]).is_some()
            && self.is_in_place(&wanted)
            && is_apart(self.tables, tuple)
        {
            return tuple;
        }
        let same = self.made.iter().find(|(from, made)| {
            let first = self.tables.tuples[*made].members[0];
            *from == wanted && is_whole(self.tables, first).is_some()
        });
        if let Some(&(_, made)) = same.filter(|(_, made)| is_apart(self.tables, *made)) {
            return made;
        }
        for (index, &member) in (0..).zip(&wanted.members) {
            if matches!(inst.op, Op::Product(_)) && self.absorb(tuple, index) {
                continue;
            }
            let free = is_whole(self.tables, member).filter(|&reg| {
                let data = self.tables.regs[reg];
                data.home.is_none()
                    && data.tolerates >= wanted.layout
                    && !is_shared(self.tables, &member)
                    && (bank != Bank::Uniform || is_pair || self.is_local(reg))
            });
            let reg = free.unwrap_or_else(|| {
                let copy = self.new_member(bank, wanted.layout);
                self.insts.push(self.tables.copy(copy, member));
                copy
            });
            self.tables.regs[reg].home = Some((tuple, index));
            self.tables.tuples[tuple].members[usize::from(index)] = self.tables.place(reg);
        }
        self.made.truncate(REMEMBERED - 1);
        self.made.insert(0, (wanted, tuple));
        tuple
    }

    /// Answers whether member `index` of `tuple` has its home there. If the members from it on are
    /// all of a smaller tuple, as what one load gives is, they move in together.
    fn absorb(&mut self, tuple: Tuple, index: u8) -> bool {
        let Tables { regs, tuples, .. } = self.tables;
        let rest = &tuples[tuple].members[index.into()..];
        let Place::Lanes(first) = rest[0] else { return false };
        if let Some((smaller, 0)) = regs[first].home.filter(|home| home.0 != tuple)
            && tuples[smaller].layout == Layout::Plain
            && rest.starts_with(&tuples[smaller].members)
        {
            for (place, reg) in (index..).zip(tuples[smaller].regs()) {
                regs[reg].home = Some((tuple, place));
            }
        }
        regs[first].home == Some((tuple, index))
    }

    fn new_member(&mut self, bank: Bank, layout: Layout) -> Reg {
        let reg = self.tables.new_reg(bank, None);
        self.tables.regs[reg].tolerates = layout;
        reg
    }

    /// A result stays where it arrives, if its users can read it there.
    fn results(&mut self, tuple: Tuple) {
        let TupleData { members, layout } = self.tables.tuples[tuple].clone();
        for (index, reg) in members.iter().filter_map(|member| member.reg()).enumerate() {
            let data = self.tables.regs[reg];
            let is_wasteful = data.bank == Bank::Uniform
                && layout != Layout::Pair
                && members.len() < MIN_KEPT_UNIFORMS
                && !self.is_local(reg);
            if data.tolerates < layout || is_wasteful {
                let arrived = self.new_member(data.bank, layout);
                let arrived = self.tables.place(arrived);
                self.tables.tuples[tuple].members[index] = arrived;
                self.insts.push(self.tables.copy(reg, arrived));
            }
        }
        self.tables.claim(tuple);
    }
}
