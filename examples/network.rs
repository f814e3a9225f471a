//! A small network whose weights and activations are views of one arena, with steps in place.

use genlift::runtime::{Buffer, Device, Error, Grid};
use genlift::{Module, Options};

const WIDTHS: [usize; 4] = [24, 48, 32, 10];
const GROUP: usize = 16;

/// Made-up numbers between -0.5 and 0.5.
fn numbers(count: usize) -> Vec<f32> {
    (0..count).map(|at| (at * at % 101) as f32 / 101.0 - 0.5).collect()
}

fn on_device(device: &Device) -> Result<Vec<f32>, Error> {
    let module = Module::from_wgsl(include_str!("network.wgsl"), "network.wgsl")?;
    let program = device.program(&module, Options::new());
    program.compile_ahead();

    let (arena, mut used) = (device.zeroed_buffer::<f32>(4096)?, 0usize);
    let mut take = |len: usize| -> Result<Buffer<f32>, Error> {
        let start = used.next_multiple_of(Device::BINDING_ALIGNMENT / size_of::<f32>());
        used = start + len;
        arena.view(start..used)
    };

    let (mut commands, mut input) = (device.commands(), take(WIDTHS[0])?);
    commands.write(&input, &numbers(input.len()))?;
    for (layer, &width) in WIDTHS.iter().enumerate().skip(1) {
        let (weights, output) = (take(width * (input.len() + 1))?, take(width)?);
        let grid = Grid::groups([width.div_ceil(GROUP) as u32]);
        let args = [
            input.arg().named("input"),
            weights.arg().named("weights"),
            output.arg().named("output"),
        ];
        let activation = if layer + 1 < WIDTHS.len() { "relu" } else { "softmax" };
        let in_place = [output.arg().named("input"), output.arg().named("output")];
        commands
            .write(&weights, &numbers(weights.len()))?
            .dispatch(&program.kernel("dense")?, &grid, &args)?
            .dispatch(&program.kernel(activation)?, &grid, &in_place)?;
        input = output;
    }
    println!("{device} took {:?}", commands.timed().submit().wait()?.elapsed().unwrap_or_default());
    input.read()
}

fn on_host() -> Vec<f32> {
    let mut values = numbers(WIDTHS[0]);
    for (layer, &width) in WIDTHS.iter().enumerate().skip(1) {
        let activation = |x: f32| if layer + 1 < WIDTHS.len() { x.max(0.0) } else { x.exp() };
        values.push(1.0);
        let dot = |row: &[f32]| row.iter().zip(&values).map(|(weight, x)| weight * x).sum();
        values =
            numbers(width * values.len()).chunks(values.len()).map(dot).map(activation).collect();
    }
    values.iter().map(|x| x / values.iter().sum::<f32>()).collect()
}

/// Runs the network, and compares its answer with the host's.
pub fn check(device: &Device) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let (found, expected) = (on_device(device)?, on_host());
    println!("{found:.4?}");
    match found.iter().zip(&expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-4)
    {
        true => Ok(()),
        false => Err(format!("the host's values differ: {expected:.4?}").into()),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    check(&Device::auto())
}

#[test]
fn it_matches_the_host() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    check(&Device::builder().emulator())
}
