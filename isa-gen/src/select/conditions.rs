//! Comparisons, and the flags that selects and branches test.

use super::integer::read_as;
use super::{Form, Held, Selector};
use crate::mir::{Arg, Flag, Inst, Op, Place, Predicate, raw_type};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstructionData, Opcode, Value, types};
use genlift_asm::{Alu, Cond, Type};
use genlift_dialect::constant_bits;
use smallvec::SmallVec;

/// How many comparisons may be chained through the flag.
const MAX_CHAIN: usize = 4;

const SET: Predicate = Predicate { invert: false };
const CLEAR: Predicate = Predicate { invert: true };

/// The lanes in which a condition holds.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub flag: Flag,
    pub predicate: Predicate,
}

/// The instructions that set a flag.
type Setters = SmallVec<[Inst; 1]>;

fn opposite(predicate: Predicate) -> Predicate {
    Predicate { invert: !predicate.invert }
}

fn is_comparison(data: &InstructionData) -> bool {
    matches!(data.opcode(), Opcode::Icmp | Opcode::Fcmp)
}

impl Selector<'_> {
    /// A comparison into `dst`, or into a flag if that is null.
    fn compare(&mut self, data: InstructionData, dst: Arg) -> Option<Inst> {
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
        Some(Inst { cond: Some(cond), scalar: self.scalar, ..compare })
    }

    pub(super) fn mask_of(&mut self, comparison: InstructionData) -> Option<Held> {
        let dst = self.new_reg(self.scalar);
        let compare = self.compare(comparison, dst)?;
        self.insts.push(compare);
        Some(Held::with_form(dst, Form::Mask))
    }

    /// The lanes in which `value` is not zero.
    pub(super) fn condition(&mut self, value: Value) -> Option<Test> {
        if let Some(&known) = self.tests.get(&(value, self.scalar)) {
            return Some(known);
        }
        let mut setters = Setters::new();
        let predicate = self.set_flag(value, MAX_CHAIN, &mut setters)?;
        let test =
            Test { flag: Flag::Virtual(self.program.tables.conditions.push(setters)), predicate };
        self.tests.insert((value, self.scalar), test);
        Some(test)
    }

    fn set_flag(&mut self, value: Value, depth: usize, setters: &mut Setters) -> Option<Predicate> {
        let held = self.held(value);
        // A branch would wait twice for a mask that only it wants.
        let is_direct = self.origin.is_none()
            && self.uses.counts[value] == 1
            && self.foldable(value).is_some_and(|data| is_comparison(&data));
        let is_uniform_mask =
            held.form == Form::Mask && matches!(held.arg.place, Place::Uniform(_));
        if !self.scalar && is_uniform_mask && !is_direct {
            setters.push(Inst { scalar: true, ..Inst::new(Op::SetFlag, Arg::NULL, &[held.arg]) });
            return Some(SET);
        }
        match self.foldable(value).filter(|_| depth > 0 && held.form == Form::Mask) {
            Some(data) if is_comparison(&data) => {
                setters.push(self.compare(data, Arg::NULL)?);
                return Some(SET);
            }
            Some(InstructionData::Unary { opcode: Opcode::Uextend, arg }) => {
                return self.set_flag(arg, depth - 1, setters);
            }
            Some(InstructionData::Binary { opcode: Opcode::Bxor, args: [x, y] })
                if constant_bits(self.dfg, y) == Some(1) =>
            {
                return self.set_flag(x, depth - 1, setters).map(opposite);
            }
            // A predicated comparison leaves the other lanes' bits alone, which makes it an and or an or.
            Some(InstructionData::Binary {
                opcode: opcode @ (Opcode::Band | Opcode::Bor),
                args: [x, y],
            }) if self.uses.counts[value] == 1 => {
                let comparison = |value| self.foldable(value).filter(is_comparison);
                let chain =
                    comparison(y).map(|last| (x, last)).or_else(|| Some((y, comparison(x)?)));
                if let Some((first, last)) = chain
                    && self.set_flag(first, depth - 1, setters)? == SET
                {
                    let undecided = if opcode == Opcode::Band { SET } else { CLEAR };
                    setters.push(Inst {
                        predicate: Some(undecided),
                        ..self.compare(last, Arg::NULL)?
                    });
                    return Some(SET);
                }
                setters.clear();
            }
            _ => {}
        }
        let tested = self.tested(value);
        let test = Inst::new(Op::Alu(Alu::Cmp), Arg::NULL, &[tested, Arg::imm(0)]);
        setters.push(Inst { cond: Some(Cond::Ne), scalar: self.scalar, ..test });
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
        let bank = self.bank_for(self.dfg.value_type(yes));
        let ty = raw_type(bank);
        let [mut yes, mut no] = [yes, no].map(|value| {
            if ty == Type::UW { self.packed(value) } else { self.raw(value) }.typed(ty)
        });
        let Test { flag, mut predicate } = self.condition(cond)?;
        if yes.bits().is_some() {
            (yes, no, predicate) = (no, yes, opposite(predicate));
        }
        let result = self.alu_in(bank, Alu::Sel, ty, &[yes, no]);
        let select = self.last()?;
        (select.flag, select.predicate) = (flag, Some(predicate));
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
