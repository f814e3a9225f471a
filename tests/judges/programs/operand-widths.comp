// Operands that are narrower or wider than the 32 bits that the operation works in.
// run: --global 2 --arg buffer:i64:-4294967295,4294967297 --arg buffer:f32:1,1 --arg buffer:i8:3,100 --arg buffer:u32[2]
// out: arg 1: 0.0 inf
// out: arg 3: 3 100
#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 2) in;
layout(binding = 0) buffer E { int64_t exponents[]; };
layout(binding = 1) buffer X { float x[]; };
layout(binding = 2) buffer I { int8_t indices[]; };
layout(binding = 3) buffer O { uint picked[]; };
spirv_instruction(set = "GLSL.std.450", id = 53) float wide_ldexp(float x, int64_t exponent);
#define FOUR(n) n, n + 1, n + 2, n + 3
#define TWENTY(n) FOUR(n), FOUR(n + 4), FOUR(n + 8), FOUR(n + 12), FOUR(n + 16)
#define HUNDRED(n) TWENTY(n), TWENTY(n + 20), TWENTY(n + 40), TWENTY(n + 60), TWENTY(n + 80)
const uint table[300] = { HUNDRED(0), HUNDRED(100), HUNDRED(200) };
void main() {
  uint i = gl_GlobalInvocationID.x;
  x[i] = wide_ldexp(x[i], exponents[i]);
  picked[i] = table[indices[i]];
}
