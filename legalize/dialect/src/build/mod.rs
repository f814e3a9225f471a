//! Scalar CLIF as nestable expressions, for the front end and the passes. It is no part of the
//! public interface.
//!
//! Constants are folded on the way. Every method is total: operands of the wrong types go to
//! [`Build::check`], and nothing wrong is emitted.

mod constants;
pub mod fold;
pub mod switch;

pub use constants::Constants;

use crate::{Intrinsic, Intrinsics, constant_bits};
use cranelift_codegen::cursor::FuncCursor;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee16, Ieee32, Ieee64};
use cranelift_codegen::ir::types::{F16, F32, F64, I8, I32};
use cranelift_codegen::ir::{
    DataFlowGraph, Function, Inst, InstBuilder, InstBuilderBase, InstructionData, MemFlagsData,
    Opcode, Type, Value,
};
use smallvec::SmallVec;

pub type Values = SmallVec<[Value; 4]>;
pub type Types = SmallVec<[Type; 8]>;

/// A value, or a number that takes the type of the other operand.
pub trait Operand: Copy {
    fn value(self, builder: &impl Build, ty: Type) -> Value;
}

impl Operand for Value {
    fn value(self, _: &impl Build, _: Type) -> Value {
        self
    }
}

impl Operand for i64 {
    fn value(self, builder: &impl Build, ty: Type) -> Value {
        builder.number(ty, self)
    }
}

macro_rules! operations {
    ($form:ident $rest:tt: $($name:ident = $opcode:ident),+) => {
        $(operations!(@one $form $rest $name $opcode);)+
    };
    (@one $form:ident ($($b:ident: $ty:ty)?) $name:ident $opcode:ident) => {
        fn $name(&self, a: Value $(, $b: $ty)?) -> Value {
            self.$form(Opcode::$opcode, a $(, $b)?)
        }
    };
}

macro_rules! comparisons {
    ($form:ident $cc:ident, $ty:ty: $($name:ident = $condition:ident),+) => {
        $(fn $name(&self, a: Value, b: $ty) -> Value {
            self.$form($cc::$condition, a, b)
        })+
    };
}

/// A place in a function. The methods take `&self` so that they nest.
pub trait Build: Sized {
    /// Lends out where the next instruction goes. `edit` must not call back.
    fn at_cursor<T>(&self, edit: impl FnOnce(&mut FuncCursor<'_>, &mut Intrinsics) -> T) -> T;

    fn inspect<T>(&self, look: impl FnOnce(&DataFlowGraph) -> T) -> T;

    /// Is told whether operands have the right types, and answers whether to go on.
    fn check(&self, holds: bool) -> bool;

    /// Is told of each call that is built.
    fn note_call(&self, _: Intrinsic) {}

    /// The result of an operation with no effect. A builder may answer with an earlier one's.
    #[inline]
    fn pure(&self, data: InstructionData, ty: Type) -> Value {
        self.at_cursor(|at, _| build(at, data, ty))
    }

    #[inline]
    fn ty(&self, value: Value) -> Type {
        self.inspect(|dfg| dfg.value_type(value))
    }

    fn types(&self, values: &[Value]) -> Types {
        let mut types = Types::new();
        self.inspect(|dfg| values.iter().for_each(|&value| types.push(dfg.value_type(value))));
        types
    }

    /// The instruction that defines `value`.
    #[inline]
    fn definition(&self, value: Value) -> Option<InstructionData> {
        self.inspect(|dfg| dfg.value_def(value).inst().map(|inst| dfg.insts[inst]))
    }

    /// The two operands of `value`, if a `wanted` computes it.
    fn operands_of(&self, wanted: Opcode, value: Value) -> Option<[Value; 2]> {
        match self.definition(value)? {
            InstructionData::Binary { opcode, args } if opcode == wanted => Some(args),
            _ => None,
        }
    }

    /// The bits of `value`, if it is a constant.
    #[inline]
    fn bits_of(&self, value: Value) -> Option<u64> {
        self.inspect(|dfg| constant_bits(dfg, value))
    }

    /// The constant of any scalar type that has these low bits.
    fn constant(&self, ty: Type, bits: u64) -> Value {
        self.at_cursor(|at, _| constant(at.ins(), ty, bits))
    }

    /// Likewise, from bits that may be negative.
    fn number(&self, ty: Type, bits: i64) -> Value {
        self.constant(ty, bits as u64)
    }

    fn i32(&self, value: u32) -> Value {
        self.constant(I32, value.into())
    }

    /// An integer of the same type as `like`.
    fn int(&self, like: Value, value: i64) -> Value {
        self.number(self.ty(like), value)
    }

    /// A float of the same type as `like`.
    fn float(&self, like: Value, value: f64) -> Value {
        let ty = self.ty(like);
        self.constant(ty, fold::float_bits(ty, value))
    }

    fn binary(&self, opcode: Opcode, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        let b = b.value(self, ty);
        match self.bits_of(b).and_then(|b| fold::binary(opcode, ty, self.bits_of(a)?, b)) {
            Some(bits) => self.constant(ty, bits),
            None => self.pure(InstructionData::Binary { opcode, args: [a, b] }, ty),
        }
    }

    fn integer_binary(&self, opcode: Opcode, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        let b = b.value(self, ty);
        let is_shift = matches!(opcode, Opcode::Ishl | Opcode::Ushr | Opcode::Sshr | Opcode::Rotl);
        let fits = ty.is_int() && if is_shift { self.ty(b).is_int() } else { self.ty(b) == ty };
        if self.check(fits) { self.binary(opcode, a, b) } else { a }
    }

    fn float_binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        let (ty, data) = (self.ty(a), InstructionData::Binary { opcode, args: [a, b] });
        if self.check(ty.is_float() && self.ty(b) == ty) { self.pure(data, ty) } else { a }
    }

    /// An instruction of one operand and a result of type `ty`.
    fn convert(&self, opcode: Opcode, ty: Type, a: Value) -> Value {
        self.pure(InstructionData::Unary { opcode, arg: a }, ty)
    }

    fn unary(&self, opcode: Opcode, a: Value) -> Value {
        self.convert(opcode, self.ty(a), a)
    }

    fn integer_unary(&self, opcode: Opcode, a: Value) -> Value {
        if self.check(self.ty(a).is_int()) { self.unary(opcode, a) } else { a }
    }

    fn float_unary(&self, opcode: Opcode, a: Value) -> Value {
        if self.check(self.ty(a).is_float()) { self.unary(opcode, a) } else { a }
    }

    operations!(integer_binary(b: impl Operand): iadd = Iadd, isub = Isub, imul = Imul, udiv = Udiv, sdiv = Sdiv);
    operations!(integer_binary(b: impl Operand): srem = Srem, umulhi = Umulhi, smulhi = Smulhi, and = Band, or = Bor, xor = Bxor);
    operations!(integer_binary(b: impl Operand): umin = Umin, umax = Umax, smin = Smin, smax = Smax);
    operations!(integer_binary(b: impl Operand): shl = Ishl, ushr = Ushr, sshr = Sshr, rotl = Rotl);
    operations!(integer_unary(): ineg = Ineg, iabs = Iabs, bnot = Bnot, clz = Clz, ctz = Ctz, popcnt = Popcnt);
    operations!(integer_unary(): bitrev = Bitrev);
    operations!(float_binary(b: Value): fadd = Fadd, fsub = Fsub, fmul = Fmul, exact_div = Fdiv, copysign = Fcopysign);
    operations!(float_unary(): fneg = Fneg, fabs = Fabs, floor = Floor, ceil = Ceil, trunc = Trunc);
    operations!(float_unary(): nearest = Nearest, exact_sqrt = Sqrt);
    comparisons!(icmp IntCC, impl Operand: eq = Equal, ne = NotEqual, ult = UnsignedLessThan, slt = SignedLessThan);
    comparisons!(fcmp FloatCC, Value: feq = Equal, flt = LessThan, fle = LessThanOrEqual);

    fn fma(&self, a: Value, b: Value, c: Value) -> Value {
        let ty = self.ty(a);
        if self.check(ty.is_float() && self.ty(b) == ty && self.ty(c) == ty) {
            self.at_cursor(|at, _| at.ins().fma(a, b, c))
        } else {
            a
        }
    }

    fn icmp(&self, condition: IntCC, a: Value, b: impl Operand) -> Value {
        let ty = self.ty(a);
        let b = b.value(self, ty);
        if !self.check(ty.is_int() && self.ty(b) == ty) {
            return a;
        }
        match self.bits_of(b).and_then(|b| Some(fold::compare(condition, ty, self.bits_of(a)?, b)))
        {
            Some(holds) => self.constant(I8, holds.into()),
            None => self.at_cursor(|at, _| at.ins().icmp(condition, a, b)),
        }
    }

    fn fcmp(&self, condition: FloatCC, a: Value, b: Value) -> Value {
        let fits = self.check(self.ty(a).is_float() && self.ty(b) == self.ty(a));
        if fits { self.at_cursor(|at, _| at.ins().fcmp(condition, a, b)) } else { a }
    }

    fn is_nan(&self, a: Value) -> Value {
        self.fcmp(FloatCC::Unordered, a, a)
    }

    /// Whether the top bit of an integer or a float is set.
    fn is_negative(&self, a: Value) -> Value {
        let bits = self.as_int(a);
        self.slt(bits, 0)
    }

    fn not(&self, boolean: Value) -> Value {
        self.eq(boolean, 0)
    }

    fn select(&self, condition: Value, yes: Value, no: impl Operand) -> Value {
        let no = no.value(self, self.ty(yes));
        if !self.check(self.ty(condition) == I8 && self.ty(yes) == self.ty(no)) {
            return yes;
        }
        match self.bits_of(condition) {
            Some(0) => no,
            Some(_) => yes,
            None => self.at_cursor(|at, _| at.ins().select(condition, yes, no)),
        }
    }

    /// Zero-extends or truncates.
    fn resize(&self, ty: Type, a: Value) -> Value {
        self.resize_as(ty, a, false)
    }

    fn resize_as(&self, ty: Type, a: Value, signed: bool) -> Value {
        let from = self.ty(a);
        if !self.check(ty.is_int() && from.is_int()) || from == ty {
            return a;
        }
        match self.bits_of(a).filter(|_| ty.bits() <= 64) {
            Some(bits) => {
                self.constant(ty, if signed { fold::signed(from, bits) as u64 } else { bits })
            }
            None if ty.bits() < from.bits() => match self.definition(a) {
                Some(InstructionData::Unary { opcode: Opcode::Uextend | Opcode::Sextend, arg })
                    if self.ty(arg) == ty =>
                {
                    arg
                }
                _ => self.convert(Opcode::Ireduce, ty, a),
            },
            None => self.convert(if signed { Opcode::Sextend } else { Opcode::Uextend }, ty, a),
        }
    }

    fn at_least_32_bits(&self, a: Value, signed: bool) -> Value {
        if self.ty(a).bits() < 32 { self.resize_as(I32, a, signed) } else { a }
    }

    /// Converts between float types, rounding to nearest.
    fn resize_float(&self, ty: Type, a: Value) -> Value {
        let from = self.ty(a);
        if !self.check(ty.is_float() && from.is_float()) || from == ty {
            return a;
        }
        match self.bits_of(a).map(|bits| fold::float_value(from, bits)) {
            Some(value) if !value.is_nan() && (from, ty) != (F64, F16) => {
                self.constant(ty, fold::float_bits(ty, value))
            }
            _ if (from, ty) == (F16, F64) => self.resize_float(F64, self.resize_float(F32, a)),
            _ => self.convert(
                if ty.bits() < from.bits() { Opcode::Fdemote } else { Opcode::Fpromote },
                ty,
                a,
            ),
        }
    }

    /// Rounds towards zero and saturates. A NaN gives 0.
    fn float_to_int(&self, ty: Type, a: Value, signed: bool) -> Value {
        let a = if self.ty(a) == F16 { self.resize_float(F32, a) } else { a };
        let opcode = if signed { Opcode::FcvtToSintSat } else { Opcode::FcvtToUintSat };
        if self.check(ty.is_int() && self.ty(a).is_float()) {
            self.convert(opcode, ty, a)
        } else {
            a
        }
    }

    fn int_to_float(&self, ty: Type, a: Value, signed: bool) -> Value {
        if ty == F16 {
            // An integer that `f32` rounds is far beyond `f16`, so this rounds once.
            return self.resize_float(F16, self.int_to_float(F32, a, signed));
        }
        let opcode = if signed { Opcode::FcvtFromSint } else { Opcode::FcvtFromUint };
        if self.check(ty.is_float() && self.ty(a).is_int()) {
            self.convert(opcode, ty, a)
        } else {
            a
        }
    }

    fn bitcast(&self, ty: Type, a: Value) -> Value {
        let from = self.ty(a);
        if !self.check(ty.bits() == from.bits()) || from == ty {
            return a;
        }
        match (self.bits_of(a), self.definition(a)) {
            (Some(bits), _) => self.constant(ty, bits),
            (_, Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }))
                if self.ty(arg) == ty =>
            {
                arg
            }
            _ => self.at_cursor(|at, _| at.ins().bitcast(ty, MemFlagsData::new(), a)),
        }
    }

    fn as_int(&self, a: Value) -> Value {
        self.bitcast(self.ty(a).as_int(), a)
    }

    /// The bits of `a` moved up by `bytes`, or down if that is negative, as a `ty`.
    fn shift_bytes(&self, ty: Type, a: Value, bytes: i64) -> Value {
        let (a, distance) = (self.as_int(a), || self.i32(bytes.unsigned_abs() as u32 * 8));
        match bytes {
            0 => self.resize(ty, a),
            1.. => self.shl(self.resize(ty, a), distance()),
            _ => self.resize(ty, self.ushr(a, distance())),
        }
    }

    fn call(&self, intrinsic: Intrinsic, args: &[Value], results: &[Type]) -> Values {
        let params = self.types(args);
        self.note_call(intrinsic);
        self.at_cursor(|at, intrinsics| {
            let callee = intrinsics.declare(at.func, intrinsic, &params, results);
            let inst = at.ins().call(callee, args);
            Values::from_slice(at.func.dfg.inst_results(inst))
        })
    }

    fn call_for(&self, ty: Type, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.call(intrinsic, args, &[ty])[0]
    }
}

/// Inserts an instruction whose controlling type is `ty`, and gives its result.
pub fn build(at: &mut FuncCursor<'_>, data: InstructionData, ty: Type) -> Value {
    let (inst, dfg) = at.ins().build(data, ty);
    dfg.first_result(inst)
}

/// Makes room in the layout for more instructions. It would grow by one at a time, and has no
/// method for this, so the last of them is put in and taken out.
pub fn reserve(func: &mut Function, additional: usize) {
    let last = Inst::from_u32((func.dfg.num_insts() + additional) as u32);
    if let Some(entry) = func.layout.entry_block() {
        func.layout.append_inst(last, entry);
        func.layout.remove_inst(last);
    }
}

pub fn constant<'f>(ins: impl InstBuilder<'f>, ty: Type, bits: u64) -> Value {
    match ty {
        F16 => ins.f16const(Ieee16::with_bits(bits as u16)),
        F32 => ins.f32const(Ieee32::with_bits(bits as u32)),
        F64 => ins.f64const(Ieee64::with_bits(bits)),
        _ => ins.iconst(ty, fold::truncate(ty, bits) as i64),
    }
}
