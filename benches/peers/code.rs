//! The quality of the code: what darktable's kernels cost on the emulator, from each compiler.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use genlift::{Compiler, Module};
use genlift_asm::{Target, disassemble};
use genlift_emu::{Options, Stats};
use genlift_zebin::{Kernel, Zebin};

use crate::outside::tools::{self, Route};
use crate::outside::{Result, corpus, inputs};
use crate::summary::{Goal, Summary};
use crate::{chart, igc};

/// How many of the worst kernels are printed. The file has them all.
const PRINTED: usize = 20;

type Measure = fn(&Stats) -> u64;

const SLOTS: Measure = |stats| stats.slots;
const MEASURES: [(&str, Measure, Goal); 4] = [
    ("Slots", SLOTS, Goal::AtMost(1.15)),
    ("Sends", |stats| stats.sends, Goal::AtMost(1.1)),
    ("Spill sends", |stats| stats.spill_sends, Goal::AtMost(1.1)),
    ("Modelled cycles", |stats| stats.cycles, Goal::None),
];

/// One kernel. In each pair, genlift's comes first.
struct Row {
    name: String,
    simd: [u32; 2],
    stats: [Stats; 2],
}

impl Row {
    fn pair(&self, measure: Measure) -> [u64; 2] {
        self.stats.each_ref().map(measure)
    }

    fn ratio(&self, measure: Measure) -> f64 {
        let [ours, theirs] = self.pair(measure);
        ours as f64 / theirs as f64
    }

    fn line(&self) -> String {
        let pairs = MEASURES.map(|(_, measure, _)| self.pair(measure));
        let pairs = [self.simd.map(u64::from)].into_iter().chain(pairs);
        let cells: String = pairs.map(|[ours, theirs]| format!(" {ours} / {theirs} |")).collect();
        format!("| {} | {:.2}x |{cells}\n", self.name, self.ratio(SLOTS))
    }
}

fn write_assembly(path: PathBuf, kernel: &Kernel) -> Result {
    Ok(fs::write(path, disassemble(Target::Dg2, &kernel.code)?.to_string())?)
}

/// Runs the kernels whose `module.kernel` contains `GENLIFT_KERNELS`, and leaves their assembly in `folder`.
/// A fault in genlift's code is an error.
fn rows(wrapper: &OsStr, folder: &Path) -> Result<Vec<Row>> {
    let (mut rows, wanted) = (Vec::new(), env::var("GENLIFT_KERNELS").unwrap_or_default());
    for source in corpus::darktable()? {
        let name_of = |kernel: &Kernel| format!("{}.{}", source.name, kernel.name);
        let mut signatures =
            Zebin::parse(&tools::igc_under(tools::NO_WRAPPER.as_ref(), &source, Target::Dg2)?)?
                .kernels;
        signatures.retain(|kernel| name_of(kernel).contains(&wanted));
        if signatures.is_empty() {
            continue;
        }
        let module = Module::from_spirv(&fs::read(Route::Ocloc.spirv(&source)?)?)?;
        let ours = Zebin::parse(&Compiler::default().compile(&module)?)?;
        let theirs = Zebin::parse(&tools::igc_under(wrapper, &source, Target::Dg2)?)?;
        for signature in &signatures {
            let (name, inputs) = (name_of(signature), inputs::made_up(signature)?);
            let run = |zebin: &Zebin, compiler| -> Result<(u32, Stats)> {
                let kernel = zebin.kernel(&signature.name).ok_or("the binary lacks it")?;
                write_assembly(folder.join(format!("{name}.{compiler}.asm")), kernel)?;
                let ran = inputs::emulate(zebin, &kernel.name, &inputs, Options::new());
                Ok((
                    kernel.env.simd_size,
                    ran.map_err(|error| format!("from {compiler}, {error}"))?.1,
                ))
            };
            let ours = run(&ours, "genlift").map_err(|error| format!("{name}: {error}"))?;
            // The emulator may lack an instruction that another release of IGC uses.
            match run(&theirs, "igc") {
                Ok(theirs) => {
                    rows.push(Row { name, simd: [ours.0, theirs.0], stats: [ours.1, theirs.1] })
                }
                Err(error) => println!(
                    "{name} is left out: {}",
                    error.to_string().lines().next().unwrap_or_default()
                ),
            }
        }
    }
    if rows.is_empty() { Err("no kernel ran".into()) } else { Ok(rows) }
}

fn summarize(rows: &[Row], peer: &str, summary: &mut Summary) {
    println!("| Total of {} kernels | genlift | {peer} |\n|---|---|---|", rows.len());
    for (name, measure, goal) in MEASURES {
        let [ours, theirs] =
            [0, 1].map(|side| rows.iter().map(|row| row.pair(measure)[side]).sum::<u64>());
        println!("| {name} | {ours} | {theirs} |");
        // Most kernels spill nothing, and have no ratio.
        let (kind, ratio) = if rows.iter().any(|row| row.pair(measure).contains(&0)) {
            ("total", if ours == theirs { 1.0 } else { ours as f64 / theirs as f64 })
        } else {
            let logarithms: f64 = rows.iter().map(|row| row.ratio(measure).ln()).sum();
            ("geometric mean", (logarithms / rows.len() as f64).exp())
        };
        summary.add(&format!("{name} on darktable, {kind}, against {peer}"), Some(ratio), goal);
    }
    let worst = rows.iter().map(|row| row.ratio(SLOTS)).reduce(f64::max);
    summary.add(
        &format!("Slots on darktable, worst kernel, against {peer}"),
        worst,
        Goal::AtMost(2.0),
    );
}

pub fn report(summary: &mut Summary) -> Result {
    for wrapper in igc::wrappers() {
        let peer = igc::version(&wrapper)?;
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(peer.replace(' ', "-"));
        fs::create_dir_all(&folder)?;
        println!();
        let mut rows = rows(&wrapper, &folder)?;
        rows.sort_by(|a, b| b.ratio(SLOTS).total_cmp(&a.ratio(SLOTS)));

        let titles = MEASURES.map(|(name, ..)| name).join(" | ");
        let head = format!(
            "| genlift / {peer} | Ratio of slots | SIMD | {titles} |\n|---|---|---|---|---|---|---|\n"
        );
        let lines: Vec<_> = rows.iter().map(Row::line).collect();
        println!("\n{head}{}", lines[..PRINTED.min(lines.len())].concat());
        fs::write(folder.join("kernels.md"), head + &lines.concat())?;
        summarize(&rows, &peer, summary);

        let bars: Vec<_> = rows.iter().rev().map(|row| (&*row.name, row.ratio(SLOTS))).collect();
        let title =
            format!("Slots executed by each darktable kernel: genlift / {peer} (lower is better)");
        fs::write(folder.join("slots.svg"), chart::ratios(&title, &bars))?;
        println!("\nkernels.md, slots.svg and each kernel's assembly are in {}", folder.display());
    }
    Ok(())
}
