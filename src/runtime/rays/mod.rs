//! Traces rays on the emulator. OpenCL cannot, and no Intel compute driver launches a pipeline.
//!
//! [`Mesh`]es and [`Instance`]s make an [`AccelerationStructure`], a [`Launch`] holds the shader
//! binding table, and a [`Pipeline`] traces it. A kernel with ray queries takes the structure as
//! it takes any argument.
//!
//! ```no_run
//! use genlift::runtime::Device;
//! use genlift::runtime::rays::{AccelerationStructure, Geometry, Instance, Launch, Mesh, Pipeline};
//! use genlift::{Compiler, Module};
//!
//! let mut stages = Vec::new();
//! for path in ["a.rgen.spv", "b.rmiss.spv", "c.rchit.spv"] {
//!     stages.push(Module::from_spirv(&std::fs::read(path)?)?);
//! }
//! let zebin = Compiler::default().compile(&Module::ray_pipeline(&stages)?)?;
//!
//! let device = Device::builder().emulator();
//! let triangle = [[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]];
//! let mesh = Mesh::new(&[Geometry::new(&[triangle])])?;
//! let scene = AccelerationStructure::new(&device, &[Instance::new(&mesh)])?;
//! let pixels = device.zeroed_buffer::<u32>(64 * 64)?;
//! Pipeline::load(&device, &zebin)?.trace(&Launch::new([64, 64, 1]), &[scene.arg(), pixels.arg()])?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod hierarchy;
mod instance;
mod launch;
mod mesh;
mod pipeline;
mod table;

pub use instance::{AccelerationStructure, Instance};
pub use launch::Launch;
pub use mesh::{Geometry, Mesh};
pub use pipeline::Pipeline;
pub use table::Record;

use obvhs::aabb::Aabb;

use super::emulator::Emulator;
use super::{Device, Error};

/// The kernel that every pipeline has, and that runs in place of a null record.
const HANDLER: &str = "return";
/// The hardware's indices have 24 bits.
const MAX_INDEX: u32 = (1 << 24) - 1;
/// The areas of larger boxes overflow.
const MAX_COORDINATE: f32 = 1e15;

fn emulator(device: &Device) -> Result<&Emulator, Error> {
    let refusal =
        || Error::Unsupported(format!("ray tracing runs on the emulator only, not on {device}"));
    (device.backend() as &dyn std::any::Any).downcast_ref().ok_or_else(refusal)
}

/// The box around `points`. They are arrays because obvhs may have another version of glam.
fn bounds<const N: usize>(points: [[f32; 3]; N], name: impl Fn() -> String) -> Result<Aabb, Error> {
    if points.as_flattened().iter().all(|coordinate| coordinate.abs() <= MAX_COORDINATE) {
        return Ok(Aabb::from_points(&points.map(Into::into)));
    }
    Err(Error::Scene(format!(
        "{} has a coordinate that is not a number within ±{MAX_COORDINATE:e}",
        name()
    )))
}
