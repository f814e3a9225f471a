//! Recording passes one after another, and running them.

use ash::vk;

use super::{Device, Groups, Pass, Resource};
use crate::outside::Result;

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// A resource on the device. It is a buffer, an image or a structure, and the rest is null.
#[derive(Default)]
struct Made {
    buffer: [vk::DescriptorBufferInfo; 1],
    mapped: Option<*const u8>,
    image: vk::Image,
    view: [vk::DescriptorImageInfo; 1],
    structure: [vk::AccelerationStructureKHR; 1],
}

impl Device {
    unsafe fn make(&self, commands: vk::CommandBuffer, resource: Resource<'_>) -> Result<Made> {
        let mut made = Made::default();
        // SAFETY: as in `run_all`.
        unsafe {
            match resource {
                Resource::Buffer(bytes) => {
                    let (buffer, mapped) = self.buffer(bytes)?;
                    made.buffer =
                        [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }];
                    made.mapped = Some(mapped);
                }
                Resource::Structure(world) => made.structure = [self.structure(commands, world)?],
                Resource::Image(desc, texels, sampler) => {
                    let (image, image_view) = self.image(desc)?;
                    self.upload(commands, image, desc, texels)?;
                    let sampler =
                        sampler.map(|it| self.sampler(it)).transpose()?.unwrap_or_default();
                    made.view =
                        [vk::DescriptorImageInfo { sampler, image_view, image_layout: GENERAL }];
                    made.image = image;
                }
            }
        }
        Ok(made)
    }

    unsafe fn record(&self, commands: vk::CommandBuffer, pass: &Pass<'_>, made: &[Made]) -> Result {
        let raw = &self.raw;
        let describe = |(binding, &(ty, _))| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(binding);
            binding.descriptor_type(ty).descriptor_count(1).stage_flags(vk::ShaderStageFlags::ALL)
        };
        let bindings: Vec<_> = (0..).zip(&pass.bindings).map(describe).collect();
        let sizes: Vec<_> = pass
            .bindings
            .iter()
            .map(|&(ty, _)| vk::DescriptorPoolSize { ty, descriptor_count: 1 })
            .collect();
        // SAFETY: as in `run_all`.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layouts = [raw.create_descriptor_set_layout(&info, None)?];
            let layout = raw.create_pipeline_layout(
                &vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts),
                None,
            )?;
            let first = |kind| self.stage(kind, pass.spirv);
            let (point, pipeline) = if let Groups::Rays(_, stages) = pass.groups {
                let first = first(vk::ShaderStageFlags::RAYGEN_KHR)?;
                (vk::PipelineBindPoint::RAY_TRACING_KHR, self.ray_pipeline(layout, first, stages)?)
            } else {
                let stage = first(vk::ShaderStageFlags::COMPUTE)?;
                let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
                let pipelines = raw.create_compute_pipelines(Default::default(), &[info], None);
                (vk::PipelineBindPoint::COMPUTE, pipelines.map_err(|it| it.1)?[0])
            };

            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let pool = raw.create_descriptor_pool(&info, None)?;
            let sets = raw.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default()
                    .descriptor_pool(pool)
                    .set_layouts(&layouts),
            )?;
            for (binding, &(ty, resource)) in (0..).zip(&pass.bindings) {
                let write = vk::WriteDescriptorSet::default()
                    .dst_set(sets[0])
                    .dst_binding(binding)
                    .descriptor_type(ty);
                let Made { buffer, view, mapped, structure, .. } = &made[resource];
                let mut structures = vk::WriteDescriptorSetAccelerationStructureKHR::default()
                    .acceleration_structures(structure);
                let write = if ty == vk::DescriptorType::ACCELERATION_STRUCTURE_KHR {
                    write.descriptor_count(1).push_next(&mut structures)
                } else if mapped.is_some() {
                    write.buffer_info(buffer)
                } else {
                    write.image_info(view)
                };
                raw.update_descriptor_sets(&[write], &[]);
            }
            raw.cmd_bind_pipeline(commands, point, pipeline);
            raw.cmd_bind_descriptor_sets(commands, point, layout, 0, &sets, &[]);
            match pass.groups {
                Groups::Known([x, y, z]) => raw.cmd_dispatch(commands, x, y, z),
                Groups::Rays(size, stages) => self.trace(commands, pipeline, size, stages)?,
                Groups::In(resource) => {
                    raw.cmd_dispatch_indirect(commands, made[resource].buffer[0].buffer, 0)
                }
            }
            self.wait_for_all(commands);
        }
        Ok(())
    }

    pub unsafe fn stage(
        &self,
        kind: vk::ShaderStageFlags,
        spirv: &[u8],
    ) -> Result<vk::PipelineShaderStageCreateInfo<'static>> {
        let words = ash::util::read_spv(&mut std::io::Cursor::new(spirv))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&words);
        // SAFETY: as in `run_all`.
        let module = unsafe { self.raw.create_shader_module(&info, None) }?;
        Ok(vk::PipelineShaderStageCreateInfo::default().stage(kind).module(module).name(c"main"))
    }

    pub unsafe fn wait_for_all(&self, commands: vk::CommandBuffer) {
        let (all, any) = (
            vk::PipelineStageFlags::ALL_COMMANDS,
            vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE,
        );
        let barrier = [vk::MemoryBarrier::default().src_access_mask(any).dst_access_mask(any)];
        // SAFETY: as in `run_all`.
        unsafe {
            self.raw.cmd_pipeline_barrier(
                commands,
                all,
                all,
                Default::default(),
                &barrier,
                &[],
                &[],
            )
        }
    }

    pub unsafe fn run(
        &self,
        resources: &[Resource<'_>],
        passes: &[Pass<'_>],
        result: usize,
    ) -> Result<Vec<u8>> {
        let raw = &self.raw;
        // SAFETY: as in `run_all`; the result is read after the queue is idle.
        unsafe {
            let pool = raw.create_command_pool(&Default::default(), None)?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = raw.allocate_command_buffers(&info)?[0];
            raw.begin_command_buffer(commands, &Default::default())?;
            let made =
                resources.iter().map(|&it| self.make(commands, it)).collect::<Result<Vec<_>>>()?;
            passes.iter().try_for_each(|pass| self.record(commands, pass, &made))?;
            let (mapped, bytes) = match resources[result] {
                Resource::Buffer(bytes) => (made[result].mapped.ok_or("it is not mapped")?, bytes),
                Resource::Structure(_) => return Err("a structure cannot be read".into()),
                Resource::Image(desc, texels, _) => {
                    let (buffer, mapped) = self.buffer(texels)?;
                    raw.cmd_copy_image_to_buffer(
                        commands,
                        made[result].image,
                        GENERAL,
                        buffer,
                        &self.copies(desc),
                    );
                    (mapped, texels)
                }
            };
            raw.end_command_buffer(commands)?;
            let queue = raw.get_device_queue(0, 0);
            raw.queue_submit(
                queue,
                &[vk::SubmitInfo::default().command_buffers(&[commands])],
                Default::default(),
            )?;
            raw.queue_wait_idle(queue)?;
            Ok(std::slice::from_raw_parts(mapped, bytes.len()).to_vec())
        }
    }
}
