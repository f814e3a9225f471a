// Which lanes run a subgroup operation on the way out of a loop.
// peer: old igc
#define KERNEL __attribute__((intel_reqd_sub_group_size(8))) kernel void

// run: --entry sum --global 8 --local 8 --arg buffer:u32:0,1,2,0,1,2,3,7 --arg u32:4
// out: arg 0: 3 5 7 3 5 7 6 99
KERNEL sum(global uint *io, uint end) {
  uint i = get_global_id(0), key = io[i], r = 99;
  for (uint n = 0; n < end; n++)
    if (key == n) { r = sub_group_non_uniform_reduce_add(i); break; }
  io[i] = r;
}

// run: --entry scoped --global 8 --local 8 --arg buffer:u32:0,1,2,0,1,2,3,7 --arg u32:4
// out: arg 0: 9 18 36 9 18 36 0 99
KERNEL scoped(global uint *io, uint end) {
  uint i = get_global_id(0), key = io[i], r = 99;
  for (uint n = 0; n < end; n++) {
    uint distance = key - n;
    if (distance == 0) { r = sub_group_ballot(i < 6).x; break; }
  }
  io[i] = r;
}

// run: --entry only_exit --global 8 --local 8 --arg buffer:u32:0,1,2,0,1,2,3,7
// out: arg 0: 28 28 28 28 28 28 28 28
KERNEL only_exit(global uint *io) {
  uint i = get_global_id(0), key = io[i], r;
  for (;;)
    if (key == sub_group_broadcast_first(key)) { r = sub_group_non_uniform_reduce_add(i); break; }
  io[i] = r;
}

// run: --entry stored --global 8 --local 8 --arg buffer:u32:0,1,2,0,1,2,3,7 --arg u32:4
// out: arg 0: 3 5 7 3 5 7 6 7
KERNEL stored(global uint *io, uint end) {
  uint i = get_global_id(0), key = io[i];
  for (uint n = 0; n < end; n++)
    if (key == n) { io[i] = sub_group_non_uniform_reduce_add(i); break; }
}

// run: --entry after --global 8 --local 8 --arg buffer:u32:0,1,2,0,1,2,3,7 --arg u32:4
// out: arg 0: 13 13 13 13 13 13 13 13
KERNEL after(global uint *io, uint end) {
  uint i = get_global_id(0), key = io[i], n = 0;
  for (; n < end; n++)
    if (key == n) break;
  io[i] = sub_group_non_uniform_reduce_add(n);
}
