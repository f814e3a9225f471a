//! Runs piglit's OpenCL cases on the emulator, from either compiler's binary.

pub mod errata;
mod parse;
mod value;

use genlift_emu::{Arg, Device, Grid, Options};
use genlift_zebin::{Kernel, Payload, Zebin};

use crate::outside::Result;
use parse::{Argument, Kind};
pub use parse::{File, Section};

/// What an output holds before the kernel runs.
const FILLER: u8 = 0x5A;
const MAX_GROUP_ITEMS: u32 = 256;

/// The grid of a case. Where it leaves the group size to the driver, that is the largest that fits.
fn grid(case: &Section, kernel: &Kernel) -> Result<Grid> {
    let global = case.sizes("global_size", 1)?.unwrap_or([1; 3]);
    let mut room = MAX_GROUP_ITEMS;
    let largest = global.map(|all| {
        let size = (1..=room).rfind(|&size| all.is_multiple_of(size)).unwrap_or(1);
        room /= size;
        size
    });
    let local =
        case.sizes("local_size", 1)?.or(kernel.env.required_work_group_size).unwrap_or(largest);
    let offset = case.sizes("global_offset", 0)?.unwrap_or_default();
    Ok(Grid::new(global, local).with_offset(offset).with_dimensions(case.dimensions()?))
}

fn bind(device: &mut Device, kernel: &Kernel, argument: &Argument, bytes: Vec<u8>) -> Result<Arg> {
    let mut entries = kernel.payload_of(argument.index as u32);
    Ok(match argument.kind {
        Kind::Value => Arg::Bytes(bytes),
        Kind::Buffer => {
            Arg::Buffer(device.upload(&[bytes, vec![0; errata::padding(&kernel.name)]].concat())?)
        }
        Kind::Null if entries.any(|entry| matches!(entry.value, Payload::LocalPointer { .. })) => {
            Arg::Local(bytes.len() as u32)
        }
        Kind::Null => Arg::Null,
        Kind::Image(desc) => {
            let image = device.create_image(desc)?;
            device.bytes_mut(image.buffer())?.copy_from_slice(&bytes);
            Arg::Image(image)
        }
        Kind::Sampler(sampler) => Arg::Sampler(sampler),
    })
}

/// Runs one case and checks its outputs. The failure names every place that is wrong, so that an
/// exception for some leaves the others compared.
pub fn run(case: &Section, zebin: &Zebin, options: Options) -> Result {
    let name = case.get("kernel_name").ok_or("the case names no kernel")?;
    let kernel = zebin.kernel(name).ok_or_else(|| format!("the binary has no kernel `{name}`"))?;
    let inputs = case.all("arg_in").map(Argument::parse).collect::<Result<Vec<_>>>()?;
    let mut outputs = case.all("arg_out").map(Argument::parse).collect::<Result<Vec<_>>>()?;
    errata::correct(name, outputs.first_mut().ok_or("the case checks nothing")?)?;

    let mut device = Device::new(options);
    let program = device.load(zebin)?;
    let mut args = Vec::new();
    for index in 0.. {
        let [input, output] =
            [&inputs, &outputs].map(|all| all.iter().find(|arg| arg.index == index));
        args.push(match (input, output) {
            (Some(input), _) => bind(&mut device, kernel, input, input.bytes())?,
            (_, Some(output)) => {
                bind(&mut device, kernel, output, vec![FILLER; output.bytes().len()])?
            }
            _ => break,
        });
    }
    device.dispatch(&program, name, grid(case, kernel)?, &args)?;

    let mut wrong = Vec::new();
    for output in &outputs {
        let buffer = match args.get(output.index) {
            Some(Arg::Buffer(buffer)) => *buffer,
            Some(Arg::Image(image)) => image.buffer(),
            _ => return Err(format!("argument {} is no output", output.index).into()),
        };
        let scalars = device.bytes(buffer)?.chunks(output.ty.bytes).zip(&output.scalars);
        let errors = scalars.enumerate().filter_map(|(position, (bytes, expected))| {
            let got = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Some((position, output.ty.check(got, (*expected)?, output.tolerance).err()?))
        });
        let (positions, errors): (Vec<_>, Vec<_>) = errors.unzip();
        if let Some(first) = errors.first() {
            let (index, positions) = (output.index, ranges(&positions));
            wrong.push(format!("argument {index} is wrong at {positions}: first {first}"));
        }
    }
    if wrong.is_empty() { Ok(()) } else { Err(wrong.join("; ").into()) }
}

/// Rising numbers, written as `1, 4-7`.
fn ranges(numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}
