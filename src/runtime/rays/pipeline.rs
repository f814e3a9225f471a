//! A compiled pipeline on a device.

use genlift_zebin::Zebin;

use super::{Error, HANDLER, Launch, emulator};
use crate::KernelInfo;
use crate::runtime::emulator::Loaded;
use crate::runtime::{Arg, Device, Report, signature};

/// The stages and continuations of one zebin, which [`Module::ray_pipeline`] leads to.
///
/// [`Module::ray_pipeline`]: crate::Module::ray_pipeline
pub struct Pipeline {
    device: Device,
    kernels: Vec<KernelInfo>,
    /// The first ray-generation shader's place among them.
    generation: usize,
    loaded: Loaded,
}

impl Pipeline {
    /// Loads a zebin into the emulator.
    pub fn load(device: &Device, zebin: &[u8]) -> Result<Self, Error> {
        let zebin = Zebin::parse(zebin).map_err(crate::Error::from)?;
        let kernels = KernelInfo::all(&zebin)?;
        let is_generation = |kernel: &KernelInfo| kernel.name == "rgen0";
        let refusal =
            || Error::Unsupported("this is not a pipeline with a ray-generation shader".into());
        let generation = kernels
            .iter()
            .position(is_generation)
            .filter(|_| zebin.kernel(HANDLER).is_some())
            .ok_or_else(refusal)?;
        let code = kernels[generation].target;
        if code != device.target() {
            return Err(Error::WrongTarget { code, device: device.target() });
        }
        Ok(Self {
            device: device.clone(),
            kernels,
            generation,
            loaded: emulator(device)?.loaded(&zebin)?,
        })
    }

    /// The first ray-generation shader. Every stage has the same parameters: the resources of all
    /// of them by set and binding, then the push constants.
    pub fn info(&self) -> &KernelInfo {
        &self.kernels[self.generation]
    }

    /// Runs a launch with one argument for each parameter, and waits for its last ray.
    pub fn trace(&self, launch: &Launch, args: &[Arg<'_>]) -> Result<Report, Error> {
        self.trace_with(launch, args, |_| {})
    }

    /// The same, telling `progress` how many rays have been generated. It must not use the device,
    /// which is busy.
    pub fn trace_with(
        &self,
        launch: &Launch,
        args: &[Arg<'_>],
        mut progress: impl FnMut(u64),
    ) -> Result<Report, Error> {
        let args = signature::bind(args, self.info(), &self.device)?;
        let names = self.kernels.iter().map(|kernel| kernel.name.as_str());
        let kernels: Vec<_> = names.zip(self.loaded.program()?.shader_records()).collect();
        let is_wide = self.device.target().capabilities().wide_rays;
        let (rays, _regions) = launch.place((emulator(&self.device)?, is_wide), &kernels)?;
        self.device.queue().in_turn(|| {
            self.loaded.run(&args, |machine, program, args| {
                machine.trace_rays(program, rays, args, &mut progress)
            })
        })
    }
}

impl std::fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pipeline")
            .field("device", &self.device)
            .field("kernels", &self.kernels)
            .finish_non_exhaustive()
    }
}
