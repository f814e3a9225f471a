// What a ray finds out. The judge has the same fields, in the same order.
struct Findings {
    // 0 if no shader ran, else 1 + a miss shader or 3 + a hit shader.
    uint shader;
    uint record;
    uint flags;
    uvec2 launch_id;
    uvec2 launch_size;
    uint instance, custom_index, geometry, primitive, kind;
    vec3 origin, direction;
    float t_min, t_max;
    vec2 weights;
    vec3 object_origin, object_direction;
    mat4x3 to_world, to_object;
};
