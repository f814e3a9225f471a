#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer A { float a[]; };
layout(binding = 1) buffer B { float b[]; };
shared float staged[4];

void main() {
    uint i = gl_GlobalInvocationID.x;
    staged[i] = a[i];
    b[i] = sin(a[i] * 0.0);
    b[i + 4] = a[i];
}
