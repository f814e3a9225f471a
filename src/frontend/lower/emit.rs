//! Scalar CLIF as nestable expressions.
//!
//! Every method is total. Given operands of the wrong types it emits nothing wrong, and raises a
//! flag that is checked after each SPIR-V instruction, so lowering rules need no checks of their own.

use std::cell::{Cell, RefCell, RefMut};

use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee16, Ieee32, Ieee64};
use cranelift_codegen::ir::types::*;
use cranelift_codegen::ir::{Block, BlockArg, InstBuilder, MemFlagsData, Opcode, Value};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_frontend::FunctionBuilder;
use genlift_dialect::{Effect, Intrinsic, Intrinsics, MathOp, RoutineName, Space};
use smallvec::SmallVec;

use crate::frontend::fold;
use crate::frontend::problem::Result;
use crate::frontend::types::int_type;

pub(super) type Values = SmallVec<[Value; 4]>;

/// How many of the instructions so far may write each kind of memory, or show others' writes.
#[derive(Clone, Copy, Default)]
pub(super) struct Writes {
    pub private: u32,
    pub shared: u32,
}

pub(super) struct Emitter<'f> {
    builder: RefCell<FunctionBuilder<'f>>,
    intrinsics: RefCell<&'f mut Intrinsics>,
    /// Holds constants from the start, and is finished last.
    pub entry: Block,
    pub mistyped: Cell<bool>,
    pub writes: Cell<Writes>,
}

macro_rules! operations {
    ($form:ident $args:tt: $($name:ident = $opcode:ident),+) => {
        $(operations!(@one $form $args $name $opcode);)+
    };
    (@one $form:ident ($($arg:ident),+) $name:ident $opcode:ident) => {
        pub fn $name(&self, $($arg: Value),+) -> Value {
            self.$form(Opcode::$opcode, $($arg),+)
        }
    };
}

macro_rules! comparisons {
    ($form:ident $cc:ident: $($name:ident = $condition:ident),+) => {
        $(pub fn $name(&self, a: Value, b: Value) -> Value {
            self.$form($cc::$condition, a, b)
        })+
    };
}

impl<'f> Emitter<'f> {
    pub fn new(mut builder: FunctionBuilder<'f>, intrinsics: &'f mut Intrinsics) -> Self {
        let entry = builder.create_block();
        builder.func.layout.append_block(entry);
        builder.seal_block(entry);
        Self {
            builder: RefCell::new(builder),
            intrinsics: RefCell::new(intrinsics),
            entry,
            mistyped: Cell::new(false),
            writes: Cell::default(),
        }
    }

    pub fn finish(self) {
        let pointer_width = target_lexicon::PointerWidth::U64;
        let config = TargetFrontendConfig {
            default_call_conv: CallConv::Fast,
            pointer_width,
            page_size_align_log2: 12,
        };
        self.builder.into_inner().finalize(config);
    }

    #[inline]
    pub fn builder(&self) -> RefMut<'_, FunctionBuilder<'f>> {
        self.builder.borrow_mut()
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.builder.borrow().func.dfg.value_type(value)
    }

    /// Raises the flag unless `holds`, and returns `holds`.
    #[inline]
    pub fn check(&self, holds: bool) -> bool {
        if !holds {
            self.mistyped.set(true);
        }
        holds
    }

    /// The bits of `value`, if it is a constant.
    #[inline]
    pub fn bits_of(&self, value: Value) -> Option<u64> {
        genlift_dialect::constant_bits(&self.builder.borrow().func.dfg, value)
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Value {
        constant(self.builder().ins(), ty, bits)
    }

    /// A constant that every block can use.
    pub fn shared_constant(&self, ty: Type, bits: u64) -> Value {
        constant(
            FuncCursor::new(self.builder().func).at_first_insertion_point(self.entry).ins(),
            ty,
            bits,
        )
    }

    pub fn i32(&self, value: u32) -> Value {
        self.constant(I32, value.into())
    }

    /// An integer of the same type as `like`.
    pub fn int(&self, like: Value, value: i64) -> Value {
        self.constant(self.ty(like), value as u64)
    }

    /// A float of the same type as `like`.
    pub fn float(&self, like: Value, value: f64) -> Value {
        let ty = self.ty(like);
        self.constant(ty, fold::float_bits(ty, value))
    }

    pub fn integer_binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let is_shift = matches!(opcode, Opcode::Ishl | Opcode::Ushr | Opcode::Sshr | Opcode::Rotl);
        if !self.check(ty.is_int() && if is_shift { self.ty(b).is_int() } else { self.ty(b) == ty })
        {
            return a;
        }
        match self.bits_of(b).and_then(|b| fold::binary(opcode, ty, self.bits_of(a)?, b)) {
            Some(bits) => self.constant(ty, bits),
            None => self.binary(opcode, ty, a, b),
        }
    }

    fn float_binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if self.check(ty.is_float() && self.ty(b) == ty) {
            self.binary(opcode, ty, a, b)
        } else {
            a
        }
    }

    fn binary(&self, opcode: Opcode, ty: Type, a: Value, b: Value) -> Value {
        let mut builder = self.builder();
        let (inst, dfg) = builder.ins().Binary(opcode, ty, a, b);
        dfg.first_result(inst)
    }

    fn integer_unary(&self, opcode: Opcode, a: Value) -> Value {
        if self.check(self.ty(a).is_int()) { self.unary(opcode, self.ty(a), a) } else { a }
    }

    fn float_unary(&self, opcode: Opcode, a: Value) -> Value {
        if self.check(self.ty(a).is_float()) { self.unary(opcode, self.ty(a), a) } else { a }
    }

    fn unary(&self, opcode: Opcode, ty: Type, a: Value) -> Value {
        let mut builder = self.builder();
        let (inst, dfg) = builder.ins().Unary(opcode, ty, a);
        dfg.first_result(inst)
    }

    operations!(integer_binary(a, b): iadd = Iadd, isub = Isub, imul = Imul, udiv = Udiv, sdiv = Sdiv);
    operations!(integer_binary(a, b): srem = Srem, umulhi = Umulhi, smulhi = Smulhi, and = Band, or = Bor, xor = Bxor);
    operations!(integer_binary(a, b): umin = Umin, umax = Umax, smin = Smin, smax = Smax);
    operations!(integer_binary(a, b): shl = Ishl, ushr = Ushr, sshr = Sshr, rotl = Rotl);
    operations!(integer_unary(a): ineg = Ineg, iabs = Iabs, bnot = Bnot, clz = Clz, ctz = Ctz, popcnt = Popcnt);
    operations!(integer_unary(a): bitrev = Bitrev);
    operations!(float_binary(a, b): fadd = Fadd, fsub = Fsub, fmul = Fmul, exact_div = Fdiv, copysign = Fcopysign);
    operations!(float_unary(a): fneg = Fneg, fabs = Fabs, floor = Floor, ceil = Ceil, trunc = Trunc);
    operations!(float_unary(a): nearest = Nearest, exact_sqrt = Sqrt);
    comparisons!(icmp IntCC: eq = Equal, ne = NotEqual, ult = UnsignedLessThan, slt = SignedLessThan);
    comparisons!(fcmp FloatCC: feq = Equal, flt = LessThan, fle = LessThanOrEqual);

    pub fn fma(&self, a: Value, b: Value, c: Value) -> Value {
        let ty = self.ty(a);
        if self.check(ty.is_float() && self.ty(b) == ty && self.ty(c) == ty) {
            self.builder().ins().fma(a, b, c)
        } else {
            a
        }
    }

    pub fn icmp(&self, condition: IntCC, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if !self.check(ty.is_int() && self.ty(b) == ty) {
            return a;
        }
        match self.bits_of(b).and_then(|b| Some(fold::compare(condition, ty, self.bits_of(a)?, b)))
        {
            Some(holds) => self.constant(I8, holds.into()),
            None => self.builder().ins().icmp(condition, a, b),
        }
    }

    pub fn fcmp(&self, condition: FloatCC, a: Value, b: Value) -> Value {
        let fits = self.check(self.ty(a).is_float() && self.ty(b) == self.ty(a));
        if fits { self.builder().ins().fcmp(condition, a, b) } else { a }
    }

    pub fn is_nan(&self, a: Value) -> Value {
        self.fcmp(FloatCC::Unordered, a, a)
    }

    /// Whether the top bit of an integer or a float is set.
    pub fn is_negative(&self, a: Value) -> Value {
        let bits = self.as_int(a);
        self.slt(bits, self.int(bits, 0))
    }

    pub fn not(&self, boolean: Value) -> Value {
        self.eq(boolean, self.int(boolean, 0))
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        if !self.check(self.ty(condition) == I8 && self.ty(yes) == self.ty(no)) {
            return yes;
        }
        match self.bits_of(condition) {
            Some(0) => no,
            Some(_) => yes,
            None => self.builder().ins().select(condition, yes, no),
        }
    }

    /// Zero-extends or truncates.
    pub fn resize(&self, ty: Type, a: Value) -> Value {
        self.resize_as(ty, a, false)
    }

    pub fn resize_as(&self, ty: Type, a: Value, signed: bool) -> Value {
        let from = self.ty(a);
        if !self.check(ty.is_int() && from.is_int()) || from == ty {
            return a;
        }
        match self.bits_of(a) {
            Some(bits) => {
                self.constant(ty, if signed { fold::signed(from, bits) as u64 } else { bits })
            }
            None if ty.bits() < from.bits() => self.unary(Opcode::Ireduce, ty, a),
            None => self.unary(if signed { Opcode::Sextend } else { Opcode::Uextend }, ty, a),
        }
    }

    pub fn at_least_32_bits(&self, a: Value, signed: bool) -> Value {
        if self.ty(a).bits() < 32 { self.resize_as(I32, a, signed) } else { a }
    }

    /// Converts between float types, rounding to nearest.
    pub fn resize_float(&self, ty: Type, a: Value) -> Value {
        let from = self.ty(a);
        if !self.check(ty.is_float() && from.is_float()) || from == ty {
            return a;
        }
        match self.bits_of(a).map(|bits| fold::float_value(from, bits)) {
            Some(value) if !value.is_nan() && (from, ty) != (F64, F16) => {
                self.constant(ty, fold::float_bits(ty, value))
            }
            _ if (from, ty) == (F16, F64) => self.resize_float(F64, self.resize_float(F32, a)),
            _ => self.unary(
                if ty.bits() < from.bits() { Opcode::Fdemote } else { Opcode::Fpromote },
                ty,
                a,
            ),
        }
    }

    /// Rounds towards zero and saturates. A NaN gives 0.
    pub fn float_to_int(&self, ty: Type, a: Value, signed: bool) -> Value {
        let a = if self.ty(a) == F16 { self.resize_float(F32, a) } else { a };
        let opcode = if signed { Opcode::FcvtToSintSat } else { Opcode::FcvtToUintSat };
        if self.check(ty.is_int() && self.ty(a).is_float()) { self.unary(opcode, ty, a) } else { a }
    }

    pub fn int_to_float(&self, ty: Type, a: Value, signed: bool) -> Value {
        if ty == F16 {
            // An integer that `f32` rounds is far beyond `f16`, so this rounds once.
            return self.resize_float(F16, self.int_to_float(F32, a, signed));
        }
        let opcode = if signed { Opcode::FcvtFromSint } else { Opcode::FcvtFromUint };
        if self.check(ty.is_float() && self.ty(a).is_int()) { self.unary(opcode, ty, a) } else { a }
    }

    pub fn bitcast(&self, ty: Type, a: Value) -> Value {
        let from = self.ty(a);
        if !self.check(ty.bits() == from.bits()) || from == ty {
            return a;
        }
        match self.bits_of(a) {
            Some(bits) => self.constant(ty, bits),
            None => self.builder().ins().bitcast(ty, MemFlagsData::new(), a),
        }
    }

    pub fn as_int(&self, a: Value) -> Value {
        self.bitcast(int_type(self.ty(a).bytes()), a)
    }

    /// The bits of `a` moved up by `bytes`, or down if that is negative, as a `ty`.
    pub fn shift_bytes(&self, ty: Type, a: Value, bytes: i64) -> Value {
        let (a, distance) = (self.as_int(a), || self.i32(bytes.unsigned_abs() as u32 * 8));
        match bytes {
            0 => self.resize(ty, a),
            1.. => self.shl(self.resize(ty, a), distance()),
            _ => self.resize(ty, self.ushr(a, distance())),
        }
    }

    pub fn call(&self, intrinsic: Intrinsic, args: &[Value], results: &[Type]) -> Values {
        let params: SmallVec<[Type; 8]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let Writes { private, shared } = self.writes.get();
        self.writes.set(match intrinsic.effect() {
            Effect::Pure | Effect::Convergent | Effect::Reads(_) | Effect::Marker => {
                Writes { private, shared }
            }
            Effect::Writes(Space::Private) => Writes { private: private + 1, shared },
            Effect::Writes(_) => Writes { private, shared: shared + 1 },
            _ => Writes { private: private + 1, shared: shared + 1 },
        });
        let mut builder = self.builder();
        let callee =
            self.intrinsics.borrow_mut().declare(builder.func, intrinsic, &params, results);
        let call = builder.ins().call(callee, args);
        builder.inst_results(call).into()
    }

    pub fn call_one(&self, intrinsic: Intrinsic, args: &[Value], result: Type) -> Value {
        self.call(intrinsic, args, &[result])[0]
    }

    /// Calls the library's `NAME_f32` or `NAME_f64`, by the type of the first argument.
    pub fn routine(&self, name: &str, args: &[Value], results: &[Type]) -> Values {
        let ty = args.first().map_or(INVALID, |&first| self.ty(first));
        match RoutineName::new(&[name, if ty == F64 { "_f64" } else { "_f32" }].concat()) {
            Some(name) if self.check(matches!(ty, F32 | F64)) => {
                self.call(Intrinsic::Routine(name), args, results)
            }
            _ => results.iter().map(|&ty| self.constant(ty, 0)).collect(),
        }
    }

    pub fn math(&self, op: MathOp, args: &[Value]) -> Value {
        let ty = self.ty(args[0]);
        let exists = ty.is_float() && (ty != F64 || op.operands() == 2);
        let fits = self.check(exists && args.iter().all(|&arg| self.ty(arg) == ty));
        if fits { self.call_one(Intrinsic::Math(op), args, ty) } else { args[0] }
    }

    pub fn fmin(&self, a: Value, b: Value) -> Value {
        self.math(MathOp::Min, &[a, b])
    }

    pub fn fmax(&self, a: Value, b: Value) -> Value {
        self.math(MathOp::Max, &[a, b])
    }

    /// Emits `while condition(state) { state = body(state) }`, and returns the final state.
    pub fn repeat(
        &self,
        state: &[Value],
        condition: impl FnOnce(&[Value]) -> Value,
        body: impl FnOnce(&[Value]) -> Result<Values>,
    ) -> Result<Values> {
        let (header, carried) = self.block_like(state);
        let [inside, after] = [(); 2].map(|()| self.builder().create_block());
        self.jump(header, state);
        self.builder().switch_to_block(header);
        let go_on = condition(&carried);
        self.builder().ins().brif(go_on, inside, &[], after, &[]);
        self.enter(inside);
        self.jump(header, &body(&carried)?);
        self.builder().seal_block(header);
        self.enter(after);
        Ok(carried)
    }

    /// Emits `if condition { body() }`.
    pub fn when(&self, condition: Value, body: impl FnOnce() -> Result<()>) -> Result<()> {
        let [inside, after] = [(); 2].map(|()| self.builder().create_block());
        self.builder().ins().brif(condition, inside, &[], after, &[]);
        self.enter(inside);
        body()?;
        self.jump(after, &[]);
        self.enter(after);
        Ok(())
    }

    /// Emits `if condition { body() } else { otherwise }`.
    pub fn when_else(
        &self,
        condition: Value,
        body: impl FnOnce() -> Result<Value>,
        otherwise: Value,
    ) -> Result<Value> {
        let (after, result) = self.block_like(&[otherwise]);
        let inside = self.builder().create_block();
        self.builder().ins().brif(condition, inside, &[], after, &[otherwise.into()]);
        self.enter(inside);
        self.jump(after, &[body()?]);
        self.enter(after);
        Ok(result[0])
    }

    /// A new block with parameters of the types of `values`.
    fn block_like(&self, values: &[Value]) -> (Block, Values) {
        let block = self.builder().create_block();
        let param = |&value: &Value| {
            let ty = self.ty(value);
            self.builder().append_block_param(block, ty)
        };
        (block, values.iter().map(param).collect())
    }

    /// Checks `values` against the parameters that were given to `block`.
    pub fn block_args(&self, block: Block, values: &[Value]) -> SmallVec<[BlockArg; 8]> {
        let dfg = &self.builder.borrow().func.dfg;
        let mut params = dfg.block_param_types(block);
        self.check(values.iter().all(|&value| params.next() == Some(dfg.value_type(value))));
        values.iter().map(|&value| BlockArg::Value(value)).collect()
    }

    pub fn jump(&self, block: Block, values: &[Value]) {
        let args = self.block_args(block, values);
        self.builder().ins().jump(block, &args);
    }

    /// Continues in `block`, all of whose predecessors exist.
    pub fn enter(&self, block: Block) {
        let mut builder = self.builder();
        builder.seal_block(block);
        builder.switch_to_block(block);
    }
}

fn constant<'f>(ins: impl InstBuilder<'f>, ty: Type, bits: u64) -> Value {
    match ty {
        F16 => ins.f16const(Ieee16::with_bits(bits as u16)),
        F32 => ins.f32const(Ieee32::with_bits(bits as u32)),
        F64 => ins.f64const(Ieee64::with_bits(bits)),
        _ => ins.iconst(ty, fold::truncate(ty, bits) as i64),
    }
}
