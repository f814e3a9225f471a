//! How intrinsics and inputs are spelled in CLIF text, where a name has only letters, digits and
//! underscores.

use crate::{
    Access, AliasScopes, AtomicOp, Axis, Binding, Builtin, ByteSigns, CallOp, Error, Extension,
    Fence, GroupOp, ImageQuery, Input, Intrinsic, MathOp, ParamIndex, RayInput, RayOp, RoutineName,
    Scope, Section, Space, StackSpace, SubgroupOp, UnrollHint, VmeQuery, WideOp,
};
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

impl Display for Binding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct(param) => write!(f, "{}", param.0),
            Self::Indexed { first, count } => write!(f, "{}x{count}", first.0),
        }
    }
}

fn binding(text: &str) -> Option<Binding> {
    Some(match text.split_once('x') {
        Some((first, count)) => {
            Binding::Indexed { first: ParamIndex(first.parse().ok()?), count: count.parse().ok()? }
        }
        None => Binding::Direct(ParamIndex(text.parse().ok()?)),
    })
}

impl Display for Space {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Private => f.write_str("private"),
            Self::Local => f.write_str("local"),
            Self::Global => f.write_str("global"),
            Self::Constant => f.write_str("constant"),
            Self::Generic => f.write_str("generic"),
            Self::Storage(binding) => write!(f, "storage{binding}"),
            Self::Uniform(binding) => write!(f, "uniform{binding}"),
            Self::Stack(stack) => stack.fmt(f),
        }
    }
}

impl Space {
    /// The space with this spelling, such as `local` or `storage2`.
    pub fn from_name(text: &str) -> Option<Self> {
        let bound = |prefix| binding(text.strip_prefix(prefix)?);
        match text {
            "private" => Some(Self::Private),
            "local" => Some(Self::Local),
            "global" => Some(Self::Global),
            "constant" => Some(Self::Constant),
            "generic" => Some(Self::Generic),
            _ => (bound("storage").map(Self::Storage))
                .or_else(|| bound("uniform").map(Self::Uniform))
                .or_else(|| StackSpace::from_name(text).map(Self::Stack)),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let volatile = if self.volatile { "_volatile" } else { "" };
        write!(f, "{}_a{}{volatile}", self.space, self.align())?;
        match self.scopes {
            AliasScopes { within: 0, apart: 0 } => Ok(()),
            AliasScopes { within, apart } => write!(f, "_scopes_{within:x}_{apart:x}"),
        }
    }
}

pub(crate) fn access(words: &[&str]) -> Option<Access> {
    let set = |digits| u16::from_str_radix(digits, 16).ok();
    let (words, scopes) = match words {
        [plain @ .., "scopes", within, apart] => {
            (plain, AliasScopes { within: set(within)?, apart: set(apart)? })
        }
        _ => (words, AliasScopes::default()),
    };
    let (space, align, volatile) = match words {
        [space, align] => (space, align, false),
        [space, align, "volatile"] => (space, align, true),
        _ => return None,
    };
    let align = align.strip_prefix('a')?.parse().ok().filter(|n: &u32| n.is_power_of_two())?;
    Some(Access::new(Space::from_name(space)?, align).with_volatile(volatile).with_scopes(scopes))
}

impl Display for SubgroupOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ballot => f.write_str("ballot"),
            Self::Shuffle => f.write_str("shuffle"),
            Self::BroadcastFirst => f.write_str("first"),
            Self::Reduce(op) => write!(f, "reduce_{op}"),
            Self::ClusteredReduce(op, lanes) => write!(f, "reduce_{op}_{lanes}"),
            Self::InclusiveScan(op) => write!(f, "inclusive_{op}"),
            Self::ExclusiveScan(op) => write!(f, "exclusive_{op}"),
        }
    }
}

fn subgroup_op(words: &[&str]) -> Option<SubgroupOp> {
    Some(match words {
        ["ballot"] => SubgroupOp::Ballot,
        ["shuffle"] => SubgroupOp::Shuffle,
        ["first"] => SubgroupOp::BroadcastFirst,
        ["reduce", op] => SubgroupOp::Reduce(GroupOp::from_name(op)?),
        ["reduce", op, lanes] => {
            SubgroupOp::ClusteredReduce(GroupOp::from_name(op)?, lanes.parse().ok()?)
        }
        ["inclusive", op] => SubgroupOp::InclusiveScan(GroupOp::from_name(op)?),
        ["exclusive", op] => SubgroupOp::ExclusiveScan(GroupOp::from_name(op)?),
        _ => return None,
    })
}

impl Display for Intrinsic {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Load(access) => write!(f, "load_{access}"),
            Self::Store(access) => write!(f, "store_{access}"),
            Self::BlockLoad(access) => write!(f, "block_load_{access}"),
            Self::BlockStore(access) => write!(f, "block_store_{access}"),
            Self::Atomic(op, space) => write!(f, "atomic_{op}_{space}"),
            Self::BufferSize(binding) => write!(f, "buffer_size_{binding}"),
            Self::Unroll(UnrollHint::Whole) => f.write_str("unroll"),
            Self::Unroll(UnrollHint::By(count)) => write!(f, "unroll_{count}"),
            Self::Barrier => f.write_str("barrier"),
            Self::Clock => f.write_str("clock"),
            Self::Fence(Fence::Local) => f.write_str("fence_local"),
            Self::Fence(Fence::Subgroup) => f.write_str("fence_subgroup"),
            Self::Fence(Fence::Global(scope)) => write!(f, "fence_global_{scope}"),
            Self::Fence(Fence::Image(scope)) => write!(f, "fence_image_{scope}"),
            Self::Sample(sample) => sample.fmt(f),
            Self::Message(message) => write!(f, "message_{}_{}", message.layout, message.texture),
            Self::Texel(op, image) => write!(f, "texel_{op}_image{}", image.0),
            Self::ToGeneric(space) => write!(f, "generic_from_{space}"),
            Self::FromGeneric(space) => write!(f, "generic_to_{space}"),
            Self::GenericIs(space) => write!(f, "generic_is_{space}"),
            Self::DotBytes(signs) => write!(f, "dot_{signs}"),
            Self::Wide(op) => write!(f, "wide_{op}"),
            Self::Matrix(op) => write!(f, "matrix_{op}"),
            Self::Math(op) => write!(f, "math_{op}"),
            Self::Subgroup(op) => write!(f, "subgroup_{op}"),
            Self::Ray(op) => write!(f, "ray_{}", op.name().concat()),
            Self::Subroutine(CallOp::Call(index)) => write!(f, "call_{index}"),
            Self::Subroutine(CallOp::Arguments) => f.write_str("arguments"),
            Self::Subroutine(CallOp::Results) => f.write_str("results"),
            Self::Routine(name) => write!(f, "lib_{name}"),
            Self::Extension(Extension::Query(query)) => write!(f, "__builtin_IB_{query}"),
            Self::Extension(Extension::Wrap) => f.write_str("__builtin_IB_vme_helper_get_as"),
            Self::Extension(Extension::Unwrap) => f.write_str("__builtin_IB_vme_helper_get_handle"),
        }
    }
}

fn intrinsic(text: &str) -> Option<Intrinsic> {
    if let Some(name) = text.strip_prefix("lib_") {
        return RoutineName::new(name).map(Intrinsic::Routine);
    }
    if let Some(name) = text.strip_prefix("ray_") {
        return RayOp::from_name(name).map(Intrinsic::Ray);
    }
    Some(match text.split('_').collect::<Vec<_>>().as_slice() {
        ["load", rest @ ..] => Intrinsic::Load(access(rest)?),
        ["store", rest @ ..] => Intrinsic::Store(access(rest)?),
        ["block", "load", rest @ ..] => Intrinsic::BlockLoad(access(rest)?),
        ["block", "store", rest @ ..] => Intrinsic::BlockStore(access(rest)?),
        ["atomic", op, space] => {
            Intrinsic::Atomic(AtomicOp::from_name(op)?, Space::from_name(space)?)
        }
        ["buffer", "size", buffer] => Intrinsic::BufferSize(binding(buffer)?),
        ["unroll"] => Intrinsic::Unroll(UnrollHint::Whole),
        ["unroll", count] => Intrinsic::Unroll(UnrollHint::By(count.parse().ok()?)),
        ["call", index] => Intrinsic::Subroutine(CallOp::Call(index.parse().ok()?)),
        ["arguments"] => Intrinsic::Subroutine(CallOp::Arguments),
        ["results"] => Intrinsic::Subroutine(CallOp::Results),
        ["barrier"] => Intrinsic::Barrier,
        ["clock"] => Intrinsic::Clock,
        ["fence", "local"] => Intrinsic::Fence(Fence::Local),
        ["fence", "subgroup"] => Intrinsic::Fence(Fence::Subgroup),
        ["fence", "global", scope] => Intrinsic::Fence(Fence::Global(Scope::from_name(scope)?)),
        ["fence", "image", scope] => Intrinsic::Fence(Fence::Image(Scope::from_name(scope)?)),
        ["sample" | "message" | "texel", ..] => crate::image_text::parse(text)?,
        ["generic", "from", space] => Intrinsic::ToGeneric(Space::from_name(space)?),
        ["generic", "to", space] => Intrinsic::FromGeneric(Space::from_name(space)?),
        ["generic", "is", space] => Intrinsic::GenericIs(Space::from_name(space)?),
        ["dot", signs] => Intrinsic::DotBytes(ByteSigns::from_name(signs)?),
        ["wide", op] => Intrinsic::Wide(WideOp::from_name(op)?),
        ["matrix", rest @ ..] => Intrinsic::Matrix(crate::matrix_text::parse(rest)?),
        ["math", op] => Intrinsic::Math(MathOp::from_name(op)?),
        ["subgroup", rest @ ..] => Intrinsic::Subgroup(subgroup_op(rest)?),
        _ => Intrinsic::Extension(Extension::from_import(text)?),
    })
}

impl FromStr for Intrinsic {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        intrinsic(text).ok_or_else(|| Error::UnknownFunction(text.to_owned()))
    }
}

impl Display for Builtin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::GlobalId(axis) => write!(f, "global_id_{axis}"),
            Self::LocalId(axis) => write!(f, "local_id_{axis}"),
            Self::GroupId(axis) => write!(f, "group_id_{axis}"),
            Self::LocalSize(axis) => write!(f, "local_size_{axis}"),
            Self::GlobalSize(axis) => write!(f, "global_size_{axis}"),
            Self::GlobalOffset(axis) => write!(f, "global_offset_{axis}"),
            Self::GroupCount(axis) => write!(f, "group_count_{axis}"),
            Self::EnqueuedLocalSize(axis) => write!(f, "enqueued_local_size_{axis}"),
            Self::Dimensions => f.write_str("dimensions"),
            Self::SubgroupSize => f.write_str("subgroup_size"),
            Self::SubgroupId => f.write_str("subgroup_id"),
            Self::SubgroupLane => f.write_str("subgroup_lane"),
        }
    }
}

fn builtin(text: &str) -> Option<Builtin> {
    match text {
        "dimensions" => return Some(Builtin::Dimensions),
        "subgroup_size" => return Some(Builtin::SubgroupSize),
        "subgroup_id" => return Some(Builtin::SubgroupId),
        "subgroup_lane" => return Some(Builtin::SubgroupLane),
        _ => {}
    }
    let (name, axis) = text.rsplit_once('_')?;
    let on_axis = match name {
        "global_id" => Builtin::GlobalId,
        "local_id" => Builtin::LocalId,
        "group_id" => Builtin::GroupId,
        "local_size" => Builtin::LocalSize,
        "enqueued_local_size" => Builtin::EnqueuedLocalSize,
        "global_size" => Builtin::GlobalSize,
        "global_offset" => Builtin::GlobalOffset,
        "group_count" => Builtin::GroupCount,
        _ => return None,
    };
    Axis::from_name(axis).map(on_axis)
}

impl Display for Input {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument { param, offset: 0 } => write!(f, "arg{}", param.0),
            Self::Argument { param, offset } => write!(f, "arg{}+{offset}", param.0),
            Self::Builtin(builtin) => builtin.fmt(f),
            Self::Data(section) => section.fmt(f),
            Self::PrintfBuffer => f.write_str("printf_buffer"),
            Self::AssertBuffer => f.write_str("assert_buffer"),
            Self::Vme(query) => query.fmt(f),
            Self::Ray(input) => input.fmt(f),
            Self::BufferOffset(param) => write!(f, "arg{}.buffer_offset", param.0),
            Self::Image(param, query) => write!(f, "arg{}.{query}", param.0),
        }
    }
}

impl Input {
    /// The input with this spelling, such as `arg1+8` or `global_id_x`.
    pub fn from_name(text: &str) -> Option<Self> {
        if let Some(argument) = text.strip_prefix("arg") {
            if let Some(param) = argument.strip_suffix(".buffer_offset") {
                return Some(Self::BufferOffset(ParamIndex(param.parse().ok()?)));
            }
            if let Some((param, query)) = argument.split_once('.') {
                return Some(Self::Image(
                    ParamIndex(param.parse().ok()?),
                    ImageQuery::from_name(query)?,
                ));
            }
            let (param, offset) = argument.split_once('+').unwrap_or((argument, "0"));
            let param = ParamIndex(param.parse().ok()?);
            return Some(Self::Argument { param, offset: offset.parse().ok()? });
        }
        (builtin(text).map(Self::Builtin))
            .or_else(|| Section::from_name(text).map(Self::Data))
            .or_else(|| VmeQuery::from_name(text).map(Self::Vme))
            .or_else(|| RayInput::from_name(text).map(Self::Ray))
            .or_else(|| (text == "printf_buffer").then_some(Self::PrintfBuffer))
            .or_else(|| (text == "assert_buffer").then_some(Self::AssertBuffer))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intrinsics_print_as_they_parse() {
        for name in [
            "load_global_a4",
            "load_uniform3x4_a16",
            "store_storage0_a1_volatile",
            "store_global_a4_scopes_1_c",
            "store_hotzone_a16",
            "atomic_cmpxchg_local",
            "buffer_size_2",
            "barrier",
            "fence_local",
            "fence_global_device",
            "generic_from_private",
            "generic_to_local",
            "generic_is_global",
            "math_rsqrt",
            "matrix_load_b_16x8x2_packed_checked_pitched_global_a4",
            "matrix_store_c_8x8x4_columns_storage1_a4_volatile",
            "matrix_reorder_a_8x16x4_2",
            "matrix_product_8x16x32_u8_s4_16",
            "matrix_rectangle_interleaved_16x32x2_2",
            "subgroup_reduce_fadd_4",
            "subgroup_exclusive_umin",
            "lib_divrem_u32",
            "ray_trace",
            "ray_trace_ray",
            "ray_stack_id",
            "ray_hot_zone_pointer",
            "ray_t_max",
            "sample_grad_clamped_compare_image0_sampler1_offset1xm8x0",
            "sample_gather_image2_edge_linear_unnormalized_channel3",
            "message_ld_lz_image0",
            "texel_cmpxchg_image1",
            "fence_image_workgroup",
            "__builtin_IB_vme_subpixel_mode",
            "__builtin_IB_vme_helper_get_as",
        ] {
            assert_eq!(name.parse::<Intrinsic>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn near_misses_are_not_intrinsics() {
        for name in ["load_global", "load_global_a3", "atomic_nand_local", "lib_", "sin"] {
            assert!(name.parse::<Intrinsic>().is_err(), "{name}");
        }
    }

    #[test]
    fn inputs_print_as_they_parse() {
        for name in
            ["arg0", "arg3+12", "arg2.image_width", "global_id_z", "dimensions", "constant_data"]
        {
            assert_eq!(Input::from_name(name).unwrap().to_string(), name);
        }
    }
}
