// A hint that LLVM's translator would refuse.

// run: --global 4 --local 4 --arg buffer:u32:1,2,3,4
// out: arg 0: 1 2 30 40
kernel void hinted(global uint *io) {
  uint id = get_global_id(0);
  if (__builtin_expect_with_probability(io[id] > 2, 1, 0.9)) io[id] *= 10;
}
