#version 450
#extension GL_ARB_sparse_texture_clamp : require
layout(local_size_x = 16) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Out { vec4 data[]; };
void main() {
    vec4 p = data[gl_GlobalInvocationID.x];
    data[gl_GlobalInvocationID.x] = textureGradOffsetClampARB(picture, p.xy, p.zw, p.yx, ivec2(1, 0), p.z);
}
