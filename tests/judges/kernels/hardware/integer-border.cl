constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST | CLK_NORMALIZED_COORDS_FALSE;
kernel void k(read_only image2d_t picture, global uint4 *data) {
    int i = get_global_id(0);
    data[i] = read_imageui(picture, border, (int2)(i - 1, 0));
}
