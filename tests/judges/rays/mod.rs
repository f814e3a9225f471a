//! Ray-tracing pipelines, from GLSL to their results.

mod calls;
mod candidates;
pub mod examples;
mod garden;
mod messages;
mod mirrors;
mod probes;
pub mod reference;
mod scenes;
pub mod world;

use std::fs;
use std::path::{Path, PathBuf};

use genlift::runtime::rays::{self, AccelerationStructure, Instance, Launch};
use genlift::runtime::{Arg, Device};
use genlift::{Compiler, Module, Options, ParameterKind, Target};
use libtest_mimic::Trial;

use crate::outside::{self, Result};
use crate::trial;
use examples::Example;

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
    target: Target,
}

impl Build {
    const DEFAULT: Self = Self {
        name: "default",
        glslc_level: "-O0",
        options: |all| all,
        fused_eus: false,
        target: Target::Dg2,
    };
    const HARSH: Self = Self { glslc_level: "-O", fused_eus: true, ..Self::DEFAULT };
    const ALL: [Self; 7] = [
        Self::DEFAULT,
        Self { name: "simd8", options: |all| all.simd(8), ..Self::HARSH },
        Self { name: "spilling", options: |all| all.simd(16).register_limit(12), ..Self::HARSH },
        Self {
            name: "unoptimised",
            glslc_level: "-O0",
            options: |all| all.optimize(false),
            ..Self::HARSH
        },
        Self { name: "mtl", target: Target::Mtl, ..Self::HARSH },
        Self { name: "bmg", target: Target::Bmg, ..Self::DEFAULT },
        Self { name: "ptl", target: Target::Ptl, ..Self::DEFAULT },
    ];

    fn spirv(self, name: &str, source: &str) -> Result<PathBuf> {
        let includes = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/judges/rays/shaders");
        outside::rays::glslc(name, &format!("{PROLOGUE}{source}"), &includes, self.glslc_level)
    }

    fn compiler(self) -> Compiler {
        Compiler::new((self.options)(Options::new().target(self.target).verify(true)))
    }

    fn device(self) -> Device {
        Device::builder().target(self.target).strict(true).fused_eus(self.fused_eus).emulator()
    }

    fn compile(self, stages: &[PathBuf]) -> Result<Vec<u8>> {
        let stages = stages.iter().map(|path| Ok(Module::from_spirv(&fs::read(path)?)?));
        let module = Module::ray_pipeline(&stages.collect::<Result<Vec<_>>>()?)?;
        Ok(self.compiler().compile(&module)?)
    }
}

struct Pipeline(Device, rays::Pipeline);

impl Pipeline {
    /// Each stage is a file's name and its GLSL.
    fn new(stages: &[(&str, String)], build: Build) -> Result<Self> {
        let spirv = stages.iter().map(|(name, source)| build.spirv(name, source));
        let zebin = build.compile(&spirv.collect::<Result<Vec<_>>>()?)?;
        messages::check(&zebin)?;
        let device = build.device();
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

pub fn targets() -> impl Iterator<Item = Target> {
    Target::ALL.iter().copied().filter(|target| target.capabilities().ray_tracing)
}

/// One target of each layout and register size is always in the sample.
pub fn rarity(target: Target) -> u64 {
    if matches!(target, Target::Dg2 | Target::Bmg | Target::Ptl) { 1 } else { 4 }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("rays", "scenes", 1, |_| scenes::check()),
        trial("rays", "refusals", 1, |_| calls::refusals()),
    ];
    for target in targets() {
        for example in Example::ALL {
            let name = format!("{target}::picture::{example:?}");
            trials.push(trial("rays", &name, rarity(target), move |_| example.check(target)));
        }
    }
    for build in Build::ALL {
        let judge = format!("rays::{}", build.name);
        trials.push(trial(&judge, "probes", 1, move |_| probes::check(build)));
        trials.push(trial(&judge, "example", 1, move |_| {
            messages::check(&build.compile(&outside::rays::example()?)?)
        }));
        trials.push(trial(&judge, "decisions", 1, move |_| candidates::decisions(build)));
        trials.push(trial(&judge, "query::wgsl", 1, move |_| candidates::wgsl(build)));
        trials
            .push(trial(&judge, "query::call", 1, move |_| candidates::query_across_a_call(build)));
        trials.push(trial(&judge, "query::report", 1, move |_| {
            candidates::query_across_a_report(build)
        }));
        trials.extend(candidates::QUERIES.map(|case| {
            trial(&judge, &format!("query::{}", case.0), 1, move |_| candidates::query(case, build))
        }));
        trials.extend(
            calls::CASES.iter().map(|case| trial(&judge, case.name, 1, move |_| case.check(build))),
        );
    }
    trials
}
