// A private array that is written as words and read as bytes.
kernel void k(global float *y, global const ushort *w, global const float *x, int n) {
  int id = get_global_id(0);
  ushort wide[4];
  uchar *narrow = (uchar *)wide;
  float s = 0;
  for (int b = 0; b < n; b++) {
    for (int i = 0; i < 4; i++) wide[i] = w[(id * n + b) * 4 + i] & 0x3f3f;
    for (int i = 0; i < 8; i++) s += narrow[i] * x[i];
  }
  y[id] = s;
}
