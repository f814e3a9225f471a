//! Address spaces, and what an access to one of them carries.

use crate::ParamIndex;
use crate::named_enum;
use cranelift_codegen::ir::{Type, types};

/// The most values that one load or store moves.
pub const MAX_COMPONENTS: usize = 32;

/// The null pointer of the private and local spaces, where offset 0 is a real address.
pub const NULL_OFFSET: u32 = u32::MAX;

/// The upper half of a generic pointer to private or local memory, whose lower half is the offset.
/// The top bits of a global address are all equal, so it has neither.
pub fn generic_tag(space: Space) -> Option<u32> {
    match space {
        Space::Private => Some(0x2000_0000),
        Space::Local => Some(0x4000_0000),
        _ => None,
    }
}

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Space {
    /// The work-item's own stack slots. Addresses come from `stack_addr.i32`.
    Private,
    /// The work-group's shared memory.
    Local,
    /// Device memory.
    Global,
    /// Device memory that nothing writes while the kernel runs.
    Constant,
    /// Private, local or global memory, told apart by a tag in the pointer.
    Generic,
    /// An offset into a bound storage buffer. Out of range, loads give 0 and stores do nothing.
    Storage(Binding),
    /// An offset into a bound uniform (constant) buffer, bounded like a storage buffer.
    Uniform(Binding),
    /// Ray-tracing stack memory, to which only the compiler forms pointers.
    Stack(StackSpace),
}

impl Space {
    /// The type of an address in this space.
    pub fn address_type(self) -> Type {
        match self {
            Self::Private | Self::Local | Self::Storage(_) | Self::Uniform(_) => types::I32,
            Self::Global | Self::Constant | Self::Generic | Self::Stack(_) => types::I64,
        }
    }

    /// The resource behind a stateful space.
    pub fn binding(self) -> Option<Binding> {
        match self {
            Self::Storage(binding) | Self::Uniform(binding) => Some(binding),
            _ => None,
        }
    }

    /// Whether an access takes an array element's number after its other arguments.
    pub fn is_indexed(self) -> bool {
        matches!(self.binding(), Some(Binding::Indexed { .. }))
    }
}

/// Which buffer parameter a stateful access goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Binding {
    /// One parameter. A pointer parameter has a surface too.
    Direct(ParamIndex),
    /// One of consecutive parameters, picked by an extra, last, `i32` argument.
    /// A number past the end picks the last, as does that of a parameter of another kind.
    Indexed {
        /// The first element.
        first: ParamIndex,
        /// How many there are.
        count: u16,
    },
}

impl Binding {
    /// The parameters that an access may reach.
    pub fn params(self) -> impl Iterator<Item = ParamIndex> + Clone {
        let (first, count) = match self {
            Self::Direct(param) => (param, 1),
            Self::Indexed { first, count } => (first, count),
        };
        (0..count).map(move |element| ParamIndex(first.0.saturating_add(element)))
    }
}

named_enum! {
    /// The regions of ray-tracing memory.
    #[non_exhaustive]
    StackSpace {
        /// The hardware stack of a traced ray.
        Async = "asyncstack",
        /// The hardware stack of a ray query.
        Sync = "syncstack",
        /// The few words that every continuation reads first.
        HotZone = "hotzone",
        /// Values saved across a continuation.
        Software = "swstack",
    }
}

/// Everything about a load or store but its width, which is in the call's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// Where the address points.
    pub space: Space,
    align_log2: u8,
    /// Volatile, coherent or atomic: never merged, moved or removed, and not served by a cache
    /// that other work-groups cannot see.
    pub volatile: bool,
    /// What the source promises of other accesses.
    pub scopes: AliasScopes,
}

/// Sets of a kernel's alias scopes, one bit each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AliasScopes {
    /// The scopes that the access is in.
    pub within: u16,
    /// The scopes with whose accesses it shares no byte.
    pub apart: u16,
}

impl Access {
    /// No message gains from more alignment than this.
    const MAX_ALIGN_LOG2: u32 = 7;

    /// An ordinary access whose address is a multiple of `align` bytes.
    pub fn new(space: Space, align: u32) -> Self {
        let align_log2 = align.max(1).trailing_zeros().min(Self::MAX_ALIGN_LOG2) as u8;
        Self { space, align_log2, volatile: false, scopes: AliasScopes::default() }
    }

    /// The same access, volatile or not.
    #[must_use]
    pub fn with_volatile(self, volatile: bool) -> Self {
        Self { volatile, ..self }
    }

    /// The same access in other alias scopes.
    #[must_use]
    pub fn with_scopes(self, scopes: AliasScopes) -> Self {
        Self { scopes, ..self }
    }

    /// The same access in another space.
    #[must_use]
    pub fn with_space(self, space: Space) -> Self {
        Self { space, ..self }
    }

    /// The access to the part that starts `offset` bytes further on.
    #[must_use]
    pub fn at_offset(self, offset: u32) -> Self {
        Self { align_log2: self.align_log2.min(offset.trailing_zeros() as u8), ..self }
    }

    /// A power of two that divides the address.
    pub fn align(self) -> u32 {
        1 << self.align_log2
    }
}

named_enum! {
    /// An atomic update. All are relaxed: a [`Fence`] orders them.
    AtomicOp {
        /// Wrapping sum.
        Add = "add",
        /// Wrapping difference.
        Sub = "sub",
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
        /// Stores the operand.
        Exchange = "xchg",
        /// Takes the expected value and its replacement, both integers.
        CompareExchange = "cmpxchg",
        /// Float sum.
        FAdd = "fadd",
        /// Float minimum; a NaN loses to a number.
        FMin = "fmin",
        /// Float maximum; a NaN loses to a number.
        FMax = "fmax",
    }
}

impl AtomicOp {
    /// How many values follow the address.
    pub fn operands(self) -> usize {
        if self == Self::CompareExchange { 2 } else { 1 }
    }

    /// Whether it works on floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FMin | Self::FMax)
    }
}

named_enum! {
    /// Who must see the accesses that a fence orders.
    #[non_exhaustive]
    Scope {
        /// The work-items of one group.
        Workgroup = "workgroup",
        /// The whole dispatch.
        Device = "device",
    }
}

/// Orders the work-item's earlier accesses before its later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fence {
    /// Local memory.
    Local,
    /// Global memory and storage buffers.
    Global(Scope),
    /// Images.
    Image(Scope),
    /// Local and global memory, for the lanes of one subgroup. A thread's messages stay in order,
    /// so this binds only the compiler.
    Subgroup,
}
