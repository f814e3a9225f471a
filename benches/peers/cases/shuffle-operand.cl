// A step of Intel's style of GEMM: a block read, then a shuffle from a constant lane as a multiplicand.
__attribute__((intel_reqd_sub_group_size(8)))
kernel void k(global float *y, global const float *a, global const float *x, int n) {
  float8 s = 0;
  for (int t = 0; t < n; t++) {
    float8 p = as_float8(intel_sub_group_block_read8((global const uint *)a + t * 64));
    float8 q = as_float8(intel_sub_group_block_read8((global const uint *)x + t * 64));
#define STEP(i) s = mad(intel_sub_group_shuffle(p, i), (float8)q.s##i, s);
    STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7)
  }
  vstore8(s, get_global_id(0), y);
}
