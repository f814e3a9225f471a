//! Launching a kernel from its zebin alone: its signature, its grid and its dispatch.

mod grid;
mod signature;

use anyhow::{Result, anyhow, bail};
use genlift_emu::{Accelerator, Arg, Device, Grid, ImageDesc, Options, Report, Sampler};
use genlift_zebin::{Kernel, Zebin};
pub use grid::grid;
pub use signature::{ParamKind, Signature};

/// An argument, in host memory.
pub enum Argument {
    Value(Vec<u8>),
    Buffer(Vec<u8>),
    Null,
    Local(u32),
    Image(ImageDesc, Vec<u8>),
    Sampler(Sampler),
    Accelerator(Accelerator),
}

impl Argument {
    /// The contents of a buffer or an image.
    pub fn memory(&self) -> Option<&[u8]> {
        match self {
            Self::Buffer(bytes) | Self::Image(_, bytes) => Some(bytes),
            _ => None,
        }
    }
}

/// The kernel called `name`, or the only one.
pub fn find_kernel<'a>(zebin: &'a Zebin, name: Option<&str>) -> Result<&'a Kernel> {
    let names: Vec<_> = zebin.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
    let name = choose_entry(&names, name)?;
    zebin.kernel(name).ok_or_else(|| {
        anyhow!("there is no entry point `{name}`; the module has `{}`", names.join("`, `"))
    })
}

pub fn choose_entry<'a>(names: &[&'a str], wanted: Option<&'a str>) -> Result<&'a str> {
    match (wanted, names) {
        (_, []) => bail!("the module has no entry point"),
        (Some(name), _) | (None, &[name]) => Ok(name),
        (None, _) => {
            bail!("there are several entry points; pick one with --entry: `{}`", names.join("`, `"))
        }
    }
}

/// Runs a kernel on the emulator, and copies its buffers and images back into `arguments`.
pub fn emulate(
    zebin: &Zebin,
    kernel: &Kernel,
    grid: Grid,
    arguments: &mut [Argument],
    options: Options,
) -> Result<Report> {
    let mut device = Device::new(options);
    let program = device.load(zebin)?;
    let args = arguments
        .iter_mut()
        .map(|argument| upload(&mut device, argument))
        .collect::<Result<Vec<_>>>()?;
    let report = device.dispatch(&program, &kernel.name, grid, &args)?;
    for (argument, arg) in arguments.iter_mut().zip(args) {
        let (bytes, buffer) = match (argument, arg) {
            (Argument::Buffer(bytes), Arg::Buffer(buffer)) => (bytes, buffer),
            (Argument::Image(_, bytes), Arg::Image(image)) => (bytes, image.buffer()),
            _ => continue,
        };
        *bytes = device.bytes(buffer)?.to_vec();
        device.free(buffer);
    }
    Ok(report)
}

/// Moves the argument's memory to the device.
fn upload(device: &mut Device, argument: &mut Argument) -> Result<Arg> {
    Ok(match argument {
        Argument::Value(bytes) => Arg::Bytes(bytes.clone()),
        Argument::Buffer(bytes) => Arg::Buffer(device.upload(&std::mem::take(bytes))?),
        Argument::Null => Arg::Null,
        Argument::Local(size) => Arg::Local(*size),
        Argument::Image(desc, texels) => {
            let image = device.create_image(*desc)?;
            device.bytes_mut(image.buffer())?.copy_from_slice(&std::mem::take(texels));
            Arg::Image(image)
        }
        Argument::Sampler(sampler) => Arg::Sampler(*sampler),
        Argument::Accelerator(accelerator) => Arg::Accelerator(*accelerator),
    })
}
