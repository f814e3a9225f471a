// The steps of a small network. `input` and `output` may be the same memory where a step says so.

@group(0) @binding(0) var<storage, read_write> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(2) var<storage> weights: array<f32>;

// Each row of `weights` ends with its bias.
@compute @workgroup_size(16)
fn dense(@builtin(global_invocation_id) id: vec3u) {
    let width = arrayLength(&input);
    let row = id.x * (width + 1);
    var sum = weights[row + width];
    for (var i = 0u; i < width; i++) { sum += weights[row + i] * input[i]; }
    output[id.x] = sum;
}

// In place.
@compute @workgroup_size(16)
fn relu(@builtin(global_invocation_id) id: vec3u) {
    output[id.x] = max(input[id.x], 0);
}

// In place, for up to 16 elements.
@compute @workgroup_size(16)
fn softmax(@builtin(local_invocation_index) own: u32) {
    output[own] = exp(input[own]);
    storageBarrier();
    var sum = 0.0;
    for (var i = 0u; i < arrayLength(&output); i++) { sum += output[i]; }
    storageBarrier();
    output[own] /= sum;
}
