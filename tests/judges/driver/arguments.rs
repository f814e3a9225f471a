//! One dispatch with every kind of argument, on a driver and on the emulator. The cross-thread data
//! that the emulator's loader makes must be in the driver's capture.
#![expect(unsafe_code, reason = "Level Zero's calls take raw pointers")]

use std::fs;
use std::path::Path;
use std::ptr::{null, null_mut};

use genlift::runtime::{self, AddressMode, ChannelOrder, ChannelType, FilterMode, Format};
use genlift::runtime::{ImageDesc, Sampler, Shape};
use genlift::{Compiler, Module, Options, Target};
use genlift_emu::{self as emu, Grid};
use genlift_zebin::{
    AllocationType, ArgProperty, Implicit, Kernel, Payload, PayloadArgument, Zebin,
};

use super::example::driver::{Gpu, Handle, call, desc};
use super::run_child;
use crate::outside::Result;
use crate::outside::corpus::{self, Source};
use crate::outside::tools::{self, Route};

const KERNEL: &str = "every";
const GLOBAL: [u32; 3] = [12, 10, 14];
const LOCAL: [u32; 3] = [4, 5, 2];
const OFFSET: [u32; 3] = [101, 102, 103];
const BUFFER_BYTES: usize = 256;

enum Input {
    Value(Vec<u8>),
    Buffer,
    Null,
    Local(u32),
    /// One float a texel, in this width and height.
    Image(u32, u32),
    /// The nearest texel, with a border, at normalised coordinates.
    Sampler,
}

fn inputs() -> [Input; 13] {
    use Input::*;
    let value = |first: u8, len: u8| Value((first..first + len).collect());
    [
        value(0xe0, 8),
        Buffer,
        Buffer,
        Null,
        Local(21),
        Local(160),
        value(0x11, 1),
        value(0x21, 2),
        value(0x31, 16),
        value(0x51, 24),
        Image(24, 7),
        Image(40, 9),
        Sampler,
    ]
}

fn image(width: u32, height: u32) -> ImageDesc {
    let format = Format { order: ChannelOrder::R, ty: ChannelType::Float32 };
    ImageDesc::new(Shape::D2, format, [width, height, 1])
}

fn sampler() -> Sampler {
    Sampler::new(FilterMode::Nearest, AddressMode::ClampBorder, true)
}

/// For genlift's binaries, with either kind of pointer, and for IGC's, which calibrates the loader.
pub fn compare(api: &str, target: Target) -> Result {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/kernels/arguments.cl");
    let source = Source { name: "arguments".into(), path, options: Vec::new() };
    let module = Module::from_spirv(&fs::read(Route::Ocloc.spirv(&source)?)?)?;
    let compile =
        |large| Compiler::new(Options::new().target(target).large_buffers(large)).compile(&module);
    let ours = compile(false)?;
    let isa = emu::target_of(Zebin::parse(&ours)?.product).ok_or("unknown product")?;
    for (name, bytes) in
        [("genlift", ours), ("large buffers", compile(true)?), ("IGC", tools::igc(&source, isa)?)]
    {
        let work = tempfile::tempdir()?;
        fs::write(work.path().join("in"), &bytes)?;
        run_child(api, target, work.path())?;
        let capture = fs::read(corpus::files(work.path(), &["aub"])?.first().ok_or("no capture")?)?;
        let zebin = Zebin::parse(&bytes)?;
        let kernel = zebin.kernel(KERNEL).ok_or("no such kernel")?;
        find(&capture, kernel, &emulate(&zebin)?).map_err(|error| format!("{name}: {error}"))?;
    }
    Ok(())
}

fn emulate(zebin: &Zebin) -> Result<Vec<u8>> {
    let mut device = emu::Device::new(emu::Options::new());
    let program = device.load(zebin)?;
    let mut args = Vec::new();
    for input in inputs() {
        args.push(match input {
            Input::Value(bytes) => emu::Arg::Bytes(bytes),
            Input::Buffer => emu::Arg::Buffer(device.alloc(BUFFER_BYTES)?),
            Input::Null => emu::Arg::Null,
            Input::Local(bytes) => emu::Arg::Local(bytes),
            Input::Image(width, height) => {
                emu::Arg::Image(device.create_image(image(width, height))?)
            }
            Input::Sampler => emu::Arg::Sampler(sampler()),
        });
    }
    let grid = Grid::new(GLOBAL, LOCAL).with_offset(OFFSET);
    Ok(device.dispatch(&program, KERNEL, grid, &args)?.cross_thread)
}

/// The inline data is in the walker command and the rest in a heap, so each is looked for alone.
/// Addresses differ between the two, and need only agree on whether they are null.
fn find(capture: &[u8], kernel: &Kernel, expected: &[u8]) -> Result {
    let inline = kernel.env.inline_data_payload_size as usize;
    for part in [0..inline, inline..expected.len()].into_iter().filter(|part| !part.is_empty()) {
        let entries = kernel.payload.iter().filter(|entry| part.contains(&(entry.offset as usize)));
        let entries: Vec<_> = entries.filter(|entry| is_filled(kernel, entry)).collect();
        let differing = |window: &[u8]| -> Vec<String> {
            let differs = entries.iter().filter_map(|entry| {
                let (start, end) = (entry.offset as usize, (entry.offset + entry.size) as usize);
                let ours = &expected[start..end.min(part.end)];
                let theirs = &window[start - part.start..][..ours.len()];
                let is_null = |bytes: &[u8]| bytes.iter().all(|&byte| byte == 0);
                let agrees = if is_address(&entry.value) {
                    is_null(ours) == is_null(theirs)
                } else {
                    ours == theirs
                };
                (!agrees).then(|| format!("{entry:?} is {theirs:x?}, not {ours:x?}"))
            });
            differs.collect()
        };
        // Candidates are found by the first value, which no other place in the capture holds.
        let is_telling = |value: &Payload| {
            matches!(value, Payload::ByValue { .. } | Payload::Implicit(Implicit::GlobalIdOffset))
        };
        let anchor = entries.iter().find(|entry| is_telling(&entry.value) && entry.size >= 4);
        let anchor = anchor.ok_or("a part of the payload holds no value")?.offset as usize;
        let windows = capture.windows(part.len()).step_by(4);
        let candidates =
            windows.filter(|window| window[anchor - part.start..][..4] == expected[anchor..][..4]);
        let closest = candidates.map(differing).min_by_key(Vec::len);
        match closest.ok_or("the capture lacks the payload")? {
            none if none.is_empty() => {}
            differences => return Err(differences.join("\n").into()),
        }
    }
    Ok(())
}

/// IGC lists some entries that it does not read, and that the driver leaves empty: the first of two
/// alike, and the address of private memory when there is none.
fn is_filled(kernel: &Kernel, entry: &PayloadArgument) -> bool {
    let has_private = kernel.memory_buffers.iter().any(|b| b.allocation == AllocationType::Global);
    let last_alike = kernel.payload.iter().rfind(|other| other.value == entry.value);
    entry.size > 0
        && last_alike == Some(entry)
        && (has_private || entry.value != Payload::Implicit(Implicit::PrivateBase))
}

fn is_address(value: &Payload) -> bool {
    matches!(
        value,
        Payload::Pointer { .. }
            | Payload::Property { property: ArgProperty::BufferAddress, .. }
            | Payload::Implicit(Implicit::PrivateBase)
    )
}

pub fn through_opencl() -> Result {
    let device = runtime::Device::builder().gpu()?;
    let kernel = device.load(&fs::read("in")?)?.kernel(KERNEL)?;
    let mut args = Vec::new();
    for input in inputs() {
        args.push(match input {
            Input::Value(bytes) => runtime::Arg::bytes(&bytes),
            Input::Buffer => Box::leak(Box::new(device.zeroed_buffer::<u8>(BUFFER_BYTES)?)).arg(),
            Input::Null => runtime::Arg::null(),
            Input::Local(bytes) => runtime::Arg::local(bytes),
            Input::Image(width, height) => {
                Box::leak(Box::new(device.zeroed_image(image(width, height))?)).arg()
            }
            Input::Sampler => runtime::Arg::sampler(sampler()),
        });
    }
    kernel.dispatch(&runtime::Grid::new(GLOBAL).local(LOCAL).offset(OFFSET), &args)?;
    Ok(())
}

#[repr(C)]
struct ImageFields {
    flags: u32,
    shape: u32,
    /// The layout, the type and four swizzles.
    format: [u32; 6],
    width: u64,
    height: u32,
    depth_layers_and_levels: [u32; 3],
}

pub fn through_level_zero() -> Result {
    const IMAGE_DESC: u32 = 0x13;
    const SAMPLER_DESC: u32 = 0x1f;
    const KERNEL_WRITES: u32 = 1;
    const IMAGE_2D: u32 = 2;
    const R32_FLOAT: [u32; 6] = [2, 4, 0, 4, 4, 5];
    const BORDER_NEAREST_NORMALIZED: [u32; 3] = [3, 0, 1];

    let gpu = Gpu::open()?;
    let kernel = gpu.kernel(&fs::read("in")?, KERNEL)?;
    let Gpu { library, context, device, .. } = &gpu;
    // SAFETY: the arguments have the types that `ze_api.h` declares.
    unsafe {
        for (index, input) in (0u32..).zip(inputs()) {
            let mut handle: Handle = null_mut();
            match input {
                Input::Value(bytes) => {
                    gpu.set_arg(kernel, index, &bytes[..])?;
                    continue;
                }
                Input::Local(bytes) => {
                    call!(
                        library,
                        zeKernelSetArgumentValue(kernel, index, bytes as usize, null::<u8>())
                    );
                    continue;
                }
                Input::Null => {
                    call!(
                        library,
                        zeKernelSetArgumentValue(kernel, index, size_of::<Handle>(), null::<u8>())
                    );
                    continue;
                }
                Input::Buffer => handle = gpu.share(&[0u8; BUFFER_BYTES])?.cast(),
                Input::Image(width, height) => {
                    let fields = ImageFields {
                        flags: KERNEL_WRITES,
                        shape: IMAGE_2D,
                        format: R32_FLOAT,
                        width: width.into(),
                        height,
                        depth_layers_and_levels: [1, 0, 0],
                    };
                    call!(
                        library,
                        zeImageCreate(
                            *context,
                            *device,
                            &desc(IMAGE_DESC, fields),
                            &raw mut handle
                        )
                    );
                }
                Input::Sampler => {
                    let sampler = desc(SAMPLER_DESC, BORDER_NEAREST_NORMALIZED);
                    call!(library, zeSamplerCreate(*context, *device, &sampler, &raw mut handle));
                }
            }
            gpu.set_arg(kernel, index, &handle)?;
        }
        call!(library, zeKernelSetGlobalOffsetExp(kernel, OFFSET[0], OFFSET[1], OFFSET[2]));
    }
    gpu.launch(kernel, LOCAL, [0, 1, 2].map(|axis| GLOBAL[axis] / LOCAL[axis]))
}
