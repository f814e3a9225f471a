// Eight vector loads that can be in flight together.
__attribute__((intel_reqd_sub_group_size(16)))
kernel void k(global float4 *y, global const float4 *a, global const float4 *x, int n) {
  int id = get_global_id(0);
  float4 s0 = 0, s1 = 0, s2 = 0, s3 = 0;
  for (int t = 0; t < n; t++) {
    int at = id + t * 256;
    float4 a0 = a[at], a1 = a[at + 64], a2 = a[at + 128], a3 = a[at + 192];
    float4 b0 = x[at], b1 = x[at + 64], b2 = x[at + 128], b3 = x[at + 192];
#define ROW(a) a.x * b0 + a.y * b1 + a.z * b2 + a.w * b3
    s0 += ROW(a0); s1 += ROW(a1); s2 += ROW(a2); s3 += ROW(a3);
  }
  y[id] = s0; y[id + 64] = s1; y[id + 128] = s2; y[id + 192] = s3;
}
