// Lanes stay apart until the end of a construct, and all meet there.
// run: --global 8 --arg buffer:u32:0,1,2,0,1,2,3,7 --arg buffer:u32[8] --constant 9=1
// out: arg 0: 9 18 36 9 18 36 64 128
// out: arg 1: 510 510 510 510 510 510 510 510
#version 460
#extension GL_EXT_maximal_reconvergence : require
#extension GL_EXT_subgroup_uniform_control_flow : require
#extension GL_KHR_shader_subgroup_ballot : require
layout(local_size_x = 8) in;
layout(binding = 0) buffer A { uint keys[]; };
layout(binding = 1) buffer B { uint after[]; };
uint peers(uint key) {
  for (;;)
    if (key == subgroupBroadcastFirst(key)) return subgroupBallot(true).x;
}
void main() [[maximally_reconverges, subgroup_uniform_control_flow]] {
  uint i = gl_LocalInvocationIndex, key = keys[i];
  for (uint n = 0;; n++) {
    if (n < key) continue;
    keys[i] = subgroupBallot(true).x;
    break;
  }
  after[i] = subgroupBallot(true).x;
  after[i] += peers(key) - keys[i] + subgroupBallot(true).x;
}
