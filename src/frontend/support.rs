//! The capabilities and extensions that a module may declare. `docs/spirv.md` lists the same.

use spirv::Capability::{self, *};
use spirv::Op;

use super::problem::{Problem, Result};
use super::reader::{instructions, string};

/// Those that the `spirv` crate lacks, and whether each is supported.
const UNLISTED_CAPABILITIES: &[(u32, &str, bool)] = &[
    (5120, "AbortKHR", false),
    (5146, "ConstantDataKHR", false),
    (5156, "PoisonFreezeKHR", false),
    (6084, "VectorVariantsINTEL", false),
    (6112, "TokenTypeINTEL", false),
    (6118, "JointMatrixINTEL", false),
    (6134, "HWThreadQueryINTEL", false),
    (6146, "GlobalVariableDecorationsINTEL", true),
    (6192, "CooperativeMatrixCheckedInstructionsINTEL", false),
    (6238, "CooperativeMatrixOffsetInstructionsINTEL", false),
    (6411, "CooperativeMatrixPrefetchINTEL", false),
    (6435, "CooperativeMatrixInvocationInstructionsINTEL", false),
    (6436, "JointMatrixTF32ComponentTypeINTEL", false),
    (6437, "JointMatrixBF16ComponentTypeINTEL", false),
    (6438, "JointMatrixPackedInt2ComponentTypeINTEL", false),
    (6439, "JointMatrixPackedInt4ComponentTypeINTEL", false),
    (6445, "SubgroupRequirementsINTEL", false),
    (6912, "DotProductFloat16AccFloat32VALVE", true),
    (6913, "DotProductFloat16AccFloat16VALVE", true),
    (6914, "DotProductBFloat16AccVALVE", false),
    (6915, "DotProductFloat8AccFloat32VALVE", false),
];

const CAPABILITIES: &[Capability] = &[
    Addresses,
    ArbitraryPrecisionIntegersALTERA,
    ArithmeticFenceEXT,
    AtomicFloat16AddEXT,
    AtomicFloat16MinMaxEXT,
    AtomicFloat32AddEXT,
    AtomicFloat32MinMaxEXT,
    AtomicFloat64AddEXT,
    AtomicFloat64MinMaxEXT,
    BFloat16ConversionINTEL,
    BitInstructions,
    CacheControlsINTEL,
    DebugInfoModuleINTEL,
    DenormPreserve,
    DotProduct,
    DotProductInput4x8Bit,
    DotProductInput4x8BitPacked,
    DotProductInputAll,
    ExpectAssumeKHR,
    FMAKHR,
    FPFastMathModeINTEL,
    FPGAArgumentInterfacesALTERA,
    FPGABufferLocationALTERA,
    FPGAClusterAttributesALTERA,
    FPGADSPControlALTERA,
    FPGAInvocationPipeliningAttributesALTERA,
    FPGAKernelAttributesINTEL,
    FPGAKernelAttributesv2INTEL,
    FPGALatencyControlALTERA,
    FPGALoopControlsALTERA,
    FPGAMemoryAccessesALTERA,
    FPGAMemoryAttributesALTERA,
    FPGARegALTERA,
    Float16,
    Float16Buffer,
    Float64,
    FloatControls2,
    GenericPointer,
    GlobalVariableFPGADecorationsALTERA,
    GlobalVariableHostAccessINTEL,
    GroupNonUniform,
    GroupNonUniformArithmetic,
    GroupNonUniformBallot,
    GroupNonUniformClustered,
    GroupNonUniformPartitionedEXT,
    GroupNonUniformQuad,
    GroupNonUniformRotateKHR,
    GroupNonUniformShuffle,
    GroupNonUniformShuffleRelative,
    GroupNonUniformVote,
    GroupUniformArithmeticKHR,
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
    Int16,
    Int64,
    Int64Atomics,
    Int8,
    Kernel,
    KernelAttributesINTEL,
    Linkage,
    LiteralSampler,
    LongCompositesINTEL,
    LoopFuseALTERA,
    Matrix,
    MemoryAccessAliasingINTEL,
    MinLod,
    OptNoneEXT,
    PhysicalStorageBufferAddresses,
    RayCullMaskKHR,
    RayTracingKHR,
    RayTraversalPrimitiveCullingKHR,
    RegisterLimitsINTEL,
    ReplicatedCompositesEXT,
    RoundingModeRTE,
    RuntimeAlignedAttributeALTERA,
    RuntimeDescriptorArray,
    Sampled1D,
    SampledBuffer,
    SampledCubeArray,
    SampledImageArrayDynamicIndexing,
    SampledImageArrayNonUniformIndexing,
    SampledRect,
    Shader,
    ShaderClockKHR,
    ShaderNonUniform,
    SignedZeroInfNanPreserve,
    SplitBarrierINTEL,
    StorageBuffer16BitAccess,
    StorageBuffer8BitAccess,
    StorageBufferArrayDynamicIndexing,
    StorageBufferArrayNonUniformIndexing,
    StorageImageArrayDynamicIndexing,
    StorageImageArrayNonUniformIndexing,
    StorageImageExtendedFormats,
    StorageImageReadWithoutFormat,
    StorageImageWriteWithoutFormat,
    StorageInputOutput16,
    StoragePushConstant16,
    StoragePushConstant8,
    StorageTexelBufferArrayDynamicIndexing,
    StorageTexelBufferArrayNonUniformIndexing,
    SubgroupBallotKHR,
    SubgroupBufferBlockIOINTEL,
    SubgroupBufferPrefetchINTEL,
    SubgroupDispatch,
    SubgroupImageBlockIOINTEL,
    SubgroupShuffleINTEL,
    SubgroupVoteKHR,
    UniformAndStorageBuffer16BitAccess,
    UniformAndStorageBuffer8BitAccess,
    UniformBufferArrayDynamicIndexing,
    UniformBufferArrayNonUniformIndexing,
    UniformDecoration,
    UniformTexelBufferArrayDynamicIndexing,
    UniformTexelBufferArrayNonUniformIndexing,
    UnstructuredLoopControlsINTEL,
    VariablePointers,
    VariablePointersStorageBuffer,
    Vector16,
    VulkanMemoryModel,
    VulkanMemoryModelDeviceScope,
    WorkgroupMemoryExplicitLayout16BitAccessKHR,
    WorkgroupMemoryExplicitLayout8BitAccessKHR,
    WorkgroupMemoryExplicitLayoutKHR,
];

const EXTENSIONS: &[&str] = &[
    "SPV_AMD_gpu_shader_half_float",
    "SPV_AMD_gpu_shader_int16",
    "SPV_AMD_shader_trinary_minmax",
    "SPV_EXT_arithmetic_fence",
    "SPV_EXT_descriptor_indexing",
    "SPV_EXT_optnone",
    "SPV_EXT_physical_storage_buffer",
    "SPV_EXT_replicated_composites",
    "SPV_EXT_shader_atomic_float16_add",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_EXT_shader_subgroup_partitioned",
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
    "SPV_INTEL_arbitrary_precision_integers",
    "SPV_INTEL_arithmetic_fence",
    "SPV_INTEL_bfloat16_conversion",
    "SPV_INTEL_cache_controls",
    "SPV_INTEL_debug_module",
    "SPV_INTEL_fp_fast_math_mode",
    "SPV_INTEL_fpga_argument_interfaces",
    "SPV_INTEL_fpga_buffer_location",
    "SPV_INTEL_fpga_cluster_attributes",
    "SPV_INTEL_fpga_dsp_control",
    "SPV_INTEL_fpga_invocation_pipelining_attributes",
    "SPV_INTEL_fpga_latency_control",
    "SPV_INTEL_fpga_loop_controls",
    "SPV_INTEL_fpga_memory_accesses",
    "SPV_INTEL_fpga_memory_attributes",
    "SPV_INTEL_fpga_reg",
    "SPV_INTEL_global_variable_decorations",
    "SPV_INTEL_global_variable_fpga_decorations",
    "SPV_INTEL_global_variable_host_access",
    "SPV_INTEL_kernel_attributes",
    "SPV_INTEL_long_composites",
    "SPV_INTEL_long_constant_composite",
    "SPV_INTEL_loop_fuse",
    "SPV_INTEL_maximum_registers",
    "SPV_INTEL_memory_access_aliasing",
    "SPV_INTEL_optimization_hints",
    "SPV_INTEL_optnone",
    "SPV_INTEL_runtime_aligned",
    "SPV_INTEL_split_barrier",
    "SPV_INTEL_subgroup_buffer_prefetch",
    "SPV_INTEL_subgroups",
    "SPV_INTEL_unstructured_loop_controls",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_bit_instructions",
    "SPV_KHR_expect_assume",
    "SPV_KHR_float_controls",
    "SPV_KHR_float_controls2",
    "SPV_KHR_fma",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_linkonce_odr",
    "SPV_KHR_maximal_reconvergence",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_physical_storage_buffer",
    "SPV_KHR_ray_cull_mask",
    "SPV_KHR_ray_tracing",
    "SPV_KHR_relaxed_extended_instruction",
    "SPV_KHR_shader_ballot",
    "SPV_KHR_shader_clock",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_subgroup_rotate",
    "SPV_KHR_subgroup_uniform_control_flow",
    "SPV_KHR_subgroup_vote",
    "SPV_KHR_uniform_group_instructions",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_vulkan_memory_model",
    "SPV_KHR_workgroup_memory_explicit_layout",
    "SPV_NV_shader_subgroup_partitioned",
    "SPV_VALVE_mixed_float_dot_product",
];

/// One that is newer than genlift is named by the extension that `module` declares for it.
pub(super) fn check_capability(number: u32, module: &[u32]) -> Result<()> {
    let unlisted = || UNLISTED_CAPABILITIES.iter().find(|entry| entry.0 == number);
    let name = match Capability::from_u32(number) {
        Some(capability) if CAPABILITIES.contains(&capability) => return Ok(()),
        Some(capability) => format!("{capability:?}"),
        None => match unlisted() {
            Some((.., true)) => return Ok(()),
            Some(&(_, name, _)) => name.into(),
            None => {
                instructions(module)
                    .flatten()
                    .filter(|inst| inst.op == Op::Extension)
                    .try_for_each(|inst| check_extension(&string(inst.operands)))?;
                format!("{number}, which no extension in the module accounts for,")
            }
        },
    };
    Err(Problem::unsupported(format_args!("capability {name}")))
}

pub(super) fn check_extension(name: &str) -> Result<()> {
    // Intel's extensions for FPGAs have been renamed.
    match EXTENSIONS.contains(&name.replace("_ALTERA_", "_INTEL_").as_str()) {
        true => Ok(()),
        false => Err(Problem::unsupported(format_args!("extension {name}"))),
    }
}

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
        let unlisted = super::UNLISTED_CAPABILITIES.iter().filter(|it| it.2).map(|it| it.1);
        let others = unlisted.chain(super::EXTENSIONS.iter().copied()).map(String::from);
        assert_eq!(documented, capabilities.chain(others).collect());
    }
}
