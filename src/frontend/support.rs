//! The capabilities and extensions that a module may declare. `docs/spirv.md` lists the same.

use spirv::Capability::{self, *};

pub(crate) const CAPABILITIES: &[Capability] = &[
    Addresses,
    AtomicFloat32AddEXT,
    AtomicFloat32MinMaxEXT,
    AtomicFloat64AddEXT,
    AtomicFloat64MinMaxEXT,
    BitInstructions,
    DenormPreserve,
    DotProduct,
    DotProductInput4x8Bit,
    DotProductInput4x8BitPacked,
    DotProductInputAll,
    ExpectAssumeKHR,
    Float16,
    Float16Buffer,
    Float64,
    GenericPointer,
    GroupNonUniform,
    GroupNonUniformArithmetic,
    GroupNonUniformBallot,
    GroupNonUniformClustered,
    GroupNonUniformQuad,
    GroupNonUniformRotateKHR,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformVote,
    Groups,
    Image1D,
    ImageBasic,
    ImageBuffer,
    ImageCubeArray,
    ImageGatherExtended,
    ImageMipmap,
    ImageQuery,
    ImageReadWrite,
    ImageRect,
    LiteralSampler,
    MinLod,
    Sampled1D,
    SampledBuffer,
    SampledCubeArray,
    SampledImageArrayDynamicIndexing,
    SampledImageArrayNonUniformIndexing,
    SampledRect,
    StorageImageArrayDynamicIndexing,
    StorageImageArrayNonUniformIndexing,
    StorageImageExtendedFormats,
    StorageImageReadWithoutFormat,
    StorageImageWriteWithoutFormat,
    Int16,
    Int64,
    Int64Atomics,
    Int8,
    Kernel,
    Linkage,
    Matrix,
    OptNoneEXT,
    PhysicalStorageBufferAddresses,
    RayCullMaskKHR,
    RayTracingKHR,
    RayTraversalPrimitiveCullingKHR,
    RoundingModeRTE,
    Shader,
    ShaderNonUniform,
    SignedZeroInfNanPreserve,
    StorageBuffer16BitAccess,
    StorageBuffer8BitAccess,
    StorageBufferArrayDynamicIndexing,
    StorageBufferArrayNonUniformIndexing,
    StorageInputOutput16,
    StoragePushConstant16,
    StoragePushConstant8,
    SubgroupBallotKHR,
    SubgroupBufferBlockIOINTEL,
    SubgroupDispatch,
    SubgroupShuffleINTEL,
    SubgroupVoteKHR,
    UniformAndStorageBuffer16BitAccess,
    UniformAndStorageBuffer8BitAccess,
    UniformBufferArrayDynamicIndexing,
    UniformBufferArrayNonUniformIndexing,
    UnstructuredLoopControlsINTEL,
    Vector16,
    VulkanMemoryModel,
    VulkanMemoryModelDeviceScope,
];

pub(crate) const EXTENSIONS: &[&str] = &[
    "SPV_AMD_shader_trinary_minmax",
    "SPV_EXT_descriptor_indexing",
    "SPV_EXT_optnone",
    "SPV_EXT_physical_storage_buffer",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
    "SPV_INTEL_optnone",
    "SPV_INTEL_subgroups",
    "SPV_INTEL_unstructured_loop_controls",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_expect_assume",
    "SPV_KHR_float_controls",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_ray_cull_mask",
    "SPV_KHR_ray_tracing",
    "SPV_KHR_relaxed_extended_instruction",
    "SPV_KHR_shader_ballot",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_subgroup_rotate",
    "SPV_KHR_subgroup_vote",
    "SPV_KHR_vulkan_memory_model",
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_documented_table_is_the_code() {
        let page = include_str!("../../docs/spirv.md");
        let section = page
            .split("\n## ")
            .find(|section| section.starts_with("Capabilities and extensions"))
            .unwrap();
        let rows = section.lines().filter(|line| line.starts_with('|'));
        let documented: BTreeSet<_> =
            rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(String::from).collect();
        let capabilities = super::CAPABILITIES.iter().map(|capability| format!("{capability:?}"));
        assert_eq!(
            documented,
            capabilities.chain(super::EXTENSIONS.iter().map(|&name| name.into())).collect()
        );
    }
}
