//! Gives each virtual flag a real one within its block, and sets it again if it has lost that.

use crate::mir::{Block, Condition, Exit, Flag, Inst, Op, Program, Tables};
use cranelift_codegen::ir;
use cranelift_entity::packed_option::PackedOption;
use genlift_asm::{Alu, Flag as Real};

/// What the sequence for one instruction may use. It is handed out last.
pub(crate) const SPARE_FLAG: Real = Real::F10;

fn may_use_spare(inst: &Inst) -> bool {
    match inst.op {
        Op::Send(_) | Op::Shuffle => inst.scalar,
        Op::Sample(..) | Op::Typed(..) | Op::Spill(_) | Op::Fill(_) | Op::SetFlag => false,
        Op::Product(_) | Op::Rectangle(_) | Op::Slice { .. } | Op::Join { .. } => false,
        _ => !inst.is_lanewise(),
    }
}

struct Slot {
    real: Real,
    holds: Option<Condition>,
}

struct Assigner<'a> {
    tables: &'a Tables,
    slots: Vec<Slot>,
    /// How many users each condition has left.
    users: Vec<u32>,
    insts: Vec<Inst>,
}

/// Gives `program` with its instructions in `order`, which has their indices in one block after another.
pub(super) fn assign(program: &Program, mut order: &[u32], lanes: u8) -> Program {
    let tables = &program.tables;
    // A flag of 32 lanes takes a pair.
    let flags: &[Real] =
        if lanes > 16 { &[Real::F00, SPARE_FLAG] } else { &[Real::F00, Real::F01, Real::F11] };
    let slots = flags.iter().map(|&real| Slot { real, holds: None }).collect();
    let users = vec![0; tables.conditions.len()];
    let mut assigner = Assigner { tables, slots, users, insts: Vec::new() };
    let mut blocks = Vec::with_capacity(program.blocks.len());
    for block in &program.blocks {
        let at_exit = if let Exit::Branch(flag, ..) = block.exit { flag } else { Flag::None };
        for flag in block.insts.iter().map(|inst| inst.flag).chain([at_exit]) {
            if let Flag::Virtual(condition) = flag {
                assigner.users[condition.as_u32() as usize] += 1;
            }
        }
        assigner.slots.iter_mut().for_each(|slot| slot.holds = None);
        let own = order.split_off(..block.insts.len()).unwrap_or_default();
        assigner
            .insts
            .reserve_exact(own.len() + own.len() / 4 + usize::from(at_exit != Flag::None));
        own.iter().for_each(|&index| assigner.take(&block.insts[index as usize]));
        let mut exit = block.exit.clone();
        if let (Exit::Branch(flag, ..), Flag::Virtual(condition)) = (&mut exit, at_exit) {
            *flag = assigner.provide(condition, None.into());
        }
        blocks.push(Block { insts: std::mem::take(&mut assigner.insts), exit, ..Block::default() });
    }
    let (regs, tuples) = (tables.regs.clone(), tables.tuples.clone());
    Program { blocks, tables: Tables { regs, tuples, ..Tables::default() }, ..*program }
}

impl Assigner<'_> {
    #[inline]
    fn take(&mut self, inst: &Inst) {
        let flag = match (inst.flag, inst.op) {
            (Flag::Virtual(condition), _) => self.provide(condition, inst.source),
            // A comparison that is wanted in a register must still name a flag.
            (Flag::None, Op::Alu(Alu::Cmp)) => Flag::Real(SPARE_FLAG),
            (flag, _) => flag,
        };
        if may_use_spare(inst) || flag == Flag::Real(SPARE_FLAG) && inst.predicate.is_none() {
            let spare = self.slots.iter_mut().find(|slot| slot.real == SPARE_FLAG);
            spare.into_iter().for_each(|slot| slot.holds = None);
        }
        if inst.clobbered().is_some() {
            self.slots.iter_mut().for_each(|slot| slot.holds = None);
        }
        self.insts.push_mut(*inst).flag = flag;
    }

    /// The slots are kept with the least recently used first.
    fn provide(&mut self, condition: Condition, source: PackedOption<ir::Inst>) -> Flag {
        self.users[condition.as_u32() as usize] -= 1;
        let held = self.slots.iter().position(|slot| slot.holds == Some(condition));
        let is_idle =
            |slot: &Slot| slot.holds.is_none_or(|it| self.users[it.as_u32() as usize] == 0);
        let index = held.unwrap_or_else(|| {
            let cost = |slot: &Slot| (!is_idle(slot), is_idle(slot) && slot.real == SPARE_FLAG);
            (0..self.slots.len()).min_by_key(|&index| cost(&self.slots[index])).unwrap_or(0)
        });
        let real = self.slots.remove(index).real;
        self.slots.push(Slot { real, holds: Some(condition) });
        if held.is_none() {
            let flag = Flag::Real(real);
            let tests = self.tables.conditions[condition].iter();
            self.insts.extend(tests.map(|&test| Inst { flag, source, ..test }));
        }
        Flag::Real(real)
    }
}
