//! One atomic for the thread, where its lanes would all update one address in turn.

use super::memory::{atomic_op, memory_of};
use super::{Selector, short_immediate};
use crate::mir::{Arg, Inst, Layout, Op, Order, Place, Scan, TupleData};
use cranelift_codegen::ir::condcodes::CondCode;
use cranelift_codegen::ir::{InstructionData, Opcode, Value, types};
use genlift_asm::message::{DataSize, LscOp};
use genlift_asm::{Alu, Type};
use genlift_dialect::{AtomicOp, GroupOp, Intrinsic, Space};
use smallvec::smallvec;

/// How many blocks back, and how far into a condition, to look for the choice of one lane.
const LOOK_BACK: usize = 4;

impl Selector<'_> {
    /// `None` if each lane must send its own, and then nothing is emitted.
    pub(super) fn atomic_for_thread(
        &mut self,
        (op, space): (AtomicOp, Space),
        (address, operands): (&[Value], &[Value]),
        results: &[Value],
    ) -> Option<()> {
        let (&[operand], &[result]) = (operands, results) else { return None };
        let combine = match op {
            AtomicOp::Add | AtomicOp::Sub => GroupOp::Add,
            AtomicOp::And => GroupOp::And,
            AtomicOp::Or => GroupOp::Or,
            AtomicOp::Xor => GroupOp::Xor,
            AtomicOp::SMin => GroupOp::SMin,
            AtomicOp::SMax => GroupOp::SMax,
            AtomicOp::UMin => GroupOp::UMin,
            AtomicOp::UMax => GroupOp::UMax,
            _ => return None,
        };
        let is_shared = |&half: &Value| {
            self.uniformity.is_uniform(half) && self.held(half).arg.lanes().is_none()
        };
        // A legacy message has room for eight 64-bit addresses, however many it takes.
        let fits = self.payload.hardware.facts().lsc || space.address_type() == types::I32;
        if !fits
            || space == Space::Private
            || !address.iter().all(is_shared)
            || self.is_for_leader()
        {
            return None;
        }
        let message = self.message(space, LscOp::Atomic(atomic_op(op)), DataSize::D32)?;
        let (operand, is_used) = (self.raw(operand), self.uses.counts[result] > 0);
        let (total, before) = match short_immediate(operand).filter(|_| combine == GroupOp::Add) {
            Some(each) => self.count_lanes(each, is_used),
            None => {
                let operand = self.in_lanes(operand);
                let mut scan = |uniform, scan| {
                    self.emit_as(uniform, Op::Scan(combine, scan), Type::UD, &[operand])
                };
                (scan(true, Scan::Total), is_used.then(|| scan(false, Scan::Exclusive)))
            }
        };
        let old = if is_used { self.new_reg(true) } else { Arg::NULL };
        let sources = [self.tuple(address, Layout::Plain), self.alone(total)];
        let send = Inst::new(Op::Send(message), self.alone(old), &sources);
        self.insts.push(Inst { scalar: true, ..send.ordered(Order::Writes(memory_of(space))) });
        let Some(before) = before else { return Some(()) };
        let [signed_old, signed_before] = [old, before].map(|arg| arg.typed(Type::D));
        let own = match op {
            AtomicOp::Add => self.alu(Alu::Add, Type::D, &[signed_before, signed_old]),
            AtomicOp::Sub => self.alu(Alu::Add, Type::D, &[signed_before.negated(), signed_old]),
            AtomicOp::And => self.alu(Alu::And, Type::UD, &[before, old]),
            AtomicOp::Or => self.alu(Alu::Or, Type::UD, &[before, old]),
            AtomicOp::Xor => self.alu(Alu::Xor, Type::UD, &[before, old]),
            AtomicOp::UMin | AtomicOp::UMax => self.extreme(op == AtomicOp::UMin, before, old)?,
            _ => self.extreme(op == AtomicOp::SMin, signed_before, signed_old)?,
        };
        self.define(result, own.into());
        Some(())
    }

    /// A uniform value with a register to itself, as a message needs it.
    fn alone(&mut self, arg: Arg) -> Arg {
        let tuple = TupleData { members: smallvec![arg.place], layout: Layout::Plain };
        match arg.place {
            Place::Null => arg,
            _ => Arg::new(Place::Tuple(self.program.tables.tuples.push(tuple))),
        }
    }

    /// `each` times the number of active lanes, and times the number of those before each lane.
    fn count_lanes(&mut self, each: Arg, wants_before: bool) -> (Arg, Option<Arg>) {
        let one = self.in_register(Arg::imm(1));
        let active = self.emit_as(true, Op::Ballot, Type::UD, &[one]);
        let times = |this: &mut Self, uniform, lanes| {
            let count = this.emit_as(uniform, Op::Alu(Alu::Cbit), Type::UD, &[lanes]);
            match each.bits() {
                Some(1) => count,
                _ => {
                    this.emit_as(uniform, Op::Alu(Alu::Mul), Type::D, &[count.typed(Type::D), each])
                }
            }
        };
        let before = wants_before.then(|| {
            let lane = self.emit_as(false, Op::LaneIndex, Type::UD, &[]);
            let later = self.alu(Alu::Shl, Type::UD, &[Arg::imm(u32::MAX), lane]);
            let earlier = self.alu(Alu::And, Type::UD, &[Arg { negate: true, ..later }, active]);
            times(self, false, earlier)
        });
        (times(self, true, active), before)
    }

    /// Whether the source seems to have picked one lane already, as by `if (id == 0)`.
    fn is_for_leader(&self) -> bool {
        let layout = &self.kernel.body.func.layout;
        self.flow.order[..self.position].iter().rev().take(LOOK_BACK).any(|&block| {
            matches!(layout.last_inst(block).map(|inst| self.dfg.insts[inst]),
                Some(InstructionData::Brif { arg, .. })
                    if !self.uniformity.is_uniform(arg) && self.matches_ids(arg, LOOK_BACK))
        })
    }

    /// Whether `value` is made of ids, uniform values and tests for equality.
    fn matches_ids(&self, value: Value, depth: usize) -> bool {
        use Opcode::*;
        let Some(inst) = self.dfg.value_def(value).inst() else {
            return self.dfg.block_params(self.flow.order[0]).contains(&value)
                || self.uniformity.is_uniform(value);
        };
        let data = self.dfg.insts[inst];
        let is_plain = matches!(data.opcode(), Iadd | Imul | Ishl | Band | Bor | Uextend | Ireduce)
            || data.cond_code().is_some_and(|cond| cond.swap_args() == cond)
            || matches!(self.kernel.body.intrinsic(inst), Some(Intrinsic::Subgroup(_)));
        self.uniformity.is_uniform(value)
            || is_plain
                && depth > 0
                && self.dfg.inst_args(inst).iter().all(|&arg| self.matches_ids(arg, depth - 1))
    }
}
