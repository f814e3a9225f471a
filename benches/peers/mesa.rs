//! Mesa's Intel compiler, through Vulkan's pipeline creation.
#![expect(unsafe_code, reason = "Vulkan has a C interface")]

use std::ffi::CString;
use std::io::Cursor;

use ash::vk;
use naga::{AddressSpace, ImageClass, TypeInner};

use crate::outside::Result;

const INTEL: u32 = 0x8086;

/// It lives as long as the process, so nothing is destroyed but what is made in a loop.
pub struct Driver {
    _entry: ash::Entry,
    device: ash::Device,
    pub version: String,
}

pub struct Layout {
    pipeline: vk::PipelineLayout,
    entry_point: CString,
}

impl Driver {
    pub fn open() -> Result<Self> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // genlift bounds its accesses to buffers, and so must its peer.
        let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
        // SAFETY: the structures are valid, and outlive the calls.
        unsafe {
            let entry = ash::Entry::load()?;
            let instance = entry.create_instance(
                &vk::InstanceCreateInfo::default().application_info(&application),
                None,
            )?;
            let mut all = instance.enumerate_physical_devices()?.into_iter();
            let gpu =
                all.find(|&gpu| instance.get_physical_device_properties(gpu).vendor_id == INTEL);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_features(&features);
            let gpu = gpu.ok_or("Vulkan has no Intel device")?;
            let version = instance.get_physical_device_properties(gpu).driver_version;
            let version = format!(
                "Mesa {}.{}.{}",
                vk::api_version_major(version),
                vk::api_version_minor(version),
                vk::api_version_patch(version)
            );
            Ok(Self { _entry: entry, device: instance.create_device(gpu, &info, None)?, version })
        }
    }

    /// The layout of a shader that has one entry point and one group of bindings.
    pub fn layout(&self, wgsl: &str) -> Result<Layout> {
        let module = naga::front::wgsl::parse_str(wgsl)?;
        let describe = |(_, global): (_, &naga::GlobalVariable)| {
            let ty = match (global.space, &module.types[global.ty].inner) {
                (AddressSpace::Uniform, _) => vk::DescriptorType::UNIFORM_BUFFER,
                (_, TypeInner::Image { class: ImageClass::Storage { .. }, .. }) => {
                    vk::DescriptorType::STORAGE_IMAGE
                }
                (_, TypeInner::Image { .. }) => vk::DescriptorType::SAMPLED_IMAGE,
                (_, TypeInner::Sampler { .. }) => vk::DescriptorType::SAMPLER,
                _ => vk::DescriptorType::STORAGE_BUFFER,
            };
            let binding =
                vk::DescriptorSetLayoutBinding::default().binding(global.binding?.binding);
            Some(
                binding
                    .descriptor_type(ty)
                    .descriptor_count(1)
                    .stage_flags(vk::ShaderStageFlags::COMPUTE),
            )
        };
        let bindings: Vec<_> = module.global_variables.iter().filter_map(describe).collect();
        let entry_point =
            CString::new(&*module.entry_points.first().ok_or("no entry point")?.name)?;
        // SAFETY: the structures are valid, and outlive the calls.
        unsafe {
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [self.device.create_descriptor_set_layout(&set, None)?];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            Ok(Layout { pipeline: self.device.create_pipeline_layout(&info, None)?, entry_point })
        }
    }

    pub fn compile(&self, spirv: &[u8], layout: &Layout) -> Result {
        let words = ash::util::read_spv(&mut Cursor::new(spirv))?;
        // SAFETY: the module is valid SPIR-V that fits the layout, and nothing uses what is destroyed.
        unsafe {
            let module = self
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
            let stage =
                vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage.module(module).name(&layout.entry_point));
            let made = self.device.create_compute_pipelines(
                vk::PipelineCache::null(),
                &[info.layout(layout.pipeline)],
                None,
            );
            for pipeline in made.map_err(|(_, error)| error)? {
                self.device.destroy_pipeline(pipeline, None);
            }
            self.device.destroy_shader_module(module, None);
        }
        Ok(())
    }
}
