#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_control_flow_attributes : require
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer A { float16_t a[]; };
layout(binding = 1) readonly buffer B { float16_t b[]; };
layout(binding = 2) buffer C { float c[]; };
layout(push_constant) uniform Sizes { uint n, k; };

const int ROWS = gl_CooperativeMatrixLayoutRowMajor;
#define EACH(i, count) [[unroll]] for (uint i = 0; i < count; i++)

void main() {
  uint top = 32 * gl_WorkGroupID.y, left = 32 * gl_WorkGroupID.x;
  coopmat<float, gl_ScopeSubgroup, 8, 16, gl_MatrixUseAccumulator> sums[4][2];
  EACH(i, 4) EACH(j, 2) coopMatLoad(sums[i][j], c, (top + 8 * i) * n + left + 16 * j, n, ROWS);
  for (uint step = 0; step < k; step += 16) {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> right[2];
    EACH(j, 2) coopMatLoad(right[j], b, step * n + left + 16 * j, n, ROWS);
    EACH(i, 4) {
      coopmat<float16_t, gl_ScopeSubgroup, 8, 16, gl_MatrixUseA> rows;
      coopMatLoad(rows, a, (top + 8 * i) * k + step, k, ROWS);
      EACH(j, 2) sums[i][j] = coopMatMulAdd(rows, right[j], sums[i][j]);
    }
  }
  EACH(i, 4) EACH(j, 2) coopMatStore(sums[i][j], c, (top + 8 * i) * n + left + 16 * j, n, ROWS);
}
