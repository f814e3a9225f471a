//! Finding GPUs, and telling which family each is of.

use std::sync::Arc;

use opencl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, CommandQueue};
use opencl3::context::Context;
use opencl3::device::CL_DEVICE_TYPE_GPU;
use opencl3::error_codes::{
    CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::platform::get_platforms;

use super::unified::Functions;
use super::{Session, failed_to};
use crate::Target;
use crate::runtime::{Device, Error};

const INTEL: u32 = 0x8086;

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

    /// The family that its IP version belongs to.
    pub fn target(&self) -> Result<Target, Error> {
        let version = self.handle.device_ip_version_intel().ok();
        let unsupported = || Error::UnsupportedGpu { name: self.name.clone(), id: self.id };
        version.and_then(family).ok_or_else(unsupported)
    }

    /// Opens it.
    pub fn open(&self) -> Result<Device, Error> {
        let target = self.target()?;
        let open = || {
            let context = Context::from_device(&self.handle)?;
            let [queue, timed_queue] =
                [0, CL_QUEUE_PROFILING_ENABLE].map(|it| CommandQueue::create_default(&context, it));
            let (unified, max_buffer_bytes) =
                (Functions::find(self.handle.platform()?)?, self.handle.max_mem_alloc_size()?);
            // SAFETY: no host memory is named.
            let unread =
                unsafe { Buffer::create(&context, CL_MEM_READ_WRITE, 1, std::ptr::null_mut()) }?
                    .into();
            Ok(Session {
                unread,
                queue: queue?,
                timed_queue: timed_queue?,
                context,
                unified,
                max_buffer_bytes,
            })
        };
        let session = Arc::new(open().map_err(failed_to("open the GPU"))?);
        Ok(Device::new(Box::new(session), target, Some(self.name.clone()), None))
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

/// The family of a GPU, from what `CL_DEVICE_IP_VERSION_INTEL` says of it.
fn family(version: u32) -> Option<Target> {
    const MAJOR_SHIFT: u32 = 22;
    const MINOR_SHIFT: u32 = 14;
    // Before 2023 the driver gave a byte each for a major, a minor and a revision of its own.
    if version >> MAJOR_SHIFT == 0 {
        let old = (version >> 16, version >> 8 & 0xFF);
        return Target::find(|facts| facts.old_ip_version == Some(old));
    }
    Target::find(|facts| {
        let (major, minors) = facts.ip_versions;
        version >> MAJOR_SHIFT == major
            && minors.iter().any(|range| range.contains(&(version >> MINOR_SHIFT & 0xFF)))
    })
}

#[test]
fn both_forms_of_the_version_name_the_family() {
    let new = |major: u32, minor: u32| family(major << 22 | minor << 14 | 3);
    for minor in [0, 1, 2, 3, 4, 10] {
        assert_eq!(new(12, minor), Some(Target::Tgl));
    }
    assert_eq!([55, 56, 57].map(|minor| new(12, minor)), [Some(Target::Dg2); 3]);
    let later = [new(12, 70), new(12, 74), new(20, 2), new(20, 4), new(30, 1)];
    assert_eq!(later, [Target::Mtl, Target::ArlH, Target::Bmg, Target::Lnl, Target::Ptl].map(Some));
    // Xe-HP, Ponte Vecchio, Nova Lake, one that is not known yet, and Ice Lake.
    assert_eq!([new(12, 50), new(12, 60), new(30, 4), new(35, 0), new(11, 0)], [None; 5]);
    assert_eq!([0xC0000, 0xC0001].map(family), [Some(Target::Tgl); 2]);
    assert_eq!(
        [0xC0708, 0xC0501, 0xC0800, 0x90000].map(family),
        [Some(Target::Dg2), None, None, None]
    );
}
