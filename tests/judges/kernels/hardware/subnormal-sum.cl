// With this many arguments, the thread has a prologue before it would set the mode.
kernel void k(global float *data, long a, long b, long c, long d, long e, long f) {
    data[get_global_id(0)] = sub_group_reduce_add(data[get_global_id(0)]);
}
