//! From an `--arg` to the argument of one parameter.

use anyhow::{Result, bail, ensure};

use super::array::{self, Layout};
use super::scalar::{Kind, Scalar};
use super::spec::{Numbers, Spec};
use super::{files, images};
use crate::runtime::{Argument, ParamKind};

/// An argument, and the layout of its memory if that has one.
pub type Bound = (Argument, Option<Layout>);

/// No vector or structure of the languages has more padding at its end.
const MAX_TAIL_ALIGNMENT: usize = 128;

pub fn bind(spec: &Spec, kind: ParamKind, type_name: &str) -> Result<Bound> {
    use ParamKind::*;
    let plain = |argument| Ok((argument, None));
    match (spec, kind) {
        (Spec::Value(numbers), Value { .. } | Unknown) => {
            plain(value(numbers.clone(), kind, type_name)?)
        }
        (Spec::ValueFile(path), Value { .. } | Unknown) => {
            plain(value(Numbers { bytes: files::read(path)?, scalar: None }, kind, type_name)?)
        }
        (Spec::Buffer(Numbers { bytes, scalar }), Buffer | Unknown) => Ok((
            Argument::Buffer(bytes.clone()),
            scalar.map(|scalar| Layout { scalar, shape: vec![bytes.len() / scalar.size] }),
        )),
        (Spec::ZeroBuffer(scalar, size), Buffer | Unknown) => {
            let mut layout =
                Layout { scalar: *scalar, shape: size.iter().map(|&axis| axis as usize).collect() };
            layout.shape[..size.len().min(2)].reverse();
            Ok((Argument::Buffer(vec![0; layout.byte_size()?]), Some(layout)))
        }
        (Spec::BufferFile(path), Buffer | Unknown) => {
            array::load(path).map(|(bytes, layout)| (Argument::Buffer(bytes), layout))
        }
        (Spec::Null, Buffer | Unknown) => plain(Argument::Null),
        (&Spec::Local(bytes), Local | Unknown) => plain(Argument::Local(bytes)),
        (Spec::Picture { path, mipmapped }, Image(_) | Unknown) => {
            images::picture(path, *mipmapped, (kind, type_name))
        }
        (Spec::Image { format, size, levels, texels }, Image(_) | Unknown) => {
            images::from_file(*format, size, *levels, texels.as_deref(), (kind, type_name))
        }
        (&Spec::Sampler(sampler), Sampler | Unknown) => plain(Argument::Sampler(sampler)),
        (&Spec::Accelerator(settings), Accelerator | Unknown) => {
            plain(Argument::Accelerator(settings))
        }
        // The binary marks an accelerator as one only if the kernel asks about it.
        (Spec::Accelerator(_), Sampler) => {
            bail!("the kernel makes no motion-estimation query, so it must be a sampler")
        }
        _ => bail!("it must be {kind}"),
    }
}

/// Whether an OpenCL C type is a scalar or a vector, and if so whether of floats.
fn is_float_type(type_name: &str) -> Option<bool> {
    match type_name.trim_end_matches(|c: char| c.is_ascii_digit()).trim_start_matches('u') {
        "half" | "float" | "double" => Some(true),
        "char" | "short" | "int" | "long" => Some(false),
        _ => None,
    }
}

/// Pads a value as its type is padded.
fn value(
    Numbers { mut bytes, scalar }: Numbers,
    kind: ParamKind,
    type_name: &str,
) -> Result<Argument> {
    let ParamKind::Value { size, exact } = kind else { return Ok(Argument::Value(bytes)) };
    let (given, is_float) = (bytes.len(), is_float_type(type_name));
    // Unsigned integers may spell the bits of anything.
    if let (Some(scalar @ Scalar { kind: Kind::Signed | Kind::Float, .. }), Some(is_float)) =
        (scalar, is_float)
    {
        ensure!(
            is_float == (scalar.kind == Kind::Float),
            "it is given as {scalar}, but its type is {type_name}"
        );
    }
    let lacks_only_padding = match is_float {
        Some(_) => type_name.ends_with('3') && given * 4 == size * 3,
        None => {
            given < size
                && given * 2 > size
                && size - given < MAX_TAIL_ALIGNMENT.min(1 << size.trailing_zeros())
        }
    };
    ensure!(
        given == size || lacks_only_padding || !exact && given > size,
        "it has {given} bytes, but must be {kind}"
    );
    bytes.resize(size.max(given), 0);
    Ok(Argument::Value(bytes))
}
