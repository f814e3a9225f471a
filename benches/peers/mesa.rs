//! Mesa's Intel compiler, through Vulkan's pipeline creation.
#![expect(unsafe_code, reason = "Vulkan has a C interface")]

use std::ffi::{CStr, CString};
use std::io::Cursor;

use ash::vk;
use naga::{AddressSpace, ImageClass, TypeInner};

use crate::outside::Result;

const INTEL: u32 = 0x8086;

type Created = std::result::Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>;

/// It lives as long as the process, so nothing is destroyed but what is made in a loop.
pub struct Driver {
    _entry: ash::Entry,
    device: ash::Device,
    rays: ash::khr::ray_tracing_pipeline::Device,
    pub version: String,
}

impl Driver {
    pub fn open() -> Result<Self> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        // genlift bounds its accesses to buffers, and so must its peer.
        let features = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
        let extensions = [
            vk::KHR_RAY_TRACING_PIPELINE_NAME,
            vk::KHR_ACCELERATION_STRUCTURE_NAME,
            vk::KHR_DEFERRED_HOST_OPERATIONS_NAME,
        ]
        .map(CStr::as_ptr);
        let mut structures = vk::PhysicalDeviceAccelerationStructureFeaturesKHR::default()
            .acceleration_structure(true);
        let mut pipelines =
            vk::PhysicalDeviceRayTracingPipelineFeaturesKHR::default().ray_tracing_pipeline(true);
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
                .enabled_features(&features)
                .enabled_extension_names(&extensions)
                .push_next(&mut structures)
                .push_next(&mut pipelines);
            let gpu = gpu.ok_or("Vulkan has no Intel device")?;
            let version = instance.get_physical_device_properties(gpu).driver_version;
            let version = format!(
                "Mesa {}.{}.{}",
                vk::api_version_major(version),
                vk::api_version_minor(version),
                vk::api_version_patch(version)
            );
            let device = instance.create_device(gpu, &info, None)?;
            let rays = ash::khr::ray_tracing_pipeline::Device::new(&instance, &device);
            Ok(Self { _entry: entry, device, rays, version })
        }
    }

    fn layout(
        &self,
        bindings: impl IntoIterator<Item = (u32, vk::DescriptorType)>,
        push_bytes: u32,
    ) -> Result<vk::PipelineLayout> {
        let describe = |(binding, ty)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(ty)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::ALL)
        };
        let bindings: Vec<_> = bindings.into_iter().map(describe).collect();
        // SAFETY: the structures are valid, and outlive the calls.
        unsafe {
            let set = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let sets = [self.device.create_descriptor_set_layout(&set, None)?];
            let pushed = [vk::PushConstantRange::default()
                .stage_flags(vk::ShaderStageFlags::ALL)
                .size(push_bytes)];
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&pushed[..usize::from(push_bytes > 0)]);
            Ok(self.device.create_pipeline_layout(&info, None)?)
        }
    }

    /// Has `create` make a pipeline from the modules, and destroys both.
    fn compile(
        &self,
        modules: &[&[u8]],
        create: impl FnOnce(&[vk::ShaderModule]) -> Created,
    ) -> Result {
        let module = |spirv: &&[u8]| {
            let words = ash::util::read_spv(&mut Cursor::new(spirv))?;
            // SAFETY: the words are valid SPIR-V.
            Ok(unsafe {
                self.device
                    .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)
            }?)
        };
        let modules = modules.iter().map(module).collect::<Result<Vec<_>>>()?;
        let pipelines = create(&modules).map_err(|(_, error)| error)?;
        // SAFETY: nothing uses what is destroyed.
        unsafe {
            pipelines.into_iter().for_each(|pipeline| self.device.destroy_pipeline(pipeline, None));
            modules.into_iter().for_each(|module| self.device.destroy_shader_module(module, None));
        }
        Ok(())
    }

    /// Gives what compiles `spirv`, which is made from `wgsl`: one entry point, with one group of bindings.
    pub fn compute<'a>(
        &'a self,
        wgsl: &str,
        spirv: &'a [u8],
    ) -> Result<impl Fn() -> Result + use<'a>> {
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
            Some((global.binding?.binding, ty))
        };
        let layout = self.layout(module.global_variables.iter().filter_map(describe), 0)?;
        let name = CString::new(&*module.entry_points.first().ok_or("no entry point")?.name)?;
        Ok(move || self.compile_compute(spirv, &name, layout, &[]))
    }

    /// Compiles a shader that has storage buffers and push constants, with constants from id 0.
    pub fn specialized(&self, spirv: &[u8], constants: &[u32]) -> Result {
        let buffers = (0..8).map(|binding| (binding, vk::DescriptorType::STORAGE_BUFFER));
        self.compile_compute(spirv, c"main", self.layout(buffers, 128)?, constants)
    }

    fn compile_compute(
        &self,
        spirv: &[u8],
        name: &CStr,
        layout: vk::PipelineLayout,
        constants: &[u32],
    ) -> Result {
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
        let bytes: Vec<_> = constants.iter().flat_map(|it| it.to_le_bytes()).collect();
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&bytes);
        self.compile(&[spirv], |modules| {
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .specialization_info(&constants);
            let info = vk::ComputePipelineCreateInfo::default()
                .stage(stage.module(modules[0]).name(name))
                .layout(layout);
            // SAFETY: the module fits the layout.
            unsafe { self.device.create_compute_pipelines(Default::default(), &[info], None) }
        })
    }

    /// Gives what compiles the stages of the ray-tracing example.
    pub fn example_pipeline<'a>(&'a self, stages: &'a [&'a [u8]]) -> Result<impl Fn() -> Result> {
        use vk::{
            DescriptorType as Type, RayTracingShaderGroupTypeKHR as Group,
            ShaderStageFlags as Stage,
        };
        const KINDS: [Stage; 5] = [
            Stage::RAYGEN_KHR,
            Stage::MISS_KHR,
            Stage::MISS_KHR,
            Stage::CLOSEST_HIT_KHR,
            Stage::CALLABLE_KHR,
        ];
        const DEPTH: u32 = 5;
        let layout = self.layout(
            (0..).zip([
                Type::ACCELERATION_STRUCTURE_KHR,
                Type::STORAGE_BUFFER,
                Type::STORAGE_IMAGE,
            ]),
            0,
        )?;
        let group = |(index, kind)| {
            let none = vk::SHADER_UNUSED_KHR;
            let (ty, general, hit) = match kind {
                Stage::CLOSEST_HIT_KHR => (Group::TRIANGLES_HIT_GROUP, none, index),
                _ => (Group::GENERAL, index, none),
            };
            vk::RayTracingShaderGroupCreateInfoKHR::default()
                .ty(ty)
                .general_shader(general)
                .closest_hit_shader(hit)
                .any_hit_shader(none)
                .intersection_shader(none)
        };
        let groups: Vec<_> = (0..).zip(KINDS).map(group).collect();
        Ok(move || {
            self.compile(stages, |modules| {
                let stage = |(&module, kind)| {
                    vk::PipelineShaderStageCreateInfo::default()
                        .stage(kind)
                        .module(module)
                        .name(c"main")
                };
                let stages: Vec<_> = modules.iter().zip(KINDS).map(stage).collect();
                let info = vk::RayTracingPipelineCreateInfoKHR::default()
                    .stages(&stages)
                    .groups(&groups)
                    .max_pipeline_ray_recursion_depth(DEPTH)
                    .layout(layout);
                // SAFETY: the modules fit the layout and their stages.
                unsafe {
                    self.rays.create_ray_tracing_pipelines(
                        Default::default(),
                        Default::default(),
                        &[info],
                        None,
                    )
                }
            })
        })
    }
}
