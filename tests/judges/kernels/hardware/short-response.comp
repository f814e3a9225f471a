#version 450
layout(local_size_x = 16) in;
layout(binding = 0) uniform sampler2D picture;
layout(binding = 1) buffer Out { float data[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    data[i] = textureLodOffset(picture, vec2(data[i], data[i + 16]), 0.0, ivec2(1, 0)).x;
}
