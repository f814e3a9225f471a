//! What only ray-tracing stages have: their built-ins, payloads and calls.

use cranelift_codegen::ir::types::{F32, I8, I32, I64};
use cranelift_codegen::ir::{Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{Intrinsic, ParamIndex, RayOp, RayValue, Stage};
use spirv::{BuiltIn, Op};

use super::emit::Values;
use super::memory::vector;
use super::pointers::{Base, Pointer};
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::globals::Home;
use crate::frontend::module::Def;
use crate::frontend::problem::{Problem, Result, fail, well_typed};
use crate::frontend::reader::{Id, take};
use crate::frontend::types::Leaves;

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
        BuiltIn::HitTriangleVertexPositionsKHR => RayValue::Vertices,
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
        let types = self.leaf_types(pointer.pointee)?;
        well_typed(types.len() == read.len())?;
        let leaves: Values =
            types.into_iter().zip(read).map(|(ty, it)| self.e.bitcast(ty, it)).collect();
        let value = self.add(&leaves);
        self.store(pointer, value, 1)
    }

    /// The dwords of a variable of hit attributes, whatever their type.
    fn attribute_dwords(&self, pointer: Pointer) -> Result<Leaves> {
        let (most, size) =
            (RayValue::HitAttributes.types().len() as u32, self.ty(pointer.pointee).size);
        if size > 4 * most {
            return Err(Problem::limit("the size in bytes of hit attributes", 4 * most));
        }
        Ok(vector(I32, size.div_ceil(4)))
    }

    pub(super) fn set_hit_attributes(&mut self, pointer: Pointer) -> Result<()> {
        let (value, dwords) = (RayValue::HitAttributes, self.attribute_dwords(pointer)?);
        if self.interface.stage == Stage::Intersection {
            return Ok(());
        }
        self.require(value, value)?;
        let read = self.e.call(Intrinsic::Ray(RayOp::Value(value)), &[], value.types());
        self.store_leaves(pointer, &dwords, &read[..dwords.len()], 1)
    }

    /// The entry point's variable that has this home.
    fn listed_variable(&mut self, home: Home) -> Result<Option<Pointer>> {
        let module = self.module;
        let is_it = |&&id: &&Id| matches!(module.def(id), Def::Variable(it) if module.variables[it].home == home);
        self.listed.iter().find(is_it).map(|&id| self.pointer(id)).transpose()
    }

    fn ray_call(
        &mut self,
        op: Op,
        call: RayOp,
        args: &[Value],
        results: &[Type],
    ) -> Result<Values> {
        if !call.exists_in(self.interface.stage) {
            fail!("the {} stage has no {op:?}", self.interface.stage);
        }
        Ok(self.e.call(Intrinsic::Ray(call), args, results))
    }

    /// Ends an any-hit stage.
    pub(super) fn decide(&mut self, op: Op) -> Result<()> {
        let verdict = if op == Op::TerminateRayKHR { RayOp::Terminate } else { RayOp::Ignore };
        self.ray_call(op, verdict, &[], &[]).map(|_| self.leave())
    }

    pub(super) fn report_intersection(&mut self, operation: Operation) -> Result<Val> {
        let [t, kind] = take(operation.args)?;
        let mut args = self.typed_operands(&[t, kind], &[F32, I32])?;
        if let Some(attributes) = self.listed_variable(Home::HitAttributes)? {
            args.extend(self.load_leaves(attributes, &self.attribute_dwords(attributes)?, 1)?);
        }
        let is_accepted = self.ray_call(operation.op, RayOp::Report, &args, &[I8])?;
        if let Some(limit) = self.listed_variable(Home::BuiltIn(BuiltIn::RayTmaxKHR))? {
            self.set_ray_value(limit, RayValue::TMax)?;
        }
        Ok(self.add(&is_accepted))
    }

    /// The leaves of all of `operands`, which must have these types.
    pub(super) fn typed_operands(&mut self, operands: &[Id], types: &[Type]) -> Result<Values> {
        let mut leaves = Values::new();
        for &operand in operands {
            leaves.extend(self.operand(operand)?);
        }
        well_typed(leaves.iter().map(|&leaf| self.e.ty(leaf)).eq(types.iter().copied()))?;
        Ok(leaves)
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
        let (&payload, operands) = operands.split_last().ok_or_else(Problem::mistyped)?;
        let (call, types): (_, &[_]) = match op {
            Op::TraceRayKHR => (
                RayOp::TraceRay,
                &[I64, I32, I32, I32, I32, I32, F32, F32, F32, F32, F32, F32, F32, F32],
            ),
            _ => (RayOp::ExecuteCallable, &[I32]),
        };
        let mut args = self.typed_operands(operands, types)?;
        let payload = self.pointer(payload)?;
        well_typed(matches!(
            payload.base,
            Base::Variable(_) | Base::Stack(_) | Base::IncomingPayload
        ))?;
        args.push(self.address(payload)?.value);
        self.ray_call(op, call, &args, &[]).map(drop)
    }
}
