//! What the stages of a ray-tracing pipeline do that a compute kernel does not.

use crate::named_enum;
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F32, I32, I64};

named_enum! {
    /// What starts a kernel, and what its `return` means.
    #[derive(Default)]
    #[non_exhaustive]
    Stage {
        /// A dispatch of work-groups.
        #[default]
        Compute = "compute",
        /// The root of a ray-tracing pipeline.
        RayGeneration = "rgen",
        /// Runs for a ray that hits nothing.
        Miss = "rmiss",
        /// Runs for the nearest triangle that a ray hits.
        ClosestHit = "rchit",
        /// Runs when another stage calls it.
        Callable = "rcall",
        /// A piece of one of those four, between two calls. It runs as a bindless thread, and hands
        /// each lane's stack id on before it returns.
        Bindless = "bindless",
    }
}

named_enum! {
    /// What a bindless thread starts with.
    #[non_exhaustive]
    RayInput {
        /// The `i32` number of the lane's stack within its dual subslice.
        StackId = "stack_id",
        /// The `i32` number of the dual subslice that runs the thread.
        Subslice = "subslice",
        /// The `i64` address of the dispatch's globals.
        GlobalPointer = "global_pointer",
        /// The `i64` address of the shader record's data.
        LocalPointer = "local_pointer",
    }
}

impl RayInput {
    /// Its type.
    pub fn ty(self) -> Type {
        if matches!(self, Self::StackId | Self::Subslice) { I32 } else { I64 }
    }
}

named_enum! {
    /// The address of one of a ray's stacks.
    #[non_exhaustive]
    StackPointer {
        /// The hardware's stack, with the ray and its hit.
        Async = "async_stack_pointer",
        /// The frame's offset and the launch id.
        HotZone = "hot_zone_pointer",
        /// The start of the stack of frames.
        Software = "software_stack_pointer",
    }
}

named_enum! {
    /// A built-in of a stage. Those about the ray and its hit last only until the stage's first call.
    #[non_exhaustive]
    RayValue {
        /// Three integers.
        LaunchId = "launch_id",
        /// Three integers.
        LaunchSize = "launch_size",
        /// The address of the caller's payload, in the software stack.
        IncomingPayload = "incoming_payload",
        /// Three floats.
        WorldOrigin = "world_origin",
        /// Three floats.
        WorldDirection = "world_direction",
        /// Three floats.
        ObjectOrigin = "object_origin",
        /// Three floats.
        ObjectDirection = "object_direction",
        /// A float.
        TMin = "t_min",
        /// A float: the hit's distance, or after a miss the ray's limit.
        TMax = "t_max",
        /// The flags that the ray was traced with.
        Flags = "flags",
        /// The mask that the ray was traced with.
        CullMask = "cull_mask",
        /// Two floats.
        Barycentrics = "barycentrics",
        /// 0xfe on a front face, and 0xff on a back face.
        HitKind = "hit_kind",
        /// The triangle's number in its geometry.
        PrimitiveIndex = "primitive_index",
        /// The geometry's number in its instance.
        GeometryIndex = "geometry_index",
        /// The instance's number.
        InstanceIndex = "instance_index",
        /// The number that the application gave the instance.
        InstanceCustomIndex = "instance_custom_index",
        /// Four columns of three floats.
        ObjectToWorld = "object_to_world",
        /// Four columns of three floats.
        WorldToObject = "world_to_object",
    }
}

impl RayValue {
    /// The types of its components.
    pub fn types(self) -> &'static [Type] {
        use RayValue::*;
        match self {
            LaunchId | LaunchSize => &[I32; 3],
            IncomingPayload => &[I64],
            WorldOrigin | WorldDirection | ObjectOrigin | ObjectDirection => &[F32; 3],
            TMin | TMax => &[F32],
            Barycentrics => &[F32; 2],
            ObjectToWorld | WorldToObject => &[F32; 12],
            Flags | CullMask | HitKind | PrimitiveIndex | GeometryIndex | InstanceIndex
            | InstanceCustomIndex => &[I32],
        }
    }

    /// Whether `stage` has it.
    pub fn exists_in(self, stage: Stage) -> bool {
        use RayValue::*;
        match (self, stage) {
            (_, Stage::Compute | Stage::Bindless) => false,
            (LaunchId | LaunchSize, _) | (_, Stage::ClosestHit) => true,
            (IncomingPayload, _) => stage != Stage::RayGeneration,
            (WorldOrigin | WorldDirection | TMin | TMax | Flags | CullMask, Stage::Miss) => true,
            _ => false,
        }
    }
}

/// A ray-tracing intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RayOp {
    /// `() -> values`, in a stage.
    Value(RayValue),
    /// `(structure, flags, cull mask, record offset, record stride, miss index, origin, t min,
    /// direction, t max, payload)`, in a stage: traces a ray, and goes on when its shader has run.
    /// The payload is a private address, or the incoming payload's.
    TraceRay,
    /// `(record index, payload)`, in a stage: runs a callable shader.
    ExecuteCallable,
    /// `() -> value`.
    Input(RayInput),
    /// `() -> i64`.
    Pointer(StackPointer),
    /// `(frame, i32) -> frame`: marks a continuation's frame, with its payload's offset in it.
    Signpost,
    /// `(pointer, frame) -> pointer`: marks the pointer to a payload.
    PayloadPointer,
    /// `()`, in a bindless thread: hands the ray on the async stack to the traversal unit.
    Trace,
    /// `(i64)`, in a bindless thread: hands the stack to the shader whose record is at an address.
    Spawn,
    /// `()`, in a bindless thread: frees the stack id.
    Release,
}

impl RayOp {
    const SPELLINGS: [(Self, &str); 7] = [
        (Self::TraceRay, "trace_ray"),
        (Self::ExecuteCallable, "execute_callable"),
        (Self::Signpost, "signpost"),
        (Self::PayloadPointer, "payload_pointer"),
        (Self::Trace, "trace"),
        (Self::Spawn, "spawn"),
        (Self::Release, "release"),
    ];

    /// Whether the stage waits for another to run.
    pub fn is_call(self) -> bool {
        matches!(self, Self::TraceRay | Self::ExecuteCallable)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Value(value) => value.name(),
            Self::Input(input) => input.name(),
            Self::Pointer(pointer) => pointer.name(),
            _ => Self::SPELLINGS.iter().find(|(op, _)| *op == self).map_or("", |(_, name)| name),
        }
    }

    pub(crate) fn from_name(text: &str) -> Option<Self> {
        (RayValue::from_name(text).map(Self::Value))
            .or_else(|| RayInput::from_name(text).map(Self::Input))
            .or_else(|| StackPointer::from_name(text).map(Self::Pointer))
            .or_else(|| Some(Self::SPELLINGS.iter().find(|(_, name)| *name == text)?.0))
    }

    pub(crate) fn exists_in(self, stage: Stage) -> bool {
        match self {
            Self::Value(value) => value.exists_in(stage),
            Self::TraceRay | Self::ExecuteCallable => {
                !matches!(stage, Stage::Compute | Stage::Bindless)
            }
            Self::Trace | Self::Spawn | Self::Release => stage == Stage::Bindless,
            _ => stage != Stage::Compute,
        }
    }

    pub(crate) fn fits(self, params: &[Type], results: &[Type]) -> bool {
        match (self, params, results) {
            (Self::Value(value), [], _) => results == value.types(),
            (Self::Input(input), [], &[ty]) => ty == input.ty(),
            (Self::TraceRay, [I64, I32, I32, I32, I32, I32, ray @ .., I32 | I64], []) => {
                ray == [F32; 8]
            }
            (Self::ExecuteCallable, [I32, I32 | I64], [])
            | (Self::Pointer(_), [], [I64])
            | (Self::Signpost, [I64, I32], [I64])
            | (Self::PayloadPointer, [I64, I64], [I64])
            | (Self::Spawn, [I64] | [I32, I32], [])
            | (Self::Trace | Self::Release, [], []) => true,
            _ => false,
        }
    }
}
