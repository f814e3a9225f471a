//! piglit's generated GLSL compute tests. Each sets uniforms, dispatches, and probes one texel of
//! the image in which the shader paints its verdict.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use genlift::Module;
use genlift_asm::Target;
use genlift_emu::{
    Arg, ChannelOrder, ChannelType, Device, Format, Grid, ImageDesc, Options, Shape,
};
use genlift_zebin::Zebin;

use crate::outside::{Result, corpus, tools};
use crate::{compiler, verdicts};

/// Room for any test's uniforms.
const UNIFORM_BYTES: usize = 1024;
/// In a uniform block, each column of a matrix starts at a multiple of this.
const COLUMN_STRIDE: usize = 16;
/// piglit's own tolerance for an 8-bit channel.
const TOLERANCE: f32 = 3.0 / 256.0;

pub fn files() -> Result<Vec<PathBuf>> {
    corpus::files(&corpus::piglit_glsl()?, &["shader_test"])
}

pub fn check(judge: &str, target: Target, path: &Path) -> Result {
    let text = fs::read_to_string(path)?;
    let (head, script) = text.split_once("[test]").ok_or("there is no [test] section")?;
    let (_, shader) = head.split_once("[compute shader]").ok_or("there is no compute shader")?;
    let name = corpus::stem(path);
    let outcome = (|| {
        let built = glslang(&name, shader)?;
        let zebin = Zebin::parse(&compiler::genlift(
            &Module::from_spirv(&fs::read(built.join("comp.spv"))?)?,
            target,
        )?)?;
        run(&zebin, &fs::read_to_string(built.join("reflection"))?, script)
    })();
    verdicts::record(judge, &name, vec![("probes".into(), outcome)])
}

/// A folder with the shader's SPIR-V and its reflection. The uniforms end up in one block.
fn glslang(name: &str, shader: &str) -> Result<PathBuf> {
    tools::cached("glslang", (name, "d"), shader, |work| {
        let out = work.join("out");
        fs::create_dir(&out)?;
        fs::write(work.join("in.comp"), format!("#version 450\n{shader}"))?;
        let flags = ["-V", "-R", "--amb", "--aml", "-q", "../in.comp"];
        let reflection =
            tools::run(Command::new("glslangValidator").current_dir(&out).args(flags))?;
        Ok(fs::write(out.join("reflection"), reflection)?)
    })
}

fn run(zebin: &Zebin, reflection: &str, script: &str) -> Result {
    let kernel = &zebin.kernels[0];
    let size = kernel.env.required_work_group_size.ok_or("the group size is open")?;
    let mut device = Device::new(
        Options::new().strict(true).check_stored_values(true).fused_eus(true).perturb_math(1),
    );
    let program = device.load(zebin)?;
    let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Unorm8 };
    let image = device.create_image(ImageDesc::new(Shape::D2, format, size))?;
    let uniforms = device.alloc(UNIFORM_BYTES)?;
    let args = [Arg::Image(image), Arg::Buffer(uniforms)];
    let mut probes = 0;
    for line in script.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["uniform", _, "tex", _] | ["clear" | "texture" | "image" | "fb", ..] | [] => {}
            ["uniform", ty, name, ref values @ ..] => {
                let prefix = format!("{name}: offset ");
                let offset = reflection
                    .lines()
                    .find_map(|line| line.strip_prefix(&prefix)?.split(',').next());
                let offset: usize =
                    offset.ok_or(format!("no uniform is called {name}"))?.parse()?;
                set_uniform(&mut device.bytes_mut(uniforms)?[offset..], ty, values)?;
            }
            ["compute", "1", "1", "1"] => {
                device.bytes_mut(image.buffer())?.fill(0);
                device.dispatch(
                    &program,
                    &kernel.name,
                    Grid::new(size, size),
                    &args[..kernel.arg_count()],
                )?;
            }
            ["probe", "rgb", x, "0", red, green, blue, _] => {
                let texel = &device.bytes(image.buffer())?[4 * x.parse::<usize>()?..][..3];
                for (&actual, expected) in texel.iter().zip([red, green, blue]) {
                    if (f32::from(actual) / 255.0 - expected.parse::<f32>()?).abs() > TOLERANCE {
                        return Err(format!("`{line}` finds {texel:?}").into());
                    }
                }
                probes += 1;
            }
            _ => return Err(format!("cannot run `{line}`").into()),
        }
    }
    if probes == 0 { Err("there is no probe".into()) } else { Ok(()) }
}

fn set_uniform(memory: &mut [u8], ty: &str, values: &[&str]) -> Result {
    let rows = if ty.starts_with("mat") { ty[ty.len() - 1..].parse()? } else { values.len() };
    for (index, value) in values.iter().enumerate() {
        let bytes = match ty.as_bytes()[0] {
            b'i' | b'u' => value.parse::<i128>()?.to_le_bytes()
                [..if ty.contains("64") { 8 } else { 4 }]
                .to_vec(),
            _ => value.parse::<f32>()?.to_le_bytes().to_vec(),
        };
        memory[index / rows * COLUMN_STRIDE + index % rows * bytes.len()..][..bytes.len()]
            .copy_from_slice(&bytes);
    }
    Ok(())
}
