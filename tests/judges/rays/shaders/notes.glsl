// Notes numbers in a list, which starts with its length.
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Notes { uint count; float notes[]; };

void note(float value) { notes[count++] = value; }
void note(bool value) { note(float(value)); }
void note(vec2 value) { note(value.x); note(value.y); }
void note(vec3 value) { note(value.xy); note(value.z); }

const vec3 ORIGIN = vec3(0.5, 0.25, 0);
const vec3 DOWN = vec3(0, 0, -1);
