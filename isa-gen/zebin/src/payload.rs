//! The cross-thread data: what the driver writes where, for every thread of a dispatch.

use crate::keywords;

/// A range of the cross-thread data, and what goes there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PayloadArgument {
    /// Where the range starts.
    pub offset: u32,
    /// Its size in bytes. It is 0 for a stateful argument, which has a table entry instead.
    pub size: u32,
    /// What the driver writes.
    pub value: Payload,
}

/// What a [`PayloadArgument`] holds. Each `arg` is the position of an argument of the kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's description covers its fields")]
pub enum Payload {
    /// Something that the dispatch determines.
    Implicit(Implicit),
    /// The bytes of a by-value argument, from `source_offset` on.
    ByValue { arg: u32, source_offset: u32 },
    /// A buffer. One argument may have an entry for each way in which it is addressed.
    Pointer { arg: u32, addressing: Addressing, space: AddressSpace, access: AccessType },
    /// The offset in shared local memory of a `local` argument, a multiple of `alignment`.
    LocalPointer { arg: u32, alignment: u32 },
    /// An image.
    Image { arg: u32, addressing: Addressing, ty: ImageType, access: AccessType },
    /// A sampler or an accelerator, at `index` in the sampler table.
    Sampler { arg: u32, addressing: Addressing, ty: SamplerType, index: u32 },
    /// A fact about an argument.
    Property { arg: u32, property: ArgProperty },
    /// The bindless handle of the inline sampler with this `index`.
    InlineSampler { index: u32 },
    /// An `arg_type` that this crate does not know. It cannot be written back.
    Unknown(String),
}

impl Payload {
    /// The argument that the entry belongs to.
    pub fn arg(&self) -> Option<u32> {
        match *self {
            Self::ByValue { arg, .. }
            | Self::Pointer { arg, .. }
            | Self::LocalPointer { arg, .. }
            | Self::Image { arg, .. }
            | Self::Sampler { arg, .. }
            | Self::Property { arg, .. } => Some(arg),
            Self::Implicit(_) | Self::InlineSampler { .. } | Self::Unknown(_) => None,
        }
    }
}

keywords! {
    /// A value that the dispatch determines. Sizes, counts and offsets are one to three `u32`s.
    Implicit {
        GlobalIdOffset = "global_id_offset",
        LocalSize = "local_size",
        EnqueuedLocalSize = "enqueued_local_size",
        GlobalSize = "global_size",
        GroupCount = "group_count",
        WorkDimensions = "work_dimensions",
        PrivateBase = "private_base_stateless",
        PrintfBuffer = "printf_buffer",
        ImplicitArgBuffer = "implicit_arg_buffer",
        ConstBase = "const_base",
        GlobalBase = "global_base",
        RtGlobalBuffer = "rt_global_buffer",
        AssertBuffer = "assert_buffer",
    }
}

keywords! {
    /// A fact about an argument that the driver passes beside it.
    ArgProperty {
        BufferAddress = "buffer_address",
        BufferOffset = "buffer_offset",
        BufferSize = "buffer_size",
        ImageWidth = "image_width",
        ImageHeight = "image_height",
        ImageDepth = "image_depth",
        ImageChannelDataType = "image_channel_data_type",
        ImageChannelOrder = "image_channel_order",
        ImageArraySize = "image_array_size",
        ImageNumSamples = "image_num_samples",
        ImageNumMipLevels = "image_num_mip_levels",
        SamplerSnapWa = "sampler_snap_wa",
        SamplerNormalized = "sampler_normalized",
        SamplerAddress = "sampler_address",
        VmeMbBlockType = "vme_mb_block_type",
        VmeSubpixelMode = "vme_subpixel_mode",
        VmeSadAdjustMode = "vme_sad_adjust_mode",
        VmeSearchPathType = "vme_search_path_type",
    }
}

keywords! {
    /// How code reaches a resource: by address, by table index or by the offset of its state.
    Addressing { Stateless = "stateless", Stateful = "stateful", Bindless = "bindless", }
}

keywords! {
    /// The address space of a buffer.
    AddressSpace { Global = "global", Constant = "constant", }
}

keywords! {
    /// What a kernel does with a resource.
    AccessType { ReadOnly = "readonly", WriteOnly = "writeonly", ReadWrite = "readwrite", }
}

keywords! {
    /// The shape of an image.
    ImageType {
        Buffer = "image_buffer",
        D1 = "image_1d",
        D1Array = "image_1d_array",
        D2 = "image_2d",
        D2Array = "image_2d_array",
        D3 = "image_3d",
        Cube = "image_cube",
        CubeArray = "image_cube_array",
        D2Depth = "image_2d_depth",
        D2ArrayDepth = "image_2d_array_depth",
        D2Msaa = "image_2d_msaa",
        D2MsaaDepth = "image_2d_msaa_depth",
        D2ArrayMsaa = "image_2d_array_msaa",
        D2ArrayMsaaDepth = "image_2d_array_msaa_depth",
        D2Media = "image_2d_media",
        D2MediaBlock = "image_2d_media_block",
    }
}

keywords! {
    /// What a sampler argument is: an ordinary sampler, or an accelerator.
    SamplerType { Texture = "texture", Vme = "vme", Ve = "ve", Vd = "vd", }
}
