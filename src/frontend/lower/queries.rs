//! `SPV_KHR_ray_query`.

use cranelift_codegen::ir::Value;
use cranelift_codegen::ir::types::{F32, I8, I32, I64};
use genlift_dialect::build::Build;
use genlift_dialect::{Intrinsic, QueryOp, RayOp, RayValue, Space};
use spirv::Op;

use super::emit::Values;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Result, well_typed};
use crate::frontend::reader::{Id, split};
use crate::frontend::types::{Kind, QUERY_LEVELS};

/// What an instruction asks of a query. A question about a hit names it in its next operand.
fn asked(op: Op) -> Option<RayValue> {
    use RayValue::*;
    Some(match op {
        Op::RayQueryGetRayTMinKHR => TMin,
        Op::RayQueryGetRayFlagsKHR => Flags,
        Op::RayQueryGetWorldRayOriginKHR => WorldOrigin,
        Op::RayQueryGetWorldRayDirectionKHR => WorldDirection,
        Op::RayQueryGetIntersectionTypeKHR => IsBox,
        Op::RayQueryGetIntersectionTKHR => TMax,
        Op::RayQueryGetIntersectionInstanceCustomIndexKHR => InstanceCustomIndex,
        Op::RayQueryGetIntersectionInstanceIdKHR => InstanceIndex,
        Op::RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => InstanceHitOffset,
        Op::RayQueryGetIntersectionGeometryIndexKHR => GeometryIndex,
        Op::RayQueryGetIntersectionPrimitiveIndexKHR => PrimitiveIndex,
        Op::RayQueryGetIntersectionBarycentricsKHR => Barycentrics,
        Op::RayQueryGetIntersectionFrontFaceKHR
        | Op::RayQueryGetIntersectionCandidateAABBOpaqueKHR => IsFront,
        Op::RayQueryGetIntersectionObjectRayOriginKHR => ObjectOrigin,
        Op::RayQueryGetIntersectionObjectRayDirectionKHR => ObjectDirection,
        Op::RayQueryGetIntersectionObjectToWorldKHR => ObjectToWorld,
        Op::RayQueryGetIntersectionWorldToObjectKHR => WorldToObject,
        Op::RayQueryGetIntersectionTriangleVertexPositionsKHR => Vertices,
        _ => return None,
    })
}

pub(super) fn is_question(op: Op) -> bool {
    op == Op::RayQueryProceedKHR || asked(op).is_some()
}

impl Lowerer<'_, '_> {
    fn query_address(&mut self, id: Id) -> Result<Value> {
        let pointer = self.pointer(id)?;
        let is_query = matches!(self.ty(pointer.pointee).kind, Kind::Opaque(Op::TypeRayQueryKHR));
        well_typed(is_query && pointer.space() == Space::Private)?;
        Ok(self.address(pointer)?.value)
    }

    pub(super) fn on_query(&self, op: QueryOp, query: Value, rest: &[Value]) -> Values {
        let results = match op {
            QueryOp::Value(value) => value.types(),
            QueryOp::Proceed => &[I8],
            _ => &[],
        };
        self.e.call(Intrinsic::Ray(RayOp::Query(op)), &[&[query], rest].concat(), results)
    }

    pub(super) fn query_instruction(&mut self, op: Op, operands: &[u32]) -> Result<()> {
        let ([query], rest) = split(operands)?;
        let (e, query) = (self.e, self.query_address(query)?);
        let (op, args) = match op {
            Op::RayQueryInitializeKHR => {
                let mut args =
                    self.typed_operands(rest, &[&[I64, I32, I32][..], &[F32; 8]].concat())?;
                args.extend([args[10], e.i32(QUERY_LEVELS)]);
                (QueryOp::Start, args)
            }
            Op::RayQueryGenerateIntersectionKHR => {
                let mut args = self.typed_operands(rest, &[F32])?;
                args.extend([e.constant(F32, 0); 2]);
                (QueryOp::Commit, args)
            }
            Op::RayQueryConfirmIntersectionKHR => (QueryOp::Commit, Values::new()),
            _ => (QueryOp::Terminate, Values::new()),
        };
        self.on_query(op, query, &args);
        Ok(())
    }

    pub(super) fn ask_query(&mut self, operation: Operation) -> Result<Val> {
        let ([query], rest) = split(operation.args)?;
        let (e, query) = (self.e, self.query_address(query)?);
        let Some(value) = asked(operation.op) else {
            return Ok(self.add(&self.on_query(QueryOp::Proceed, query, &[])));
        };
        let is_candidate = match rest.first() {
            Some(&which) => self.literal(which)? == 0,
            None => !value.is_of_ray(),
        };
        let read =
            |value| self.on_query(QueryOp::Value(value), query, &[e.i32(is_candidate.into())]);
        let mut leaves = read(value);
        if value == RayValue::IsBox {
            let kind = |first: u32| e.select(leaves[0], e.i32(first + 1), e.i32(first));
            leaves[0] = match is_candidate {
                true => kind(0),
                false => e.select(read(RayValue::IsHit)[0], kind(1), e.i32(0)),
            };
        }
        Ok(self.add(&leaves))
    }
}
