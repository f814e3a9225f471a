// A tile of accumulators, as in every tuned GEMM.
__attribute__((reqd_work_group_size(32, 1, 1)))
kernel void k(global float *c, global const float *a, global const float *b, int n) {
  int id = get_global_id(0);
  float acc[8][8];
  #pragma unroll
  for (int i = 0; i < 8; i++)
    #pragma unroll
    for (int j = 0; j < 8; j++) acc[i][j] = 0;
  for (int t = 0; t < n; t += 4)
    #pragma unroll
    for (int i = 0; i < 8; i++)
      #pragma unroll
      for (int j = 0; j < 8; j++)
        #pragma unroll
        for (int u = 0; u < 4; u++) acc[i][j] += a[(id * 8 + i) * 16 + t + u] * b[(id * 8 + j) * 16 + t + u];
  #pragma unroll
  for (int i = 0; i < 8; i++)
    #pragma unroll
    for (int j = 0; j < 8; j++) c[id * 64 + i * 8 + j] = acc[i][j];
}
