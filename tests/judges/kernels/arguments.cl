// Takes every kind of argument, and reads everything that a driver passes beside them.
typedef struct { char tag; long wide; short few[3]; } record;

kernel void every(ulong mark, global float *out, constant int *table, global int *absent,
                  local char *bytes, local float4 *vectors, char tiny, short small, float3 vector,
                  record fields, read_only image2d_t picture, write_only image2d_t canvas,
                  sampler_t sampler) {
    local int own[25];
    int lane = get_local_id(0) + get_local_id(1) + get_local_id(2);
    own[lane] = table[0];
    bytes[lane] = tiny;
    vectors[lane] = read_imagef(picture, sampler, vector.xy);
    barrier(CLK_LOCAL_MEM_FENCE);
    float sum = own[0] + bytes[0] + vectors[0].x + vector.z + small + (absent ? *absent : 0);
    sum += fields.tag + fields.wide + fields.few[0] + fields.few[2] + mark + get_work_dim();
    for (int axis = 0; axis < 3; axis++)
        sum += get_global_size(axis) + get_local_size(axis) + get_num_groups(axis) + get_global_offset(axis);
    sum += get_image_width(picture) + get_image_height(canvas);
    sum += get_image_channel_order(picture) + get_image_channel_data_type(canvas);
    out[lane] = sum;
    write_imagef(canvas, (int2)(lane, 0), sum);
}
