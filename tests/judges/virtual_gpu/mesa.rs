//! Shaders as Mesa compiles them: the `textures` judge's, with its surfaces and samplers, and the
//! examples that trace rays, with its hierarchies and stacks.

use std::{env, fs};

use ash::vk;
use genlift_emu::{ChannelOrder, ChannelType, Format, ImageDesc, Shape};

use super::Machine;
use crate::outside::{Result, tools};
use crate::rays::examples::{Example, SIZE};
use crate::rays::world::World;
use crate::textures::{self, CASES};
use crate::vulkan::{self, Driver, Groups, Job, Pass, Resource, Stages};

/// Holds the index of the case that a child process is to run.
const CHILD: &str = "GENLIFT_MESA_CHILD";
/// Or that of the example.
const RAYS_CHILD: &str = "GENLIFT_MESA_RAYS_CHILD";

/// What a child process leaves.
fn output(machine: Machine, variable: &str, index: usize) -> Result<Vec<u8>> {
    let work = tempfile::tempdir()?;
    let mut command = machine.command(env::current_exe()?, &[], work.path())?;
    command.env("GENLIFT_CORPORA", crate::outside::corpus::root());
    tools::run(command.env(variable, index.to_string()).env("MESA_SHADER_CACHE_DISABLE", "true"))?;
    Ok(fs::read(work.path().join("out"))?)
}

pub fn trace(machine: Machine, example: Example) -> Result {
    example.spirv()?;
    // The kernels with which Mesa 22.3 builds hierarchies lack Wa_16012061344.
    let machine = Machine { is_strict: false, ..machine };
    example.compare(&output(machine, RAYS_CHILD, example as usize)?)
}

fn render(example: Example) -> Result {
    use vk::{DescriptorType as Type, ShaderStageFlags as Kind};
    let (mut world, [width, height]) = (World::read(&example.folder())?, SIZE);
    // Mesa 22.3 gives all groups that share an intersection shader the any-hit shader of the first.
    // The balls that have none are opaque, and so never run it.
    world
        .groups
        .iter_mut()
        .filter(|it| it.shaders[2].is_some())
        .for_each(|it| it.shaders[1] = Some(0));
    let spirv = example.spirv()?.iter().map(fs::read).collect::<std::io::Result<Vec<_>>>()?;
    let (kinds, primitives) = match example {
        Example::Mirrors => (
            [Kind::MISS_KHR, Kind::MISS_KHR, Kind::CLOSEST_HIT_KHR, Kind::CALLABLE_KHR],
            bytemuck::cast_slice(&world.triangles),
        ),
        _ => (
            [Kind::MISS_KHR, Kind::CLOSEST_HIT_KHR, Kind::ANY_HIT_KHR, Kind::INTERSECTION_KHR],
            bytemuck::cast_slice(&world.boxes),
        ),
    };
    let stages = Stages {
        shaders: kinds.into_iter().zip(spirv[1..].to_vec()).collect(),
        groups: &world.groups,
    };
    let groups = match example {
        Example::GardenByQueries => Groups::Known([width / 8, height / 2, 1]),
        _ => Groups::Rays(SIZE, &stages),
    };
    let format = Format { order: ChannelOrder::Rgba, ty: ChannelType::Unorm8 };
    let (image, black) = (
        ImageDesc::new(Shape::D2, format, [width, height, 1]),
        vec![0; (4 * width * height) as usize],
    );
    let resources = [
        Resource::Structure(&world),
        Resource::Buffer(primitives),
        Resource::Image(image, &black, None),
    ];
    let types = [Type::ACCELERATION_STRUCTURE_KHR, Type::STORAGE_BUFFER, Type::STORAGE_IMAGE];
    let pass = Pass { spirv: &spirv[0], groups, bindings: types.into_iter().zip(0..).collect() };
    Ok(fs::write("out", vulkan::run_all(Driver::Intel, &resources, &[pass], 2)?)?)
}

pub fn sample(machine: Machine, index: usize) -> Result {
    let all = output(machine, CHILD, index)?;
    let mut rest = &all[..];
    textures::compare(CASES[index], |job| {
        Ok(rest.split_off(..job.result_bytes).ok_or("results are missing")?.to_vec())
    })
}

/// Does a child's work, if this process is one.
pub fn child() -> Option<Result> {
    let index = |variable| env::var(variable).ok()?.parse::<usize>().ok();
    if let Some(example) = index(RAYS_CHILD) {
        return Some(render(Example::ALL[example]));
    }
    let (case, mut all) = (*CASES.get(index(CHILD)?)?, Vec::new());
    let run = |job: &Job<'_>, _: &[u8]| vulkan::run(Driver::Intel, job).map(|it| all.extend(it));
    Some(textures::each_job(case, run).and_then(|()| Ok(fs::write("out", all)?)))
}
