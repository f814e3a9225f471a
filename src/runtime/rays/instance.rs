//! Meshes placed in the world, and the top-level acceleration structure over them.

use std::collections::HashMap;
use std::sync::Arc;

use glam::{Affine3A, DAffine3, DMat4};
use obvhs::aabb::Aabb;

use super::hierarchy::{self, LINE, LeafType};
use super::{Error, MAX_INDEX, Mesh, bounds, emulator};
use crate::runtime::argument::Bound;
use crate::runtime::memory::Span;
use crate::runtime::{Arg, Device};

/// Intel's builder has the root here, and ray queries count on that.
const ROOT_OFFSET: usize = 2 * LINE;
/// Before Xe3, an instance's flags lie above the address of its mesh.
const FLAGS_SHIFT: u32 = 48;
const DOUBLE_SIDED: u64 = 1;
const FLIP_FACING: u64 = 2;
const FORCE_OPAQUE: u64 = 4;
const FORCE_NON_OPAQUE: u64 = 8;
/// Boxes grow by this share of their distance from the origin, to outweigh a transform's rounding.
const MARGIN: f32 = 4.0 * f32::EPSILON;

/// A mesh at a place in the world.
#[derive(Clone, Debug)]
pub struct Instance {
    mesh: Mesh,
    to_world: DAffine3,
    custom_index: u32,
    hit_offset: u32,
    mask: u8,
    is_double_sided: bool,
    flips_facing: bool,
    opacity: Option<bool>,
}

impl Instance {
    /// The mesh as it is, seen by every ray.
    pub fn new(mesh: &Mesh) -> Self {
        Self {
            mesh: mesh.clone(),
            to_world: DAffine3::IDENTITY,
            custom_index: 0,
            hit_offset: 0,
            mask: u8::MAX,
            is_double_sided: false,
            flips_facing: false,
            opacity: None,
        }
    }

    /// The rows of the matrix from the mesh's space to the world's. It must have an inverse.
    #[must_use]
    pub fn transform(self, [x, y, z]: [[f32; 4]; 3]) -> Self {
        let rows = [x, y, z, [0.0, 0.0, 0.0, 1.0]].map(|row| row.map(f64::from));
        Self { to_world: DAffine3::from_mat4(DMat4::from_cols_array_2d(&rows).transpose()), ..self }
    }

    /// Its `gl_InstanceCustomIndexEXT`, of 24 bits.
    #[must_use]
    pub fn custom_index(self, custom_index: u32) -> Self {
        Self { custom_index, ..self }
    }

    /// What it adds to the index of a hit record, in 24 bits.
    #[must_use]
    pub fn hit_offset(self, hit_offset: u32) -> Self {
        Self { hit_offset, ..self }
    }

    /// Only a ray whose cull mask shares a bit with this sees it.
    #[must_use]
    pub fn mask(self, mask: u8) -> Self {
        Self { mask, ..self }
    }

    /// Whether rays that cull by facing hit it all the same.
    #[must_use]
    pub fn double_sided(self, is_double_sided: bool) -> Self {
        Self { is_double_sided, ..self }
    }

    /// Whether its triangles face the other way.
    #[must_use]
    pub fn flip_facing(self, flips_facing: bool) -> Self {
        Self { flips_facing, ..self }
    }

    /// Overrides the opacity of its geometries.
    #[must_use]
    pub fn opaque(self, is_opaque: bool) -> Self {
        Self { opacity: Some(is_opaque), ..self }
    }

    fn to_object(&self) -> Affine3A {
        self.to_world.inverse().as_affine3a()
    }

    /// Checks the instance, and gives its box in the world unless its mesh is empty.
    fn bounds(&self, index: usize) -> Result<Option<Aabb>, Error> {
        if self.custom_index.max(self.hit_offset) > MAX_INDEX {
            return Err(Error::Scene(format!(
                "instance {index}: a custom index or hit offset is at most {MAX_INDEX}"
            )));
        }
        if !self.to_object().is_finite() {
            return Err(Error::Scene(format!("instance {index}: the transform has no inverse")));
        }
        let Some(Aabb { min, max }) = self.mesh.0.bounds else { return Ok(None) };
        let corners: [[f32; 3]; 8] = std::array::from_fn(|corner| {
            let corner = [0, 1, 2].map(|axis| f64::from([min, max][corner >> axis & 1][axis]));
            self.to_world.transform_point3(corner.into()).as_vec3().into()
        });
        let Aabb { min, max } = bounds(corners, || format!("instance {index}"))?;
        let margin = min.abs().max(max.abs()).max_element() * MARGIN;
        Ok(Some(Aabb::new(min - margin, max + margin)))
    }

    fn leaf(&self, index: usize, root: u64, is_wide: bool) -> [u8; 2 * LINE] {
        let flag = |is_set: bool, bit: u64| if is_set { bit } else { 0 };
        let flags = flag(self.is_double_sided, DOUBLE_SIDED)
            | flag(self.flips_facing, FLIP_FACING)
            | self
                .opacity
                .map_or(0, |is_opaque| if is_opaque { FORCE_OPAQUE } else { FORCE_NON_OPAQUE });
        let halves = |bits: u64| [bits as u32, (bits >> 32) as u32];
        let [to_object, to_world] = [self.to_object(), self.to_world.as_affine3a()]
            .map(|matrix| matrix.to_cols_array().map(f32::to_bits));
        let mask = u32::from(self.mask) << 24;
        let head = match is_wide {
            true => [[mask | self.hit_offset, flags as u32], halves(root)],
            false => [[mask, self.hit_offset], halves(root | flags << FLAGS_SHIFT)],
        };
        // Each line has one matrix and the other's translation.
        let fields = [
            head.as_flattened(),
            &to_object[..9],
            &to_world[9..],
            &halves(root),
            &[self.custom_index, index as u32],
            &to_world[..9],
            &to_object[9..],
        ];
        hierarchy::pack(fields.concat())
    }
}

/// Instances in a device's memory, which is freed when this is dropped.
#[derive(Debug)]
pub struct AccelerationStructure {
    /// Kept alive, as by a buffer.
    _device: Device,
    meshes: Span,
    /// A header that holds the root's offset, then the hierarchy of instances.
    top: Span,
}

impl AccelerationStructure {
    /// Builds it from instances, whose places are their `gl_InstanceID`.
    pub fn new(device: &Device, instances: &[Instance]) -> Result<Self, Error> {
        let (mut meshes, mut offsets) = (Vec::new(), HashMap::new());
        let (mut boxes, mut placed) = (Vec::new(), Vec::new());
        for (index, instance) in instances.iter().enumerate() {
            let Some(bounds) = instance.bounds(index)? else { continue };
            let offset = offsets.entry(Arc::as_ptr(&instance.mesh.0)).or_insert_with(|| {
                let offset = meshes.len() as u64;
                meshes.extend(&instance.mesh.0.bytes);
                offset
            });
            boxes.push(bounds);
            placed.push((index, *offset));
        }
        let upload = |bytes: &[u8]| {
            let region = emulator(device)?.upload(bytes)?;
            let address = region.buffer.address();
            Ok::<_, Error>((Span::whole(device, Box::new(region), bytes.len()), address))
        };
        let (meshes, address) = upload(&meshes)?;
        let is_wide = device.target().capabilities().wide_rays;
        let leaf = |leaf: usize| {
            let (index, offset) = placed[leaf];
            (LeafType::Instance, instances[index].leaf(index, address + offset, is_wide))
        };
        let header = hierarchy::pack::<ROOT_OFFSET>([ROOT_OFFSET as u32]);
        let top = hierarchy::build(&boxes, leaf).bytes;
        Ok(Self { _device: device.clone(), meshes, top: upload(&[&header[..], &top].concat())?.0 })
    }

    /// How much of the device's memory it takes.
    pub fn byte_size(&self) -> usize {
        self.meshes.bytes + self.top.bytes
    }

    /// The structure as an argument.
    pub fn arg(&self) -> Arg<'_> {
        Arg::new(Bound::Structure(self.top.clone()))
    }
}
