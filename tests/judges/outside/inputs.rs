//! Made-up arguments for kernels that come with none.

use genlift_emu::{
    AddressMode, Arg, ChannelOrder, ChannelType, Device, FilterMode, Format, Grid, ImageDesc,
    Options, Sampler, Shape, Stats,
};
use genlift_zebin::{Kernel, Payload, Zebin};

use super::Result;

/// The width and height of images, and of the grid.
const SIDE: u32 = 32;
const GROUP_SIDE: u32 = 8;
const BUFFER_ELEMENTS: usize = 1 << 16;
const LOCAL_BYTES: u32 = 12 << 10;
const BUDGET: u64 = 2_000_000;
/// The Bayer pattern RGGB, as darktable writes it.
const BAYER: u32 = 0x9494_9494;

pub enum Input {
    Value(Vec<u8>),
    Buffer(Vec<u8>),
    Local(u32),
    Image(ImageDesc, Vec<u8>),
    Sampler,
}

impl Input {
    /// The memory that the kernel may change.
    pub fn memory(&self) -> &[u8] {
        match self {
            Self::Buffer(bytes) | Self::Image(_, bytes) => bytes,
            _ => &[],
        }
    }
}

pub fn grid(kernel: &Kernel) -> Grid {
    match kernel.env.required_work_group_size {
        Some(local) => Grid::new(local, local),
        // Each work-item of these walks a whole column, so the rows of a grid would race.
        None if kernel.name.starts_with("gaussian_column") => Grid::new([SIDE, 1, 1], [SIDE, 1, 1]),
        None => Grid::new([SIDE, SIDE, 1], [GROUP_SIDE, GROUP_SIDE, 1]),
    }
}

/// An integer that keeps an image filter in bounds, guessed from its parameter's name.
fn integer(name: &str) -> u32 {
    match name {
        "filters" => BAYER,
        "level" => 2,
        "w" | "h" | "wd" | "ht" | "pw" | "ph" => SIDE,
        "sizex" | "sizey" | "sizez" | "blocksize" => GROUP_SIDE,
        _ if ["width", "height", "_wd", "_ht"].iter().any(|end| name.ends_with(end)) => SIDE,
        _ => 1,
    }
}

/// Arguments for a kernel, the same on every call.
pub fn made_up(kernel: &Kernel) -> Result<Vec<Input>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats = |count: usize| -> Vec<u8> {
        (0..count).flat_map(|_| (0.125 + 0.75 * random.f32()).to_le_bytes()).collect()
    };
    let input = |index: u32| {
        let info = kernel.args.iter().find(|arg| arg.index == index);
        let (name, ty) = info.map_or(("", ""), |arg| (&arg.name, &arg.type_name));
        let is_float = ty.starts_with("float") || ty.contains("profile_info");
        let value = kernel
            .payload_of(index)
            .map(|entry| &entry.value)
            .find(|value| !matches!(value, Payload::Property { .. }));
        Ok(match value {
            Some(Payload::Pointer { .. }) if is_float => Input::Buffer(floats(BUFFER_ELEMENTS)),
            Some(Payload::Pointer { .. }) if ty.contains("roi_t") => {
                // A region of interest: x, y, width, height and scale.
                Input::Buffer([0, 0, SIDE, SIDE, 1f32.to_bits()].map(u32::to_le_bytes).concat())
            }
            Some(Payload::Pointer { .. }) => Input::Buffer([1, 0, 0, 0].repeat(BUFFER_ELEMENTS)),
            Some(Payload::LocalPointer { .. }) => Input::Local(LOCAL_BYTES),
            Some(Payload::Sampler { .. }) => Input::Sampler,
            Some(Payload::Image { ty, .. }) => {
                let shape = Shape::of(*ty)
                    .filter(|&shape| shape == Shape::D2)
                    .ok_or("the image is not 2D")?;
                let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Float32 };
                Input::Image(
                    ImageDesc::new(shape, format, [SIDE, SIDE, 1]),
                    floats(4 * (SIDE * SIDE) as usize),
                )
            }
            _ => {
                let size = info.map_or(0, |arg| arg.size as usize);
                let dwords = size.div_ceil(4);
                let mut bytes = if is_float {
                    floats(dwords)
                } else {
                    integer(name).to_le_bytes().repeat(dwords)
                };
                bytes.truncate(size);
                Input::Value(bytes)
            }
        })
    };
    (0..kernel.arg_count() as u32).map(input).collect()
}

/// Runs a kernel on the emulator. Returns the memory of all its arguments, one after the other.
pub fn emulate(
    zebin: &Zebin,
    name: &str,
    inputs: &[Input],
    options: Options,
) -> Result<(Vec<u8>, Stats)> {
    let kernel = zebin.kernel(name).ok_or("the binary lacks the kernel")?;
    let mut device = Device::new(options.budget(BUDGET));
    let program = device.load(zebin)?;
    let (mut args, mut buffers) = (Vec::new(), Vec::new());
    for input in inputs {
        args.push(match input {
            Input::Value(bytes) => Arg::Bytes(bytes.clone()),
            Input::Local(size) => Arg::Local(*size),
            Input::Sampler => {
                Arg::Sampler(Sampler::new(FilterMode::Nearest, AddressMode::ClampEdge, false))
            }
            Input::Buffer(bytes) => Arg::Buffer(*buffers.push_mut(device.upload(bytes)?)),
            Input::Image(desc, bytes) => {
                let image = device.create_image(*desc)?;
                device.bytes_mut(*buffers.push_mut(image.buffer()))?.copy_from_slice(bytes);
                Arg::Image(image)
            }
        });
    }
    let stats = device.dispatch(&program, name, grid(kernel), &args)?.stats;
    let memory = buffers
        .into_iter()
        .map(|buffer| device.bytes(buffer))
        .collect::<std::result::Result<Vec<_>, _>>()?;
    Ok((memory.concat(), stats))
}
