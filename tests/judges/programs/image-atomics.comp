// Atomics on floats, and on an image that each work-item picks from an array with no size.
// run: --global 6 --constant images.length=2 --arg buffer:f32[3] --arg image:r32f:2x2 --arg image:r32f:2x2
// out: arg 0: 7.5 10.5 -5.0
#version 460
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_atomic_float : require
#extension GL_EXT_shader_atomic_float2 : require
layout(local_size_x = 6) in;
layout(binding = 0) buffer O { float o[]; };
layout(binding = 1, r32f) coherent uniform image2D images[];
void main() {
  uint i = gl_LocalInvocationIndex;
  imageAtomicAdd(images[nonuniformEXT(i & 1)], ivec2(1), i + 0.5);
  imageAtomicMin(images[1], ivec2(0), -float(i));
  memoryBarrierImage();
  barrier();
  if (i < 2) o[i] = imageAtomicExchange(images[nonuniformEXT(i)], ivec2(1), 0.0);
  o[2] = imageLoad(images[1], ivec2(0)).x;
}
