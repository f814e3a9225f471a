// The same picture as the pipeline's, by ray queries.
#version 460
#extension GL_EXT_ray_query : require
#extension GL_GOOGLE_include_directive : require
#include "garden.glsl"

layout(local_size_x = 8, local_size_y = 2) in;

// The distance, the material and the brightness. A miss has a negative distance.
vec3 trace(uint flags, vec3 origin, vec3 direction) {
    rayQueryEXT query;
    rayQueryInitializeEXT(query, scene, flags, 0xff, origin, NEAR, direction, FAR);
    float upness = 0;
    while (rayQueryProceedEXT(query)) {
        if (rayQueryGetIntersectionTypeEXT(query, false) == gl_RayQueryCandidateIntersectionTriangleEXT) {
            if (is_leaf(rayQueryGetIntersectionBarycentricsEXT(query, false))) {
                rayQueryConfirmIntersectionEXT(query);
            }
            continue;
        }
        int first = rayQueryGetIntersectionInstanceCustomIndexEXT(query, false);
        Box box = boxes[first + rayQueryGetIntersectionPrimitiveIndexEXT(query, false)];
        // Mesa 22.3 gives the world's ray for the object's.
        mat4x3 inward = rayQueryGetIntersectionWorldToObjectEXT(query, false);
        vec3 from = inward * vec4(origin, 1), along = inward * vec4(direction, 0);
        vec2 sides = cross_ball(box, from, along);
        bool has_hit = rayQueryGetIntersectionTypeEXT(query, true) != gl_RayQueryCommittedIntersectionNoneEXT;
        float limit = has_hit ? rayQueryGetIntersectionTEXT(query, true) : FAR;
        for (int side = 0; side < 2; side++) {
            vec3 normal = normal_of(box, from + sides[side] * along);
            bool is_solid = rayQueryGetIntersectionCandidateAABBOpaqueEXT(query) || is_band(normal);
            if (sides[side] >= NEAR && sides[side] <= limit && is_solid) {
                rayQueryGenerateIntersectionEXT(query, sides[side]);
                upness = normal.y;
                break;
            }
        }
    }
    uint kind = rayQueryGetIntersectionTypeEXT(query, true);
    if (kind == gl_RayQueryCommittedIntersectionNoneEXT) {
        return vec3(-1);
    }
    uint material = rayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetEXT(query, true)
        + rayQueryGetIntersectionGeometryIndexEXT(query, true);
    bool is_triangle = kind == gl_RayQueryCommittedIntersectionTriangleEXT;
    float brightness = is_triangle ? rayQueryGetIntersectionBarycentricsEXT(query, true).x : upness;
    return vec3(rayQueryGetIntersectionTEXT(query, true), material, brightness);
}

void main() {
    vec3 direction = direction_of(gl_GlobalInvocationID.xy, imageSize(picture)), colour = SKY;
    vec3 first = trace(0, EYE, direction);
    if (first.x > 0) {
        bool is_lit = trace(gl_RayFlagsTerminateOnFirstHitEXT, EYE + first.x * direction, SUN).x < 0;
        colour = shade(uint(first.y), first.z, is_lit);
    }
    imageStore(picture, ivec2(gl_GlobalInvocationID.xy), vec4(sqrt(colour), 1));
}
