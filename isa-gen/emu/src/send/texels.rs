//! Messages on images: the sampler's, and typed loads, stores and atomics.

use genlift_asm::message::{Sample, SampleOp, SamplerHeader};

use super::Request;
use super::data::Access;
use super::space::Space;
use crate::error::Outcome;
use crate::group::{Group, SAMPLER_BASE};
use crate::image::{Level, Lookup, Texture};
use crate::launch::{Binding, SAMPLER_STATE_BYTES};
use crate::memory::{Datum, STORED};
use crate::registers::lanes;
use crate::surface::BoundBuffer;
use crate::thread::Thread;
use crate::{ChannelOrder, Image, Rule, Sampler, Shape};

const MAX_PARAMETERS: usize = 11;
/// How far from 1 a division by the maths unit leaves a direction's major axis.
const CUBE_TOLERANCE: f32 = 1e-5;

fn texture<'a>(group: &'a Group, image: Image) -> Result<Texture<'a>, Rule> {
    let bytes =
        group.heap.bytes(image.buffer()).map_err(|error| Rule::Memory(error.to_string()))?;
    Ok(Texture { desc: image.desc(), bytes })
}

impl Thread {
    #[expect(clippy::too_many_arguments, reason = "they are the fields of two kinds of message")]
    pub(super) fn serve_typed(
        &mut self,
        group: &mut Group,
        request: &Request,
        access: Access,
        binding: u32,
        channels: u8,
        header: u16,
        coordinates: u8,
    ) -> Outcome {
        let Binding::Image(image) = group.binding(binding)? else {
            return Err(Rule::Message(format!("surface {binding} is not an image")).into());
        };
        let (desc, data) = (image.desc(), header + u16::from(coordinates) * request.register_bytes);
        let texel_bytes = desc.format.texel_bytes();
        if group.options.strict {
            self.check_typed(group, access, image)?;
        }
        for lane in lanes(request.enabled) {
            let column = 4 * lane as u16;
            let mut position = [0; 4];
            for (index, value) in (0..coordinates.into()).zip(&mut position) {
                let datum = request.read(
                    &self.registers,
                    header + index * request.register_bytes + column,
                    4,
                );
                if datum.undefined != 0 && (index < desc.shape.coordinates().into() || index == 3) {
                    return Err(Rule::Undefined("a coordinate").in_lane(lane));
                }
                *value = datum.bits as i32;
            }
            let [u, v, r, level] = position;
            let offset = desc.locate([u, v, r], level);
            let sent = |index: u16| {
                request.read(&self.registers, data + index * request.register_bytes + column, 4)
            };
            let mut response = [Datum::default(); 4];
            match (access, offset) {
                (Access::Load, _) => {
                    response = texture(group, image)?
                        .fetch([u, v, r], level)
                        .map(|bits| Datum::defined(bits.into()));
                }
                (_, None) => {}
                (Access::Store, Some(offset)) => {
                    let mut texel = [0; 4];
                    for (index, channel) in (0..).zip(lanes(channels.into())) {
                        let is_stored = desc.format.stores(channel as usize);
                        if sent(index).undefined != 0
                            && is_stored
                            && group.options.check_stored_values
                        {
                            return Err(Rule::Undefined(STORED).in_lane(lane));
                        }
                        texel[channel as usize] = sent(index).bits as u32;
                    }
                    let bytes = group.heap.bytes_mut(image.buffer());
                    let bytes = bytes.map_err(|error| Rule::Memory(error.to_string()))?;
                    desc.format.pack(texel, channels, &mut bytes[offset..][..texel_bytes]);
                }
                (Access::Atomic(op), Some(offset)) => {
                    if texel_bytes != 4 || desc.format.stores(1) {
                        return Err(Rule::Message(
                            "an image atomic needs one 32-bit channel".into(),
                        )
                        .into());
                    }
                    let (place, operands) = (
                        (Space::Virtual, image.buffer().address() + offset as u64),
                        [0, 1].map(sent),
                    );
                    response[0] = self
                        .atomic(group, op, place, 4, operands)
                        .map_err(|rule| rule.in_lane(lane))?;
                }
            }
            for (index, channel) in (0..).zip(lanes(channels.into())) {
                request.respond(
                    &mut self.registers,
                    index * request.register_bytes + column,
                    4,
                    response[channel as usize],
                );
            }
        }
        Ok(())
    }

    fn check_typed(&mut self, group: &Group, access: Access, image: Image) -> Result<(), Rule> {
        let is_bgra = matches!(image.desc().format.order, ChannelOrder::Bgra | ChannelOrder::Sbgra);
        match access {
            Access::Load if is_bgra && !group.launch.target.facts().reads_every_format => {
                return Err(Rule::Message("this target has no typed read of BGRA".into()));
            }
            Access::Load => {}
            _ if self.written_images.contains(&image.buffer()) => {}
            _ => self.written_images.push(image.buffer()),
        }
        Ok(())
    }

    fn check_sample(
        &self,
        sample: Sample,
        header: SamplerHeader,
        binding: Binding,
    ) -> Result<(), Rule> {
        let enabled = (!header.omitted & 0xF).count_ones();
        if sample.header && enabled != sample.channels.into() {
            let what = format!(
                "the header enables {enabled} channels, for a response of {}",
                sample.channels
            );
            return Err(Rule::Message(what));
        }
        match binding {
            Binding::Image(image) if self.written_images.contains(&image.buffer()) => {
                Err(Rule::StaleCache(
                    "the sampler reads an image that was written since its last flush",
                ))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn serve_sampler(
        &mut self,
        group: &Group,
        request: &Request,
        sample: Sample,
    ) -> Outcome {
        let (mut header, mut index) = (SamplerHeader::default(), u32::from(sample.sampler));
        let uses_sampler = !matches!(sample.op, SampleOp::Ld | SampleOp::LdLz | SampleOp::ResInfo);
        if sample.header {
            let dword = |at| {
                request.defined(&self.registers, at, 4, "a sampler header").map(|bits| bits as u32)
            };
            header = SamplerHeader::from_bits(dword(8)?);
            if uses_sampler {
                index += (dword(12)? & !0x1F).wrapping_sub(SAMPLER_BASE) / SAMPLER_STATE_BYTES;
            }
        }
        let sampler =
            group.launch.samplers.iter().find(|entry| entry.0 == index).map(|entry| entry.1);
        let binding = group.binding(self.legacy_index(request, sample.binding)?)?;
        if group.options.strict {
            self.check_sample(sample, header, binding)?;
        }
        let start = u16::from(sample.header) * request.register_bytes;
        let pitch = u16::from(request.exec_size.max(8)) * 4;
        for lane in lanes(request.enabled) {
            let column = 4 * lane as u16;
            let mut parameters =
                Parameters { values: [Datum::default(); _], used_undefined: false.into() };
            for (index, value) in (0..sample.parameters.into()).zip(&mut parameters.values) {
                *value = request.read(&self.registers, start + index * pitch + column, 4);
            }
            let texel = match (binding, sample.op) {
                (Binding::Image(image), op) => {
                    answer(group, &texture(group, image)?, sampler, op, header, &parameters)?
                }
                (Binding::Buffer(BoundBuffer { size, .. }), SampleOp::ResInfo) => {
                    [size.next_multiple_of(4) as u32, 0, 0, 0]
                }
                _ => {
                    return Err(Rule::Message(format!(
                        "surface {} is not an image",
                        sample.binding
                    ))
                    .into());
                }
            };
            // Sampling is harmless anywhere, so an undefined parameter only spoils the result.
            let undefined = if parameters.used_undefined.get() { u8::MAX } else { 0 };
            for (index, channel) in (0..).zip(lanes(u32::from(!header.omitted & 0xF))) {
                let datum = Datum { bits: texel[channel as usize].into(), undefined };
                request.respond(&mut self.registers, index * pitch + column, 4, datum);
            }
        }
        Ok(())
    }
}

/// One lane's parameters.
struct Parameters {
    values: [Datum; MAX_PARAMETERS],
    used_undefined: std::cell::Cell<bool>,
}

impl Parameters {
    fn bits(&self, index: usize) -> u32 {
        let datum = self.values.get(index).copied().unwrap_or_default();
        self.used_undefined.update(|used| used || datum.undefined != 0);
        datum.bits as u32
    }

    fn float(&self, index: usize) -> f32 {
        f32::from_bits(self.bits(index))
    }
}

fn answer(
    group: &Group,
    texture: &Texture,
    sampler: Option<Sampler>,
    op: SampleOp,
    header: SamplerHeader,
    parameters: &Parameters,
) -> Result<[u32; 4], Rule> {
    use SampleOp::*;
    let short_gradients = group.launch.target.facts().short_sample_d;
    let shape = texture.desc.shape;
    let used = usize::from(shape.coordinates());
    if op == ResInfo {
        return Ok(texture.desc.query(parameters.bits(0)));
    }
    if matches!(op, Ld | LdLz) {
        let (slots, level) =
            if op == Ld { ([0, 1, 3], parameters.bits(2) as i32) } else { ([0, 1, 2], 0) };
        let position = [0, 1, 2].map(|axis| {
            let offset = if axis < shape.dimensions() { header.offsets[axis] } else { 0 };
            if axis < used {
                (parameters.bits(slots[axis]) as i32).wrapping_add(offset.into())
            } else {
                0
            }
        });
        // Outside the image, a format with no alpha is still opaque. IGC relies on it for borders.
        return Ok(match texture.desc.locate(position, level) {
            Some(_) => texture.fetch(position, level),
            None => texture.desc.format.border(),
        });
    }

    let sampler = sampler.ok_or_else(|| Rule::Message("the sampler is not in the table".into()))?;
    let compares = matches!(op, SampleLC | SampleCLz | SampleDC | Gather4C);
    if compares && sampler.compare.is_none() {
        return Err(Rule::Message("a comparison needs a sampler that compares".into()));
    }
    let next = |index: usize| parameters.float(usize::from(compares) + index);
    let is_cube = matches!(shape, Shape::Cube | Shape::CubeArray);
    let (slots, level) = match op {
        SampleL | SampleLC => ([1, 2, 3, 4], Level::Explicit(next(0))),
        SampleD | SampleDC => {
            if short_gradients && (is_cube || shape == Shape::D3) {
                return Err(Rule::Message(
                    "this target has no gradients on 3D or cube images".into(),
                ));
            }
            let axes = if is_cube { 3 } else { shape.dimensions() };
            let gradient = |by: usize| {
                [0, 1, 2].map(|axis| if axis < axes { next(3 * axis + by) } else { 0.0 })
            };
            let least =
                if op == SampleD { next(if short_gradients { 7 } else { 10 }) } else { 0.0 };
            ([0, 3, 6, 9], Level::Gradients { dx: gradient(1), dy: gradient(2), least })
        }
        _ => ([0, 1, 2, 3], Level::Explicit(0.0)),
    };
    let used = if shape == Shape::CubeArray { 4 } else { used };
    let lookup = Lookup {
        sampler,
        position: [0, 1, 2, 3].map(|axis| if axis < used { next(slots[axis]) } else { 0.0 }),
        offsets: header.offsets,
        reference: compares.then(|| parameters.float(0)),
    };
    let major = lookup.position[..3].iter().fold(0f32, |major, axis| major.max(axis.abs()));
    if group.options.strict && is_cube && major > 0.0 && (major - 1.0).abs() > CUBE_TOLERANCE {
        return Err(Rule::Message(format!("a cube's major axis is {major}, not 1")));
    }
    Ok(match op {
        Gather4 | Gather4C => texture.gather(&lookup, header.gather_channel.into()),
        _ => texture.sample(&lookup, level),
    })
}
