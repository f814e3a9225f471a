#version 450
layout(local_size_x = 1) in;
layout(binding = 0) uniform Terms { dvec2 terms; };
layout(binding = 1) buffer Sum { dvec2 result; };

void main() { result = dvec2(terms.x + terms.y, terms.x / terms.y); }
