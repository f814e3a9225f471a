//! Integer operations. Those whose low bits depend only on low bits serve the narrow types too.

use super::{Form, Held, Selector, short_immediate};
use crate::mir::{Arg, Op};
use cranelift_codegen::ir::{self, InstructionData, Opcode, Value, types};
use genlift_asm::{Alu, Type};
use smallvec::{SmallVec, smallvec};

/// The truth tables of the three sources of `bfn`.
const SOURCE_TABLES: [u8; 3] = [0xaa, 0xcc, 0xf0];

/// The type that reads just the bits of a `ty`.
pub(super) fn read_as(ty: ir::Type, signed: bool) -> Type {
    match (ty.bytes(), signed) {
        (1, false) => Type::UB,
        (1, true) => Type::B,
        (2, false) => Type::UW,
        (2, true) => Type::W,
        (_, false) => Type::UD,
        (_, true) => Type::D,
    }
}

/// What a logic operation does to the truth tables of its operands.
type Combine = fn(u8, u8) -> u8;

fn logic(opcode: Opcode) -> Option<(Alu, Combine)> {
    match opcode {
        Opcode::Band => Some((Alu::And, |x, y| x & y)),
        Opcode::Bor => Some((Alu::Or, |x, y| x | y)),
        Opcode::Bxor => Some((Alu::Xor, |x, y| x ^ y)),
        _ => None,
    }
}

impl Selector<'_> {
    pub(super) fn integer(
        &mut self,
        opcode: Opcode,
        args: &[Value],
        result: Value,
    ) -> Option<Held> {
        use Opcode::*;
        let (x, y) = (args[0], args[args.len() - 1]);
        if let Some(extracted) = self.extract(result) {
            return Some(extracted);
        }
        let arg = match opcode {
            Bor if let Some(assembled) = self.assemble(x, y) => assembled,
            Uextend | Sextend => return Some(self.extended(x, opcode == Sextend)),
            Ireduce if self.held(x).form == Form::Mask => return Some(self.held(x)),
            Ireduce => self.raw(x),
            Band | Bor | Bxor => return self.logic(opcode, x, y),
            Bnot => self.unary(Alu::Not, x),
            Bitselect if !self.has_ternary_logic() => {
                let [mask, ones, zeros] = [x, args[1], y].map(|value| self.raw(value));
                let differing = self.alu(Alu::Xor, Type::UD, &[ones, zeros]);
                let flipped = self.alu(Alu::And, Type::UD, &[differing, mask]);
                self.alu(Alu::Xor, Type::UD, &[flipped, zeros])
            }
            Bitselect => {
                let [mask, ones, zeros] = SOURCE_TABLES;
                self.ternary_logic(mask & ones | !mask & zeros, [x, args[1], y])
            }
            Iadd if let Some(dot) = self.accumulated_dot(x, y) => dot,
            Iadd | Isub => self.sum(x, y, opcode == Isub),
            Ineg => {
                let negated = self.term(x).negated();
                if negated.negate { self.alu(Alu::Mov, Type::D, &[negated]) } else { negated }
            }
            Imul => self.product(x, y, None),
            _ if self.dfg.value_type(result) == types::I32 => self.dword_operation(opcode, x, y)?,
            _ => return None,
        };
        Some(arg.into())
    }

    fn dword_operation(&mut self, opcode: Opcode, x: Value, y: Value) -> Option<Arg> {
        use Opcode::*;
        let ty =
            if matches!(opcode, Sshr | Smin | Smax | Smulhi | Iabs) { Type::D } else { Type::UD };
        let first = self.raw(x).typed(ty);
        let second = if x == y { first } else { self.raw(y).typed(ty) };
        let mut shift = |op| {
            let amount = second.bits().map_or(second, |bits| Arg::imm(bits & 31));
            self.alu(op, ty, &[first, amount])
        };
        Some(match opcode {
            Ishl => shift(Alu::Shl),
            Ushr => shift(Alu::Shr),
            Sshr => shift(Alu::Asr),
            Rotl => shift(Alu::Rol),
            Rotr => shift(Alu::Ror),
            Smin | Umin | Smax | Umax => {
                self.extreme(matches!(opcode, Smin | Umin), first, second)?
            }
            Umulhi | Smulhi => {
                let factors =
                    if first.bits().is_some() { [second, first] } else { [first, second] };
                let factors = [self.in_register(factors[0]), factors[1]];
                self.emit(Op::MulHigh, ty, &factors)
            }
            Iabs => {
                let source = Arg { abs: true, ..self.in_register(first) };
                self.alu(Alu::Mov, ty, &[source])
            }
            Bitrev => self.alu(Alu::Bfrev, ty, &[first]),
            Popcnt => self.alu(Alu::Cbit, ty, &[first]),
            Clz => self.alu(Alu::Lzd, ty, &[first]),
            Ctz => {
                let reversed = self.alu(Alu::Bfrev, ty, &[first]);
                self.alu(Alu::Lzd, ty, &[reversed])
            }
            _ => return None,
        })
    }

    fn has_ternary_logic(&self) -> bool {
        self.payload.hardware.facts().ternary_logic
    }

    fn unary(&mut self, op: Alu, x: Value) -> Arg {
        let source = self.raw(x);
        self.alu(op, Type::UD, &[source])
    }

    /// A narrow `value` over the whole dword.
    pub(super) fn extended(&mut self, value: Value, signed: bool) -> Held {
        let held = self.held(value);
        if held.form == Form::Mask || held.form == Form::ZeroExtended && !signed {
            return held;
        }
        let ty = self.dfg.value_type(value);
        let part = self.part(value, ty, signed);
        let part = part.unwrap_or_else(|| self.in_register(held.arg).typed(read_as(ty, signed)));
        self.widened(part)
    }

    fn logic(&mut self, opcode: Opcode, x: Value, y: Value) -> Option<Held> {
        let (op, outer) = logic(opcode)?;
        if opcode == Opcode::Band
            && self.held(x).form == Form::Mask
            && self.held(y).arg.bits() == Some(1)
        {
            return Some(self.held(x));
        }
        let as_mask = |held: Held| match (held.form, held.arg.bits()) {
            (Form::Mask, _) => Some(held.arg),
            (_, Some(bit @ (0 | 1))) => Some(Arg::imm(bit.wrapping_neg())),
            _ => None,
        };
        let [first, second, third] = SOURCE_TABLES;
        for (nested, other) in [(x, y), (y, x)] {
            if let Some(InstructionData::Binary { opcode, args: [a, b] }) =
                self.foldable_once(nested)
                && let Some((_, inner)) = logic(opcode).filter(|_| self.has_ternary_logic())
                && let held = [a, b, other].map(|it| self.held(it))
                && held.iter().all(|it| it.arg.bits().is_none())
            {
                let table = outer(inner(first, second), third);
                match held.map(|it| it.form == Form::Mask) {
                    [false, false, false] => {
                        return Some(self.ternary_logic(table, [a, b, other]).into());
                    }
                    [true, true, true] => {
                        let mask = self.emit(Op::Bfn(table), Type::UD, &held.map(|it| it.arg));
                        return Some(Held::with_form(mask, Form::Mask));
                    }
                    _ => {}
                }
            }
        }
        if let Some((x, y)) = as_mask(self.held(x)).zip(as_mask(self.held(y))) {
            return Some(Held::with_form(self.alu(op, Type::UD, &[x, y]), Form::Mask));
        }
        let sources = [x, y].map(|value| match self.foldable(value) {
            // On a logic instruction the negate bit complements.
            Some(InstructionData::Unary { opcode: Opcode::Bnot, arg })
                if self.held(arg).arg.bits().is_none() =>
            {
                Arg { negate: true, ..self.raw(arg) }
            }
            _ => self.raw(value),
        });
        if let Some(mask) = sources[1].bits().filter(|&mask| op == Alu::And && mask <= 0xffff) {
            let narrow = self.part(x, if mask <= 0xff { types::I8 } else { types::I16 }, false);
            let source = narrow.filter(|it| it.byte > 0).unwrap_or(sources[0]);
            return Some(Held::with_form(
                self.alu(op, Type::UD, &[source, sources[1]]),
                Form::ZeroExtended,
            ));
        }
        Some(self.alu(op, Type::UD, &sources).into())
    }

    fn ternary_logic(&mut self, table: u8, values: [Value; 3]) -> Arg {
        let sources = values.map(|value| {
            let source = self.raw(value);
            self.in_register(source)
        });
        self.emit(Op::Bfn(table), Type::UD, &sources)
    }

    /// `value` as a source of an addition, which can negate it for free.
    fn term(&mut self, value: Value) -> Arg {
        match (self.held(value), self.foldable(value)) {
            (Held { arg, form: Form::Mask }, _) => arg.typed(Type::D).negated(),
            (_, Some(InstructionData::Unary { opcode: Opcode::Ineg, arg }))
                if self.held(arg).form != Form::Mask =>
            {
                self.held(arg).arg.typed(Type::D).negated()
            }
            (Held { arg, .. }, _) => arg.typed(Type::D),
        }
    }

    fn sum(&mut self, x: Value, y: Value, subtract: bool) -> Arg {
        let signed = |term: Arg, negate| if negate { term.negated() } else { term };
        let mut terms: SmallVec<[Arg; 3]> = smallvec![self.term(x), signed(self.term(y), subtract)];
        if let Some(id) = self.as_local_id(y).filter(|_| !subtract) {
            terms[1] = id;
        } else if let Some(id) = self.as_local_id(x) {
            terms[0] = id;
        }
        for (index, value, negate) in [(0, x, false), (1, y, subtract)] {
            let other = terms[1 - index];
            match self.foldable_once(value) {
                Some(InstructionData::Binary {
                    opcode: opcode @ (Opcode::Iadd | Opcode::Isub),
                    args: [a, b],
                }) if self.has_ternary_logic() => {
                    let inner = [
                        signed(self.term(a), negate),
                        signed(self.term(b), negate != (opcode == Opcode::Isub)),
                    ];
                    let (mut immediates, registers): (SmallVec<[Arg; 3]>, SmallVec<[Arg; 3]>) =
                        inner.into_iter().chain([other]).partition(|term| term.bits().is_some());
                    if immediates.len() <= 1
                        && immediates.iter().all(|&term| short_immediate(term).is_some())
                    {
                        terms = registers;
                        terms.append(&mut immediates);
                        return self.alu(Alu::Add3, Type::D, &terms);
                    }
                }
                Some(InstructionData::Binary { opcode: Opcode::Imul, args: [a, b] })
                    if !negate
                        && other.bits().is_none()
                        && self.payload.hardware.facts().integer_mad =>
                {
                    return self.product(a, b, Some(other));
                }
                _ => {}
            }
        }
        // Only one source can be bytes, and a negation is of the narrow type.
        for (index, value) in [(0, x), (1, y)].into_iter().take(if subtract { 1 } else { 2 }) {
            let fits = |it: &Arg| it.ty.bytes() > 1 || terms[1 - index].ty.bytes() > 1;
            terms[index] = self.narrow_source(value).filter(fits).unwrap_or(terms[index]);
        }
        self.alu(Alu::Add, Type::D, &terms)
    }

    /// `value` as a 16-bit factor, if that gives the same product.
    fn word_factor(&self, value: Value) -> Option<Arg> {
        let held = self.held(value);
        match held.form {
            _ if held.arg.bits().is_some() => short_immediate(held.arg),
            Form::Mask => None,
            _ if let Some(word) = self.narrow_source(value).filter(|it| it.ty.bytes() == 2) => {
                Some(word)
            }
            Form::ZeroExtended => Some(held.arg.typed(Type::UW)),
            Form::Plain if self.dfg.value_type(value).bytes() < 4 => Some(held.arg.typed(Type::UW)),
            Form::Plain => self.narrow_source(value).map(|_| held.arg.typed(Type::W)),
        }
    }

    /// The multiplier takes a dword and a word.
    fn product(&mut self, x: Value, y: Value, addend: Option<Arg>) -> Arg {
        let by_word = |(x, y)| Some((x, self.word_factor(y)?));
        if let Some((other, word)) = by_word((x, y)).or_else(|| by_word((y, x))) {
            let other = self.raw(other).typed(Type::D);
            return match addend {
                Some(addend) => self.alu(Alu::Mad, Type::D, &[addend, other, word]),
                None => self.alu(Alu::Mul, Type::D, &[other, word]),
            };
        }
        let (x, y) = (self.raw(x).typed(Type::D), self.raw(y).typed(Type::D));
        let (x, y) = if x.bits().is_some() { (y, x) } else { (x, y) };
        let x = self.in_register(x);
        // The product with the upper word of `y` adds only to the upper word of the result.
        let upper = self.alu(Alu::Mul, Type::UW, &[x.word(0), y.word(1)]);
        let lower = match addend {
            Some(addend) => self.alu(Alu::Mad, Type::D, &[addend, x, y.word(0)]),
            None => self.alu(Alu::Mul, Type::D, &[x, y.word(0)]),
        };
        self.update(Alu::Add, lower, lower.word(1), [lower.word(1), upper])
    }
}
