//! llama.cpp's Vulkan shaders. genlift's code runs, and must give the host's results. Mesa's cannot,
//! so the two are compared by what their hot loops hold.

mod cases;
mod loops;
mod tensors;

use std::fs;
use std::path::Path;

use genlift::{Compiler, Module, Options, Specialization};
use genlift_asm::{Target, disassemble};
use genlift_dialect::{Interface, ParamKind};
use genlift_emu::{Arg, Device, Grid, Stats};
use genlift_zebin::Zebin;

use crate::child;
use crate::costs::is_wanted;
use crate::launch::{Real, compare};
use crate::outside::{Result, llama};
use crate::summary::{Goal, Summary};
use cases::Case;
use loops::{Trip, hot_loop};

type Measure = fn(&Trip) -> f64;

const MEASURES: [(&str, Measure); 2] =
    [("Instructions", |trip| trip.instructions), ("Sends", |trip| trip.sends)];

/// A hot loop, and the lanes that it serves.
struct Side(Trip, u32);

impl Side {
    fn of(case: &Case, listing: &str, lanes: u32) -> Result<Self> {
        Ok(Self(hot_loop(listing, case.hot, lanes).ok_or("the hot loop is not there")?, lanes))
    }

    fn for_a_lane(&self, measure: Measure) -> f64 {
        measure(&self.0) / f64::from(self.1)
    }
}

pub fn report(summary: &mut Summary) -> Result {
    let (shaders, folder) =
        (llama::shaders()?, Path::new(env!("CARGO_TARGET_TMPDIR")).join("llama"));
    fs::create_dir_all(&folder)?;
    let (mut peer, mut ratios) = ("mesa".to_owned(), Vec::new());
    println!(
        "\n| genlift / Mesa on llama.cpp, dg2 | Ratio of instructions | Of sends | SIMD | Instructions \
        | Sends | Inner loops | genlift's slots | Cycles | Scratch sends |\n{}|",
        "|---".repeat(10)
    );
    for case in cases::all().iter().filter(|case| is_wanted(&case.name)) {
        let shader = shaders.iter().find(|it| it.name == case.shader).ok_or("no such shader")?;
        let (spirv, file) = (shader.spirv()?, |kind| folder.join(format!("{}.{kind}", case.name)));
        fs::copy(&spirv, file("spv"))?;
        let (listing, lanes, stats) =
            run(case, &spirv).map_err(|error| format!("{}: {error}", case.name))?;
        fs::write(file("genlift.asm"), &listing)?;
        let ours = Side::of(case, &listing, lanes)?;
        let theirs = match child::mesa_listing(&spirv, &case.constants) {
            Ok((version, listing, lanes)) => {
                fs::write(file("mesa.asm"), &listing)?;
                peer = version;
                Side::of(case, &listing, lanes)?
            }
            Err(error) => {
                println!("{} gives the right values, and is left out: {error}", case.name);
                continue;
            }
        };
        let [instructions, sends] =
            *ratios.push_mut(MEASURES.map(|(_, it)| ours.for_a_lane(it) / theirs.for_a_lane(it)));
        let pair =
            |measure: Measure| format!("{:.0} / {:.0}", measure(&ours.0), measure(&theirs.0));
        println!(
            "| {} | {instructions:.2}x | {sends:.2}x | {} / {} | {} | {} | {} | {} | {} | {} |",
            case.name,
            ours.1,
            theirs.1,
            pair(MEASURES[0].1),
            pair(MEASURES[1].1),
            pair(|trip| trip.inner_loops as f64),
            stats.slots,
            stats.cycles,
            stats.spill_sends + stats.private_sends,
        );
    }
    println!("\nEach shader's SPIR-V and assembly are in {}", folder.display());
    for (index, (name, _)) in MEASURES.into_iter().enumerate() {
        let (count, each) = (ratios.len(), || ratios.iter().map(|pair| pair[index]));
        let mean = (count > 0).then(|| (each().map(f64::ln).sum::<f64>() / count as f64).exp());
        let measure = format!("{name} in llama.cpp's hot loops, dg2, against {peer}");
        summary.add(&format!("{measure}: geometric mean of {count}"), mean, Goal::AtMost(1.15));
        summary.add(&format!("{measure}: worst shader"), each().reduce(f64::max), Goal::None);
    }
    Ok(())
}

/// genlift's listing, its width, and what it cost to get the right values.
fn run(case: &Case, spirv: &Path) -> Result<(String, u32, Stats)> {
    let constants =
        (0..).zip(&case.constants).fold(Specialization::new(), |all, (id, &it)| all.set(id, it));
    let program = Module::from_spirv(&fs::read(spirv)?)?.lower(None, &constants)?;
    let interface = program.kernels[0].interface.clone();
    let zebin = Zebin::parse(&Compiler::new(Options::new()).compile_program(program)?)?;
    let (found, stats) = dispatch(case, &zebin, &interface)?;
    compare(&found, &case.expected, case.tolerance)?;
    let kernel = &zebin.kernels[0];
    Ok((disassemble(Target::Dg2, &kernel.code)?.to_string(), kernel.env.simd_size, stats))
}

fn dispatch(case: &Case, zebin: &Zebin, interface: &Interface) -> Result<(Vec<f32>, Stats)> {
    let mut device = Device::new(genlift_emu::Options::new().strict(true));
    let program = device.load(zebin)?;
    let output = device.upload(&Real::Single.encode(&vec![f32::NAN; case.expected.len()]))?;
    let mut args = Vec::new();
    for param in &interface.params {
        args.push(match param.kind {
            ParamKind::Storage(it) if it.binding == case.output_binding => Arg::Buffer(output),
            ParamKind::Storage(it) => {
                let input = case.inputs.get(it.binding as usize);
                Arg::Buffer(device.upload(input.map_or(&[0; 4], |input| &input.bytes))?)
            }
            _ => Arg::Bytes(case.push_constants.iter().flat_map(|it| it.to_le_bytes()).collect()),
        });
    }
    let group = interface.local_size.ok_or("the shader has no group size")?;
    let grid = Grid::new([case.groups[0] as u32 * group[0], case.groups[1] as u32, 1], group);
    let stats = device.dispatch(&program, &zebin.kernels[0].name, grid, &args)?.stats;
    Ok((Real::Single.decode(device.bytes(output)?), stats))
}
