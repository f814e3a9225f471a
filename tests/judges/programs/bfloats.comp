// Ties go to even, an integer is rounded once, and a dot product is summed before it is rounded.
// run: --global 1 --arg buffer:f32:257,259,-1.99999,3 --arg buffer:i32:16842753,0 --constant 0=0.3
// out: arg 0: 256.0 260.0 -2.0 0.30078125
// out: arg 1: 16908288 133120
#version 460
#extension GL_EXT_bfloat16 : require
layout(constant_id = 0) const float GIVEN = 1;
layout(binding = 0) buffer F { vec4 floats; };
layout(binding = 1) buffer I { int wide, dotted; };
void main() {
  bf16vec4 narrow = bf16vec4(floats);
  floats = vec4(vec3(narrow.xyz), float(bfloat16_t(GIVEN)));
  wide = int(bfloat16_t(wide));
  dotted = int(dot(narrow, narrow));
}
