//! Filtering, as the Vulkan and OpenCL specifications define it.

use super::{Compare, FACES, Texture};
use super::{SamplerState, Wrap};
use crate::FilterMode;

/// What one lane asks of the sampler.
pub struct Lookup {
    pub sampler: SamplerState,
    /// The axes and then the layer; for a cube, a direction and then the layer.
    pub position: [f32; 4],
    pub offsets: [i8; 3],
    pub reference: Option<f32>,
}

/// How the level of detail is chosen.
pub enum Level {
    Explicit(f32),
    Gradients { dx: [f32; 3], dy: [f32; 3], least: f32 },
}

const EDGES: [Wrap; 3] = [Wrap::Edge; 3];

/// For each face of a cube, the axis and sign of its s, its t and its normal.
const FACE_AXES: [[(usize, f32); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

fn face_of([x, y, z]: [f32; 3]) -> usize {
    match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => 4 + usize::from(z < 0.0),
        () if y.abs() >= x.abs() => 2 + usize::from(y < 0.0),
        () => usize::from(x < 0.0),
    }
}

fn in_face_axes(face: usize, vector: [f32; 3]) -> [f32; 3] {
    FACE_AXES[face].map(|(axis, sign)| vector[axis] * sign)
}

/// The face that a direction hits, and where, from 0 to 1.
fn project(direction: [f32; 3]) -> (usize, [f32; 3]) {
    let face = face_of(direction);
    let [s, t, normal] = in_face_axes(face, direction);
    (face, [0.5 * s / normal + 0.5, 0.5 * t / normal + 0.5, 0.0])
}

/// A place in one layer or face.
#[derive(Clone, Copy)]
struct Site {
    position: [f32; 3],
    slice: u32,
    filter: FilterMode,
}

impl Texture<'_> {
    pub fn sample(&self, lookup: &Lookup, level: Level) -> [u32; 4] {
        let level = match level {
            Level::Explicit(level) => level,
            Level::Gradients { dx, dy, least } => {
                self.footprint(lookup, dx).max(self.footprint(lookup, dy)).log2().max(least)
            }
        };
        let sampler = &lookup.sampler;
        let level = (level + sampler.bias).max(sampler.levels[0]).min(sampler.levels[1]);
        let site = self.site(lookup, if level > 0.0 { sampler.minify } else { sampler.magnify });
        let last = if sampler.between_levels.is_some() { self.desc.levels - 1 } else { 0 };
        if last == 0 {
            return self.filter(lookup, site, 0);
        }
        let level = level.min(last as f32);
        if sampler.between_levels == Some(FilterMode::Nearest) || self.desc.format.ty.is_integer() {
            return self.filter(lookup, site, (level - 0.5).ceil() as u32);
        }
        let weights = [1.0 - level.fract(), level.fract()];
        blend((0..2).map(|step| (weights[step as usize], level as u32 + step)), |level| {
            self.filter(lookup, site, level)
        })
    }

    /// One channel of the four texels that a linear filter would blend.
    pub fn gather(&self, lookup: &Lookup, channel: usize) -> [u32; 4] {
        let site = self.site(lookup, lookup.sampler.magnify);
        let [x, y, _] = self.scaled(lookup, site, 0).map(|at| (at - 0.5).floor() as i32);
        let channel = if lookup.reference.is_some() { 0 } else { channel };
        [(0, 1), (1, 1), (1, 0), (0, 0)].map(|(right, down)| {
            self.texel(lookup, site, [x.saturating_add(right), y.saturating_add(down), 0], 0)
                [channel]
        })
    }

    fn site(&self, lookup: &Lookup, filter: FilterMode) -> Site {
        let [u, v, r, _] = lookup.position;
        let shape = self.desc.shape;
        let layer = |axis: usize| {
            (lookup.position[axis].round_ties_even() as u32).min(self.desc.layers - 1)
        };
        if !shape.is_cube() {
            return Site { position: [u, v, r], slice: layer(shape.dimensions()), filter };
        }
        let (face, position) = project([u, v, r]);
        Site { position, slice: layer(3) * FACES + face as u32, filter }
    }

    /// The length of a gradient in texels of the first level.
    fn footprint(&self, lookup: &Lookup, mut gradient: [f32; 3]) -> f32 {
        if self.desc.shape.is_cube() {
            let [u, v, r, _] = lookup.position;
            let face = face_of([u, v, r]);
            let ([s, t, normal], [ds, dt, dnormal]) =
                (in_face_axes(face, [u, v, r]), in_face_axes(face, gradient));
            let derivative = |at: f32, by: f32| 0.5 * (by - at * dnormal / normal) / normal;
            gradient = [derivative(s, ds), derivative(t, dt), 0.0];
        }
        let scale = if lookup.sampler.normalized { self.desc.size } else { [1; 3] };
        gradient
            .iter()
            .zip(scale)
            .map(|(part, extent)| (part * extent as f32).powi(2))
            .sum::<f32>()
            .sqrt()
    }

    /// A site in texels.
    fn scaled(&self, lookup: &Lookup, site: Site, level: u32) -> [f32; 3] {
        let size = self.desc.level_size(level);
        let is_normalized = lookup.sampler.normalized || self.desc.shape.is_cube();
        [0, 1, 2].map(|axis| {
            site.position[axis] * if is_normalized { size[axis] as f32 } else { 1.0 }
                + f32::from(lookup.offsets[axis])
        })
    }

    fn filter(&self, lookup: &Lookup, site: Site, level: u32) -> [u32; 4] {
        let position = self.scaled(lookup, site, level);
        if site.filter == FilterMode::Nearest || self.desc.format.ty.is_integer() {
            return self.texel(lookup, site, position.map(|at| at.floor() as i32), level);
        }
        let axes = self.desc.shape.dimensions();
        let corners = (0..1 << axes).map(|corner: i32| {
            let (mut weight, mut texel) = (1.0, [0; 3]);
            for axis in 0..axes {
                let (at, step) = (position[axis] - 0.5, corner >> axis & 1);
                let fraction = if at.is_finite() { at - at.floor() } else { 0.0 };
                weight *= if step == 1 { fraction } else { 1.0 - fraction };
                texel[axis] = (at.floor() as i32).saturating_add(step);
            }
            (weight, texel)
        });
        blend(corners, |texel| self.texel(lookup, site, texel, level))
    }

    /// One texel after addressing and comparison.
    fn texel(&self, lookup: &Lookup, site: Site, position: [i32; 3], level: u32) -> [u32; 4] {
        let SamplerState { wraps, border, is_seamless, .. } = lookup.sampler;
        let texel = match self.desc.shape.is_cube() && is_seamless {
            true if site.filter == FilterMode::Linear => self.seamless(site.slice, position, level),
            true => self.addressed((&EDGES, &border), site.slice, position, level),
            false => self.addressed((&wraps, &border), site.slice, position, level),
        };
        let (Some(reference), Some(compare)) = (lookup.reference, lookup.sampler.compare) else {
            return texel;
        };
        let depth = f32::from_bits(texel[0]);
        let passes = match compare {
            Compare::Never => false,
            Compare::Less => reference < depth,
            Compare::Equal => reference == depth,
            Compare::LessOrEqual => reference <= depth,
            Compare::Greater => reference > depth,
            Compare::NotEqual => reference != depth,
            Compare::GreaterOrEqual => reference >= depth,
            Compare::Always => true,
        };
        [f32::from(passes).to_bits(); 4]
    }

    fn addressed(
        &self,
        (wraps, border): (&[Wrap; 3], &[u32; 4]),
        slice: u32,
        mut position: [i32; 3],
        level: u32,
    ) -> [u32; 4] {
        let axes = self.desc.shape.dimensions();
        let extents = self.desc.level_size(level).map(|extent| extent as i32);
        for ((at, extent), wrap) in position.iter_mut().zip(extents).zip(wraps).take(axes) {
            *at = match wrap {
                _ if (0..extent).contains(at) => *at,
                Wrap::Edge => (*at).clamp(0, extent - 1),
                Wrap::Repeat => at.rem_euclid(extent),
                Wrap::Mirror => {
                    at.rem_euclid(2 * extent).min(2 * extent - 1 - at.rem_euclid(2 * extent))
                }
                Wrap::MirrorOnce => (*at).max(!*at).min(extent - 1),
                Wrap::Border => return self.border(*border),
            };
        }
        if let Some(at) = position.get_mut(axes) {
            *at = slice as i32;
        }
        self.fetch(position, level as i32)
    }

    /// A texel just off a cube's face comes from the next face; one off a corner is the mean of
    /// the three that meet there.
    fn seamless(&self, slice: u32, [x, y, _]: [i32; 3], level: u32) -> [u32; 4] {
        let extent = self.desc.level_size(level)[0] as i32;
        let [inner_x, inner_y] = [x, y].map(|at| at.clamp(0, extent - 1));
        if x != inner_x && y != inner_y && !self.desc.format.ty.is_integer() {
            let meeting = [[x, inner_y, 0], [inner_x, y, 0], [inner_x, inner_y, 0]];
            return blend(meeting.into_iter().map(|texel| (1.0 / 3.0, texel)), |texel| {
                self.seamless(slice, texel, level)
            });
        }
        let centre = |at: i32| (2.0 * at as f32 + 1.0) / extent as f32 - 1.0;
        let mut local = [centre(x), centre(y), 1.0];
        // Fold the overhang down over the edge.
        if let Some(axis) = (0..2).find(|&axis| local[axis].abs() > 1.0) {
            local[2] = 2.0 - local[axis].abs();
            local[axis] = local[axis].signum();
        }
        let mut direction = [0.0; 3];
        for ((axis, sign), value) in FACE_AXES[(slice % FACES) as usize].into_iter().zip(local) {
            direction[axis] = value * sign;
        }
        let (face, position) = project(direction);
        let position = position.map(|at| (at * extent as f32) as i32);
        self.addressed((&EDGES, &[0; 4]), slice / FACES * FACES + face as u32, position, level)
    }
}

/// A weighted sum of float texels. One of no weight is not read, so it spreads no NaN.
fn blend<T>(parts: impl Iterator<Item = (f32, T)>, texel: impl Fn(T) -> [u32; 4]) -> [u32; 4] {
    let mut sum = [0.0; 4];
    for (weight, part) in parts.filter(|part| part.0 != 0.0) {
        for (sum, bits) in sum.iter_mut().zip(texel(part)) {
            *sum += weight * f32::from_bits(bits);
        }
    }
    sum.map(f32::to_bits)
}
