// Says that nothing is hit.
#version 460
#extension GL_EXT_ray_tracing : require

layout(location = 0) rayPayloadInEXT vec3 found;

void main() {
    found.x = -1;
}
