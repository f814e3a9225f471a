//! `genlift selftest`: built-in kernels whose answers are known.

mod cases;

use std::env::consts::{ARCH, OS};

use anyhow::{Result, bail, ensure};
use clap::Args;
use genlift::runtime::{
    AddressMode, Arg, ChannelOrder, ChannelType, Device, FilterMode, Format, Gpu, Grid, ImageDesc,
    Kernel, Sampler, Shape,
};
use genlift::{Module, Options, Target};

use super::devices::Choice;
use super::files;
use super::settings::target_parser;
use cases::{Case, GROUP, LEVELS, SIDE, Suite};

pub const EXAMPLES: &str = "Examples:
  genlift selftest
  genlift selftest --device emulator --target tgl";

const GROUPS: u32 = 3;
/// What a result is until a kernel writes it.
const UNWRITTEN: u32 = 0xdead_beef;

/// A way to compile a case. Each case runs in all of them.
struct Mode {
    name: &'static str,
    /// A target whose threads have more lanes skips it.
    lanes: u32,
    options: fn(Options) -> Options,
}

const MODES: [Mode; 4] = [
    Mode { name: "SIMD8", lanes: 8, options: |options| options.simd(8) },
    Mode { name: "SIMD16", lanes: 16, options: |options| options.simd(16).large_buffers(true) },
    Mode { name: "SIMD32", lanes: 32, options: |options| options.simd(32) },
    Mode { name: "spilling", lanes: 16, options: |options| options.register_limit(4) },
];

#[derive(Args)]
pub struct Selftest {
    /// Where to run
    #[arg(long, default_value = "gpu", ignore_case = true)]
    device: Choice,
    /// The family of the GPU to pick, or to emulate
    #[arg(long, ignore_case = true, value_parser = target_parser())]
    target: Option<Target>,
}

impl Selftest {
    pub fn execute(self) -> Result<()> {
        let device =
            self.device.open(Device::builder().fused_eus(true).strict(true), self.target)?;
        // Each line goes out at once, in case the next kernel hangs the GPU.
        let say = |line: String| files::print(format!("{line}\n").as_bytes());
        say(format!("genlift {} on {ARCH} {OS}, testing {device}", env!("CARGO_PKG_VERSION")))?;
        if !device.is_emulator() {
            for Gpu { name, id, driver, .. } in Gpu::all()? {
                say(format!("{name}: device id {id:#06x}, driver {driver}"))?;
            }
        }
        let shaders = Module::from_wgsl(include_str!("shaders.wgsl"), "shaders.wgsl")?;
        let pointers = Module::from_clif(include_str!("pointers.clif"))?;
        let mut failed = 0;
        for case in cases::ALL {
            let module = if case.suite == Suite::Shaders { &shaders } else { &pointers };
            let modes = MODES.iter().filter(|mode| mode.lanes >= device.target().narrowest_simd());
            let failures = modes.filter_map(|mode| {
                let program = device.program(module, (mode.options)(Options::new()));
                let kernel = program.kernel(case.name).map_err(Into::into);
                let error = kernel.and_then(|kernel| check(&device, &kernel, case)).err()?;
                Some(format!("\n        {}: {error:#}", mode.name))
            });
            let failures: String = failures.collect();
            let verdict = if failures.is_empty() { "ok" } else { "FAILED" };
            failed += usize::from(!failures.is_empty());
            say(format!("{verdict:6}  {:18}  {}{failures}", case.name, case.covers))?;
        }
        let all = cases::ALL.len();
        say(format!("{} of {all} passed", all - failed))?;
        ensure!(failed == 0, "the self-test failed; please put the report above in a bug");
        Ok(())
    }
}

fn check(device: &Device, kernel: &Kernel, case: &Case) -> Result<()> {
    let [x, y, _] = kernel.info().local_size.unwrap_or([GROUP, 1, 1]);
    let out = device.buffer(&vec![UNWRITTEN; (GROUPS * x * y) as usize])?;
    let input = device.buffer(&(0..GROUPS * GROUP).map(cases::input).collect::<Vec<_>>())?;
    let counters = device.zeroed_buffer::<u32>((GROUPS * GROUP) as usize)?;
    let grid = Grid::new([GROUPS * x, y]).local([x, y]);
    if case.suite == Suite::Pointers {
        kernel.dispatch(&grid, &[out.arg(), input.arg(), counters.arg(), Arg::local(4 * GROUP)])?;
    } else {
        let constants: [u32; 32] = std::array::from_fn(|index| cases::input(index as u32));
        let uniforms = device.buffer(&constants)?;
        let image =
            |ty, size| ImageDesc::new(Shape::D2, Format { order: ChannelOrder::R, ty }, size);
        let picture = image(ChannelType::Float32, [SIDE, SIDE, 1]).with_levels(LEVELS);
        let picture = device.image(picture, &cases::texels())?;
        let canvas = image(ChannelType::Uint32, [GROUP, GROUPS, 1]);
        let (canvas, tally) = (device.zeroed_image(canvas)?, device.zeroed_image(canvas)?);
        let sampler = Arg::sampler(Sampler::new(FilterMode::Linear, AddressMode::Repeat, true));
        let buffers = [out.arg(), input.arg(), counters.arg(), uniforms.arg()];
        let rest = [picture.arg(), sampler, canvas.arg(), tally.arg(), Arg::value(constants)];
        kernel.dispatch(&grid, &[&buffers[..], &rest].concat())?;
    }
    let results = out.read()?;
    let mut wrong = (0..).zip(&results).filter(|&(item, &got)| got != (case.expected)(item));
    let Some((item, &got)) = wrong.next() else { return Ok(()) };
    let got = if got == UNWRITTEN { "nothing".into() } else { format!("{got:#x}") };
    let (count, all, expected) = (1 + wrong.count(), results.len(), (case.expected)(item));
    bail!("{count} of {all} wrong; work-item {item} gave {got}, not {expected:#x}")
}
