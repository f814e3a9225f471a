//! Runs a kernel whose arguments are numbers and arrays of numbers.

use genlift_emu::{Arg, Device, Grid, Options, Stats};
use genlift_zebin::Zebin;

use crate::outside::Result;
use crate::outside::numbers::Real;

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
