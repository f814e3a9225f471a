//! Exchanges between lanes.

use super::{Held, Selector};
use crate::mir::{Arg, Op, Place, Program, Reg, Scan};
use cranelift_codegen::ir::Value;
use cranelift_entity::SecondaryMap;
use genlift_asm::{Alu, Type};
use genlift_dialect::{GroupOp, SubgroupOp};

/// Lets arithmetic read a constant lane as a region. That holds only within a block: elsewhere
/// the lane may have taken another path, and put something else in its register.
pub(super) fn read_lanes_in_place(program: &mut Program) {
    if !program.insts().any(|inst| matches!(inst.src[0].place, Place::Lane(..))) {
        return;
    }
    let mut copies = SecondaryMap::<Reg, Option<(usize, Place)>>::new();
    for (position, block) in program.blocks.iter_mut().enumerate() {
        for inst in block.insts.iter_mut().filter(|inst| inst.is_lanewise()) {
            // The third source of an update is its destination to be.
            let sources = if matches!(inst.op, Op::Update(_)) { 2 } else { 3 };
            for arg in &mut inst.src[..sources] {
                let copy = arg.reg().and_then(|reg| copies[reg]).filter(|&(at, _)| at == position);
                arg.place = copy.map_or(arg.place, |(_, lane)| lane);
            }
            if let (Place::Uniform(copy), lane @ Place::Lane(..)) =
                (inst.dst.place, inst.src[0].place)
                && inst.is_copy()
            {
                copies[copy] = Some((position, lane));
            }
        }
    }
}

impl Selector<'_> {
    pub(super) fn subgroup(&mut self, op: SubgroupOp, args: &[Value]) -> Option<Held> {
        let value = args[0];
        let (combine, scan) = match op {
            SubgroupOp::Ballot => {
                let tested = self.tested(value);
                return Some(self.emit_as(true, Op::Ballot, Type::UD, &[tested]).into());
            }
            SubgroupOp::Shuffle | SubgroupOp::BroadcastFirst => {
                let mut held = self.held(value);
                if self.program.tables.is_packed(held.arg.place) {
                    held = self.raw(value).into();
                }
                let Some(reg) = held.arg.lanes() else { return Some(held) };
                let lane = match args.get(1) {
                    Some(&lane) => self.raw(lane),
                    None => self.first_lane(),
                };
                if let Some(lane) = lane.bits() {
                    let source = Arg::new(Place::Lane(reg, lane as u8));
                    let copy = self.emit_as(true, Op::Alu(Alu::Mov), Type::UD, &[source]);
                    return Some(Held::with_form(copy, held.form));
                }
                return Some(Held::with_form(
                    self.emit(Op::Shuffle, Type::UD, &[held.arg, lane]),
                    held.form,
                ));
            }
            SubgroupOp::Reduce(combine) => (combine, Scan::Total),
            SubgroupOp::InclusiveScan(combine) => (combine, Scan::Inclusive),
            SubgroupOp::ExclusiveScan(combine) => (combine, Scan::Exclusive),
            _ => return None,
        };
        if combine == GroupOp::Mul || self.dfg.value_type(value).bytes() != 4 {
            return None;
        }
        // The result may be uniform, but what goes into it is each lane's own.
        let scalar = std::mem::replace(&mut self.scalar, false);
        let source = self.raw(value);
        Some(self.emit_as(scalar, Op::Scan(combine, scan), Type::UD, &[source]).into())
    }

    pub(super) fn first_lane(&mut self) -> Arg {
        let all = self.in_register(Arg::imm(1));
        let active = self.emit_as(true, Op::Ballot, Type::UD, &[all]);
        self.emit_as(true, Op::Alu(Alu::Fbl), Type::UD, &[active])
    }
}
