//! Runs a kernel whose arguments are numbers and arrays of numbers.

use genlift_emu::{Arg, Device, Grid, Options, Stats};
use genlift_zebin::Zebin;
use half::f16;

use crate::outside::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Real {
    Half,
    Single,
}

impl Real {
    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        match self {
            Self::Half => values.iter().flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect(),
            Self::Single => values.iter().flat_map(|x| x.to_le_bytes()).collect(),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        match self {
            Self::Half => {
                bytes.as_chunks().0.iter().map(|&x| f16::from_le_bytes(x).into()).collect()
            }
            Self::Single => bytes.as_chunks().0.iter().map(|&x| f32::from_le_bytes(x)).collect(),
        }
    }
}

#[derive(Clone)]
pub enum Argument {
    Int(usize),
    Float(f32),
    Input(Vec<f32>),
    /// With what it holds at first.
    Output(Vec<f32>),
}

pub struct Launch {
    pub grid: Grid,
    /// The type of the arrays' elements.
    pub real: Real,
    pub arguments: Vec<Argument>,
}

impl Launch {
    /// Gives the outputs, one after the other.
    pub fn run(&self, zebin: &Zebin, kernel: &str) -> Result<(Vec<f32>, Stats)> {
        let mut device = Device::new(Options::new());
        let program = device.load(zebin)?;
        let (mut args, mut outputs) = (Vec::new(), Vec::new());
        for argument in &self.arguments {
            args.push(match argument {
                Argument::Int(value) => Arg::Bytes(u32::try_from(*value)?.to_le_bytes().into()),
                Argument::Float(value) => Arg::Bytes(value.to_le_bytes().into()),
                Argument::Input(values) => Arg::Buffer(device.upload(&self.real.encode(values))?),
                Argument::Output(values) => {
                    Arg::Buffer(*outputs.push_mut(device.upload(&self.real.encode(values))?))
                }
            });
        }
        let stats = device.dispatch(&program, kernel, self.grid, &args)?.stats;
        let mut values = Vec::new();
        for output in outputs {
            values.extend(self.real.decode(device.bytes(output)?));
        }
        Ok((values, stats))
    }
}

/// Each value must be within `tolerance` of the one expected, relative to that.
pub fn compare(found: &[f32], expected: &[f32], tolerance: f32) -> Result {
    if found.len() != expected.len() {
        return Err(format!("there are {} values, not {}", found.len(), expected.len()).into());
    }
    let is_close = |x: f32, y: f32| x == y || (x - y).abs() <= tolerance * y.abs();
    match found.iter().zip(expected).position(|(&x, &y)| !is_close(x, y)) {
        Some(at) => Err(format!("element {at} is {}, not {}", found[at], expected[at]).into()),
        None => Ok(()),
    }
}
