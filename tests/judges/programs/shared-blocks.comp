// Blocks in workgroup memory are views of the same bytes.
// run: --global 4 --arg buffer:u32[2]
// out: arg 0: 67305985 7
#version 460
#extension GL_EXT_shared_memory_block : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer O { uint o[]; };
shared Words { uint first; layout(offset = 64) uint far; } words;
shared Bytes { uint8_t each[4]; } bytes;
void main() {
  uint i = gl_LocalInvocationIndex;
  if (i == 0) words.far = 7;
  bytes.each[i] = uint8_t(i + 1);
  barrier();
  o[0] = words.first;
  o[1] = words.far;
}
