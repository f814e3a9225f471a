//! The quality of the code: what kernels cost on the emulator, from genlift and from IGC.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use genlift::{Compiler, Module, Options};
use genlift_asm::{Target, disassemble};
use genlift_emu::Stats;
use genlift_zebin::Zebin;

use crate::outside::{Result, tools};
use crate::summary::{Goal, Summary};
use crate::{chart, igc};

/// How many of the worst kernels are printed. The file has them all.
const PRINTED: usize = 40;

type Measure = fn(&Stats) -> u64;

const SLOTS: Measure = |stats| stats.slots;
const CYCLES: Measure = |stats| stats.cycles;
const MEASURES: [(&str, Measure); 4] = [
    ("Slots", SLOTS),
    ("Modelled cycles", CYCLES),
    ("Sends", |stats| stats.sends),
    ("Spill sends", |stats| stats.spill_sends),
];

/// Kernels that are summarised together.
pub struct Suite {
    pub name: &'static str,
    /// For each of `MEASURES`.
    pub means: [Goal; 4],
    /// For the slots and the cycles of any one kernel.
    pub worst: [Goal; 2],
    pub run: fn(&mut Contest) -> Result,
}

/// Whether `GENLIFT_KERNELS` picks a kernel.
pub fn is_wanted(name: &str) -> bool {
    let wanted = env::var("GENLIFT_KERNELS").unwrap_or_default();
    wanted.split(',').any(|part| name.contains(part))
}

/// The targets that `GENLIFT_TARGETS` lists, or DG2.
fn targets() -> Result<Vec<Target>> {
    let names = env::var("GENLIFT_TARGETS").unwrap_or_else(|_| "dg2".into());
    let find = |name: &str| {
        let target = Target::ALL.iter().find(|target| target.facts().name == name);
        Ok(*target.ok_or_else(|| format!("GENLIFT_TARGETS: no target `{name}`"))?)
    };
    names.split(',').map(find).collect()
}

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
        let pairs = MEASURES.map(|(_, measure)| self.pair(measure));
        let pairs = [self.simd.map(u64::from)].into_iter().chain(pairs);
        let cells: String = pairs.map(|[ours, theirs]| format!(" {ours} / {theirs} |")).collect();
        format!(
            "| {} | {:.2}x | {:.2}x |{cells}\n",
            self.name,
            self.ratio(SLOTS),
            self.ratio(CYCLES)
        )
    }
}

/// A module from each compiler, genlift's first.
pub type Binaries = [Zebin; 2];

/// One suite on one target.
pub struct Contest {
    pub target: Target,
    wrapper: OsString,
    folder: PathBuf,
    rows: Vec<Row>,
    failures: usize,
}

impl Contest {
    pub fn has_simd8(&self) -> bool {
        self.target.facts().widths.contains(&8)
    }

    /// `options` are OpenCL's. The SPIR-V and both binaries are left in the folder as `name`.
    pub fn compile(&self, name: &str, spirv: &Path, options: &[String]) -> Result<Binaries> {
        let file = |extension| self.folder.join(format!("{name}.{extension}"));
        fs::copy(spirv, file("spv"))?;
        let theirs = tools::igc_of_spirv(&self.wrapper, name, spirv, options, self.target)?;
        fs::write(file("igc.zebin"), &theirs)?;
        let target = genlift::Target::from_name(self.target.facts().name);
        let target = target.ok_or("genlift lacks the target")?;
        let compiler =
            Compiler::new(Options::new().target(target).build(&options.join(" ").parse()?));
        let ours = compiler.compile(&Module::from_spirv(&fs::read(spirv)?)?)?;
        fs::write(file("genlift.zebin"), &ours)?;
        let [ours, mut theirs] = [Zebin::parse(&ours)?, Zebin::parse(&theirs)?];
        // Where genlift takes more registers, IGC gets them too.
        let usual = u32::from(self.target.mode().registers);
        for kernel in ours.kernels.iter().filter(|kernel| kernel.env.grf_count > usual) {
            let more = format!("-cl-intel-{}-GRF-per-thread", kernel.env.grf_count);
            let options = [options, &[more]].concat();
            let large = tools::igc_of_spirv(&self.wrapper, name, spirv, &options, self.target)?;
            theirs.kernels.retain(|other| other.name != kernel.name);
            theirs.kernels.extend(Zebin::parse(&large)?.kernel(&kernel.name).cloned());
        }
        Ok([ours, theirs])
    }

    /// Has `run` execute and check IGC's kernel, and then genlift's.
    pub fn measure(
        &mut self,
        name: &str,
        binaries: &Binaries,
        kernel: &str,
        mut run: impl FnMut(&Zebin) -> Result<Stats>,
    ) -> Result {
        let mut run = |zebin: &Zebin, compiler| -> Result<(u32, Stats)> {
            let kernel = zebin.kernel(kernel).ok_or("the binary lacks the kernel")?;
            let assembly = disassemble(self.target, &kernel.code)?.to_string();
            fs::write(self.folder.join(format!("{name}.{compiler}.asm")), assembly)?;
            Ok((kernel.env.simd_size, run(zebin)?))
        };
        let theirs = run(&binaries[1], "igc");
        let ours = run(&binaries[0], "genlift")?;
        match theirs {
            Ok(theirs) => {
                let (simd, stats) = ([ours.0, theirs.0], [ours.1, theirs.1]);
                self.rows.push(Row { name: name.into(), simd, stats });
            }
            // The emulator may lack an instruction that another release of IGC uses.
            Err(error) => println!("{name} is left out: from IGC, {error}"),
        }
        Ok(())
    }

    /// An error fails the suite, once the other kernels have been measured.
    pub fn attempt(&mut self, name: &str, work: impl FnOnce(&mut Self) -> Result) {
        if let Err(error) = work(self) {
            println!("{name} FAILS: {error}");
            self.failures += 1;
        }
    }
}

impl Suite {
    pub fn report(&self, summary: &mut Summary) -> Result {
        let wrapper = tools::wrapper("igc");
        let peer = igc::version(&wrapper)?;
        for target in targets()? {
            let target_name = target.facts().name;
            let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join(self.name.replace(' ', "-").to_lowercase());
            let folder = folder.join(target_name);
            fs::create_dir_all(&folder)?;
            println!();
            let mut contest =
                Contest { target, wrapper: wrapper.clone(), folder, rows: Vec::new(), failures: 0 };
            (self.run)(&mut contest)?;
            let Contest { mut rows, folder, failures, .. } = contest;
            rows.sort_by(|a, b| b.ratio(SLOTS).total_cmp(&a.ratio(SLOTS)));
            let against = format!("on {}, {target_name}, against {peer}", self.name);
            write_tables(&rows, &folder, &against)?;
            if failures > 0 {
                return Err(format!("{failures} kernels fail {against}").into());
            }
            if !rows.is_empty() {
                self.summarize(&rows, &against, summary);
            }
        }
        Ok(())
    }

    fn summarize(&self, rows: &[Row], against: &str, summary: &mut Summary) {
        for ((name, measure), goal) in MEASURES.into_iter().zip(self.means) {
            let [ours, theirs] =
                [0, 1].map(|side| rows.iter().map(|row| row.pair(measure)[side]).sum::<u64>());
            // Most kernels spill nothing, and have no ratio.
            let (kind, ratio) = if rows.iter().any(|row| row.pair(measure).contains(&0)) {
                let ratio = if ours == theirs { 1.0 } else { ours as f64 / theirs as f64 };
                (format!("{ours} to {theirs} in all"), ratio)
            } else {
                let logarithms: f64 = rows.iter().map(|row| row.ratio(measure).ln()).sum();
                (
                    format!("geometric mean of {}", rows.len()),
                    (logarithms / rows.len() as f64).exp(),
                )
            };
            summary.add(&format!("{name} {against}: {kind}"), Some(ratio), goal);
        }
        for ((name, measure), goal) in MEASURES.into_iter().zip(self.worst) {
            let worst = rows.iter().map(|row| row.ratio(measure)).reduce(f64::max);
            summary.add(&format!("{name} {against}: worst kernel"), worst, goal);
        }
    }
}

fn write_tables(rows: &[Row], folder: &Path, against: &str) -> Result {
    let titles = MEASURES.map(|(name, _)| name).join(" | ");
    let head = format!(
        "| genlift {against} | Ratio of slots | Of cycles | SIMD | {titles} |\n{}|\n",
        "|---".repeat(4 + MEASURES.len())
    );
    let lines: Vec<_> = rows.iter().map(Row::line).collect();
    println!("{head}{}", lines[..PRINTED.min(lines.len())].concat());
    fs::write(folder.join("kernels.md"), head + &lines.concat())?;

    let bars: Vec<_> = rows.iter().rev().map(|row| (&*row.name, row.ratio(SLOTS))).collect();
    let title = format!("Slots executed by each kernel {against} (lower is better)");
    fs::write(folder.join("slots.svg"), chart::ratios(&title, &bars))?;
    println!(
        "The table, its chart, and each kernel's SPIR-V, binaries and assembly are in {}",
        folder.display()
    );
    Ok(())
}
