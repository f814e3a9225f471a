//! The example of mirrors, shaded on the host.

use glam::{DVec3, dvec3};

use super::examples::{EYE, RANGE, SUN};
use super::reference::{self, Ray};
use super::world::{Primitives, World};

// The example's own constants.
const AMBIENT: f64 = 0.2;
const MAX_BOUNCES: u32 = 3;

struct Triangle {
    corners: [DVec3; 3],
    colour: DVec3,
    mirror: f64,
    is_chequered: bool,
}

fn triangles(world: &World) -> Vec<Triangle> {
    let mut triangles = Vec::new();
    for instance in &world.instances {
        let Primitives::Triangles(all) = &instance.geometries[0].primitives else { continue };
        let (to_world, data) = (
            reference::transform(instance.transform),
            &world.groups[instance.hit_offset as usize].data,
        );
        let float = |index: usize| f64::from(f32::from_bits(data[index]));
        triangles.extend(all.iter().map(|corners| Triangle {
            corners: corners.map(|corner| to_world.transform_point3(reference::vector(corner))),
            colour: dvec3(float(0), float(1), float(2)),
            mirror: float(3),
            is_chequered: data[4] != 0,
        }));
    }
    triangles
}

fn nearest(scene: &[Triangle], origin: DVec3, direction: DVec3) -> Option<(f64, &Triangle)> {
    let ray = Ray { origin, direction, t_min: RANGE[0], t_max: RANGE[1] };
    let hits = scene.iter().filter_map(|triangle| Some((ray.hit(triangle.corners)?.t, triangle)));
    hits.min_by(|a, b| a.0.total_cmp(&b.0))
}

fn shade(scene: &[Triangle], origin: DVec3, direction: DVec3, bounces: u32) -> DVec3 {
    let Some((t, triangle)) = nearest(scene, origin, direction) else {
        return dvec3(0.75, 0.82, 0.92)
            .lerp(dvec3(0.15, 0.35, 0.8), (2.0 * direction.y).clamp(0.0, 1.0));
    };
    let ([a, b, c], position) = (triangle.corners, origin + t * direction);
    let normal = (b - a).cross(c - a).normalize();
    let square = (position + 0.25).floor();
    let is_dark = triangle.is_chequered && (square.x + square.z) % 2.0 != 0.0;
    let light =
        if nearest(scene, position, SUN).is_none() { normal.dot(SUN).max(0.0) } else { 0.0 };
    let own =
        triangle.colour * if is_dark { 0.3 } else { 1.0 } * (AMBIENT + (1.0 - AMBIENT) * light);
    if triangle.mirror == 0.0 || bounces == MAX_BOUNCES {
        return own;
    }
    own.lerp(shade(scene, position, direction.reflect(normal), bounces + 1), triangle.mirror)
}

pub fn colours(world: &World, directions: &[DVec3]) -> Vec<DVec3> {
    let scene = triangles(world);
    directions.iter().map(|&direction| shade(&scene, EYE, direction, 0)).collect()
}
