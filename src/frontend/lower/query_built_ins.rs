//! The ray queries of OpenCL C and SYCL: the functions of `cl_intel_rt_production`.

use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use genlift_dialect::build::Build;
use genlift_dialect::{QueryOp, RayValue};

use super::emit::Values;
use super::memory::NATURAL;
use super::values::Val;
use super::{Lowerer, Operation};
use crate::frontend::problem::{Problem, Result, well_typed};
use crate::frontend::reader::{Id, split, take};
use crate::frontend::types::{Kind, Leaves};

/// `intel_ray_desc_t`: the origin, the direction, the two distances, the mask and the flags.
const RAY: [Type; 10] = [F32, F32, F32, F32, F32, F32, F32, F32, I32, I32];
/// `intel_raytracing_ext_flag_ray_query`, without motion blur.
const FEATURES: u32 = 1;

#[derive(Clone, Copy)]
enum Function {
    Features,
    Start,
    Forward,
    Override,
    Plain(QueryOp),
    /// A message is waited for where it is sent.
    Nothing,
    Read(RayValue),
    Vertices,
}

fn function(name: &str) -> Option<Function> {
    use {Function::*, RayValue::*};
    Some(match name.strip_prefix("intel_")? {
        "get_raytracing_ext_flag" => Features,
        "ray_query_init" => Start,
        "ray_query_forward_ray" => Forward,
        "ray_query_commit_potential_hit" => Plain(QueryOp::Commit),
        "ray_query_commit_potential_hit_override" => Override,
        "ray_query_start_traversal" => Plain(QueryOp::Proceed),
        "ray_query_sync" | "ray_query_abandon" => Nothing,
        "is_traversal_done" => Read(IsDone),
        "has_committed_hit" => Read(IsHit),
        "get_hit_bvh_level" => Read(Level),
        "get_hit_distance" => Read(TMax),
        "get_hit_barycentrics" => Read(Barycentrics),
        "get_hit_front_face" => Read(IsFront),
        "get_hit_geometry_id" => Read(GeometryIndex),
        "get_hit_primitive_id"
        | "get_hit_triangle_primitive_id"
        | "get_hit_procedural_primitive_id" => Read(PrimitiveIndex),
        "get_hit_instance_id" => Read(InstanceIndex),
        "get_hit_instance_user_id" => Read(InstanceCustomIndex),
        "get_hit_world_to_object" => Read(WorldToObject),
        "get_hit_object_to_world" => Read(ObjectToWorld),
        "get_hit_candidate" => Read(IsBox),
        "get_hit_triangle_vertices" => Function::Vertices,
        "get_ray_origin" => Read(WorldOrigin),
        "get_ray_direction" => Read(WorldDirection),
        "get_ray_tmin" => Read(TMin),
        "get_ray_flags" => Read(Flags),
        "get_ray_mask" => Read(CullMask),
        _ => return None,
    })
}

fn packed(types: &[Type]) -> Leaves {
    (0..).step_by(4).zip(types.iter().copied()).collect()
}

impl Lowerer<'_, '_> {
    pub(super) fn query_built_in(&mut self, name: &str, call: Operation) -> Option<Result<Val>> {
        function(name).map(|function| self.query_function(function, call))
    }

    fn query_function(&mut self, function: Function, call: Operation) -> Result<Val> {
        let e = self.e;
        match function {
            Function::Features => return Ok(self.add(&[e.i32(FEATURES)])),
            Function::Start => {
                let [ray, structure] = take(call.args)?;
                let mut args = self.described_ray(ray, structure)?;
                args.extend([
                    e.constant(F32, f32::INFINITY.to_bits().into()),
                    e.i32(QueryOp::MAX_LEVELS),
                ]);
                let slot = self.stack_slot(QueryOp::bytes(QueryOp::MAX_LEVELS), 16)?;
                let query = e.cursor().ins().stack_addr(I32, slot, 0);
                self.on_query(QueryOp::Start, query, &args);
                return Ok(self.add(&[e.resize(I64, query)]));
            }
            Function::Forward => {
                let [query, ray, structure] = take(call.args)?;
                let (query, args) =
                    (self.query_handle(query)?, self.described_ray(ray, structure)?);
                self.on_query(QueryOp::Forward, query, &args);
            }
            Function::Override => {
                let [query, t, weights] = take(call.args)?;
                let (query, mut args) =
                    (self.query_handle(query)?, self.typed_operands(&[t], &[F32])?);
                args.extend(self.structure(weights, &[F32; 2])?);
                self.on_query(QueryOp::Commit, query, &args);
            }
            Function::Plain(op) => {
                let query = self.query_handle(take::<1>(call.args)?[0])?;
                self.on_query(op, query, &[]);
            }
            Function::Nothing => {}
            Function::Vertices => {
                let [query, corners, which] = take(call.args)?;
                self.read_query_into(corners, RayValue::Vertices, &[query, which])?;
            }
            // A structure is returned through a first argument.
            Function::Read(value) if self.ty(call.ty).leaves == 0 => {
                let ([result], args) = split(call.args)?;
                self.read_query_into(result, value, args)?;
            }
            Function::Read(value) => {
                let (read, types) = (self.read_query(value, call.args)?, self.leaf_types(call.ty)?);
                let fitted =
                    |(leaf, ty): (Value, Type)| if ty.is_int() { e.resize(ty, leaf) } else { leaf };
                return Ok(self.add(&read.into_iter().zip(types).map(fitted).collect::<Values>()));
            }
        }
        Ok(Val::default())
    }

    fn query_handle(&mut self, id: Id) -> Result<Value> {
        let handle = self.typed_operands(&[id], &[I64])?[0];
        Ok(self.e.resize(I32, handle))
    }

    /// The members of a structure that is passed as a value, or by a pointer to a copy.
    fn structure(&mut self, id: Id, types: &[Type]) -> Result<Values> {
        let ty = self.get(id)?.0;
        if !matches!(self.ty(ty).kind, Kind::Pointer { .. }) {
            return self.typed_operands(&[id], types);
        }
        let pointer = self.pointer(id)?;
        self.load_leaves(pointer, &packed(types), NATURAL)
    }

    /// The operands of a query's start, in their order.
    fn described_ray(&mut self, ray: Id, structure: Id) -> Result<Values> {
        let (mut args, ray) =
            (self.typed_operands(&[structure], &[I64])?, self.structure(ray, &RAY)?);
        args.extend([9, 8, 0, 1, 2, 6, 3, 4, 5, 7].map(|member| ray[member]));
        Ok(args)
    }

    /// `args` are the query, and the hit or level unless that is the first.
    fn read_query(&mut self, value: RayValue, args: &[Id]) -> Result<Values> {
        let (&query, which) = args.split_first().ok_or_else(Problem::mistyped)?;
        well_typed(which.len() <= 1)?;
        let which = match which {
            [] => self.e.i32(0),
            _ => self.typed_operands(which, &[I32])?[0],
        };
        let query = self.query_handle(query)?;
        Ok(self.on_query(QueryOp::Value(value), query, &[which]))
    }

    fn read_query_into(&mut self, result: Id, value: RayValue, args: &[Id]) -> Result<()> {
        let (result, read) = (self.pointer(result)?, self.read_query(value, args)?);
        self.store_leaves(result, &packed(value.types()), &read, NATURAL)
    }
}
