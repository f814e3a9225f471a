// Functions that ask to be called, with pointers to each space and a barrier inside.
// peer: igc
#define CALLED __attribute__((noinline))

CALLED void mix_in(uint *to, uint count, uint x) {
  for (uint n = 0; n < count; n++) {
    if (to[n] == 3) return;
    to[n] = to[n] * 3 + x;
  }
}

CALLED uint mirror(local uint *row, uint x) {
  uint id = get_local_id(0);
  row[id] = x;
  mix_in(row + id, 1, 1);
  barrier(CLK_LOCAL_MEM_FENCE);
  x = row[get_local_size(0) - 1 - id];
  barrier(CLK_LOCAL_MEM_FENCE);
  return x;
}

// run: --entry spaces --global 4 --local 4 --arg buffer:u32:1,2,3,4 --arg u32:2
// out: arg 0: 115 103 187 79
kernel void spaces(global uint *io, uint count) {
  local uint row[4];
  uint id = get_global_id(0), own[2] = { id, 1 };
  mix_in(own, count, io[id]);
  mix_in(io + id, 1, 10);
  io[id] = mirror(row, mirror(row, own[0] + own[1]) + io[id]);
}
