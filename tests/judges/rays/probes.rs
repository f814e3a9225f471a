//! Random rays through a random scene: what each stage is told, against the host's own tracing.

use fastrand::Rng;
use genlift::runtime::rays::{Geometry, Instance, Launch, Mesh, Record};
use glam::{DAffine3, DVec3};

use super::reference::{self, Hit, Ray, vector};
use super::{Build, Pipeline};
use crate::outside::Result;

const SIZE: [u32; 2] = [37, 40];
const RECORDS: u32 = 24;
/// Every record whose index is a multiple of this is null.
const NULL_EVERY: u32 = 7;
/// The dwords of `Findings`, and how many of them are integers.
const FINDINGS: usize = 52;
const INTEGERS: usize = 12;
const TOLERANCE: f64 = 2e-3;

const OPAQUE: u32 = 0x1;
const NON_OPAQUE: u32 = 0x2;
const FIRST_HIT: u32 = 0x4;
const SKIP_CLOSEST_HIT: u32 = 0x8;
const CULL_BACK: u32 = 0x10;
const CULL_FRONT: u32 = 0x20;
const CULL_OPAQUE: u32 = 0x40;
const CULL_NON_OPAQUE: u32 = 0x80;
const FRONT_KIND: u32 = 0xfe;
const BACK_KIND: u32 = 0xff;

/// Triangles, and whether they are opaque.
type Part = (Vec<[[f32; 3]; 3]>, bool);

struct Placed {
    mesh: usize,
    rows: [[f32; 4]; 3],
    to_world: DAffine3,
    custom_index: u32,
    hit_offset: u32,
    mask: u8,
    is_double_sided: bool,
    flips_facing: bool,
    opacity: Option<bool>,
}

struct Probe {
    ray: Ray,
    flags: u32,
    mask: u32,
    offset: u32,
    stride: u32,
    miss: u32,
}

struct Scene {
    meshes: Vec<Vec<Part>>,
    placed: Vec<Placed>,
}

fn point(random: &mut Rng, radius: f32) -> [f32; 3] {
    [(); 3].map(|()| radius * (2.0 * random.f32() - 1.0))
}

fn pick<T: Copy, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    choices[random.usize(..N)]
}

impl Placed {
    fn random(random: &mut Rng, mesh: usize) -> Self {
        // Sheared, and in half of the cases mirrored.
        let rows = [0, 1, 2].map(|axis| {
            let [x, y, z] = point(random, 0.3);
            let mut row = [x, y, z, point(random, 2.0)[0]];
            row[axis] += pick(random, [-1.0, 1.5]);
            row
        });
        Self {
            mesh,
            rows,
            to_world: reference::transform(rows),
            custom_index: random.u32(..1 << 24),
            hit_offset: random.u32(..8),
            mask: pick(random, [0xff, 0x0f, 0x81]),
            is_double_sided: random.bool(),
            flips_facing: random.bool(),
            opacity: pick(random, [None, None, Some(true), Some(false)]),
        }
    }

    fn instance(&self, meshes: &[Mesh]) -> Instance {
        let instance = Instance::new(&meshes[self.mesh])
            .transform(self.rows)
            .custom_index(self.custom_index)
            .hit_offset(self.hit_offset)
            .mask(self.mask)
            .double_sided(self.is_double_sided)
            .flip_facing(self.flips_facing);
        self.opacity.into_iter().fold(instance, Instance::opaque)
    }
}

impl Probe {
    fn random(random: &mut Rng) -> Self {
        let (origin, target) = (point(random, 5.0), point(random, 2.0));
        let direction = [0, 1, 2].map(|axis| target[axis] - origin[axis]);
        let (t_min, t_max) = (pick(random, [0.0, 0.75]), pick(random, [1.0, 100.0]));
        Self {
            ray: Ray { origin: vector(origin), direction: vector(direction), t_min, t_max },
            flags: pick(random, [0, 0, OPAQUE, NON_OPAQUE, CULL_OPAQUE, CULL_NON_OPAQUE])
                | pick(random, [0, CULL_BACK, CULL_FRONT])
                | pick(random, [0, 0, 0, FIRST_HIT, SKIP_CLOSEST_HIT]),
            // Only the low bits of these count: 8 of the mask, 4 of the next two, 16 of the last.
            mask: pick(random, [0xff, 0xff, 0x02, 0x80, 0x110]),
            offset: random.u32(..8) | pick(random, [0, 0x10]),
            stride: random.u32(..4) | pick(random, [0, 0x20]),
            miss: random.u32(..RECORDS) | pick(random, [0, 0x1_0000]),
        }
    }

    fn dwords(&self) -> Vec<u32> {
        let Ray { origin, direction, t_min, t_max } = self.ray;
        let floats = [&origin.to_array()[..], &direction.to_array(), &[t_min, t_max]].concat();
        let integers = [self.flags, self.mask, self.offset, self.stride, self.miss];
        floats.into_iter().map(|value| (value as f32).to_bits()).chain(integers).collect()
    }

    /// What a shader of a table reports first. The tables' shaders alternate.
    fn findings(
        &self,
        first_shader: u32,
        record: u32,
        launch_id: [u32; 2],
        t_max: f64,
    ) -> Vec<f64> {
        let integers = [first_shader + record % 2, 100 * first_shader + record, self.flags];
        let integers =
            [&integers[..], &launch_id, &SIZE, &[0; 5]].concat().into_iter().map(f64::from);
        let floats = [
            &self.ray.origin.to_array()[..],
            &self.ray.direction.to_array(),
            &[self.ray.t_min, t_max],
        ];
        let mut findings: Vec<f64> = integers.chain(floats.concat()).collect();
        findings.resize(FINDINGS, 0.0);
        findings
    }
}

/// A hit that no flag or mask culls, on an instance's geometry's primitive.
struct Candidate {
    hit: Hit,
    place: [usize; 3],
    is_front: bool,
}

impl Scene {
    fn random(random: &mut Rng) -> Self {
        let mut part = |count: usize| {
            let triangle = |_| {
                let centre = point(random, 1.0);
                [(); 3]
                    .map(|()| point(random, 0.5))
                    .map(|corner| [0, 1, 2].map(|axis| centre[axis] + corner[axis]))
            };
            ((0..count).map(triangle).collect(), count.is_multiple_of(2))
        };
        let meshes: Vec<Vec<Part>> = [&[40, 0, 31][..], &[1], &[], &[7, 60]]
            .map(|counts| counts.iter().map(|&count| part(count)).collect())
            .into();
        let placed = (0..15).map(|index| Placed::random(random, index % meshes.len())).collect();
        Self { meshes, placed }
    }

    fn candidates(&self, probe: &Probe) -> Vec<Candidate> {
        let (mut found, has) = (Vec::new(), |flag| probe.flags & flag != 0);
        for (instance, placed) in
            self.placed.iter().enumerate().filter(|(_, placed)| placed.mask & probe.mask as u8 != 0)
        {
            let is_flipped = placed.flips_facing != (placed.to_world.matrix3.determinant() < 0.0);
            for (geometry, (triangles, is_opaque)) in self.meshes[placed.mesh].iter().enumerate() {
                if has(if placed.opacity.unwrap_or(*is_opaque) {
                    CULL_OPAQUE
                } else {
                    CULL_NON_OPAQUE
                }) {
                    continue;
                }
                for (primitive, corners) in triangles.iter().enumerate() {
                    let corners =
                        corners.map(|corner| placed.to_world.transform_point3(vector(corner)));
                    let Some(hit) = probe.ray.hit(corners) else { continue };
                    let is_front = hit.is_counter_clockwise != is_flipped;
                    if placed.is_double_sided || !has(if is_front { CULL_FRONT } else { CULL_BACK })
                    {
                        found.push(Candidate {
                            hit,
                            place: [instance, geometry, primitive],
                            is_front,
                        });
                    }
                }
            }
        }
        found.sort_by(|a, b| a.hit.t.total_cmp(&b.hit.t));
        found
    }

    fn hit_findings(&self, probe: &Probe, candidate: &Candidate, launch_id: [u32; 2]) -> Vec<f64> {
        let [instance, geometry, primitive] = candidate.place.map(|index| index as u32);
        let placed = &self.placed[instance as usize];
        let record = placed.hit_offset + probe.offset % 16 + probe.stride % 16 * geometry;
        if probe.flags & SKIP_CLOSEST_HIT != 0 || record.is_multiple_of(NULL_EVERY) {
            return vec![0.0; FINDINGS];
        }
        let mut findings = probe.findings(3, record, launch_id, candidate.hit.t);
        let kind = if candidate.is_front { FRONT_KIND } else { BACK_KIND };
        findings[INTEGERS - 5..INTEGERS].copy_from_slice(
            &[instance, placed.custom_index, geometry, primitive, kind].map(f64::from),
        );
        let to_object = placed.to_world.inverse();
        let line = [
            to_object.transform_point3(probe.ray.origin),
            to_object.transform_vector3(probe.ray.direction),
        ]
        .map(DVec3::into);
        let line: &[[f64; 3]] = &line;
        let rest = [
            &candidate.hit.weights[..],
            line.as_flattened(),
            &placed.to_world.to_cols_array(),
            &to_object.to_cols_array(),
        ]
        .concat();
        findings[FINDINGS - rest.len()..].copy_from_slice(&rest);
        findings
    }

    /// Everything that Vulkan allows a ray to find.
    fn allowed(&self, probe: &Probe, launch_id: [u32; 2]) -> Vec<Vec<f64>> {
        let (candidates, miss) = (self.candidates(probe), probe.miss & 0xffff);
        let count = if probe.flags & FIRST_HIT == 0 { 1 } else { candidates.len() };
        match &candidates[..] {
            [] if miss.is_multiple_of(NULL_EVERY) => vec![vec![0.0; FINDINGS]],
            [] => vec![probe.findings(1, miss, launch_id, probe.ray.t_max)],
            all => {
                all[..count].iter().map(|one| self.hit_findings(probe, one, launch_id)).collect()
            }
        }
    }

    fn instances(&self) -> Result<Vec<Instance>> {
        let mesh = |parts: &Vec<Part>| {
            let geometries = parts
                .iter()
                .map(|(triangles, is_opaque)| Geometry::new(triangles).opaque(*is_opaque));
            Ok(Mesh::new(&geometries.collect::<Vec<_>>())?)
        };
        let meshes = self.meshes.iter().map(mesh).collect::<Result<Vec<_>>>()?;
        Ok(self.placed.iter().map(|placed| placed.instance(&meshes)).collect())
    }
}

fn table(first_shader: u32) -> impl Iterator<Item = Record> {
    (0..RECORDS).map(move |index| match index.is_multiple_of(NULL_EVERY) {
        true => Record::null(),
        false => Record::new(index as usize % 2).data((100 * first_shader + index).to_le_bytes()),
    })
}

pub fn check(build: Build) -> Result {
    let variant = |name, source, shader| (name, format!("#define SHADER {shader}\n{source}"));
    let (miss, hit) = (include_str!("shaders/probe.rmiss"), include_str!("shaders/probe.rchit"));
    let stages = [
        variant("probe.rmiss", miss, 0),
        variant("probe.rchit", hit, 0),
        variant("probe.rgen", include_str!("shaders/probe.rgen"), 0),
        variant("probe.rchit", hit, 1),
        variant("probe.rmiss", miss, 1),
    ];
    let mut random = Rng::with_seed(1);
    let scene = Scene::random(&mut random);
    let probes: Vec<_> = (0..SIZE[0] * SIZE[1]).map(|_| Probe::random(&mut random)).collect();
    let launch = Launch::new([SIZE[0], SIZE[1], 1]).miss(table(1)).hit(table(3));
    let inputs: Vec<u32> = probes.iter().flat_map(Probe::dwords).collect();
    let results = Pipeline::new(&stages, build)?.run(
        &launch,
        &scene.instances()?,
        &[&inputs, &vec![1; FINDINGS * probes.len()]],
        &[],
    )?;

    let mut shaders = [0; 5];
    for ((index, probe), dwords) in (0..).zip(&probes).zip(results.chunks(FINDINGS)) {
        let (integers, floats) = dwords.split_at(INTEGERS);
        let found: Vec<f64> = integers
            .iter()
            .map(|&bits| bits.into())
            .chain(floats.iter().map(|&bits| f32::from_bits(bits).into()))
            .collect();
        let allowed = scene.allowed(probe, [index % SIZE[0], index / SIZE[0]]);
        let is_found = |expected: &Vec<f64>| {
            expected.iter().zip(&found).all(|(a, b)| (a - b).abs() <= TOLERANCE)
        };
        if !allowed.iter().any(is_found) {
            return Err(format!("ray {index} finds\n{found:.3?}, not\n{:.3?}", allowed[0]).into());
        }
        shaders[dwords[0] as usize] += 1;
    }
    if shaders.iter().all(|&rays| rays > 100) {
        Ok(())
    } else {
        Err(format!("the rays are too uneven to show much: {shaders:?}").into())
    }
}
