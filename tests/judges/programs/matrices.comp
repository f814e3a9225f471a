// Each count is of the elements that are what plain arithmetic gives: all 256 of a 16x16 matrix.
// run: --global 32 --arg buffer:u32[7]
// out: arg 0: 256 256 256 256 256 256 256
// run: --global 32 --simd 16 --arg buffer:u32[7]
// out: arg 0: 256 256 256 256 256 256 256
// run: --global 32 --constant 0=3 --arg buffer:u32[7]
// error: M and N can be any multiples of 8
#version 460
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_bfloat16 : require
layout(local_size_x = 32) in;
layout(constant_id = 0) const int N = 16;
layout(binding = 0) buffer Counts { uint counts[]; };
shared float floats[256], results[256];
shared uint bytes[64];
shared int integers[256];

const int ROWS = gl_CooperativeMatrixLayoutRowMajor, COLUMNS = gl_CooperativeMatrixLayoutColumnMajor;
#define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, N, N, gl_MatrixUse##use>
#define EACH for (uint at = gl_LocalInvocationID.x, r = at / 16, c = at % 16; at < 256; at += 32, r += 2)
#define CHECK(index, matrix, array, layout, term, expected) {                                      \
    if (gl_SubgroupID == 0) coopMatStore(matrix, array, 0, 16, layout);                            \
    barrier();                                                                                     \
    EACH {                                                                                         \
      int sum = 0;                                                                                 \
      for (uint k = 0; k < 16; k++) sum += term;                                                   \
      if (array[at] == expected) atomicAdd(counts[index], 1);                                      \
    }                                                                                              \
    barrier();                                                                                     \
  }

int number(uint row, uint column) { return int((row * 16 + column) * 7 % 11) - 5; }
int byte(uint row, uint column) { return int(bytes[row * 4 + column / 4] >> 8 * (column % 4) & 255); }

void main() {
  EACH floats[at] = number(r, c);
  EACH if (at < 64) bytes[at] = at * 2654435761u;
  barrier();
  MATRIX(float, A) a;
  MATRIX(float, B) b;
  MATRIX(float, Accumulator) start;
  coopMatLoad(a, floats, 0, 16, ROWS);
  coopMatLoad(b, floats, 0, 16, COLUMNS);
  coopMatLoad(start, floats, 0, 16, ROWS);
#define PRODUCT number(r, k) * number(c, k)
  CHECK(0, coopMatMulAdd(a, b, start), results, ROWS, PRODUCT, sum + number(r, c));
  MATRIX(float16_t, Accumulator) halves = MATRIX(float16_t, Accumulator)(0.5);
  halves = coopMatMulAdd(MATRIX(float16_t, A)(a), MATRIX(float16_t, B)(b), halves);
  CHECK(1, MATRIX(float, Accumulator)(halves), results, ROWS, PRODUCT, sum + 0.5);
  CHECK(2, coopMatMulAdd(MATRIX(bfloat16_t, A)(a), MATRIX(bfloat16_t, B)(b), start), results, COLUMNS, PRODUCT, sum + number(c, r));

  MATRIX(float, Accumulator) mixed = (start * start - start) * 2.0 / MATRIX(float, Accumulator)(4.0);
  for (int i = 0; i < mixed.length(); i++) mixed[i] = max(-mixed[i], start[i]);
  CHECK(3, mixed, results, ROWS, 0, max(number(r, c) * (1 - number(r, c)) / 2, number(r, c)));

  MATRIX(int8_t, A) signs;
  MATRIX(uint8_t, B) sizes;
  coopMatLoad(signs, bytes, 0, 4, ROWS);
  coopMatLoad(sizes, bytes, 0, 4, ROWS);
#define BYTES int(int8_t(byte(r, k))) * byte(k, c)
  CHECK(4, coopMatMulAdd(signs, sizes, MATRIX(int, Accumulator)(7)) * 3, integers, ROWS, BYTES, 3 * (sum + 7));
  const int NEAR = 0x7fffff00;
  CHECK(5, coopMatMulAdd(signs, sizes, MATRIX(int, Accumulator)(NEAR), gl_MatrixOperandsSaturatingAccumulation),
        integers, ROWS, BYTES, NEAR + min(sum, 255));
  CHECK(6, MATRIX(int, A)(signs), integers, COLUMNS, 0, int(int8_t(byte(c, r))));
}
