//! What a kernel takes from its caller and from the hardware.

use crate::Space;
use crate::named_enum;
use crate::{Image, ImageQuery, RayInput, Section, Stage};
use cranelift_codegen::ir::{Type, types};

/// The position of a parameter among a kernel's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ParamIndex(pub u16);

impl ParamIndex {
    /// The position, for indexing.
    pub fn index(self) -> usize {
        usize::from(self.0)
    }
}

/// A kernel's parameters and launch requirements.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Interface {
    /// One for each argument that the caller sets.
    pub params: Vec<Param>,
    /// What each parameter of the function's entry block holds.
    pub inputs: Vec<Input>,
    /// The work-group size, if the kernel fixes it.
    pub local_size: Option<[u32; 3]>,
    /// The subgroup size, if the kernel fixes it.
    pub subgroup_size: Option<u32>,
    /// The kernel's own local memory, which starts at offset 0. Local arguments follow it.
    pub local_bytes: u32,
    /// Whether a multiply and an add may be fused.
    pub contract: bool,
    /// Whether float sums and products may be regrouped, with no care for the sign of a zero.
    pub reassociate: bool,
    /// Whether it has been optimised for resources that share no memory.
    pub counts_on_distinct: bool,
    /// Whether the last work-group on each axis may be smaller than the others.
    pub partial_groups: bool,
    /// The work-group size that the source expects, which the driver reports and nothing needs.
    pub size_hint: Option<[u32; 3]>,
    /// Likewise the type that the source mostly computes in, such as `float4`.
    pub type_hint: Option<String>,
    /// What starts it.
    pub stage: Stage,
    /// For a ray-tracing shader, a hash of its source.
    pub source_hash: Option<u64>,
    /// For a bindless thread, the most bytes of software stack that its shader's frame takes.
    pub frame_bytes: u32,
}

impl Interface {
    /// Whether `space` is a shader's bound buffer, outside which an access is harmless.
    pub fn is_bounded(&self, space: Space) -> bool {
        let is_pointer = |param| {
            matches!(
                self.param(param).map(|param| param.kind),
                Some(ParamKind::Global | ParamKind::Constant)
            )
        };
        space.binding().is_some_and(|binding| !binding.params().all(is_pointer))
    }

    /// Whether the driver may hand out local ids in tiles, as it does if there are only images.
    pub fn may_be_tiled(&self) -> bool {
        use ParamKind::*;
        let kinds = || self.params.iter().map(|param| param.kind);
        kinds().any(|kind| matches!(kind, Image(_)))
            && !kinds().any(|kind| matches!(kind, Global | Constant | Storage(_) | Uniform(_)))
    }

    /// The parameter at `index`.
    pub fn param(&self, index: ParamIndex) -> Option<&Param> {
        self.params.get(index.index())
    }

    /// The parameter at `index`, if it is an image.
    pub fn image(&self, index: ParamIndex) -> Option<Image> {
        if let ParamKind::Image(image) = self.param(index)?.kind { Some(image) } else { None }
    }
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// How it is passed.
    pub kind: ParamKind,
    /// Its name in the source, or empty.
    pub name: String,
    /// Its type in the source, or empty.
    pub type_name: String,
    /// What the source says of a pointer.
    pub qualifiers: Qualifiers,
    /// The set and binding of a shader's sampler or acceleration structure. Other resources have
    /// theirs in `kind`.
    pub handle_binding: Option<(u32, u32)>,
}

/// The qualifiers of a pointer parameter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Qualifiers {
    /// It points to `const`.
    pub constant: bool,
    /// What is reached through it, and written, is reached through no other parameter.
    pub restrict: bool,
    /// It points to `volatile`.
    pub volatile: bool,
}

impl Qualifiers {
    /// Those that are set, as C spells them.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all =
            [(self.constant, "const"), (self.restrict, "restrict"), (self.volatile, "volatile")];
        all.into_iter().filter_map(|(is_set, name)| is_set.then_some(name))
    }
}

impl Param {
    /// A parameter with no name.
    pub fn new(kind: ParamKind) -> Self {
        Self {
            kind,
            name: String::new(),
            type_name: String::new(),
            qualifiers: Qualifiers::default(),
            handle_binding: None,
        }
    }

    /// The set and binding of a shader's resource.
    pub fn binding(&self) -> Option<(u32, u32)> {
        let resource = match self.kind {
            ParamKind::Storage(resource) | ParamKind::Uniform(resource) => resource,
            // An OpenCL image has no binding, and its type does not name its channels.
            ParamKind::Image(image) if self.type_name.ends_with('>') => image.resource,
            _ => return self.handle_binding,
        };
        Some((resource.set, resource.binding))
    }

    /// The same parameter with its source name and type, for messages and reflection.
    #[must_use]
    pub fn named(self, name: impl Into<String>, type_name: impl Into<String>) -> Self {
        Self { name: name.into(), type_name: type_name.into(), ..self }
    }
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// Bytes: a scalar, a vector, a structure or push constants.
    Value {
        /// Its size in bytes, padding included.
        size: u32,
    },
    /// An `i64` pointer to global memory.
    Global,
    /// An `i64` pointer to constant memory.
    Constant,
    /// The `i32` offset of local memory that the caller sizes.
    Local {
        /// The alignment of what it points to.
        align: u32,
    },
    /// A storage buffer, reached through [`Space::Storage`](crate::Space::Storage).
    Storage(Resource),
    /// A uniform buffer, reached through [`Space::Uniform`](crate::Space::Uniform).
    Uniform(Resource),
    /// A sampler. The first one is the accelerator if the kernel makes a [`VmeQuery`].
    Sampler,
    /// An image.
    Image(Image),
}

/// A bound resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// The descriptor set.
    pub set: u32,
    /// The binding within the set.
    pub binding: u32,
    /// The kernel never writes it.
    pub read_only: bool,
    /// It may be the same memory as another resource.
    pub aliased: bool,
}

impl Resource {
    /// A writable resource that shares its memory with no other.
    pub fn new(set: u32, binding: u32) -> Self {
        Self { set, binding, ..Self::default() }
    }
}

/// What a parameter of the entry block holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Input {
    /// A pointer argument, or the scalar at `offset` bytes into a value argument. The offset is a
    /// multiple of the scalar's size, or of 4.
    Argument {
        /// The argument.
        param: ParamIndex,
        /// 0 for a pointer.
        offset: u32,
    },
    /// An `i32` that describes the dispatch.
    Builtin(Builtin),
    /// The `i64` address of the program's data.
    Data(Section),
    /// The `i64` address of the driver's `printf` buffer.
    PrintfBuffer,
    /// An `i32` setting of the accelerator argument.
    Vme(VmeQuery),
    /// An `i32` fact about an image or a sampler.
    Image(ParamIndex, ImageQuery),
    /// The `i32` distance of a pointer argument from the start of its surface, which is less than 4.
    BufferOffset(ParamIndex),
    /// Part of a bindless thread's payload.
    Ray(RayInput),
    /// The `i64` address of the driver's buffer for failed assertions.
    AssertBuffer,
}

impl Input {
    /// Its type, unless the kernel chooses it.
    pub fn fixed_type(self) -> Option<Type> {
        match self {
            Self::Argument { .. } => None,
            Self::Builtin(_) | Self::Vme(_) | Self::Image(..) | Self::BufferOffset(_) => {
                Some(types::I32)
            }
            Self::Data(_) | Self::PrintfBuffer | Self::AssertBuffer => Some(types::I64),
            Self::Ray(input) => Some(input.ty()),
        }
    }
}

named_enum! {
    /// A dimension of the grid.
    Axis {
        /// The first, which varies fastest.
        X = "x",
        /// The second.
        Y = "y",
        /// The third.
        Z = "z",
    }
}

/// A work-item's place in the dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Builtin {
    /// `GroupId * EnqueuedLocalSize + LocalId + GlobalOffset`.
    GlobalId(Axis),
    /// The position within the work-group.
    LocalId(Axis),
    /// The work-group's position.
    GroupId(Axis),
    /// Work-items in a group.
    LocalSize(Axis),
    /// Work-items in the dispatch.
    GlobalSize(Axis),
    /// The first work-item's global id.
    GlobalOffset(Axis),
    /// Groups in the dispatch.
    GroupCount(Axis),
    /// How many dimensions the caller gave.
    Dimensions,
    /// Lanes in a hardware thread.
    SubgroupSize,
    /// The thread's number in its group. In a kernel that reads it, consecutive work-items fill one
    /// thread after another.
    SubgroupId,
    /// The work-item's lane.
    SubgroupLane,
    /// Work-items in a whole group, which is `LocalSize` unless the kernel has partial groups.
    EnqueuedLocalSize(Axis),
}

named_enum! {
    /// A setting of a motion-estimation accelerator.
    #[non_exhaustive]
    VmeQuery {
        /// The macro-block size.
        BlockType = "vme_mb_block_type",
        /// The precision of the search.
        SubpixelMode = "vme_subpixel_mode",
        /// The distortion measure.
        SadAdjustMode = "vme_sad_adjust_mode",
        /// The search radius.
        SearchPathType = "vme_search_path_type",
    }
}
