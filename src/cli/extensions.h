// Makes clang's OpenCL extensions those that genlift supports.

#undef cl_amd_media_ops
#undef cl_amd_media_ops2
#undef cl_arm_integer_dot_product_accumulate_int16
#undef cl_arm_integer_dot_product_accumulate_int8
#undef cl_arm_integer_dot_product_accumulate_saturate_int8
#undef cl_arm_integer_dot_product_int8
#undef cl_intel_device_side_avc_motion_estimation
#undef cl_khr_gl_msaa_sharing
#undef __opencl_c_device_enqueue
#undef __opencl_c_pipes
// LLVM 14's translator aborts on these.
#undef __opencl_c_ext_fp16_global_atomic_add
#undef __opencl_c_ext_fp16_global_atomic_min_max
#undef __opencl_c_ext_fp16_local_atomic_add
#undef __opencl_c_ext_fp16_local_atomic_min_max

#define cl_intel_required_subgroup_size 1

#ifndef cl_intel_subgroups_char
#define cl_intel_subgroups_char 1
#define cl_intel_subgroups_long 1
#define GENLIFT_BLOCK(type, suffix)                                                                \
  __attribute__((overloadable, convergent)) type intel_sub_group_block_read_##suffix(              \
      const global GENLIFT_SCALAR *);                                                              \
  __attribute__((overloadable, convergent)) void intel_sub_group_block_write_##suffix(             \
      global GENLIFT_SCALAR *, type);                                                              \
  GENLIFT_IMAGE_BLOCK(type, suffix, read_only, write_only)                                         \
  GENLIFT_READ_WRITE_BLOCK(type, suffix)
#define GENLIFT_IMAGE_BLOCK(type, suffix, reading, writing)                                        \
  __attribute__((overloadable, convergent)) type intel_sub_group_block_read_##suffix(              \
      reading image2d_t, int2);                                                                    \
  __attribute__((overloadable, convergent)) void intel_sub_group_block_write_##suffix(             \
      writing image2d_t, int2, type);
#if __OPENCL_C_VERSION__ >= 200
#define GENLIFT_READ_WRITE_BLOCK(type, suffix)                                                     \
  GENLIFT_IMAGE_BLOCK(type, suffix, read_write, read_write)
#else
#define GENLIFT_READ_WRITE_BLOCK(type, suffix)
#endif
#define GENLIFT_BLOCKS(type, suffix)                                                               \
  GENLIFT_BLOCK(type, suffix) GENLIFT_BLOCK(type##2, suffix##2)                                    \
  GENLIFT_BLOCK(type##4, suffix##4) GENLIFT_BLOCK(type##8, suffix##8)
#define GENLIFT_SHUFFLE(type)                                                                      \
  __attribute__((overloadable, convergent)) type intel_sub_group_shuffle(type, uint);              \
  __attribute__((overloadable, convergent)) type intel_sub_group_shuffle_xor(type, uint);          \
  __attribute__((overloadable, convergent)) type intel_sub_group_shuffle_up(type, type, uint);     \
  __attribute__((overloadable, convergent)) type intel_sub_group_shuffle_down(type, type, uint);
#define GENLIFT_SHUFFLES(type)                                                                     \
  GENLIFT_SHUFFLE(type) GENLIFT_SHUFFLE(type##2) GENLIFT_SHUFFLE(type##3)                          \
  GENLIFT_SHUFFLE(type##4) GENLIFT_SHUFFLE(type##8) GENLIFT_SHUFFLE(type##16)

#define GENLIFT_SCALAR uchar
GENLIFT_BLOCKS(uchar, uc)
GENLIFT_BLOCK(uchar16, uc16)
GENLIFT_SHUFFLES(char)
GENLIFT_SHUFFLES(uchar)
#undef GENLIFT_SCALAR
#define GENLIFT_SCALAR ulong
GENLIFT_BLOCKS(ulong, ul)
#endif

#ifndef cl_intel_bfloat16_conversions
#define cl_intel_bfloat16_conversions 1
#define GENLIFT_BFLOATS(n)                                                                         \
  __attribute__((overloadable, const)) ushort##n __spirv_ConvertFToBF16INTEL(float##n);            \
  __attribute__((overloadable, const)) float##n __spirv_ConvertBF16ToFINTEL(ushort##n);            \
  static ushort##n intel_convert_bfloat16##n##_as_ushort##n(float##n x) {                          \
    return __spirv_ConvertFToBF16INTEL(x);                                                         \
  }                                                                                                \
  static float##n intel_convert_as_bfloat16##n##_float##n(ushort##n x) {                           \
    return __spirv_ConvertBF16ToFINTEL(x);                                                         \
  }
GENLIFT_BFLOATS() GENLIFT_BFLOATS(2) GENLIFT_BFLOATS(3)
GENLIFT_BFLOATS(4) GENLIFT_BFLOATS(8) GENLIFT_BFLOATS(16)
#endif

// LLVM 14's translator lacks the next three extensions' instructions.
#if !defined(cl_intel_split_work_group_barrier) && __OPENCL_C_VERSION__ >= 200
#define cl_intel_split_work_group_barrier 1
#define intel_work_group_barrier_arrive(flags, ...)                                                \
  atomic_work_item_fence(flags, memory_order_release, memory_scope_device)
#define intel_work_group_barrier_wait work_group_barrier
#endif

#ifndef cl_khr_subgroup_rotate
#define cl_khr_subgroup_rotate 1
#define sub_group_clustered_rotate(value, delta, size)                                             \
  sub_group_shuffle(value, bitselect(get_sub_group_local_id(),                                     \
                                     get_sub_group_local_id() + (delta), (uint)(size) - 1))
#define sub_group_rotate(value, delta)                                                             \
  sub_group_clustered_rotate(value, delta, get_max_sub_group_size())
#endif

#if !defined(cl_khr_work_group_uniform_arithmetic) && __OPENCL_C_VERSION__ >= 200
#define cl_khr_work_group_uniform_arithmetic 1
// The arguments are SPIR-V's: the scope, the kind of reduction, and the value.
#define GENLIFT_GROUP(op, type)                                                                    \
  __attribute__((overloadable, convergent)) type genlift_group_##op(int, int, type);
#define GENLIFT_GROUPS(op)                                                                         \
  GENLIFT_GROUP(op, int) GENLIFT_GROUP(op, uint) GENLIFT_GROUP(op, long) GENLIFT_GROUP(op, ulong)
GENLIFT_GROUPS(mul) GENLIFT_GROUPS(and) GENLIFT_GROUPS(or) GENLIFT_GROUPS(xor)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
GENLIFT_GROUP(mul, half) GENLIFT_GROUP(mul, float) GENLIFT_GROUP(mul, double)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#define work_group_reduce_mul(x) genlift_group_mul(2, 0, x)
#define work_group_reduce_and(x) genlift_group_and(2, 0, x)
#define work_group_reduce_or(x) genlift_group_or(2, 0, x)
#define work_group_reduce_xor(x) genlift_group_xor(2, 0, x)
#define work_group_reduce_logical_and(x) (work_group_reduce_and((int)(x) != 0) & 1)
#define work_group_reduce_logical_or(x) (work_group_reduce_or((int)(x) != 0) & 1)
#define work_group_reduce_logical_xor(x) (work_group_reduce_xor((int)(x) != 0) & 1)
#define work_group_scan_inclusive_mul(x) genlift_group_mul(2, 1, x)
#define work_group_scan_inclusive_and(x) genlift_group_and(2, 1, x)
#define work_group_scan_inclusive_or(x) genlift_group_or(2, 1, x)
#define work_group_scan_inclusive_xor(x) genlift_group_xor(2, 1, x)
#define work_group_scan_inclusive_logical_and(x) (work_group_scan_inclusive_and((int)(x) != 0) & 1)
#define work_group_scan_inclusive_logical_or(x) (work_group_scan_inclusive_or((int)(x) != 0) & 1)
#define work_group_scan_inclusive_logical_xor(x) (work_group_scan_inclusive_xor((int)(x) != 0) & 1)
#define work_group_scan_exclusive_mul(x) genlift_group_mul(2, 2, x)
#define work_group_scan_exclusive_and(x) genlift_group_and(2, 2, x)
#define work_group_scan_exclusive_or(x) genlift_group_or(2, 2, x)
#define work_group_scan_exclusive_xor(x) genlift_group_xor(2, 2, x)
#define work_group_scan_exclusive_logical_and(x) (work_group_scan_exclusive_and((int)(x) != 0) & 1)
#define work_group_scan_exclusive_logical_or(x) (work_group_scan_exclusive_or((int)(x) != 0) & 1)
#define work_group_scan_exclusive_logical_xor(x) (work_group_scan_exclusive_xor((int)(x) != 0) & 1)
#endif
