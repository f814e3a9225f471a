// Neighbouring bytes, as in quantised weights.
typedef struct { short scale; char q[16]; } block;
kernel void k(global float *y, global const block *w, global const float *x, int n) {
  int id = get_global_id(0);
  float s = 0;
  for (int b = 0; b < n; b++) {
    global const block *p = w + id * n + b;
    int t = 0;
    for (int i = 0; i < 16; i++) t += p->q[i] * (i + b);
    s += (float)t * p->scale;
  }
  y[id] = s;
}
