#version 450
#extension GL_EXT_shader_image_load_formatted : require
layout(local_size_x = 8) in;
layout(binding = 0) uniform image2D picture;
layout(binding = 1) buffer Out { float data[]; };
void main() {
    ivec2 p = ivec2(gl_GlobalInvocationID.x, 0);
    imageStore(picture, p, imageLoad(picture, p) + vec4(1, 0, 0, 0));
    data[p.x] = imageLoad(picture, p).x;
}
