// From OpenCL 2.0 on, the last group on each axis may be smaller.
// peer: igc
// run: --entry sizes --global 5,3 --local 2,2 --arg buffer:u32[15]
// out: arg 0: 224 224 224 224 124 224 224 224 224 124 214 214 214 214 114
__attribute__((reqd_work_group_size(2, 2, 1)))
kernel void sizes(global uint *out) {
  uint whole = get_enqueued_local_size(0) * get_enqueued_local_size(1);
  out[get_global_linear_id()] = 100 * get_local_size(0) + 10 * get_local_size(1) + whole;
}

// run: --entry sums --global 70 --local 48 --arg buffer:u32[2]
// out: arg 0: 1128 1287
kernel void sums(global uint *out) {
  out[get_group_id(0)] = work_group_reduce_add((uint)get_global_id(0));
}
