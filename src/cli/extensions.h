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
