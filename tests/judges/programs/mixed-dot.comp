// Products of halves that only an f32 can hold.
// run: --global 1 --arg buffer:f16:1024,3,1024,0.5 --arg buffer:f32:0.25
// out: arg 1: 1048577.8
#version 460
#extension GL_EXT_spirv_intrinsics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
float dot2(f16vec2 a, f16vec2 b, float sum);
layout(binding = 0) buffer I { f16vec2 a, b; };
layout(binding = 1) buffer O { float sum; };
void main() { sum = dot2(a, b, sum); }
