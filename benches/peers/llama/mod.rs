//! llama.cpp's Vulkan shaders. genlift's code runs, and must give the host's results. Mesa's cannot,
//! so the two are compared by what their hot loops hold.

mod loops;

use std::fs;
use std::path::Path;

use genlift_asm::{Target, disassemble};

use crate::child;
use crate::costs::is_wanted;
use crate::outside::llama::cases::{self, Case};
use crate::outside::{Result, llama};
use crate::summary::{Goal, Summary};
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
        let ran = case.check(&spirv, genlift::Target::Dg2);
        let (kernel, stats) = ran.map_err(|error| format!("{}: {error}", case.name))?;
        let (listing, lanes) =
            (disassemble(Target::Dg2, &kernel.code)?.to_string(), kernel.env.simd_size);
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
