// Extensions whose functions clang leaves as calls, or does not declare.
// run: --entry dots --global 1 --arg buffer:u32:0x01ff0280,0xfe03ff02,0x7fffff00 --arg buffer:i32[6]
// out: arg 1: 1785 -263 505 1017 2147483647 2147483129
kernel void dots(global uint *in, global int *out) {
  out[0] = dot_4x8packed_uu_uint(in[0], in[1]);
  out[1] = dot_4x8packed_ss_int(in[0], in[1]);
  out[2] = dot_4x8packed_su_int(in[0], in[1]);
  out[3] = dot_4x8packed_us_int(in[0], in[1]);
  out[4] = dot_acc_sat_4x8packed_us_int(in[0], in[1], in[2]);
  out[5] = dot_acc_sat(as_char4(in[0]), as_char4(in[1]), (int)in[2]);
}

// run: --entry bytes --global 8 --local 8 --arg buffer:u8:0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15 --arg buffer:u64[8]
// out: arg 1: 10 8 14 12 18 16 22 20
__attribute__((intel_reqd_sub_group_size(8)))
kernel void bytes(global uchar *in, global ulong *out) {
  uchar2 both = intel_sub_group_shuffle_xor(intel_sub_group_block_read_uc2(in), 1);
  intel_sub_group_block_write_ul(out, both.x + both.y);
}

// run: --entry newer --global 32 --local 32 --arg buffer:f32:257,-3.14159,0,0,0
// out: arg 0: 256.0 -3.140625 32.0 7.0 3.0
__attribute__((intel_reqd_sub_group_size(8)))
kernel void newer(global float *x) {
  local atomic_int count;
  int i = get_local_id(0), turned = sub_group_rotate(i, -1), near = sub_group_clustered_rotate(i, 7, 4);
  if (i == 0) atomic_store(&count, 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_fetch_add(&count, 1);
  intel_work_group_barrier_arrive(CLK_LOCAL_MEM_FENCE);
  intel_work_group_barrier_wait(CLK_LOCAL_MEM_FENCE, memory_scope_work_group);
  if (i != 0) return;
  vstore2(intel_convert_as_bfloat162_float2(intel_convert_bfloat162_as_ushort2(vload2(0, x))), 0, x);
  vstore3((float3)(atomic_load(&count), turned, near), 0, x + 2);
}

// Work-item 17 reports, from the third subgroup.
// run: --entry products --global 24 --local 24 --arg buffer:i64[8]
// out: arg 0: 27 27 9 262143 -16777216 24 1 10
__attribute__((intel_reqd_sub_group_size(8)))
kernel void products(global long *out) {
#ifdef cl_khr_work_group_uniform_arithmetic
  int i = get_local_id(0), factor = i % 8 == 1 ? 3 : 1;
  long all[] = {
    work_group_reduce_mul(factor),
    work_group_scan_inclusive_mul((float)factor),
    work_group_scan_exclusive_mul((ulong)factor),
    work_group_scan_inclusive_or(1u << i),
    work_group_reduce_and(~(1l << i)),
    work_group_reduce_xor(i + 1),
    work_group_scan_exclusive_logical_and(17 - i),
    10 * work_group_reduce_logical_or(i & 4) + work_group_reduce_logical_xor(i > 1 ? i : 0),
  };
  for (int n = 0; i == 17 && n < 8; n++) out[n] = all[n];
#endif
}
