kernel void k(global uint *data) {
    uint index = get_local_linear_id();
    data[index] = index - sub_group_reduce_min(index) - get_sub_group_local_id();
}
