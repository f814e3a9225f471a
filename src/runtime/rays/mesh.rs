//! Triangles and boxes, and their bottom-level acceleration structure.

use std::sync::Arc;

use super::hierarchy::{self, Hierarchy, LINE, LeafType};
use super::{Error, MAX_INDEX, bounds};

/// In a leaf, above the geometry's index.
const OPAQUE: u32 = 1 << 30;
/// No leaf follows. The leaf's second triangle has one corner three times, so no ray hits it.
const LAST: u32 = 1 << 22;
/// A leaf holds one box, and that ends its list.
const ONE_BOX: u32 = 1 | 1 << 19;

#[derive(Clone, Copy, Debug)]
enum Primitives<'a> {
    Triangles(&'a [[[f32; 3]; 3]]),
    Boxes(&'a [[[f32; 3]; 2]]),
}

/// Triangles or boxes that share a hit record.
#[derive(Clone, Copy, Debug)]
pub struct Geometry<'a> {
    primitives: Primitives<'a>,
    is_opaque: bool,
}

impl<'a> Geometry<'a> {
    /// Opaque triangles, whose places are their `gl_PrimitiveID`. They face the side from which they
    /// run counter-clockwise.
    pub fn new(triangles: &'a [[[f32; 3]; 3]]) -> Self {
        Self { primitives: Primitives::Triangles(triangles), is_opaque: true }
    }

    /// Opaque boxes, each given by two opposite corners. An intersection stage or a ray query says
    /// what they hold.
    pub fn boxes(boxes: &'a [[[f32; 3]; 2]]) -> Self {
        Self { primitives: Primitives::Boxes(boxes), is_opaque: true }
    }

    fn len(&self) -> usize {
        match self.primitives {
            Primitives::Triangles(triangles) => triangles.len(),
            Primitives::Boxes(boxes) => boxes.len(),
        }
    }

    /// Whether they are hit without asking an any-hit stage or a ray query.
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
        let count: usize = geometries.iter().map(Geometry::len).sum();
        if count.max(geometries.len()) > MAX_INDEX as usize {
            return Err(Error::Scene(format!(
                "a mesh has at most {MAX_INDEX} triangles and boxes, not {count}"
            )));
        }
        let (mut boxes, mut places) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (index, geometry) in geometries.iter().enumerate() {
            for primitive in 0..geometry.len() {
                let name = |kind| move || format!("{kind} {primitive} of geometry {index}");
                boxes.push(match geometry.primitives {
                    Primitives::Triangles(all) => bounds(all[primitive], name("triangle"))?,
                    Primitives::Boxes(all) => bounds(all[primitive], name("box"))?,
                });
                places.push((index, primitive));
            }
        }
        let leaf = |place: usize| {
            let (index, primitive) = places[place];
            leaf(&geometries[index], index as u32, primitive)
        };
        Ok(Self(Arc::new(hierarchy::build(&boxes, leaf))))
    }
}

impl std::fmt::Debug for Mesh {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Mesh").field("bounds", &self.0.bounds).finish_non_exhaustive()
    }
}

fn leaf(geometry: &Geometry<'_>, index: u32, primitive: usize) -> (LeafType, [u8; LINE]) {
    let any_mask = u32::from(u8::MAX) << 24;
    let head = [index | any_mask, index | if geometry.is_opaque { OPAQUE } else { 0 }].into_iter();
    match geometry.primitives {
        Primitives::Triangles(all) => {
            let corners = all[primitive].as_flattened().iter().map(|value| value.to_bits());
            (LeafType::Quad, hierarchy::pack(head.chain([primitive as u32, LAST]).chain(corners)))
        }
        Primitives::Boxes(_) => {
            (LeafType::Boxes, hierarchy::pack(head.chain([ONE_BOX, primitive as u32])))
        }
    }
}
