kernel void k(global int *data) {
    int i = get_global_id(0);
    for (int trip = 0; trip <= i; trip++) data[i] += data[64 + trip];
}
