#include "report.glsl"

hitAttributeEXT vec2 weights;

void main() {
    report(3 + SHADER);
    found.instance = gl_InstanceID;
    found.custom_index = gl_InstanceCustomIndexEXT;
    found.geometry = gl_GeometryIndexEXT;
    found.primitive = gl_PrimitiveID;
    found.kind = gl_HitKindEXT;
    found.weights = weights;
    found.object_origin = gl_ObjectRayOriginEXT;
    found.object_direction = gl_ObjectRayDirectionEXT;
    found.to_world = gl_ObjectToWorldEXT;
    found.to_object = gl_WorldToObjectEXT;
}
