//! Messages to the sampler.

use genlift_asm::message::{Sample, SampleOp, SamplerHeader};

use super::Request;
use crate::error::Outcome;
use crate::group::Group;
use crate::image::{Level, Lookup, Texture};
use crate::memory::{BoundBuffer, Datum};
use crate::registers::lanes;
use crate::state::{SAMPLER_STATE_BYTES, SamplerId, SamplerState, Surface};
use crate::thread::Thread;
use crate::{Rule, Shape};

const MAX_PARAMETERS: usize = 11;
/// How far from 1 a division by the maths unit leaves a direction's major axis.
const CUBE_TOLERANCE: f32 = 1e-5;
/// In a header's pointer to the samplers, below the offset.
const BINDLESS_SAMPLER: u32 = 1;
const SAMPLER_POINTER: u32 = !0xF;

impl Thread {
    fn check_sample(
        &self,
        sample: Sample,
        header: SamplerHeader,
        surface: &Surface,
    ) -> Result<(), Rule> {
        let enabled = (!header.omitted & 0xF).count_ones();
        if sample.header && enabled != sample.channels.into() {
            let what = format!(
                "the header enables {enabled} channels, for a response of {}",
                sample.channels
            );
            return Err(Rule::Message(what));
        }
        match surface {
            Surface::Image(image) if self.written_images.contains(&image.address) => {
                Err(Rule::StaleCache(
                    "the sampler reads an image that was written since its last flush",
                ))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn serve_sampler(
        &mut self,
        group: &mut Group,
        request: &Request,
        sample: Sample,
    ) -> Outcome {
        let (mut header, mut pointer) = (SamplerHeader::default(), group.launch.walker.samplers);
        let uses_sampler = !matches!(sample.op, SampleOp::Ld | SampleOp::LdLz | SampleOp::ResInfo);
        if sample.header {
            let dword = |at| {
                request.defined(&self.registers, at, 4, "a sampler header").map(|bits| bits as u32)
            };
            header = SamplerHeader::from_bits(dword(8)?);
            if uses_sampler {
                pointer = dword(12)?;
            }
        }
        let offset = (pointer & SAMPLER_POINTER)
            .wrapping_add(u32::from(sample.sampler) * SAMPLER_STATE_BYTES);
        let id = SamplerId { offset, is_bindless: pointer & BINDLESS_SAMPLER != 0 };
        let sampler = uses_sampler.then(|| group.sampler(id)).transpose()?;
        let id = self.legacy_id(request, sample.binding)?;
        let surface = *group.surface(id)?;
        if group.options.strict {
            self.check_sample(sample, header, &surface)?;
        }
        let (texture, fixed) = match (surface, sample.op) {
            (Surface::Buffer(BoundBuffer { size, .. }), SampleOp::ResInfo) => {
                (None, [size.next_multiple_of(4) as u32, 0, 0, 0])
            }
            _ => (group.texture(id)?, [0; 4]),
        };
        let start = u16::from(sample.header) * request.register_bytes;
        let pitch = u16::from(request.exec_size.max(8)) * 4;
        for lane in lanes(request.enabled) {
            let column = 4 * lane as u16;
            let mut parameters =
                Parameters { values: [Datum::default(); _], used_undefined: false.into() };
            for (index, value) in (0..sample.parameters.into()).zip(&mut parameters.values) {
                *value = request.read(&self.registers, start + index * pitch + column, 4);
            }
            let texel = match &texture {
                Some(it) => answer(group, it, sampler.as_ref(), sample.op, header, &parameters)?,
                None => fixed,
            };
            // Sampling is harmless anywhere, so an undefined parameter only spoils the result.
            let undefined = if parameters.used_undefined.get() { u8::MAX } else { 0 };
            for (index, channel) in (0..).zip(lanes(u32::from(!header.omitted & 0xF))) {
                let datum = Datum { bits: texel[channel as usize].into(), undefined };
                request.respond(&mut self.registers, index * pitch + column, 4, datum);
            }
        }
        Ok(texture.as_ref().map_or(Ok(()), Texture::check)?)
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
    sampler: Option<&SamplerState>,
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
    let Some(&sampler) = sampler else {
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
        let address = texture.locate(position, level);
        return Ok(address.map_or_else(|| texture.border([0; 4]), |at| texture.read(at)));
    };

    let compares = matches!(op, SampleLC | SampleCLz | SampleDC | Gather4C | Gather4PoC);
    let has_own_offsets = matches!(op, Gather4Po | Gather4PoC);
    if has_own_offsets && !group.launch.target.facts().gather_offsets {
        return Err(Rule::Message("this target's gathers take no offsets for each lane".into()));
    }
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
        _ if has_own_offsets => ([0, 1, 4, 5], Level::Explicit(0.0)),
        _ => ([0, 1, 2, 3], Level::Explicit(0.0)),
    };
    let used = if shape == Shape::CubeArray { 4 } else { used };
    // It has six bits.
    let offset = |index: usize| (next(index).to_bits() as i8) << 2 >> 2;
    let lookup = Lookup {
        sampler,
        position: [0, 1, 2, 3].map(|axis| if axis < used { next(slots[axis]) } else { 0.0 }),
        offsets: if has_own_offsets { [offset(2), offset(3), 0] } else { header.offsets },
        reference: compares.then(|| parameters.float(0)),
    };
    let major = lookup.position[..3].iter().fold(0f32, |major, axis| major.max(axis.abs()));
    if group.options.strict && is_cube && major > 0.0 && (major - 1.0).abs() > CUBE_TOLERANCE {
        return Err(Rule::Message(format!("a cube's major axis is {major}, not 1")));
    }
    Ok(match op {
        Gather4 | Gather4C | Gather4Po | Gather4PoC => {
            texture.gather(&lookup, header.gather_channel.into())
        }
        _ => texture.sample(&lookup, level),
    })
}
