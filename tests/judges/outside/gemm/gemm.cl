// N is the engine's width. With 8, B is packed and rows are block reads. With 16, tiles are 2D blocks.
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)
#define LINES(read) (int8)(read(0), read(1), read(2), read(3), read(4), read(5), read(6), read(7))

__attribute__((intel_reqd_sub_group_size(N)))
kernel void gemm(global uint *a, global uint *b, global uint *c, int n, int k) {
  int top = 32 * get_group_id(1), left = 2 * N * get_group_id(0), m = 32 * get_num_groups(1);
  float8 sums[4][2];
#if N == 8
#define AT(r) (c + (top + 8 * i + r) * n + left + N * j)
#define C(r) intel_sub_group_block_read(AT(r))
#define A(r) intel_sub_group_block_read(a + ((top + 8 * i + r) * k + step) / 2)
#define B(r) intel_sub_group_block_read(b + (step / 2 + r) * n + left + N * j)
  EACH(i, 4) EACH(j, 2) sums[i][j] = as_float8(LINES(C));
  for (int step = 0; step < k; step += 16) {
    int8 right[2];
    EACH(j, 2) right[j] = LINES(B);
    EACH(i, 4) {
      int8 rows = LINES(A);
      EACH(j, 2) sums[i][j] = intel_sub_group_f16_f16_matrix_mad_k16(rows, right[j], sums[i][j]);
    }
  }
  EACH(i, 4) EACH(j, 2) EACH(r, 8) intel_sub_group_block_write(AT(r), as_uint(sums[i][j][r]));
#else
#define C c, 4 * n, m, 4 * n, (int2)(left + N * j, top + 8 * i), (private uint *)&sums[i][j]
  EACH(i, 4) EACH(j, 2) intel_sub_group_2d_block_read_32b_8r16x1c(C);
  for (int step = 0; step < k; step += 16) {
    short8 rows[4];
    int8 right[2];
    intel_sub_group_2d_block_read_16b_32r16x1c(a, 2 * k, m, 2 * k, (int2)(step, top), (private ushort *)rows);
    intel_sub_group_2d_block_read_transform_16b_16r16x2c(b, 2 * n, k, 2 * n, (int2)(left, step), (private uint *)right);
    EACH(i, 4) EACH(j, 2) sums[i][j] = intel_sub_group_f16_f16_matrix_mad_k16(rows[i], right[j], sums[i][j]);
  }
  EACH(i, 4) EACH(j, 2) intel_sub_group_2d_block_write_32b_8r16x1c(C);
#endif
}
