//! Buffers, images and samplers.

use ash::vk;
use genlift_emu::{
    AddressMode, ChannelOrder, ChannelType, Compare, FilterMode, ImageDesc, Sampler, Shape,
};

use super::Driver;
use crate::outside::Result;

pub struct Device {
    pub raw: ash::Device,
    pub host_type: u32,
    pub driver: Driver,
    pub rays: Option<super::rays::Extensions>,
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
            _ if image.format.ty == ChannelType::Unorm8 => {
                (vk::Format::R8G8B8A8_UNORM, vk::ImageAspectFlags::COLOR)
            }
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
        let mut flags = vk::MemoryAllocateFlagsInfo::default();
        if self.rays.is_some() {
            flags.flags = vk::MemoryAllocateFlags::DEVICE_ADDRESS;
        }
        let info = vk::MemoryAllocateInfo::default()
            .push_next(&mut flags)
            .allocation_size(needs.size)
            .memory_type_index(self.host_type);
        // SAFETY: as in `run_all`.
        Ok(unsafe { self.raw.allocate_memory(&info, None) }?)
    }

    /// A buffer that holds `bytes`, and where the host sees it.
    pub unsafe fn buffer(&self, bytes: &[u8]) -> Result<(vk::Buffer, *const u8)> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | if self.rays.is_some() { super::rays::BUFFER_USAGE } else { Usage::empty() };
        // SAFETY: as in `run_all`; the mapping is at least as long as `bytes`.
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

    pub unsafe fn image(&self, desc: ImageDesc) -> Result<(vk::Image, vk::ImageView)> {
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
        let written = match desc.format.ty {
            ChannelType::Unorm8 => vk::ImageUsageFlags::STORAGE | vk::ImageUsageFlags::TRANSFER_SRC,
            _ => vk::ImageUsageFlags::empty(),
        };
        let info = vk::ImageCreateInfo::default()
            .flags(if is_cube { vk::ImageCreateFlags::CUBE_COMPATIBLE } else { Default::default() })
            .image_type(ty)
            .format(format)
            .extent(extent(desc, 0))
            .mip_levels(desc.levels)
            .array_layers(layers(desc))
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST | written);
        // SAFETY: as in `run_all`.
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

    pub unsafe fn sampler(&self, sampler: Sampler) -> Result<vk::Sampler> {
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
        // SAFETY: as in `run_all`.
        Ok(unsafe { self.raw.create_sampler(&info, None) }?)
    }

    /// Each level, as the host packs them.
    pub fn copies(&self, desc: ImageDesc) -> Vec<vk::BufferImageCopy> {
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
        (0..desc.levels).map(copy).collect()
    }

    pub unsafe fn upload(
        &self,
        commands: vk::CommandBuffer,
        image: vk::Image,
        desc: ImageDesc,
        texels: &[u8],
    ) -> Result {
        let (all, general) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::ImageLayout::GENERAL);
        let any_access = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let first = vk::ImageMemoryBarrier::default()
            .image(image)
            .new_layout(general)
            .subresource_range(self.whole(desc));
        let first = first.src_access_mask(any_access).dst_access_mask(any_access);
        // SAFETY: as in `run_all`.
        unsafe {
            let wait = |barrier| {
                self.raw.cmd_pipeline_barrier(
                    commands,
                    all,
                    all,
                    Default::default(),
                    &[],
                    &[],
                    &[barrier],
                )
            };
            wait(first);
            self.raw.cmd_copy_buffer_to_image(
                commands,
                self.buffer(texels)?.0,
                image,
                general,
                &self.copies(desc),
            );
            wait(first.old_layout(general));
        }
        Ok(())
    }
}
