// Lights a surface, with one ray to the sun and one for its reflection.
#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

struct Corner {
    vec3 position;
    float u;
    vec3 normal;
    float v;
};

layout(binding = 1) readonly buffer Triangles { Corner corners[]; };
layout(shaderRecordEXT, std430) buffer Material {
    vec3 colour;
    float mirror;
    uint is_chequered;
};

layout(location = 0) rayPayloadInEXT Path path;
layout(location = 1) rayPayloadEXT float light;
layout(location = 0) callableDataEXT Paint paint;
hitAttributeEXT vec2 weights;

const vec3 SUN = vec3(-0.48, 0.8, 0.36);
const float AMBIENT = 0.2;
const uint MAX_BOUNCES = 3;

void main() {
    int first = 3 * (gl_InstanceCustomIndexEXT + gl_PrimitiveID);
    vec3 normal = (1 - weights.x - weights.y) * corners[first].normal
        + weights.x * corners[first + 1].normal + weights.y * corners[first + 2].normal;
    normal = normalize(vec3(normal * gl_WorldToObjectEXT));
    vec3 position = gl_WorldRayOriginEXT + gl_HitTEXT * gl_WorldRayDirectionEXT;

    paint = Paint(position, colour);
    if (is_chequered != 0) {
        executeCallableEXT(0, 0);
    }

    light = 0;
    float facing = dot(normal, SUN);
    if (facing > 0) {
        uint flags = gl_RayFlagsTerminateOnFirstHitEXT | gl_RayFlagsSkipClosestHitShaderEXT;
        traceRayEXT(scene, flags, 0xff, 0, 0, LIT, position, NEAR, SUN, FAR, 1);
    }
    vec3 own = paint.colour * (AMBIENT + (1 - AMBIENT) * light * facing);

    if (mirror > 0 && path.bounces < MAX_BOUNCES) {
        path.bounces++;
        vec3 direction = reflect(gl_WorldRayDirectionEXT, normal);
        traceRayEXT(scene, gl_RayFlagsOpaqueEXT, 0xff, 0, 0, SKY, position, NEAR, direction, FAR, 0);
        own = mix(own, path.colour, mirror);
    }
    path.colour = own;
}
