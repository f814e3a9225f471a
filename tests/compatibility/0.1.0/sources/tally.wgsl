// Workgroup memory, a barrier, a divergent loop, an atomic and push constants.
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@group(0) @binding(1) var<storage, read_write> total: atomic<u32>;
var<immediate> scale: u32;
var<workgroup> tile: array<u32, 24>;

@compute @workgroup_size(24)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) at: u32) {
    tile[at] = data[id.x];
    workgroupBarrier();
    var sum = 0u;
    for (var i = 0u; i <= at; i++) {
        sum += tile[i];
    }
    data[id.x] = sum * scale;
    atomicAdd(&total, sum);
}
