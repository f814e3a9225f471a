// y = a * x + y
//
//   genlift run examples/saxpy.wgsl --global 4 --arg buffer:f32:1,2,3,4 --arg buffer:f32:10,20,30,40 --arg f32:0.5

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<immediate> a: f32;

@compute @workgroup_size(4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    y[id.x] += a * x[id.x];
}
