//! Arguments by name, and by set and binding.

use genlift::Options;
use genlift::runtime::{
    AddressMode, Arg, ChannelOrder, ChannelType, Error, FilterMode, Format, Grid, ImageDesc,
    Sampler, Shape,
};

use crate::{open, wgsl};

const SOURCE: &str = "
    @group(0) @binding(0) var<storage, read_write> out: array<f32>;
    @group(0) @binding(4) var picture: texture_2d<f32>;
    @group(0) @binding(5) var sky: texture_cube<f32>;
    @group(2) @binding(1) var nearest: sampler;
    @group(2) @binding(7) var<uniform> bias: f32;
    var<immediate> gain: f32;
    @compute @workgroup_size(1) fn plain() { out[0] = gain + bias; }
    @compute @workgroup_size(1) fn sampled() { out[0] = textureSampleLevel(picture, nearest, vec2(0.5), 0).x; }";

#[test]
fn only_what_the_entry_point_uses_is_bound_also_from_a_zebin() -> Result<(), Error> {
    let device = open();
    let program = wgsl(&device, SOURCE, Options::new());
    let (out, bias) = (device.zeroed_buffer::<f32>(1)?, device.buffer(&[0.5f32])?);
    let format = Format { order: ChannelOrder::R, ty: ChannelType::Float32 };
    let picture = device.image(ImageDesc::new(Shape::D2, format, [1; 3]), &[8.0f32])?;
    let (nearest, none) =
        (Arg::sampler(Sampler::new(FilterMode::Nearest, AddressMode::Repeat, true)), Arg::null);
    let cases = [
        (
            "plain",
            vec![Arg::value(1f32).named("gain"), bias.arg().named("bias"), out.arg().named("out")],
            1.5,
        ),
        (
            "plain",
            vec![bias.arg().at(2, 7), out.arg().at(0, 0), picture.arg().at(0, 4), Arg::value(2f32)],
            2.5,
        ),
        ("plain", vec![out.arg(), none(), none(), none(), bias.arg(), Arg::value(3f32)], 3.5),
        ("sampled", vec![nearest.at(2, 1), picture.arg().named("picture"), out.arg()], 8.0),
    ];
    for (name, args, expected) in cases {
        let compiled = program.kernel(name)?;
        for kernel in [device.load(compiled.zebin())?.kernel(name)?, compiled] {
            out.write(&[0.0])?;
            kernel.dispatch(&Grid::groups([1]), &args)?;
            assert_eq!(out.read()?, [expected]);
        }
    }
    Ok(())
}

#[test]
fn a_missing_or_unknown_binding_is_named() -> Result<(), Error> {
    let device = open();
    let (sampled, out) =
        (wgsl(&device, SOURCE, Options::new()).kernel("sampled")?, device.buffer(&[0f32])?);
    let fail = |args: &[Arg]| sampled.dispatch(&Grid::groups([1]), args).unwrap_err();
    assert!(
        matches!(fail(&[out.arg().at(0, 0)]), Error::MissingArgument { index: 1, name, .. } if name == "picture")
    );
    for second in
        [out.arg().at(0, 0), out.arg().at(1, 0), out.arg().named("outt"), out.arg().named("")]
    {
        assert!(matches!(fail(&[out.arg().named("out"), second]), Error::UnknownParameter { .. }));
    }
    let nulls = [out.arg().named("out"), Arg::null(), Arg::null()];
    assert!(matches!(fail(&nulls), Error::Argument { index: 1, .. }));
    Ok(())
}
