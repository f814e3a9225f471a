#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT vec3 found;
layout(shaderRecordEXT) buffer Record { float sky; };

void main() { found = vec3(sky); }
