//! Sampling that OpenCL cannot express, against lavapipe on the same SPIR-V. lavapipe has no
//! minimum LOD, so there it runs the explicit-LOD equivalent.

use std::fs;
use std::process::Command;

use genlift::Module;
use genlift_asm::Target;
use genlift_emu::{
    AddressMode, Arg, ChannelOrder, ChannelType, Compare, Device, FilterMode, Format, Grid,
    ImageDesc, Options, Sampler, Shape,
};
use genlift_zebin::Zebin;

use crate::outside::{Result, corpus, tools};
use crate::{compiler, vulkan};

const SIZE: u32 = 16;
const LEVELS: u32 = 4;
const LAYERS: u32 = 3;
const GROUP: u32 = 32;
const GROUPS: u32 = 4;
/// A filter's weights may have only 8 bits.
const TOLERANCE: f32 = 0.02;

/// The GLSL sampler type, a call, and its equivalent if lavapipe cannot make it.
pub type Case = (&'static str, &'static str, Option<&'static str>);

/// `p` is in -0.5..1.5, and `d` a direction. `layer` and `lod` go past both ends, and are never
/// halfway. `g` is a gradient for level `level`, `r` a reference, `t` a texel and `o` an offset.
pub const CASES: &[Case] = &[
    ("1D", "textureLod(s, p.x, lod)", None),
    ("1D", "textureGrad(s, p.x, g, 0.0)", None),
    ("1DArray", "textureGradOffset(s, vec2(p.x, layer), 0.0, g, -3)", None),
    ("2D", "textureLodOffset(s, p.xy, lod, ivec2(-8, 7))", None),
    ("2D", "textureGrad(s, p.xy, vec2(g, 0), vec2(0, g / 2))", None),
    ("2D", "textureGradOffset(s, p.xy, vec2(0), vec2(g, 0), ivec2(1, -2))", None),
    ("2D", "textureProjLod(s, vec3(p.xy * 2, 2), lod)", None),
    ("2D", "texelFetchOffset(s, t.xy, 1, ivec2(1, 2))", None),
    ("2D", "textureGather(s, p.xy, 2)", None),
    ("2D", "textureGatherOffset(s, p.xy, ivec2(-2, 5), 1)", None),
    ("2D", "textureGatherOffset(s, p.xy, o, 3)", None),
    // lavapipe takes the level of a size query from the first lane.
    ("2D", "vec4(textureSize(s, int(gl_WorkGroupID.x)), textureQueryLevels(s), 0)", None),
    (
        "2D",
        "textureGradClampARB(s, p.xy, vec2(g, 0), vec2(0), lod)",
        Some("textureLod(s, p.xy, max(level, lod))"),
    ),
    ("2DArray", "textureLod(s, vec3(p.xy, layer), lod)", None),
    ("2DArray", "textureGrad(s, vec3(p.xy, layer), vec2(0, g), vec2(0))", None),
    ("2DArray", "texelFetch(s, ivec3(t.xy, t.z % 3), 2)", None),
    ("2DArray", "textureGather(s, vec3(p.xy, layer))", None),
    (
        "2DArray",
        "textureGradOffsetClampARB(s, vec3(p.xy, layer), vec2(g, 0), vec2(0), ivec2(2, 1), lod)",
        Some("textureLodOffset(s, vec3(p.xy, layer), max(level, lod), ivec2(2, 1))"),
    ),
    ("3D", "textureLodOffset(s, p.xyz, lod, ivec3(1, -2, 3))", None),
    ("3D", "textureGrad(s, p.xyz, vec3(g / 4, 0, 0), vec3(0, 0, g))", None),
    ("3D", "texelFetch(s, t.xyz, 1)", None),
    (
        "3D",
        "textureGradClampARB(s, p.xyz, vec3(0, 0, g), vec3(0), lod)",
        Some("textureLod(s, p.xyz, max(level, lod))"),
    ),
    ("Cube", "textureLod(s, d, lod)", None),
    ("Cube", "textureGrad(s, vec3(d.xy / 2, sign(d.z)), vec3(2 * g, 0, 0), vec3(0))", None),
    ("Cube", "textureGrad(s, vec3(3 * sign(d.x), d.yz), vec3(0), vec3(0, 0, 6 * g))", None),
    ("Cube", "textureGather(s, vec3(d.x / 2, sign(d.y), d.z / 2), 1)", None),
    ("CubeArray", "textureLod(s, vec4(d, layer), lod)", None),
    (
        "CubeArray",
        "textureGrad(s, vec4(d.x / 2, sign(d.y), d.z / 2, layer), vec3(0, 0, 2 * g), vec3(0))",
        None,
    ),
    ("CubeArray", "vec4(textureSize(s, 1), 0)", None),
    ("1DShadow", "vec4(textureLod(s, vec3(p.x, 0, r), lod))", None),
    ("2DShadow", "vec4(textureLodOffset(s, vec3(p.xy, r), lod, ivec2(3, -1)))", None),
    ("2DShadow", "vec4(textureGrad(s, vec3(p.xy, r), vec2(g, 0), vec2(0)))", None),
    ("2DShadow", "textureGather(s, p.xy, r)", None),
    (
        "2DShadow",
        "vec4(textureGradClampARB(s, vec3(p.xy, r), vec2(g, 0), vec2(0), lod))",
        Some("vec4(textureLod(s, vec3(p.xy, r), max(level, lod)))"),
    ),
    ("2DArrayShadow", "vec4(textureGrad(s, vec4(p.xy, layer, r), vec2(0), vec2(0, g)))", None),
    (
        "2DArrayShadow",
        "vec4(textureGradClampARB(s, vec4(p.xy, layer, r), vec2(g, 0), vec2(0), round(lod)))",
        Some(
            "vec4(textureGrad(s, vec4(p.xy, layer, r), vec2(exp2(max(level, round(lod))) / 16, 0), vec2(0)))",
        ),
    ),
    ("2DArrayShadow", "textureGatherOffset(s, vec3(p.xy, layer), r, o)", None),
    (
        "CubeShadow",
        "vec4(textureGrad(s, vec4(d.xy / 2, sign(d.z), r), vec3(2 * g, 0, 0), vec3(0)))",
        None,
    ),
    ("CubeArrayShadow", "textureGather(s, vec4(sign(d.x), d.yz / 2, layer), r)", None),
];

/// With other offsets in each lane, which only some targets have. A texel of `level` is `g` wide.
pub const LANE_OFFSET_CASES: &[Case] = &[
    (
        "1DArray",
        "textureGradOffset(s, vec2(p.x, layer), g, 0.0, o.x)",
        Some("textureLod(s, vec2(p.x + g * o.x, layer), level)"),
    ),
    (
        "2D",
        "textureGradOffset(s, p.xy, vec2(g, 0), vec2(0), o)",
        Some("textureLod(s, p.xy + g * o, level)"),
    ),
    (
        "2DArray",
        "textureGradOffset(s, vec3(p.xy, layer), vec2(0), vec2(0, g), ivec2(-3, o.y))",
        Some("textureLod(s, vec3(p.xy + g * vec2(-3, o.y), layer), level)"),
    ),
];

fn spirv(ty: &str, call: &str) -> Result<Vec<u8>> {
    let source = format!(
        "#version 450
        #extension GL_ARB_sparse_texture_clamp : enable
        #extension GL_EXT_texture_offset_non_const : enable
        layout(local_size_x = {GROUP}) in;
        layout(binding = 0) buffer Results {{ vec4 results[]; }};
        layout(binding = 1) buffer Inputs {{ vec4 inputs[]; }};
        layout(binding = 2) uniform sampler{ty} s;
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            vec4 a = inputs[2 * i], b = inputs[2 * i + 1], p = 2 * a - 0.5;
            vec3 d = 2 * a.xyz - 1;
            float layer = floor(5 * b.x) - 0.75, lod = floor(5 * b.y) - 0.75, r = b.w;
            float level = floor(4 * b.z), g = exp2(level) / {SIZE};
            ivec4 t = ivec4(4 * a);
            ivec2 o = ivec2(16 * b.xy) - 8;
            results[i] = {call};
        }}"
    );
    let is_recent = LANE_OFFSET_CASES.iter().any(|case| case.1 == call);
    let glslc = if is_recent { corpus::current_glslc()? } else { "glslc".into() };
    let built = tools::cached("glslc", (ty, "spv"), &source, |work| {
        fs::write(work.join("in.comp"), &source)?;
        tools::run(Command::new(&glslc).current_dir(work).args(["-o", "out", "in.comp"])).map(drop)
    })?;
    Ok(fs::read(built)?)
}

fn image(ty: &str) -> Result<ImageDesc> {
    let (shape, size) = match ty.trim_end_matches("Shadow") {
        "1D" => (Shape::D1, [SIZE, 1, 1]),
        "1DArray" => (Shape::D1Array, [SIZE, 1, 1]),
        "2D" => (Shape::D2, [SIZE, SIZE, 1]),
        "2DArray" => (Shape::D2Array, [SIZE, SIZE, 1]),
        "3D" => (Shape::D3, [SIZE; 3]),
        "Cube" => (Shape::Cube, [SIZE, SIZE, 1]),
        "CubeArray" => (Shape::CubeArray, [SIZE, SIZE, 1]),
        _ => return Err(format!("there is no sampler{ty}").into()),
    };
    let order = if ty.ends_with("Shadow") { ChannelOrder::R } else { ChannelOrder::Rgba };
    let desc = ImageDesc::new(shape, Format { order, ty: ChannelType::Float32 }, size);
    Ok(desc.with_levels(LEVELS).with_layers(if ty.contains("Array") { LAYERS } else { 1 }))
}

/// Calls `run` for each sampler, with the job and the SPIR-V that lavapipe is to get.
pub fn each_job(
    (ty, call, equivalent): Case,
    mut run: impl FnMut(&vulkan::Job<'_>, &[u8]) -> Result,
) -> Result {
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats =
        |count: u64| (0..count).flat_map(|_| random.f32().to_le_bytes()).collect::<Vec<_>>();
    let (image, items) = (image(ty)?, GROUP * GROUPS);
    let (inputs, texels) = (floats(8 * u64::from(items)), floats(image.byte_size()? / 4));
    let (own, reference) = (spirv(ty, call)?, spirv(ty, equivalent.unwrap_or(call))?);

    use {AddressMode::*, FilterMode::*};
    for (filter, mip_filter, address) in [
        (Nearest, Nearest, Repeat),
        (Linear, Linear, ClampEdge),
        (Linear, Nearest, Mirror),
        (Nearest, Linear, ClampBorder),
    ] {
        let mut sampler = Sampler::new(filter, address, true).with_mip_filter(mip_filter);
        if ty.ends_with("Shadow") {
            sampler = sampler.comparing(if filter == Linear {
                Compare::Less
            } else {
                Compare::GreaterOrEqual
            });
        }
        let result_bytes = 16 * items as usize;
        let job = vulkan::Job {
            spirv: &own,
            groups: GROUPS,
            inputs: &inputs,
            result_bytes,
            image,
            texels: &texels,
            sampler,
        };
        run(&job, &reference)?;
    }
    Ok(())
}

pub fn check(target: Target, case: Case) -> Result {
    let zebin = compiler::genlift(&Module::from_spirv(&spirv(case.0, case.1)?)?, target);
    let has_messages = target.facts().more_gradient_messages;
    if LANE_OFFSET_CASES.contains(&case) && !has_messages {
        return crate::driver::expect(
            &zebin.err().ok_or("it compiles")?.to_string(),
            "only Xe2 and later",
        );
    }
    let zebin = Zebin::parse(&zebin?)?;
    let wanted = match case {
        _ if LANE_OFFSET_CASES.contains(&case) => "sample_po_d",
        (ty, call, _) if has_messages && ty.ends_with("Shadow") && call.contains("Clamp") => {
            "sample_d_c_mlod"
        }
        _ => "",
    };
    crate::driver::expect(
        &genlift_asm::disassemble(target, &zebin.kernels[0].code)?.to_string(),
        wanted,
    )?;
    compare(case, |job| emulate(&zebin, job))
}

/// Compares what `run` gives for each job with what lavapipe does.
pub fn compare(case: Case, mut run: impl FnMut(&vulkan::Job<'_>) -> Result<Vec<u8>>) -> Result {
    each_job(case, |job, spirv| {
        let (sampler, reference) = (job.sampler, vulkan::Job { spirv, ..*job });
        let expected = vulkan::run(vulkan::Driver::Lavapipe, &reference)?;
        let [expected, actual] = [expected, run(job)?].map(|bytes| {
            bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect::<Vec<_>>()
        });
        let is_close = |index: &usize| (expected[*index] - actual[*index]).abs() <= TOLERANCE;
        if let Some(index) = (0..expected.len()).find(|index| !is_close(index)) {
            let (item, wrong) = (
                index / 4 * 4..index / 4 * 4 + 4,
                (0..expected.len()).filter(|index| !is_close(index)).count(),
            );
            let (actual, expected) = (&actual[item.clone()], &expected[item]);
            return Err(format!("{wrong} channels differ with {sampler:?}: work-item {} has {actual:?}, not {expected:?}", index / 4).into());
        }
        Ok(())
    })
}

fn emulate(zebin: &Zebin, job: &vulkan::Job<'_>) -> Result<Vec<u8>> {
    let mut device =
        Device::new(Options::new().strict(true).check_stored_values(true).fused_eus(true));
    let program = device.load(zebin)?;
    let (results, image) = (device.alloc(job.result_bytes)?, device.create_image(job.image)?);
    device.bytes_mut(image.buffer())?.copy_from_slice(job.texels);
    let args = [
        Arg::Buffer(results),
        Arg::Buffer(device.upload(job.inputs)?),
        Arg::Image(image),
        Arg::Sampler(job.sampler),
    ];
    device.dispatch(&program, "main", Grid::new([GROUP * GROUPS, 1, 1], [GROUP, 1, 1]), &args)?;
    Ok(device.bytes(results)?.to_vec())
}
