// N is the engine's width. With 8, B is packed.
#include <sycl/sycl.hpp>

using namespace sycl;
using namespace ext::oneapi::experimental::matrix;

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)

template <class T> static auto global(T *pointer) {
  return address_space_cast<access::address_space::global_space, access::decorated::no>(pointer);
}

template <int N> struct Gemm {
  half *a, *b;
  float *c;
  int n, k;

  [[sycl::reqd_sub_group_size(N)]] void operator()(nd_item<2> item) const {
    constexpr int PACKED = N == 8 ? 2 : 1;
    auto group = item.get_sub_group();
    int top = 32 * item.get_group(0), left = 2 * N * item.get_group(1);
    joint_matrix<sub_group, float, use::accumulator, 8, N> sums[4][2];
    auto tile = [&](int i, int j) { return global(c + (top + 8 * i) * n + left + N * j); };
    EACH(i, 4) EACH(j, 2) joint_matrix_load(group, sums[i][j], tile(i, j), n, layout::row_major);
    for (int step = 0; step < k; step += 16) {
      joint_matrix<sub_group, half, use::b, 16, N, N == 8 ? layout::ext_intel_packed : layout::row_major> right[2];
      EACH(j, 2) joint_matrix_load(group, right[j], global(b + step * n + PACKED * (left + N * j)), PACKED * n);
      EACH(i, 4) {
        joint_matrix<sub_group, half, use::a, 8, 16, layout::row_major> rows;
        joint_matrix_load(group, rows, global(a + (top + 8 * i) * k + step), k);
        EACH(j, 2) joint_matrix_mad(group, sums[i][j], rows, right[j], sums[i][j]);
      }
    }
    EACH(i, 4) EACH(j, 2) joint_matrix_store(group, sums[i][j], tile(i, j), n, layout::row_major);
  }
};

void run(queue &q, nd_range<2> grid, Gemm<8> narrow, Gemm<16> wide) {
  q.parallel_for(grid, narrow);
  q.parallel_for(grid, wide);
}
