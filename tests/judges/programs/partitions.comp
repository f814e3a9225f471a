// Reductions and scans within the sets of lanes that hold equal keys.
// run: --global 7 --arg buffer:f32:1,2,1,nan,2,1,nan --arg buffer:u32[7] --arg buffer:u32[7] --arg buffer:f32[7] --arg buffer:u32[7]
// out: arg 1: 37 18 37 8 18 37 64
// out: arg 2: 7 5 7 3 5 7 6
// out: arg 3: inf inf 0.0 inf -1.0 -2.0 inf
// out: arg 4: 1 2 3 4 10 18 7
#version 460
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_NV_shader_subgroup_partitioned : require
layout(local_size_x = 7) in;
layout(binding = 0) buffer K { float keys[]; };
layout(binding = 1) buffer M { uint masks[]; };
layout(binding = 2) buffer S { uint sums[]; };
layout(binding = 3) buffer L { float least[]; };
layout(binding = 4) buffer P { uint products[]; };
void main() {
  uint i = gl_LocalInvocationIndex;
  uvec4 mask = subgroupPartitionNV(keys[i]);
  masks[i] = mask.x;
  sums[i] = subgroupPartitionedAddNV(uvec2(1, i), mask).y;
  least[i] = subgroupPartitionedExclusiveMinNV(float(-int(i)), mask);
  products[i] = subgroupPartitionedInclusiveMulNV(i + 1, mask);
}
