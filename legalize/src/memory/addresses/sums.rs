//! An address as a sum of terms, one for each rate at which its parts change.
//!
//! Built again in that order, what a loop does not change leaves it, what all lanes share is
//! computed once, and neighbouring accesses differ by a constant.

use super::origins::{Origin, Origins};
use crate::editor::{Build, Editor};
use crate::optimize::{Rate, Rates, trailing_zeros};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Inst, InstructionData, Opcode, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// How far to look into an expression, beyond what earlier addresses have shown.
const MAX_DEPTH: u32 = 12;

#[derive(Clone, Copy)]
struct Term {
    /// It may be wider than the sum.
    value: Value,
    factor: i64,
    rate: Rate,
}

#[derive(Clone, Default)]
struct Sum {
    /// By rate, slowest first.
    terms: SmallVec<[Term; 2]>,
    constant: i64,
}

/// Takes apart the low `ty` of values, less the pointer argument that each comes from.
pub(super) struct Splitter<'a, 'f> {
    e: &'a Editor<'f>,
    ty: Type,
    origins: &'a Origins,
    rates: &'a Rates,
    sums: FxHashMap<Value, Sum>,
}

impl<'a, 'f> Splitter<'a, 'f> {
    pub fn new(e: &'a Editor<'f>, ty: Type, origins: &'a Origins, rates: &'a Rates) -> Self {
        Self { e, ty, origins, rates, sums: FxHashMap::default() }
    }

    /// `address` plus the input `extra`, computed before `user`.
    pub fn rebuild(&mut self, address: Value, extra: Option<Value>, user: Inst) -> Value {
        let mut sum = self.split(address, MAX_DEPTH);
        self.e.goto(user);
        if let Some(value) = extra {
            self.insert(&mut sum, Term { value, factor: 1, rate: Rate::default() });
        }
        match self.total(&sum.terms) {
            Some(base) if sum.constant == 0 => base,
            Some(base) => self.e.iadd(base, sum.constant),
            None => self.e.number(self.ty, sum.constant),
        }
    }

    fn split(&mut self, value: Value, depth: u32) -> Sum {
        if let Some(bits) = self.e.bits_of(value) {
            return Sum { constant: self.wrapped(bits as i64), ..Sum::default() };
        } else if let Some(sum) = self.sums.get(&value) {
            return sum.clone();
        }
        let Some(sum) = depth.checked_sub(1).and_then(|depth| self.expand(value, depth)) else {
            return self.whole(value);
        };
        self.sums.insert(value, sum.clone());
        sum
    }

    fn whole(&self, value: Value) -> Sum {
        let term = |value, factor| Term { value, factor, rate: self.rate(value) };
        let terms = match self.origins[value] {
            Origin::Pointer(_, pointer) if pointer == value => smallvec![],
            Origin::Pointer(_, pointer) => smallvec![term(pointer, -1), term(value, 1)],
            _ => smallvec![term(value, 1)],
        };
        Sum { terms, constant: 0 }
    }

    fn rate(&self, value: Value) -> Rate {
        self.e.with(|cursor| self.rates.of(cursor.func, value))
    }

    /// What it builds goes before the definition of `value`, and so serves all its users.
    fn expand(&mut self, value: Value, depth: u32) -> Option<Sum> {
        use Opcode::*;
        let e = self.e;
        let inst = e.with(|cursor| cursor.func.dfg.value_def(value).inst())?;
        let (opcode, [x, y]) = match e.data(inst) {
            InstructionData::Unary { opcode, arg } => (opcode, [arg; 2]),
            InstructionData::Binary { opcode, args } => (opcode, args),
            _ => return None,
        };
        let is_pointer = |value| matches!(self.origins[value], Origin::Pointer(..));
        if (is_pointer(x) || is_pointer(y)) != is_pointer(value) {
            return None;
        }
        match opcode {
            Sextend | Uextend | Ireduce if e.ty(x).bits() >= self.ty.bits() => {
                Some(self.split(x, depth))
            }
            Sextend | Uextend if e.ty(x) == I32 => {
                let (base, constant) = self.with_low_bits(x)?;
                e.goto(inst);
                let wide = e.convert(opcode, self.ty, base);
                let terms = smallvec![Term { value: wide, factor: 1, rate: self.rate(base) }];
                Some(Sum { terms, constant })
            }
            Bor => {
                let (base, constant) = self.with_low_bits(value)?;
                let sum = self.split(base, depth);
                Some(Sum { constant: self.wrapped(sum.constant.wrapping_add(constant)), ..sum })
            }
            Ishl => {
                let by = e.bits_of(y)? as u32 % e.ty(x).bits();
                let sum = self.split(x, depth);
                Some(self.scaled(sum, 1 << by))
            }
            Iadd | Isub if !self.adds_to_id(x, y) => {
                let [mut sum, other] = [x, y].map(|operand| self.split(operand, depth));
                e.goto(inst);
                self.add(&mut sum, self.scaled(other, if opcode == Isub { -1 } else { 1 }));
                Some(sum)
            }
            Imul => {
                let sums = [x, y].map(|operand| self.split(operand, depth));
                e.goto(inst);
                self.product(sums)
            }
            _ => None,
        }
    }

    /// A global id is wanted anyway, and the addition widens the local one.
    fn adds_to_id(&self, x: Value, y: Value) -> bool {
        [(x, y), (y, x)].into_iter().any(|(id, other)| {
            self.rates.is_local_id(id)
                && self.rate(other) == Rate::default()
                && self.e.bits_of(other).is_none()
        })
    }

    /// `value` as another, and a constant in bits where that has zeros.
    fn with_low_bits(&self, value: Value) -> Option<(Value, i64)> {
        let InstructionData::Binary { opcode: Opcode::Bor | Opcode::Iadd, args: [x, y] } =
            self.e.definition(value)?
        else {
            return None;
        };
        let zeros = self.e.with(|cursor| trailing_zeros(&cursor.func.dfg, x)).min(31);
        self.e.bits_of(y).filter(|bits| bits >> zeros == 0).map(|bits| (x, bits as i64))
    }

    /// `(a + k) * b` is `a * b + k * b`, whose product the neighbours share.
    fn product(&self, [x, y]: [Sum; 2]) -> Option<Sum> {
        let is_stride = |sum: &Sum| sum.terms.iter().all(|term| !term.rate.varies);
        let (index, stride) = match (x.terms.is_empty(), y.terms.is_empty()) {
            (_, true) => return Some(self.scaled(x, y.constant)),
            (true, _) => return Some(self.scaled(y, x.constant)),
            _ if x.constant != 0 && y.constant == 0 && is_stride(&y) => (x, y),
            _ if y.constant != 0 && x.constant == 0 && is_stride(&x) => (y, x),
            _ if x.constant == 0 && y.constant == 0 => (x, y),
            _ => return None,
        };
        let rate = index.terms.iter().chain(&stride.terms).map(|it| it.rate).reduce(Rate::join)?;
        let mut factors = [&index, &stride].map(|sum| sum.terms.clone());
        // In one order, whichever has the constant.
        factors.sort_by_key(|terms| {
            std::cmp::Reverse(terms.iter().map(|it| it.rate).reduce(Rate::join))
        });
        let value = self.e.imul(self.total(&factors[0])?, self.total(&factors[1])?);
        let mut sum = Sum { terms: smallvec![Term { value, factor: 1, rate }], constant: 0 };
        self.add(&mut sum, self.scaled(stride, index.constant));
        Some(sum)
    }

    fn wrapped(&self, number: i64) -> i64 {
        let unused = 64 - self.ty.bits();
        number << unused >> unused
    }

    fn scaled(&self, mut sum: Sum, by: i64) -> Sum {
        sum.terms.retain(|term| {
            term.factor = self.wrapped(term.factor.wrapping_mul(by));
            term.factor != 0
        });
        Sum { constant: self.wrapped(sum.constant.wrapping_mul(by)), ..sum }
    }

    fn add(&self, sum: &mut Sum, other: Sum) {
        sum.constant = self.wrapped(sum.constant.wrapping_add(other.constant));
        other.terms.into_iter().for_each(|term| self.insert(sum, term));
    }

    fn insert(&self, sum: &mut Sum, new: Term) {
        let at = sum.terms.partition_point(|term| term.rate < new.rate);
        let Some(old) = sum.terms.get_mut(at).filter(|old| old.rate == new.rate) else {
            return sum.terms.insert(at, new);
        };
        if old.value == new.value {
            old.factor = self.wrapped(old.factor.wrapping_add(new.factor));
            return sum.terms.retain(|term| term.factor != 0);
        }
        let divides_both = |by: &i64| {
            [old.factor, new.factor].iter().all(|factor| factor.checked_rem(*by) == Some(0))
        };
        let factor =
            [old.factor, new.factor].map(i64::saturating_abs).into_iter().find(divides_both);
        let factor = factor.unwrap_or(1);
        let parts = [*old, new].map(|term| Term { factor: term.factor / factor, ..term });
        *old = Term { value: self.plus(Some(self.plus(None, parts[0])), parts[1]), factor, ..new };
    }

    fn total(&self, terms: &[Term]) -> Option<Value> {
        let part = |varies| {
            let own = terms.iter().filter(|term| term.rate.varies == varies);
            own.fold(None, |sum, &term| Some(self.plus(sum, term)))
        };
        [part(true), part(false)].into_iter().flatten().reduce(|x, y| self.e.iadd(x, y))
    }

    fn plus(&self, sum: Option<Value>, Term { value, factor, .. }: Term) -> Value {
        let (e, value) = (self.e, self.e.resize(self.ty, value));
        let times = |factor: i64| match factor {
            1 => value,
            -1 => e.ineg(value),
            2.. if factor.count_ones() == 1 => e.shl(value, i64::from(factor.ilog2())),
            _ => e.imul(value, factor),
        };
        match sum {
            Some(sum) if factor < 0 => e.isub(sum, times(factor.wrapping_neg())),
            Some(sum) => e.iadd(sum, times(factor)),
            None => times(factor),
        }
    }
}
