//! OpenCL's work-group operations. Each subgroup leaves its part in local memory for the others.

use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Access, Fence, GroupOp, Intrinsic, Space, SubgroupOp};
use spirv::{GroupOperation, Op, Scope};

use super::emit::{Emitter, Values};
use super::subgroups::combining;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, enumerant, split, take};
use genlift_dialect::build::fold;

/// Room for the widest scalar from each subgroup of the largest group.
const SLOT_BYTES: u32 = 8;
const MAX_SUBGROUPS: u32 = 128;

impl Lowerer<'_, '_> {
    pub(super) fn group_operation(&mut self, operation: Operation) -> Result<Val> {
        let ([scope], args) = split(operation.args)?;
        if !self.spans_work_group(scope)? {
            return self.within_subgroup(Operation { args, ..operation });
        }
        let (op, kind, args) = match combining(operation.op) {
            Some(op) => (op, enumerant(take::<1>(args)?[0], GroupOperation::from_u32)?, &args[1..]),
            None if operation.op == Op::GroupAll => (GroupOp::UMin, GroupOperation::Reduce, args),
            None => (GroupOp::UMax, GroupOperation::Reduce, args),
        };
        let [values] = self.operands(args)?;
        well_typed(values.len() <= 16)?;
        let mut results = Values::new();
        for value in values {
            results.push(match operation.op {
                Op::GroupBroadcast => self.broadcast_in_group(value, take::<2>(args)?[1])?,
                Op::GroupLogicalAndKHR => {
                    self.e.and(self.reduce_in_group(op, kind, value)?, self.e.int(value, 1))
                }
                _ => self.reduce_in_group(op, kind, value)?,
            });
        }
        Ok(self.add(&results))
    }

    /// Whether an execution scope is the work-group, and not the subgroup.
    pub(super) fn spans_work_group(&mut self, scope: Id) -> Result<bool> {
        match enumerant(self.literal(scope)?, Scope::from_u32)? {
            Scope::Workgroup => Ok(true),
            Scope::Subgroup | Scope::Invocation => Ok(false),
            other => Err(Problem::unsupported(format_args!("the execution scope {other:?}"))),
        }
    }

    fn exchange_slot(&mut self, index: Value) -> Result<Value> {
        if self.subroutine_results.is_some() {
            return Err(Problem::unsupported("a work-group operation in a subroutine"));
        }
        let known = self.workgroup.exchange;
        let start = known
            .map_or_else(|| self.workgroup.allocate(MAX_SUBGROUPS * SLOT_BYTES, SLOT_BYTES), Ok)?;
        self.workgroup.exchange = Some(start);
        Ok(self.e.iadd(self.e.imul(index, self.e.i32(SLOT_BYTES)), self.e.i32(start)))
    }

    fn broadcast_in_group(&mut self, value: Value, source: u32) -> Result<Value> {
        let (e, [position]) = (self.e, self.operands(&[source])?);
        let axis = |axis| position.get(axis).map_or_else(|| e.i32(0), |&id| e.resize(I32, id));
        let source =
            if position.len() == 1 { axis(0) } else { self.linear_index([0, 1, 2].map(axis)) };
        let slot = self.exchange_slot(e.i32(0))?;
        e.when(e.eq(self.local_index(), source), || {
            e.call(Intrinsic::Store(slot_access()), &[slot, value], &[]);
            Ok(())
        })?;
        e.synchronize();
        let result = e.call_for(e.ty(value), Intrinsic::Load(slot_access()), &[slot]);
        e.synchronize();
        Ok(result)
    }

    fn reduce_in_group(
        &mut self,
        op: GroupOp,
        kind: GroupOperation,
        value: Value,
    ) -> Result<Value> {
        let (e, ty) = (self.e, self.e.ty(value));
        well_typed(op.is_float() == ty.is_float())?;
        let subgroup = self.subgroup_id();
        let (own_slot, first_slot) = (self.exchange_slot(subgroup)?, self.exchange_slot(e.i32(0))?);
        let (end, within) = match kind {
            GroupOperation::Reduce => {
                let count = self.subgroup_count();
                (self.exchange_slot(count)?, e.identity(op, ty))
            }
            GroupOperation::InclusiveScan => {
                (own_slot, e.subgroup(SubgroupOp::InclusiveScan(op), value))
            }
            GroupOperation::ExclusiveScan => {
                (own_slot, e.subgroup(SubgroupOp::ExclusiveScan(op), value))
            }
            _ => return Err(Problem::unsupported(format_args!("group operation {kind:?}"))),
        };
        e.call(
            Intrinsic::Store(slot_access()),
            &[own_slot, e.subgroup(SubgroupOp::Reduce(op), value)],
            &[],
        );
        e.synchronize();
        let gather = |state: &[Value]| {
            let part = e.call_for(ty, Intrinsic::Load(slot_access()), &[state[0]]);
            Ok(Values::from_slice(&[
                e.iadd(state[0], e.i32(SLOT_BYTES)),
                e.combine(op, state[1], part),
            ]))
        };
        let state = e.repeat(&[first_slot, within], |state| e.ult(state[0], end), gather)?;
        e.synchronize();
        Ok(state[1])
    }
}

impl Emitter<'_> {
    pub fn identity(&self, op: GroupOp, ty: Type) -> Value {
        let sign_bit = 1 << (ty.bits() - 1);
        let bits = match op {
            GroupOp::UMin | GroupOp::And => u64::MAX,
            GroupOp::SMin => sign_bit - 1,
            GroupOp::SMax | GroupOp::FAdd => sign_bit,
            GroupOp::FMin | GroupOp::FMax => fold::float_bits(ty, f64::NAN),
            GroupOp::FMul => fold::float_bits(ty, 1.0),
            GroupOp::Mul => 1,
            _ => 0,
        };
        self.constant(ty, bits)
    }

    pub fn combine(&self, op: GroupOp, a: Value, b: Value) -> Value {
        match op {
            GroupOp::SMin | GroupOp::UMin => self.min(a, b, op == GroupOp::SMin),
            GroupOp::SMax | GroupOp::UMax => self.max(a, b, op == GroupOp::SMax),
            GroupOp::FAdd => self.fadd(a, b),
            GroupOp::FMul => self.fmul(a, b),
            GroupOp::FMin => self.fmin(a, b),
            GroupOp::FMax => self.fmax(a, b),
            GroupOp::Mul => self.imul(a, b),
            GroupOp::And => self.and(a, b),
            GroupOp::Or => self.or(a, b),
            GroupOp::Xor => self.xor(a, b),
            _ => self.iadd(a, b),
        }
    }

    /// A barrier that orders local memory.
    pub fn synchronize(&self) {
        self.call(Intrinsic::Fence(Fence::Local), &[], &[]);
        self.call(Intrinsic::Barrier, &[], &[]);
    }
}

fn slot_access() -> Access {
    Access::new(Space::Local, SLOT_BYTES)
}
