//! Compiles one shader just in time for several values of a constant, and runs each.

use std::time::Instant;

use genlift::runtime::{Device, Error, Grid};
use genlift::{Module, Options, Specialization};

const POWER: &str = "
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    override exponent: u32;

    @compute @workgroup_size(4)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        var power = 1u;
        for (var step = 0u; step < exponent; step++) { power *= data[id.x]; }
        data[id.x] = power;
    }";

fn powers() -> Result<Vec<Vec<u32>>, Error> {
    let device = Device::auto();
    println!("on {device}");
    // The source is read once, here.
    let generic = device.program(&Module::from_wgsl(POWER, "power.wgsl")?, Options::new());
    let run = |exponent: u32| {
        let start = Instant::now();
        let program = generic.specialize(Specialization::new().set("exponent", exponent))?;
        let kernel = program.kernel("main")?;
        let (bytes, time) = (kernel.info().code_bytes, start.elapsed());
        println!("exponent {exponent}: {bytes} bytes of code in {time:.1?}");

        let data = device.buffer(&[1u32, 2, 3, 4])?;
        kernel.dispatch(&Grid::new([4]), &[data.arg()])?;
        data.read()
    };
    [0, 2, 5].into_iter().map(run).collect()
}

fn main() -> Result<(), Error> {
    println!("{:?}", powers()?);
    Ok(())
}

#[test]
fn each_exponent_gets_its_own_kernel() {
    assert_eq!(powers().unwrap(), [[1, 1, 1, 1], [1, 4, 9, 16], [1, 32, 243, 1024]]);
}
