#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
kernel void k(global long *data, global long *other) {
    data[get_global_id(0) + 1] = 1;
    atom_add(get_global_id(0) & 1 ? data : other, 1);
}
