//! The modules of one ray-tracing pipeline.

use std::sync::Arc;

use genlift_dialect::{Data, Program, Stage};
use genlift_legalize::AddressSpaces;

use super::Spirv;
use super::problem::{Result, fail};
use super::resources::bind_resources;
use crate::Specialization;

/// Modules with the same parameters, whose entry points are named by stage and number.
pub(crate) struct Stages(pub Vec<Spirv>);

impl Stages {
    pub fn parse(
        modules: impl Iterator<Item = Arc<[u32]>>,
        specialization: &Specialization,
    ) -> Result<Self> {
        let mut modules: Vec<Spirv> = modules
            .map(|words| Spirv::parse_unbound(words, specialization))
            .collect::<Result<_>>()?;
        bind_resources(&mut modules)?;
        // They share one section of constants, in which each module's tables follow the last's.
        let mut constants = Vec::new();
        for module in &mut modules {
            if module.data != Data::default() {
                fail!("program-scope data in a ray-tracing stage is not supported");
            }
            module.data.constant = constants;
            module.place_tables()?;
            constants = module.data.constant.clone();
        }
        let mut counts = [0; Stage::ALL.len()];
        for entry in modules.iter_mut().flat_map(|module| &mut module.entries) {
            let stage = entry.stage()?;
            if stage == Stage::Compute {
                fail!(
                    "`{}` is a compute kernel, but only the stages of a ray-tracing pipeline are compiled together",
                    entry.name
                );
            }
            entry.name = format!("{stage}{}", counts[stage as usize]);
            counts[stage as usize] += 1;
        }
        Ok(Self(modules))
    }

    pub fn lower(&self, only: Option<&str>, resources: AddressSpaces) -> Result<Program> {
        let mut pipeline = Program::default();
        for module in &self.0 {
            let stage = module.lower(only, resources)?;
            pipeline.data = stage.data;
            pipeline.kernels.extend(stage.kernels);
        }
        Ok(pipeline)
    }
}
