// run: --global 2 --arg buffer:f32:1.5
// out: id 0: 1.5,3.0 4294967296
// out: id 1: 1.5,3.0 8589934592
#version 460
#extension GL_EXT_debug_printf : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 2) in;
layout(binding = 0) buffer A { float x; };
void main() {
  uint id = gl_GlobalInvocationID.x;
  debugPrintfEXT("id %u: %.1v2f %ul", id, vec2(x, 2 * x), uint64_t(id + 1) << 32);
}
