//! Where a ray meets boxes and triangles.
//!
//! Intel does not document its arithmetic. This works in doubles, and rounds what is stored.

use super::layout::{Fields, LINE, instance, node, quad};

/// Boxes are this much longer along a ray, so that rounding loses none that is only grazed.
pub const SLACK: f64 = 1.0 + 1e-9;

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// The ray in the world's space, or in an instance's.
#[derive(Clone, Copy)]
pub struct Line {
    pub origin: Vector,
    pub direction: Vector,
}

pub struct Crossing {
    pub t: f32,
    /// Of the second corner and the third.
    pub weights: [f32; 2],
    pub is_counter_clockwise: bool,
}

#[derive(Clone, Copy)]
pub struct Child {
    pub number: u8,
    /// From its node.
    pub offset: u64,
    pub ty: u8,
    pub first_box: u8,
    /// The line is within its box between these two.
    pub entry: f64,
    pub exit: f64,
}

impl Line {
    pub fn within(self, leaf: &Fields<128>) -> Self {
        let transform = |vector, shift: Vector| {
            let row = |axis: usize| {
                [0, 12, 24].map(|column| leaf.float(instance::WORLD_TO_OBJECT + column + 4 * axis))
            };
            [0, 1, 2].map(|axis| f64::from((dot(row(axis), vector) + shift[axis]) as f32))
        };
        Self {
            origin: transform(self.origin, leaf.vector(instance::WORLD_TO_OBJECT_TRANSLATION)),
            direction: transform(self.direction, [0.0; 3]),
        }
    }

    /// A node's children, the nearest last. One that is missing is left before it is entered.
    pub fn children(self, fields: &Fields<64>, t_min: f64) -> [Child; node::WIDTH] {
        let (bytes, corner) = (&fields.0, fields.vector(node::ORIGIN));
        let steps =
            [0, 1, 2].map(|axis| 2f64.powi(i32::from(bytes[node::EXPONENTS + axis] as i8) - 8));
        let mut next = (fields.u32(node::FIRST_CHILD) as i32 as u64).wrapping_mul(LINE);
        let mut children = std::array::from_fn(|child| {
            let (mut entry, mut exit) = (t_min, f64::INFINITY);
            for axis in 0..3 {
                let bounds = [0, 1]
                    .map(|side| bytes[node::BOUNDS + (2 * axis + side) * node::WIDTH + child]);
                let [low, high] = bounds.map(|bound| {
                    (corner[axis] + f64::from(bound) * steps[axis] - self.origin[axis])
                        / self.direction[axis]
                });
                let (near, far) =
                    if self.direction[axis].is_sign_negative() { (high, low) } else { (low, high) };
                // A ray within a face's plane gives NaN, which these two pass over.
                (entry, exit) = (entry.max(near), exit.min(far));
                if bounds[0] > bounds[1] {
                    (entry, exit) = (f64::INFINITY, f64::NEG_INFINITY);
                }
            }
            let (data, offset) = (bytes[node::CHILDREN + child], next);
            next = next.wrapping_add(u64::from(data & 3) * LINE);
            let (ty, first_box) = match bytes[node::TYPE] {
                node::INTERNAL => (data >> 2 & 0xf, 0),
                shared => (shared, data >> 2 & 0xf),
            };
            Child { number: child as u8, offset, ty, first_box, entry, exit }
        });
        children.sort_by(|a: &Child, b| b.entry.total_cmp(&a.entry));
        children
    }

    /// Two triangles that share an edge get exactly opposite volumes for it, so no ray slips between.
    pub fn cross(self, leaf: &Fields<64>, corners: [usize; 3]) -> Option<Crossing> {
        let [a, b, c] = corners.map(|corner| {
            let vertex = leaf.vector(quad::VERTICES + 12 * corner);
            [0, 1, 2].map(|axis| vertex[axis] - self.origin[axis])
        });
        let volumes =
            [cross(b, c), cross(c, a), cross(a, b)].map(|normal| dot(normal, self.direction));
        let whole: f64 = volumes.iter().sum();
        volumes.iter().all(|volume| volume / whole >= 0.0).then(|| Crossing {
            t: (dot(a, cross(b, c)) / whole) as f32,
            weights: [volumes[1], volumes[2]].map(|volume| (volume / whole).abs() as f32),
            is_counter_clockwise: whole < 0.0,
        })
    }
}
