// Composites of one repeated part, and a product that is rounded only with its sum.
// run: --global 1 --constant 0=3 --arg buffer:f32:4097,-16785408,0,0
// out: arg 0: 4.0 1.0 1.0 1.0
#version 460
#pragma use_replicated_composites
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(extensions = ["SPV_KHR_fma"], capabilities = [6030], id = 4427)
vec4 fused(vec4 a, vec4 b, vec4 c);
layout(constant_id = 0) const int n = 1;
const ivec2 pair = ivec2(n);
layout(binding = 0) buffer A { vec4 a; };
void main() {
  a = fused(vec4(a.x), vec4(a.x), vec4(a.y)) * vec4(2.0) - vec4(1.0);
  a.x += pair[int(a.y)];
}
