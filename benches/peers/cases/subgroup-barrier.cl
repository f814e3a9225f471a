// Barriers for a subgroup, which is one thread.
__attribute__((intel_reqd_sub_group_size(16)))
kernel void k(global float *y, global const float *a, global const float *x, int n) {
  int id = get_global_id(0);
  float u = a[id];
  sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  float v = x[id];
  sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  y[id] = u + v;
}
