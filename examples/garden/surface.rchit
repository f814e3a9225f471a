// Says what is hit.
#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_GOOGLE_include_directive : require
#include "garden.glsl"

layout(location = 0) rayPayloadInEXT vec3 found;
layout(shaderRecordEXT) buffer Record { uint material; };
// A triangle's weights, or the first two parts of a ball's normal.
hitAttributeEXT vec2 attributes;

void main() {
    found = vec3(gl_HitTEXT, material, gl_HitKindEXT == 0 ? attributes.y : attributes.x);
}
