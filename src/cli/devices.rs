//! `--device`, and `genlift devices`.

use std::fmt::Write;

use anyhow::{Context, Result};
use clap::ValueEnum;
use genlift::Target;
use genlift::runtime::{Device, DeviceBuilder, Gpu};

use super::files;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Choice {
    /// A GPU if there is one, else the emulator
    Auto,
    /// The emulator
    Emulator,
    /// An Intel GPU, through its OpenCL driver
    Gpu,
}

impl Choice {
    pub fn open(self, builder: DeviceBuilder, target: Option<Target>) -> Result<Device> {
        let builder = target.into_iter().fold(builder, DeviceBuilder::target);
        let device = match self {
            Self::Auto => builder.auto(),
            Self::Emulator => builder.emulator(),
            Self::Gpu => builder.gpu().context("no GPU can be used, but --device emulator can")?,
        };
        if let Some(reason) = device.fallback() {
            files::tell(format_args!("note: running on the emulator: {reason}"));
        }
        Ok(device)
    }
}

pub fn list() -> Result<()> {
    let (gpus, mut text) = (Gpu::all()?, String::new());
    for gpu @ Gpu { name, id, driver, .. } in &gpus {
        let target = gpu.target().map_or("unsupported", Target::name);
        writeln!(text, "gpu       {target:11}  {name}, device id {id:#06x}, driver {driver}")?;
    }
    for target in Target::ALL {
        writeln!(text, "emulator  {target}")?;
    }
    if gpus.is_empty() {
        files::tell(
            "note: OpenCL reports no Intel GPU; its driver is packaged as intel-opencl-icd",
        );
    }
    files::print(text.as_bytes())
}
