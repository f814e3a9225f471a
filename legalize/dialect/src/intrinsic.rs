//! The operations that CLIF lacks.

use crate::named_enum;
use crate::{
    Access, AtomicOp, Binding, CallOp, Fence, MatrixOp, ParamIndex, RayOp, RoutineName, Sample,
    SamplerMessage, Space, TexelOp, VmeQuery,
};
use cranelift_codegen::ir::Type;

/// An operation spelled as a call. Its types are those of the call's signature.
///
/// Booleans are `i8` values of 0 or 1, as `icmp` makes them. An access may take a 64-bit address as
/// its low and high `i32` halves, and an atomic its 64-bit operands and result likewise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Intrinsic {
    /// `(address) -> values`: consecutive scalars of one type.
    Load(Access),
    /// `(address, values)`: consecutive scalars of one type.
    Store(Access),
    /// `(address, operands) -> old value`, on 16, 32 or 64 bits.
    Atomic(AtomicOp, Space),
    /// `() -> i32`: the size in bytes of a bound buffer.
    BufferSize(Binding),
    /// `()`: waits for the whole work-group. It orders no memory: put a fence before it.
    Barrier,
    /// `()`.
    Fence(Fence),
    /// `(pointer) -> i64`: a private, local or global pointer as a generic one. Null stays null.
    ToGeneric(Space),
    /// `(i64) -> pointer`: the reverse, for a pointer that is null or in that space.
    FromGeneric(Space),
    /// `(i64) -> i8`: whether a generic pointer is in that space. Null counts as global.
    GenericIs(Space),
    /// `(floats) -> float`.
    Math(MathOp),
    /// An exchange between the active lanes of a thread.
    Subgroup(SubgroupOp),
    /// `(scalars) -> scalars`: a pure routine of the [`Library`](crate::Library).
    Routine(RoutineName),
    /// A function that OpenCL kernels import from Intel's compiler.
    Extension(Extension),
    /// A filtered read of an image that nothing writes.
    Sample(Sample),
    /// The same, as the hardware takes it.
    Message(SamplerMessage),
    /// An access to a texel of an image that the kernel may write.
    Texel(TexelOp, ParamIndex),
    /// Something that only a ray-tracing stage does.
    Ray(RayOp),
    /// `() -> i32, i32`: the low and high halves of a count of cycles.
    Clock,
    /// `()`: how to unroll the loop whose header holds it.
    Unroll(UnrollHint),
    /// `(i32, i32) -> i32`: the sum of the products of their four bytes.
    DotBytes(ByteSigns),
    /// `(address) -> values`: the lanes' first values lie side by side, and then their second.
    /// Every lane of a whole subgroup must run it, with the same address.
    BlockLoad(Access),
    /// `(address, values)`: likewise.
    BlockStore(Access),
    /// The hardware's own arithmetic on 64-bit values, each of which is its low and its high `i32`.
    Wide(WideOp),
    /// Something that a subgroup does to a matrix.
    Matrix(MatrixOp),
    /// One side of a call of a subroutine.
    Subroutine(CallOp),
}

named_enum! {
    /// An operation of [`Intrinsic::Wide`]. But for the shifts they are on `f64`. It rounds to the nearest, and conversions to integers
    /// truncate and saturate.
    #[non_exhaustive]
    WideOp {
        /// `a + b`.
        Add = "fadd",
        /// `a * b`.
        Mul = "fmul",
        /// `a * b + c`.
        Fma = "fma",
        /// `a == b`.
        Equal = "eq",
        /// `a < b`.
        Less = "lt",
        /// `a <= b`.
        LessOrEqual = "le",
        /// Of an `f32`.
        Promote = "promote",
        /// To an `f32`.
        Demote = "demote",
        /// Of a signed `i32`.
        FromSigned = "sfrom",
        /// Of an unsigned `i32`.
        FromUnsigned = "ufrom",
        /// To a signed `i32`.
        ToSigned = "sto",
        /// To an unsigned `i32`.
        ToUnsigned = "uto",
        /// An integer, by an `i32` modulo 64.
        ShiftLeft = "ishl",
        /// Likewise.
        ShiftRight = "ushr",
        /// Likewise.
        ShiftRightSigned = "sshr",
    }
}

impl WideOp {
    /// The types of its arguments, and of its results.
    pub fn signature(self) -> (&'static [Type], &'static [Type]) {
        use cranelift_codegen::ir::types::{F32, I8, I32};
        match self {
            Self::Add | Self::Mul => (&[I32; 4], &[I32; 2]),
            Self::Fma => (&[I32; 6], &[I32; 2]),
            Self::Equal | Self::Less | Self::LessOrEqual => (&[I32; 4], &[I8]),
            Self::ShiftLeft | Self::ShiftRight | Self::ShiftRightSigned => (&[I32; 3], &[I32; 2]),
            Self::Promote => (&[F32], &[I32; 2]),
            Self::Demote => (&[I32; 2], &[F32]),
            Self::FromSigned | Self::FromUnsigned => (&[I32], &[I32; 2]),
            Self::ToSigned | Self::ToUnsigned => (&[I32; 2], &[I32]),
        }
    }
}

named_enum! {
    /// How [`Intrinsic::DotBytes`] reads the bytes of its arguments.
    #[non_exhaustive]
    ByteSigns {
        /// Both are signed.
        Signed = "signed",
        /// Only the first is.
        Mixed = "mixed",
        /// Neither is.
        Unsigned = "unsigned",
    }
}

impl ByteSigns {
    /// Whether each argument's bytes are signed.
    pub fn each(self) -> [bool; 2] {
        [self != Self::Unsigned, self == Self::Signed]
    }
}

/// What the source asks of a loop. It never changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum UnrollHint {
    /// A copy of the body for each trip.
    Whole,
    /// So many copies of the body. One leaves the loop as it is.
    By(u16),
}

/// What an optimiser must respect about an intrinsic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// The results depend only on the arguments.
    Pure,
    /// The results also depend on where it runs, as on which lanes are active: it may be removed
    /// but not moved.
    Convergent,
    /// It reads the space.
    Reads(Space),
    /// It writes the space.
    Writes(Space),
    /// It stays, in order with every access to memory that other work-items can reach.
    Ordered,
    /// It does nothing, and stays in its block.
    Marker,
}

impl Intrinsic {
    /// What an optimiser must respect.
    pub fn effect(self) -> Effect {
        match self {
            Self::Load(access) | Self::Store(access) if access.volatile => Effect::Ordered,
            Self::BlockLoad(access) | Self::BlockStore(access) if access.volatile => {
                Effect::Ordered
            }
            Self::Load(access) | Self::BlockLoad(access) => Effect::Reads(access.space),
            Self::Store(access) | Self::BlockStore(access) => Effect::Writes(access.space),
            Self::Atomic(..) | Self::Barrier | Self::Fence(_) | Self::Texel(..) => Effect::Ordered,
            Self::Subgroup(_) | Self::Ray(RayOp::Value(_)) => Effect::Convergent,
            Self::Ray(
                RayOp::Input(_) | RayOp::Pointer(_) | RayOp::Signpost | RayOp::PayloadPointer,
            ) => Effect::Pure,
            Self::Ray(_) | Self::Clock | Self::Subroutine(_) => Effect::Ordered,
            Self::Unroll(_) => Effect::Marker,
            Self::Matrix(op) => op.effect(),
            Self::BufferSize(_)
            | Self::ToGeneric(_)
            | Self::FromGeneric(_)
            | Self::GenericIs(_)
            | Self::Math(_)
            | Self::DotBytes(_)
            | Self::Wide(_)
            | Self::Routine(_)
            | Self::Sample(_)
            | Self::Message(_)
            | Self::Extension(_) => Effect::Pure,
        }
    }

    /// The space that a load, store or atomic goes to.
    pub fn space(self) -> Option<Space> {
        match self {
            Self::Load(access) | Self::Store(access) => Some(access.space),
            Self::BlockLoad(access) | Self::BlockStore(access) => Some(access.space),
            Self::Atomic(_, space) => Some(space),
            Self::Matrix(mut op) => Some(op.transfer_mut()?.access.space),
            _ => None,
        }
    }

    /// The image that it reaches.
    pub fn image(self) -> Option<ParamIndex> {
        match self {
            Self::Sample(Sample { texture, .. })
            | Self::Message(SamplerMessage { texture, .. }) => Some(texture.image),
            Self::Texel(_, image) => Some(image),
            _ => None,
        }
    }

    /// The buffer that it reaches.
    pub fn binding(self) -> Option<Binding> {
        match self {
            Self::BufferSize(binding) => Some(binding),
            _ => self.space()?.binding(),
        }
    }

    /// The same load, store or atomic in another space.
    #[must_use]
    pub fn with_space(self, space: Space) -> Self {
        match self {
            Self::Load(access) => Self::Load(access.with_space(space)),
            Self::Store(access) => Self::Store(access.with_space(space)),
            Self::BlockLoad(access) => Self::BlockLoad(access.with_space(space)),
            Self::BlockStore(access) => Self::BlockStore(access.with_space(space)),
            Self::Atomic(op, _) => Self::Atomic(op, space),
            Self::Matrix(mut op) => {
                op.transfer_mut().into_iter().for_each(|transfer| transfer.access.space = space);
                Self::Matrix(op)
            }
            other => other,
        }
    }
}

named_enum! {
    /// Float operations as the hardware does them. `Min` and `Max` are exact and take any float
    /// type. The rest are the maths unit's approximations, on `f16` or `f32`.
    #[non_exhaustive]
    MathOp {
        /// `1 / x`.
        Rcp = "rcp",
        /// `1 / sqrt(x)`.
        Rsqrt = "rsqrt",
        /// The square root.
        Sqrt = "sqrt",
        /// `2^x`.
        Exp2 = "exp2",
        /// The logarithm to base 2.
        Log2 = "log2",
        /// The sine, of radians.
        Sin = "sin",
        /// The cosine, of radians.
        Cos = "cos",
        /// The smaller of two; a NaN loses to a number.
        Min = "min",
        /// The larger of two; a NaN loses to a number.
        Max = "max",
    }
}

impl MathOp {
    /// How many arguments it takes.
    pub fn operands(self) -> usize {
        if matches!(self, Self::Min | Self::Max) { 2 } else { 1 }
    }
}

/// An exchange between the active lanes of a thread, on any scalar type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SubgroupOp {
    /// `(i8) -> i32`: a bit for each active lane whose argument is not zero.
    Ballot,
    /// `(value, i32) -> value`: the value of the lane that the second argument names, modulo the
    /// subgroup size. An inactive lane gives some value.
    Shuffle,
    /// `(value) -> value`: the value of the first active lane.
    BroadcastFirst,
    /// `(value) -> value`: all the active lanes combined.
    Reduce(GroupOp),
    /// `(value) -> value`: the active lanes combined within each aligned run of so many lanes, a
    /// power of two.
    ClusteredReduce(GroupOp, u8),
    /// `(value) -> value`: the active lanes up to and including this one combined.
    InclusiveScan(GroupOp),
    /// `(value) -> value`: the active lanes before this one combined.
    ExclusiveScan(GroupOp),
}

impl SubgroupOp {
    /// How lanes are combined, for a reduction or a scan.
    pub fn group_op(self) -> Option<GroupOp> {
        match self {
            Self::Ballot | Self::Shuffle | Self::BroadcastFirst => None,
            Self::Reduce(op)
            | Self::ClusteredReduce(op, _)
            | Self::InclusiveScan(op)
            | Self::ExclusiveScan(op) => Some(op),
        }
    }
}

named_enum! {
    /// How a reduction or scan combines lanes.
    GroupOp {
        /// Wrapping sum.
        Add = "add",
        /// Wrapping product.
        Mul = "mul",
        /// Bitwise and.
        And = "and",
        /// Bitwise or.
        Or = "or",
        /// Bitwise exclusive or.
        Xor = "xor",
        /// Signed minimum.
        SMin = "smin",
        /// Signed maximum.
        SMax = "smax",
        /// Unsigned minimum.
        UMin = "umin",
        /// Unsigned maximum.
        UMax = "umax",
        /// Float sum, in any order.
        FAdd = "fadd",
        /// Float product, in any order.
        FMul = "fmul",
        /// Float minimum; a NaN loses to a number.
        FMin = "fmin",
        /// Float maximum; a NaN loses to a number.
        FMax = "fmax",
    }
}

impl GroupOp {
    /// The bits of the `ty` that an exclusive scan gives its first lane.
    pub fn identity(self, ty: Type) -> u64 {
        let sign = 1 << (ty.bits() - 1);
        let (one, infinity) = match ty.bits() {
            16 => (0x3c00, 0x7c00),
            32 => (1f32.to_bits().into(), f32::INFINITY.to_bits().into()),
            _ => (1f64.to_bits(), f64::INFINITY.to_bits()),
        };
        match self {
            Self::Add | Self::Or | Self::Xor | Self::UMax | Self::FAdd => 0,
            Self::Mul => 1,
            Self::And | Self::UMin => sign | (sign - 1),
            Self::SMin => sign - 1,
            Self::SMax => sign,
            Self::FMul => one,
            Self::FMin => infinity,
            Self::FMax => sign | infinity,
        }
    }

    /// Whether it works on floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FMul | Self::FMin | Self::FMax)
    }
}

/// Intel's motion-estimation built-ins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Extension {
    /// `() -> i32`.
    Query(VmeQuery),
    /// `(integers) -> handle`. The handle is an integer that may only pass through block
    /// parameters and `select` on its way to `Unwrap`.
    Wrap,
    /// `(handle) -> integers`.
    Unwrap,
}

impl Extension {
    /// The built-in that an imported function's name stands for.
    pub fn from_import(name: &str) -> Option<Self> {
        let name = name.strip_prefix("__builtin_IB_")?;
        if name.starts_with("vme_helper_get_as") {
            Some(Self::Wrap)
        } else if name.starts_with("vme_helper_get_handle") {
            Some(Self::Unwrap)
        } else {
            VmeQuery::from_name(name).map(Self::Query)
        }
    }
}
