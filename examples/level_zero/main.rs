//! Uses only the compiler, and hands its zebin to Level Zero, as a runtime of your own would.
//!
//!     cargo run --example level_zero -- dg2
#![expect(unsafe_code, reason = "Level Zero's calls take raw pointers")]

pub(crate) mod driver;

use genlift::{Compiler, KernelInfo, Module, Options, Target};

use driver::{Gpu, Result};

pub(crate) fn saxpy(target: Target) -> Result<[f32; 4]> {
    let module = Module::from_wgsl(include_str!("../saxpy.wgsl"), "saxpy.wgsl")?;
    let zebin = Compiler::new(Options::new().target(target)).compile(&module)?;
    let info = &KernelInfo::read(&zebin)?[0];
    println!("{info}");

    let gpu = Gpu::open()?;
    let kernel = gpu.kernel(&zebin, &info.name)?;
    let (x, y) = (gpu.share(&[1f32, 2.0, 3.0, 4.0])?, gpu.share(&[10f32, 20.0, 30.0, 40.0])?);
    gpu.set_arg(kernel, 0, &x)?;
    gpu.set_arg(kernel, 1, &y)?;
    gpu.set_arg(kernel, 2, &0.5f32)?;
    gpu.launch(kernel, info.local_size.unwrap_or([1; 3]), [1; 3])?;
    // SAFETY: `y` holds four floats, and the GPU is done with them.
    Ok(unsafe { y.cast::<[f32; 4]>().read() })
}

fn main() -> Result {
    let target = std::env::args().nth(1).and_then(|name| Target::from_name(&name));
    println!("y = {:?}", saxpy(target.ok_or("name the GPU's target, such as dg2 or bmg")?)?);
    Ok(())
}
