// The command line declares Intel's products. Each row of A is 16 pairs of -1 and 2, and B is all 3.
// run: --global 16 --arg buffer:i32[2]
// out: arg 0: 58 68
__attribute__((intel_reqd_sub_group_size(16))) kernel void product(global int2 *sums) {
  int2 own = intel_sub_group_i8_u8_matrix_mad_k32((short2)0x02ff, (uint8)0x03030303, (int2)(10, 20));
  if (get_sub_group_local_id() == 5) *sums = own;
}
