//! Ray queries under Level Zero, in hierarchies from Intel's builder, against the host's tracer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use glam::{Affine3A, DAffine3, DVec3, EulerRot, Quat, Vec3, vec3};

use super::{Builder, Machine};
use crate::outside::stack::Stack;
use crate::outside::{Result, rays, tools};
use crate::rays::reference::Ray;

const RAYS: usize = 4096;
/// Of the grids of triangles and quads.
const SIDE: u32 = 6;
const BALLS: usize = 40;
const T_MIN: f32 = 0.5;
const T_MAX: f32 = 11.0;
/// How far along x the kernel takes the root's box to hold the part.
const FORWARDED: f32 = 8.0;
/// Relative, in each number of a report.
const TOLERANCE: f32 = 1e-3;
/// A ray that grazes an edge may fall either way.
const MATCHING_SHARE: f64 = 0.999;
const FORCES_OPAQUE: u32 = 0x1;
const ENDS_AT_FIRST_HIT: u32 = 0x4;
const CULLS_BACK: u32 = 0x10;

type Report = [f32; 44];

enum Shape {
    /// The corners of each face, and the vertices.
    Faces(usize, Vec<u32>, Vec<Vec3>),
    Balls,
    Instance(u32, Affine3A),
    Forwarder,
}

struct Geometry {
    shape: Shape,
    mask: u32,
    is_opaque: bool,
}

struct Probe {
    origin: Vec3,
    direction: Vec3,
    mask: u32,
    flags: u32,
}

struct Scene {
    part: Vec<Geometry>,
    root: Vec<Geometry>,
    balls: Vec<(Vec3, f32)>,
    probes: Vec<Probe>,
}

fn point(rng: &mut Rng, scale: f32) -> Vec3 {
    Vec3::from_array(std::array::from_fn(|_| scale * (2.0 * rng.f32() - 1.0)))
}

/// A rough sheet. Its triangles share vertices, so the builder pairs them.
fn sheet(rng: &mut Rng, corners: usize, centre: Vec3) -> Shape {
    let place = |at: u32| {
        vec3((at % (SIDE + 1)) as f32, (at / (SIDE + 1)) as f32, 0.0) * 0.5 - vec3(1.5, 1.5, 0.0)
    };
    let vertices = (0..(SIDE + 1).pow(2)).map(|at| centre + place(at) + point(rng, 0.15)).collect();
    let cells = (0..SIDE * SIDE).map(|cell| cell + cell / SIDE);
    let cells = cells.map(|at| [at, at + 1, at + SIDE + 2, at + SIDE + 1]);
    let faces = |[a, b, c, d]: [u32; 4]| {
        if corners == 4 { vec![a, b, c, d] } else { vec![a, b, c, d, a, c] }
    };
    Shape::Faces(corners, cells.flat_map(faces).collect(), vertices)
}

impl Scene {
    fn new() -> Self {
        let rng = &mut Rng::with_seed(20);
        let geometry = |shape, mask, is_opaque| Geometry { shape, mask, is_opaque };
        let part = vec![
            geometry(sheet(rng, 3, Vec3::Z), 3, false),
            geometry(sheet(rng, 4, -Vec3::Z), 1, true),
            geometry(Shape::Balls, 3, true),
        ];
        let mut root = vec![
            geometry(sheet(rng, 3, vec3(-4.0, 0.0, 0.0)), 2, true),
            geometry(Shape::Forwarder, 3, true),
        ];
        for (user, mask) in [(70, 3), (71, 2), (72, 3)] {
            let ([x, y, z], shift) =
                (point(rng, 3.0).to_array(), vec3(2.0 * (user as f32 - 70.5), 0.0, 0.0));
            let (scale, turn) =
                (Vec3::ONE + point(rng, 0.3), Quat::from_euler(EulerRot::XYZ, x, y, z));
            let to_world = Affine3A::from_scale_rotation_translation(scale, turn, shift);
            root.push(geometry(Shape::Instance(user, to_world), mask, true));
        }
        let balls = (0..BALLS).map(|_| (point(rng, 1.5), 0.1 + 0.2 * rng.f32())).collect();
        let probe = |_| {
            let target = point(rng, 1.0) * vec3(8.0, 2.0, 1.0) + 2.0 * Vec3::X;
            let direction = point(rng, 1.0).normalize();
            let flags = [0, 0, FORCES_OPAQUE, ENDS_AT_FIRST_HIT, CULLS_BACK][rng.usize(..5)];
            Probe { origin: target - 9.0 * direction, direction, mask: rng.u32(1..4), flags }
        };
        Self { part, root, balls, probes: (0..RAYS).map(probe).collect() }
    }

    /// As `queries.c` reads it. The types of geometry are Level Zero's.
    fn dwords(&self) -> Vec<u32> {
        let bits = |points: &[Vec3]| {
            points.iter().flat_map(|it| it.to_array().map(f32::to_bits)).collect::<Vec<_>>()
        };
        let mut all = Vec::new();
        for geometries in [&self.part, &self.root] {
            all.push(geometries.len() as u32);
            for Geometry { shape, mask, is_opaque } in geometries {
                let (ty, count, data) = match shape {
                    Shape::Faces(corners, indices, vertices) => {
                        let data = [vec![vertices.len() as u32], indices.clone(), bits(vertices)];
                        (*corners as u32 - 3, (indices.len() / corners) as u32, data.concat())
                    }
                    Shape::Balls => {
                        let boxes = self
                            .balls
                            .iter()
                            .flat_map(|&(at, radius)| bits(&[at - radius, at + radius]));
                        (2, BALLS as u32, boxes.collect())
                    }
                    Shape::Forwarder => {
                        (2, 1, bits(&[-2.0, 2.0].map(|side| FORWARDED * Vec3::X + side)))
                    }
                    Shape::Instance(user, to_world) => {
                        (3, *user, to_world.to_cols_array().map(f32::to_bits).into())
                    }
                };
                all.extend([ty, *mask, count, (*is_opaque).into()].into_iter().chain(data));
            }
        }
        all.extend([BALLS as u32, RAYS as u32]);
        all.extend(
            self.balls
                .iter()
                .flat_map(|(at, radius)| at.extend(*radius).to_array().map(f32::to_bits)),
        );
        for &Probe { origin, direction, mask, flags } in &self.probes {
            all.extend(bits(&[origin, direction]).into_iter().chain([
                T_MIN.to_bits(),
                T_MAX.to_bits(),
                mask,
                flags,
            ]));
        }
        all
    }

    /// A report for each hit that the kernel would accept. `within` has the instance's numbers.
    fn hits(
        &self,
        probe: &Probe,
        geometries: &[Geometry],
        within: ([f32; 3], DAffine3),
    ) -> Vec<Report> {
        let (inward, mut found) = (within.1.inverse(), Vec::new());
        let ray = Ray {
            origin: inward.transform_point3(probe.origin.as_dvec3()),
            direction: inward.transform_vector3(probe.direction.as_dvec3()),
            t_min: T_MIN.into(),
            t_max: T_MAX.into(),
        };
        for (number, geometry) in
            geometries.iter().enumerate().filter(|it| it.1.mask & probe.mask != 0)
        {
            let report = |t: f64, [u, v]: [f64; 2], primitive: usize| {
                let mut report = [0.0; 44];
                report[..6].copy_from_slice(
                    &[t, 1.0, u, v, number as f64, primitive as f64].map(|it| it as f32),
                );
                report[6..9].copy_from_slice(&within.0);
                // A forwarded ray is in no instance.
                let matrices =
                    if within.0[0] < 0.0 { [DAffine3::IDENTITY; 2] } else { [within.1, inward] };
                report[9..33].copy_from_slice(
                    matrices.map(|it| it.as_affine3a().to_cols_array()).as_flattened(),
                );
                report
            };
            match &geometry.shape {
                Shape::Faces(corners, indices, vertices) => {
                    for (primitive, face) in indices.chunks(*corners).enumerate() {
                        for order in [[0, 1, corners - 1], [2, 3, 1]].into_iter().take(corners - 2)
                        {
                            let points = order.map(|corner| vertices[face[corner] as usize]);
                            let Some(hit) = ray.hit(points.map(|it| it.as_dvec3())) else {
                                continue;
                            };
                            let is_opaque = geometry.is_opaque || probe.flags == FORCES_OPAQUE;
                            let is_culled = probe.flags == CULLS_BACK && !hit.is_counter_clockwise;
                            if !is_culled
                                && (is_opaque || primitive % 3 != 0 && hit.weights[0] < 0.7)
                            {
                                let report = found.push_mut(report(hit.t, hit.weights, primitive));
                                report[33..42]
                                    .copy_from_slice(points.map(|it| it.to_array()).as_flattened());
                                (report[42], report[43]) =
                                    (hit.is_counter_clockwise.into(), primitive as f32);
                            }
                        }
                    }
                }
                Shape::Balls => {
                    for (primitive, &(centre, radius)) in self.balls.iter().enumerate() {
                        let from = ray.origin - centre.as_dvec3();
                        let (a, b) = (ray.direction.length_squared(), from.dot(ray.direction));
                        let t = (-b
                            - (b * b - a * (from.length_squared() - f64::from(radius).powi(2)))
                                .sqrt())
                            / a;
                        found.extend(
                            (ray.t_min < t && t < ray.t_max)
                                .then(|| report(t, [0.25, 0.5], primitive)),
                        );
                    }
                }
                Shape::Instance(user, to_world) => {
                    let numbers = [number as f32, *user as f32, 1.0];
                    found.extend(self.hits(probe, &self.part, (numbers, to_world.as_daffine3())));
                }
                Shape::Forwarder => {
                    let shift = DAffine3::from_translation(f64::from(FORWARDED) * DVec3::X);
                    found.extend(self.hits(probe, &self.part, ([-1.0, -1.0, 1.0], shift)));
                }
            }
        }
        found
    }

    fn accepts(&self, probe: &Probe, found: &Report) -> bool {
        let mut hits = self.hits(probe, &self.root, ([-1.0, -1.0, 0.0], DAffine3::IDENTITY));
        hits.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let Some(nearest) = hits.first() else { return found[..3] == [f32::INFINITY, 1.0, 0.0] };
        let fits = |hit: &Report| is_close(hit, found);
        if probe.flags == ENDS_AT_FIRST_HIT { hits.iter().any(fits) } else { fits(nearest) }
    }
}

fn is_close(a: &Report, b: &Report) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b || (a - b).abs() <= TOLERANCE * a.abs().max(1.0))
}

fn program() -> Result<PathBuf> {
    let (source, launcher) = (include_str!("queries.c"), Stack::Current.launcher()?);
    let files = Path::new(&launcher).with_file_name("usr");
    tools::cached("cc", ("queries", "exe"), source, |work| {
        fs::write(work.join("in.c"), source)?;
        let mut cc = Command::new("cc");
        cc.current_dir(work).args([
            "in.c",
            "-o",
            "out",
            "-Wl,--allow-shlib-undefined",
            "-idirafter",
        ]);
        let loader = files.join("lib/x86_64-linux-gnu/libze_loader.so");
        tools::run(cc.arg(files.join("include")).arg(loader)).map(drop)
    })
}

fn reports(machine: Machine, scene: &Scene) -> Result<Vec<Report>> {
    let work = tempfile::tempdir()?;
    fs::write(work.path().join("scene"), bytemuck::cast_slice(&scene.dwords()))?;
    fs::copy(
        rays::query_kernel("queries", include_str!("queries.cl"))?,
        work.path().join("kernel.spv"),
    )?;
    tools::run(&mut machine.command(program()?, &[], work.path())?)?;
    Ok(fs::read(work.path().join("out"))?
        .chunks(size_of::<Report>())
        .map(bytemuck::pod_read_unaligned)
        .collect())
}

/// IGC's hits are the host's, and genlift's are IGC's.
pub fn check(machine: Machine) -> Result {
    let scene = Scene::new();
    let theirs = reports(Machine { builder: Builder::Igc, ..machine }, &scene)?;
    let hit = theirs.iter().filter(|report| report[0].is_finite()).count();
    let wrong: Vec<_> =
        (0..RAYS).filter(|&ray| !scene.accepts(&scene.probes[ray], &theirs[ray])).collect();
    println!("{hit} of {RAYS} rays hit, and {} differ from the host's", wrong.len());
    if hit < RAYS / 4 || wrong.len() as f64 > (1.0 - MATCHING_SHARE) * RAYS as f64 {
        let first = wrong.first().map(|&ray| (ray, theirs[ray]));
        return Err(format!(
            "{} of IGC's hits differ from the host's, first {first:?}",
            wrong.len()
        )
        .into());
    }
    let ours = reports(machine, &scene)?;
    match (0..RAYS).find(|&ray| !is_close(&theirs[ray], &ours[ray])) {
        Some(ray) => {
            Err(format!("for ray {ray} IGC has {:?}, and genlift {:?}", theirs[ray], ours[ray])
                .into())
        }
        None => Ok(()),
    }
}
