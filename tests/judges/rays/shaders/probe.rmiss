#include "report.glsl"

void main() {
    report(1 + SHADER);
}
