//! Finding GPUs, and telling which family each is of.

use std::sync::Arc;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::CL_DEVICE_TYPE_GPU;
use opencl3::error_codes::{
    CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::platform::get_platforms;

use super::{Session, failed_to};
use crate::Target;
use crate::runtime::{Device, Error};

const INTEL: u32 = 0x8086;
/// Version 12.7 of the architecture.
const XE_HPG: u32 = 12 << 8 | 7;

/// An Intel GPU that the OpenCL driver reports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// What the driver calls it.
    pub name: String,
    /// Its PCI device id.
    pub id: u32,
    /// The driver's version.
    pub driver: String,
    handle: opencl3::device::Device,
}

impl Gpu {
    /// Every Intel GPU, supported or not. With no OpenCL or no driver there are none.
    pub fn all() -> Result<Vec<Self>, Error> {
        Self::enumerate().map_err(failed_to("list its devices"))
    }

    fn enumerate() -> Result<Vec<Self>, ClError> {
        let mut gpus = Vec::new();
        for platform in or_none(get_platforms())? {
            // Others' drivers may offer Intel's GPUs too, but do not load a zebin.
            if !platform.vendor().is_ok_and(|vendor| vendor.starts_with("Intel")) {
                continue;
            }
            for device in or_none(platform.get_devices(CL_DEVICE_TYPE_GPU))? {
                let handle = opencl3::device::Device::new(device);
                if handle.vendor_id()? == INTEL {
                    // Drivers from before the query are for older GPUs.
                    let id = handle.device_id_intel().unwrap_or(0);
                    let (name, driver) = (handle.name()?, handle.driver_version()?);
                    gpus.push(Self { name, id, driver, handle });
                }
            }
        }
        Ok(gpus)
    }

    /// The first of the family, or of any that is supported.
    pub(in crate::runtime) fn find(target: Option<Target>) -> Result<Self, Error> {
        let gpus = Self::all()?;
        let suits = |gpu: &&Self| gpu.target().is_ok_and(|own| target.is_none_or(|t| t == own));
        match (gpus.iter().find(suits), gpus.first()) {
            (Some(gpu), _) => Ok(gpu.clone()),
            (None, Some(other)) => {
                let device = other.target()?;
                Err(Error::WrongTarget { code: target.unwrap_or(device), device })
            }
            (None, None) => Err(Error::NoGpu("OpenCL reports no Intel GPU".into())),
        }
    }

    /// The family that its device id belongs to.
    pub fn target(&self) -> Result<Target, Error> {
        let unsupported = || Error::UnsupportedGpu { name: self.name.clone(), id: self.id };
        // With no hardware behind it, the driver gives DG2 no id, and only its version names it.
        let version = self.handle.device_ip_version_intel().map(|version| version >> 8);
        let is_simulated_dg2 = self.id == 0 && version.is_ok_and(|own| own == XE_HPG);
        family(self.id).or(is_simulated_dg2.then_some(Target::Dg2)).ok_or_else(unsupported)
    }

    /// Opens it.
    pub fn open(&self) -> Result<Device, Error> {
        let target = self.target()?;
        let open = || {
            let context = Context::from_device(&self.handle)?;
            let queue = CommandQueue::create_default(&context, 0)?;
            Ok(Session { queue, context, max_buffer_bytes: self.handle.max_mem_alloc_size()? })
        };
        let session = Arc::new(open().map_err(failed_to("open the GPU"))?);
        Ok(Device::of_gpu(Box::new(session), target, self.name.clone()))
    }
}

fn or_none<T>(found: Result<Vec<T>, ClError>) -> Result<Vec<T>, ClError> {
    match found {
        Err(ClError(
            DLOPEN_RUNTIME_LOAD_FAILED | CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND,
        )) => Ok(Vec::new()),
        found => found,
    }
}

/// The ids are those of Intel's driver. Other Xe-LP parts have product numbers and workarounds of
/// their own, so they are not taken for Tiger Lake.
fn family(id: u32) -> Option<Target> {
    match id {
        0x4F80..=0x4F88 | 0x5690..=0x5697 | 0x56A0..=0x56A6 | 0x56AF..=0x56B3 | 0x56BA..=0x56C2 => {
            Some(Target::Dg2)
        }
        0x9A40 | 0x9A49 | 0x9A59 | 0x9A60 | 0x9A68 | 0x9A70 | 0x9A78 | 0xFF20 => Some(Target::Tgl),
        _ => None,
    }
}
