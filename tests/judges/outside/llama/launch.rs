//! Runs a case on the emulator.

use std::fs;
use std::path::Path;

use genlift::{Compiler, Module, Options, Specialization, Target};
use genlift_dialect::{Interface, ParamKind};
use genlift_emu::{Arg, Device, Grid, Stats};
use genlift_zebin::{Kernel, Zebin};

use super::cases::Case;
use crate::outside::Result;
use crate::outside::numbers::{Real, compare};

impl Case {
    /// genlift's code, and what it cost to get the right values.
    pub fn check(&self, spirv: &Path, target: Target) -> Result<(Kernel, Stats)> {
        let constants = (0..)
            .zip(&self.constants)
            .fold(Specialization::new(), |all, (id, &it)| all.set(id, it));
        let mut program = Module::from_spirv(&fs::read(spirv)?)?.lower(None, &constants)?;
        program.kernels[0].interface.subgroup_size = self.subgroup_size;
        let interface = program.kernels[0].interface.clone();
        let compiler = Compiler::new(Options::new().target(target));
        let mut zebin = Zebin::parse(&compiler.compile_program(program)?)?;
        let (found, stats) = self.dispatch(&zebin, &interface)?;
        compare(&found, &self.expected, self.tolerance)?;
        Ok((zebin.kernels.remove(0), stats))
    }

    fn dispatch(&self, zebin: &Zebin, interface: &Interface) -> Result<(Vec<f32>, Stats)> {
        let mut device = Device::new(genlift_emu::Options::new().strict(true));
        let program = device.load(zebin)?;
        let output = device.upload(&Real::Single.encode(&vec![f32::NAN; self.expected.len()]))?;
        let mut args = Vec::new();
        for param in &interface.params {
            args.push(match param.kind {
                ParamKind::Storage(it) if it.binding == self.output_binding => Arg::Buffer(output),
                ParamKind::Storage(it) => {
                    let input = self.inputs.get(it.binding as usize);
                    Arg::Buffer(device.upload(input.map_or(&[0; 4], |input| &input.bytes))?)
                }
                _ => {
                    Arg::Bytes(self.push_constants.iter().flat_map(|it| it.to_le_bytes()).collect())
                }
            });
        }
        let group = interface.local_size.ok_or("the shader has no group size")?;
        let grid = Grid::new([self.groups[0] as u32 * group[0], self.groups[1] as u32, 1], group);
        let stats = device.dispatch(&program, &zebin.kernels[0].name, grid, &args)?.stats;
        Ok((Real::Single.decode(device.bytes(output)?), stats))
    }
}
