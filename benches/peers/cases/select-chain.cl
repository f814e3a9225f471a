// A small private array that loop counters index, with no hint to unroll.
kernel void k(global float4 *y, global const float *a, global const float4 *x, int n) {
  int id = get_global_id(0);
  float4 acc[4][2];
  for (uint i = 0; i < 4; i++) for (uint j = 0; j < 2; j++) acc[i][j] = 0;
  for (int t = 0; t < n; t++) {
    float u[4];
    for (uint i = 0; i < 4; i++) u[i] = a[(t * 64 + id) * 4 + i];
    for (uint j = 0; j < 2; j++) {
      float4 v = x[(t * 64 + id) * 2 + j];
      for (uint i = 0; i < 4; i++) acc[i][j] = mad((float4)u[i], v, acc[i][j]);
    }
  }
  for (uint i = 0; i < 4; i++) for (uint j = 0; j < 2; j++) y[id * 8 + i * 2 + j] = acc[i][j];
}
