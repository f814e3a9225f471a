// Time passes, and more of it over more work.
// run: --global 2 --arg buffer:u32:0,100,0
// out: arg 0: 1 1 4950
#version 460
#extension GL_ARB_shader_clock : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 2) in;
layout(binding = 0) buffer A { uint a[]; };
void main() {
  uint i = gl_LocalInvocationIndex, count = a[1];
  uint64_t start = clockARB(), soon = pack64(clock2x32ARB());
  for (uint n = 0; n < count; n++) atomicAdd(a[2], i * n);
  uint64_t late = clockARB();
  a[i] = uint(start < soon && late - soon > count + soon - start);
}
