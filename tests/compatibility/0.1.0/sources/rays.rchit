#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT vec3 found;
layout(location = 1) callableDataEXT float number;
layout(shaderRecordEXT) buffer Record { float tint; };

void main() {
    number = tint;
    executeCallableEXT(0, 1);
    found = vec3(gl_HitTEXT, gl_InstanceCustomIndexEXT, number);
}
