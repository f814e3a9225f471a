//! How operations on images are spelled, and the checks on their operands.

use crate::{
    Addressing, AtomicOp, ImageAccess, ImageShape, Interface, Intrinsic, Layout, LiteralSampler,
    ParamIndex, ParamKind, Sample, SampleKind, Sampler, SamplerMessage, TexelOp, Texture,
};
use cranelift_codegen::ir::Type;
use cranelift_codegen::ir::types::{F32, I32};
use std::fmt::{self, Display, Formatter};

impl Display for Texture {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "image{}", self.image.0)?;
        match self.sampler {
            None => {}
            Some(Sampler::Param(param)) => write!(f, "_sampler{}", param.0)?,
            Some(Sampler::Literal(LiteralSampler { addressing, linear, normalized })) => {
                let filter = if linear { "linear" } else { "nearest" };
                write!(
                    f,
                    "_{addressing}_{filter}_{}normalized",
                    if normalized { "" } else { "un" }
                )?;
            }
        }
        if self.offsets != [0; 3] {
            let [u, v, r] = self.offsets.map(|by| by.to_string().replace('-', "m"));
            write!(f, "_offset{u}x{v}x{r}")?;
        }
        if self.channel != 0 {
            write!(f, "_channel{}", self.channel)?;
        }
        Ok(())
    }
}

/// From what follows `image`.
fn texture(text: &str) -> Option<Texture> {
    let mut words = text.split('_');
    let mut texture = Texture::new(ParamIndex(words.next()?.parse().ok()?), None);
    while let Some(word) = words.next() {
        if let Some(param) = word.strip_prefix("sampler") {
            texture.sampler = Some(Sampler::Param(ParamIndex(param.parse().ok()?)));
        } else if let Some(offsets) = word.strip_prefix("offset") {
            let offsets = offsets.split('x').map(|by| by.replace('m', "-").parse().ok());
            texture.offsets = offsets.collect::<Option<Vec<i8>>>()?.try_into().ok()?;
        } else if let Some(channel) = word.strip_prefix("channel") {
            texture.channel = channel.parse().ok()?;
        } else {
            let (addressing, linear) = (Addressing::from_name(word)?, words.next()? == "linear");
            let normalized = words.next()? == "normalized";
            texture.sampler =
                Some(Sampler::Literal(LiteralSampler { addressing, linear, normalized }));
        }
    }
    Some(texture)
}

impl Display for Sample {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let compares = if self.compares { "_compare" } else { "" };
        write!(f, "sample_{}{compares}_{}", self.kind, self.texture)
    }
}

impl Display for TexelOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read => f.write_str("read"),
            Self::Write => f.write_str("write"),
            Self::Atomic(op) => op.fmt(f),
            Self::BlockRead => f.write_str("block_read"),
            Self::BlockWrite(bytes) => write!(f, "block_write{bytes}"),
        }
    }
}

/// The operation on an image that is spelled exactly so.
pub(crate) fn parse(text: &str) -> Option<Intrinsic> {
    let (head, tail) = text.split_once("_image")?;
    let texture = texture(tail)?;
    let intrinsic = match head.split_once('_')? {
        ("sample", kind) => {
            let plain = kind.strip_suffix("_compare");
            let kind = SampleKind::from_name(plain.unwrap_or(kind))?;
            Intrinsic::Sample(Sample::new(kind, plain.is_some(), texture))
        }
        ("message", layout) => {
            Intrinsic::Message(SamplerMessage::new(Layout::from_name(layout)?, texture))
        }
        ("texel", "read") => Intrinsic::Texel(TexelOp::Read, texture.image),
        ("texel", "write") => Intrinsic::Texel(TexelOp::Write, texture.image),
        ("texel", "block_read") => Intrinsic::Texel(TexelOp::BlockRead, texture.image),
        ("texel", op) if let Some(bytes) = op.strip_prefix("block_write") => {
            Intrinsic::Texel(TexelOp::BlockWrite(bytes.parse().ok()?), texture.image)
        }
        ("texel", op) => Intrinsic::Texel(TexelOp::Atomic(AtomicOp::from_name(op)?), texture.image),
        _ => return None,
    };
    (intrinsic.to_string() == text).then_some(intrinsic)
}

/// Whether an operation suits its image and its sampler, and has the right types.
pub(crate) fn fits(
    interface: &Interface,
    intrinsic: Intrinsic,
    params: &[Type],
    results: &[Type],
) -> bool {
    let Some(image) = intrinsic.image().and_then(|param| interface.image(param)) else {
        return false;
    };
    let is_texel = |types: &[Type]| types == [F32; 4] || types == [I32; 4];
    let samples = |texture: Texture, fetches: bool| {
        let has_sampler = match texture.sampler {
            Some(Sampler::Param(param)) => {
                interface.param(param).is_some_and(|param| param.kind == ParamKind::Sampler)
            }
            literal => literal.is_some(),
        };
        (if fetches { texture.sampler.is_none() && !image.shape.is_cube() } else { has_sampler })
            && image.access == ImageAccess::Read
            && texture.offsets.iter().all(|by| Texture::OFFSETS.contains(by))
            && texture.channel < 4
            && params.iter().all(|&ty| ty == if fetches { I32 } else { F32 })
            && is_texel(results)
    };
    match intrinsic {
        Intrinsic::Sample(sample) => {
            let fetches = sample.kind == SampleKind::Fetch;
            samples(sample.texture, fetches)
                && !(fetches && sample.compares)
                && sample.operands(image.shape, params).is_some()
        }
        Intrinsic::Message(SamplerMessage { layout, texture }) => {
            samples(texture, layout.fetches()) && (1..=layout.slots().len()).contains(&params.len())
        }
        Intrinsic::Texel(op, _) => {
            let (coordinates, values) = params.split_at(params.len().saturating_sub(op.operands()));
            let is_block = image.shape == ImageShape::D2 && coordinates == [I32; 2];
            (image.access != ImageAccess::Read || op == TexelOp::BlockRead)
                && (coordinates == [I32; 4]
                    || coordinates == &[I32; 3][..image.shape.texel_coordinates()])
                && match op {
                    TexelOp::Read => is_texel(results),
                    TexelOp::Write => is_texel(values) && results.is_empty(),
                    TexelOp::BlockRead => {
                        is_block && !results.is_empty() && [I32; 8].starts_with(results)
                    }
                    TexelOp::BlockWrite(bytes) => {
                        is_block && matches!((bytes, values, results), (1 | 2 | 4, [I32], []))
                    }
                    TexelOp::Atomic(op) => {
                        !op.is_float() && values.iter().all(|&ty| ty == I32) && results == [I32]
                    }
                }
        }
        _ => false,
    }
}
