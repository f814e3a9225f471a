//! The quality of the code: what darktable's kernels cost on the emulator, from each compiler.

use std::fs;
use std::path::Path;

use genlift::{Compiler, Module};
use genlift_asm::Target;
use genlift_emu::{Options, Stats};
use genlift_zebin::Zebin;

use crate::chart;
use crate::outside::tools::{self, Route};
use crate::outside::{Result, corpus, inputs};

struct Row {
    name: String,
    simd: [u32; 2],
    ours: Stats,
    theirs: Stats,
}

fn rows() -> Result<(Vec<Row>, usize)> {
    let (mut rows, mut kernels) = (Vec::new(), 0);
    for source in corpus::darktable()? {
        let theirs = Zebin::parse(&tools::igc(&source, Target::Dg2)?)?;
        let module = Module::from_spirv(&fs::read(Route::Ocloc.spirv(&source)?)?)?;
        let ours = Zebin::parse(&Compiler::default().compile(&module)?)?;
        kernels += theirs.kernels.len();
        for kernel in &theirs.kernels {
            let (name, inputs) =
                (format!("{}/{}", source.name, kernel.name), inputs::made_up(kernel)?);
            let run = |zebin| inputs::emulate(zebin, &kernel.name, &inputs, Options::new());
            // The made-up inputs do not suit every kernel.
            let Ok((_, theirs)) = run(&theirs) else { continue };
            let simd = [
                ours.kernel(&kernel.name).map_or(0, |ours| ours.env.simd_size),
                kernel.env.simd_size,
            ];
            match run(&ours) {
                Ok((_, ours)) => rows.push(Row { name, simd, ours, theirs }),
                Err(error) => eprintln!("{name} is left out: {error}"),
            }
        }
    }
    Ok((rows, kernels))
}

pub fn report() -> Result {
    let (mut rows, kernels) = rows()?;
    println!(
        "\n| On {} of darktable's {kernels} kernels | Geometric mean | Worst | genlift's total | IGC's total |",
        rows.len()
    );
    println!("|---|---|---|---|---|");
    type Measure = fn(&Stats) -> u64;
    let measures: [(&str, Measure); 4] = [
        ("Slots", |stats| stats.slots),
        ("Modelled cycles", |stats| stats.cycles),
        ("Sends", |stats| stats.sends),
        ("Spill sends", |stats| stats.spill_sends),
    ];
    for (name, measure) in measures {
        let pairs = || rows.iter().map(|row| [measure(&row.ours), measure(&row.theirs)]);
        let [ours, theirs] = [0, 1].map(|side| pairs().map(|pair| pair[side]).sum::<u64>());
        let ratios = || pairs().map(|[ours, theirs]| ours as f64 / theirs as f64);
        let (mean, worst) = (
            (ratios().map(f64::ln).sum::<f64>() / rows.len() as f64).exp(),
            ratios().fold(0.0, f64::max),
        );
        let summary =
            if mean.is_normal() { format!("{mean:.2}x | {worst:.2}x") } else { " | ".into() };
        println!("| {name} | {summary} | {ours} | {theirs} |");
    }

    let ratio = |row: &Row| row.ours.slots as f64 / row.theirs.slots as f64;
    rows.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut table = String::from(
        "kernel,slot_ratio,simd,igc_simd,slots,igc_slots,sends,igc_sends,spills,igc_spills,cycles,igc_cycles\n",
    );
    for row @ Row { name, simd, ours, theirs } in rows.iter().rev() {
        let figures = [
            simd.map(u64::from),
            [ours.slots, theirs.slots],
            [ours.sends, theirs.sends],
            [ours.spill_sends, theirs.spill_sends],
            [ours.cycles, theirs.cycles],
        ];
        let figures: Vec<String> = figures.as_flattened().iter().map(u64::to_string).collect();
        table += &format!("{name},{:.2},{}\n", ratio(row), figures.join(","));
    }
    fs::write(folder.join("kernels.csv"), table)?;
    let bars: Vec<_> = rows.iter().map(|row| (&*row.name, ratio(row))).collect();
    fs::write(
        folder.join("slots.svg"),
        chart::ratios(
            "Slots executed by each darktable kernel: genlift / IGC (lower is better)",
            &bars,
        ),
    )?;
    println!("\nkernels.csv and slots.svg are in {}", folder.display());
    Ok(())
}
