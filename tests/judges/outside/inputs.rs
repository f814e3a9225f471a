//! Made-up arguments for kernels that come with none.

use genlift_emu::{
    AddressMode, Arg, ChannelOrder, ChannelType, Device, FilterMode, Format, Grid, ImageDesc,
    Options, Sampler, Shape, Stats,
};
use genlift_zebin::{Kernel, Payload, Zebin};

use super::parameters::{self, GROUP_SIDE, SIDE};
use super::{Result, tools};

const BUFFER_ELEMENTS: usize = 1 << 16;
const LOCAL_BYTES: u32 = 12 << 10;
const BUDGET: u64 = 2_000_000;
/// A kernel with several modes gets up to so many mixes of them, or one for each value of a mode.
const MIXES: usize = 12;
/// The dwords of a colour profile that are integers.
const PROFILE_LUT_SIZE: usize = 18;
const PROFILE_IS_NONLINEAR: usize = 37;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Float,
    Integer,
}

pub enum Input {
    Value(Vec<u8>),
    Buffer(Element, Vec<u8>),
    Local(u32),
    Image(ImageDesc, Vec<u8>),
    Sampler,
}

impl Input {
    /// The memory that the kernel may change.
    pub fn memory(&self) -> &[u8] {
        match self {
            Self::Buffer(_, bytes) | Self::Image(_, bytes) => bytes,
            _ => &[],
        }
    }
}

pub fn grid(kernel: &Kernel) -> Grid {
    match kernel.env.required_work_group_size {
        Some(local) => Grid::new(local, local),
        // Each work-item of these walks a whole column, so the rows of a grid would race.
        None if kernel.name.starts_with("gaussian_column") => Grid::new([SIDE, 1, 1], [SIDE, 1, 1]),
        // It indexes local memory by the row alone, so darktable gives it groups of one column.
        None if kernel.name == "interpolation_resample" => {
            Grid::new([SIDE, SIDE, 1], [1, GROUP_SIDE, 1])
        }
        None => Grid::new([SIDE, SIDE, 1], [GROUP_SIDE, GROUP_SIDE, 1]),
    }
}

fn integers(kernel: &Kernel, name: &str) -> Vec<u32> {
    parameters::integers(&kernel.name, name, kernel.args.iter().any(|arg| arg.name == "xtrans"))
}

/// Arguments for a kernel, the same on every call.
pub fn made_up(kernel: &Kernel) -> Result<Vec<Input>> {
    variant(kernel, 0)
}

/// Those arguments, and enough others that each integer takes each of its values.
pub fn variants(kernel: &Kernel) -> Result<Vec<Vec<Input>>> {
    let integer_args = kernel.args.iter().filter(|arg| !arg.type_name.starts_with("float"));
    let counts = integer_args.map(|arg| integers(kernel, &arg.name).len());
    let mixes = counts.clone().fold(1, usize::saturating_mul).min(MIXES);
    (0..counts.fold(mixes, usize::max)).map(|number| variant(kernel, number)).collect()
}

/// An integer goes through its values in rounds. Each round has an order of its own, so that two
/// modes do not move in step.
fn integer(kernel: &Kernel, name: &str, lane: usize, variant: usize) -> u32 {
    let mut values = integers(kernel, name);
    let (round, place) = (variant / values.len(), variant % values.len());
    let fixed = usize::from(round == 0);
    fastrand::Rng::with_seed(tools::hash((name, lane, round))).shuffle(&mut values[fixed..]);
    values[place]
}

fn variant(kernel: &Kernel, number: usize) -> Result<Vec<Input>> {
    let mut random = fastrand::Rng::with_seed(1 + number as u64);
    let floats = |random: &mut fastrand::Rng, count: usize| -> Vec<u8> {
        (0..count).flat_map(|_| (0.125 + 0.75 * random.f32()).to_le_bytes()).collect()
    };
    let integer = |name: &str, lane| integer(kernel, name, lane, number).to_le_bytes();
    let input = |index: u32| {
        let info = kernel.args.iter().find(|arg| arg.index == index);
        let (name, ty) = info.map_or(("", ""), |arg| (&arg.name, &arg.type_name));
        let is_float = ty.starts_with("float");
        let value = kernel
            .payload_of(index)
            .map(|entry| &entry.value)
            .find(|value| !matches!(value, Payload::Property { .. }));
        Ok(match value {
            Some(Payload::Pointer { .. }) if is_float => {
                Input::Buffer(Element::Float, floats(&mut random, BUFFER_ELEMENTS))
            }
            Some(Payload::Pointer { .. }) => {
                let bytes = if let Some(table) = parameters::table(name) {
                    table
                } else if ty.contains("profile_info") {
                    let mut bytes = floats(&mut random, BUFFER_ELEMENTS);
                    let dwords = bytes.as_chunks_mut().0;
                    dwords[PROFILE_LUT_SIZE] = SIDE.to_le_bytes();
                    dwords[PROFILE_IS_NONLINEAR] = integer("nonlinearlut", 0);
                    bytes
                } else if ty.contains("roi_t") {
                    // A region of interest: x, y, width, height and scale.
                    [0, 0, SIDE, SIDE, 1f32.to_bits()].map(u32::to_le_bytes).concat()
                } else if ty.starts_with("uchar") {
                    (0..BUFFER_ELEMENTS).map(|_| random.u8(..)).collect()
                } else {
                    [1, 0, 0, 0].repeat(BUFFER_ELEMENTS)
                };
                Input::Buffer(Element::Integer, bytes)
            }
            Some(Payload::LocalPointer { .. }) => Input::Local(LOCAL_BYTES),
            Some(Payload::Sampler { .. }) => Input::Sampler,
            Some(Payload::Image { ty, .. }) => {
                let shape = Shape::of(*ty)
                    .filter(|&shape| shape == Shape::D2)
                    .ok_or("the image is not 2D")?;
                let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Float32 };
                Input::Image(
                    ImageDesc::new(shape, format, [SIDE, SIDE, 1]),
                    floats(&mut random, 4 * (SIDE * SIDE) as usize),
                )
            }
            _ => {
                let size = info.map_or(0, |arg| arg.size as usize);
                let dwords = size.div_ceil(4);
                let mut bytes = if is_float {
                    floats(&mut random, dwords)
                } else {
                    (0..dwords).flat_map(|lane| integer(name, lane)).collect()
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
            Input::Buffer(_, bytes) => Arg::Buffer(*buffers.push_mut(device.upload(bytes)?)),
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
