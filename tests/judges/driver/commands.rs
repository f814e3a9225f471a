//! The `genlift` command on a GPU.

use std::fs;
use std::process::Command;

use genlift::Target;

use super::{capturing, expect};
use crate::outside::Result;

const IMAGES: &str = "
    constant sampler_t literal = CLK_FILTER_LINEAR | CLK_ADDRESS_CLAMP_TO_EDGE;
    kernel void shapes(global float4 *out, image1d_buffer_t texels, image1d_t row,
                       image1d_array_t rows, image2d_array_t layers, image3d_t volume, sampler_t s) {
        *out = read_imagef(texels, 0) + read_imagef(row, s, 0.5f) + read_imagef(rows, literal, (float2)0)
            + read_imagef(layers, s, (float4)0) + read_imagef(volume, s, (float4)0);
        printf(\"%d\\n\", get_image_array_size(layers));
    }";
const CUBE: &str = "
    @group(0) @binding(0) var sky: texture_cube<f32>;
    @compute @workgroup_size(1) fn main() { _ = textureDimensions(sky); }";

/// Checks the exit status, and gives all that was printed.
fn genlift(product: &str, device_id: Option<&str>, arguments: &str, status: i32) -> Result<String> {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("shapes.cl"), IMAGES)?;
    fs::write(work.path().join("cube.wgsl"), CUBE)?;
    fs::write(work.path().join("empty.cl"), "kernel void nothing() {}")?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_genlift"));
    capturing(&mut command, product, work.path()).envs(device_id.map(|id| ("ForceDeviceId", id)));
    // With no kernel to ask, the driver gives this one groups of 0 work-items, whoever compiles.
    command.envs((product == "adlp").then_some(("OverrideMaxWorkgroupSize", "512")));
    let output = command.args(arguments.split_whitespace()).output()?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    if output.status.code() != Some(status) {
        return Err(
            format!("`genlift {arguments}` ended with {}:\n{printed}", output.status).into()
        );
    }
    Ok(printed)
}

/// The target comes from the IP version, and another GPU is named.
pub fn devices(target: Target) -> Result {
    let (own, id) = (target.name(), if target == Target::Dg2 { "56a0" } else { "9a49" });
    let listed = genlift(own, Some(id), "devices", 0)?;
    expect(&listed, &format!("gpu       {own} "))?;
    expect(&listed, &format!("device id 0x{id}"))?;
    let run = "run empty.cl --global 1";
    if let note @ [_, ..] = genlift(own, Some(id), run, 0)?.as_bytes() {
        return Err(format!("auto said: {}", String::from_utf8_lossy(note)).into());
    }
    for other in Target::ALL.iter().filter(|&&other| other != target) {
        let refusal = genlift(own, Some(id), &format!("{run} --device gpu --target {other}"), 1)?;
        expect(&refusal, &format!("the code is for {other}, but the device is {own}"))?;
    }
    let elkhart_lake = "is not a GPU that genlift compiles for";
    expect(&genlift("ehl", None, "devices", 0)?, "gpu       unsupported")?;
    expect(&genlift("ehl", None, &format!("{run} --device gpu"), 1)?, elkhart_lake)?;
    expect(&genlift("ehl", None, run, 0)?, "note: running on the emulator: Intel(R)")
}

/// The driver's names for Tiger Lake's relatives. Raptor Lake is Alder Lake to it.
pub const XE_LP_PARTS: [&str; 5] = ["rkl", "adls", "adlp", "adln", "dg1"];

/// The driver loads and enqueues Tiger Lake's code.
pub fn relative(product: &str) -> Result {
    expect(&genlift(product, None, "devices", 0)?, "gpu       tgl ")?;
    genlift(product, None, "run empty.cl --device gpu --target RPL --global 1", 0)?;
    check_selftest(product)
}

/// The driver takes every kernel and argument, and since nothing executes, every case fails.
pub fn selftest(target: Target) -> Result {
    check_selftest(target.name())
}

fn check_selftest(product: &str) -> Result {
    let report = genlift(product, None, "selftest --device gpu", 1)?;
    expect(&report, "\n0 of ")?;
    let mut details = report.lines().filter(|line| line.starts_with(' '));
    details.try_for_each(|line| expect(line, " wrong; work-item "))
}

/// Each shape that OpenCL has goes to the driver and back, with mip levels. What it lacks is named.
pub fn images(target: Target) -> Result {
    let shapes = "run shapes.cl --device gpu --global 1 --arg buffer:f32[4] --arg image:r32f:16 \
        --arg image:rgba8:16/3 --arg image:rg16f:8x3/2 --arg image:srgba8:8x4x3/3 \
        --arg image:r8:4x4x8/4 --save 1=a --save 2=b --save 3=c --save 4=d --save 5=e --arg sampler:";
    let run = |arguments: &str, status| genlift(target.name(), None, arguments, status);
    run(&format!("{shapes}linear,mip-linear,mirrored-repeat"), 0)?;
    expect(&run(&format!("{shapes}less"), 1)?, "no comparing samplers")?;
    expect(
        &run("run cube.wgsl --device gpu --global 1 --arg image:rgba8:2x2x6", 1)?,
        "no cube images",
    )
}
