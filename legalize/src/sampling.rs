//! Picks the message for each sample, and computes the level of detail where none takes gradients.

use crate::Error;
use crate::editor::{Build, Editor, Values, calls_in_reverse};
use crate::gradients::{LAYER_BITS, layer_bits};
use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{Opcode, Value};
use genlift_dialect::{
    Capabilities, ImageQuery, ImageShape, Input, Interface, Intrinsic, Kernel, Layout, MathOp,
    ParamKind, Sample, SampleKind, SampleOperands, Sampler, SamplerMessage, Slot, Texture,
};

/// The message that takes this sample's gradients as they are, if the target has one.
fn gradient_layout(
    sample: Sample,
    shape: ImageShape,
    capabilities: Capabilities,
    has_header: bool,
) -> Option<Layout> {
    match (sample.compares, sample.kind) {
        _ if capabilities.short_gradients && shape.axes() == 3 => None,
        // Hardware picks the wrong level from a cube's gradients.
        _ if shape.is_cube() => None,
        // The least level is the eleventh parameter of the long layout, which leaves no room.
        (_, SampleKind::ClampedGradient) if has_header && !capabilities.short_gradients => None,
        (false, _) => Some(Layout::SampleD),
        (true, SampleKind::Gradient) => Some(Layout::SampleDC),
        (true, _) => capabilities.clamped_compare_gradients.then_some(Layout::SampleDCMlod),
    }
}

/// A descriptor names this many samplers, and a header the rest.
const SAMPLERS_IN_DESCRIPTOR: usize = 16;

fn may_need_header(interface: &Interface, texture: Texture) -> bool {
    let is_far = match texture.sampler {
        Some(Sampler::Param(own)) => {
            let earlier = interface.params.iter().take(own.index());
            earlier.filter(|param| param.kind == ParamKind::Sampler).count()
                >= SAMPLERS_IN_DESCRIPTOR
        }
        // Only the back end numbers these.
        _ => true,
    };
    is_far || texture.offsets != [0; 3]
}

pub(crate) fn choose_messages(
    kernel: &mut Kernel,
    capabilities: Capabilities,
) -> Result<(), Error> {
    let calls = calls_in_reverse(&kernel.body, |call| matches!(call, Intrinsic::Sample(_)));
    for &(inst, call) in &calls {
        let Intrinsic::Sample(sample) = call else { continue };
        let Some(image) = kernel.interface.image(sample.texture.image) else { continue };
        let at_level = if sample.compares { Layout::SampleLC } else { Layout::SampleL };
        let (layout, computes_level) = match sample.kind {
            SampleKind::Fetch => (Layout::Ld, false),
            SampleKind::Gather if sample.compares => (Layout::Gather4C, false),
            SampleKind::Gather => (Layout::Gather4, false),
            // `sample_lz` would be shorter, but early DG2 parts lack it (Wa_14013297064).
            SampleKind::Lod => (at_level, false),
            SampleKind::OffsetGradient
                if !capabilities.lane_offsets || sample.compares || image.shape.axes() == 3 =>
            {
                return Err(Error::Unsupported(
                    "a sample's offset that is not a constant: only Xe2 and later have that, for gradients on one or two axes with no comparison".into(),
                ));
            }
            SampleKind::OffsetGradient => (Layout::SamplePoD, false),
            _ => {
                let has_header = may_need_header(&kernel.interface, sample.texture);
                gradient_layout(sample, image.shape, capabilities, has_header)
                    .map_or((at_level, true), |layout| (layout, false))
            }
        };
        let queries =
            &ImageQuery::EXTENTS[..if computes_level { image.shape.dimensions() } else { 0 }];
        let extent = |&query| {
            kernel.interface.input(
                &mut kernel.body.func,
                Input::Image(sample.texture.image, query),
                I32,
            )
        };
        let extents: Values = queries.iter().filter_map(extent).collect();

        let e = Editor::new(&mut kernel.body);
        e.goto(inst);
        let args = e.args(inst);
        let Some(mut operands) = sample.operands(image.shape, &args) else { continue };
        if computes_level {
            operands.level = Some(level_of_detail(&e, image.shape, &operands, &extents));
        }
        let on_unit_cube = image.shape.is_cube().then(|| normalized(&e, operands.coordinates));
        operands.coordinates = on_unit_cube.as_deref().unwrap_or(operands.coordinates);
        let is_first_level = operands.level.is_some_and(|level| e.bits_of(level) == Some(0));
        let layout = if layout == Layout::Ld && is_first_level { Layout::LdLz } else { layout };
        let message = Intrinsic::Message(SamplerMessage::new(layout, sample.texture));
        e.change_call(inst, message, &fill(&e, layout, &operands));
    }
    Ok(())
}

/// The sampler wants a direction whose major axis is 1 or -1. The layer stays as it is.
fn normalized(e: &Editor<'_>, coordinates: &[Value]) -> Values {
    let math = |op, args: &[Value]| e.call_for(F32, Intrinsic::Math(op), args);
    let [x, y, z] = [0, 1, 2].map(|axis| e.unary(Opcode::Fabs, coordinates[axis]));
    let scale = math(MathOp::Rcp, &[math(MathOp::Max, &[math(MathOp::Max, &[x, y]), z])]);
    let direction = coordinates[..3].iter().map(|&axis| e.binary(Opcode::Fmul, axis, scale));
    direction.chain(coordinates[3..].iter().copied()).collect()
}

/// The slots of a layout, up to the last that holds an operand.
fn fill(e: &Editor<'_>, layout: Layout, operands: &SampleOperands<'_, Value>) -> Values {
    let over_layer = operands.offsets.map(|offsets| {
        let layer = operands.coordinates.get(2).map(|&layer| layer_bits(e, layer));
        let offsets = e.binary(Opcode::Ishl, e.as_int(offsets), LAYER_BITS);
        e.bitcast(F32, layer.map_or(offsets, |layer| e.or(offsets, layer)))
    });
    let operand = |slot: &Slot| match *slot {
        Slot::OffsetsAndLayer => over_layer,
        Slot::Coordinate(axis) => operands.coordinates.get(axis).copied(),
        Slot::Dx(axis) => operands.gradients[0].get(axis).copied(),
        Slot::Dy(axis) => operands.gradients[1].get(axis).copied(),
        Slot::Reference => operands.reference,
        Slot::Lod | Slot::MinLod => operands.level,
        _ => None,
    };
    let count =
        layout.slots().iter().rposition(|slot| operand(slot).is_some()).map_or(0, |last| last + 1);
    let zero = || e.number(if layout.fetches() { I32 } else { F32 }, 0);
    layout.slots()[..count].iter().map(|slot| operand(slot).unwrap_or_else(zero)).collect()
}

/// The logarithm of the longer gradient, in texels of the first level, and at least the least level.
/// It is what the hardware computes, but for anisotropy.
fn level_of_detail(
    e: &Editor<'_>,
    shape: ImageShape,
    operands: &SampleOperands<'_, Value>,
    extents: &[Value],
) -> Value {
    let float = |value: f32| e.number(F32, value.to_bits().into());
    let times = |x, y| e.binary(Opcode::Fmul, x, y);
    let math = |op, args: &[Value]| e.call_for(F32, Intrinsic::Math(op), args);
    let extents: Values =
        extents.iter().map(|&extent| e.convert(Opcode::FcvtFromUint, F32, extent)).collect();
    let [dx, dy] = operands.gradients.map(|gradient| {
        let gradient = match shape.is_cube() {
            true => on_face(e, operands.coordinates, gradient),
            false => gradient.into(),
        };
        let in_texels = gradient.iter().zip(&extents).map(|(&part, &extent)| times(part, extent));
        let squares = in_texels.map(|part| times(part, part));
        squares
            .reduce(|sum, square| e.binary(Opcode::Fadd, sum, square))
            .unwrap_or_else(|| float(0.0))
    });
    let level = times(math(MathOp::Log2, &[math(MathOp::Max, &[dx, dy])]), float(0.5));
    operands.level.map_or(level, |least| math(MathOp::Max, &[level, least]))
}

/// A direction's gradient as that of the position on the face that it hits, up to sign and order.
fn on_face(e: &Editor<'_>, direction: &[Value], gradient: &[Value]) -> Values {
    let [x, y, z] = [0, 1, 2].map(|axis| e.unary(Opcode::Fabs, direction[axis]));
    let at_least = |a, b| e.fcmp(FloatCC::GreaterThanOrEqual, a, b);
    let (is_z, is_y) = (e.and(at_least(z, x), at_least(z, y)), at_least(y, x));
    let major_last = |v: &[Value]| {
        let pick = |[for_z, for_y, for_x]: [usize; 3]| {
            e.select(is_z, v[for_z], e.select(is_y, v[for_y], v[for_x]))
        };
        [pick([0, 0, 1]), pick([1, 2, 2]), pick([2, 1, 0])]
    };
    let ([s, t, major], [ds, dt, dmajor]) = (major_last(direction), major_last(gradient));
    let times = |x, y| e.binary(Opcode::Fmul, x, y);
    let inverse = e.call_for(F32, Intrinsic::Math(MathOp::Rcp), &[major]);
    // A face runs from -1 to 1, and its texture from 0 to 1.
    let (scale, growth) =
        (times(inverse, e.number(F32, 0.5f32.to_bits().into())), times(dmajor, inverse));
    [(s, ds), (t, dt)]
        .map(|(at, by)| times(e.binary(Opcode::Fsub, by, times(at, growth)), scale))
        .into_iter()
        .collect()
}
