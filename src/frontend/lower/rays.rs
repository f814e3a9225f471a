//! What only ray-tracing stages have: their built-ins, payloads and calls.

use cranelift_codegen::ir::types::{F32, I32, I64};
use genlift_dialect::{Intrinsic, ParamIndex, RayOp, RayValue};
use spirv::{BuiltIn, Op};

use super::emit::Values;
use super::pointers::{Base, Pointer};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::take;

pub(super) fn ray_value(built_in: BuiltIn) -> Option<RayValue> {
    Some(match built_in {
        BuiltIn::LaunchIdKHR => RayValue::LaunchId,
        BuiltIn::LaunchSizeKHR => RayValue::LaunchSize,
        BuiltIn::WorldRayOriginKHR => RayValue::WorldOrigin,
        BuiltIn::WorldRayDirectionKHR => RayValue::WorldDirection,
        BuiltIn::ObjectRayOriginKHR => RayValue::ObjectOrigin,
        BuiltIn::ObjectRayDirectionKHR => RayValue::ObjectDirection,
        BuiltIn::RayTminKHR => RayValue::TMin,
        BuiltIn::RayTmaxKHR => RayValue::TMax,
        BuiltIn::IncomingRayFlagsKHR => RayValue::Flags,
        BuiltIn::CullMaskKHR => RayValue::CullMask,
        BuiltIn::HitKindKHR => RayValue::HitKind,
        BuiltIn::PrimitiveId => RayValue::PrimitiveIndex,
        BuiltIn::RayGeometryIndexKHR => RayValue::GeometryIndex,
        BuiltIn::InstanceId => RayValue::InstanceIndex,
        BuiltIn::InstanceCustomIndexKHR => RayValue::InstanceCustomIndex,
        BuiltIn::ObjectToWorldKHR => RayValue::ObjectToWorld,
        BuiltIn::WorldToObjectKHR => RayValue::WorldToObject,
        _ => return None,
    })
}

impl Lowerer<'_, '_> {
    /// Refuses `what`, unless the kernel is a ray-tracing stage that has `value`.
    pub(super) fn require(&self, value: RayValue, what: impl std::fmt::Debug) -> Result<()> {
        if !value.exists_in(self.interface.stage) {
            fail!("the {} stage has no {what:?}", self.interface.stage);
        }
        Ok(())
    }

    /// Reads `value` at the stage's start, before any call overwrites the ray.
    pub(super) fn set_ray_value(&mut self, pointer: Pointer, value: RayValue) -> Result<()> {
        self.require(value, value)?;
        let read = self.e.call(Intrinsic::Ray(RayOp::Value(value)), &[], value.types());
        // Hit attributes may be declared with more than the triangle's two, or as integers.
        let types = self.leaf_types(pointer.pointee)?;
        let leaf = |(index, ty)| match read.get(index) {
            Some(&component) => self.e.bitcast(ty, component),
            None => self.e.constant(ty, 0),
        };
        let leaves: Values = types.into_iter().enumerate().map(leaf).collect();
        let value = self.add(&leaves);
        self.store(pointer, value, 1)
    }

    /// The address of the one of `count` acceleration structures that `pointer` points to.
    pub(super) fn acceleration_structure(
        &mut self,
        pointer: Pointer,
        first: ParamIndex,
        count: u16,
    ) -> Val {
        let e = self.e;
        let offset = pointer
            .dynamic
            .into_iter()
            .fold(e.i32(pointer.offset as u32), |sum, part| e.iadd(part, sum));
        let mut address = self.argument(first, 0, I64);
        for element in 1..count {
            let own = self.argument(ParamIndex(first.0 + element), 0, I64);
            address = e.select(e.eq(offset, e.i32(u32::from(element) * I64.bytes())), own, address);
        }
        self.add(&[address])
    }

    pub(super) fn structure_from_address(&mut self, operation: Operation) -> Result<Val> {
        let parts = self.operand(take::<1>(operation.args)?[0])?;
        let address = self.reinterpret(&parts, I64)?;
        Ok(self.add(&address))
    }

    pub(super) fn shader_call(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        self.require(RayValue::LaunchId, op)?;
        let (&payload, operands) = operands.split_last().ok_or_else(Problem::mistyped)?;
        let mut args = Values::new();
        for &operand in operands {
            args.extend(self.operand(operand)?);
        }
        let (call, types): (_, &[_]) = match op {
            Op::TraceRayKHR => (
                RayOp::TraceRay,
                &[I64, I32, I32, I32, I32, I32, F32, F32, F32, F32, F32, F32, F32, F32],
            ),
            _ => (RayOp::ExecuteCallable, &[I32]),
        };
        well_typed(args.iter().map(|&arg| self.e.ty(arg)).eq(types.iter().copied()))?;
        let payload = self.pointer(payload)?;
        well_typed(matches!(
            payload.base,
            Base::Variable(_) | Base::Stack(_) | Base::IncomingPayload
        ))?;
        args.push(self.address(payload)?.value);
        self.e.call(Intrinsic::Ray(call), &args, &[]);
        Ok(())
    }
}
