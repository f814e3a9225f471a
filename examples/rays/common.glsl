layout(binding = 0) uniform accelerationStructureEXT scene;

struct Path {
    vec3 colour;
    uint bounces;
};

struct Paint {
    vec3 position;
    vec3 colour;
};

// The miss shaders, in the order of their files' names.
const uint LIT = 0;
const uint SKY = 1;

const float NEAR = 0.002;
const float FAR = 1000;
