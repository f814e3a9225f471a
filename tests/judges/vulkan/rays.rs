//! Acceleration structures, which the driver builds, and ray-tracing pipelines.

use std::ffi::c_char;

use ash::{khr, vk};

use super::objects::Device;
use crate::outside::Result;
use crate::rays::world::{Geometry, HitGroup, Primitives, World};

pub const BUFFER_USAGE: vk::BufferUsageFlags = vk::BufferUsageFlags::from_raw(
    vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS.as_raw()
        | vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR.as_raw()
        | vk::BufferUsageFlags::ACCELERATION_STRUCTURE_STORAGE_KHR.as_raw()
        | vk::BufferUsageFlags::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR.as_raw(),
);
const EXTENSIONS: [*const c_char; 4] = [
    khr::acceleration_structure::NAME.as_ptr(),
    khr::deferred_host_operations::NAME.as_ptr(),
    khr::ray_query::NAME.as_ptr(),
    khr::ray_tracing_pipeline::NAME.as_ptr(),
];
const HANDLE_BYTES: usize = 32;
const RECORD_BYTES: usize = 64;
const MAX_RECURSION: u32 = 8;

/// The stages after ray generation, and the hit records. Each other shader has a record of its own.
pub struct Stages<'a> {
    pub shaders: Vec<(vk::ShaderStageFlags, Vec<u8>)>,
    pub groups: &'a [HitGroup],
}

impl Stages<'_> {
    /// The places in the pipeline of the shaders of one kind.
    fn of_kind(&self, kind: vk::ShaderStageFlags) -> impl Iterator<Item = u32> {
        (1..).zip(&self.shaders).filter(move |(_, it)| it.0 == kind).map(|(index, _)| index)
    }

    /// The tables but for that of hits.
    fn general(&self) -> [Vec<u32>; 3] {
        let kinds = [vk::ShaderStageFlags::MISS_KHR, vk::ShaderStageFlags::CALLABLE_KHR];
        let [miss, callable] = kinds.map(|kind| self.of_kind(kind).collect());
        [vec![0], miss, callable]
    }
}

#[derive(Default)]
pub struct Features(
    vk::PhysicalDeviceBufferDeviceAddressFeatures<'static>,
    vk::PhysicalDeviceAccelerationStructureFeaturesKHR<'static>,
    vk::PhysicalDeviceRayQueryFeaturesKHR<'static>,
    vk::PhysicalDeviceRayTracingPipelineFeaturesKHR<'static>,
);

impl Features {
    pub fn enable<'a>(&'a mut self, info: vk::DeviceCreateInfo<'a>) -> vk::DeviceCreateInfo<'a> {
        let Self(addresses, structures, queries, pipelines) = self;
        (addresses.buffer_device_address, structures.acceleration_structure) = (vk::TRUE, vk::TRUE);
        (queries.ray_query, pipelines.ray_tracing_pipeline) = (vk::TRUE, vk::TRUE);
        let info = info.enabled_extension_names(&EXTENSIONS).push_next(addresses);
        info.push_next(structures).push_next(queries).push_next(pipelines)
    }
}

pub struct Extensions {
    structures: khr::acceleration_structure::Device,
    pipelines: khr::ray_tracing_pipeline::Device,
}

impl Extensions {
    pub fn new(instance: &ash::Instance, device: &ash::Device) -> Self {
        Self {
            structures: khr::acceleration_structure::Device::new(instance, device),
            pipelines: khr::ray_tracing_pipeline::Device::new(instance, device),
        }
    }
}

/// A geometry, and how many primitives it has.
type Part = (vk::AccelerationStructureGeometryKHR<'static>, u32);

impl Device {
    fn extensions(&self) -> Result<&Extensions> {
        Ok(self.rays.as_ref().ok_or("the device traces no rays")?)
    }

    /// The address of a new buffer that holds `bytes`.
    unsafe fn address(&self, bytes: &[u8]) -> Result<u64> {
        // SAFETY: as in `run_all`.
        unsafe {
            let info = vk::BufferDeviceAddressInfo::default().buffer(self.buffer(bytes)?.0);
            Ok(self.raw.get_buffer_device_address(&info))
        }
    }

    unsafe fn part(&self, geometry: &Geometry) -> Result<Part> {
        use vk::AccelerationStructureGeometryDataKHR as Data;
        let place = |corners: &[[f32; 3]]| {
            // SAFETY: as in `run_all`.
            let address = unsafe { self.address(bytemuck::cast_slice(corners)) };
            address.map(|device_address| vk::DeviceOrHostAddressConstKHR { device_address })
        };
        let (ty, data, count) = match &geometry.primitives {
            Primitives::Triangles(all) => {
                let triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
                    .vertex_format(vk::Format::R32G32B32_SFLOAT)
                    .vertex_data(place(all.as_flattened())?)
                    .vertex_stride(12)
                    .max_vertex(3 * all.len() as u32 - 1)
                    .index_type(vk::IndexType::NONE_KHR);
                (vk::GeometryTypeKHR::TRIANGLES, Data { triangles }, all.len())
            }
            Primitives::Boxes(all) => {
                let aabbs = vk::AccelerationStructureGeometryAabbsDataKHR::default();
                let aabbs = aabbs.data(place(all.as_flattened())?).stride(24);
                (vk::GeometryTypeKHR::AABBS, Data { aabbs }, all.len())
            }
        };
        let flags =
            if geometry.is_opaque { vk::GeometryFlagsKHR::OPAQUE } else { Default::default() };
        let part = vk::AccelerationStructureGeometryKHR::default().geometry_type(ty).geometry(data);
        Ok((part.flags(flags), count as u32))
    }

    unsafe fn build(
        &self,
        commands: vk::CommandBuffer,
        ty: vk::AccelerationStructureTypeKHR,
        parts: Vec<Part>,
    ) -> Result<vk::AccelerationStructureKHR> {
        let (geometries, counts): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let range =
            |&count| vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(count);
        let ranges: Vec<_> = counts.iter().map(range).collect();
        let info =
            vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(ty).geometries(&geometries);
        let (extension, mut sizes) = (&self.extensions()?.structures, Default::default());
        // SAFETY: as in `run_all`.
        unsafe {
            let on_device = vk::AccelerationStructureBuildTypeKHR::DEVICE;
            extension.get_acceleration_structure_build_sizes(on_device, &info, &counts, &mut sizes);
            let size = sizes.acceleration_structure_size;
            let storage = vk::AccelerationStructureCreateInfoKHR::default().ty(ty).size(size);
            let storage = storage.buffer(self.buffer(&vec![0; size as usize])?.0);
            let structure = extension.create_acceleration_structure(&storage, None)?;
            let device_address = self.address(&vec![0; sizes.build_scratch_size as usize])?;
            let info = info.scratch_data(vk::DeviceOrHostAddressKHR { device_address });
            let info = info.dst_acceleration_structure(structure);
            extension.cmd_build_acceleration_structures(commands, &[info], &[&ranges]);
            self.wait_for_all(commands);
            Ok(structure)
        }
    }

    pub unsafe fn structure(
        &self,
        commands: vk::CommandBuffer,
        world: &World,
    ) -> Result<vk::AccelerationStructureKHR> {
        use vk::AccelerationStructureTypeKHR as Level;
        let mut dwords: Vec<u32> = Vec::new();
        // SAFETY: as in `run_all`.
        unsafe {
            for instance in &world.instances {
                let parts = instance.geometries.iter().map(|it| self.part(it));
                let mesh =
                    self.build(commands, Level::BOTTOM_LEVEL, parts.collect::<Result<_>>()?)?;
                let info = vk::AccelerationStructureDeviceAddressInfoKHR::default();
                let info = info.acceleration_structure(mesh);
                let address =
                    self.extensions()?.structures.get_acceleration_structure_device_address(&info);
                dwords.extend(instance.transform.as_flattened().iter().map(|it| it.to_bits()));
                dwords.extend([instance.custom_index | 0xff << 24, instance.hit_offset]);
                dwords.extend([address as u32, (address >> 32) as u32]);
            }
            let device_address = self.address(bytemuck::cast_slice(&dwords))?;
            let instances = vk::AccelerationStructureGeometryInstancesDataKHR::default()
                .data(vk::DeviceOrHostAddressConstKHR { device_address });
            let all = vk::AccelerationStructureGeometryKHR::default()
                .geometry_type(vk::GeometryTypeKHR::INSTANCES)
                .geometry(vk::AccelerationStructureGeometryDataKHR { instances });
            self.build(commands, Level::TOP_LEVEL, vec![(all, world.instances.len() as u32)])
        }
    }

    pub unsafe fn ray_pipeline(
        &self,
        layout: vk::PipelineLayout,
        first: vk::PipelineShaderStageCreateInfo<'static>,
        stages: &Stages<'_>,
    ) -> Result<vk::Pipeline> {
        use vk::{RayTracingShaderGroupTypeKHR as Type, ShaderStageFlags as Kind};
        let group = |ty, general, [closest, any, intersection]: [u32; 3]| {
            let group =
                vk::RayTracingShaderGroupCreateInfoKHR::default().ty(ty).general_shader(general);
            group.closest_hit_shader(closest).any_hit_shader(any).intersection_shader(intersection)
        };
        let none = vk::SHADER_UNUSED_KHR;
        let general =
            stages.general().concat().into_iter().map(|it| group(Type::GENERAL, it, [none; 3]));
        let hits = stages.groups.iter().map(|HitGroup { shaders, .. }| {
            let kinds = [Kind::CLOSEST_HIT_KHR, Kind::ANY_HIT_KHR, Kind::INTERSECTION_KHR];
            let place = |at: usize| stages.of_kind(kinds[at]).nth(shaders[at]? as usize);
            let ty = if shaders[2].is_some() {
                Type::PROCEDURAL_HIT_GROUP
            } else {
                Type::TRIANGLES_HIT_GROUP
            };
            group(ty, none, [0, 1, 2].map(|at| place(at).unwrap_or(none)))
        });
        let groups: Vec<_> = general.chain(hits).collect();
        // SAFETY: as in `run_all`.
        unsafe {
            let others = stages.shaders.iter().map(|(kind, spirv)| self.stage(*kind, spirv));
            let all = [Ok(first)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
            let info = vk::RayTracingPipelineCreateInfoKHR::default().stages(&all).groups(&groups);
            let info = info.max_pipeline_ray_recursion_depth(MAX_RECURSION).layout(layout);
            let extension = &self.extensions()?.pipelines;
            let made = extension.create_ray_tracing_pipelines(
                Default::default(),
                Default::default(),
                &[info],
                None,
            );
            Ok(made.map_err(|it| it.1)?[0])
        }
    }

    pub unsafe fn trace(
        &self,
        commands: vk::CommandBuffer,
        pipeline: vk::Pipeline,
        [width, height]: [u32; 2],
        stages: &Stages<'_>,
    ) -> Result {
        let (extension, general) =
            (&self.extensions()?.pipelines, stages.general().map(|it| it.len()));
        let mut data = vec![&[][..]; general.iter().sum()];
        data.extend(stages.groups.iter().map(|group| bytemuck::cast_slice::<_, u8>(&group.data)));
        // SAFETY: as in `run_all`.
        unsafe {
            let (count, bytes) = (data.len() as u32, data.len() * HANDLE_BYTES);
            let handles =
                extension.get_ray_tracing_shader_group_handles(pipeline, 0, count, bytes)?;
            let mut records = vec![[0; RECORD_BYTES]; data.len()];
            for ((record, handle), data) in
                records.iter_mut().zip(handles.chunks(HANDLE_BYTES)).zip(data)
            {
                record[..HANDLE_BYTES + data.len()].copy_from_slice(&[handle, data].concat());
            }
            let (mut next, stride) = (self.address(records.as_flattened())?, RECORD_BYTES as u64);
            let [first, miss, callable, hit] =
                [general[0], general[1], general[2], stages.groups.len()].map(|count| {
                    let size = count as u64 * stride;
                    next += size;
                    vk::StridedDeviceAddressRegionKHR { device_address: next - size, stride, size }
                });
            extension.cmd_trace_rays(commands, &first, &miss, &hit, &callable, width, height, 1);
        }
        Ok(())
    }
}
