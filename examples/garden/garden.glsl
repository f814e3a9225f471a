// What the pipeline and the compute shader share.
layout(binding = 0) uniform accelerationStructureEXT scene;

struct Box {
    vec4 low;
    vec4 high;
};
layout(binding = 1) readonly buffer Boxes { Box boxes[]; };
layout(binding = 2, rgba8) uniform writeonly image2D picture;

// A material's number is that of its hit record.
const vec3 COLOURS[] = {
    vec3(0.5, 0.45, 0.3), vec3(0.1, 0.5, 0.05), vec3(0.3, 0.15, 0.05), vec3(0.8, 0.1, 0.1), vec3(0.9, 0.7, 0.1)
};
const vec3 SKY = vec3(0.5, 0.7, 0.95);
const vec3 SUN = vec3(-0.48, 0.8, 0.36);
const vec3 EYE = vec3(0, 3.2, 7.5);
const float NEAR = 0.002;
const float FAR = 1000;

vec3 direction_of(uvec2 pixel, uvec2 size) {
    vec2 film = (vec2(pixel) + 0.5 - vec2(size) / 2) / size.y;
    return normalize(vec3(film.x, 0, 0) - film.y * vec3(0, 0.96, -0.28) + 1.55 * vec3(0, -0.28, -0.96));
}

// A leaf is the rounded middle of its triangle.
bool is_leaf(vec2 weights) {
    return weights.x * weights.y * (1 - weights.x - weights.y) > 0.012;
}

// A ball that is not opaque has only every second band.
bool is_band(vec3 normal) {
    return fract(3 * normal.y) < 0.5;
}

// Where a ray enters and leaves the ball in a box, or two negative numbers.
vec2 cross_ball(Box box, vec3 origin, vec3 direction) {
    vec3 from = origin - (box.low.xyz + box.high.xyz) / 2;
    float radius = (box.high.x - box.low.x) / 2;
    float middle = -dot(from, direction) / dot(direction, direction);
    vec3 nearest = from + middle * direction;
    float squared = (radius * radius - dot(nearest, nearest)) / dot(direction, direction);
    return squared < 0 ? vec2(-1) : middle + vec2(-1, 1) * sqrt(squared);
}

vec3 normal_of(Box box, vec3 point) {
    return normalize(point - (box.low.xyz + box.high.xyz) / 2);
}

// `brightness` is a triangle's first weight, or how much a ball faces up.
vec3 shade(uint material, float brightness, bool is_lit) {
    return COLOURS[material] * (0.7 + 0.3 * brightness) * (is_lit ? 1 : 0.3);
}
