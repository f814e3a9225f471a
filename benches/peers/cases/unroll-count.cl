// A hint to unroll by 8 where the trips are not known, and a strided address.
kernel void k(global float *y, global const float *a, global const float *x, int n) {
  int id = get_global_id(0), ld = get_global_size(0);
  float s = 0;
  #pragma unroll 8
  for (int j = 0; j < 4 * n; j++) s += a[j * ld + id] * x[j];
  y[id] = s;
}
