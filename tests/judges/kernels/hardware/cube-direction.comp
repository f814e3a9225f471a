#version 450
layout(local_size_x = 16) in;
layout(binding = 0) uniform samplerCube sky;
layout(binding = 1) buffer Out { vec4 data[]; };
void main() {
    data[gl_GlobalInvocationID.x] = textureLod(sky, data[gl_GlobalInvocationID.x].xyz + 3.0, 0.0);
}
