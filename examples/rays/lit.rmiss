// A shadow ray that hits nothing has reached the sun.
#version 460
#extension GL_EXT_ray_tracing : require

layout(location = 1) rayPayloadInEXT float light;

void main() {
    light = 1;
}
