//! The rules that only silicon would enforce. For each, a kernel that keeps it under the strict
//! emulator, from genlift and from IGC; and the first release's binary, which must be caught
//! breaking it and must still run without the strict checks.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use genlift::Module;
use genlift_asm::message::{LegacyOp, Message, SampleOp};
use genlift_asm::{Op, Target, disassemble};
use genlift_emu::{
    AddressMode, Arg, ChannelOrder, ChannelType, Device, FilterMode, Format, Grid, ImageDesc,
    Options, Sampler, Shape, target_of,
};
use genlift_zebin::{Payload, Zebin};
use libtest_mimic::Trial;

use crate::compiler;
use crate::outside::Result;
use crate::outside::corpus::Source;
use crate::outside::tools::{self, Route};

const BUFFER_WORDS: usize = 1024;
const SIDE: u32 = 24;
const SUBNORMAL: u32 = 71_362;
const RGBA32F: Format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Float32 };
const BGRA8: Format = Format { order: ChannelOrder::Bgra, ty: ChannelType::Unorm8 };
const R32UI: Format = Format { order: ChannelOrder::R, ty: ChannelType::Uint32 };
const RG32UI: Format = Format { order: ChannelOrder::Rg, ..R32UI };

/// What a dispatch left.
struct Run {
    /// The last buffer or image.
    words: Vec<u32>,
    messages: Vec<Message>,
    group: [u32; 3],
}

#[derive(Clone, Copy)]
struct Case {
    file: &'static str,
    /// Where the first release's binary breaks the rule, and how that is reported.
    broken: &'static [(Target, &'static str)],
    /// The first must fit that binary.
    groups: &'static [[u32; 3]],
    format: Format,
    /// What buffers are filled with, or else the address of memory that is no argument.
    fill: Option<u32>,
    check: fn(&Run, Target) -> bool,
    igc: Peer,
}

/// How far IGC's code keeps a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Peer {
    Agrees,
    /// It passes the strict checks, but not `check`.
    Differs,
    /// The declaration is newer than Debian's IGC, so only one under a wrapper is held to it.
    AgreesIfCurrent,
}

const WRONG: &str = "the result is wrong";

const fn case(file: &'static str, broken: &'static [(Target, &'static str)]) -> Case {
    let (groups, check) = (&[[64, 1, 1]], |_: &Run, _| true);
    Case { file, broken, groups, format: RGBA32F, fill: Some(0), check, igc: Peer::Agrees }
}

fn first_are(run: &Run, value: u32) -> bool {
    run.words[..run.group.iter().product::<u32>() as usize].iter().all(|&word| word == value)
}

fn sums_follow_linear_ids(run: &Run, _: Target) -> bool {
    let [width, height, _] = run.group;
    let items = width * height;
    (0..items).all(|index| {
        let texel = (index / width * SIDE + index % width) as usize;
        run.words[2 * texel..][..2] == [items * (items - 1) / 2, index]
    })
}

fn slots_are_distinct(run: &Run, _: Target) -> bool {
    let [width, height, _] = run.group.map(|side| side as usize);
    let rows = run.words.chunks(SIDE as usize).take(height);
    rows.flat_map(|row| &row[..width]).collect::<HashSet<_>>().len() == width * height
}

fn acquires_past_l1(run: &Run, target: Target) -> bool {
    let sends = |is_it: fn(LegacyOp) -> bool| {
        run.messages.iter().any(|message| matches!(message, Message::Legacy(it) if is_it(it.op)))
    };
    target.facts().lsc
        || sends(|op| op == LegacyOp::FlushingFence)
            && sends(|op| matches!(op, LegacyOp::Atomic(_)))
}

fn fetches_border(run: &Run, _: Target) -> bool {
    let samples =
        |message: &Message| matches!(message, Message::Sample(it) if it.op != SampleOp::LdLz);
    !run.messages.iter().any(samples) && run.words[..4] == [0, 0, 0, 1]
}

fn cases() -> Vec<Case> {
    use Target::{Dg2, Tgl};
    const ONE: u32 = 1f32.to_bits();
    const CHANNELS: &str = "the header enables 4 channels";
    const INDIRECT: &str = "after an indirect source";
    const UNDECLARED: &str = "declares no indirect access";
    vec![
        case("short-response.comp", &[(Dg2, CHANNELS), (Tgl, CHANNELS)]),
        case("short-gather.comp", &[(Dg2, "all four texels")]),
        case("clamped-gradient.comp", &[(Tgl, "at most 11 registers")]),
        case("cube-direction.comp", &[(Dg2, "major axis")]),
        case("shuffle.cl", &[(Dg2, INDIRECT), (Tgl, INDIRECT)]),
        case("loop.cl", &[(Tgl, "three-source")]),
        case("both-ways.cl", &[(Dg2, "only as a surface")]),
        Case {
            fill: None,
            igc: Peer::AgreesIfCurrent,
            ..case("indirect.cl", &[(Dg2, UNDECLARED), (Tgl, UNDECLARED)])
        },
        Case {
            check: acquires_past_l1,
            ..case("acquire.comp", &[(Dg2, "L1 is flushed before"), (Tgl, WRONG)])
        },
        Case {
            groups: &[[16, 1, 1]],
            format: BGRA8,
            check: |run, _| first_are(run, ONE),
            ..case("image-barrier.cl", &[(Dg2, "must evict"), (Tgl, "no typed read")])
        },
        Case {
            format: BGRA8,
            check: |run, _| first_are(run, ONE),
            ..case("own-write.comp", &[(Tgl, "no typed read")])
        },
        Case {
            groups: &[[2, 1, 1]],
            fill: Some(SUBNORMAL),
            check: |run, _| first_are(run, 2 * SUBNORMAL),
            ..case("subnormal-sum.cl", &[(Dg2, WRONG)])
        },
        // IGC, too, takes the subgroup's id from local ids that may be in tiles.
        Case {
            groups: &[
                [8, 8, 1],
                [4, 4, 1],
                [12, 12, 1],
                [20, 4, 1],
                [24, 20, 1],
                [6, 4, 1],
                [7, 5, 1],
            ],
            format: RG32UI,
            check: sums_follow_linear_ids,
            igc: Peer::Differs,
            ..case("tiles.cl", &[])
        },
        Case {
            groups: &[[8, 8, 1], [12, 12, 1], [20, 4, 1]],
            format: R32UI,
            check: slots_are_distinct,
            igc: Peer::Differs,
            ..case("tile-slots.cl", &[(Tgl, WRONG)])
        },
        Case {
            groups: &[[48, 4, 1], [3, 4, 8]],
            fill: Some(1),
            check: |run, _| first_are(run, 0),
            igc: Peer::AgreesIfCurrent,
            ..case("walk.cl", &[(Dg2, WRONG)])
        },
        Case { format: R32UI, check: fetches_border, ..case("integer-border.cl", &[(Dg2, WRONG)]) },
    ]
}

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/kernels/hardware").join(file)
}

fn released(file: &str, target: Target) -> Result<Vec<u8>> {
    Ok(fs::read(path(&format!("released/{file}.{}.zebin", target.facts().name)))?)
}

impl Case {
    fn source(&self) -> Option<Source> {
        let (name, options) = (format!("hardware-{}", self.file), vec!["-cl-std=CL2.0".into()]);
        self.file.ends_with(".cl").then(|| Source { name, path: path(self.file), options })
    }

    fn module(&self) -> Result<Module> {
        let spirv = match self.source() {
            Some(source) => Route::Ocloc.spirv(&source)?,
            None => {
                tools::cached("glslc", (self.file, "spv"), fs::read(path(self.file))?, |work| {
                    let mut glslc = Command::new("glslc");
                    glslc.current_dir(work).args(["--target-env=vulkan1.2", "-o", "out"]);
                    tools::run(glslc.arg(path(self.file))).map(drop)
                })?
            }
        };
        Ok(Module::from_spirv(&fs::read(spirv)?)?)
    }

    fn run(&self, binary: &[u8], group: [u32; 3], options: Options) -> Result<Run> {
        let zebin = Zebin::parse(binary)?;
        let (kernel, mut device) = (&zebin.kernels[0], Device::new(options));
        let program = device.load(&zebin)?;
        let mut last = device.alloc(4 * BUFFER_WORDS)?;
        let contents = match self.fill {
            Some(word) => word.to_le_bytes().repeat(BUFFER_WORDS),
            None => last.address().to_le_bytes().to_vec(),
        };
        let mut args = Vec::new();
        for index in 0..kernel.arg_count() as u32 {
            let mut values = kernel.payload_of(index).map(|entry| &entry.value);
            args.push(match values.find(|value| !matches!(value, Payload::Property { .. })) {
                Some(Payload::Pointer { .. }) => {
                    last = device.upload(&contents)?;
                    Arg::Buffer(last)
                }
                Some(&Payload::Image { ty, .. }) => {
                    let shape = Shape::of(ty).ok_or("no such shape")?;
                    let desc = ImageDesc::new(shape, self.format, [SIDE, SIDE, 1]);
                    let image = device.create_image(desc)?;
                    last = image.buffer();
                    Arg::Image(image)
                }
                Some(Payload::Sampler { .. }) => {
                    Arg::Sampler(Sampler::new(FilterMode::Linear, AddressMode::Repeat, true))
                }
                _ => Arg::Bytes(vec![0; 8]),
            });
        }
        let group = kernel.env.required_work_group_size.unwrap_or(group);
        device.dispatch(&program, &kernel.name, Grid::new(group, group), &args)?;
        let target = target_of(zebin.product).ok_or("no such target")?;
        let message = |inst: &genlift_asm::Inst| match inst.op {
            Op::Send(send) => Message::decode(target, send, inst.exec_size),
            _ => None,
        };
        let words = device.bytes(last)?.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let messages =
            disassemble(target, &kernel.code)?.insts.iter().filter_map(message).collect();
        Ok(Run { words: words.collect(), messages, group })
    }

    fn keeps_rule(&self, binary: &[u8], target: Target) -> Result {
        for &group in self.groups {
            if !(self.check)(&self.run(binary, group, Options::new().strict(true))?, target) {
                return Err(format!("{WRONG} for groups of {group:?}").into());
            }
        }
        Ok(())
    }

    fn judge(&self, target: Target) -> Result {
        let module = self.module()?;
        for simd in [8, 16, 32] {
            let options = compiler::options(target)?.simd(simd).verify(true);
            self.keeps_rule(&genlift::Compiler::new(options).compile(&module)?, target)
                .map_err(|error| format!("in SIMD{simd}, {error}"))?;
        }
        let is_too_old =
            self.igc == Peer::AgreesIfCurrent && tools::wrapper("igc") == tools::NO_WRAPPER;
        if let Some(source) = self.source().filter(|_| !is_too_old) {
            let check = if self.igc == Peer::Differs { |_: &Run, _| true } else { self.check };
            Self { check, ..*self }
                .keeps_rule(&tools::igc(&source, target)?, target)
                .map_err(|error| format!("from IGC, {error}"))?;
        }
        let Some(&(_, report)) = self.broken.iter().find(|(own, _)| *own == target) else {
            return Ok(());
        };
        let binary = released(self.file, target)?;
        self.run(&binary, self.groups[0], Options::new())?;
        expect_error(self.keeps_rule(&binary, target), report)
    }
}

fn expect_error<T>(outcome: Result<T>, report: &str) -> Result {
    match outcome.map(drop).map_err(|error| error.to_string()) {
        Err(error) if error.contains(report) => Ok(()),
        other => Err(format!("expected `{report}`, not {other:?}").into()),
    }
}

fn largest_group() -> Result {
    const FILE: &str = "largest-group.wgsl";
    let module = Module::from_wgsl(&fs::read_to_string(path(FILE))?, FILE)?;
    expect_error(compiler::genlift(&module, Target::Tgl), "512")?;
    let (case, binary) = (case(FILE, &[]), released(FILE, Target::Tgl)?);
    case.keeps_rule(&compiler::genlift(&module, Target::Dg2)?, Target::Dg2)?;
    case.run(&binary, case.groups[0], Options::new())?;
    expect_error(case.keeps_rule(&binary, Target::Tgl), "1 to 512 work-items")
}

/// An older cl3 looks for a library that only a development package has.
fn opencl_loader() -> Result {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let metadata: serde_json::Value = serde_json::from_str(&tools::run(&mut cargo)?)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let mut needs = packages.filter_map(|package| package["dependencies"].as_array()).flatten();
    let is_required = needs.any(|need| need["name"] == "cl3" && need["req"] == "^0.13.1");
    if is_required { Ok(()) } else { Err("cl3 0.13.0 is admitted".into()) }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        Trial::test("hardware::largest-group", || Ok(largest_group()?)),
        Trial::test("hardware::opencl-loader", || Ok(opencl_loader()?)),
    ];
    for case in cases() {
        trials.extend(crate::outside::stack::Stack::old_targets().map(|target| {
            let name = format!("hardware::{}::{}", target.facts().name, case.file);
            Trial::test(name, move || Ok(case.judge(target)?))
        }));
    }
    trials
}
