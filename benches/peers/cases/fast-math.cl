// Relaxed maths, which the maths unit does alone.
// options: -cl-fast-relaxed-math
kernel void k(global float *y, global const float *a, global const float *x, int n) {
  int id = get_global_id(0);
  float u = a[id], v = x[id] + 2;
  y[id] = sin(u) * cos(v) + exp(u) / v + pow(v, u) + log(v);
}
