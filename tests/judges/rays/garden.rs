//! The example of leaves and balls, shaded on the host.

use glam::{DVec3, dvec3};

use super::examples::{EYE, RANGE, SUN};
use super::reference::{Ray, transform, vector};
use super::world::{Primitives, World};

// The example's own constants.
const COLOURS: [[f32; 3]; 5] =
    [[0.5, 0.45, 0.3], [0.1, 0.5, 0.05], [0.3, 0.15, 0.05], [0.8, 0.1, 0.1], [0.9, 0.7, 0.1]];
const SKY: DVec3 = dvec3(0.5, 0.7, 0.95);
const LEAF: f64 = 0.012;
const BANDS: f64 = 3.0;

struct Surface {
    t: f64,
    material: usize,
    brightness: f64,
}

/// The distance and brightness of each place where a ray meets what is left of the primitives.
fn crossings(ray: Ray, primitives: &Primitives, is_opaque: bool) -> Vec<(f64, f64)> {
    match primitives {
        Primitives::Triangles(all) => {
            let hits = all.iter().filter_map(|corners| ray.hit(corners.map(vector)));
            let is_kept = |[u, v]: [f64; 2]| is_opaque || u * v * (1.0 - u - v) > LEAF;
            hits.filter(|hit| is_kept(hit.weights)).map(|hit| (hit.t, hit.weights[0])).collect()
        }
        Primitives::Boxes(all) => {
            let sides = all.iter().flat_map(|corners| {
                let [low, high] = corners.map(vector);
                let (from, radius) = (ray.origin - (low + high) / 2.0, (high.x - low.x) / 2.0);
                let (a, b) = (ray.direction.length_squared(), from.dot(ray.direction));
                let root = (b * b - a * (from.length_squared() - radius * radius)).sqrt();
                [-b - root, -b + root].map(|t| (t / a, (from + t / a * ray.direction).y / radius))
            });
            let is_kept = |up: f64| is_opaque || (BANDS * up).rem_euclid(1.0) < 0.5;
            sides.filter(|&(t, up)| ray.t_min <= t && t <= ray.t_max && is_kept(up)).collect()
        }
    }
}

fn nearest(world: &World, origin: DVec3, direction: DVec3) -> Option<Surface> {
    let surfaces = world.instances.iter().flat_map(|instance| {
        let inward = transform(instance.transform).inverse();
        let (origin, direction) =
            (inward.transform_point3(origin), inward.transform_vector3(direction));
        let ray = Ray { origin, direction, t_min: RANGE[0], t_max: RANGE[1] };
        (instance.hit_offset as usize..).zip(&instance.geometries).flat_map(
            move |(material, it)| {
                let found = crossings(ray, &it.primitives, it.is_opaque).into_iter();
                found.map(move |(t, brightness)| Surface { t, material, brightness })
            },
        )
    });
    surfaces.min_by(|a, b| a.t.total_cmp(&b.t))
}

pub fn colours(world: &World, directions: &[DVec3]) -> Vec<DVec3> {
    let shade = |&direction: &DVec3| {
        let Some(Surface { t, material, brightness }) = nearest(world, EYE, direction) else {
            return SKY;
        };
        let light = if nearest(world, EYE + t * direction, SUN).is_none() { 1.0 } else { 0.3 };
        vector(COLOURS[material]) * (0.7 + 0.3 * brightness) * light
    };
    directions.iter().map(shade).collect()
}
