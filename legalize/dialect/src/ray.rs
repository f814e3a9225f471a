//! Ray tracing: the stages of a pipeline, and ray queries.

use crate::named_enum;
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F32, I8, I32, I64};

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
        /// A piece of a ray-tracing stage, between two calls. It runs as a bindless thread, and hands
        /// each lane's stack id on before it returns.
        Bindless = "bindless",
        /// Decides whether a candidate that is not opaque is hit. Its `return` accepts it.
        AnyHit = "rahit",
        /// Reports where a ray meets what a box holds.
        Intersection = "rint",
    }
}

named_enum! {
    /// What a bindless thread starts with, or any thread that has ray queries.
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
        /// The `i64` address of the globals of ray queries.
        QueryGlobals = "query_globals",
        /// The `i32` number of the synchronous stack of the thread's first lane.
        FirstSyncStack = "first_sync_stack",
    }
}

impl RayInput {
    /// Its type.
    pub fn ty(self) -> Type {
        if matches!(self, Self::StackId | Self::Subslice | Self::FirstSyncStack) {
            I32
        } else {
            I64
        }
    }

    pub(crate) fn exists_in(self, stage: Stage) -> bool {
        stage != Stage::Compute || matches!(self, Self::QueryGlobals | Self::FirstSyncStack)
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
        /// The stack on which the lane's ray queries are traced.
        Sync = "sync_stack_pointer",
    }
}

named_enum! {
    /// A built-in of a stage, or a fact about a query. In a stage, those about the ray and its hit
    /// last only until its first call.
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
        /// 0xfe on a front face, 0xff on a back face, or what an intersection stage has reported.
        HitKind = "hit_kind",
        /// The triangle's or box's number in its geometry.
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
        /// Eight dwords: the barycentrics, or what an intersection stage has reported.
        HitAttributes = "hit_attributes",
        /// Three corners of three floats, in the object's space.
        Vertices = "vertices",
        /// What the instance adds to the index of a hit record.
        InstanceHitOffset = "instance_hit_offset",
        /// How many instances the hit is within.
        Level = "level",
        /// An `i8`: there is a committed hit.
        IsHit = "is_hit",
        /// An `i8`: the hit is on a box.
        IsBox = "is_box",
        /// An `i8`: the hit is on a triangle's front, or on a box that is opaque.
        IsFront = "is_front",
        /// An `i8`: the query has no more candidates.
        IsDone = "is_done",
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
            HitAttributes => &[I32; 8],
            Vertices => &[F32; 9],
            Flags | CullMask | HitKind | PrimitiveIndex | GeometryIndex | InstanceIndex
            | InstanceCustomIndex | InstanceHitOffset | Level => &[I32],
            IsHit | IsBox | IsFront | IsDone => &[I8],
        }
    }

    /// Whether `stage` has it.
    pub fn exists_in(self, stage: Stage) -> bool {
        use RayValue::*;
        match (self, stage) {
            (_, Stage::Compute | Stage::Bindless) | (IsDone, _) => false,
            (Barycentrics | HitKind | HitAttributes | Vertices, Stage::Intersection) => false,
            (LaunchId | LaunchSize, _) => true,
            (_, Stage::ClosestHit | Stage::AnyHit | Stage::Intersection) => true,
            (IncomingPayload, _) => stage != Stage::RayGeneration,
            (WorldOrigin | WorldDirection | TMin | TMax | Flags | CullMask, Stage::Miss) => true,
            _ => false,
        }
    }

    /// Whether it is about a ray, and not a hit.
    pub fn is_of_ray(self) -> bool {
        use RayValue::*;
        matches!(self, WorldOrigin | WorldDirection | TMin | Flags | CullMask)
    }
}

/// A ray query is private memory, which only these operations read and write. The first operand of
/// each is its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QueryOp {
    /// `(query, structure, flags, cull mask, origin, t min, direction, t max, distance, levels)`.
    /// `distance` stands for the committed hit's until there is one. The constant `levels` gives
    /// the [size](Self::bytes) of the query.
    Start,
    /// `(query, structure, flags, cull mask, origin, t min, direction, t max)`: takes the candidate,
    /// a box, for an instance of another structure.
    Forward,
    /// `(query) -> i8`: goes on to the next candidate, and says whether there is one.
    Proceed,
    /// `(query)` or `(query, t, u, v)`: commits the candidate.
    Commit,
    /// `(query)`: leaves it with no more candidates.
    Terminate,
    /// `(query, i32) -> values`. The operand is a level if the value [is of a
    /// ray](RayValue::is_of_ray), and otherwise 0 for the committed hit or 1 for the candidate.
    Value(RayValue),
}

impl QueryOp {
    /// The most levels of hierarchy: the world, and instances within each other.
    pub const MAX_LEVELS: u32 = 8;

    /// The size of a query for so many levels.
    pub const fn bytes(levels: u32) -> u32 {
        16 + 64 + 96 * levels
    }

    fn fits(self, params: &[Type], results: &[Type]) -> bool {
        use RayValue::*;
        match (self, params, results) {
            (Self::Start, [I32, I64, I32, I32, ray @ .., F32, I32], [])
            | (Self::Forward, [I32, I64, I32, I32, ray @ ..], []) => ray == [F32; 8],
            (Self::Proceed, [I32], [I8])
            | (Self::Commit, [I32] | [I32, F32, F32, F32], [])
            | (Self::Terminate, [I32], []) => true,
            (
                Self::Value(LaunchId | LaunchSize | IncomingPayload | HitKind | HitAttributes),
                ..,
            ) => false,
            (Self::Value(value), [I32, I32], _) => results == value.types(),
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
    /// `(record index, payload)`, in a stage: runs a callable shader. An `i64` in place of the
    /// index is a record's address.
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
    /// An operation on a ray query.
    Query(QueryOp),
    /// `(i32)`: traces the ray on the sync stack with this level and control, and waits for that.
    TraceQuery,
    /// `(i32)`, in a bindless thread: as `Trace`, with this level and control.
    Resume,
    /// `(t, hit kind, up to eight dwords of attributes) -> i8`, in an intersection stage: offers a
    /// hit, and says whether it is accepted. If that ends the ray, it ends the stage.
    Report,
    /// `()`, just before a `return` of an any-hit stage: rejects the candidate.
    Ignore,
    /// `()`, likewise: accepts the candidate, and looks for no other.
    Terminate,
}

impl RayOp {
    const SPELLINGS: [(Self, &str); 17] = [
        (Self::TraceRay, "trace_ray"),
        (Self::ExecuteCallable, "execute_callable"),
        (Self::Signpost, "signpost"),
        (Self::PayloadPointer, "payload_pointer"),
        (Self::Trace, "trace"),
        (Self::Spawn, "spawn"),
        (Self::Release, "release"),
        (Self::Query(QueryOp::Start), "query_start"),
        (Self::Query(QueryOp::Forward), "query_forward"),
        (Self::Query(QueryOp::Proceed), "query_proceed"),
        (Self::Query(QueryOp::Commit), "query_commit"),
        (Self::Query(QueryOp::Terminate), "query_terminate"),
        (Self::TraceQuery, "trace_query"),
        (Self::Resume, "resume"),
        (Self::Report, "report"),
        (Self::Ignore, "ignore"),
        (Self::Terminate, "terminate"),
    ];
    const QUERY_PREFIX: &str = "query_";

    /// Whether the stage waits for another to run.
    pub fn is_call(self) -> bool {
        matches!(self, Self::TraceRay | Self::ExecuteCallable)
    }

    /// Its name, in two parts.
    pub(crate) fn name(self) -> [&'static str; 2] {
        let spelling = || Self::SPELLINGS.iter().find(|(op, _)| *op == self).map_or("", |it| it.1);
        match self {
            Self::Value(value) => ["", value.name()],
            Self::Query(QueryOp::Value(value)) => [Self::QUERY_PREFIX, value.name()],
            Self::Input(input) => ["", input.name()],
            Self::Pointer(pointer) => ["", pointer.name()],
            _ => ["", spelling()],
        }
    }

    pub(crate) fn from_name(text: &str) -> Option<Self> {
        let of_query = text.strip_prefix(Self::QUERY_PREFIX).and_then(RayValue::from_name);
        (RayValue::from_name(text).map(Self::Value))
            .or(of_query.map(|value| Self::Query(QueryOp::Value(value))))
            .or_else(|| RayInput::from_name(text).map(Self::Input))
            .or_else(|| StackPointer::from_name(text).map(Self::Pointer))
            .or_else(|| Some(Self::SPELLINGS.iter().find(|(_, name)| *name == text)?.0))
    }

    /// Whether `stage` has it.
    pub fn exists_in(self, stage: Stage) -> bool {
        use Stage::*;
        match self {
            Self::Value(value) => value.exists_in(stage),
            Self::Input(input) => input.exists_in(stage),
            Self::TraceRay | Self::ExecuteCallable => {
                matches!(stage, RayGeneration | Miss | ClosestHit | Callable)
            }
            Self::Trace | Self::Spawn | Self::Release | Self::Resume => stage == Bindless,
            Self::Query(_) | Self::TraceQuery | Self::Pointer(StackPointer::Sync) => true,
            Self::Report => stage == Intersection,
            Self::Ignore | Self::Terminate => stage == AnyHit,
            _ => stage != Compute,
        }
    }

    pub(crate) fn fits(self, params: &[Type], results: &[Type]) -> bool {
        match (self, params, results) {
            (Self::Value(value), [], _) => results == value.types(),
            (Self::Input(input), [], &[ty]) => ty == input.ty(),
            (Self::TraceRay, [I64, I32, I32, I32, I32, I32, ray @ .., I32 | I64], []) => {
                ray == [F32; 8]
            }
            (Self::Query(op), ..) => op.fits(params, results),
            (Self::Report, [F32, I32, attributes @ ..], [I8]) => [I32; 8].starts_with(attributes),
            (Self::ExecuteCallable, [I32 | I64, I32 | I64], [])
            | (Self::TraceQuery | Self::Resume, [I32], [])
            | (Self::Pointer(_), [], [I64])
            | (Self::Signpost, [I64, I32], [I64])
            | (Self::PayloadPointer, [I64, I64], [I64])
            | (Self::Spawn, [I64] | [I32, I32], [])
            | (Self::Trace | Self::Release | Self::Ignore | Self::Terminate, [], []) => true,
            _ => false,
        }
    }
}
