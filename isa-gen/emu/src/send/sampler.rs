//! Messages to the sampler.

use std::cell::Cell;

use genlift_asm::message::{Sample, SampleOp, SamplerHeader};

use super::{Request, Row};
use crate::error::Outcome;
use crate::group::Group;
use crate::image::{Level, Lookup, SamplerState, Texture};
use crate::lanes::{MAX_LANES, each, lanes};
use crate::memory::BoundBuffer;
use crate::state::{SAMPLER_STATE_BYTES, SamplerId, Surface};
use crate::thread::Thread;
use crate::{Rule, Shape};

const MAX_PARAMETERS: usize = 11;
/// The low bits of a parameter that a layer shares with offsets or a level.
const LAYER_BITS: u32 = 12;
const LAYER_MASK: u32 = (1 << LAYER_BITS) - 1;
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
        let pitch = request.row_bytes();
        let start = u16::from(sample.header) * request.register_bytes;
        let mut parameters = Parameters::default();
        for (index, row) in (0..sample.parameters.into()).zip(&mut parameters.rows) {
            *row = request.row(&self.registers, start + index * pitch);
        }
        let mut texels = [[0; MAX_LANES]; 4];
        let mut answer_with = |lane: usize, texel: [u32; 4]| {
            (0..4).for_each(|channel| texels[channel][lane % MAX_LANES] = texel[channel]);
        };
        let enabled = || lanes(request.enabled).map(|lane| lane as usize % MAX_LANES);
        match (&texture, &sampler) {
            (None, _) => enabled().for_each(|lane| answer_with(lane, fixed)),
            (Some(texture), None) if sample.op == SampleOp::ResInfo => {
                let levels = parameters.row(0);
                enabled().for_each(|lane| answer_with(lane, texture.desc.query(levels[lane])));
            }
            (Some(texture), None) => {
                let shape = texture.desc.shape;
                let (slots, levels) = match sample.op {
                    SampleOp::Ld => ([0, 1, 3], parameters.row(2)),
                    _ => ([0, 1, 2], parameters.row(MAX_PARAMETERS)),
                };
                let rows = [0, 1, 2].map(|axis| {
                    let is_used = axis < shape.coordinates().into();
                    parameters.row(if is_used { slots[axis] } else { MAX_PARAMETERS })
                });
                let offsets: [i32; 3] =
                    each(
                        |axis| {
                            if axis < shape.dimensions() { header.offsets[axis].into() } else { 0 }
                        },
                    );
                // Outside the image, a format with no alpha is still opaque. IGC relies on it for
                // borders.
                for lane in enabled() {
                    let position =
                        each(|axis| offsets[axis].wrapping_add_unsigned(rows[axis][lane]));
                    match texture.locate(position, levels[lane] as i32) {
                        Some(address) => answer_with(lane, texture.read(address)),
                        None => answer_with(lane, texture.border([0; 4])),
                    }
                }
            }
            (Some(texture), Some(sampler)) => {
                for lane in enabled() {
                    let parameter = |index: usize| f32::from_bits(parameters.row(index)[lane]);
                    answer_with(
                        lane,
                        filter(group, texture, sampler, sample.op, header, parameter)?,
                    );
                }
            }
        }
        // Sampling is harmless anywhere, so an undefined parameter only spoils the result.
        let undefined = parameters.used_undefined.get();
        for (index, channel) in (0..).zip(lanes(u32::from(!header.omitted & 0xF))) {
            let row = Row { values: texels[channel as usize], undefined };
            request.respond_with_row(&mut self.registers, index * pitch, &row);
        }
        Ok(texture.as_ref().map_or(Ok(()), Texture::check)?)
    }
}

/// Those that the message lacks are zero, as is one past the last that it can have.
#[derive(Default)]
struct Parameters {
    rows: [Row; MAX_PARAMETERS + 1],
    /// The lanes in which one that was asked for is undefined.
    used_undefined: Cell<u32>,
}

impl Parameters {
    #[inline]
    fn row(&self, index: usize) -> &[u32; MAX_LANES] {
        let row = &self.rows[index.min(MAX_PARAMETERS)];
        self.used_undefined.update(|used| used | row.undefined);
        &row.values
    }
}

/// One lane's result of a message that uses a sampler.
fn filter(
    group: &Group,
    texture: &Texture,
    &sampler: &SamplerState,
    op: SampleOp,
    header: SamplerHeader,
    parameter: impl Fn(usize) -> f32,
) -> Result<[u32; 4], Rule> {
    use SampleOp::*;
    let short_gradients = group.launch.target.facts().short_sample_d;
    let shape = texture.desc.shape;
    let used = usize::from(shape.coordinates());
    let compares =
        matches!(op, SampleLC | SampleCLz | SampleDC | SampleDCMlod | Gather4C | Gather4PoC);
    let has_own_offsets = matches!(op, Gather4Po | Gather4PoC);
    if has_own_offsets && !group.launch.target.facts().gather_offsets {
        return Err(Rule::Message("this target's gathers take no offsets for each lane".into()));
    }
    if compares && sampler.compare.is_none() {
        return Err(Rule::Message("a comparison needs a sampler that compares".into()));
    }
    let next = |index: usize| parameter(usize::from(compares) + index);
    let is_cube = matches!(shape, Shape::Cube | Shape::CubeArray);
    let (slots, level) = match op {
        SampleL | SampleLC => ([1, 2, 3, 4], Level::Explicit(next(0))),
        _ if op.has_gradients() => {
            if short_gradients && (is_cube || shape == Shape::D3) {
                return Err(Rule::Message(
                    "this target has no gradients on 3D or cube images".into(),
                ));
            }
            let axes = if is_cube { 3 } else { shape.dimensions() };
            let gradient = |by: usize| {
                [0, 1, 2].map(|axis| if axis < axes { next(3 * axis + by) } else { 0.0 })
            };
            let least = match op {
                SampleD | SamplePoD => next(if short_gradients { 7 } else { 10 }),
                SampleDCMlod => f32::from_bits(next(6).to_bits() & !LAYER_MASK),
                _ => 0.0,
            };
            ([0, 3, 6, 9], Level::Gradients { dx: gradient(1), dy: gradient(2), least })
        }
        _ if has_own_offsets => ([0, 1, 4, 5], Level::Explicit(0.0)),
        _ => ([0, 1, 2, 3], Level::Explicit(0.0)),
    };
    let used = if shape == Shape::CubeArray { 4 } else { used };
    // It has six bits.
    let offset = |index: usize| (next(index).to_bits() as i8) << 2 >> 2;
    let mut lookup = Lookup {
        sampler,
        position: [0, 1, 2, 3].map(|axis| if axis < used { next(slots[axis]) } else { 0.0 }),
        offsets: if has_own_offsets { [offset(2), offset(3), 0] } else { header.offsets },
        reference: compares.then(|| parameter(0)),
    };
    if matches!(op, SamplePoD | SampleDCMlod) {
        let packed = next(6).to_bits();
        lookup.position[2] = (packed & LAYER_MASK) as f32;
        if op == SamplePoD {
            // Each has four bits.
            lookup.offsets =
                [0, 4, 8].map(|shift| ((packed >> (LAYER_BITS + shift)) as i8) << 4 >> 4);
        }
    }
    let major = lookup.position[..3].iter().fold(0f32, |major, axis| major.max(axis.abs()));
    if group.options.strict && is_cube && major > 0.0 && (major - 1.0).abs() > CUBE_TOLERANCE {
        return Err(Rule::Message(format!("a cube's major axis is {major}, not 1")));
    }
    Ok(match op.is_gather() {
        true => texture.gather(&lookup, header.gather_channel.into()),
        false => texture.sample(&lookup, level),
    })
}
