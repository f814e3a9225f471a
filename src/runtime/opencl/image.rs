//! OpenCL's images.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{self as cl, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_NON_BLOCKING, cl_image_desc, cl_image_format, cl_mem};

use super::buffer::Buffer;
use super::unified::sending;
use super::{Session, failed_to, lacking};
use crate::runtime::backend::Memory;
use crate::runtime::{ChannelOrder, Error, ImageDesc, Shape, lock};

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

    /// Has `copy` move each level to or from its place among the packed `texels`, and waits.
    fn transfer(
        &self,
        texels: *mut u8,
        copy: impl Fn(&mut cl::Image, [*const usize; 2], *mut c_void) -> Result<Event, ClError>,
    ) -> Result<(), ClError> {
        self.levels.iter().try_for_each(|Level { origin, region, bytes }| {
            let (place, pointer) =
                ([origin.as_ptr(), region.as_ptr()], texels.wrapping_add(bytes.start).cast());
            sending(&self.session.queue, || copy(&mut lock(&self.object), place, pointer))?.wait()
        })
    }
}

impl Memory for Image {
    fn read(&self, _: usize, bytes: &mut [u8]) -> Result<(), Error> {
        // SAFETY: each copy is waited for, and the packed levels are as large as `bytes`.
        self.transfer(bytes.as_mut_ptr(), |image, [origin, region], to| unsafe {
            self.session.queue.enqueue_read_image(
                image,
                CL_NON_BLOCKING,
                origin,
                region,
                0,
                0,
                to,
                &[],
            )
        })
        .map_err(failed_to("read an image"))
    }

    fn write(&self, _: usize, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: as for reading. The driver does not write through `from`.
        self.transfer(bytes.as_ptr().cast_mut(), |image, [origin, region], from| unsafe {
            self.session.queue.enqueue_write_image(
                image,
                CL_NON_BLOCKING,
                origin,
                region,
                0,
                0,
                from,
                &[],
            )
        })
        .map_err(failed_to("write an image"))
    }

    /// It has none.
    fn address(&self) -> u64 {
        0
    }
}
