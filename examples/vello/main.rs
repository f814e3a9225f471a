//! Runs the whole pipeline of Vello, a 2D renderer, from its own shaders and encoder.
//!
//! `cargo run --release --example vello -- out.png`

pub(crate) mod frame;
pub(crate) mod scene;

use std::error::Error;

use frame::{Frame, Groups, Resource};
use genlift::runtime::{
    self, Arg, ChannelOrder, ChannelType, Device, Format, Grid, ImageDesc, Shape,
};
use genlift::{Module, Options};

enum Memory {
    Buffer(runtime::Buffer<u32>),
    Image(runtime::Image),
}

impl Memory {
    fn new(device: &Device, resource: &Resource) -> Result<Self, runtime::Error> {
        let describe = |[width, height]: [u32; 2]| {
            let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Unorm8 };
            ImageDesc::new(Shape::D2, format, [width, height, 1])
        };
        Ok(match resource {
            Resource::Words(words) => Self::Buffer(device.buffer(words)?),
            Resource::Zeros(bytes) => Self::Buffer(device.zeroed_buffer(*bytes as usize / 4)?),
            Resource::Picture(size, pixels) => Self::Image(device.image(describe(*size), pixels)?),
        })
    }

    fn arg(&self) -> Arg<'_> {
        match self {
            Self::Buffer(buffer) => buffer.arg(),
            Self::Image(image) => image.arg(),
        }
    }
}

/// The picture's pixels, as RGBA.
pub(crate) fn render(
    device: &Device,
    frame: &Frame,
) -> Result<Vec<u8>, Box<dyn Error + Send + Sync>> {
    let mut programs = Vec::new();
    for stage in &frame.stages {
        let module = Module::from_wgsl(&stage.shader.wgsl.code, &stage.shader.name)?;
        programs.push_mut(device.program(&module, Options::new())).compile_ahead();
    }
    let memory = frame.resources.iter().map(|it| Memory::new(device, it));
    let memory = memory.collect::<Result<Vec<_>, _>>()?;

    let mut commands = device.commands();
    for (stage, program) in frame.stages.iter().zip(&programs) {
        let args: Vec<_> = (0..)
            .zip(&stage.bindings)
            .map(|(binding, id)| memory[id.0].arg().at(0, binding))
            .collect();
        let kernel = program.kernel("main")?;
        match stage.groups {
            Groups::Known(groups) => commands.dispatch(&kernel, &Grid::groups(groups), &args)?,
            Groups::In(id) => match &memory[id.0] {
                Memory::Buffer(counts) => commands.dispatch_indirect(&kernel, counts, &args)?,
                Memory::Image(_) => return Err("an image holds no counts".into()),
            },
        };
    }
    let elapsed = commands.timed().submit().wait()?.elapsed().unwrap_or_default();
    println!("{device} ran {} stages in {elapsed:.2?}", frame.stages.len());

    match [frame.allocators, frame.output].map(|id| &memory[id.0]) {
        [Memory::Buffer(allocators), Memory::Image(output)]
            if allocators.view(..1)?.read()? == [0] =>
        {
            Ok(output.read()?)
        }
        _ => Err("the scene has outgrown its buffers".into()),
    }
}

fn main() -> Result<(), Box<dyn Error + Send + Sync>> {
    let path = std::env::args_os().nth(1).unwrap_or("vello.png".into());
    let pixels = render(&Device::auto(), &Frame::new(&scene::sunset(), scene::SIZE))?;
    Ok(image::save_buffer(path, &pixels, scene::SIZE[0], scene::SIZE[1], image::ColorType::Rgba8)?)
}
