//! Triangles, and their bottom-level acceleration structure.

use std::sync::Arc;

use super::hierarchy::{self, Hierarchy, LINE, LeafType};
use super::{Error, MAX_INDEX, bounds};

/// In a leaf, above the geometry's index.
const OPAQUE: u32 = 1 << 30;
/// No leaf follows. The leaf's second triangle has one corner three times, so no ray hits it.
const LAST: u32 = 1 << 22;

/// Triangles that share a hit record. They face the side from which they run counter-clockwise.
#[derive(Clone, Copy, Debug)]
pub struct Geometry<'a> {
    triangles: &'a [[[f32; 3]; 3]],
    is_opaque: bool,
}

impl<'a> Geometry<'a> {
    /// Opaque triangles, whose places are their `gl_PrimitiveID`.
    pub fn new(triangles: &'a [[[f32; 3]; 3]]) -> Self {
        Self { triangles, is_opaque: true }
    }

    /// Whether ray flags treat them as opaque.
    #[must_use]
    pub fn opaque(self, is_opaque: bool) -> Self {
        Self { is_opaque, ..self }
    }
}

/// A bottom-level acceleration structure, in host memory. Clones share it.
#[derive(Clone)]
pub struct Mesh(pub(super) Arc<Hierarchy>);

impl Mesh {
    /// Builds it from geometries, whose places are their `gl_GeometryIndexEXT`.
    pub fn new(geometries: &[Geometry<'_>]) -> Result<Self, Error> {
        let count: usize = geometries.iter().map(|geometry| geometry.triangles.len()).sum();
        if count.max(geometries.len()) > MAX_INDEX as usize {
            return Err(Error::Scene(format!(
                "a mesh has at most {MAX_INDEX} triangles, not {count}"
            )));
        }
        let (mut boxes, mut places) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (index, geometry) in geometries.iter().enumerate() {
            for (primitive, corners) in geometry.triangles.iter().enumerate() {
                boxes.push(bounds(*corners, || {
                    format!("triangle {primitive} of geometry {index}")
                })?);
                places.push((index, primitive));
            }
        }
        let leaf = |triangle: usize| {
            let (index, primitive) = places[triangle];
            quad(&geometries[index], index as u32, primitive)
        };
        Ok(Self(Arc::new(hierarchy::build(&boxes, LeafType::Quad, leaf))))
    }
}

impl std::fmt::Debug for Mesh {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mesh").field("bounds", &self.0.bounds).finish_non_exhaustive()
    }
}

fn quad(geometry: &Geometry<'_>, index: u32, primitive: usize) -> [u8; LINE] {
    let any_mask = u32::from(u8::MAX) << 24;
    let opacity = if geometry.is_opaque { OPAQUE } else { 0 };
    let head = [index | any_mask, index | opacity, primitive as u32, LAST];
    let corners = geometry.triangles[primitive].as_flattened().iter().map(|value| value.to_bits());
    hierarchy::pack(head.into_iter().chain(corners))
}
