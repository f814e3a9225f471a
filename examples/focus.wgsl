// A shallow depth of field: the further from the middle, the smaller the mip level that is read.
//
//   genlift run examples/focus.wgsl --global 768,432 --arg image:mipmapped:docs/spheres.png \
//     --arg sampler:linear,mip-linear --arg image:rgba8:768x432 --save 2=focus.png

@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var blend: sampler;
@group(0) @binding(2) var result: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let size = vec2f(textureDimensions(result));
    let at = (vec2f(id.xy) + 0.5) / size;
    let footprint = exp2(12 * max(distance(at, vec2f(0.5)) - 0.15, 0)) / size;
    let colour = textureSampleGrad(picture, blend, at, vec2f(footprint.x, 0), vec2f(0, footprint.y));
    textureStore(result, id.xy, colour);
}
