//! The examples that are whole clients of the runtime. Vello's picture is compared with the same
//! shaders' on lavapipe.

#[path = "../../examples/network.rs"]
#[expect(dead_code, reason = "it is not run by its `main`")]
mod network;
#[path = "../../examples/vello/main.rs"]
#[expect(dead_code, reason = "it is not run by its `main`")]
mod vello;

use std::path::Path;

use ash::vk::DescriptorType;
use genlift::runtime::{ChannelOrder, ChannelType, Device, Format, ImageDesc, Shape};
use genlift::{Module, Specialization};
use vello::frame::{Frame, Groups, Resource, Stage};
use vello::scene;
use vello_shaders::BindType;

use crate::outside::Result;
use crate::vulkan::{self, Driver, Pass};

/// Names the client that a child process is to run on its GPU.
pub const CHILD: &str = "GENLIFT_CLIENT_CHILD";
/// Of a channel, in 255.
const ROUNDING: u8 = 1;
const WRONG_ONE_IN: usize = 1000;

fn on_lavapipe(frame: &Frame) -> Result<Vec<u8>> {
    let zeros = vec![0; 1 << 20];
    let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Unorm8 };
    let resources = frame.resources.iter().map(|resource| match resource {
        Resource::Words(words) => vulkan::Resource::Buffer(bytemuck::cast_slice(words)),
        Resource::Zeros(bytes) => vulkan::Resource::Buffer(&zeros[..*bytes as usize]),
        Resource::Picture([width, height], pixels) => {
            let desc = ImageDesc::new(Shape::D2, format, [*width, *height, 1]);
            vulkan::Resource::Image(desc, bytemuck::cast_slice(pixels), None)
        }
    });
    let translate = |stage: &Stage| -> Result<_> {
        let module = Module::from_wgsl(&stage.shader.wgsl.code, &stage.shader.name)?;
        Ok(module.to_spirv(&Specialization::new())?.ok_or("there is no SPIR-V")?)
    };
    let modules = frame.stages.iter().map(translate).collect::<Result<Vec<_>>>()?;
    let passes = frame.stages.iter().zip(&modules).map(|(stage, words)| {
        let types = stage.shader.bindings.iter().map(|ty| match ty {
            BindType::Buffer | BindType::BufReadOnly => DescriptorType::STORAGE_BUFFER,
            BindType::Uniform => DescriptorType::UNIFORM_BUFFER,
            BindType::Image => DescriptorType::STORAGE_IMAGE,
            BindType::ImageRead => DescriptorType::SAMPLED_IMAGE,
        });
        let groups = match stage.groups {
            Groups::Known(groups) => vulkan::Groups::Known(groups),
            Groups::In(id) => vulkan::Groups::In(id.0),
        };
        let bindings = types.zip(stage.bindings.iter().map(|id| id.0)).collect();
        Pass { spirv: bytemuck::cast_slice(words), groups, bindings }
    });
    let (resources, passes): (Vec<_>, Vec<_>) = (resources.collect(), passes.collect());
    vulkan::run_all(Driver::Lavapipe, &resources, &passes, frame.output.0)
}

fn frame() -> Frame {
    Frame::new(&scene::sunset(), scene::SIZE)
}

pub fn compare_picture(found: &[u8]) -> Result {
    let expected = on_lavapipe(&frame())?;
    let pairs = found.chunks(4).zip(expected.chunks(4));
    let right =
        pairs.filter(|(a, b)| a.iter().zip(*b).all(|(a, b)| a.abs_diff(*b) <= ROUNDING)).count();
    let (all, wrong) = (expected.len() / 4, expected.len() / 4 - right);
    let verdict = format!("{wrong} of {all} pixels differ");
    println!("{verdict}");
    if wrong * WRONG_ONE_IN <= all { Ok(()) } else { Err(verdict.into()) }
}

pub fn vello_on_emulator(target: genlift::Target) -> Result {
    let device = Device::builder().target(target).strict(true).emulator();
    compare_picture(&vello::render(&device, &frame())?)
}

/// Two blank pictures would agree too, so the reference is held to one that has been looked at.
pub fn documented_picture() -> Result {
    compare_picture(
        &image::open(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/vello.png"))?.into_rgba8(),
    )
}

/// Does a child's work, if this process is one. Vello's pixels go to the file `out`.
pub fn child() -> Option<Result> {
    let run = |client: String| {
        let device = Device::builder().gpu()?;
        match client.as_str() {
            "network" => network::check(&device),
            _ => Ok(std::fs::write("out", vello::render(&device, &frame())?)?),
        }
    };
    std::env::var(CHILD).ok().map(run)
}
