//! Launches of dpnp's kernels, with numpy's results.

use std::fs;
use std::process::Command;

use genlift_emu::{Arg, Device, Grid, Options, Stats};
use genlift_zebin::Zebin;
use serde::Deserialize;

use super::sycl::Image;
use super::{Result, corpus, tools};

const CASES: &str = include_str!("dpnp.py");

#[derive(Deserialize)]
pub struct Case {
    /// The start of its class, without namespaces.
    pub kernel: String,
    /// The global size and the group's.
    grid: [u32; 2],
    arguments: Vec<Argument>,
    buffers: Vec<Buffer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Argument {
    Buffer(usize),
    Local(u32),
    Value(Vec<Member>),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Member {
    Address(usize),
    Bytes(String),
}

#[derive(Deserialize)]
struct Buffer {
    before: String,
    after: String,
    /// 0 for integers.
    float_bytes: usize,
    ulps: u64,
}

pub fn cases() -> Result<Vec<Case>> {
    let install = "python3 -m pip install -q --only-binary :all: --target files 'numpy>=2,<3'";
    let numpy = corpus::unpack("numpy", install, &[])?;
    let cases = tools::cached("dpnp", ("cases", "json"), CASES, |work| {
        let json =
            tools::run(Command::new("python3").env("PYTHONPATH", numpy).args(["-c", CASES]))?;
        Ok(fs::write(work.join("out"), json)?)
    })?;
    Ok(serde_json::from_slice(&fs::read(cases)?)?)
}

/// Without namespaces, casts and spaces.
fn plain_name(class: &str) -> String {
    let class = class.replace("(unsigned char)", "").replace(' ', "");
    let names = class.split_inclusive(['<', '>', ',']);
    names.filter_map(|name| name.rsplit("::").next()).collect()
}

impl Case {
    /// That of its template.
    pub fn name(&self) -> &str {
        let class = self.kernel.trim_start_matches("__pf_kernel_wrapper<");
        class.split('<').next().unwrap_or(class)
    }

    pub fn image<'a>(&self, images: &'a [Image]) -> Result<&'a Image> {
        let mut alike = images.iter().filter(|it| it.class.contains(self.name()));
        let image = alike.find(|it| plain_name(&it.class).starts_with(&self.kernel));
        Ok(image.ok_or("dpnp has no such kernel")?)
    }

    /// Fails unless the kernel leaves what numpy says.
    pub fn run(&self, zebin: &Zebin, options: Options) -> Result<Stats> {
        let mut device = Device::new(options);
        let program = device.load(zebin)?;
        let upload = |buffer: &Buffer| Ok(device.upload(&hex::decode(&buffer.before)?)?);
        let buffers = self.buffers.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let member = |member: &Member| match member {
            Member::Address(index) => Ok(buffers[*index].address().to_le_bytes().to_vec()),
            Member::Bytes(text) => hex::decode(text),
        };
        let argument = |argument: &Argument| {
            Ok(match argument {
                Argument::Buffer(index) => Arg::Buffer(buffers[*index]),
                Argument::Local(size) => Arg::Local(*size),
                Argument::Value(members) => {
                    Arg::Bytes(members.iter().map(member).collect::<Result<Vec<_>, _>>()?.concat())
                }
            })
        };
        let arguments = self.arguments.iter().map(argument).collect::<Result<Vec<_>>>()?;
        let [global, local] = self.grid.map(|size| [size, 1, 1]);
        let report = device.dispatch(
            &program,
            &zebin.kernels[0].name,
            Grid::new(global, local),
            &arguments,
        )?;
        for (index, (expected, &buffer)) in self.buffers.iter().zip(&buffers).enumerate() {
            compare(expected, device.bytes(buffer)?)
                .map_err(|it| format!("buffer {index}: {it}"))?;
        }
        Ok(report.stats)
    }
}

fn compare(buffer: &Buffer, got: &[u8]) -> Result {
    let size = buffer.float_bytes.max(1);
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |high, &low| high << 8 | u64::from(low));
    let is_nan = |bits: u64| match buffer.float_bytes {
        2 => half::f16::from_bits(bits as u16).is_nan(),
        4 => f32::from_bits(bits as u32).is_nan(),
        8 => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    let expected = hex::decode(&buffer.after)?;
    let pairs = got.chunks(size).map(number).zip(expected.chunks(size).map(number));
    let mut wrong = pairs.enumerate().filter(|&(_, (got, expected))| {
        is_nan(got) != is_nan(expected) || !is_nan(got) && got.abs_diff(expected) > buffer.ulps
    });
    let Some((at, (got, expected))) = wrong.next() else { return Ok(()) };
    Err(format!("{} differ; at {at} is {got:#x}, not {expected:#x}", 1 + wrong.count()).into())
}
