kernel void k(write_only image2d_t picture) {
    uint slot = get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id();
    write_imageui(picture, (int2)(get_global_id(0), get_global_id(1)), (uint4)(slot));
}
