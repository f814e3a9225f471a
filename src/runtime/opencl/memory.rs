//! OpenCL's buffers and images.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use opencl3::memory::{self as cl, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format, cl_mem, cl_mem_flags};

use super::{Session, failed_to, lacking};
use crate::runtime::backend::Memory;
use crate::runtime::{ChannelOrder, Error, ImageDesc, Shape, lock};

const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: cl_mem_flags = 1 << 23;

pub(super) struct Buffer {
    /// OpenCL has no empty buffers. A null pointer serves, since nothing is in range of it.
    object: Option<Mutex<cl::Buffer<u8>>>,
    session: Arc<Session>,
}

impl Buffer {
    pub fn new(session: &Arc<Session>, bytes: usize) -> Result<Self, Error> {
        let is_large = bytes as u64 > session.max_buffer_bytes;
        let flags = if is_large { CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 };
        // SAFETY: no host memory is named, and the fill covers just the buffer.
        let create = || unsafe {
            let flags = flags | CL_MEM_READ_WRITE;
            let mut object = cl::Buffer::create(&session.context, flags, bytes, null_mut())?;
            session.queue.enqueue_fill_buffer(&mut object, &[0], 0, bytes, &[])?;
            Ok(Mutex::new(object))
        };
        let object = (bytes > 0).then(create).transpose().map_err(failed_to("make a buffer"))?;
        Ok(Self { object, session: session.clone() })
    }

    pub fn handle(&self) -> cl_mem {
        self.object.as_ref().map_or(null_mut(), |object| lock(object).get())
    }
}

impl Memory for Buffer {
    fn read(&self, bytes: &mut [u8]) -> Result<(), Error> {
        let Some(object) = &self.object else { return Ok(()) };
        // SAFETY: the call blocks, so it is done with `bytes` when it returns.
        unsafe { self.session.queue.enqueue_read_buffer(&lock(object), CL_BLOCKING, 0, bytes, &[]) }
            .map(drop)
            .map_err(failed_to("read a buffer"))
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        let Some(object) = &self.object else { return Ok(()) };
        let queue = &self.session.queue;
        // SAFETY: as for reading.
        unsafe { queue.enqueue_write_buffer(&mut lock(object), CL_BLOCKING, 0, bytes, &[]) }
            .map(drop)
            .map_err(failed_to("write a buffer"))
    }
}

pub(super) struct Image {
    object: Mutex<cl::Image>,
    levels: Vec<Level>,
    /// What a buffer image is a view of.
    _texels: Option<Buffer>,
    session: Arc<Session>,
}

/// One mip level, as OpenCL's copies name it and as the host packs it.
struct Level {
    origin: [usize; 4],
    region: [usize; 3],
    bytes: Range<usize>,
}

impl Image {
    pub fn new(session: &Arc<Session>, desc: ImageDesc) -> Result<Self, Error> {
        let (image_type, layer_axis, coordinates) = match desc.shape {
            Shape::Buffer => (cl::CL_MEM_OBJECT_IMAGE1D_BUFFER, None, 1),
            Shape::D1 => (cl::CL_MEM_OBJECT_IMAGE1D, None, 1),
            Shape::D1Array => (cl::CL_MEM_OBJECT_IMAGE1D_ARRAY, Some(1), 2),
            Shape::D2 => (cl::CL_MEM_OBJECT_IMAGE2D, None, 2),
            Shape::D2Array => (cl::CL_MEM_OBJECT_IMAGE2D_ARRAY, Some(2), 3),
            Shape::D3 => (cl::CL_MEM_OBJECT_IMAGE3D, None, 3),
            _ => return Err(lacking("cube images")),
        };
        let mut end = 0;
        let level = |level: u32| {
            let mut region = desc.level_size(level).map(|extent| extent as usize);
            if let Some(axis) = layer_axis {
                region[axis] = desc.layers as usize;
            }
            // The level follows the last coordinate.
            let mut origin = [0; 4];
            origin[coordinates] = level as usize;
            let start = end;
            end += region.iter().product::<usize>() * desc.format.texel_bytes();
            Level { origin, region, bytes: start..end }
        };
        let levels = (0..desc.levels).map(level).collect();
        let texels =
            (desc.shape == Shape::Buffer).then(|| Buffer::new(session, end)).transpose()?;
        let format = cl_image_format {
            image_channel_order: desc.format.order as u32,
            image_channel_data_type: desc.format.ty as u32,
        };
        let [image_width, image_height, image_depth] = desc.size.map(|extent| extent as usize);
        let description = cl_image_desc {
            image_type,
            image_width,
            image_height,
            image_depth,
            image_array_size: desc.layers as usize,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: if desc.levels > 1 { desc.levels } else { 0 },
            num_samples: 0,
            buffer: texels.as_ref().map_or(null_mut(), Buffer::handle),
        };
        let context = &session.context;
        // The driver has no writable sRGB format.
        let is_srgb = matches!(desc.format.order, ChannelOrder::Srgba | ChannelOrder::Sbgra);
        let access = if is_srgb { cl::CL_MEM_READ_ONLY } else { CL_MEM_READ_WRITE };
        // SAFETY: both descriptions outlive the call, and no host memory is named.
        let object =
            unsafe { cl::Image::create(context, access, &format, &description, null_mut()) };
        let object = Mutex::new(object.map_err(failed_to("make an image"))?);
        Ok(Self { object, levels, _texels: texels, session: session.clone() })
    }

    pub fn handle(&self) -> cl_mem {
        lock(&self.object).get()
    }
}

impl Memory for Image {
    fn read(&self, bytes: &mut [u8]) -> Result<(), Error> {
        let (queue, image) = (&self.session.queue, lock(&self.object));
        for level in &self.levels {
            let (origin, region) = (level.origin.as_ptr(), level.region.as_ptr());
            let to = bytes[level.bytes.clone()].as_mut_ptr().cast();
            // SAFETY: the call blocks, and the range is as large as the packed region.
            unsafe { queue.enqueue_read_image(&image, CL_BLOCKING, origin, region, 0, 0, to, &[]) }
                .map_err(failed_to("read an image"))?;
        }
        Ok(())
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        let (queue, image) = (&self.session.queue, &mut *lock(&self.object));
        for level in &self.levels {
            let (origin, region) = (level.origin.as_ptr(), level.region.as_ptr());
            let from = bytes[level.bytes.clone()].as_ptr().cast_mut().cast();
            // SAFETY: as for reading. The driver does not write through `from`.
            unsafe {
                queue.enqueue_write_image(image, CL_BLOCKING, origin, region, 0, 0, from, &[])
            }
            .map_err(failed_to("write an image"))?;
        }
        Ok(())
    }
}
