//! Picks out the instructions that need nothing wider than 32 bits, which are nearly all.

use genlift_asm::{Alu, Base, Cond, MathFn, Op, Operand, Type};

use super::{immediate, quick};
use crate::registers::{ACCUMULATOR, FLAGS, Registers};
use crate::step::{Place, Step};

/// Takes the enabled lanes and the predicate, and the seed of the maths unit's errors. It answers
/// `None`, having changed nothing, if this time the data or the mode needs the exact way.
pub type Run = fn(&mut Registers, &Step, &Plan, (u32, u32), Option<u64>) -> Option<()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Move,
    Select,
    Add,
    Add3,
    /// The carry, or the borrow, goes to the accumulator.
    Carry {
        subtracts: bool,
    },
    Multiply,
    MultiplyAdd,
    Not,
    And,
    Or,
    Xor,
    Boolean(u8),
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateLeft,
    Dot,
    /// Unsigned values compare as signed ones once this is flipped.
    Compare(Cond, u32),
    Pick(Cond, u32),
    FromSigned,
    FromUnsigned,
    Float(FloatOperation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOperation {
    Move,
    Add,
    Multiply,
    MultiplyAdd,
    Compare(Cond),
    Pick(Cond),
    Round(Alu),
    Math(MathFn),
    ToSigned,
    ToUnsigned,
}

/// How a source's dwords are found.
#[derive(Clone, Copy, Debug)]
pub enum Fetch {
    Constant(u32),
    Vector([u32; 8]),
    Scalar,
    Dwords,
    Words,
    Strided(u8),
}

/// What is then done to each: extension by two shifts, and `(x & keep ^ flip) + add`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Adjustment {
    pub unused_bits: u32,
    pub is_signed: bool,
    pub keep: u32,
    pub flip: u32,
    pub add: u32,
}

#[derive(Debug)]
pub struct Plan {
    pub run: Run,
    pub operation: Operation,
    pub sources: [(Fetch, Option<Adjustment>); 3],
    /// The result is tested against zero.
    pub test: Option<Cond>,
}

impl Plan {
    pub fn new(step: &Step) -> Option<Self> {
        let inst = &step.inst;
        let to_flags = step.dst.start >= FLAGS && !inst.dst.is_null();
        // An accumulator holds more bits of an integer.
        let to_accumulator = (ACCUMULATOR..FLAGS).contains(&step.dst.start);
        let is_single = |it: &Operand| it.ty == Type::F || !it.ty.is_float();
        if step.is_indirect
            || to_flags
            || to_accumulator && !inst.dst.ty.is_float()
            || step.dst.pitch.is_none()
            || matches!(inst.cond, Some(cond) if !is_ordinary(cond))
            || !inst.sources().iter().chain([&inst.dst]).all(is_single)
        {
            return None;
        }
        let operation = match inst.sources().iter().filter(|it| it.ty.is_float()).count() {
            0 => on_integers(step)?,
            count if count == step.source_count && !inst.acc_write => on_floats(step)?,
            _ => return None,
        };
        let mut sources = [(Fetch::Constant(0), None); 3];
        for (index, operand) in inst.sources().iter().enumerate() {
            let is_logic = matches!(inst.op, Op::Alu(op) if op.is_logic());
            sources[index] = (fetch(operand, &step.src[index])?, adjustment(operand, is_logic)?);
            if let (Fetch::Constant(bits), Some(adjustment)) = sources[index] {
                sources[index] = (Fetch::Constant(adjustment.apply([bits])[0]), None);
            }
        }
        let compares = matches!(inst.op, Op::Alu(Alu::Cmp | Alu::Sel));
        let run = match inst.exec_size {
            1 => quick::execute::<1>,
            2..=8 => quick::execute::<8>,
            16 => quick::execute::<16>,
            _ => quick::execute::<32>,
        };
        Some(Self { run, operation, sources, test: inst.cond.filter(|_| !compares) })
    }
}

impl Adjustment {
    #[inline(always)]
    pub fn apply<const N: usize>(self, mut values: [u32; N]) -> [u32; N] {
        if self.is_signed {
            values = values.map(|it| ((it << self.unused_bits) as i32 >> self.unused_bits) as u32);
        }
        values.map(|it| (it & self.keep ^ self.flip).wrapping_add(self.add))
    }
}

fn is_ordinary(cond: Cond) -> bool {
    matches!(cond, Cond::Eq | Cond::Ne | Cond::Gt | Cond::Ge | Cond::Lt | Cond::Le)
}

fn fetch(operand: &Operand, place: &Place) -> Option<Fetch> {
    Some(match (operand.base, place.pitch) {
        (Base::Imm(bits), _) if operand.ty.is_vector() => {
            let lane =
                |lane: usize| immediate(bits, operand.ty, operand.region.element(lane as u8));
            let lanes: [u32; 32] = std::array::from_fn(lane);
            let (repeats, _) = lanes.as_chunks::<8>();
            Fetch::Vector(repeats.iter().all(|it| *it == repeats[0]).then_some(repeats[0])?)
        }
        (Base::Imm(bits), _) => Fetch::Constant(bits),
        (Base::Null, _) => return None,
        (_, Some(0)) => Fetch::Scalar,
        (_, Some(2)) if place.size == 2 => Fetch::Words,
        (_, Some(4)) => Fetch::Dwords,
        (_, pitch) => Fetch::Strided(pitch.filter(|&pitch| pitch <= 8)?),
    })
}

/// `Some(None)` if the dwords are right as they are.
fn adjustment(operand: &Operand, is_logic: bool) -> Option<Option<Adjustment>> {
    const NONE: Adjustment =
        Adjustment { unused_bits: 0, is_signed: false, keep: u32::MAX, flip: 0, add: 0 };
    let (negate, unused_bits) = (u32::from(operand.negate), 32 - 8 * u32::from(operand.ty.bytes()));
    let adjustment = if operand.ty.is_float() {
        Adjustment { keep: u32::MAX >> u32::from(operand.abs), flip: negate << 31, ..NONE }
    } else if operand.abs {
        return None;
    } else {
        let is_signed = operand.ty.is_signed() && unused_bits > 0;
        let keep = if is_signed { u32::MAX } else { u32::MAX >> unused_bits };
        let (flip, add) = (negate.wrapping_neg(), if is_logic { 0 } else { negate });
        Adjustment { unused_bits, is_signed, keep, flip, add }
    };
    Some(Some(adjustment).filter(|&it| it != NONE))
}

fn on_integers(step: &Step) -> Option<Operation> {
    use Operation::*;
    let (inst, sources) = (&step.inst, step.inst.sources());
    let first = sources.first()?;
    let is_plain = sources.iter().all(|it| !it.negate);
    // Whether 32 bits hold both exactly, and how to compare those.
    let order = if sources.iter().all(|it| it.ty != Type::UD) {
        Some(0)
    } else {
        sources.iter().all(|it| !it.ty.is_signed()).then_some(1 << 31)
    };
    let order = order.filter(|_| is_plain);
    if inst.saturate {
        return None;
    }
    Some(match inst.op {
        Op::Alu(op @ (Alu::Addc | Alu::Subb)) => {
            let is_usual = inst.acc_write && is_plain && !inst.dst.ty.is_float();
            let is_unsigned = sources.iter().all(|it| !it.ty.is_signed());
            (is_usual && is_unsigned).then_some(Carry { subtracts: op == Alu::Subb })?
        }
        _ if inst.acc_write => return None,
        Op::Alu(Alu::Cmp) => Compare(inst.cond?, order?),
        Op::Alu(Alu::Mov) if inst.dst.ty.is_float() && is_plain && inst.cond.is_none() => {
            if first.ty == Type::UD { FromUnsigned } else { FromSigned }
        }
        _ if inst.dst.ty.is_float() => return None,
        Op::Bfn(table) => Boolean(table),
        Op::Alu(op) => match op {
            Alu::Mov => Move,
            Alu::Sel if let Some(cond) = inst.cond => Pick(cond, order?),
            Alu::Sel => Select,
            Alu::Add => Add,
            Alu::Add3 => Add3,
            Alu::Mul => Multiply,
            Alu::Mad => MultiplyAdd,
            Alu::Not => Not,
            Alu::And => And,
            Alu::Or => Or,
            Alu::Xor => Xor,
            Alu::Shl => ShiftLeft,
            Alu::Shr => ShiftRight,
            Alu::Asr if is_plain && first.ty.is_signed() => ShiftRightSigned,
            Alu::Rol if first.ty.bytes() == 4 => RotateLeft,
            Alu::Dp4a => Dot,
            _ => return None,
        },
        _ => return None,
    })
}

fn on_floats(step: &Step) -> Option<Operation> {
    use FloatOperation::*;
    let inst = &step.inst;
    let copies = inst.cond.is_none() && !inst.saturate;
    Some(Operation::Float(match (inst.op, inst.dst.ty) {
        (Op::Alu(Alu::Cmp), _) if !inst.saturate => Compare(inst.cond?),
        (Op::Alu(Alu::Mov), Type::D) if copies => ToSigned,
        (Op::Alu(Alu::Mov), Type::UD) if copies => ToUnsigned,
        (_, ty) if ty != Type::F => return None,
        (Op::Alu(Alu::Mov), _) if copies => return Some(Operation::Move),
        (Op::Alu(Alu::Sel), _) if copies => return Some(Operation::Select),
        (Op::Alu(Alu::Sel), _) => Pick(inst.cond?),
        (Op::Alu(Alu::Mov), _) => Move,
        (Op::Alu(Alu::Add), _) => Add,
        (Op::Alu(Alu::Mul), _) => Multiply,
        (Op::Alu(Alu::Mad), _) => MultiplyAdd,
        (Op::Alu(op @ (Alu::Rndd | Alu::Rndu | Alu::Rnde | Alu::Rndz | Alu::Frc)), _) => Round(op),
        (Op::Math(function), _) => Math(function),
        _ => return None,
    }))
}
