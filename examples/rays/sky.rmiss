// The colour of a ray that hits nothing.
#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(location = 0) rayPayloadInEXT Path path;

void main() {
    float height = clamp(2 * gl_WorldRayDirectionEXT.y, 0, 1);
    path.colour = mix(vec3(0.75, 0.82, 0.92), vec3(0.15, 0.35, 0.8), height);
}
