// The number of elements of a product that are what plain arithmetic gives.
// run: --global 32 --arg buffer:u32[1]
// out: arg 0: 256
enable f16;
enable wgpu_cooperative_matrix;
@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;
var<workgroup> factors: array<f16, 256>;
var<workgroup> sums: array<f16, 256>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) own: u32) {
  for (var at = own; at < 256; at += 32) { factors[at] = f16(at * 7 % 11) - 5; }
  workgroupBarrier();
  let a = coopLoadT<coop_mat16x16<f16, A>>(&factors[0], 16);
  let b = coopLoad<coop_mat16x16<f16, B>>(&factors[0], 16);
  let c = coopLoadT<coop_mat16x16<f16, C>>(&factors[0], 16);
  coopStoreT(coopMultiplyAdd(a, b, c) + c, &sums[0], 16);
  workgroupBarrier();
  for (var at = own; at < 256; at += 32) {
    var sum = 2 * factors[at];
    for (var k = 0u; k < 16; k++) { sum += factors[at / 16 * 16 + k] * factors[at % 16 * 16 + k]; }
    if sums[at] == sum { atomicAdd(&count, 1); }
  }
}
