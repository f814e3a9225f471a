//! A ray tracer that shares nothing with the emulator's: it tests every triangle, in world space.

use glam::{DAffine3, DMat4, DVec3};

#[derive(Clone, Copy)]
pub struct Ray {
    pub origin: DVec3,
    pub direction: DVec3,
    pub t_min: f64,
    pub t_max: f64,
}

pub struct Hit {
    pub t: f64,
    /// Of the second corner and the third.
    pub weights: [f64; 2],
    /// The corners run counter-clockwise as the ray sees them.
    pub is_counter_clockwise: bool,
}

pub fn vector(single: [f32; 3]) -> DVec3 {
    single.map(f64::from).into()
}

pub fn transform([x, y, z]: [[f32; 4]; 3]) -> DAffine3 {
    let rows = [x, y, z, [0.0, 0.0, 0.0, 1.0]].map(|row| row.map(f64::from));
    DAffine3::from_mat4(DMat4::from_cols_array_2d(&rows).transpose())
}

impl Ray {
    /// Finds the point in the triangle's plane, and then its weights by areas.
    pub fn hit(&self, [a, b, c]: [DVec3; 3]) -> Option<Hit> {
        let normal = (b - a).cross(c - a);
        let t = (a - self.origin).dot(normal) / self.direction.dot(normal);
        let point = self.origin + t * self.direction - a;
        let [u, v] = [point.cross(c - a), (b - a).cross(point)]
            .map(|area| area.dot(normal) / normal.length_squared());
        (self.t_min < t && t < self.t_max && u >= 0.0 && v >= 0.0 && u + v <= 1.0).then(|| Hit {
            t,
            weights: [u, v],
            is_counter_clockwise: self.direction.dot(normal) < 0.0,
        })
    }
}
