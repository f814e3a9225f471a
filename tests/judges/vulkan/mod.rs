//! Runs shaders on one of Mesa's Vulkan drivers.
#![expect(unsafe_code, reason = "this is a driver binding")]

mod objects;
mod passes;
mod rays;

use ash::vk;
use genlift_emu::{ImageDesc, Sampler};

use crate::outside::Result;
use crate::rays::world::World;
use objects::Device;
pub use rays::Stages;

const HOST: vk::MemoryPropertyFlags = vk::MemoryPropertyFlags::from_raw(
    vk::MemoryPropertyFlags::HOST_VISIBLE.as_raw()
        | vk::MemoryPropertyFlags::HOST_COHERENT.as_raw(),
);

const INTEL: u32 = 0x8086;

#[derive(Clone, Copy, Debug)]
pub enum Driver {
    /// For the CPU.
    Lavapipe,
    Intel,
}

#[derive(Clone, Copy)]
pub enum Resource<'a> {
    Buffer(&'a [u8]),
    /// Of floats, with four channels or one for depth; or of RGBA bytes.
    Image(ImageDesc, &'a [u8], Option<Sampler>),
    Structure(&'a World),
}

#[derive(Clone, Copy)]
pub enum Groups<'a> {
    Known([u32; 3]),
    /// At the start of this resource.
    In(usize),
    /// The shader generates rays, for a pipeline with these other stages.
    Rays([u32; 2], &'a Stages<'a>),
}

pub struct Pass<'a> {
    pub spirv: &'a [u8],
    pub groups: Groups<'a>,
    /// Each binding of set 0, with its resource.
    pub bindings: Vec<(vk::DescriptorType, usize)>,
}

/// One shader. Binding 0 is a buffer of results, 1 a buffer of inputs, and 2 an image with its sampler.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub spirv: &'a [u8],
    pub groups: u32,
    pub inputs: &'a [u8],
    pub result_bytes: usize,
    /// Of floats: four channels, or one for depth.
    pub image: ImageDesc,
    pub texels: &'a [u8],
    pub sampler: Sampler,
}

/// Gives the result buffer.
pub fn run(driver: Driver, job: &Job<'_>) -> Result<Vec<u8>> {
    let (zeros, image) =
        (vec![0; job.result_bytes], Resource::Image(job.image, job.texels, Some(job.sampler)));
    let (storage, combined) =
        (vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::COMBINED_IMAGE_SAMPLER);
    let bindings = vec![(storage, 0), (storage, 1), (combined, 2)];
    let pass = Pass { spirv: job.spirv, groups: Groups::Known([job.groups, 1, 1]), bindings };
    run_all(driver, &[Resource::Buffer(&zeros), Resource::Buffer(job.inputs), image], &[pass], 0)
}

/// Gives the bytes of the resource `result`. The device's objects go with it, not one by one.
pub fn run_all(
    driver: Driver,
    resources: &[Resource<'_>],
    passes: &[Pass<'_>],
    result: usize,
) -> Result<Vec<u8>> {
    // SAFETY: every handle is used with the instance or device that made it, while that is alive.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance = entry.create_instance(
            &vk::InstanceCreateInfo::default().application_info(&application),
            None,
        )?;
        let is_wanted = |&device: &vk::PhysicalDevice| {
            let properties = instance.get_physical_device_properties(device);
            match driver {
                Driver::Lavapipe => properties.device_type == vk::PhysicalDeviceType::CPU,
                Driver::Intel => properties.vendor_id == INTEL,
            }
        };
        let physical = instance.enumerate_physical_devices()?.into_iter().find(is_wanted);
        let physical = physical.ok_or_else(|| format!("the driver {driver:?} has no device"))?;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let features = instance.get_physical_device_features(physical);
        // naga's shaders count on it.
        let mut zeroing = vk::PhysicalDeviceVulkan13Features::default()
            .shader_zero_initialize_workgroup_memory(true);
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_features(&features)
            .push_next(&mut zeroing);
        let has_rays = resources.iter().any(|it| matches!(it, Resource::Structure(_)));
        let mut ray_features = rays::Features::default();
        if has_rays {
            info = ray_features.enable(info);
        }
        let memory = instance.get_physical_device_memory_properties(physical);
        let host_type =
            memory.memory_types_as_slice().iter().position(|ty| ty.property_flags.contains(HOST));
        let raw = instance.create_device(physical, &info, None)?;
        let device = Device {
            rays: has_rays.then(|| rays::Extensions::new(&instance, &raw)),
            raw,
            host_type: host_type.ok_or("no memory is visible to the host")? as u32,
            driver,
        };
        let results = device.run(resources, passes, result);
        device.raw.destroy_device(None);
        instance.destroy_instance(None);
        results
    }
}
