// A lane's number may be signed, as a plain literal is to naga.
// run: --global 4 --arg buffer:u32:1,2,3,4 --constant scale=10
// out: arg 0: 342210 332120 322430 312340
enable subgroups;
@group(0) @binding(0) var<storage, read_write> a: array<u32>;
override scale: u32;
const THIRD = 2;
fn mirrored(x: u32, own: i32) -> u32 { return subgroupShuffle(x, 3 - own); }
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
  let x = a[i];
  var digits = subgroupBroadcast(x, THIRD) * 10 + mirrored(x, i32(i));
  if scale > 0 { digits = digits * 10 + quadBroadcast(x, 1i); }
  digits = digits * 10 + subgroupShuffleXor(x, 1);
  a[i] = (digits * 10 + subgroupShuffleUp(x, 0)) * scale;
}
