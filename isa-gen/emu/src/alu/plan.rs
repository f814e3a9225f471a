//! Picks out the instructions that need nothing wider than 32 bits, which are nearly all.

use genlift_asm::{Alu, Base, Cond, Inst, MathFn, Op, Operand, SyncFn, Type};

use crate::lanes::MAX_LANES;
use crate::registers::Place;
use crate::registers::{ACCUMULATOR, FLAGS, STAGING, UNUSED};
use crate::step::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Operation {
    /// It needs the exact way, or is no arithmetic.
    Other,
    /// It only waits.
    Nothing,
    Move,
    Select,
    Add,
    Add3,
    /// The carry, or the borrow, goes to the accumulator.
    Carry {
        subtracts: bool,
    },
    Multiply,
    /// Of an unsigned or signed dword and an unsigned word, into the accumulator.
    MultiplyLow {
        is_signed: bool,
    },
    /// `mach`, which completes that.
    MultiplyHigh {
        is_signed: bool,
    },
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
    Compare(Cond, Order),
    Pick(Cond, Order),
    FromSigned,
    FromUnsigned,
    FloatMove,
    FloatAdd,
    FloatMultiply,
    FloatMultiplyAdd,
    FloatCompare(Cond),
    FloatPick(Cond),
    Round(Alu),
    Math(MathFn),
    ToSigned,
    ToUnsigned,
}

/// A source's dwords are `(row & row_mask ^ scalar & scalar_mask ^ flip) + add`. With no branch,
/// that is a region, a scalar or an immediate, and its modifiers.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub row: u16,
    pub scalar: u16,
    pub row_mask: u32,
    pub scalar_mask: u32,
    pub flip: u32,
    pub add: u32,
}

/// An operand's bytes among the marks of undefined ones.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    pub at: u16,
    pub bits: u64,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub operation: Operation,
    /// How many times [`VECTOR`] lanes it has, or 0 for a single lane.
    pub vectors: u8,
    pub first_lane: u8,
    /// It has a predicate, or a source that is first copied to its row of [`STAGING`].
    pub needs_care: bool,
    /// Its result is saturated, tested, or written to anything but packed dwords.
    pub needs_finish: bool,
    pub dst: u16,
    pub lanes: u32,
    /// The lanes that act whether or not they are live.
    pub unmasked: u32,
    pub sources: [Source; 3],
    pub read: [Marks; 3],
    pub written: Marks,
}

/// The lanes that are computed at once.
pub const VECTOR: usize = 8;
/// How many vectors of dwords [`Marks`] can cover.
pub const MARKED_VECTORS: u8 = 2;

/// Where a result waits for its finish. Each source has a row before it.
pub const RESULT: u16 = staging(3);

pub const fn staging(index: usize) -> u16 {
    STAGING + (4 * MAX_LANES * index) as u16
}

impl Plan {
    pub const OTHER: Self = Self {
        operation: Operation::Other,
        vectors: 0,
        first_lane: 0,
        needs_care: false,
        needs_finish: false,
        dst: RESULT,
        lanes: 1,
        unmasked: 1,
        sources: [Source::ZERO; 3],
        read: [Marks { at: 0, bits: 0 }; 3],
        written: Marks { at: 0, bits: 0 },
    };

    pub fn new(step: &Step) -> Option<Self> {
        let inst = &step.inst;
        let has_no_result = inst.dst.is_null() && !step.writes_flag && !inst.acc_write;
        match inst.op {
            _ if step.is_indirect || step.reads_state || step.is_long => return None,
            Op::Sync(SyncFn::Barrier) => return None,
            Op::Sync(_) => return Some(Self { operation: Operation::Nothing, ..Self::OTHER }),
            Op::Alu(Alu::Mov) if has_no_result => {
                return Some(Self { operation: Operation::Nothing, ..Self::OTHER });
            }
            Op::Alu(_) | Op::Bfn(_) | Op::Math(_) => {}
            _ => return None,
        }
        let to_flags = step.dst.start >= FLAGS && !inst.dst.is_null();
        let is_single = |it: &Operand| it.ty == Type::F || !it.ty.is_float() && it.ty.bytes() <= 4;
        if to_flags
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
        let vectors = if inst.exec_size == 1 { 0 } else { inst.exec_size.div_ceil(VECTOR as u8) };
        // One vector's result must not overwrite the next one's source.
        let is_clear = |source: &Place| {
            let distance = step.dst.start.wrapping_sub(source.start);
            vectors < 2
                || source.pitch != Some(4)
                || !(1..4 * u16::from(inst.exec_size)).contains(&distance)
        };
        let is_in_place = inst.dst.is_null()
            || step.dst.is_dwords(inst.exec_size)
                && step.src.iter().all(is_clear)
                && (vectors > MARKED_VECTORS || Marks::cover(&step.dst));
        let needs_finish = !is_in_place || inst.saturate || tested(inst).is_some();
        let mut plan = Self {
            operation,
            vectors,
            first_lane: inst.first_lane,
            needs_care: inst.predicate.is_some(),
            needs_finish,
            dst: if needs_finish { RESULT } else { step.dst.start },
            lanes: step.lanes,
            unmasked: if inst.no_mask { u32::MAX } else { 0 },
            written: if needs_finish { Marks::default() } else { Marks::of(&step.dst) },
            ..Self::OTHER
        };
        let is_logic = matches!(inst.op, Op::Alu(op) if op.is_logic());
        for (index, (operand, place)) in inst.sources().iter().zip(&step.src).enumerate() {
            plan.sources[index] = Source::new(operand, place, index, is_logic)?;
            plan.read[index] = Marks::of(place);
            plan.needs_care |= plan.is_staged(index) || !Marks::cover(place);
        }
        Some(plan)
    }

    pub fn exists(&self) -> bool {
        !matches!(self.operation, Operation::Other)
    }

    pub fn is_staged(&self, index: usize) -> bool {
        self.sources[index].row == staging(index)
    }
}

/// The condition by which a result is tested against zero.
pub fn tested(inst: &Inst) -> Option<Cond> {
    inst.cond.filter(|_| !matches!(inst.op, Op::Alu(Alu::Cmp | Alu::Sel)))
}

impl Marks {
    fn of(place: &Place) -> Self {
        Self { at: place.start / 8, bits: (place.bytes << (place.start % 8)) as u64 }
    }

    /// Whether they reach to the end of a place.
    fn cover(place: &Place) -> bool {
        place.bytes >> (64 - place.start % 8) == 0
    }
}

impl Source {
    /// What is masked out is read from where nothing has just been written, which would stall.
    const ZERO: Self =
        Self { row: UNUSED, scalar: UNUSED, row_mask: 0, scalar_mask: 0, flip: 0, add: 0 };

    fn new(operand: &Operand, place: &Place, index: usize, is_logic: bool) -> Option<Self> {
        let (ty, negate) = (operand.ty, u32::from(operand.negate));
        let is_extended = ty.is_signed() && ty.bytes() < 4;
        let (mask, flip, add) = match ty.is_float() {
            true => (u32::MAX >> u32::from(operand.abs), negate << 31, 0),
            false if operand.abs => return None,
            false => {
                let mask = if is_extended { u32::MAX } else { u32::MAX >> (32 - 8 * ty.bytes()) };
                (mask, negate.wrapping_neg(), if is_logic { 0 } else { negate })
            }
        };
        let source = Self { flip, add, ..Self::ZERO };
        Some(match (operand.base, place.pitch) {
            (Base::Null, _) => return None,
            (Base::Imm(bits), _) if !ty.is_vector() => {
                Self { flip: extended(bits, ty) & mask ^ flip, ..source }
            }
            (Base::Grf(_) | Base::Arf { .. }, Some(0)) if !is_extended => {
                Self { scalar: place.start, scalar_mask: mask, ..source }
            }
            (Base::Grf(_) | Base::Arf { .. }, Some(4)) if !is_extended => {
                Self { row: place.start, row_mask: mask, ..source }
            }
            _ => Self { row: staging(index), row_mask: mask, ..source },
        })
    }
}

/// The low bytes of `bits`, as a dword of the same value.
#[inline(always)]
pub fn extended(bits: u32, ty: Type) -> u32 {
    let unused = 32 - 8 * u32::from(ty.bytes());
    if ty.is_signed() {
        ((bits << unused) as i32 >> unused) as u32
    } else {
        bits << unused >> unused
    }
}

fn is_ordinary(cond: Cond) -> bool {
    matches!(cond, Cond::Eq | Cond::Ne | Cond::Gt | Cond::Ge | Cond::Lt | Cond::Le)
}

fn on_integers(step: &Step) -> Option<Operation> {
    use Operation::*;
    let (inst, sources) = (&step.inst, step.inst.sources());
    let first = sources.first()?;
    let is_plain = sources.iter().all(|it| !it.negate);
    // Whether 32 bits hold both exactly, and how to compare those.
    let order = if sources.iter().all(|it| it.ty != Type::UD) {
        Some(Order::Signed)
    } else {
        sources.iter().all(|it| !it.ty.is_signed()).then_some(Order::Unsigned)
    };
    let order = order.filter(|_| is_plain);
    // An accumulator holds more bits of an integer.
    let is_wide = (ACCUMULATOR..FLAGS).contains(&step.dst.start) && !inst.dst.ty.is_float();
    if inst.saturate {
        return None;
    }
    Some(match inst.op {
        Op::Alu(op @ (Alu::Addc | Alu::Subb)) => {
            let is_usual = inst.acc_write && is_plain && !is_wide && !inst.dst.ty.is_float();
            let is_unsigned = sources.iter().all(|it| !it.ty.is_signed());
            (is_usual && is_unsigned).then_some(Carry { subtracts: op == Alu::Subb })?
        }
        Op::Alu(Alu::Mach) if inst.acc_write && is_plain && inst.cond.is_none() => {
            let is_alike = first.ty.bytes() == 4 && sources[1].ty == first.ty;
            (is_alike && !is_wide).then_some(MultiplyHigh { is_signed: first.ty.is_signed() })?
        }
        _ if inst.acc_write => return None,
        Op::Alu(Alu::Mul) if is_wide && is_plain && inst.cond.is_none() => {
            let is_usual = step.dst.is_dwords(inst.exec_size) && first.ty.bytes() == 4;
            let is_signed = first.ty.is_signed();
            (is_usual && sources[1].ty == Type::UW).then_some(MultiplyLow { is_signed })?
        }
        _ if is_wide => return None,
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
    use Operation::*;
    let inst = &step.inst;
    let copies = inst.cond.is_none() && !inst.saturate;
    if (ACCUMULATOR..FLAGS).contains(&step.dst.start) && !inst.dst.ty.is_float() {
        return None;
    }
    Some(match (inst.op, inst.dst.ty) {
        (Op::Alu(Alu::Cmp), _) if !inst.saturate => FloatCompare(inst.cond?),
        (Op::Alu(Alu::Mov), Type::D) if copies => ToSigned,
        (Op::Alu(Alu::Mov), Type::UD) if copies => ToUnsigned,
        (_, ty) if ty != Type::F => return None,
        (Op::Alu(Alu::Mov), _) if copies => Move,
        (Op::Alu(Alu::Sel), _) if copies => Select,
        (Op::Alu(Alu::Sel), _) => FloatPick(inst.cond?),
        (Op::Alu(Alu::Mov), _) => FloatMove,
        (Op::Alu(Alu::Add), _) => FloatAdd,
        (Op::Alu(Alu::Mul), _) => FloatMultiply,
        (Op::Alu(Alu::Mad), _) => FloatMultiplyAdd,
        (Op::Alu(op @ (Alu::Rndd | Alu::Rndu | Alu::Rnde | Alu::Rndz | Alu::Frc)), _) => Round(op),
        (Op::Math(function), _) => Math(function),
        _ => return None,
    })
}
