//! Comparisons, and the flag that selects and branches test.
//!
//! The flag is set just before the instruction that needs it, and never outlives a block.

use super::integer::read_as;
use super::{Form, Held, Selector};
use crate::mir::{Arg, Inst, Op, Place, Predicate};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstructionData, Opcode, Value, types};
use genlift_asm::{Alu, Cond, Type};
use genlift_dialect::constant_bits;

/// How many comparisons may be chained through the flag.
const MAX_CHAIN: usize = 4;

const SET: Predicate = Predicate { invert: false };
const CLEAR: Predicate = Predicate { invert: true };

fn opposite(predicate: Predicate) -> Predicate {
    Predicate { invert: !predicate.invert }
}

fn is_comparison(data: &InstructionData) -> bool {
    matches!(data.opcode(), Opcode::Icmp | Opcode::Fcmp)
}

impl Selector<'_> {
    /// Emits a comparison into `dst`, or into the flag if that is null.
    fn compare(
        &mut self,
        data: InstructionData,
        dst: Arg,
        predicate: Option<Predicate>,
    ) -> Option<()> {
        let (mut cond, mut x, mut y) = match data {
            InstructionData::IntCompare { cond, args: [x, y], .. }
                if self.dfg.value_type(x) == types::I32 =>
            {
                let ty = if cond.unsigned() == cond { Type::UD } else { Type::D };
                (integer_condition(cond), self.raw(x).typed(ty), self.raw(y).typed(ty))
            }
            InstructionData::FloatCompare { cond, args: [x, y], .. }
                if self.dfg.value_type(x) == types::F32 =>
            {
                (float_condition(cond)?, self.float_source(x), self.float_source(y))
            }
            _ => return None,
        };
        if x.bits().is_some() {
            (cond, x, y) = (mirrored(cond), y, x);
        }
        let x = self.in_register(x);
        let compare = Inst::new(Op::Alu(Alu::Cmp), dst.typed(x.ty), &[x, y]);
        self.insts.push(Inst { cond: Some(cond), predicate, scalar: self.scalar, ..compare });
        Some(())
    }

    pub(super) fn mask_of(&mut self, comparison: InstructionData) -> Option<Held> {
        let dst = self.new_reg(self.scalar);
        self.compare(comparison, dst, None)?;
        Some(Held::with_form(dst, Form::Mask))
    }

    /// Sets the flag from `value`, and answers which lanes have it non-zero.
    pub(super) fn condition(&mut self, value: Value) -> Option<Predicate> {
        if let Some((_, _, predicate)) =
            self.flag.filter(|&(held, scalar, _)| (held, scalar) == (value, self.scalar))
        {
            return Some(predicate);
        }
        let predicate = self.set_flag(value, MAX_CHAIN)?;
        self.flag = Some((value, self.scalar, predicate));
        Some(predicate)
    }

    fn set_flag(&mut self, value: Value, depth: usize) -> Option<Predicate> {
        let held = self.held(value);
        if !self.scalar && held.form == Form::Mask && matches!(held.arg.place, Place::Uniform(_)) {
            self.insts
                .push(Inst { scalar: true, ..Inst::new(Op::SetFlag, Arg::NULL, &[held.arg]) });
            return Some(SET);
        }
        match self.foldable(value).filter(|_| depth > 0 && held.form == Form::Mask) {
            Some(data) if is_comparison(&data) => {
                return self.compare(data, Arg::NULL, None).map(|()| SET);
            }
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) => {
                return self.set_flag(arg, depth - 1);
            }
            Some(InstructionData::Binary { opcode: Opcode::Bxor, args: [x, y] })
                if constant_bits(self.dfg, y) == Some(1) =>
            {
                return self.set_flag(x, depth - 1).map(opposite);
            }
            // A predicated comparison leaves the other lanes' bits alone, which makes it an and or an or.
            Some(InstructionData::Binary {
                opcode: opcode @ (Opcode::Band | Opcode::Bor),
                args: [x, y],
            }) if self.uses[value] == 1 => {
                let comparison = |value| self.foldable(value).filter(is_comparison);
                let chain =
                    comparison(y).map(|last| (x, last)).or_else(|| Some((y, comparison(x)?)));
                if let Some((first, last)) = chain
                    && self.set_flag(first, depth - 1)? == SET
                {
                    let undecided = if opcode == Opcode::Band { SET } else { CLEAR };
                    return self.compare(last, Arg::NULL, Some(undecided)).map(|()| SET);
                }
            }
            _ => {}
        }
        let tested = self.tested(value);
        let test = Inst::new(Op::Alu(Alu::Cmp), Arg::NULL, &[tested, Arg::imm(0)]);
        self.insts.push(Inst { cond: Some(Cond::Ne), scalar: self.scalar, ..test });
        Some(SET)
    }

    /// A register that is zero just where `value` is.
    pub(super) fn tested(&mut self, value: Value) -> Arg {
        let held = self.held(value);
        let ty = if held.form == Form::Plain {
            read_as(self.dfg.value_type(value), false)
        } else {
            Type::UD
        };
        self.in_register(held.arg).typed(ty)
    }

    pub(super) fn select_between(&mut self, cond: Value, yes: Value, no: Value) -> Option<Arg> {
        let (mut yes, mut no) = (self.raw(yes), self.raw(no));
        let mut predicate = self.condition(cond)?;
        if yes.bits().is_some() {
            (yes, no, predicate) = (no, yes, opposite(predicate));
        }
        let result = self.alu(Alu::Sel, Type::UD, &[yes, no]);
        self.last()?.predicate = Some(predicate);
        Some(result)
    }

    /// The smaller of two sources, or the larger.
    pub(super) fn extreme(&mut self, smaller: bool, x: Arg, y: Arg) -> Option<Arg> {
        let result = self.alu(Alu::Sel, x.ty, &if x.bits().is_some() { [y, x] } else { [x, y] });
        self.last()?.cond = Some(if smaller { Cond::Lt } else { Cond::Ge });
        Some(result)
    }
}

fn integer_condition(cond: IntCC) -> Cond {
    match cond {
        IntCC::Equal => Cond::Eq,
        IntCC::NotEqual => Cond::Ne,
        IntCC::SignedLessThan | IntCC::UnsignedLessThan => Cond::Lt,
        IntCC::SignedLessThanOrEqual | IntCC::UnsignedLessThanOrEqual => Cond::Le,
        IntCC::SignedGreaterThan | IntCC::UnsignedGreaterThan => Cond::Gt,
        IntCC::SignedGreaterThanOrEqual | IntCC::UnsignedGreaterThanOrEqual => Cond::Ge,
    }
}

fn float_condition(cond: FloatCC) -> Option<Cond> {
    Some(match cond {
        FloatCC::Equal => Cond::Eq,
        FloatCC::NotEqual => Cond::Ne,
        FloatCC::LessThan => Cond::Lt,
        FloatCC::LessThanOrEqual => Cond::Le,
        FloatCC::GreaterThan => Cond::Gt,
        FloatCC::GreaterThanOrEqual => Cond::Ge,
        _ => return None,
    })
}

/// The condition that holds with the operands exchanged.
fn mirrored(cond: Cond) -> Cond {
    match cond {
        Cond::Lt => Cond::Gt,
        Cond::Le => Cond::Ge,
        Cond::Gt => Cond::Lt,
        Cond::Ge => Cond::Le,
        symmetric => symmetric,
    }
}
