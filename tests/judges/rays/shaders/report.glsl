#include "probe.glsl"

layout(shaderRecordEXT) buffer Record { uint record; };
layout(location = 0) rayPayloadInEXT Findings found;

void report(uint shader) {
    found.shader = shader;
    found.record = record;
    found.flags = gl_IncomingRayFlagsEXT;
    found.launch_id = gl_LaunchIDEXT.xy;
    found.launch_size = gl_LaunchSizeEXT.xy;
    found.origin = gl_WorldRayOriginEXT;
    found.direction = gl_WorldRayDirectionEXT;
    found.t_min = gl_RayTminEXT;
    found.t_max = gl_RayTmaxEXT;
}
