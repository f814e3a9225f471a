// What `joint_matrix` has beyond a plain product. Each kernel counts the elements that are right.
// run: --entry checked --global 16 --arg buffer:i8[4096] --arg buffer:i32[4096] --arg buffer:i32[1]
// out: arg 2: 4096
// run: --entry bfloats --global 16 --arg buffer:u16[4096] --arg buffer:f32[4096] --arg buffer:i32[1]
// out: arg 2: 512
// run: --entry rounded --global 16 --arg buffer:f32[4096] --arg buffer:f32[4096] --arg buffer:i32[1]
// out: arg 2: 128
#include <sycl/sycl.hpp>

using namespace sycl;
using namespace ext::oneapi::experimental::matrix;
using namespace ext::intel::experimental::matrix;
using ext::oneapi::bfloat16;
namespace oneapi_ = ext::oneapi::experimental;

constexpr int SIDE = 64;
static int number(int row, int column) { return (row * SIDE + column) * 7 % 11 - 5; }

template <class T> static auto global(T *pointer) {
  return address_space_cast<access::address_space::global_space, access::decorated::no>(pointer);
}

// `Body` computes `out` from `in`, and says what the first `ROWS` by `COLUMNS` of it must be.
template <class Body, class In, class Out> void check(queue &q, In *in, Out *out, int *count) {
  q.parallel_for<Body>(nd_range<1>(16, 16), [in, out, count](nd_item<1> item) [[sycl::reqd_sub_group_size(16)]] {
    auto group = item.get_sub_group();
    int lane = item.get_local_id(0), right = 0;
    for (int at = lane; at < SIDE * SIDE; at += 16) in[at] = Body::input(at / SIDE, at % SIDE);
    group_barrier(group);
    Body::run(group, in, out);
    group_barrier(group);
    for (int row = 0; row < Body::ROWS; row++)
      for (int column = lane; column < Body::COLUMNS; column += 16)
        right += out[row * SIDE + column] == Body::expected(row, column);
    *count = reduce_over_group(group, right, plus<>());
  });
}

struct checked {
  static constexpr int ROWS = SIDE, COLUMNS = SIDE;
  static int8_t input(int row, int column) { return number(row, column); }
  static void run(sub_group group, int8_t *in, int *out) {
    joint_matrix<sub_group, int8_t, use::a, 8, 32, layout::row_major> a;
    joint_matrix<sub_group, int8_t, use::b, 32, 16, layout::row_major> b;
    joint_matrix<sub_group, int, use::accumulator, 8, 16> c;
    joint_matrix_prefetch<8, 32>(group, in, SIDE, layout::row_major, oneapi_::properties{oneapi_::prefetch_hint_L1});
    joint_matrix_load_checked(group, a, global(in), SIDE, 9, SIDE, 3, 40);
    joint_matrix_load(group, b, global(in + 8), SIDE);
    joint_matrix_fill_checked(group, c, 1, 6, 9, 2, 1);
    joint_matrix_mad(group, c, a, b, c);
    ext::intel::experimental::matrix::joint_matrix_apply(group, c, [](int &x, size_t row, size_t column) { x += 1000 * row + 50 * column; });
    joint_matrix_store_checked(group, c, global(out), SIDE, layout::row_major, 12, 18, 5, 4);
  }
  static int expected(int row, int column) {
    if (row < 5 || row >= 12 || column < 4 || column >= 18) return 0;
    row -= 5, column -= 4;
    int sum = (row < 4 && column < 8) + 1000 * row + 50 * column;
    for (int k = 0; k < 24 && row < 6; k++) sum += number(3 + row, 40 + k) * number(k, 8 + column);
    return sum;
  }
};

// The accumulators are an array that stays in memory.
struct bfloats {
  static constexpr int ROWS = 16, COLUMNS = 32;
  static bfloat16 input(int row, int column) { return float(number(row, column)); }
  static void run(sub_group group, bfloat16 *in, float *out) {
    joint_matrix<sub_group, bfloat16, use::a, 8, 16, layout::row_major> a;
    joint_matrix<sub_group, bfloat16, use::b, 16, 16, layout::col_major> b;
    joint_matrix<sub_group, float, use::accumulator, 8, 16> c[2][2];
#pragma nounroll
    for (int i = 0; i < 4; i++) joint_matrix_fill(group, c[i / 2][i % 2], i);
#pragma nounroll
    for (int i = 0; i < 2; i++) {
      joint_matrix_load(group, a, global(in + 8 * i * SIDE), SIDE);
      for (int j = 0; j < 2; j++) {
        joint_matrix_load(group, b, global(in + 16 * j * SIDE), SIDE);
        joint_matrix_mad(group, c[i][j], a, b, c[i][j]);
        joint_matrix_store(group, c[i][j], global(out + 8 * i * SIDE + 16 * j), SIDE, layout::row_major);
      }
    }
  }
  static float expected(int row, int column) {
    int sum = row / 8 * 2 + column / 16;
    for (int k = 0; k < 16; k++) sum += number(row, k) * number(column, k);
    return sum;
  }
};

// Cutting these inputs short, where they should be rounded, would change the sums.
struct rounded {
  static constexpr int ROWS = 8, COLUMNS = 16;
  static float input(int row, int column) { return number(row, column) * (row < 8 ? 0.99999f : 1); }
  static void run(sub_group group, float *in, float *out) {
    joint_matrix<sub_group, precision::tf32, use::a, 8, 8, layout::row_major> a;
    joint_matrix<sub_group, precision::tf32, use::b, 8, 16, layout::row_major> b;
    joint_matrix<sub_group, float, use::accumulator, 8, 16> c;
    joint_matrix_load(group, a, global(in), SIDE);
    oneapi_::matrix::joint_matrix_apply(group, a, [](float &x) { x = round_to_tf32(x); });
    joint_matrix_load(group, b, global(in + 8 * SIDE), SIDE);
    joint_matrix_fill(group, c, 0);
    joint_matrix_mad(group, c, a, b, c);
    joint_matrix_store(group, c, global(out), SIDE, layout::row_major);
  }
  static float expected(int row, int column) {
    int sum = 0;
    for (int k = 0; k < 8; k++) sum += number(row, k) * number(8 + k, column);
    return sum;
  }
};

void run(queue &q, int8_t *bytes, bfloat16 *halves, float *floats, int *integers) {
  check<checked>(q, bytes, integers, integers);
  check<bfloats>(q, halves, floats, integers);
  check<rounded>(q, floats, floats, integers);
}
