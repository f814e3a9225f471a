// Debian's IGC crashes on this width.
// run: --entry widest --global 32 --local 32 --arg buffer:u32[2] --arg image:rgba8ui:40x20 --arg i32:3 --arg i32:5
// out: arg 0: 64 800
#include "image-blocks.cl"
KERNEL(widest, 32, uint, 2, 2)
