//! Ray-tracing pipelines, from GLSL to their results.

mod calls;
mod messages;
mod picture;
mod probes;
mod reference;
mod scenes;

use std::fs;
use std::path::{Path, PathBuf};

use genlift::runtime::rays::{self, AccelerationStructure, Instance, Launch};
use genlift::runtime::{Arg, Device};
use genlift::{Compiler, Module, Options, ParameterKind};
use libtest_mimic::Trial;

use crate::outside::{self, Result};
use crate::trial;

const PROLOGUE: &str = "#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_GOOGLE_include_directive : require
";

/// One way from GLSL to a run.
#[derive(Clone, Copy)]
struct Build {
    name: &'static str,
    glslc_level: &'static str,
    options: fn(Options) -> Options,
    fused_eus: bool,
}

impl Build {
    const ALL: [Self; 4] = [
        Self { name: "default", glslc_level: "-O0", options: |all| all, fused_eus: false },
        Self { name: "simd8", glslc_level: "-O", options: |all| all.simd(8), fused_eus: true },
        Self {
            name: "spilling",
            glslc_level: "-O",
            options: |all| all.simd(16).register_limit(12),
            fused_eus: true,
        },
        Self {
            name: "unoptimised",
            glslc_level: "-O0",
            options: |all| all.optimize(false),
            fused_eus: true,
        },
    ];

    fn compile(self, stages: &[PathBuf]) -> Result<Vec<u8>> {
        let stages = stages.iter().map(|path| Ok(Module::from_spirv(&fs::read(path)?)?));
        let module = Module::ray_pipeline(&stages.collect::<Result<Vec<_>>>()?)?;
        Ok(Compiler::new((self.options)(Options::new().verify(true))).compile(&module)?)
    }
}

struct Pipeline(Device, rays::Pipeline);

impl Pipeline {
    /// Each stage is a file's name and its GLSL.
    fn new(stages: &[(&str, String)], build: Build) -> Result<Self> {
        let includes = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/rays/shaders");
        let spirv = stages.iter().map(|(name, source)| {
            outside::rays::glslc(name, &format!("{PROLOGUE}{source}"), &includes, build.glslc_level)
        });
        let zebin = build.compile(&spirv.collect::<Result<Vec<_>>>()?)?;
        messages::check(&zebin)?;
        let device = Device::builder().strict(true).fused_eus(build.fused_eus).emulator();
        let pipeline = rays::Pipeline::load(&device, &zebin)?;
        Ok(Self(device, pipeline))
    }

    /// Binds what the shaders have kept of a scene, buffers and push constants. Gives the last buffer.
    fn run(
        &self,
        launch: &Launch,
        instances: &[Instance],
        buffers: &[&[u32]],
        constants: &[u32],
    ) -> Result<Vec<u32>> {
        let Self(device, pipeline) = self;
        let scene = AccelerationStructure::new(device, instances)?;
        let buffers =
            buffers.iter().map(|dwords| Ok(device.buffer(dwords)?)).collect::<Result<Vec<_>>>()?;
        let mut unbound = buffers.iter();
        let args = pipeline.info().parameters.iter().map(|parameter| match parameter.kind {
            ParameterKind::Buffer => unbound.next().map_or(Arg::null(), |buffer| buffer.arg()),
            ParameterKind::AccelerationStructure => scene.arg(),
            _ => Arg::bytes(
                &constants.iter().flat_map(|dword| dword.to_le_bytes()).collect::<Vec<_>>(),
            ),
        });
        pipeline.trace(launch, &args.collect::<Vec<_>>())?;
        Ok(buffers.last().ok_or("there is no buffer")?.read()?)
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("rays", "picture", 1, |_| picture::check()),
        trial("rays", "scenes", 1, |_| scenes::check()),
        trial("rays", "refusals", 1, |_| calls::refusals()),
    ];
    for build in Build::ALL {
        let judge = format!("rays::{}", build.name);
        trials.push(trial(&judge, "probes", 1, move |_| probes::check(build)));
        trials.push(trial(&judge, "example", 1, move |_| {
            messages::check(&build.compile(&outside::rays::example()?)?)
        }));
        trials.extend(
            calls::CASES.iter().map(|case| trial(&judge, case.name, 1, move |_| case.check(build))),
        );
    }
    trials
}
