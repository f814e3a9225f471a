// One SYCL kernel for each thing that DPC++ emits beyond plain OpenCL.
#include <cassert>
#include <sycl/ext/intel/experimental/cache_control_properties.hpp>
#include <sycl/sycl.hpp>

using namespace sycl;
namespace oneapi_ = ext::oneapi::experimental;
namespace intel_ = ext::intel::experimental;

oneapi_::device_global<int, decltype(oneapi_::properties(oneapi_::device_image_scope))> counter;

SYCL_EXTERNAL void __spirv_ControlBarrierArriveINTEL(int execution, int memory, int semantics);
SYCL_EXTERNAL void __spirv_ControlBarrierWaitINTEL(int execution, int memory, int semantics);

static void twice(int *__restrict to, const int *__restrict from) {
  to[0] = from[0];
  to[1] = from[0] + 1;
}

#define KERNEL(name) q.parallel_for<name>(nd_range<1>(4, 4), [=](nd_item<1> item)
#define I item.get_global_id(0)
class scopes; class maths; class cached; class product; class halves; class bfloats; class split;
class checked; class global; class sum; class fields; class odd; class table;

struct __attribute__((packed)) Fields { unsigned low : 3; int middle : 11; unsigned high : 10; };

// Too long for one instruction.
struct Table {
  short squares[70000];
  constexpr Table() : squares() { for (long i = 0; i < 70000; i++) squares[i] = i * i % 1009; }
};
constexpr Table long_table;

void launch(queue &q, int *n, float *x, half *h) {
  // The second call reads what the first wrote, so the promises of each are its own.
  // run: --entry scopes --global 1 --arg buffer:i32:5,0,0,0,0 --arg i32:2
  // out: arg 0: 6 7 5 6 6
  int step = n[0];
  KERNEL(scopes) {
    twice(n + step, n);
    twice(n, n + step + 1);
    n[4] = n[0];
  });

  // run: --entry maths --global 4 --arg buffer:f32:1,4,16,64
  // out: arg 0: 4.0 3.5 3.25 3.125
  KERNEL(maths) { x[I] = sycl::sqrt(x[I]) / x[I] + 1 + 2; });

  // run: --entry cached --global 4 --arg buffer:f32:1,2,3,4
  // out: arg 0: 2.0 4.0 6.0 8.0
  KERNEL(cached) {
    using uncached = intel_::cache_control<intel_::cache_mode::uncached, oneapi_::cache_level::L1>;
    oneapi_::annotated_ptr<float, decltype(oneapi_::properties(intel_::read_hint<uncached>))> p{x};
    x[I] = 2 * p[I];
  });

  // run: --entry product --global 40 --local 40 --arg buffer:i32[3]
  // out: arg 0: 243 40 -64
  KERNEL(product) {
    int i = I;
    n[0] = reduce_over_group(item.get_group(), i % 8 ? 1 : 3, multiplies<>());
    n[1] = reduce_over_group(item.get_group(), i + 1, bit_xor<>());
    n[2] = reduce_over_group(item.get_group(), ~i, bit_and<>());
  });

  // run: --entry halves --global 40 --local 40 --arg buffer:f16:1,0.5,7,9
  // out: arg 0: 1.0 40.5 39.0 9.0
  KERNEL(halves) {
    using shared = atomic_ref<half, memory_order::relaxed, memory_scope::device>;
    shared(h[1]).fetch_add(half(1));
    shared(h[2]).fetch_max(half(int(I)));
  });

  // Two ties, which go to the even neighbour, and two that do not.
  // run: --entry bfloats --global 4 --arg buffer:f32:257,259,-3.14159,3.4e38
  // out: arg 0: 256.0 260.0 -3.140625 inf
  KERNEL(bfloats) { x[I] = ext::oneapi::bfloat16(x[I]); });

  // run: --entry split --global 64 --local 64 --arg buffer:i32[2]
  // out: arg 0: 64 64
  KERNEL(split) {
    constexpr int group = 2, global_memory = 0x200, release = 4, acquire = 2;
    atomic_ref<int, memory_order::relaxed, memory_scope::device>(n[0]).fetch_add(1);
    __spirv_ControlBarrierArriveINTEL(group, group, global_memory | release);
    __spirv_ControlBarrierWaitINTEL(group, group, global_memory | acquire);
    if (I == 0) n[1] = n[0];
  });

  // run: --entry checked --global 4 --arg buffer:i32:1,2,3,4
  // out: arg 0: 0 1 2 3
  // run: --entry checked --global 4 --arg buffer:i32:1,2,0,4
  // error: global id: [2,0,0], local id: [2,0,0] Assertion `n[item.get_global_id(0)] > 0` failed.
  KERNEL(checked) {
    assert(n[item.get_global_id(0)] > 0);
    n[I]--;
  });

  // run: --entry global --global 4 --arg buffer:i32[1]
  // out: arg 0: 4
  KERNEL(global) {
    atomic_ref<int, memory_order::relaxed, memory_scope::device>(counter.get()).fetch_add(1);
    group_barrier(item.get_group());
    n[0] = counter;
  });

  // run: --entry sum --global 4 --arg buffer:f32:1,2,3,4
  // out: arg 0: 1.0 3.0 6.0 10.0
  KERNEL(sum) { x[I] = inclusive_scan_over_group(item.get_sub_group(), x[I], plus<>()); });

  // Three bytes each, as 24-bit integers. The neighbours must survive.
  // run: --entry fields --global 2 --arg buffer:i32:0x050037fb,0x77550002
  // out: arg 0: -570935325 2002063425
  KERNEL(fields) {
    Fields &own = reinterpret_cast<Fields *>(n)[I];
    own.high = own.middle < 0 ? own.middle / 8 : 1 + own.middle;
    own.middle -= own.low;
  });

  // run: --entry odd --global 2 --arg buffer:i32:-7,40,0,0,0,0
  // out: arg 0: -7 40 -2 -7 -14 80
  KERNEL(odd) {
    _BitInt(6) small = n[I], other = n[1 - I];
    _BitInt(40) large = _BitInt(40)(n[I]) << 33;
    n[2 + I] = small > other ? small >> 2 : small / 3 + (small < 0);
    n[4 + I] = large / (_BitInt(40)(n[1 - I] ? 1 : 2) << 32);
  });

  // run: --entry table --global 3 --arg buffer:i32:5,65600,69999
  // out: arg 0: 25 225 615
  KERNEL(table) { n[I] = long_table.squares[n[I]]; });
}
