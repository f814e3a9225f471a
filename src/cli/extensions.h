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
#define __builtin_expect_with_probability(value, expected, probability) __builtin_expect(value, expected)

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

#ifndef cl_intel_subgroup_matrix_multiply_accumulate
#define cl_intel_subgroup_matrix_multiply_accumulate 1
#define cl_intel_subgroup_matrix_multiply_accumulate_tf32 1
#define GENLIFT_MAD(name, a, b, c)                                                                 \
  __attribute__((overloadable, convergent)) c intel_sub_group_##name(a, b, c);
#define GENLIFT_ROWS(name, a, b, c)                                                                \
  GENLIFT_MAD(name, a, b, c) GENLIFT_MAD(name, a##2, b, c##2)                                      \
  GENLIFT_MAD(name, a##4, b, c##4) GENLIFT_MAD(name, a##8, b, c##8)
// The bits of A's and of B's elements, K, a work-item's part of a row of A, and its column of B.
#define GENLIFT_SIGNS(x, y, k, a, b)                                                               \
  GENLIFT_ROWS(i##x##_i##y##_matrix_mad_k##k, a, b, int)                                           \
  GENLIFT_ROWS(i##x##_u##y##_matrix_mad_k##k, a, u##b, int)                                        \
  GENLIFT_ROWS(u##x##_i##y##_matrix_mad_k##k, u##a, b, int)                                        \
  GENLIFT_ROWS(u##x##_u##y##_matrix_mad_k##k, u##a, u##b, int)
// Rows of 32 bytes, and of 16, in subgroups of 8 or of 16.
#define GENLIFT_INTEGERS(whole, part)                                                              \
  GENLIFT_SIGNS(8, 8, 32, whole, int8) GENLIFT_SIGNS(8, 4, 32, whole, int4)                        \
  GENLIFT_SIGNS(8, 2, 32, whole, int2) GENLIFT_SIGNS(4, 8, 32, part, int8)                         \
  GENLIFT_SIGNS(4, 4, 64, whole, int8) GENLIFT_SIGNS(4, 2, 64, whole, int4)                        \
  GENLIFT_SIGNS(2, 4, 64, part, int8) GENLIFT_SIGNS(2, 2, 64, part, int4)                          \
  GENLIFT_ROWS(f16_f16_matrix_mad_k16, whole, int8, float)                                         \
  GENLIFT_ROWS(bf16_bf16_matrix_mad_k16, whole, int8, float)
GENLIFT_INTEGERS(int, short) GENLIFT_INTEGERS(short, char) GENLIFT_SIGNS(2, 8, 32, char, int8)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
GENLIFT_ROWS(f16_f16_matrix_mad_k16, short, int8, half)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
GENLIFT_ROWS(bf16_bf16_matrix_mad_k16, short, int8, short)
GENLIFT_MAD(tf32_tf32_matrix_mad_k8, float, float8, float)
GENLIFT_MAD(tf32_tf32_matrix_mad_k8, float, float8, float2)
GENLIFT_MAD(tf32_tf32_matrix_mad_k8, float2, float8, float4)
GENLIFT_MAD(tf32_tf32_matrix_mad_k8, float4, float8, float8)
#endif

// Only targets from Xe2 on compile these, so the extension's macro is left to the build's options.
#define GENLIFT_2D(name, type)                                                                     \
  __attribute__((overloadable, convergent)) void intel_sub_group_2d_block_##name(                  \
      global void *, int, int, int, int2, private type *);
#define GENLIFT_2D_READ(size, type)                                                                \
  GENLIFT_2D(read_##size, type)                                                                    \
  __attribute__((overloadable, convergent)) void intel_sub_group_2d_block_prefetch_##size(         \
      global void *, int, int, int, int2);
#define GENLIFT_2D_READS(rows)                                                                     \
  GENLIFT_2D_READ(8b_##rows##r32x1c, ushort) GENLIFT_2D_READ(8b_##rows##r32x2c, ushort)            \
  GENLIFT_2D_READ(8b_##rows##r16x1c, uchar) GENLIFT_2D_READ(8b_##rows##r16x2c, uchar)              \
  GENLIFT_2D_READ(8b_##rows##r16x4c, uchar) GENLIFT_2D_READ(16b_##rows##r16x1c, ushort)            \
  GENLIFT_2D_READ(16b_##rows##r16x2c, ushort) GENLIFT_2D_READ(32b_##rows##r8x1c, uint)             \
  GENLIFT_2D_READ(32b_##rows##r8x2c, uint) GENLIFT_2D_READ(32b_##rows##r16x1c, uint)
#define GENLIFT_2D_BOTH(rows)                                                                      \
  GENLIFT_2D_READS(rows) GENLIFT_2D(write_8b_##rows##r16x1c, uchar)                                \
  GENLIFT_2D(write_8b_##rows##r32x1c, ushort) GENLIFT_2D(write_16b_##rows##r16x1c, ushort)         \
  GENLIFT_2D(write_32b_##rows##r16x1c, uint)
GENLIFT_2D_BOTH(1) GENLIFT_2D_BOTH(2) GENLIFT_2D_BOTH(4) GENLIFT_2D_BOTH(8)
GENLIFT_2D_READS(16) GENLIFT_2D_READS(32)
GENLIFT_2D(read_transform_8b_32r16x1c, uint) GENLIFT_2D(read_transform_8b_32r16x2c, uint)
GENLIFT_2D(read_transform_8b_32r16x4c, uint) GENLIFT_2D(read_transform_16b_16r16x1c, uint)
GENLIFT_2D(read_transform_16b_16r16x2c, uint) GENLIFT_2D(read_transform_16b_32r16x1c, uint)
GENLIFT_2D(read_transform_16b_32r16x2c, uint) GENLIFT_2D(read_transpose_32b_16r8x1c, uint)
GENLIFT_2D(read_transpose_32b_32r8x1c, uint)

#ifdef cl_intel_rt_production
typedef enum {
  intel_ray_flags_none = 0,
  intel_ray_flags_force_opaque = 0x1,
  intel_ray_flags_force_non_opaque = 0x2,
  intel_ray_flags_accept_first_hit_and_end_search = 0x4,
  intel_ray_flags_skip_closest_hit_shader = 0x8,
  intel_ray_flags_cull_back_facing_triangles = 0x10,
  intel_ray_flags_cull_front_facing_triangles = 0x20,
  intel_ray_flags_cull_opaque = 0x40,
  intel_ray_flags_cull_non_opaque = 0x80,
  intel_ray_flags_skip_triangles = 0x100,
  intel_ray_flags_skip_procedural_primitives = 0x200,
} intel_ray_flags_t;
typedef enum { intel_hit_type_committed_hit, intel_hit_type_potential_hit } intel_hit_type_t;
typedef enum { intel_candidate_type_triangle, intel_candidate_type_procedural } intel_candidate_type_t;
typedef private struct intel_ray_query_opaque_t *intel_ray_query_t;
typedef global struct intel_raytracing_acceleration_structure_opaque_t *intel_raytracing_acceleration_structure_t;
typedef struct { float x, y; } intel_float2;
typedef struct { float x, y, z; } intel_float3;
typedef struct { intel_float3 vx, vy, vz, p; } intel_float4x3;
typedef struct { intel_float3 origin, direction; float tmin, tmax; uint mask; intel_ray_flags_t flags; } intel_ray_desc_t;

#define GENLIFT_QUERY(name, ...) void intel_ray_query_##name(intel_ray_query_t, ##__VA_ARGS__);
#define GENLIFT_HIT(type, name) type intel_get_hit_##name(intel_ray_query_t, intel_hit_type_t);
#define GENLIFT_RAY(type, name) type intel_get_ray_##name(intel_ray_query_t, uint);
intel_ray_query_t intel_ray_query_init(intel_ray_desc_t, intel_raytracing_acceleration_structure_t);
GENLIFT_QUERY(forward_ray, intel_ray_desc_t, intel_raytracing_acceleration_structure_t)
GENLIFT_QUERY(commit_potential_hit) GENLIFT_QUERY(commit_potential_hit_override, float, intel_float2)
GENLIFT_QUERY(start_traversal) GENLIFT_QUERY(sync) GENLIFT_QUERY(abandon)
GENLIFT_HIT(uint, bvh_level) GENLIFT_HIT(float, distance) GENLIFT_HIT(intel_float2, barycentrics)
GENLIFT_HIT(bool, front_face) GENLIFT_HIT(uint, geometry_id) GENLIFT_HIT(uint, primitive_id)
GENLIFT_HIT(uint, triangle_primitive_id) GENLIFT_HIT(uint, procedural_primitive_id)
GENLIFT_HIT(uint, instance_id) GENLIFT_HIT(uint, instance_user_id) GENLIFT_HIT(intel_candidate_type_t, candidate)
GENLIFT_HIT(intel_float4x3, world_to_object) GENLIFT_HIT(intel_float4x3, object_to_world)
GENLIFT_RAY(intel_float3, origin) GENLIFT_RAY(intel_float3, direction) GENLIFT_RAY(float, tmin)
GENLIFT_RAY(intel_ray_flags_t, flags) GENLIFT_RAY(int, mask)
void intel_get_hit_triangle_vertices(intel_ray_query_t, intel_float3[3], intel_hit_type_t);
bool intel_is_traversal_done(intel_ray_query_t);
bool intel_has_committed_hit(intel_ray_query_t);
#endif
