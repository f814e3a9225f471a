// A filtered sample and an image store.
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
@group(0) @binding(2) var result: texture_storage_2d<rgba32float, write>;

@compute @workgroup_size(3, 2)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = (vec2f(id.xy) + vec2f(1, 0.5)) / vec2f(textureDimensions(picture));
    textureStore(result, id.xy, textureSampleLevel(picture, linear, at, 0));
}
