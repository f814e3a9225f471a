//! The traversal unit, for triangles in instances.
//!
//! Intel does not document its arithmetic. This works in doubles, and rounds what it stores.

use super::layout::{Fields, LINE, hit, instance, leaf, node, quad, ray, stack};
use crate::Rule;
use crate::memory::{Datum, Memory};

/// Only a tree with a cycle is deeper.
const MAX_DEPTH: u32 = 1 << 16;
/// Boxes are this much longer along a ray, so that rounding loses none that is only grazed.
const SLACK: f64 = 1.0 + 1e-9;

type Vector = [f64; 3];

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// The ray in the world's space, or in an instance's.
#[derive(Clone, Copy)]
struct Line {
    origin: Vector,
    direction: Vector,
}

#[derive(Clone, Copy)]
struct Instance {
    address: u64,
    root: u64,
    flags: u16,
    hit_group_offset: u32,
    line: Line,
}

struct Hit {
    barycentrics: [f64; 2],
    bits: u32,
    leaf: u64,
    shader_index: u32,
    instance: Instance,
}

struct Search<'a> {
    memory: &'a Memory<'a>,
    flags: u16,
    mask: u8,
    t_min: f64,
    /// It shrinks to each hit.
    t_max: f64,
    closest: Option<Hit>,
}

/// Traces the world ray of a hardware stack. Returns the address of the record to run, if any.
pub fn trace(memory: &Memory, stack: u64) -> Result<Option<u64>, Rule> {
    let world = Fields::<64>::read(memory, stack.wrapping_add(stack::WORLD_RAY), "a ray")?;
    let (root, flags) = world.packed(ray::ROOT_AND_FLAGS);
    let (hit_records, stride) = world.packed(ray::HIT_RECORDS_AND_STRIDE);
    let (miss_record, multiplier) = world.packed(ray::MISS_RECORD_AND_MULTIPLIER);
    let mask = world.packed(ray::INSTANCE_AND_MASK).1 as u8;
    let (t_min, t_max) = (world.float(ray::T_MIN), world.float(ray::T_MAX));
    let mut search = Search { memory, flags, mask, t_min, t_max, closest: None };
    if root != 0 && flags & ray::SKIP_TRIANGLES == 0 {
        let line =
            Line { origin: world.vector(ray::ORIGIN), direction: world.vector(ray::DIRECTION) };
        search.walk(root, line, None)?;
    }

    let Search { t_max: t, closest, .. } = search;
    let store = |offset: u64, quadwords: &[u64]| {
        (stack + offset..)
            .step_by(8)
            .zip(quadwords)
            .try_for_each(|(at, &bits)| memory.store(at, 8, Datum::defined(bits)))
    };
    let single = |value: f64| u64::from((value as f32).to_bits());
    let pair = |low, high| single(low) | single(high) << 32;
    let Some(Hit { barycentrics: [u, v], bits, leaf, shader_index, instance }) = closest else {
        store(stack::COMMITTED_HIT, &[single(t), 0, 0, 0])?;
        return Ok(Some(miss_record));
    };
    let index =
        u64::from(instance.hit_group_offset) + u64::from(shader_index) * u64::from(multiplier >> 8);
    let record = hit_records + index * u64::from(stride);
    let halves = [record / hit::RECORD_UNIT, (record / hit::RECORD_UNIT) >> (64 - hit::LEAF_BITS)];
    let pointer = |leaf: u64, half: u64| (leaf / LINE) | half << hit::LEAF_BITS;
    store(
        stack::COMMITTED_HIT,
        &[
            pair(t, u),
            single(v) | u64::from(bits) << 32,
            pointer(leaf, halves[0]),
            pointer(instance.address, halves[1]),
        ],
    )?;

    let Line { origin: o, direction: d } = instance.line;
    let repointed = |at, address| world.u64(at) - world.packed(at).0 + address;
    store(
        stack::OBJECT_RAY,
        &[
            pair(o[0], o[1]),
            pair(o[2], d[0]),
            pair(d[1], d[2]),
            pair(t_min, t_max),
            repointed(ray::ROOT_AND_FLAGS, instance.root),
            world.u64(ray::HIT_RECORDS_AND_STRIDE),
            world.u64(ray::MISS_RECORD_AND_MULTIPLIER),
            repointed(ray::INSTANCE_AND_MASK, instance.address),
        ],
    )?;
    Ok((flags & ray::SKIP_CLOSEST_HIT == 0).then_some(record))
}

/// A node or a leaf that the ray enters.
struct Visit {
    address: u64,
    ty: u8,
    depth: u32,
    entry: f64,
}

impl Search<'_> {
    fn is_over(&self) -> bool {
        self.closest.is_some() && self.flags & ray::TERMINATE_ON_FIRST_HIT != 0
    }

    fn walk(&mut self, root: u64, line: Line, within: Option<Instance>) -> Result<(), Rule> {
        let mut pending =
            vec![Visit { address: root, ty: node::INTERNAL, depth: 0, entry: self.t_min }];
        while let Some(visit) = pending.pop().filter(|_| !self.is_over()) {
            match (visit.ty, within) {
                _ if visit.entry > self.t_max * SLACK => {}
                _ if visit.depth > MAX_DEPTH => {
                    return Err(Rule::Memory("the acceleration structure has a cycle".into()));
                }
                (node::INTERNAL, _) => self.open(&visit, line, &mut pending)?,
                (node::INSTANCE, None) => self.enter(visit.address, line)?,
                (node::QUAD, Some(instance)) => self.test_quads(visit.address, instance)?,
                _ => return Err(Rule::Unsupported("leaves other than triangles within instances")),
            }
        }
        Ok(())
    }

    /// Adds the children that the ray enters, the nearest last.
    fn open(&self, visit: &Visit, line: Line, pending: &mut Vec<Visit>) -> Result<(), Rule> {
        let fields = Fields::<64>::read(self.memory, visit.address, "a node")?;
        let bytes = &fields.0;
        if bytes[node::MASK] & self.mask == 0 {
            return Ok(());
        }
        let origin = fields.vector(node::ORIGIN);
        let steps =
            [0, 1, 2].map(|axis| 2f64.powi(i32::from(bytes[node::EXPONENTS + axis] as i8) - 8));
        let mut address = visit
            .address
            .wrapping_add_signed(i64::from(fields.u32(node::FIRST_CHILD) as i32) * LINE as i64);
        let first = pending.len();
        for child in 0..node::WIDTH {
            let (mut entry, mut exit, mut exists) = (self.t_min, self.t_max, true);
            for axis in 0..3 {
                let bounds = [0, 1]
                    .map(|side| bytes[node::BOUNDS + (2 * axis + side) * node::WIDTH + child]);
                let [low, high] = bounds.map(|bound| {
                    (origin[axis] + f64::from(bound) * steps[axis] - line.origin[axis])
                        / line.direction[axis]
                });
                let (near, far) =
                    if line.direction[axis].is_sign_negative() { (high, low) } else { (low, high) };
                // A ray within a face's plane gives NaN, which these two pass over.
                (entry, exit) = (entry.max(near), exit.min(far));
                exists &= bounds[0] <= bounds[1];
            }
            let data = bytes[node::CHILDREN + child];
            if exists && entry <= exit * SLACK {
                let ty = if bytes[node::TYPE] == node::INTERNAL {
                    data >> 2 & 0xf
                } else {
                    bytes[node::TYPE]
                };
                pending.push(Visit { address, ty, depth: visit.depth + 1, entry });
            }
            address = address.wrapping_add(u64::from(data & 3) * LINE);
        }
        pending[first..].sort_by(|a, b| b.entry.total_cmp(&a.entry));
        Ok(())
    }

    fn enter(&mut self, address: u64, world: Line) -> Result<(), Rule> {
        let fields = Fields::<128>::read(self.memory, address, "an instance leaf")?;
        if fields.0[leaf::MASK] & self.mask == 0 {
            return Ok(());
        }
        let transform = |vector, shift: Vector| {
            let row = |axis: usize| {
                [0, 12, 24]
                    .map(|column| fields.float(instance::WORLD_TO_OBJECT + column + 4 * axis))
            };
            [0, 1, 2].map(|axis| f64::from((dot(row(axis), vector) + shift[axis]) as f32))
        };
        let line = Line {
            origin: transform(world.origin, fields.vector(instance::WORLD_TO_OBJECT_TRANSLATION)),
            direction: transform(world.direction, [0.0; 3]),
        };
        let (root, flags) = fields.packed(instance::ROOT_AND_FLAGS);
        let hit_group_offset = fields.u32(instance::HIT_GROUP_OFFSET) & leaf::INDEX_MASK;
        self.walk(root, line, Some(Instance { address, root, flags, hit_group_offset, line }))
    }

    fn test_quads(&mut self, first: u64, instance: Instance) -> Result<(), Rule> {
        for address in (first..).step_by(LINE as usize) {
            let fields = Fields::<64>::read(self.memory, address, "a quad leaf")?;
            let second = fields.u32(quad::SECOND);
            if fields.0[leaf::MASK] & self.mask != 0 && !self.culls_opacity(&fields, instance) {
                let corners =
                    [0, 2, 4].map(|at| (second >> (quad::CORNERS_SHIFT + at) & 3) as usize);
                let which = second & 0xffff | 1 << hit::LEAF_INDEX_SHIFT;
                self.test_triangle((address, &fields), [0, 1, 2], 0, instance);
                self.test_triangle((address, &fields), corners, which, instance);
            }
            if second & quad::LAST != 0 {
                break;
            }
        }
        Ok(())
    }

    /// The ray's flags override the instance's, and those the geometry's.
    fn culls_opacity(&self, quad: &Fields<64>, instance: Instance) -> bool {
        let forced =
            |flags: u16, yes: u16, no: u16| (flags & (yes | no) != 0).then_some(flags & yes != 0);
        let is_opaque = forced(self.flags, ray::OPAQUE, ray::NON_OPAQUE)
            .or(forced(instance.flags, instance::OPAQUE, instance::NON_OPAQUE))
            .unwrap_or(quad.u32(quad::GEOMETRY) & quad::OPAQUE != 0);
        self.flags & if is_opaque { ray::CULL_OPAQUE } else { ray::CULL_NON_OPAQUE } != 0
    }

    /// Two triangles that share an edge get exactly opposite volumes for it, so no ray slips between.
    fn test_triangle(
        &mut self,
        (leaf, fields): (u64, &Fields<64>),
        corners: [usize; 3],
        which: u32,
        instance: Instance,
    ) {
        let Line { origin, direction } = instance.line;
        let [a, b, c] = corners.map(|corner| {
            let vertex = fields.vector(quad::VERTICES + 12 * corner);
            [0, 1, 2].map(|axis| vertex[axis] - origin[axis])
        });
        let volumes = [cross(b, c), cross(c, a), cross(a, b)].map(|normal| dot(normal, direction));
        let whole: f64 = volumes.iter().sum();
        let t = dot(a, cross(b, c)) / whole;
        let is_inside = volumes.iter().all(|volume| volume / whole >= 0.0);
        let is_front = (whole < 0.0) == (instance.flags & instance::FLIP_FACING == 0);
        let is_culled = instance.flags & instance::CULL_DISABLE == 0
            && self.flags & if is_front { ray::CULL_FRONT } else { ray::CULL_BACK } != 0;
        if is_inside && self.t_min < t && t < self.t_max && !is_culled && !self.is_over() {
            let kind =
                hit::VALID | u32::from(node::QUAD) << hit::LEAF_TYPE_SHIFT | hit::OBJECT_LEVEL;
            self.t_max = t;
            self.closest = Some(Hit {
                barycentrics: [volumes[1], volumes[2]].map(|volume| (volume / whole).abs()),
                bits: which | kind | u32::from(is_front) << hit::FRONT_FACE_SHIFT,
                leaf,
                shader_index: fields.u32(0) & leaf::INDEX_MASK,
                instance,
            });
        }
    }
}
