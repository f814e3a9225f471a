// Arithmetic on halves, which should cost half of that on floats.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void k(global float *y, global const float *a, global const float *x, int n) {
  int id = get_global_id(0);
  half16 p = convert_half16(vload16(id, a)), q = convert_half16(vload16(id, x)), r = p - q;
  for (int i = 0; i < 4 * n; i++) { r = fma(r, p, q); r = fma(r, q, p); }
  vstore16(convert_float16(r), id, y);
}
