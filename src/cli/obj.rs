//! Meshes from Wavefront OBJ files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use glam::Vec3;

use super::files;

/// Each corner is a position, a texture's u, a normal and its v.
pub type Triangle = [[f32; 8]; 3];

pub fn positions(triangle: &Triangle) -> [[f32; 3]; 3] {
    triangle.map(|[x, y, z, ..]| [x, y, z])
}

/// All the faces of a file, as triangles. One with no normals gets that of its plane.
pub fn read(path: &Path) -> Result<Vec<Triangle>> {
    let options = tobj::LoadOptions {
        triangulate: true,
        ignore_points: true,
        ignore_lines: true,
        ..Default::default()
    };
    let no_materials = |_: &Path| Ok(Default::default());
    let loaded =
        tobj::load_obj_buf(&mut files::read_text(path)?.as_bytes(), &options, no_materials);
    let (models, _) = loaded.with_context(|| format!("{} is not an OBJ file", path.display()))?;
    let meshes = models.iter().map(|model| &model.mesh);
    let triangles: Vec<_> = meshes
        .flat_map(|mesh| (0..mesh.indices.len() / 3).map(|index| triangle(mesh, index)))
        .collect();
    ensure!(!triangles.is_empty(), "{} has no faces in OBJ's format", path.display());
    Ok(triangles)
}

fn triangle(mesh: &tobj::Mesh, index: usize) -> Triangle {
    fn attribute<const N: usize>(
        values: &[f32],
        indices: &[u32],
        corner: usize,
    ) -> Option<[f32; N]> {
        values.as_chunks().0.get(*indices.get(corner)? as usize).copied()
    }
    let corners = [0, 1, 2].map(|corner| 3 * index + corner);
    let points @ [a, b, c] = corners.map(|corner| {
        Vec3::from(attribute(&mesh.positions, &mesh.indices, corner).unwrap_or_default())
    });
    let flat = (b - a).cross(c - a).normalize_or_zero();
    [0, 1, 2].map(|corner| {
        let (point, corner) = (points[corner], corners[corner]);
        let normal =
            attribute(&mesh.normals, &mesh.normal_indices, corner).map_or(flat, Vec3::from);
        let [u, v] = attribute(&mesh.texcoords, &mesh.texcoord_indices, corner).unwrap_or_default();
        [point.x, point.y, point.z, u, normal.x, normal.y, normal.z, v]
    })
}
