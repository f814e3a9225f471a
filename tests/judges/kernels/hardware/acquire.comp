#version 450
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
layout(local_size_x = 64) in;
layout(binding = 0) buffer Flag { uint flag; };
layout(binding = 1) nonprivate buffer Data { uint data[]; };
void main() {
    uint ready = atomicLoad(flag, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_SemanticsAcquire | gl_SemanticsMakeVisible);
    uint seen = data[gl_GlobalInvocationID.x];
    data[gl_GlobalInvocationID.x + 64] = ready != 0 ? seen : 0;
}
