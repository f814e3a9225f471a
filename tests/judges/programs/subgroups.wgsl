// run: --global 4 --arg buffer:u32:1,2,3,4
// out: arg 0: 10 110 10 10
diagnostic(off, subgroup_uniformity);
enable /* enable /* nested */ subgroups; */ subgroups, f16;
enable subgroups;
@group(0) @binding(0) var<storage, read_write> a: array<u32>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
  a[i] = u32(subgroupAdd(f16(a[i])));
  if i > 0 && subgroupElect() { a[i] += 100; }
}
