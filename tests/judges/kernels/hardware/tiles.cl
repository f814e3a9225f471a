kernel void k(write_only image2d_t picture) {
    int2 p = (int2)(get_global_id(0), get_global_id(1));
    uint index = get_local_linear_id();
    uint4 sums = (uint4)(work_group_reduce_add(index), work_group_scan_exclusive_add(1u), 0, 0);
    write_imageui(picture, p, sums);
}
