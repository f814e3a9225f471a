// An array of buffers with no size gets one from a constant.
// run: --global 3 --constant inputs.length=3 --arg buffer:u32[3] --arg buffer:u32:10 --arg buffer:u32:20 --arg buffer:u32:30
// out: arg 0: 30 20 10
// run: --global 3 --constant 0.1.length=0
// error: `0.1.length` must be a whole number of 1 or more
#version 460
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 3) in;
layout(binding = 0) buffer O { uint o[]; };
layout(binding = 1) buffer I { uint value; } inputs[];
void main() {
  uint i = gl_LocalInvocationIndex;
  o[i] = inputs[nonuniformEXT(2 - i)].value;
}
