// A block access goes by the first lane's pointer, whatever the others hold.
// peer: old igc
// run: --global 8 --local 8 --arg buffer:u32[12] --arg buffer:u32:0,1,2,3,4,5,6,7,8,9,10,11
// out: arg 0: 4 5 6 7 8 9 10 11 0 0 0 0
__attribute__((intel_reqd_sub_group_size(8)))
kernel void shift(global uint *out, global const uint *in) {
  int id = get_global_id(0);
  intel_sub_group_block_write(out + 4 * id, intel_sub_group_block_read(in + 4 * id + 4));
}
