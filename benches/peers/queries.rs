//! Kernels with ray queries, among random triangles and balls.

use genlift::runtime::rays::{AccelerationStructure, Geometry, Instance, Mesh};
use genlift::runtime::{Device, Grid};

use crate::costs::{Contest, Suite};
use crate::outside::{Result, rays};
use crate::summary::Goal::{self, AtMost};

pub const SUITE: Suite =
    Suite { name: "Ray queries", means: [Goal::None; 4], worst: [AtMost(1.15), Goal::None], run };

const RAYS: usize = 2048;
const PRIMITIVES: usize = 200;
const REPORT_FLOATS: usize = 44;
const KERNELS: [&str; 4] = ["everything", "nearest", "occluded", "cut_out"];

fn run(contest: &mut Contest) -> Result {
    let Some(target) = genlift::Target::lookup(contest.target.facts().name) else { return Ok(()) };
    if !target.capabilities().ray_tracing {
        return Ok(());
    }
    let source =
        [include_str!("../../tests/judges/virtual_gpu/queries.cl"), include_str!("queries.cl")];
    let spirv = rays::query_kernel("benchmark", &source.concat())?;
    let binaries = contest.compile("queries", &spirv, &[])?;

    let mut rng = fastrand::Rng::with_seed(1);
    let mut near =
        |centre: [f32; 3], reach: f32| centre.map(|it| it + reach * (2.0 * rng.f32() - 1.0));
    let centres: Vec<_> = (0..3 * PRIMITIVES).map(|_| near([0.0; 3], 2.0)).collect();
    let triangles: Vec<_> = centres.iter().map(|&at| [0; 3].map(|_| near(at, 0.4))).collect();
    let balls: Vec<_> = centres[..PRIMITIVES].iter().map(|&[x, y, z]| [x, y, z, 0.1]).collect();
    let boxes: Vec<_> =
        balls.iter().map(|&[x, y, z, r]| [-r, r].map(|by| [x + by, y + by, z + by])).collect();
    let (solid, cut) = triangles.split_at(PRIMITIVES);
    let mesh = Mesh::new(&[
        Geometry::new(cut).opaque(false),
        Geometry::new(solid),
        Geometry::boxes(&boxes),
    ])?;
    let ray = |_| {
        [near([0.0, 0.0, 5.0], 0.1), near([0.0, 0.0, -1.0], 0.4), [0.0, 20.0, f32::from_bits(0xff)]]
    };
    let rays: Vec<f32> =
        (0..RAYS).map(ray).flat_map(|it| it.concat().into_iter().chain([0.0])).collect();

    let device = Device::builder().target(target).emulator();
    let scene = AccelerationStructure::new(&device, &[Instance::new(&mesh)])?;
    let (balls, rays) = (device.buffer(balls.as_flattened())?, device.buffer(&rays)?);
    for name in KERNELS {
        let mut first: Option<Vec<f32>> = None;
        contest.measure(name, &binaries, name, |zebin| {
            let reports = device.zeroed_buffer::<f32>(RAYS * REPORT_FLOATS)?;
            let args = [scene.arg(), scene.arg(), balls.arg(), rays.arg(), reports.arg()];
            let kernel = device.load(&zebin.to_bytes()?)?.kernel(name)?;
            let stats = kernel.dispatch(&Grid::new([RAYS as u32]).local([32]), &args)?.stats;
            let found = reports.read()?;
            let is_close = |(a, b): (&f32, &f32)| a == b || (a - b).abs() < 1e-3;
            if !first.get_or_insert_with(|| found.clone()).iter().zip(&found).all(is_close) {
                return Err("the hits are not IGC's".into());
            }
            Ok(stats.ok_or("the emulator has no counts")?)
        })?;
    }
    Ok(())
}
