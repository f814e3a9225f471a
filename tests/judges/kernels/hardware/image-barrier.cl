kernel void k(read_write image2d_t picture, global float *data) {
    int2 p = (int2)(get_global_id(0), 0);
    write_imagef(picture, p, (float4)1);
    work_group_barrier(CLK_IMAGE_MEM_FENCE);
    data[p.x] = read_imagef(picture, p ^ (int2)(1, 0)).x;
}
