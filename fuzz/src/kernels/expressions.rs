//! Values.

use super::{Generator, INTEGERS, TYPES};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F16, F32, I8, I32};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Opcode, Type, Value, immediates};
use genlift_dialect::{Builtin, ByteSigns, GroupOp, Input, Intrinsic, SubgroupOp};
use std::cmp::Ordering;

const DEPTH: u32 = 3;

impl Generator<'_> {
    pub(super) fn with_bits(&mut self, ty: Type, bits: u64) -> Value {
        match ty {
            F16 => self.b.ins().f16const(immediates::Ieee16::with_bits(bits as u16)),
            F32 => self.b.ins().f32const(immediates::Ieee32::with_bits(bits as u32)),
            _ if ty.is_float() => self.b.ins().f64const(immediates::Ieee64::with_bits(bits)),
            _ => self.b.ins().iconst(ty, bits as i64),
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Value {
        let power = 1u64 << self.below(ty.bits());
        let bits = match self.below(6) {
            0 | 1 if ty.is_float() => {
                let whole = i64::from(self.below(19)) - 9;
                let whole = self.b.ins().iconst(I32, whole);
                return self.b.ins().fcvt_from_sint(ty, whole);
            }
            0 | 1 => self.below(40).into(),
            2 => power,
            3 => power - 1,
            4 => power.wrapping_neg(),
            _ => self.choices.arbitrary().unwrap_or(0),
        };
        self.with_bits(ty, bits)
    }

    /// A value that does not come from the variables.
    pub(super) fn fresh_value(&mut self, ty: Type) -> Value {
        match self.below(5) {
            0 => {
                let id =
                    self.id(if self.wants_uniform { Builtin::GroupId } else { Builtin::GlobalId });
                self.convert(id, ty)
            }
            1 => self.constant(ty),
            2 => self.argument(ty),
            _ => self.load_input(ty),
        }
    }

    pub(super) fn expression(&mut self, ty: Type) -> Value {
        let depth = self.below(DEPTH + 1);
        self.value(ty, depth)
    }

    fn leaf(&mut self, ty: Type) -> Value {
        match self.below(8) {
            5 | 6 => self.constant(ty),
            7 => self.fresh_value(ty),
            _ => {
                let wants_uniform = self.wants_uniform;
                let local = self
                    .some_local(|local| local.ty == ty && (local.leans_uniform || !wants_uniform));
                let value = self.b.use_var(local.variable);
                self.convert(value, ty)
            }
        }
    }

    pub(super) fn value(&mut self, ty: Type, depth: u32) -> Value {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        match self.below(10) {
            6 => self.leaf(ty),
            7 => {
                let from = self.pick(&TYPES);
                let value = self.value(from, depth);
                self.convert(value, ty)
            }
            8 => {
                let (cond, yes, no) =
                    (self.condition(depth), self.value(ty, depth), self.value(ty, depth));
                self.b.ins().select(cond, yes, no)
            }
            _ if ty.is_float() => self.float(ty, depth),
            9 => {
                let cond = self.condition(depth);
                if self.one_in(3) { self.b.ins().bmask(ty, cond) } else { self.convert(cond, ty) }
            }
            5 if ty == I32 && self.one_in(3) => {
                let (signs, args) =
                    (self.pick(ByteSigns::ALL), [(); 2].map(|()| self.value(ty, depth)));
                self.call(Intrinsic::DotBytes(signs), &args, &[ty])[0]
            }
            _ => self.integer(ty, depth),
        }
    }

    pub(super) fn condition(&mut self, depth: u32) -> Value {
        let ty = self.pick(&TYPES);
        match self.below(8) {
            0..=2 => {
                let value = self.value(I32, depth);
                let bit = 1 << self.below(4);
                self.b.ins().band_imm_u(value, bit)
            }
            6 | 7 if depth > 0 => {
                let [x, y] = [(); 2].map(|()| {
                    let cond = self.condition(depth - 1);
                    if self.ty(cond) == I8 {
                        cond
                    } else {
                        self.b.ins().icmp_imm_u(IntCC::Equal, cond, 0)
                    }
                });
                let opcode = self.pick(&[Opcode::Band, Opcode::Bor, Opcode::Bxor]);
                self.binary(opcode, x, y)
            }
            _ => {
                let (x, y) = (self.value(ty, depth), self.value(ty, depth));
                if ty.is_float() {
                    let cond = self.pick(FloatCC::all());
                    self.b.ins().fcmp(cond, x, y)
                } else {
                    let cond = self.pick(IntCC::all());
                    self.b.ins().icmp(cond, x, y)
                }
            }
        }
    }

    fn unary(&mut self, opcode: Opcode, ty: Type, x: Value) -> Value {
        let (inst, dfg) = self.b.ins().Unary(opcode, ty, x);
        dfg.first_result(inst)
    }

    fn binary(&mut self, opcode: Opcode, x: Value, y: Value) -> Value {
        let ty = self.ty(x);
        let (inst, dfg) = self.b.ins().Binary(opcode, ty, x, y);
        dfg.first_result(inst)
    }

    fn integer(&mut self, ty: Type, depth: u32) -> Value {
        use Opcode::*;
        let x = self.value(ty, depth);
        let (opcode, y) = match self.below(12) {
            0..=4 => (self.pick(&[Iadd, Isub, Imul, Band, Bor, Bxor]), self.value(ty, depth)),
            5 | 6 => {
                let amount = self.pick(&INTEGERS);
                (self.pick(&[Ishl, Ushr, Sshr, Rotl, Rotr]), self.value(amount, depth))
            }
            7 => (self.pick(&[Smin, Smax, Umin, Umax, Umulhi, Smulhi]), self.value(ty, depth)),
            8 => {
                // Neither 0 nor -1.
                let y = self.value(ty, depth);
                let y = self.b.ins().band_imm_s(y, !2);
                (self.pick(&[Udiv, Sdiv, Urem, Srem]), self.b.ins().bor_imm_u(y, 1))
            }
            9 => {
                let (ones, zeros) = (self.value(ty, depth), self.value(ty, depth));
                return self.b.ins().bitselect(x, ones, zeros);
            }
            _ => {
                let opcode = self.pick(&[Bnot, Ineg, Iabs, Clz, Ctz, Cls, Popcnt, Bitrev, Bswap]);
                return self.unary(
                    if opcode == Bswap && ty == I8 { Bitrev } else { opcode },
                    ty,
                    x,
                );
            }
        };
        self.binary(opcode, x, y)
    }

    fn float(&mut self, ty: Type, depth: u32) -> Value {
        use Opcode::*;
        let x = self.value(ty, depth);
        match self.below(8) {
            0..=3 => {
                let (opcode, y) = (
                    self.pick(&[Fadd, Fsub, Fmul, Fadd, Fmul, Fmin, Fmax, Fdiv]),
                    self.value(ty, depth),
                );
                self.binary(opcode, x, y)
            }
            4 => {
                let (y, z) = (self.value(ty, depth), self.value(ty, depth));
                self.b.ins().fma(x, y, z)
            }
            5 => {
                let sign = self.value(ty, depth);
                let sign = self.defined(sign);
                self.b.ins().fcopysign(x, sign)
            }
            _ => {
                let opcode =
                    self.pick(&[Fneg, Fabs, Fneg, Fabs, Floor, Ceil, Trunc, Nearest, Sqrt]);
                self.unary(opcode, ty, x)
            }
        }
    }

    /// `value`, unless it is a NaN, whose bits CLIF leaves open.
    pub(super) fn defined(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if !ty.is_float() {
            return value;
        }
        let (is_number, other) =
            (self.b.ins().fcmp(FloatCC::Equal, value, value), self.with_bits(ty, 7));
        self.b.ins().select(is_number, value, other)
    }

    pub(super) fn convert(&mut self, value: Value, to: Type) -> Value {
        use Opcode::*;
        let from = self.ty(value);
        let opcode = match (from.is_float(), to.is_float(), to.bits().cmp(&from.bits())) {
            _ if from == to => return value,
            (_, _, Ordering::Equal) if self.one_in(2) => {
                let value = self.defined(value);
                return self.b.ins().bitcast(to, MemFlagsData::new(), value);
            }
            (false, false, Ordering::Less) => Ireduce,
            (false, false, _) => self.pick(&[Uextend, Sextend]),
            (true, true, Ordering::Less) => Fdemote,
            (true, true, _) => Fpromote,
            (false, true, _) => self.pick(&[FcvtFromSint, FcvtFromUint]),
            (true, false, _) => self.pick(&[FcvtToSintSat, FcvtToUintSat]),
        };
        self.unary(opcode, to, value)
    }

    /// An exchange between whichever lanes are active. Floats only move: their sums have no fixed order.
    pub(super) fn subgroup_operation(&mut self) -> Value {
        let ty = self.pick(&[I32, I32, I32, I8, cranelift_codegen::ir::types::I64]);
        let value = self.expression(ty);
        let integer_ops: Vec<_> =
            GroupOp::ALL.iter().copied().filter(|op| !op.is_float()).collect();
        let combine = self.pick(&integer_ops);
        let ballot = Intrinsic::Subgroup(SubgroupOp::Ballot);
        let op = match self.below(7) {
            0 => SubgroupOp::Reduce(combine),
            1 => SubgroupOp::InclusiveScan(combine),
            2 => SubgroupOp::ExclusiveScan(combine),
            3 => SubgroupOp::ClusteredReduce(combine, 1 << self.below(4)),
            4 => SubgroupOp::BroadcastFirst,
            5 => {
                let vote = self.convert(value, I8);
                return self.call(ballot, &[vote], &[I32])[0];
            }
            _ => {
                // The next active lane, or else the first.
                let yes = self.with_bits(I8, 1);
                let active = self.call(ballot, &[yes], &[I32])[0];
                let lane = self.input(Input::Builtin(Builtin::SubgroupLane), I32);
                let from_next = self.with_bits(I32, !1);
                let from_next = self.b.ins().ishl(from_next, lane);
                let later = self.b.ins().band(active, from_next);
                let among = self.b.ins().select(later, later, active);
                let source = self.b.ins().ctz(among);
                return self.call(
                    Intrinsic::Subgroup(SubgroupOp::Shuffle),
                    &[value, source],
                    &[ty],
                )[0];
            }
        };
        self.call(Intrinsic::Subgroup(op), &[value], &[ty])[0]
    }
}
