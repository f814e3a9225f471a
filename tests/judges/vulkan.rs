//! Runs a compute shader on one of Mesa's Vulkan drivers.
//!
//! Binding 0 is a buffer of results, 1 a buffer of inputs, and 2 an image with its sampler.
#![expect(unsafe_code, reason = "this is a driver binding")]

use ash::vk;
use genlift_emu::{AddressMode, ChannelOrder, Compare, FilterMode, ImageDesc, Sampler, Shape};

use crate::outside::Result;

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

/// Gives the result buffer. The device's objects go with it, not one by one.
pub fn run(driver: Driver, job: &Job<'_>) -> Result<Vec<u8>> {
    // SAFETY: every handle is used with the instance or device that made it, while that is alive.
    unsafe {
        let entry = ash::Entry::load()?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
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
        let info =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&features);
        let memory = instance.get_physical_device_memory_properties(physical);
        let host_type =
            memory.memory_types_as_slice().iter().position(|ty| ty.property_flags.contains(HOST));
        let device = Device {
            raw: instance.create_device(physical, &info, None)?,
            host_type: host_type.ok_or("no memory is visible to the host")? as u32,
            driver,
        };
        let results = device.run(job);
        device.raw.destroy_device(None);
        instance.destroy_instance(None);
        results
    }
}

struct Device {
    raw: ash::Device,
    host_type: u32,
    driver: Driver,
}

fn layers(image: ImageDesc) -> u32 {
    image.layers * if matches!(image.shape, Shape::Cube | Shape::CubeArray) { 6 } else { 1 }
}

fn extent(image: ImageDesc, level: u32) -> vk::Extent3D {
    let [width, height, depth] = image.size.map(|size| (size >> level).max(1));
    vk::Extent3D { width, height, depth }
}

impl Device {
    /// A compute queue cannot copy to a depth image, but Intel's sampler compares any floats.
    fn format(&self, image: ImageDesc) -> (vk::Format, vk::ImageAspectFlags) {
        match (image.format.order, self.driver) {
            (ChannelOrder::Rgba, _) => {
                (vk::Format::R32G32B32A32_SFLOAT, vk::ImageAspectFlags::COLOR)
            }
            (_, Driver::Intel) => (vk::Format::R32_SFLOAT, vk::ImageAspectFlags::COLOR),
            (_, Driver::Lavapipe) => (vk::Format::D32_SFLOAT, vk::ImageAspectFlags::DEPTH),
        }
    }

    fn whole(&self, image: ImageDesc) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(self.format(image).1)
            .level_count(image.levels)
            .layer_count(layers(image))
    }

    unsafe fn allocate(&self, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(self.host_type);
        // SAFETY: as in `run`.
        Ok(unsafe { self.raw.allocate_memory(&info, None) }?)
    }

    /// A buffer that holds `bytes`, and where the host sees it.
    unsafe fn buffer(&self, bytes: &[u8]) -> Result<(vk::Buffer, *const u8)> {
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_SRC;
        // SAFETY: as in `run`; the mapping is at least as long as `bytes`.
        unsafe {
            let buffer = self.raw.create_buffer(
                &vk::BufferCreateInfo::default().size(bytes.len() as u64).usage(usage),
                None,
            )?;
            let memory = self.allocate(self.raw.get_buffer_memory_requirements(buffer))?;
            self.raw.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = self
                .raw
                .map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?
                .cast::<u8>();
            mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok((buffer, mapped))
        }
    }

    unsafe fn image(&self, desc: ImageDesc) -> Result<(vk::Image, vk::ImageView)> {
        let (ty, view_type) = match desc.shape {
            Shape::D1 => (vk::ImageType::TYPE_1D, vk::ImageViewType::TYPE_1D),
            Shape::D1Array => (vk::ImageType::TYPE_1D, vk::ImageViewType::TYPE_1D_ARRAY),
            Shape::D2 => (vk::ImageType::TYPE_2D, vk::ImageViewType::TYPE_2D),
            Shape::D2Array => (vk::ImageType::TYPE_2D, vk::ImageViewType::TYPE_2D_ARRAY),
            Shape::D3 => (vk::ImageType::TYPE_3D, vk::ImageViewType::TYPE_3D),
            Shape::Cube => (vk::ImageType::TYPE_2D, vk::ImageViewType::CUBE),
            Shape::CubeArray => (vk::ImageType::TYPE_2D, vk::ImageViewType::CUBE_ARRAY),
            other => return Err(format!("{other:?} is not sampled").into()),
        };
        let is_cube = layers(desc) > desc.layers;
        let (format, _) = self.format(desc);
        let info = vk::ImageCreateInfo::default()
            .flags(if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(ty)
            .format(format)
            .extent(extent(desc, 0))
            .mip_levels(desc.levels)
            .array_layers(layers(desc))
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST);
        // SAFETY: as in `run`.
        unsafe {
            let image = self.raw.create_image(&info, None)?;
            self.raw.bind_image_memory(
                image,
                self.allocate(self.raw.get_image_memory_requirements(image))?,
                0,
            )?;
            let view =
                vk::ImageViewCreateInfo::default().image(image).view_type(view_type).format(format);
            Ok((
                image,
                self.raw.create_image_view(&view.subresource_range(self.whole(desc)), None)?,
            ))
        }
    }

    unsafe fn sampler(&self, sampler: Sampler) -> Result<vk::Sampler> {
        let is_linear = |filter| filter == FilterMode::Linear;
        let filter =
            if is_linear(sampler.filter) { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let between = if is_linear(sampler.mip_filter) {
            vk::SamplerMipmapMode::LINEAR
        } else {
            vk::SamplerMipmapMode::NEAREST
        };
        let address = match sampler.address {
            AddressMode::Repeat => vk::SamplerAddressMode::REPEAT,
            AddressMode::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
            AddressMode::ClampBorder => vk::SamplerAddressMode::CLAMP_TO_BORDER,
            _ => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .mipmap_mode(between)
            .address_mode_u(address)
            .address_mode_v(address)
            .address_mode_w(address)
            .compare_enable(sampler.compare.is_some())
            .compare_op(if sampler.compare == Some(Compare::Less) {
                vk::CompareOp::LESS
            } else {
                vk::CompareOp::GREATER_OR_EQUAL
            })
            .max_lod(vk::LOD_CLAMP_NONE);
        // SAFETY: as in `run`.
        Ok(unsafe { self.raw.create_sampler(&info, None) }?)
    }

    unsafe fn upload(
        &self,
        commands: vk::CommandBuffer,
        image: vk::Image,
        job: &Job<'_>,
    ) -> Result {
        let desc = job.image;
        let mut offset = 0;
        let copy = |level| {
            let size = extent(desc, level);
            let layers = vk::ImageSubresourceLayers::default()
                .aspect_mask(self.format(desc).1)
                .mip_level(level)
                .layer_count(layers(desc));
            let copy = vk::BufferImageCopy::default()
                .buffer_offset(offset)
                .image_subresource(layers)
                .image_extent(size);
            offset += u64::from(size.width * size.height * size.depth * layers.layer_count)
                * desc.format.texel_bytes() as u64;
            copy
        };
        let copies: Vec<_> = (0..desc.levels).map(copy).collect();
        let (all, general) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::ImageLayout::GENERAL);
        let any_access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let first = vk::ImageMemoryBarrier::default()
            .image(image)
            .new_layout(general)
            .subresource_range(self.whole(desc));
        let first = first.src_access_mask(any_access).dst_access_mask(any_access);
        // SAFETY: as in `run`.
        unsafe {
            self.raw.cmd_pipeline_barrier(
                commands,
                all,
                all,
                Default::default(),
                &[],
                &[],
                &[first],
            );
            self.raw.cmd_copy_buffer_to_image(
                commands,
                self.buffer(job.texels)?.0,
                image,
                general,
                &copies,
            );
            self.raw.cmd_pipeline_barrier(
                commands,
                all,
                all,
                Default::default(),
                &[],
                &[],
                &[first.old_layout(general)],
            );
        }
        Ok(())
    }

    unsafe fn run(&self, job: &Job<'_>) -> Result<Vec<u8>> {
        let raw = &self.raw;
        let (storage, combined) =
            (vk::DescriptorType::STORAGE_BUFFER, vk::DescriptorType::COMBINED_IMAGE_SAMPLER);
        let compute = vk::ShaderStageFlags::COMPUTE;
        let bindings = [(0, storage), (1, storage), (2, combined)].map(|(binding, ty)| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(ty)
                .descriptor_count(1)
                .stage_flags(compute)
        });
        let sizes =
            [storage, combined].map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 2 });
        let words = ash::util::read_spv(&mut std::io::Cursor::new(job.spirv))?;
        // SAFETY: as in `run`; the results are read after the queue is idle.
        unsafe {
            let layouts = [raw.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings),
                None,
            )?];
            let layout = raw.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts),
                None,
            )?;
            let module = raw
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&words), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(compute)
                .module(module)
                .name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let pipeline = raw
                .create_compute_pipelines(Default::default(), &[info], None)
                .map_err(|(_, error)| error)?[0];

            let pool = raw.create_descriptor_pool(
                &vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes),
                None,
            )?;
            let sets = raw.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default()
                    .descriptor_pool(pool)
                    .set_layouts(&layouts),
            )?;
            let (results, mapped) = self.buffer(&vec![0; job.result_bytes])?;
            let buffers = [results, self.buffer(job.inputs)?.0].map(|buffer| {
                [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }]
            });
            let (image, image_view) = self.image(job.image)?;
            let images = [vk::DescriptorImageInfo {
                sampler: self.sampler(job.sampler)?,
                image_view,
                image_layout: vk::ImageLayout::GENERAL,
            }];
            let write = |binding, ty| {
                vk::WriteDescriptorSet::default()
                    .dst_set(sets[0])
                    .dst_binding(binding)
                    .descriptor_type(ty)
            };
            let writes = [
                write(0, storage).buffer_info(&buffers[0]),
                write(1, storage).buffer_info(&buffers[1]),
                write(2, combined).image_info(&images),
            ];
            raw.update_descriptor_sets(&writes, &[]);

            let pool = raw.create_command_pool(&Default::default(), None)?;
            let commands = raw.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default()
                    .command_pool(pool)
                    .command_buffer_count(1),
            )?;
            raw.begin_command_buffer(commands[0], &Default::default())?;
            self.upload(commands[0], image, job)?;
            raw.cmd_bind_pipeline(commands[0], vk::PipelineBindPoint::COMPUTE, pipeline);
            raw.cmd_bind_descriptor_sets(
                commands[0],
                vk::PipelineBindPoint::COMPUTE,
                layout,
                0,
                &sets,
                &[],
            );
            raw.cmd_dispatch(commands[0], job.groups, 1, 1);
            raw.end_command_buffer(commands[0])?;
            let queue = raw.get_device_queue(0, 0);
            raw.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&commands)],
                Default::default(),
            )?;
            raw.queue_wait_idle(queue)?;
            Ok(std::slice::from_raw_parts(mapped, job.result_bytes).to_vec())
        }
    }
}
