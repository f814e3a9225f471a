//! Shortens the gradient messages, for targets whose sampler takes gradients on only two axes.
//!
//! The third gradient and the cube index leave the message, and the least level of detail moves up
//! into slot 7. Messages on 3D and cube images stay: `sampling` sends no such message to these
//! targets, and the back end refuses one.

use crate::editor::{Build, Editor, Values, calls_in_reverse, resolve_aliases};
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{Opcode, Value};
use genlift_dialect::{Capabilities, ImageShape, Intrinsic, Kernel, Layout, SamplerMessage, Slot};

/// Those of a layer that shares its slot.
pub(crate) const LAYER_BITS: i64 = 12;
const LAYER_MASK: i64 = (1 << LAYER_BITS) - 1;

fn shortened(call: Intrinsic) -> Option<(SamplerMessage, Layout)> {
    let Intrinsic::Message(message) = call else { return None };
    let short = match message.layout {
        Layout::SampleD => Layout::SampleDShort,
        Layout::SamplePoD => Layout::SamplePoDShort,
        Layout::SampleDCMlod => Layout::SampleDCMlodShort,
        _ => return None,
    };
    Some((message, short))
}

pub(crate) fn shorten_gradient_messages(kernel: &mut Kernel, capabilities: Capabilities) {
    let calls = calls_in_reverse(&kernel.body, |call| {
        capabilities.short_gradients && shortened(call).is_some()
    });
    let e = Editor::new(&mut kernel.body);
    for (inst, (long, short)) in
        calls.iter().filter_map(|&(inst, call)| Some((inst, shortened(call)?)))
    {
        let Some(image) =
            kernel.interface.image(long.texture.image).filter(|image| image.shape.axes() < 3)
        else {
            continue;
        };
        e.goto(inst);
        let args = e.args(inst);
        let held = |wanted: Slot| {
            long.layout
                .slots()
                .iter()
                .zip(&args)
                .find(|(slot, _)| **slot == wanted)
                .map(|(_, &arg)| arg)
        };
        let zero = || e.number(F32, 0);
        let moved = |&slot: &Slot| match slot {
            Slot::MinLodAndLayer if image.shape == ImageShape::D2Array => held(Slot::Coordinate(2))
                .map(|layer| pack(&e, held(Slot::MinLod).unwrap_or_else(zero), layer)),
            Slot::MinLodAndLayer => held(Slot::MinLod),
            slot => held(slot),
        };
        let mut slots: Vec<Option<Value>> = short.slots().iter().map(moved).collect();
        while slots.pop_if(|last| last.is_none()).is_some() {}
        let args: Values = slots.into_iter().map(|slot| slot.unwrap_or_else(zero)).collect();
        let message = Intrinsic::Message(SamplerMessage::new(short, long.texture));
        e.replace(inst, &e.call(message, &args, &e.result_types(inst)));
    }
    if !calls.is_empty() {
        resolve_aliases(&mut kernel.body.func);
    }
}

/// The top of `level`, over the layer.
fn pack(e: &Editor<'_>, level: Value, layer: Value) -> Value {
    e.bitcast(F32, e.or(e.and(e.as_int(level), !LAYER_MASK), layer_bits(e, layer)))
}

/// The nearest layer from 0 to 4095. NaN is layer 0.
pub(crate) fn layer_bits(e: &Editor<'_>, layer: Value) -> Value {
    let layer = e.convert(Opcode::FcvtToSintSat, I32, e.unary(Opcode::Nearest, layer));
    e.smin(e.smax(layer, 0), LAYER_MASK)
}
