//! The types of images, and literal samplers.

use genlift_dialect::{Addressing, Image, ImageAccess, ImageShape, LiteralSampler, ParamKind};
use spirv::{AccessQualifier, Decoration, Dim, Op};

use super::module::Spirv;
use super::problem::{Problem, Result};
use super::reader::{Id, enumerant, split, take};
use super::types::{Kind, TypeRef};

/// The `Sampled` operand of an image that is used without a sampler.
const STORAGE: u32 = 2;
/// In the order of `SamplerAddressingMode`.
const ADDRESSING: [Addressing; 5] = [
    Addressing::None,
    Addressing::Edge,
    Addressing::Border,
    Addressing::Repeat,
    Addressing::Mirror,
];

/// An `OpTypeImage`, or the one within an `OpTypeSampledImage`.
#[derive(Clone, Copy)]
pub(crate) struct ImageType {
    /// Or what cannot be supported about it.
    shape: std::result::Result<ImageShape, &'static str>,
    access: ImageAccess,
    /// What its channels are read as. OpenCL does not say.
    channel: TypeRef,
}

/// A literal sampler as the bits of a constant.
pub(super) fn sampler_bits(operands: &[u32]) -> Result<u64> {
    let [addressing, normalized, filter] = take(operands)?;
    enumerant(addressing, spirv::SamplerAddressingMode::from_u32)?;
    Ok(u64::from(addressing) << 2 | u64::from(normalized != 0) << 1 | u64::from(filter != 0))
}

pub(super) fn literal_sampler(bits: u64) -> LiteralSampler {
    let addressing = ADDRESSING[(bits >> 2) as usize % ADDRESSING.len()];
    LiteralSampler { addressing, normalized: bits & 2 != 0, linear: bits & 1 != 0 }
}

impl Spirv {
    pub(super) fn declare_image_type(&mut self, op: Op, id: Id, operands: &[u32]) -> Result<()> {
        if op == Op::TypeSampledImage {
            let inner = self.image_types.get(&take::<1>(operands)?[0]).copied();
            self.image_types.insert(id, inner.ok_or_else(Problem::mistyped)?);
            return Ok(());
        }
        let ([channel, dim, _depth, arrayed, multisampled, sampled, _format], qualifier) =
            split(operands)?;
        let shape = match (enumerant(dim, Dim::from_u32)?, arrayed != 0) {
            _ if multisampled != 0 => Err("a multisampled image"),
            (Dim::DimBuffer, false) => Ok(ImageShape::Buffer),
            (Dim::Dim1D, false) => Ok(ImageShape::D1),
            (Dim::Dim1D, true) => Ok(ImageShape::D1Array),
            (Dim::Dim2D | Dim::DimRect, false) => Ok(ImageShape::D2),
            (Dim::Dim2D, true) => Ok(ImageShape::D2Array),
            (Dim::Dim3D, false) => Ok(ImageShape::D3),
            (Dim::DimCube, false) => Ok(ImageShape::Cube),
            (Dim::DimCube, true) => Ok(ImageShape::CubeArray),
            _ => Err("an image of this dimension"),
        };
        let access = match qualifier.first().copied().and_then(AccessQualifier::from_u32) {
            Some(AccessQualifier::WriteOnly) => ImageAccess::Write,
            Some(AccessQualifier::ReadWrite) => ImageAccess::ReadWrite,
            None if sampled == STORAGE => ImageAccess::ReadWrite,
            _ => ImageAccess::Read,
        };
        self.image_types.insert(id, ImageType { shape, access, channel: self.type_of(channel)? });
        Ok(())
    }

    /// The parameters that pass `variable`, if its type is an image, a sampler or the two combined.
    pub(super) fn handle_params(&self, variable: Id, ty: TypeRef) -> Result<Vec<ParamKind>> {
        let image = || {
            let ImageType { shape, mut access, .. } =
                *self.image_types.get(&self.types[ty].id).ok_or_else(Problem::mistyped)?;
            let annotated = self.annotated(variable);
            let shape = shape.map_err(|what| {
                Problem::unsupported(format_args!("{}, {what},", annotated.label()))
            })?;
            // The sampler's cache sees no writes, and cannot fetch from a cube.
            let is_shared = [Decoration::Aliased, Decoration::Coherent, Decoration::Volatile]
                .into_iter()
                .any(|it| annotated.has(it));
            if annotated.has(Decoration::NonWritable) && !is_shared && !shape.is_cube() {
                access = ImageAccess::Read;
            } else if annotated.has(Decoration::NonReadable) && access == ImageAccess::ReadWrite {
                access = ImageAccess::Write;
            }
            let mut image = Image::new(shape, access);
            image.resource.set = annotated.number(Decoration::DescriptorSet).unwrap_or(0);
            image.resource.binding = annotated.number(Decoration::Binding).unwrap_or(0);
            Ok::<_, Problem>(ParamKind::Image(image))
        };
        Ok(match self.types[ty].kind {
            Kind::Opaque(Op::TypeImage) => vec![image()?],
            Kind::Opaque(Op::TypeSampler) => vec![ParamKind::Sampler],
            Kind::Opaque(Op::TypeAccelerationStructureKHR) => {
                vec![ParamKind::Value { size: self.types[ty].size }]
            }
            Kind::Opaque(Op::TypeSampledImage) => vec![image()?, ParamKind::Sampler],
            _ => Vec::new(),
        })
    }

    /// The type's name in OpenCL C's manner, if it is an image; for a shader, with its kind of channel.
    pub(super) fn image_type_name(&self, id: u32) -> Option<String> {
        let image = self.image_types.get(&id)?;
        let channel = match self.types[image.channel].kind {
            Kind::Float => "<float>",
            Kind::Int { .. } => "<int>",
            _ => "",
        };
        Some(match image.shape.ok()? {
            ImageShape::Buffer => format!("image1d_buffer_t{channel}"),
            shape if shape.is_cube() => format!("image_{shape}_t{channel}"),
            shape => format!("image{shape}_t{channel}"),
        })
    }
}
