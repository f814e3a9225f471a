kernel void k(global int *data) {
    int i = get_global_id(0), own = data[i];
    data[i] = intel_sub_group_shuffle(own, data[i + 64] & 7) ^ own * 3;
}
