//! From an `--arg` to the argument of one parameter.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use genlift::runtime::rays::AccelerationStructure;
use genlift::runtime::{Arg, Buffer, Device};
use genlift::{Parameter, ParameterKind};

use super::array::{self, FileType, Layout};
use super::files;
use super::images::BoundImage;
use super::scalar::{Kind, Scalar};
use super::scene::Scene;
use super::spec::{Numbers, Spec};

/// No vector or structure of the languages has more padding at its end.
const MAX_TAIL_ALIGNMENT: usize = 128;

/// Finds the buffer of another argument.
pub type Others<'a> = &'a dyn Fn(&str) -> Result<(Buffer<u8>, Option<Layout>)>;

/// An argument, with its memory on the device.
pub enum Bound {
    Plain(Arg<'static>),
    /// A buffer of raw bytes has no layout.
    Buffer(Buffer<u8>, Option<Layout>),
    Image(BoundImage),
    Structure(AccelerationStructure),
}

impl Bound {
    /// The runtime checks that the result suits the parameter.
    /// Buffers that `spec` names are among `others`. Addresses in a buffer are still zero.
    pub fn new(
        device: &Device,
        spec: &Spec,
        parameter: &Parameter,
        scene: &Scene,
        others: Others,
    ) -> Result<Self> {
        let Parameter { kind, type_name, .. } = parameter;
        Ok(match spec {
            Spec::Value(numbers) => Self::Plain(value(
                with_addresses(numbers, others)?,
                numbers.scalar,
                *kind,
                type_name,
            )?),
            Spec::ValueFile(path) => {
                Self::Plain(value(files::read(path)?, None, *kind, type_name)?)
            }
            Spec::Same(other) => {
                others(other).map(|(buffer, layout)| Self::Buffer(buffer, layout))?
            }
            Spec::Buffer(Numbers { bytes, scalar, .. }) => {
                let layout =
                    |scalar: Scalar| Layout { scalar, shape: vec![bytes.len() / scalar.size] };
                Self::Buffer(device.buffer(bytes)?, scalar.map(layout))
            }
            Spec::ZeroBuffer(scalar, size) => {
                let mut layout = Layout {
                    scalar: *scalar,
                    shape: size.iter().map(|&axis| axis as usize).collect(),
                };
                layout.shape[..size.len().min(2)].reverse();
                Self::Buffer(device.zeroed_buffer(layout.byte_size()?)?, Some(layout))
            }
            Spec::BufferFile(path) => {
                let (bytes, layout) = array::load(path)?;
                Self::Buffer(device.buffer(&bytes)?, layout)
            }
            Spec::Null => Self::Plain(Arg::null()),
            &Spec::Local(bytes) => Self::Plain(Arg::local(bytes)),
            Spec::Picture { path, mipmapped } => {
                Self::Image(BoundImage::from_picture(device, path, *mipmapped, *kind)?)
            }
            Spec::Image { format, size, levels, texels } => {
                let path = texels.as_deref();
                Self::Image(BoundImage::from_file(device, *format, size, *levels, path, *kind)?)
            }
            &Spec::Sampler(sampler) => Self::Plain(Arg::sampler(sampler)),
            &Spec::Accelerator(settings) => Self::Plain(Arg::accelerator(settings)),
            Spec::Scene => Self::Structure(AccelerationStructure::new(device, &scene.instances)?),
            Spec::Boxes => Self::Buffer(device.buffer(bytemuck::cast_slice(&scene.boxes))?, None),
            Spec::Triangles => {
                Self::Buffer(device.buffer(bytemuck::cast_slice(&scene.triangles))?, None)
            }
        })
    }

    pub fn arg(&self) -> Arg<'_> {
        match self {
            Self::Plain(arg) => arg.clone(),
            Self::Buffer(buffer, _) => buffer.arg(),
            Self::Image(bound) => bound.image.arg(),
            Self::Structure(structure) => structure.arg(),
        }
    }

    /// What its memory is in a file of this type, if it can be saved as one.
    pub fn layout(&self, file: FileType, grid: [u32; 3]) -> Result<Layout> {
        let layout = match self {
            Self::Plain(_) | Self::Structure(_) => bail!("it is not a buffer or an image"),
            Self::Buffer(_, Some(layout)) => layout.clone(),
            Self::Buffer(raw, None) => Layout { scalar: Scalar::BYTE, shape: vec![raw.len()] },
            Self::Image(image) => image.layout(file),
        };
        if file == FileType::Png {
            layout.picture_size(grid)?;
        }
        Ok(layout)
    }

    /// The contents of the file that saves its memory.
    pub fn encode(&self, path: &Path, grid: [u32; 3]) -> Result<Vec<u8>> {
        let file = FileType::of(path);
        let layout = self.layout(file, grid)?;
        let bytes = match self {
            Self::Plain(_) | Self::Structure(_) => Vec::new(),
            Self::Buffer(buffer, _) => buffer.read()?,
            Self::Image(image) => image.read(file)?,
        };
        array::encode(path, &bytes, &layout, grid)
    }
}

pub fn with_addresses(numbers: &Numbers, others: Others) -> Result<Vec<u8>> {
    let mut bytes = numbers.bytes.clone();
    for (offset, other) in &numbers.addresses {
        bytes[*offset..][..size_of::<u64>()]
            .copy_from_slice(&others(other)?.0.address().to_le_bytes());
    }
    Ok(bytes)
}

/// Pads a value as its type is padded.
fn value(
    mut bytes: Vec<u8>,
    scalar: Option<Scalar>,
    kind: ParameterKind,
    type_name: &str,
) -> Result<Arg<'static>> {
    let ParameterKind::Value { size, .. } = kind else { return Ok(Arg::bytes(&bytes)) };
    let (given, is_float) =
        (bytes.len(), Scalar::of_type(type_name).map(|it| it.kind == Kind::Float));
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
    if lacks_only_padding {
        bytes.resize(size, 0);
    }
    Ok(Arg::bytes(&bytes))
}
