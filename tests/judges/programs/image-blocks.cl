// Block reads and writes on images, against texel reads and writes. Each kernel counts the elements
// that it finds right, in reading and then in writing.
// peer: igc
#define WIDTH 40
#define HEIGHT 20
uchar byte_at(int x, int y) { return 7 * x + 31 * y + (x >> 5); }

// Outside the image, a read finds the edge.
ulong element_at(int x, int y, int size) {
  ulong bits = 0;
  for (int at = x + size - 1; at >= x; at--)
    bits = bits << 8 | byte_at(4 * clamp(at >> 2, 0, WIDTH - 1) + (at & 3), clamp(y, 0, HEIGHT - 1));
  return bits;
}

#define SETTLE barrier(CLK_IMAGE_MEM_FENCE)
#define KERNEL(name, lanes, type, rows, suffix)                                                    \
  __attribute__((intel_reqd_sub_group_size(lanes)))                                                \
  kernel void name(global uint *right, read_write image2d_t image, int x, int y) {                 \
    int lane = get_local_id(0), size = sizeof(type);                                               \
    for (int at = lane; at < WIDTH * HEIGHT; at += lanes) {                                        \
      int2 place = (int2)(at % WIDTH, at / WIDTH);                                                 \
      write_imageui(image, place, convert_uint4(as_uchar4((uint)element_at(4 * place.x, place.y, 4)))); \
    }                                                                                              \
    SETTLE;                                                                                        \
    type##rows block = intel_sub_group_block_read##suffix(image, (int2)(x, y));                    \
    for (int row = 0; row < rows; row++)                                                           \
      if (((type *)&block)[row] == (type)element_at(x + size * lane, y + row, size)) atomic_inc(right); \
    SETTLE;                                                                                        \
    intel_sub_group_block_write##suffix(image, (int2)(8, 1), ~block);                              \
    SETTLE;                                                                                        \
    for (int at = lane; at < WIDTH * HEIGHT; at += lanes) {                                        \
      int2 place = (int2)(at % WIDTH, at / WIDTH), within = place - (int2)(2, 1);                  \
      bool is_written = all(within >= 0) && 4 * within.x < size * lanes && within.y < rows;        \
      uint expected = is_written ? ~element_at(x + 4 * within.x, y + within.y, 4)                  \
                                 : element_at(4 * place.x, place.y, 4);                            \
      if (as_uint(convert_uchar4(read_imageui(image, place))) == expected) atomic_inc(right + 1);  \
    }                                                                                              \
  }

// run: --entry dwords --global 8 --local 8 --arg buffer:u32[2] --arg image:rgba8ui:40x20 --arg i32:-4 --arg i32:-1
// out: arg 0: 32 800
#ifndef NO_SIMD8
KERNEL(dwords, 8, uint, 4, 4)
#endif

// run: --entry wide --global 16 --local 16 --arg buffer:u32[2] --arg image:rgba8ui:40x20 --arg i32:120 --arg i32:15
// out: arg 0: 128 800
KERNEL(wide, 16, uint, 8, 8)

// run: --entry words --global 8 --local 8 --arg buffer:u32[2] --arg image:rgba8ui:40x20 --arg i32:22 --arg i32:3
// out: arg 0: 32 800
#ifndef NO_SIMD8
KERNEL(words, 8, ushort, 4, _us4)
#endif

// run: --entry bytes --global 16 --local 16 --arg buffer:u32[2] --arg image:rgba8ui:40x20 --arg i32:21 --arg i32:2
// out: arg 0: 256 800
KERNEL(bytes, 16, uchar, 16, _uc16)

// run: --entry qwords --global 16 --local 16 --arg buffer:u32[2] --arg image:rgba8ui:40x20 --arg i32:12 --arg i32:7
// out: arg 0: 32 800
KERNEL(qwords, 16, ulong, 2, _ul2)
